//! The sentences of a report: why a write was refused, what to do next, and what else is worth knowing.

use lakegate_rules::{
    Action, AllowedChanges, Ambiguity, Change, Conversion, DataType, Evolution, Field, FieldPath, Refusal, Schema,
    Violation, ViolationKind, changes_to_accept, likely_renames,
};

use super::{Operation, Report, propose::Raised, stage::Staged, target::Target};
use crate::{
    Command, Error, OptionName, Remedy, Text, error,
    expressions::is_outside_predicate,
    text,
    words::{counted, grouped, listed},
};

pub fn refusal(target: &Target<'_>, staged: &Staged) -> Option<Error> {
    let (findings, location) = (&staged.findings, target.handle.location());
    let of_all = |bad: u64| format!("{} of {}", grouped(bad), counted(findings.read, "record"));
    let is_lineage = |field: &Field| target.lineage.iter().any(|own| own.name == field.name);
    let (error, hint) = match staged.refusal {
        Some(_) if let Some(outside) = findings.violations.violations().find(|it| is_outside_predicate(it)) => (
            error!(
                OutsidePredicate,
                "{records} would lie outside the rows that this write replaces",
                records = of_all(outside.count)
            ),
            Some("widen the predicate, or leave those records out of the input".into()),
        ),
        Some(Refusal::Violations) => {
            let violations: Vec<_> = findings.violations.violations().cloned().collect();
            let (records, verb) = (of_all(findings.quarantined), if findings.quarantined == 1 { "does" } else { "do" });
            (
                error!(SchemaViolation, "{records} {verb} not fit {table}", table = location),
                hint(target, &violations, Some(staged)),
            )
        }
        Some(Refusal::TooManyBad(limit)) => {
            let records = of_all(findings.quarantined + findings.rescued);
            (
                error!(TooManyBadRecords, "{records} would be quarantined or rescued, and the limit is {limit}", limit),
                Some(text!("fix the input, or allow more with {limit}", limit = OptionName::MaxBad.any())),
            )
        }
        None if staged.schema.fields.iter().all(is_lineage) && target.starts_empty() => (
            error!(EmptyInput, "the input gives {table} no column: no valid record has a value", table = location),
            Some(text!(
                "give the columns with {schema}, or load input that has values",
                schema = OptionName::Schema.any()
            )),
        ),
        None => return None,
    };
    Some(error.map_message(|cause| text!("{cause}; nothing was written", cause)).with_hint_if(hint))
}

