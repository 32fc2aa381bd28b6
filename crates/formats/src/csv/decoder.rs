//! Decoding CSV rows: each cell is text, read by its column's type.

use std::ops::Range;

use lakegate_rules::{RESCUED_COLUMN, ReadAdvice, Reason, fold};

use super::{
    Cell, CsvSyntax, Row, RowSplitter,
    cell::{CellReader, Heading, Target},
    footnotes::Footnote,
    labels::{Label, is_placeholder},
    plain_cells::PlainCells,
};
use crate::{
    DecodeError, Decoder,
    body::Span,
    validate::{BatchBuilder, Column, ColumnKind, LINEAGE_COLUMNS, Restriction, fill_from_folders},
};

/// Enough that starting each column's loop costs little, and few enough that their cells stay in the cache.
const RUN_CELLS: usize = 1024;
const LEAST_RUN_ROWS: usize = 16;
/// A run that ends sooner costs more than it saves. So many rows then go one by one.
const SHORT_RUN: usize = 4;
const ROWS_AFTER_SHORT_RUN: usize = 64;

/// Consecutive rows of the header's shape, which are stored a column at a time.
#[derive(Default)]
struct Run {
    rows: Vec<Row>,
    cells: Vec<Cell>,
    /// How many rows the next may have. It follows how many the last one stored, which bounds the work that is undone.
    most_rows: usize,
}

