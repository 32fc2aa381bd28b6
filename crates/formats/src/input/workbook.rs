//! One sheet of an Excel workbook, as CSV in which each cell shows its type: text is quoted, and an error starts with `#`.
//!
//! So titles, units and totals are found by CSV's rules, and a quarantined row is readable.

use std::{
    fs::File,
    io::{BufReader, Seek, Write},
};

use calamine::{Data, DataRef, ExcelDateTime, Reader, Xls, Xlsx};
use lakegate_error::{OptionName, text};
use lakegate_rules::fold;

use super::{
    Fingerprint, InputError, InputFile,
    typed::{damaged, seekable},
};
use crate::value::time_of_day;

/// What an archive may unpack to, and a sheet be as text.
const LARGEST_UNPACKED: u64 = 1 << 30;
/// A spreadsheet keeps 15 digits of a number.
const FIRST_INEXACT: f64 = 1e15;
const MILLIS_PER_DAY: f64 = 86_400_000.0;

enum Book {
    Xlsx(Xlsx<BufReader<File>>),
    Xls(Xls<BufReader<File>>),
}

pub struct Sheet {
    book: Book,
    name: String,
    /// Whether other sheets have data too.
    is_one_of_several: bool,
}

fn broken(cause: impl std::fmt::Display) -> InputError {
    damaged("Excel", cause)
}

fn too_large() -> InputError {
    InputError::Unreadable("it unpacks to more than 1 GiB; save the sheet as CSV".into())
}

impl Book {
    fn open(file: &InputFile) -> Result<Self, InputError> {
        let mut file = BufReader::new(seekable(file)?);
        if !std::io::BufRead::fill_buf(&mut file)?.starts_with(super::format::ZIP_MAGIC) {
            let not_one = |cause| {
                text!(
                    "it is no .xls or .xlsx workbook ({cause}); if it is text, say {csv}, or else save it anew with no password",
                    csv = OptionName::Format.is("csv")
                )
            };
            return Xls::new(file).map(Self::Xls).map_err(|cause| InputError::Unreadable(not_one(cause)));
        }
        let mut archive = zip::ZipArchive::new(&mut file).map_err(broken)?;
        if archive.index_for_name("xl/workbook.xml").is_none() {
            return Err(InputError::Unreadable(
                "it is a zip archive and no .xlsx workbook; unzip it, or save it as CSV".into(),
            ));
        }
        let sizes = (0..archive.len()).map(|at| archive.by_index_raw(at).map(|entry| u128::from(entry.size())));
        if sizes.sum::<Result<u128, _>>().map_err(broken)? > LARGEST_UNPACKED.into() {
            return Err(too_large());
        }
        file.rewind()?;
        Xlsx::new(file).map(Self::Xlsx).map_err(broken)
    }

    fn names(&self) -> Vec<String> {
        let sheets = match self {
            Self::Xlsx(book) => book.sheets_metadata(),
            Self::Xls(book) => book.sheets_metadata(),
        };
        sheets.iter().filter(|it| it.typ == calamine::SheetType::WorkSheet).map(|it| it.name.clone()).collect()
    }

    /// Visits the cells that have a value, by row and then by column, until `visit` says to stop. A formula that no
    /// program has computed has none for a value.
    fn each_cell(
        &mut self,
        sheet: &str,
        mut visit: impl FnMut((u32, u32), Option<&Data>) -> bool,
    ) -> Result<(), InputError> {
        match self {
            Self::Xlsx(book) => {
                let mut cells = book.worksheet_cells_reader(sheet).map_err(broken)?;
                while let Some(cell) = cells.next_cell_with_formula().map_err(broken)? {
                    let goes_on = match cell.value {
                        DataRef::Empty => cell.formula.is_none() || visit(cell.pos, None),
                        DataRef::SharedString("") => true,
                        DataRef::String(text) if text.is_empty() => true,
                        value => visit(cell.pos, Some(&value.into())),
                    };
                    if !goes_on {
                        break;
                    }
                }
            }
            Self::Xls(book) => {
                let range = book.worksheet_range(sheet).map_err(broken)?;
                let (top, left) = range.start().unwrap_or_default();
                let mut cells = range.used_cells().filter(|(.., value)| **value != "");
                cells.all(|(row, column, value)| visit((top + row as u32, left + column as u32), Some(value)));
            }
        }
        Ok(())
    }
}