/// What would get these records in, a line each.
pub fn hint(target: &Target<'_>, violations: &[Violation], staged: Option<&Staged>) -> Option<Text> {
    let (location, policy) = (target.handle.location(), &target.policy);
    let has = |kind| violations.iter().any(|violation| violation.kind == kind);
    let mut lines: Vec<Text> = Vec::new();
    for violation in violations.iter().filter(|violation| violation.flag.is_some()).take(3) {
        lines.extend(
            violation.path.as_deref().zip(violation.ambiguity()).map(|(path, flag)| spelling_advice(path, flag)),
        );
    }
    let kept_out =
        staged.map(|it| changes_to_accept(&it.findings.rejected, &target.schema, &Schema::default(), policy));
    let pinned = kept_out.iter().flatten().find_map(|change| target.row_rules.as_ref()?.check_change(change).err());
    lines.extend(pinned.map(|error| error.message().clone()));
    if kept_out.iter().flatten().chain(&target.denied).any(|change| !change.is_breaking() && !target.is_pinned(change))
    {
        lines.extend(match policy.evolution {
            _ if target.rights != AllowedChanges::NONE => {
                Some("the change would rewrite more than lakegate.autoRewriteLimit allows a write".into())
            }
            Evolution::Manual => {
                Some(text!("let this write change the schema: {merge}", merge = OptionName::MergeSchema.on()))
            }
            Evolution::Ddl => {
                Some(text!("this table's schema changes only by DDL: {alter}", alter = Command::Alter.on(location)))
            }
            Evolution::Frozen => Some("this table's schema is frozen; leave a field out with lakegate.ignore".into()),
            Evolution::Auto | Evolution::Review => None,
        });
    }
    let setting = |pair: &str| match target.table {
        Some(_) => Remedy::Run(Command::Policy.on(location).with(OptionName::Set.is(pair))),
        None => Remedy::Set(OptionName::Set.is(pair)),
    };
    if has(ViolationKind::ColumnLimit) {
        lines.push(text!(
            "the table may have {most} columns; allow more with {set}",
            most = policy.max_columns,
            set = setting("lakegate.maxColumns=N")
        ));
        lines.push(text!(
            "keys that are data belong in a map: {map}",
            map = OptionName::Hint.is("name MAP<STRING, STRING>")
        ));
    }
    if has(ViolationKind::TooLarge) {
        lines.push(text!(
            "raise a limit with {set}, or lakegate.maxDepth",
            set = setting("lakegate.maxRecordSize=128MiB")
        ));
    }
    let is_all_malformed = violations.iter().all(|violation| violation.kind == ViolationKind::Malformed);
    if is_all_malformed && staged.is_some_and(|staged| staged.findings.valid == 0) {
        lines.push(text!(
            "if the format was not recognised, name it: {format}, {delimiter}",
            format = OptionName::Format.any(),
            delimiter = OptionName::Delimiter.any()
        ));
    }
    let is_number_for_time = |violation: &Violation| {
        let column = violation.path.as_ref().and_then(|path| target.schema.type_at(path));
        column == Some(&DataType::Timestamp) && violation.examples.iter().any(|it| it.value.parse::<f64>().is_ok())
    };
    if policy.epoch_unit.is_none() && violations.iter().any(is_number_for_time) {
        lines.push(text!(
            "a number is a time only once its unit is known: {set}",
            set = setting("lakegate.epochUnit=ms")
        ));
    }
    let is_statement = target.options.operation.is_statement();
    if is_statement && has(ViolationKind::TypeMismatch) {
        lines.push("no value is rounded or cut to fit its column; say how with CAST or round".into());
    }
    let quarantine = OptionName::OnViolation.is("quarantine");
    lines.extend(staged.filter(|_| !is_statement).map(|staged| match staged.findings.valid {
        0 if staged.findings.quarantined == 1 => text!("quarantine it instead: {quarantine}", quarantine),
        0 => text!("quarantine them instead: {quarantine}", quarantine),
        valid => {
            text!("write the other {valid} and quarantine these: {quarantine}", valid = grouped(valid), quarantine)
        }
    }));
    (!lines.is_empty()).then(|| Text::join(lines, "\n"))
}

fn spelling_advice(path: &FieldPath, flag: Ambiguity) -> Text {
    let either =
        |option: OptionName, one, other| text!("{one} or {other}", one = option.is(one), other = option.is(other));
    let choices = match flag {
        Ambiguity::Decimal => either(OptionName::Decimal, ".", ","),
        Ambiguity::DateOrder => either(OptionName::DateOrder, "dmy", "mdy"),
        Ambiguity::DateFormat => text!("as in {format}", format = OptionName::DateFormat.is("%m/%d/%y")),
    };
    text!("say how {path} is written: {choices}", choices)
}

