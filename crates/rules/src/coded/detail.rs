//! What a proposal or a decision does, besides changing the schema.

use lakegate_error::{
    Error, OptionName, Spell, Spelling, Text, text,
    words::{counted, grouped, listed},
};
use serde::{Deserialize, Serialize};

use crate::{ChangeError, ChangeSummary, FieldPath, RESCUED_COLUMN};

coded! {
    /// One line of a proposal, of a change's report or of a table's history.
    Detail {
        SetProperty { key: String, value: String } => ("set {key}={value}"),
        UnsetProperty { key: String } => ("unset {key}"),
        Rollback { version: u64 } => ("roll the schema back to version {version}"),
        Restore { version: u64 } => ("restore the data and schema of version {version}"),

        SettingChanged { key: String, from: String, to: String } => ("{key} goes from {from} to {to}"),
        SettingAdded { key: String, to: String } => ("{key} becomes {to}"),
        SettingRemoved { key: String } => ("{key} is removed"),
        SettingExtended { key: String, item: String } => ("{key} gains {item}"),
        ConstraintChanged { name: String, from: String, to: String } =>
            ("the constraint {name} goes from {from} to {to}"),
        ConstraintRemoved { name: String } => ("the constraint {name} is removed"),

        RowCount { from: u64, to: u64 } => ("rows go from {} to {}", grouped(*from), grouped(*to)),
        QuarantineCount { from: u64, to: u64 } =>
            ("quarantined records go from {} to {}", grouped(*from), grouped(*to)),
        LosesValues { values: Vec<ValueCount> } => ("it loses {}", value_counts(values)),
        RescuesValues { values: Vec<ValueCount> } => ("{RESCUED_COLUMN} takes {}", value_counts(values)),
        AsCounted { effect: Box<Detail> } => ("{effect}, as counted when it was raised"),
        OnlyWritesRecords {} => ("the schema needs no change any more; approving writes the records"),

        Outdated { proposal: u64, why: Box<Detail> } => ("proposal {proposal} is outdated: {why}"),
        NoLongerNeeded {} => ("the table no longer needs it"),
        NoRecordWaits {} => ("no record waits for it any more"),
        SchemaChanged {} => ("the schema has changed since it was written"),
        NoSuchField { path: FieldPath } => ("there is no field {path}"),
        NoSuchStruct { path: FieldPath } => ("there is no struct {path}"),
        FieldExists { path: FieldPath } => ("{path} already exists"),
        LastField { path: FieldPath } => ("{path} is the last field of its table or struct"),
        TypeChanged { path: FieldPath, actual: String } => ("{path} is now {actual}"),
        OtherType { path: FieldPath, actual: String, expected: String } => ("{path} is now {actual}, not {expected}"),

        RejectedChange { change: Box<ChangeSummary> } => ("rejected: {change}"),
        Rejected { request: Box<Detail> } => ("rejected: {request}"),
        Discarded { records: u64 } => ("discarded {}", counted(*records, "quarantined record")),
        Erased { rows: u64, records: u64 } =>
            ("erased {} and {}", counted(*rows, "row"), counted(*records, "quarantined record")),
        MaskedStoredValues {} => ("masked the stored values"),
        MaskRemoved { mask: String } => ("remove the mask {mask}"),
        CorrectedFrom { file: String } => ("corrected from {file}"),
        LeftOut { paths: Vec<FieldPath> } => ("left out {}", listed(paths)),
        Acknowledged { version: u64 } => ("acknowledged changes from outside up to version {version}"),

        RestoredOutside {} =>
            ("restored from outside, which rewinds no loaded file, quarantined record or stream position"),
        PartitionedBy { columns: Vec<String> } => ("partitioned by [{}]", columns.join(", ")),
        ChangeNotInLog { columns: Vec<String> } =>
            ("the schema changed in a commit that the log no longer has; its columns are {}", columns.join(", ")),

        NewLedger {} => (
            "started a new ledger, which has forgotten the quarantined records, proposals and decisions, and which \
             files, ids, idempotency keys, stream positions and Spark batches were written: those are written again \
             if they come again"
        ),
        ConsumerRegistered { name: String } => ("register the consumer {name}"),
        ConsumerRemoved { name: String } => ("remove the consumer {name}"),
        BreaksConsumers { names: Vec<String> } => ("it breaks {}", names.join(", ")),
        QuarantinesMisfits {} => ("rows that no longer fit go to the quarantine"),
        LedgerUpgraded {} => ("moved the ledger to format 2"),
        CommitOverwritten { version: u64 } => ("another writer overwrote lakegate's commit of version {version}"),
        CommitMaybeOverwritten { version: u64 } => (
            "another writer has version {version}, which lakegate was committing: if that write succeeded, it was \
             overwritten"
        ),
        Repaired { loss: Box<Detail>, outcome: RepairOutcome } => ("{loss}; {outcome}"),

        /// A `partition` is a topic's name and a number.
        OffsetsExpired { partition: String, first: i64, last: i64 } =>
            ("offsets {first} to {last} of {partition} have expired"),
        PartitionShrank { partition: String, offset: i64, end: i64 } =>
            ("{partition} now ends at offset {end}, before the position {offset}"),
        PartitionGone { partition: String, offset: i64 } =>
            ("{partition} was read to offset {offset}, and no longer exists"),
        OtherRecords { partition: String, offset: i64 } =>
            ("{partition} was read to offset {offset}, and now has other records before it"),
        OtherTopic { partition: String, offset: i64 } =>
            ("{partition} was read to offset {offset} in another cluster, or before it was recreated"),

        /// `error` is the code of the error that kept lakegate from working the detail out.
        Failed { error: String, text: String } => ("{text}"),
        /// Another release stored it with no code, or with one that this release does not know.
        Verbatim { text: String } => ("{text}"),
    }
}

