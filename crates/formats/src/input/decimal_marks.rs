//! Decimal marks across the CSV files of one load.

use std::sync::{Mutex, PoisonError};

use lakegate_error::{OptionName, text};

use super::InputError;
use crate::csv::{CsvSyntax, Marks};

/// What the files of one load have shown of their decimal marks.
#[derive(Debug, Default)]
pub struct DecimalMarks(Mutex<Examples>);

#[derive(Debug, Default)]
struct Examples {
    /// A file with decimal commas.
    commas: Option<String>,
    /// A file, and its column, in which `1.200` is taken for 1.2.
    points: Option<(String, String)>,
}

impl DecimalMarks {
    /// Refuses a load that has an example of both, whichever comes first.
    pub(super) fn add(&self, source: &str, marks: &Marks, csv: &CsvSyntax) -> Result<(), InputError> {
        let mut seen = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if marks.has_commas {
            seen.commas.get_or_insert_with(|| source.to_owned());
        }
        if let Some(column) = marks.assumes_points {
            seen.points.get_or_insert_with(|| (source.to_owned(), csv.name(column)));
        }
        let Some((commas, (points, column))) = seen.commas.as_ref().zip(seen.points.as_ref()) else { return Ok(()) };
        Err(InputError::Unreadable(text!(
            "{commas} has decimal commas, so the points in column {column} of {points} may group thousands; \
             use {comma} if they do, or else load the two separately",
            comma = OptionName::Decimal.is(",")
        )))
    }
}