struct RowDecoder<'s> {
    syntax: &'s CsvSyntax,
    headings: Vec<Heading>,
    cells: Vec<Cell>,
    unquoted: String,
    respelled: String,
    /// Whether a row that may be one of totals calls for a scan.
    watches_totals: bool,
    has_empty_start: std::cell::Cell<bool>,
    run: Run,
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
    let (cells, unquoted, respelled, has_empty_start, run) = Default::default();
    let (headings, watches_totals) = (headings(builder, syntax), !syntax.options.keeps_totals());
    let mut decoder = RowDecoder { syntax, headings, cells, unquoted, respelled, watches_totals, has_empty_start, run };
    let has_column = |heading: &Heading| matches!(heading.target, Target::Column(_));
    // A folder fills in what a row leaves empty, which it tells by the column's last row.
    let has_runs = spans.is_none()
        && syntax.left_out.is_empty()
        && builder.folders.is_empty()
        && decoder.headings.iter().all(has_column);
    let mut rows_alone = 0;
    let whole = [Span { range: from..builder.bytes().len(), line: 0 }];
    for Span { range, .. } in spans.unwrap_or(&whole) {
        let text = &text[range.start - from..range.end - from];
        let mut rows = RowSplitter::new(text, syntax.dialect);
        loop {
            if has_runs && rows_alone == 0 {
                rows_alone = decoder.runs(builder, text, &mut rows, range.start)?;
            }
            rows_alone = rows_alone.saturating_sub(1);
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
    #[inline(always)]
    fn needs_scan(&self, cells: &[Cell], text: &str, row: &Row) -> bool {
        if self.syntax.column_formats.is_some() {
            return false;
        }
        let is_last =
            text.as_bytes()[row.end..].iter().all(|&byte| self.syntax.dialect.is_filler(byte) || byte == b'"');
        // Totals with no label are last, and the only row with an empty first cell.
        let may_be_unlabelled = is_placeholder(cells[0].bytes(text)) && !self.has_empty_start.replace(true) && is_last;
        let is_labelled = || Label::of_row(cells, text).is_some_and(|(label, _)| is_last || label != Label::Whole);
        (self.watches_totals && (may_be_unlabelled || is_labelled()))
            || (is_last
                && Footnote::of(cells, text).is_some_and(|note| note == Footnote::Labelled || self.headings.len() > 1))
            || self.syntax.may_hide_rows(row, text)
            || self.syntax.may_hide_text_rows(row, text)
    }

    /// Stores runs of rows while all their cells are plain, and says how many rows should then go one by one.
    /// `text` is at `offset` in the chunk.
    fn runs(
        &mut self,
        builder: &mut BatchBuilder<'_>,
        text: &str,
        rows: &mut RowSplitter<'_>,
        offset: usize,
    ) -> Result<usize, DecodeError> {
        let mut stored = 0;
        loop {
            let longest = (RUN_CELLS / self.headings.len().max(1)).max(LEAST_RUN_ROWS);
            let wanted = self.run.most_rows.clamp(SHORT_RUN, longest).min(builder.room());
            self.gather_run(builder, text, rows, wanted)?;
            let taken = self.store_run(builder, text, offset);
            self.run.rows.get(taken).into_iter().for_each(|row| rows.rewind(row.start));
            (stored, self.run.most_rows) = (stored + taken, 2 * taken);
            if taken < wanted.max(1) {
                return Ok(if stored < SHORT_RUN { ROWS_AFTER_SHORT_RUN } else { 1 });
            }
        }
    }

    #[inline(never)]
    fn gather_run(
        &mut self,
        builder: &BatchBuilder<'_>,
        text: &str,
        rows: &mut RowSplitter<'_>,
        wanted: usize,
    ) -> Result<(), DecodeError> {
        let (mut cells, width) = (std::mem::take(&mut self.run.cells), self.headings.len());
        cells.clear();
        self.run.rows.clear();
        while self.run.rows.len() < wanted
            && let Some(row) = rows.append_row(&mut cells)
        {
            let own = &cells[self.run.rows.len() * width..];
            let is_record = !row.is_blank(own) && !text.as_bytes()[row.start..].starts_with("\u{feff}".as_bytes());
            if is_record && self.needs_scan(own, text, &row) {
                return Err(DecodeError::NeedsScan);
            }
            let is_usual = is_record
                && row.end - row.start <= builder.rules.max_record_bytes
                && row.fault.is_none()
                && self.syntax.has_width(own, text)
                && !self.is_sealed(text, &row)
                && !self.repeats_header(own, text);
            if !is_usual {
                rows.rewind(row.start);
                break;
            }
            self.run.rows.push(row);
            cells.truncate(self.run.rows.len() * width);
        }
        self.run.cells = cells;
        Ok(())
    }

    /// Returns how many of its first rows have been dealt with.
    fn store_run(&mut self, builder: &mut BatchBuilder<'_>, text: &str, offset: usize) -> usize {
        let Self { syntax, headings, run, unquoted, .. } = self;
        let (first, mut plain_rows) = (builder.rows, run.rows.len());
        for (position, heading) in headings.iter().enumerate() {
            let Target::Column(index) = heading.target else { continue };
            let column = &mut builder.root.children[index];
            let cells = run.cells.chunks_exact(headings.len()).take(plain_rows).map(|cells| &cells[position]);
            let plain = PlainCells::new(syntax, heading, column);
            plain_rows = plain.push_all(column, first, cells, text, unquoted, &builder.validator.rules);
        }
        if plain_rows < run.rows.len() {
            builder.root.truncate(first + plain_rows);
        }
        for (before, row) in run.rows[..plain_rows].iter().enumerate() {
            builder.begin(offset + row.start);
            builder.validator.check_required(builder.root, builder.rows);
            builder.end_record(offset + row.start..offset + row.end);
            // A record that has not become a row takes those after it out of the columns too.
            if builder.rows == first + before || builder.is_full() {
                builder.root.truncate(builder.rows);
                return before + 1;
            }
        }
        plain_rows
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
        if self.needs_scan(&self.cells, text, row) {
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
        for (cell, heading) in cells.iter().zip(&*headings) {
            if let Target::Column(index) = heading.target {
                let column = &mut root.children[index];
                let plain = PlainCells::new(syntax, heading, column);
                if plain.push_as(column.fast_path, column, *rows, cell, text, unquoted, &validator.rules)? {
                    continue;
                }
            }
            let is_quoted = cell.is_quoted();
            let is_null = !cell.is_empty() && !is_quoted && syntax.options.is_null(cell.bytes(text));
            let text = cell.text(text, unquoted);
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
            None if self.is_sealed(text, row) => Some(Reason::Sealed {}),
            None if found != expected => Some(Reason::CellCount { cells: found, columns: expected, advice: advice() }),
            None => self.repeats_header(&self.cells, text).then_some(Reason::RepeatsHeader {}),
        }
    }

    /// With more columns, such a line has too few cells.
    #[inline(always)]
    fn is_sealed(&self, text: &str, row: &Row) -> bool {
        self.headings.len() == 1 && text[row.start..row.end].starts_with(crate::text::SEALED)
    }

    #[inline(always)]
    fn repeats_header(&self, cells: &[Cell], text: &str) -> bool {
        let is_name = |(cell, name): (&Cell, &Option<String>)| {
            text[cell.start..cell.end].trim() == name.as_deref().unwrap_or_default()
        };
        let starts_like_header = matches!(&self.syntax.header[..], [_, Some(second), ..]
            if cells.get(1).is_some_and(|cell| cell.end - cell.start == second.len()));
        starts_like_header && cells.iter().zip(&self.syntax.header).all(is_name)
    }
}