impl Sheet {
    pub fn open(file: &InputFile, wanted: Option<&str>) -> Result<Self, InputError> {
        let (mut book, mut filled) = (Book::open(file)?, Vec::new());
        let names = book.names();
        for name in &names {
            book.each_cell(name, |_, _| {
                filled.push(name.clone());
                false
            })?;
        }
        let name = match (wanted, &filled[..]) {
            (Some(wanted), _) => {
                names.iter().find(|name| fold(name.trim()) == fold(wanted.trim())).ok_or_else(|| {
                    InputError::Usage(text!("it has no sheet {wanted}, but {names}", names = names.join(", ")))
                })?
            }
            (None, [only]) => only,
            (None, []) => names.first().ok_or_else(|| broken("it has no sheet"))?,
            (None, [first, ..]) => {
                let (names, option) = (filled.join(", "), OptionName::Sheet.is(first));
                return Err(InputError::Unreadable(text!(
                    "several sheets have data: {names}; choose one, as with {option}",
                    option
                )));
            }
        };
        Ok(Self { book, is_one_of_several: filled.iter().any(|other| other != name), name: name.clone() })
    }

    /// Makes a fingerprint of the file one of this sheet, so that each of several is loaded once.
    pub fn mark(&self, content: Fingerprint) -> Fingerprint {
        if self.is_one_of_several { content.with_part(&self.name) } else { content }
    }

    pub fn csv(&mut self) -> Result<Vec<u8>, InputError> {
        // Each row with a value: its number, its first and last column, and where its text starts.
        let (mut cells, mut rows, mut is_in_order) = (Vec::new(), Vec::<(u32, u32, u32, usize)>::new(), true);
        self.book.each_cell(&self.name, |(row, column), value| {
            is_in_order = rows.last().is_none_or(|last| (last.0, last.2) < (row, column));
            match rows.last_mut().filter(|last| last.0 == row && is_in_order) {
                Some((_, _, last, _)) => cells.extend((std::mem::replace(last, column)..column).map(|_| b',')),
                None => rows.push((row, column, column, cells.len())),
            }
            write_cell(value, &mut cells);
            is_in_order && cells.len() as u64 <= LARGEST_UNPACKED
        })?;
        let (left, right) = rows.iter().fold((u32::MAX, 0), |(left, right), row| (left.min(row.1), right.max(row.2)));
        let commas = u64::from(right.saturating_sub(left)) * rows.len() as u64;
        if !is_in_order {
            return Err(broken("its cells are out of order"));
        } else if cells.len() as u64 + commas + u64::from(rows.last().map_or(0, |row| row.0)) > LARGEST_UNPACKED {
            return Err(too_large());
        }
        let (mut csv, mut line) = (Vec::with_capacity(cells.len() + rows.len()), 0);
        for (at, &(row, first, last, start)) in rows.iter().enumerate() {
            csv.extend((line..row).map(|_| b'\n').chain((left..first).map(|_| b',')));
            csv.extend_from_slice(&cells[start..rows.get(at + 1).map_or(cells.len(), |next| next.3)]);
            csv.extend((last..right).map(|_| b',').chain([b'\n']));
            line = row + 1;
        }
        Ok(csv)
    }
}

fn write_cell(value: Option<&Data>, out: &mut Vec<u8>) {
    match value {
        None => write!(out, "#UNCOMPUTED_FORMULA"),
        Some(Data::String(text) | Data::DurationIso(text)) => write!(out, "\"{}\"", text.replace('"', "\"\"")),
        Some(Data::Float(number)) if number.abs() >= FIRST_INEXACT => {
            write!(out, "{}", format!("{number:E}").replace('E', "E+"))
        }
        Some(Data::DateTime(time)) => write!(out, "{}", time_text(time)),
        Some(plain) => write!(out, "{plain}"),
    }
    .expect("a Vec takes any bytes");
}

fn time_text(time: &ExcelDateTime) -> String {
    let days = time.as_f64();
    if time.is_duration() || days < 1.0 {
        return format!("\"{}\"", time_of_day((days * MILLIS_PER_DAY).round() as i64, 3));
    }
    match time.to_ymd_hms_milli() {
        // The number is past the year 9999, and Excel shows it as a row of `#`.
        _ if days >= 2_958_466.0 => format!("#{days}"),
        (year, month, day, 0, 0, 0, 0) => format!("{year:04}-{month:02}-{day:02}"),
        (year, month, day, hour, minute, second, milli) => {
            let millis =
                ((i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second)) * 1000 + i64::from(milli);
            format!("{year:04}-{month:02}-{day:02} {}", time_of_day(millis, 3))
        }
    }
}
