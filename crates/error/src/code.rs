//! The stable name of each failure, and the kind that it belongs to.

use serde::{Serialize, Serializer};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{ObjectBuilder, RefOr, Schema, Type},
};

/// Failures, sorted by what the caller can do about them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// The data, the schema or the policy said no. Nothing changed.
    Refused,
    /// The request is wrong: an option, a property, a name, a missing file or table.
    Invalid,
    /// The table needs a feature or a format that this release does not have.
    Unsupported,
    /// Storage failed, or what it holds is damaged.
    Storage,
    /// A server did not answer, or is overloaded. The same request may work later.
    Unavailable,
}

macro_rules! codes {
    ($($kind:ident { $($variant:ident $name:literal $meaning:literal)* })*) => {
        /// What went wrong, as a name that no release changes.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Code {
            $($(#[doc = $meaning] $variant,)*)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$($(Self::$variant,)*)*];

            /// As JSON and Python have it: `ticket_required`.
            pub fn name(self) -> &'static str {
                match self {
                    $($(Self::$variant => $name,)*)*
                }
            }

            pub fn kind(self) -> ErrorKind {
                match self {
                    $($(Self::$variant)|* => ErrorKind::$kind,)*
                }
            }

            /// Its line in the manual.
            pub fn meaning(self) -> &'static str {
                match self {
                    $($(Self::$variant => $meaning,)*)*
                }
            }
        }
    };
}

