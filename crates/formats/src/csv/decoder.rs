//! Decoding CSV rows: each cell is text, read by its column's type.

use std::ops::Range;

use lakegate_rules::{RESCUED_COLUMN, ReadAdvice, Reason, TypeSource, fold};

use super::{
    Cell, CsvSyntax, Row, RowSplitter,
    cell::{CellReader, Heading, Target},
    cell_value::read_boolean,
    collisions::may_collide,
    column_format::PlainFractions,
    footnotes::Footnote,
    labels::{Label, is_placeholder},
};
use crate::{
    DecodeError, Decoder,
    body::Span,
    validate::{
        BatchBuilder, Column, ColumnKind, FastPath, LINEAGE_COLUMNS, PlainNumber, Restriction, Validator,
        fill_from_folders,
    },
};

struct RowDecoder<'s> {
    syntax: &'s CsvSyntax,
    headings: Vec<Heading>,
    cells: Vec<Cell>,
    unquoted: String,
    respelled: String,
    /// Whether a row that may be one of totals calls for a scan.
    watches_totals: bool,
    has_empty_start: bool,
}

impl Decoder for CsvSyntax {
    fn decode(&self, from: usize, out: &mut BatchBuilder<'_>) -> Result<usize, DecodeError> {
        decode_rows(out, self, from)
    }

    fn line_end(&self) -> u8 {
        self.dialect.line_end
    }
}

fn decode_rows(builder: &mut BatchBuilder<'_>, syntax: &CsvSyntax, from: usize) -> Result<usize, DecodeError> {
    let spans = builder.spans_from(from);
    let text = crate::valid_prefix(&builder.bytes()[from..]);
    if from + text.len() < builder.bytes().len() {
        return Err(DecodeError::NotUtf8(builder.source.line_at(from + text.len())));
    }
    if syntax.column_formats.is_none() && syntax.options.skip_footer.is_some_and(|lines| lines > 0) {
        return Err(DecodeError::NeedsScan);
    }
    let (cells, unquoted, respelled, has_empty_start) = Default::default();
    let (headings, watches_totals) = (headings(builder, syntax), !syntax.options.keeps_totals());
    let mut decoder = RowDecoder { syntax, headings, cells, unquoted, respelled, watches_totals, has_empty_start };
    let whole = [Span { range: from..builder.bytes().len(), line: 0 }];
    for Span { range, .. } in spans.unwrap_or(&whole) {
        let text = &text[range.start - from..range.end - from];
        let mut rows = RowSplitter::new(text, syntax.dialect);
        loop {
            if builder.is_full() && (spans.is_none() || rows.offset() == 0) {
                return Ok(range.start + rows.offset());
            }
            let Some(row) = rows.next_row(&mut decoder.cells) else { break };
            let record = range.start + row.start..range.start + row.end;
            if syntax.left_out.is_empty() || !decoder.is_left_out(builder.source.line_at(record.start), text) {
                decoder.row(builder, text, &row, record)?;
            }
        }
    }
    Ok(builder.bytes().len())
}

fn headings(builder: &mut BatchBuilder<'_>, syntax: &CsvSyntax) -> Vec<Heading> {
    let root = &mut *builder.root;
    let keys: Vec<_> = (0..syntax.header.len()).map(|position| syntax.name(position)).collect();
    // Of several headings for one column, the first with the exact spelling takes it, or else the first.
    let mut owners = foldhash::HashMap::default();
    let exact_first = (0..keys.len()).filter(|&at| root.by_key.contains_key(&keys[at])).chain(0..keys.len());
    if builder.input.lineage {
        owners.extend(LINEAGE_COLUMNS.map(|(name, _)| (name.to_owned(), usize::MAX)));
    }
    for position in exact_first {
        owners.entry(fold(root.names.column_for(&keys[position]).unwrap_or_default()).into_owned()).or_insert(position);
    }
    let mut target = |position: usize, key: &str| {
        let Some(name) = root.names.column_for(key) else { return Target::Ignored(root.location.field(key)) };
        let (location, folded) = (root.location.field(name), fold(name));
        if owners[folded.as_ref()] != position {
            return Target::Duplicate(root.location.field(key));
        }
        let found = root.by_folded_name.get(folded.as_ref()).map(|&index| (index, &mut root.children[index]));
        match found {
            None if folded == RESCUED_COLUMN => Target::RescuedEarlier { location, has_column: false },
            None => Target::UnknownField { location, seen: false },
            Some((_, Column { restriction: Restriction::RescuedData, .. })) => {
                Target::RescuedEarlier { location, has_column: true }
            }
            Some((_, Column { kind: ColumnKind::Untyped(_), .. })) => Target::UnknownField { location, seen: true },
            Some((index, column)) => {
                column.present = true;
                Target::Column(index)
            }
        }
    };
    let heading = |(position, key): (usize, &String)| {
        let (column_format, named) = (syntax.column_format(position), syntax.header[position].is_some());
        Heading {
            target: target(position, key),
            named,
            column_format,
            plain_fractions: column_format.plain_fractions(&syntax.options),
            padded_scale: syntax.padded_scales.get(position).copied().flatten(),
        }
    };
    keys.iter().enumerate().map(heading).collect()
}

