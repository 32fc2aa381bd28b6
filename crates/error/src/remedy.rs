//! What a caller can do about a failure, in terms that no front end owns.

use serde::Serialize;
use utoipa::ToSchema;

macro_rules! option_names {
    ($($variant:ident $name:literal)*) => {
        /// An option that a message can name.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
        #[non_exhaustive]
        pub enum OptionName {
            $(#[serde(rename = $name)] $variant,)*
            /// One that only its own request names.
            #[serde(untagged)]
            Other(&'static str),
        }

        impl OptionName {
            /// The option with this [name](Self::name).
            pub fn of(name: &'static str) -> Self {
                match name {
                    $($name => Self::$variant,)*
                    other => Self::Other(other),
                }
            }

            /// As Python and HTTP have it: `on_violation`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                    Self::Other(name) => name,
                }
            }
        }
    };
}

option_names! {
    AcceptGap "accept_gap"
    Again "again"
    BackslashQuotes "backslash_quotes"
    Break "break"
    DateFormat "date_format"
    DateOrder "date_order"
    Decimal "decimal"
    DeleteWhere "delete_where"
    Delimiter "delimiter"
    Drop "drop"
    Encoding "encoding"
    Escape "escape"
    Force "force"
    Format "format"
    FullRefresh "full_refresh"
    Header "header"
    Hint "hint"
    Id "id"
    Ignore "ignore"
    Key "key"
    MaxBad "max_bad"
    MergeSchema "merge_schema"
    Mode "mode"
    NewLedger "new_ledger"
    NoHeader "no_header"
    OnViolation "on_violation"
    Only "only"
    OverwriteSchema "overwrite_schema"
    PartitionBy "partition_by"
    Pipeline "pipeline"
    Quote "quote"
    Reason "reason"
    Rename "rename"
    ReplaceWhere "replace_where"
    Rewrite "rewrite"
    Schema "schema"
    Set "set"
    Sheet "sheet"
    Registry "registry"
    Descriptor "descriptor"
    Message "message"
    SkipAfterHeader "skip_after_header"
    SkipFooter "skip_footer"
    SourceTable "source_table"
    SkipRows "skip_rows"
    Start "start"
    Ticket "ticket"
    To "to"
    Totals "totals"
    Type "type"
    Unset "unset"
    UntilEnd "until_end"
    Yes "yes"
}

impl OptionName {
    /// Advice to turn on this switch.
    pub fn on(self) -> Setting {
        Setting { option: self, value: OptionValue::On(true) }
    }

    /// Advice to give it this value.
    pub fn is(self, value: impl ToString) -> Setting {
        Setting { option: self, value: OptionValue::Given(value.to_string()) }
    }

    /// Advice to give it a value that only the caller knows.
    pub fn any(self) -> Setting {
        Setting { option: self, value: OptionValue::Open }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
#[schema(as = OptionSetting)]
pub struct Setting {
    #[schema(value_type = String)]
    pub option: OptionName,
    pub value: OptionValue,
}

/// In JSON: `true`, a string or `null`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
#[serde(untagged)]
pub enum OptionValue {
    On(bool),
    Given(String),
    /// The caller chooses it.
    Open,
}

/// Something that is done to a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Command {
    Alter,
    Apply,
    Approve,
    Consumers,
    Create,
    Erase,
    Load,
    Policy,
    Proposals,
    QuarantineList,
    QuarantineReplay,
    Reject,
    Repair,
    Restore,
    Rollback,
    Schema,
    Status,
    Vacuum,
}

impl Command {
    /// Advice to do this to the table at `location`.
    pub fn on(self, location: &str) -> Call {
        Call { table: Some(location.to_owned()), ..self.into() }
    }
}

/// A command with the arguments that are known.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct Call {
    pub command: Command,
    pub table: Option<String>,
    pub proposal: Option<u64>,
    pub options: Vec<Setting>,
}

impl From<Command> for Call {
    fn from(command: Command) -> Self {
        Self { command, table: None, proposal: None, options: Vec::new() }
    }
}

impl Call {
    pub fn proposal(self, id: u64) -> Self {
        Self { proposal: Some(id), ..self }
    }

    pub fn with(mut self, setting: Setting) -> Self {
        self.options.push(setting);
        self
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum Remedy {
    /// Repeat the request with this option.
    Set(Setting),
    /// Make another request.
    Run(Call),
    /// Repeat the request as it is, a little later.
    Retry,
}