codes! {
    Refused {
        SchemaViolation "schema_violation" "Records, or the writer's declared schema, do not fit the table."
        TooManyBadRecords "too_many_bad_records" "More records would be quarantined or rescued than the limit allows."
        UnreadableInput "unreadable_input" "An input is cut short or malformed as a whole, or has two readings."
        EmptyInput "empty_input" "The input has no file, record or column, and this write needs one."
        WouldDuplicate "would_duplicate" "The write would store records a second time."
        OutsidePredicate "outside_predicate" "A new record does not meet the predicate of the rows that it replaces."
        IdempotencyKeyReused "idempotency_key_reused" "The idempotency key was used before, for other records."
        AppendOnly "append_only" "The table is append-only, so its rows cannot be changed."
        ConcurrentChange "concurrent_change" "The table changed during the request, in a way that makes it unsafe."
        ApprovalRequired "approval_required" "The change was not made, and waits as a proposal."
        SchemaFrozen "schema_frozen" "The table's policy allows no change of schema."
        TicketRequired "ticket_required" "The table's policy needs a ticket for this."
        TicketMismatch "ticket_mismatch" "The ticket does not match the table's pattern."
        RewriteRequired "rewrite_required" "The change rewrites data files, which must be asked for."
        WouldLoseData "would_lose_data" "The change would drop stored values, which must be agreed to."
        ValueWouldChange "value_would_change" "A stored value would not survive the change of type."
        ImpossibleChange "impossible_change" "The change cannot be made to this table."
        UnsupportedType "unsupported_type" "A column's type has no exact counterpart in Delta."
        NoSuchField "no_such_field" "A column or field that the request names does not exist."
        NoSuchProperty "no_such_property" "The table does not have the property or constraint."
        FieldInUse "field_in_use" "A constraint, generated column, partition or clustering depends on the field."
        SchemaTooLarge "schema_too_large" "The schema would exceed the table's limit on columns or depth."
        InvalidPartitioning "invalid_partitioning" "The table cannot be partitioned by these columns or values."
        KeyedTable "keyed_table" "Another engine would change the rows of a table with a key."
        SourceKeyChanged "source_key_changed" "Change events state a key that has more columns than the table's."
        SeveralSourceTables "several_source_tables" "Change events come from more than one table, and none was chosen."
        InvalidKey "invalid_key" "A column cannot be part of the table's key or sequence, or the key cannot change now."
        DuplicateKey "duplicate_key" "Two rows would have one key, or a row would have none."
        ConstraintViolated "constraint_violated" "Stored rows do not meet a new constraint."
        AlreadyExists "already_exists" "A table, constraint or source already has this name."
        NestedTable "nested_table" "The table would contain another table, or lie inside one."
        DefinitionMismatch "definition_mismatch" "An option that defines a new table disagrees with the existing one."
        VersionVacuumed "version_vacuumed" "The files of that version have been vacuumed."
        RetentionTooShort "retention_too_short" "The retention is shorter than the table's own."
        OwnProposal "own_proposal" "Nobody approves a proposal that they wrote."
        ProposalChanged "proposal_changed" "The proposal has changed since it was shown."
        ProposalClosed "proposal_closed" "The proposal has already been decided."
        ProposalOutdated "proposal_outdated" "The proposal no longer applies to the table, and has been closed."
        CannotIgnore "cannot_ignore" "Only a new field that the data proposed can be ignored by a rejection."
        NoSuchRecord "no_such_record" "An id names no quarantined record."
        CorrectionsMismatch "corrections_mismatch" "The corrected records do not match the selected ones."
        VerificationFailed "verification_failed" "The table's files, log and ledger disagree."
        BacklogFound "backlog_found" "A status check found quarantined records, open proposals or outside changes."
        StreamGap "stream_gap" "The topic no longer has records that the stream has not read."
        PipelineInUse "pipeline_in_use" "Another query keeps its positions under this pipeline's name."
        NoStartOffset "no_start_offset" "The consumer group has no offset for a partition."
        QueryFailed "query_failed" "A query or expression cannot be planned, or fails on a row."
        ColumnMismatch "column_mismatch" "A query's columns cannot be matched with the table's."
        TimeZoneConflict "time_zone_conflict" "The result depends on a time zone, and there is more than one."
        BreaksConsumers "breaks_consumers" "The change would break a registered consumer, which must be agreed to."
        SourceRowsChanged "source_rows_changed" "Rows that a job has read were updated or deleted, and it cannot pass that on."
        PositionLost "position_lost" "A job cannot go on from the version of its source that it has read."
        TooManyTables "too_many_tables" "A stream would fill more tables than its limit allows."
        MaskedTable "masked_table" "Another engine would write rows that the table's masks have not seen."
        ProjectDiffers "project_differs" "The warehouse is not as the project defines it."
        JobFailed "job_failed" "A load, stream or job of the project failed, or would fail."
        SharedSchemaChanged "shared_schema_changed" "The table no longer has the schema that its share pins."
    }
    Invalid {
        InvalidOption "invalid_option" "An option is unknown or missing, has a wrong value, or excludes another."
        InvalidProperty "invalid_property" "A table property is unknown, or has a wrong value."
        InvalidSchema "invalid_schema" "A column list cannot be read, or cannot be a table's."
        InvalidLocation "invalid_location" "The path, URL or name cannot be a table's or a warehouse's."
        InvalidInput "invalid_input" "What is named as input is not a set of records that can be loaded."
        InvalidStatement "invalid_statement" "A SQL statement is malformed, or has a wrong option."
        InvalidSelection "invalid_selection" "The ids or paths do not pick anything that can be decided or replayed."
        InvalidStorageSettings "invalid_storage_settings" "The storage's settings or credentials are missing or wrong."
        InvalidKafkaSettings "invalid_kafka_settings" "The settings for Kafka are missing or wrong."
        InvalidConfiguration "invalid_configuration" "The configuration of the server or of alerts is wrong."
        UnreadablePolicy "unreadable_policy" "The table's stored properties are not a valid policy."
        KeyRequired "key_required" "The input updates or deletes rows, and no key is known."
        ReasonRequired "reason_required" "A rejection needs a reason."
        NoSuchTable "no_such_table" "There is no table at the location, or by the name."
        NoSuchVersion "no_such_version" "The table has no such version, or none at that time."
        NoSuchProposal "no_such_proposal" "The table has no proposal with this number."
        NoSuchConsumer "no_such_consumer" "The table has no consumer with this name."
        MaskKeyRequired "mask_key_required" "The table masks values, and the key is missing or is not the table's."
        InvalidProject "invalid_project" "The project's files are malformed, or disagree with each other."
        NoSuchFile "no_such_file" "A file that the request names is missing, or cannot be read."
        NoSuchTopic "no_such_topic" "Kafka has no such topic or partition."
        NoSuchRoute "no_such_route" "The server has no such route."
        MethodNotAllowed "method_not_allowed" "The route takes another HTTP method."
        CannotListen "cannot_listen" "The address is taken, or is not this machine's."
        Unauthenticated "unauthenticated" "The request has no token, or one that the server does not know."
        RoleRequired "role_required" "The token does not have the role that the route needs."
        TableNotAllowed "table_not_allowed" "The token may not use this table."
        LinkExpired "link_expired" "The link to a shared file has expired, or is not valid."
        BodyTooLarge "body_too_large" "The request's body exceeds the server's limit."
        BodyTooSlow "body_too_slow" "The request's body did not arrive in time."
        UnsupportedMediaType "unsupported_media_type" "The server does not take a body of this type or encoding."
        Interrupted "interrupted" "The caller stopped the request."
    }
    Unsupported {
        UnsupportedFeature "unsupported_feature" "The table uses a Delta feature that this release does not have."
        NewerLedger "newer_ledger" "A later release wrote the table's ledger."
        UnsupportedStorage "unsupported_storage" "The storage is of an unknown kind, or has no conditional writes."
        UnsupportedSetting "unsupported_setting" "A setting or a way to sign in is not supported."
        UnsupportedSql "unsupported_sql" "A statement, clause or function is not supported."
        NotBuiltIn "not_built_in" "This build was made without SQL or Kafka."
    }
    Storage {
        MemoryLimit "memory_limit" "A query needs more memory than its limit, in a step that cannot spill to disk."
        StorageFailed "storage_failed" "Storage refused a read or a write."
        NoSpace "no_space" "The disk or the bucket is full."
        Damaged "damaged" "A file of the table is missing, or cannot be decoded."
        LedgerLost "ledger_lost" "The ledger that the log names is missing, or cannot be decoded."
        InputChanged "input_changed" "An input was moved, replaced or deleted while it was read."
        StagedFilesLost "staged_files_lost" "Files that were written for a commit are gone."
        KafkaFailed "kafka_failed" "Kafka or its token endpoint refused, or sent what cannot be read."
        Internal "internal" "A bug in lakegate."
    }
    Unavailable {
        Unavailable "unavailable" "Storage or Kafka did not answer, or is overloaded."
        TableBusy "table_busy" "Other writers kept committing first, or cleaned up the log meanwhile."
        ServerBusy "server_busy" "The server is at one of its limits."
        CommitUnknown "commit_unknown" "Storage failed during a commit, which may or may not have happened."
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl PartialSchema for Code {
    fn schema() -> RefOr<Schema> {
        let meanings: Vec<_> =
            Self::ALL.iter().map(|code| format!("- `{}`: {}", code.name(), code.meaning())).collect();
        let names = Self::ALL.iter().map(|code| code.name());
        ObjectBuilder::new()
            .schema_type(Type::String)
            .enum_values(Some(names))
            .description(Some(meanings.join("\n")))
            .into()
    }
}

impl ToSchema for Code {}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_has_a_row_for_each_code_and_no_other() {
        let rows = include_str!("../../../docs/errors.md").lines().filter(|line| line.starts_with("| `"));
        let listed: Vec<_> = rows.skip_while(|row| !row.contains(Code::ALL[0].meaning())).collect();
        let expected: Vec<_> = Code::ALL.iter().map(|it| format!("| `{}` | {} |", it.name(), it.meaning())).collect();
        assert_eq!(listed, expected);
    }
}
