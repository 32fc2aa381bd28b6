//! How a column spells its numbers and dates.

use serde::{Deserialize, Serialize};

use super::{CsvOptions, DateOrder, DecimalMark};

/// What the cells of a column prove about one question.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Proof<T> {
    #[default]
    Unknown,
    #[serde(rename = "settled")]
    Known(T),
    Conflicting,
}

impl<T: Copy + PartialEq> Proof<T> {
    pub(super) fn add(&mut self, vote: T) {
        *self = match *self {
            Self::Unknown => Self::Known(vote),
            Self::Known(answer) if answer == vote => return,
            _ => Self::Conflicting,
        };
    }

    pub(super) fn unless_given(self, flag: Option<T>) -> Self {
        flag.map_or(self, Self::Known)
    }
}

/// How one column's numbers and dates are spelled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnFormat {
    pub(super) decimal: Proof<DecimalMark>,
    pub(super) order: Proof<DateOrder>,
    /// Decimal commas are in sight, so `1.200` may be 1200 unless the column shows otherwise.
    #[serde(default)]
    pub(super) beside_commas: bool,
    /// Its values are all numbers, and none has a comma.
    #[serde(default)]
    pub(super) only_points: bool,
    /// It spells one number in two ways, so a new column is text.
    #[serde(default, rename = "has_twins")]
    pub(super) has_collisions: bool,
    /// Some of its numbers have a comma, which is reason enough to quote them all.
    #[serde(default)]
    pub(super) needs_quotes: bool,
}

impl ColumnFormat {
    /// The format of a column that was not scanned: only what the user said.
    pub fn given(options: &CsvOptions) -> Self {
        Self {
            decimal: Proof::Unknown.unless_given(options.decimal),
            order: Proof::Unknown.unless_given(options.date_order),
            ..Self::default()
        }
    }

    pub(super) fn beside_commas_if(self, are_in_sight: bool) -> Self {
        Self { beside_commas: self.beside_commas || are_in_sight, ..self }
    }

    pub(super) fn has_only_points(&self) -> bool {
        self.only_points
    }

    pub(super) fn plain_fractions(&self, options: &CsvOptions) -> PlainFractions {
        match self.decimal.unless_given(options.decimal) {
            Proof::Known(DecimalMark::Comma) => PlainFractions::None,
            Proof::Known(DecimalMark::Point) => PlainFractions::All,
            Proof::Unknown if !self.beside_commas => PlainFractions::All,
            Proof::Unknown | Proof::Conflicting => PlainFractions::UnlessThreeDigits,
        }
    }
}

/// Which fractions mean in a column what they do in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PlainFractions {
    All,
    UnlessThreeDigits,
    None,
}
