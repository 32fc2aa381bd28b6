//! What the validator is shown of a value, and what it notes about a record.

use std::{borrow::Cow, sync::Arc};

use lakegate_rules::{Conversion, Evidence, Fault, FieldPath, MismatchedValues, RequiredFields, Shape};

use super::source_types::JsonStyle;
use crate::{
    Value,
    json_text::{compact, standard},
};

/// A value as the input has it.
#[derive(Debug, Clone, Copy)]
pub enum RawInput<'a> {
    Json(&'a str),
    Cell(&'a str),
    Typed(&'a Value<'a>, JsonStyle),
}

impl<'a> RawInput<'a> {
    pub(super) fn text(self) -> Cow<'a, str> {
        match self {
            Self::Json(json) => compact(json),
            Self::Cell(text) => Cow::Borrowed(text),
            Self::Typed(value, style) => Cow::Owned(style.json_of(value)),
        }
    }

    pub(super) fn json(self) -> String {
        match self {
            Self::Json(_) | Self::Typed(..) => standard(&self.text()).into_owned(),
            Self::Cell(text) => serde_json::Value::from(text).to_string(),
        }
    }
}

/// What one record has come to so far.
#[derive(Debug, Default)]
pub struct RecordState {
    pub faults: Vec<Fault>,
    pub rescues: Vec<Fault>,
    /// Keys and their values as JSON.
    pub rescued: Vec<(String, String)>,
    /// The record's own `_rescued_data`.
    pub rescued_earlier: Option<String>,
    pub conversions: Vec<(Arc<FieldPath>, Conversion)>,
    pub required: RequiredFields,
    /// The numbers among `required` that ask a column to widen. One type must store them all.
    pub(super) widenings: foldhash::HashMap<Arc<FieldPath>, Evidence>,
    pub rejected_fields: Shape,
    pub mismatches: Vec<(Arc<FieldPath>, MismatchedValues)>,
}
