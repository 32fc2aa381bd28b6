//! Whether a table's first row is a header at all, and whether its second is a row of units.

use super::{
    CsvOptions,
    header::{Line, is_year},
    kinds::CellKind,
};

/// Apart by spaces. Case counts, since `M` is more often a size or a sex.
const UNITS: &str = "% ‰ ° °C °F ℃ degC degF deg rad mg g kg t lb lbs oz mm cm m km ft mi m2 m3 m² m³ ha ml mL l L gal \
    ns µs ms s sec min h hr hrs d day days yr years Hz kHz MHz rpm mV kV mA kW MW Wh kWh MWh kJ kcal Nm Pa hPa kPa MPa \
    bar psi ppm dB mol mmol mph kB KB MB GB pc pcs Pcs PCS pieces ea each units Stk Stk. Stück \
    $ € £ ¥ ￥ USD EUR GBP CHF JPY CNY RMB HKD \
    元 千元 万元 亿元 美元 件 个 台 套 箱 只 笔 次 人 万人 户 家 克 千克 公斤 吨 万吨 米 千米 公里 平方米 立方米 升 度 秒 分钟 小时 天 岁";
/// What a row of units has in a column that has none, if not a dash.
const UNIT_LABELS: [&str; 4] = ["unit", "units", "einheit", "单位"];
/// Some exports give the columns' types in such a row.
const TYPES: [&str; 9] = ["int", "integer", "bigint", "long", "float", "double", "decimal", "number", "numeric"];

/// What the first row of a table shows itself to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FirstRow {
    Names,
    Data,
    /// It is words above words.
    Unproven,
}

impl FirstRow {
    pub(super) fn of(first: &Line, below: &[Line], options: &CsvOptions, is_column: &dyn Fn(&str) -> bool) -> Self {
        let (mut values, mut nulls, mut names) = (Vec::new(), 0, 0);
        for column in 0..first.width() {
            let cell = first.content(column);
            let is_flag = |row: &Line| matches!(row.content(column), "t" | "f");
            match (CellKind::of(cell, options), CellKind::of_column(below, column, options)) {
                _ if is_column(cell) => names += 1,
                (_, Some(CellKind::Word)) if is_flag(first) && below.iter().all(is_flag) => values.push(column),
                (_, Some(CellKind::Word)) | (None | Some(CellKind::Word), None) => {}
                // pandas and R leave the name of their index out.
                (None, _) if column == 0 && cell.is_empty() => names += 1,
                (None, _) => nulls += 1,
                (kind, usual) if usual.is_none() || kind == usual => values.push(column),
                _ => names += 1,
            }
        }
        match (values.len(), names) {
            _ if are_periods_above_figures(first, below, &values) || is_pandas_range(first, below) => Self::Names,
            _ if values.len() > names || (nulls > 0 && names == 0) => Self::Data,
            _ if first.known_names(is_column) > 0 => Self::Names,
            _ if below.first().is_some_and(|second| first.is_data_like(second)) => Self::Data,
            (0, 0) if recurs(first, below) => Self::Data,
            (0, 0) => Self::Unproven,
            _ => Self::Names,
        }
    }
}

/// Whether these columns are one for each year or month.
fn are_periods_above_figures(first: &Line, below: &[Line], columns: &[usize]) -> bool {
    let periods: Option<Vec<_>> = columns.iter().map(|&column| period(first.content(column))).collect();
    let Some(periods) = periods.filter(|periods| periods.len() >= 2) else { return false };
    let steps_by = |sign: i32| periods.windows(2).all(|pair| (1..=10).contains(&(sign * (pair[1] - pair[0]))));
    let has_periods =
        |&column: &usize| !below.is_empty() && below.iter().all(|row| period(row.content(column)).is_some());
    (steps_by(1) || steps_by(-1)) && !columns.iter().any(has_periods)
}

/// The number of a year, or of a month such as `202601`.
fn period(cell: &str) -> Option<i32> {
    let (year, month) = cell.split_at_checked(4).filter(|(year, _)| is_year(year))?;
    let year: i32 = year.parse().ok()?;
    match month.len() {
        0 => Some(year),
        2 => month.parse::<i32>().ok().filter(|month| (1..=12).contains(month)).map(|month| year * 12 + month),
        _ => None,
    }
}