impl RowDecoder<'_> {
    fn is_left_out(&self, line: u64, text: &str) -> bool {
        let left_out = &self.syntax.left_out;
        let may_be_totals = || is_placeholder(self.cells[0].bytes(text)) || Label::of_row(&self.cells, text).is_some();
        left_out.is_footer(line) || (left_out.totals.binary_search(&line).is_ok() && may_be_totals())
    }

    /// Whether only the whole file can show that this row is one record.
    #[inline]
    fn needs_scan(&mut self, text: &str, row: &Row) -> bool {
        if self.syntax.column_formats.is_some() {
            return false;
        }
        let is_last =
            text.as_bytes()[row.end..].iter().all(|&byte| self.syntax.dialect.is_filler(byte) || byte == b'"');
        // Totals with no label are last, and the only row with an empty first cell.
        let may_be_unlabelled =
            is_placeholder(self.cells[0].bytes(text)) && !std::mem::replace(&mut self.has_empty_start, true) && is_last;
        let is_labelled =
            || Label::of_row(&self.cells, text).is_some_and(|(label, _)| is_last || label != Label::Whole);
        (self.watches_totals && (may_be_unlabelled || is_labelled()))
            || (is_last
                && Footnote::of(&self.cells, text)
                    .is_some_and(|note| note == Footnote::Labelled || self.headings.len() > 1))
            || self.syntax.may_hide_rows(row, text)
            || self.syntax.may_hide_text_rows(row, text)
    }

    fn row(
        &mut self,
        builder: &mut BatchBuilder<'_>,
        text: &str,
        row: &Row,
        record: Range<usize>,
    ) -> Result<(), DecodeError> {
        if row.is_blank(&self.cells) {
            return Ok(());
        }
        // Files that were joined end to end bring their marks with them.
        if let Some(text) = text[row.start..row.end].strip_prefix('\u{feff}') {
            let text = text.trim_start_matches('\u{feff}');
            let row = RowSplitter::new(text, self.syntax.dialect).next_row(&mut self.cells);
            return row.map_or(Ok(()), |row| self.row(builder, text, &row, record));
        }
        if self.needs_scan(text, row) {
            return Err(DecodeError::NeedsScan);
        }
        if builder.rejects_size(&record) {
            return Ok(());
        }
        self.syntax.trim(&mut self.cells, text);
        if let Some(reason) = self.malformation(text, row) {
            builder.push_unreadable(record, reason);
            return Ok(());
        }
        builder.begin(record.start);
        let Self { syntax, headings, cells, unquoted, respelled, .. } = self;
        let BatchBuilder { root, validator, rows, folders, .. } = builder;
        let plain_dates = syntax.options.date_formats.is_empty();
        // A cell's length is hard to predict, and its first byte is not.
        let has_own_nulls = !syntax.options.nulls.is_empty();
        let may_be_null = |cell: &[u8]| cell.first().is_some_and(|&first| first == b'\\' || has_own_nulls);
        for (cell, heading) in cells.iter().zip(&*headings) {
            let is_quoted = cell.is_quoted();
            let is_null = may_be_null(cell.bytes(text)) && syntax.options.is_null(cell.bytes(text)) && !is_quoted;
            let text = cell.text(text, unquoted);
            if let Target::Column(index) = heading.target
                && !(syntax.is_sheet && text.starts_with('#'))
            {
                let column = &mut root.children[index];
                if text.is_empty()
                    && column.restriction != Restriction::UnusedHint
                    && (!is_quoted || !may_be_text(column))
                {
                    continue;
                }
                if column.buffer.len < *rows {
                    column.buffer.pad_to(*rows);
                }
                // Quotes or spellings may say that a number is text, which only a new column's type hangs on.
                let is_new = column.type_source == TypeSource::Values;
                if is_new
                    && matches!(column.fast_path, FastPath::Double | FastPath::Decimal { .. })
                    && syntax.column_formats.is_none()
                    && may_collide(text.as_bytes().trim_ascii(), heading.padded_scale)
                {
                    return Err(DecodeError::NeedsScan);
                }
                let is_marked =
                    is_new && ((is_quoted && syntax.quotes_mark_text) || heading.column_format.has_collisions);
                if !is_null && push_plain(column, text.as_bytes(), heading, plain_dates, is_marked, validator).is_some()
                {
                    continue;
                }
            }
            CellReader { syntax, heading, validator, text, is_quoted, is_null }.validate(root, respelled)?;
        }
        if !folders.is_empty() {
            fill_from_folders(folders, root, *rows, validator, &|_| false);
        }
        validator.check_required(root, *rows);
        builder.end_record(record);
        Ok(())
    }

    #[inline]
    fn malformation(&self, text: &str, row: &Row) -> Option<Reason> {
        let (found, expected) = (self.cells.len(), self.headings.len());
        let is_name = |(cell, name): (&Cell, &Option<String>)| {
            text[cell.start..cell.end].trim() == name.as_deref().unwrap_or_default()
        };
        let starts_like_header = matches!(&self.syntax.header[..], [_, Some(second), ..]
            if self.cells.get(1).is_some_and(|cell| cell.end - cell.start == second.len()));
        let (dialect, raw) = (self.syntax.dialect, || &text[row.start..row.end]);
        let advice = || match self.cells.iter().any(Cell::is_quoted) {
            true if !dialect.backslash_quotes && dialect.escape.is_none() && raw().contains("\\\"") => {
                Some(ReadAdvice::BackslashQuotes)
            }
            true if dialect.may_lack_quoting() => Some(ReadAdvice::NoQuote),
            _ if found > expected && raw().contains(&format!("\\{}", char::from(dialect.delimiter))) => {
                Some(ReadAdvice::BackslashEscape)
            }
            _ if Label::of_row(&self.cells, text).is_some()
                || (found < expected && Footnote::of(&self.cells, text).is_some()) =>
            {
                Some(ReadAdvice::SkipFooter)
            }
            _ => None,
        };
        match row.fault {
            Some(problem) => Some(Reason::NotCsv { problem, advice: advice() }),
            None if expected == 1 && raw().starts_with(crate::text::SEALED) => Some(Reason::Sealed {}),
            None if found != expected => Some(Reason::CellCount { cells: found, columns: expected, advice: advice() }),
            None if starts_like_header && self.cells.iter().zip(&self.syntax.header).all(is_name) => {
                Some(Reason::RepeatsHeader {})
            }
            None => None,
        }
    }
}