pub fn notes(target: &Target<'_>, staged: &Staged, changes: &[Change], report: &Report) -> Vec<Text> {
    let mut notes = Vec::new();
    let added =
        changes.iter().filter(|change| matches!(change.action, Action::Add { .. })).map(|change| change.path.clone());
    let faults = || report.violations.iter().chain(&report.rescues);
    let unknown =
        faults().filter(|it| it.kind == ViolationKind::UnknownField).filter_map(|it| it.path.as_deref().cloned());
    let mut new: Vec<_> = added.chain(unknown).collect();
    new.retain(|path| !path.name().starts_with('_'));
    for (old, new) in likely_renames(&report.missing, &new) {
        notes
            .push(text!("{new} looks like a rename of {old}; to fill {old} from it, set lakegate.aliases={new}={old}"));
    }
    for (path, flag) in &staged.ambiguous {
        notes.push(text!(
            "{path} stays a string, because its values can be read in two ways; {advice}",
            advice = spelling_advice(path, *flag)
        ));
    }
    if staged.refusal.is_none() {
        notes.extend(
            faults()
                .filter_map(|it| it.path.as_deref().zip(it.ambiguity()))
                .map(|(path, flag)| spelling_advice(path, flag)),
        );
        notes.extend(spark_name_warning(changes));
        notes.extend(crate::StreamRemedy::for_changes(changes, false).warning());
        notes.extend(unused_hints(target, &staged.schema));
        for hint in &target.options.hints.fields {
            let column =
                staged.schema.field(&hint.name).filter(|it| it.data_type.is_scalar() && it.data_type != hint.data_type);
            notes.extend(column.map(|it| {
                format!("{} stays {}, because a hint types only a new column", it.name, it.data_type).into()
            }));
        }
    }
    let undeclared = report.conversions.iter().filter(|it| it.kind == Conversion::Undeclared).map(|it| &it.path);
    if let paths @ [_, ..] = &undeclared.collect::<Vec<_>>()[..] {
        notes.push(
            format!(
                "drift: the input has {}, which the source does not declare; add a column to keep a field",
                listed(paths)
            )
            .into(),
        );
    }
    if report.read > report.written + report.quarantined {
        notes.push("the records that are neither written nor quarantined were left out by the query's WHERE".into());
    }
    if target.options.operation == Operation::OverwriteSchema && !target.starts_empty() {
        notes.push(format!("the schema is kept, because lakegate.evolution is {}", target.policy.evolution).into());
    }
    notes
}

/// A misspelt hint would otherwise show only as a new table with an inferred type.
fn unused_hints(target: &Target<'_>, schema: &Schema) -> Option<Text> {
    let hinted = target.options.hints.walk().into_iter().map(|(path, _)| path);
    let unused: Vec<_> = hinted.filter(|path| schema.type_at(path).is_none()).collect();
    (target.starts_empty() && !unused.is_empty())
        .then(|| format!("no record has {}, so that hint made no column", listed(&unused)).into())
}

/// Says so if `changes` bring in names that keep Spark from altering the table.
pub fn spark_name_warning(changes: &[Change]) -> Option<Text> {
    let mut names = Vec::new();
    for change in changes {
        match &change.action {
            Action::Add { field, .. } => {
                names.extend(Schema::new(vec![field.clone()]).walk().into_iter().map(|(_, field)| field.name.clone()));
            }
            Action::Rename { to } => names.push(to.clone()),
            _ => {}
        }
    }
    names.retain(|name| name.contains([' ', ',', ';', '{', '}', '(', ')', '\n', '\t', '=']));
    let quoted: Vec<_> = names.iter().map(|name| format!("`{name}`")).collect();
    (!names.is_empty()).then(|| {
        format!(
            "Spark reads and appends to this table but cannot alter it, as it has a space or one of ,;{{}}()= in {}",
            listed(&quoted)
        )
        .into()
    })
}

pub fn proposal_notes(target: &Target<'_>, raised: &Raised) -> Vec<Text> {
    let location = target.handle.location();
    let open = raised.open.iter().map(|(id, paths)| {
        let change = format!("a change to {}", listed(paths));
        match target.options.check_only && target.table.is_none_or(|table| *id > table.ledger.last_proposal()) {
            true => text!("{change} would wait as proposal {id}"),
            false => text!(
                "{change} waits as proposal {id}: see {proposal}, then approve or reject it",
                proposal = Command::Proposals.on(location).proposal(*id)
            ),
        }
    });
    let rejected =
        raised.rejected.iter().map(|id| text!("this change was rejected as proposal {id}, and is not raised again"));
    open.chain(rejected).collect()
}