coded! {
    /// What a repair did about a commit that another writer overwrote.
    RepairOutcome {
        NoRowMissing {} => ("no row is missing"),
        RowsRecovered { rows: u64 } => ("brought back its {}, so do not send them again", counted(*rows, "row")),
        ReplacementRedone { rows: u64 } => (
            "brought back its {}, and took out those that it had replaced, so do not send them again",
            counted(*rows, "row")
        ),
        InputNotCounted {} => ("none of its input counts as loaded, so send that again unless you have"),
        InputForgotten { inputs: Vec<String> } =>
            ("its input is no longer counted, so load it again: {}", listed(inputs)),
        OutcomeUnknown {} => ("{}", check_the_rows()),
        TooLittleLeft {} => ("too little of it is left to bring back: {}", check_the_rows()),
        Unrecoverable {} => ("it cannot be brought back: {}", check_the_rows()),
        RowsReplacedSince { version: u64 } => (
            "version {version} has since replaced rows or loaded some again, so nothing was changed: {}",
            check_the_rows()
        ),
        MetadataMayBeLost { outcome: Box<RepairOutcome> } =>
            ("{outcome}; its change of the schema or policy may be lost"),
    }
}

coded! {
    /// What a change does to the queries that read the table.
    QueryImpact {
        FieldGone => "queries that name a dropped or renamed field fail",
        OtherType => "queries that rely on the old type can fail or give other results",
        WideningInPlace => "queries on Spark 3.5 fail, as it cannot read this widening in place",
        NewFeature => "queries fail in engines that lack the Delta feature which this turns on",
        WiderType => "queries keep working and see a wider type",
        SameSchema => "queries see no change of schema",
        Compatible => "queries by name keep working",
    }
}

impl QueryImpact {
    /// Whether queries that work today can break.
    pub fn is_breaking(self) -> bool {
        !matches!(self, Self::WiderType | Self::SameSchema | Self::Compatible)
    }
}

/// How many values a field has.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ValueCount {
    pub path: FieldPath,
    pub count: u64,
}

/// `3 values in note, 1 value in geo.lat`.
pub fn value_counts(values: &[ValueCount]) -> String {
    listed(&values.iter().map(|it| format!("{} in {}", counted(it.count, "value"), it.path)).collect::<Vec<_>>())
}

fn check_the_rows() -> Text {
    text!(
        "check the table for missing or doubled rows, and load what is missing with {again}",
        again = OptionName::Again
    )
}

impl From<Error> for Detail {
    fn from(error: Error) -> Self {
        Self::Failed { error: error.code().name().into(), text: error.to_string() }
    }
}

impl From<ChangeError> for Detail {
    fn from(error: ChangeError) -> Self {
        match error {
            ChangeError::NoSuchField(path) => Self::NoSuchField { path },
            ChangeError::NotAStruct(path) => Self::NoSuchStruct { path },
            ChangeError::Exists(path) => Self::FieldExists { path },
            ChangeError::OtherType { path, expected, actual } => Self::OtherType { path, actual, expected },
            ChangeError::LastField(path) => Self::LastField { path },
        }
    }
}

/// It covers whatever can name the table's location.
impl Spell for Detail {
    fn spell(&mut self, spelling: &dyn Spelling) {
        match self {
            Self::Failed { text, .. } | Self::Verbatim { text } | Self::CorrectedFrom { file: text } => {
                *text = spelling.words(text);
            }
            Self::AsCounted { effect: inner } | Self::Outdated { why: inner, .. } => inner.spell(spelling),
            _ => {}
        }
    }
}
