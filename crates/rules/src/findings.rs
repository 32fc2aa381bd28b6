//! What validating some input found, in bounded space.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use lakegate_error::{CommandLine, Spell, Spelling};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Ambiguity, Conversion, DataType, Evidence, FieldPath, Reason, RequiredChange, RequiredChangeKind, Shape,
    StatedReason, Waiting, path::MOST_PATHS,
};

const MOST_EXAMPLES: usize = 3;
const LONGEST_EXAMPLE: usize = 200;
const MOST_BLOCKED_NAMES: usize = 20_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ViolationKind {
    UnknownField,
    TypeMismatch,
    MissingRequired,
    DuplicateKey,
    Malformed,
    ColumnLimit,
    TooLarge,
    Constraint,
}

impl ViolationKind {
    pub const ALL: [Self; 8] = [
        Self::UnknownField,
        Self::TypeMismatch,
        Self::MissingRequired,
        Self::DuplicateKey,
        Self::Malformed,
        Self::ColumnLimit,
        Self::TooLarge,
        Self::Constraint,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::UnknownField => "unknown_field",
            Self::TypeMismatch => "type_mismatch",
            Self::MissingRequired => "missing_required",
            Self::DuplicateKey => "duplicate_key",
            Self::Malformed => "malformed",
            Self::ColumnLimit => "column_limit",
            Self::TooLarge => "too_large",
            Self::Constraint => "constraint",
        }
    }
}

impl std::str::FromStr for ViolationKind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(text));
        found.ok_or_else(|| format!("expected one of {}", Self::ALL.map(Self::name).join(", ")))
    }
}

/// Why one value, or one record, is invalid.
#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub kind: ViolationKind,
    pub path: Option<Arc<FieldPath>>,
    pub reason: Reason,
    /// The start of the value as the input has it.
    pub value: String,
    pub required_change: Option<RequiredChangeKind>,
}

impl Fault {
    pub fn new(kind: ViolationKind, path: Option<Arc<FieldPath>>, reason: Reason, value: &str) -> Self {
        let shown = &value[..value.floor_char_boundary(LONGEST_EXAMPLE)];
        let value = if shown.len() < value.len() { format!("{shown}…") } else { shown.to_owned() };
        Self { kind, path, reason, value, required_change: None }
    }

    pub fn requiring(self, required_change: Option<RequiredChangeKind>) -> Self {
        Self { required_change, ..self }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Example {
    pub source: Arc<str>,
    pub line: u64,
    pub value: String,
}

/// The faults of one kind at one path.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Violation {
    pub kind: ViolationKind,
    pub path: Option<Arc<FieldPath>>,
    /// Records, however many of their values have this fault.
    pub count: u64,
    #[serde(flatten)]
    pub reason: StatedReason,
    pub examples: Vec<Example>,
    #[serde(skip_serializing_if = "Option::is_none", skip_deserializing)]
    #[schema(value_type = Option<String>)]
    pub flag: Option<Flag>,
}

/// The option that would resolve a violation. In JSON it is spelled as the front end takes it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Flag {
    #[serde(skip)]
    pub ambiguity: Ambiguity,
    spelled: String,
}

impl Flag {
    fn new(ambiguity: Ambiguity, spelling: &dyn Spelling) -> Self {
        Self { ambiguity, spelled: spelling.option(ambiguity.option()) }
    }
}

impl Violation {
    pub fn ambiguity(&self) -> Option<Ambiguity> {
        self.flag.as_ref().map(|flag| flag.ambiguity)
    }
}

impl Spell for Violation {
    fn spell(&mut self, spelling: &dyn Spelling) {
        self.reason.spell(spelling);
        self.flag = self.ambiguity().map(|ambiguity| Flag::new(ambiguity, spelling));
    }
}

/// Faults in order of first appearance.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ViolationCounts {
    #[serde(with = "indexmap::map::serde_seq")]
    violations: IndexMap<(ViolationKind, Option<Arc<FieldPath>>), Violation, RandomState>,
    pub waiting: Waiting,
}

impl ViolationCounts {
    /// Counts the faults of one record.
    pub fn add_record(&mut self, faults: &[Fault], source: &Arc<str>, line: u64) {
        let mut counted = foldhash::HashSet::default();
        for Fault { kind, path, reason, value, .. } in faults {
            if faults.len() > 1 && !counted.insert((kind, path)) {
                continue;
            }
            let violation = self.violations.entry((*kind, path.clone())).or_insert_with(|| Violation {
                kind: *kind,
                path: path.clone(),
                count: 0,
                reason: reason.clone().into(),
                examples: Vec::new(),
                flag: None,
            });
            violation.count += 1;
            if let Reason::Ambiguous { option } = reason {
                violation.flag.get_or_insert_with(|| Flag::new(*option, &CommandLine));
            }
            if violation.examples.len() < MOST_EXAMPLES {
                violation.examples.push(Example { source: source.clone(), line, value: value.clone() });
            }
        }
        self.waiting.add(&RequiredChange::of(faults.iter().map(|fault| (&fault.path, fault.required_change))), 1);
    }