/// Whether it is `,0,1,2` above an index, as pandas writes a frame whose columns have no names.
fn is_pandas_range(first: &Line, below: &[Line]) -> bool {
    first.width() > 2
        && first.content(0).is_empty()
        && (1..first.width()).all(|column| first.content(column) == (column - 1).to_string())
        && !below.is_empty()
        && below.iter().all(|row| !row.content(0).is_empty())
}

/// Whether the row's words are values of their own columns too: in two columns, or often in one.
fn recurs(first: &Line, below: &[Line]) -> bool {
    let columns = || (0..first.width()).filter(|&column| !first.content(column).is_empty());
    let shares = |row: &Line, column: usize| row.content(column) == first.content(column);
    // Files that were joined end to end repeat their header, perhaps after a byte order mark.
    let is_header = |row: &Line| {
        columns().all(|column| row.content(column).trim_matches(['\u{feff}', '"']) == first.content(column))
    };
    let count = |column| below.iter().filter(|row| shares(row, column) && !is_header(row)).count();
    let counts: Vec<_> = columns().map(count).filter(|&count| count > 0).collect();
    counts.len() >= 2 || counts.iter().any(|&count| count >= 2 && count * 5 >= below.len())
}

/// How surely the row under the header gives the columns' units.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Units {
    Certain,
    Doubtful,
}

impl Units {
    /// None for a record, be it one with a word in place of a number.
    pub(super) fn of(header: &Line, body: &[Line], options: &CsvOptions) -> Option<Self> {
        let (row, below) = body.split_first()?;
        let (columns, cell) = (0..header.width(), |column| row.content(column));
        let has_only_words =
            columns.clone().all(|column| CellKind::of(cell(column), options).is_none_or(|it| it == CellKind::Word));
        let repeats_header = columns.clone().all(|column| cell(column) == header.content(column));
        if !has_only_words || repeats_header || !row.lines_up_with(header) {
            return None;
        }
        let kinds: Vec<_> = columns.clone().map(|column| CellKind::of_column(below, column, options)).collect();
        let is_number = |column: &usize| kinds[*column] == Some(CellKind::Number);
        let is_typed = |column: &usize| kinds[*column].is_some_and(|kind| kind != CellKind::Word);
        let is_dashes =
            |column: usize| cell(column).chars().all(|letter| matches!(letter, '-' | '–' | '—' | '=' | '/'));
        let has_no_unit = |at: usize| is_dashes(at) || UNIT_LABELS.contains(&&*unbracketed(cell(at)).to_lowercase());
        let is_word = |column: &usize| !has_no_unit(*column) && CellKind::of(cell(*column), options).is_some();
        let words: Vec<_> = columns.clone().filter(is_typed).filter(is_word).map(cell).collect();
        let has_only_units = columns.clone().all(|at| has_no_unit(at) || (is_number(&at) && is_unit(cell(at))));
        if has_only_units && header.width() > 1 && columns.clone().filter(is_number).any(|at| !cell(at).is_empty()) {
            return Some(Self::Certain);
        }
        let lacks_a_cell = |column| cell(column).is_empty() && below.iter().all(|row| !row.content(column).is_empty());
        let is_translated = |column| cell(column).is_ascii() != header.content(column).is_ascii();
        let is_second_header = below.len() >= 2
            && words.len() == columns.clone().filter(is_typed).count()
            && (words.iter().any(|word| *word != words[0])
                || (header.width() > 2 && columns.clone().all(is_translated)));
        let is_letter = |word: &str| matches!(word.as_bytes(), [letter] if letter.is_ascii_alphabetic());
        let may_be_unit = |word: &&str| {
            unbracketed(word) != *word || (is_unit(word) && !is_letter(word)) || TYPES.contains(&&*word.to_lowercase())
        };
        let is_doubtful = is_second_header || columns.clone().any(lacks_a_cell) || words.iter().any(may_be_unit);
        (is_doubtful && !words.is_empty()).then_some(Self::Doubtful)
    }
}

fn unbracketed(cell: &str) -> &str {
    cell.strip_prefix(['[', '(', '（']).and_then(|rest| rest.strip_suffix([']', ')', '）'])).unwrap_or(cell)
}

fn is_unit(cell: &str) -> bool {
    unbracketed(cell).split(['/', '·']).all(|part| UNITS.split(' ').any(|unit| unit == part.trim()))
}
