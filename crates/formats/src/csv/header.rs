//! Tells the header from the title rows above it.
//!
//! The first row is the header unless a later one names the table under it and every row above that one reads as a
//! title. Passing over a row loses it, so doubt is reported and never resolved in favour of a title.

use super::{Cell, CellValue, ColumnFormat, CsvOptions, Row, read_cell};

/// How many rows under a possible header show what its columns contain.
const ROWS_COMPARED: usize = 20;

/// One of the first rows of a file that are not blank.
pub(super) struct Line<'a> {
    pub row: Row,
    /// Where the row after it starts.
    pub next: usize,
    pub cells: Vec<Cell>,
    pub follows_blank: bool,
    text: &'a str,
    filled: usize,
}

impl<'a> Line<'a> {
    pub(super) fn new(text: &'a str, row: Row, next: usize, cells: Vec<Cell>, follows_blank: bool) -> Self {
        let filled = cells.iter().filter(|cell| !text[cell.start..cell.end].trim().is_empty()).count();
        Self { row, next, cells, follows_blank, text, filled }
    }

    pub(super) fn width(&self) -> usize {
        self.cells.len()
    }

    /// The width without any empty cells at the end.
    pub(super) fn used_width(&self) -> usize {
        (0..self.width()).rfind(|&column| !self.content(column).is_empty()).map_or(0, |last| last + 1)
    }

    /// Whether the two are as wide, but for trailing separators.
    pub(super) fn lines_up_with(&self, header: &Line) -> bool {
        self.row.fault.is_none() && self.used_width() <= header.width() && self.width() >= header.used_width()
    }

    pub(super) fn content(&self, column: usize) -> &'a str {
        self.cells.get(column).map_or("", |cell| self.text[cell.start..cell.end].trim())
    }

    fn contents(&self) -> impl Iterator<Item = &'a str> {
        (0..self.width()).map(|column| self.content(column)).filter(|content| !content.is_empty())
    }

    pub(super) fn names(&self) -> impl Iterator<Item = Option<String>> {
        self.cells.iter().map(|cell| {
            let mut scratch = String::new();
            Some(cell.text(self.text, &mut scratch).trim()).filter(|name| !name.is_empty()).map(str::to_owned)
        })
    }

    pub(super) fn known_names(&self, is_column: &dyn Fn(&str) -> bool) -> usize {
        self.contents().filter(|name| is_column(name)).count()
    }

    /// For each cell after the first that is not empty, whether a space follows its separator.
    pub(super) fn spacing(&self) -> impl Iterator<Item = bool> {
        self.cells.iter().skip(1).filter(|cell| !cell.is_empty()).map(|cell| {
            let beside = if cell.is_quoted() { cell.start - 2 } else { cell.start };
            self.text.as_bytes()[beside] == b' '
        })
    }

    pub(super) fn is_spaced(&self) -> bool {
        self.spacing().next().is_some() && self.spacing().all(|spaced| spaced)
    }

    pub(super) fn is_blank(&self) -> bool {
        self.filled == 0 && self.row.fault.is_none()
    }

    /// Whether it starts with a number or a date, as the row under it does.
    pub(super) fn is_data_like(&self, below: &Line) -> bool {
        let is_figure = |cell: &str| cell.starts_with(|first: char| first.is_ascii_digit()) && is_value(cell);
        is_figure(self.content(0)) && is_figure(below.content(0)) && !self.contents().all(is_year)
    }

    fn could_name_columns(&self) -> bool {
        self.row.fault.is_none()
            && self.contents().all(|name| !is_value(name) || is_year(name))
            && !self.contents().all(is_value)
    }
}

/// Years are the one kind of value that often names a column.
pub(super) fn is_year(name: &str) -> bool {
    name.parse().is_ok_and(|year: u16| (1900..2100).contains(&year))
}

/// Whether the text is a number, a date, a boolean or a word for null.
pub(super) fn is_value(text: &str) -> bool {
    read_cell(text, ColumnFormat::default(), &CsvOptions::default(), &mut String::new()) != CellValue::Text
}

/// Which line is the header.
#[derive(Clone, Copy, Default)]
pub(super) struct Choice {
    pub index: usize,
    /// The first line could be the header just as well.
    pub in_doubt: bool,
}