    fn merge(&mut self, later: ViolationCounts) {
        self.waiting.merge(&later.waiting);
        for (key, mut violation) in later.violations {
            if self.violations.len() >= MOST_PATHS && !self.violations.contains_key(&key) {
                violation.path = None;
            }
            match self.violations.entry((violation.kind, violation.path.clone())) {
                indexmap::map::Entry::Vacant(entry) => drop(entry.insert(violation)),
                indexmap::map::Entry::Occupied(entry) => {
                    let earlier = entry.into_mut();
                    earlier.count += violation.count;
                    earlier.flag = earlier.flag.take().or(violation.flag);
                    earlier.examples.extend(violation.examples);
                    earlier.examples.truncate(MOST_EXAMPLES);
                }
            }
        }
    }

    /// Gives each example another line.
    pub fn renumber(&mut self, line: impl Fn(u64) -> u64) {
        let examples = self.violations.values_mut().flat_map(|violation| &mut violation.examples);
        examples.for_each(|example| example.line = line(example.line));
    }

    pub fn violations(&self) -> impl Iterator<Item = &Violation> {
        self.violations.values()
    }
}

/// The scalars that one column could not store.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MismatchedValues {
    pub column: DataType,
    pub numbers: Evidence,
    pub others: bool,
}

/// The values that were quarantined or rescued, as far as a schema change could help them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RejectedValues {
    pub fields: Shape,
    #[serde(with = "indexmap::map::serde_seq")]
    pub mismatches: IndexMap<Arc<FieldPath>, MismatchedValues, RandomState>,
    names: usize,
}

impl RejectedValues {
    pub fn add_mismatches(&mut self, path: Arc<FieldPath>, more: MismatchedValues) {
        let known = self.mismatches.entry(path).or_insert_with(|| more.clone());
        known.numbers = known.numbers.with(more.numbers);
        known.others |= more.others;
    }

    pub fn add_fields(&mut self, fields: Shape) {
        let mut room = MOST_BLOCKED_NAMES - self.names;
        self.fields.merge_within(fields, &mut room);
        self.names = MOST_BLOCKED_NAMES - room;
    }
}

/// Its stored form lacks the flags that would resolve violations, which only CSV has.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Findings {
    pub read: u64,
    /// Valid records, those with rescued values included.
    #[serde(rename = "fitted")]
    pub valid: u64,
    #[serde(rename = "held")]
    pub quarantined: u64,
    /// Records with a rescued value.
    pub rescued: u64,
    pub violations: ViolationCounts,
    pub rescues: ViolationCounts,
    /// Values in valid records.
    #[serde(with = "indexmap::map::serde_seq")]
    pub conversions: IndexMap<(Arc<FieldPath>, Conversion), u64, RandomState>,
    /// The first value that was rounded, as it was written.
    pub first_rounded: Option<String>,
    /// The columns that some record had a key for.
    #[serde(rename = "carried")]
    pub present: foldhash::HashSet<Arc<FieldPath>>,
    pub rejected: RejectedValues,
    /// The fields of typed input that declare no type.
    pub untyped: indexmap::IndexSet<FieldPath, RandomState>,
    /// Change events that have no row, and so are not among those read. A truncate is DDL.
    pub ddl_events: u64,
    pub skipped_events: u64,
    /// The first few tables that change events came from, unless the write chose them.
    pub source_tables: Vec<String>,
    /// A key that change events state, if it has the table's key columns and more.
    pub wider_key: Vec<String>,
}

impl Findings {
    pub fn add_source_table(&mut self, name: &str) {
        if self.source_tables.len() < MOST_EXAMPLES && self.source_tables.iter().all(|known| known != name) {
            self.source_tables.push(name.to_owned());
        }
    }

    /// Adds what was found in the input that follows.
    pub fn merge(&mut self, later: Findings) {
        self.read += later.read;
        self.valid += later.valid;
        self.quarantined += later.quarantined;
        self.rescued += later.rescued;
        self.ddl_events += later.ddl_events;
        self.skipped_events += later.skipped_events;
        later.source_tables.iter().for_each(|name| self.add_source_table(name));
        if self.wider_key.is_empty() {
            self.wider_key = later.wider_key;
        }
        self.violations.merge(later.violations);
        self.rescues.merge(later.rescues);
        for (key, count) in later.conversions {
            // Keys that are data would grow the list without end.
            let is_past_limit = key.1 == Conversion::Undeclared
                && self.conversions.len() >= MOST_PATHS
                && !self.conversions.contains_key(&key);
            let key = if is_past_limit { (Arc::new(FieldPath::of("…")), key.1) } else { key };
            *self.conversions.entry(key).or_default() += count;
        }
        self.first_rounded = self.first_rounded.take().or(later.first_rounded);
        self.present.extend(later.present);
        self.untyped.extend(later.untyped);
        self.rejected.add_fields(later.rejected.fields);
        later
            .rejected
            .mismatches
            .into_iter()
            .for_each(|(path, mismatches)| self.rejected.add_mismatches(path, mismatches));
    }
}