#[inline(always)]
fn may_be_text(column: &Column) -> bool {
    matches!(column.fast_path, FastPath::Text | FastPath::None)
}

#[inline(always)]
fn push_plain(
    column: &mut Column,
    text: &[u8],
    heading: &Heading,
    dates: bool,
    is_marked: bool,
    validator: &Validator<'_>,
) -> Option<()> {
    match (column.fast_path, text) {
        (FastPath::Text, _) if !(text.is_empty() && column.empty_is_null) => column.buffer.push_bytes(text),
        (FastPath::Boolean, b"true" | b"TRUE" | b"True") => column.buffer.push_word(1),
        (FastPath::Boolean, b"false" | b"FALSE" | b"False") => column.buffer.push_word(0),
        (FastPath::Boolean, _) if column.type_source != TypeSource::Values => {
            column.buffer.push_word(read_boolean(text)?.into())
        }
        (FastPath::Date | FastPath::Timestamp, _) if dates => column.push_text(text, &validator.rules)?,
        // A date format can claim digits in a column whose type is still open.
        _ if !is_marked && (dates || column.type_source != TypeSource::Values) => {
            let number = PlainNumber::parse(text).filter(|number| number.length == text.len())?;
            let is_plain = match heading.plain_fractions {
                PlainFractions::All => true,
                PlainFractions::UnlessThreeDigits => !matches!(text, [.., b'.', _, _, _]),
                PlainFractions::None => number.integer().is_some(),
            };
            column.push_plain(is_plain.then_some(number)?)?;
        }
        _ => return None,
    }
    Some(())
}