pub(super) fn choose(lines: &[Line], is_column: &dyn Fn(&str) -> bool) -> Choice {
    let known_first = lines[0].known_names(is_column);
    let mut choice = Choice::default();
    if known_first >= 2 && known_first == lines[0].filled {
        return choice;
    }
    let mut known_best = known_first;
    for index in 1..lines.len() {
        let (above, header, below) = (&lines[..index], &lines[index], &lines[index + 1..]);
        // A row that starts with a value is data, except for one date or number alone under a title.
        let is_data = |line: &&Line| is_value(line.content(0));
        if Some(&above[index - 1]).filter(is_data).is_some_and(|line| line.filled > 1)
            || above.iter().filter(is_data).nth(1).is_some()
        {
            break;
        }
        // A short statement may have more notes under its rows than rows.
        let rows =
            below.iter().rposition(|line| line.width() * 2 >= header.width()).map_or(below.len(), |last| last + 1);
        let below = &below[..rows.min(ROWS_COMPARED)];
        let aligned = below.iter().filter(|line| line.lines_up_with(header) || line.width() == header.width()).count();
        if aligned * 2 < below.len() || !header.could_name_columns() {
            continue;
        }
        let known = header.known_names(is_column);
        if known_best > 0 && known <= known_best {
            continue;
        }
        let stands_out = stands_out(header, below);
        let is_known = known > 0 && known * 2 >= header.filled;
        let all_fewer = above.iter().all(|line| line.filled < header.filled);
        let role = if is_known && (all_fewer || (known == header.filled && stands_out)) {
            Role::Title
        } else {
            role_of_all(&lines[..=index], stands_out)
        };
        if role != Role::Table {
            choice = Choice { index, in_doubt: role == Role::Doubtful };
            known_best = known;
        }
    }
    choice
}

/// Whether some column has a word in this row and values under it.
fn stands_out(header: &Line, below: &[Line]) -> bool {
    (0..header.width()).any(|column| {
        let cells = || below.iter().map(|line| line.content(column)).filter(|cell| !cell.is_empty());
        let name = header.content(column);
        let values = cells().filter(|cell| is_value(cell)).count();
        values > 0 && values * 4 >= cells().count() * 3 && !name.is_empty() && !is_value(name)
    })
}

/// What a row above a possible header is, from the safest to pass over to the least safe.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    Title,
    Doubtful,
    Table,
}

/// The least safe role among the lines before the last, which is the possible header.
fn role_of_all(lines: &[Line], stands_out: bool) -> Role {
    let header = &lines[lines.len() - 1];
    let (mut worst, mut apart) = (Role::Title, false);
    for pair in lines.windows(2).rev() {
        apart |= pair[1].follows_blank;
        worst = worst.max(role(&pair[0], header, Signs { stands_out, apart, ends_block: pair[1].follows_blank }));
        if worst == Role::Table {
            break;
        }
    }
    worst
}

#[derive(Clone, Copy)]
struct Signs {
    /// The possible header has words where the rows under it have values.
    stands_out: bool,
    /// There is a blank row somewhere between the line and the possible header.
    apart: bool,
    /// The row right after the line is blank, so it heads no table.
    ends_block: bool,
}

fn role(line: &Line, header: &Line, Signs { stands_out, apart, ends_block }: Signs) -> Role {
    let first = line.content(0);
    let fewer = line.filled < header.filled;
    let is_prose = line.is_spaced() && !header.is_spaced();
    let is_phrase = is_prose || first.contains(' ');
    // `#,name` and `# x,y` are headers, so a comment must also differ in shape.
    if first.starts_with('#') && (fewer || is_prose || (header.filled == 1 && stands_out)) {
        return Role::Title;
    }
    if header.filled <= 1 {
        return match (stands_out, apart, is_phrase) {
            (true, true, true) => Role::Title,
            (true, true, false) | (true, false, true) => Role::Doubtful,
            _ => Role::Table,
        };
    }
    let has_unnamed_index = first.is_empty() && line.filled + 1 == header.width() && line.width() == header.width();
    if has_unnamed_index && !apart {
        return Role::Table;
    }
    if line.filled <= 1 {
        let is_lone_phrase = line.width() == 1 && is_phrase && !header.is_spaced();
        return if stands_out || apart || is_lone_phrase { Role::Title } else { Role::Doubtful };
    }
    let is_note = is_prose || first.ends_with([':', '：']) || !line.could_name_columns();
    let differs = fewer || is_prose;
    if (is_note && ((differs && (stands_out || apart)) || (stands_out && apart))) || (fewer && stands_out && ends_block)
    {
        Role::Title
    } else if fewer && (apart || stands_out) {
        Role::Doubtful
    } else {
        Role::Table
    }
}
