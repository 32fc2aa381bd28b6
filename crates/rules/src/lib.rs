//! lakegate's rules: schemas, policies, what a change is and whether a value is valid. No I/O.

mod change;
mod coded;
mod ddl;
mod draft;
mod findings;
pub mod ids;
mod masking;
mod names;
mod path;
mod permission;
mod policy;
mod schema;
mod value;
mod verdict;
mod waiting;

pub use change::{
    Action, Change, ChangeError, ChangeSummary, ColumnPosition, Mismatch, Reconciled, apply_all, diff, hinted_type,
    likely_renames, reconcile, stored_type,
};
pub use coded::{
    Ambiguity, Detail, JsonProblem, QueryImpact, QuoteProblem, ReadAdvice, Reason, RepairOutcome, StatedReason,
    ValueCount, details_keys, effects_keys, value_counts,
};
pub use ddl::{
    Addition, ColumnList, DdlError, TimeType, parse_addition, parse_columns, parse_definition, parse_primary_key,
    parse_retyping, parse_type, quote_string, to_ddl, type_ddl,
};
pub use draft::{Draft, DraftField, DraftFields, DraftScalar, DraftType, RequiredFields, Shape, TypeSource};
pub use findings::{
    Example, Fault, Findings, Flag, MismatchedValues, RejectedValues, Violation, ViolationCounts, ViolationKind,
};
pub use ids::{maps_for_ids, may_be_id, to_map};
pub use masking::{MaskPath, MaskRules};
pub use names::NameRules;
pub use path::{FieldPath, PathError, fold, quote_identifier, quote_name, take_name};
pub use permission::{AllowedChanges, Requester, Verdict, decide};
pub use policy::{
    Alias, Environment, EpochUnit, Evolution, Layer, Mask, MaskMethod, MaxBad, OnViolation, Policy, PolicyError,
    Properties, Setting, SettingSource, TicketError, Validation, ValueError, edit_properties, join_identifiers,
    join_names, keys, loosenings, nearest, parse_duration, parse_interval, parse_names, parse_size, parse_time_zone,
};
pub use schema::{
    DECLARED_TEXT_KEY, DataType, ELEMENT, Field, GENERATION_KEY, MAP_VALUE, MAPPING_PREFIX, MAX_DECIMAL_DIGITS,
    ORDER_COLUMN, OWN_COLUMNS, RESCUED_COLUMN, Schema, is_own_column,
};
pub use value::{
    Conversion, DOUBLE_DIGITS, Evidence, Inferred, IsoDateTime, Number, Scalar, Stored, ValidValue, ValueRules,
    parse_date,
};
pub use verdict::{Refusal, WriteEnd, changes_to_accept, proposals_for, refusal};
pub use waiting::{RequiredChange, RequiredChangeKind, Waiting};
