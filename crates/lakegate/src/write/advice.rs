//! The sentences of a report: why a write was refused, what to do next, and what else is worth knowing.

use lakegate_rules::{
    Action, AllowedChanges, Change, Conversion, DataType, Evolution, Field, FieldPath, Refusal, Schema, Violation,
    ViolationKind, changes_to_accept, likely_renames,
};

use super::{Mode, Report, propose::Raised, stage::Staged, target::Target};
use crate::{
    Error,
    expressions::is_outside_predicate,
    words::{counted, grouped, listed},
};

pub fn refusal(target: &Target<'_>, staged: &Staged) -> Option<Error> {
    let (findings, location) = (&staged.findings, target.handle.location());
    let of_all = |bad: u64| format!("{} of {}", grouped(bad), counted(findings.read, "record"));
    let is_lineage = |field: &Field| target.lineage.iter().any(|own| own.name == field.name);
    let (message, hint) = match staged.refusal {
        Some(_) if let Some(outside) = findings.violations.violations().find(|it| is_outside_predicate(it)) => (
            format!("{} would land outside the rows that this write replaces", of_all(outside.count)),
            Some("widen the predicate, or leave those records out of the input".into()),
        ),
        Some(Refusal::Violations) => {
            let violations: Vec<_> = findings.violations.violations().cloned().collect();
            let verb = if findings.quarantined == 1 { "does" } else { "do" };
            (
                format!("{} {verb} not fit {location}", of_all(findings.quarantined)),
                hint(target, &violations, Some(staged)),
            )
        }
        Some(Refusal::TooManyBad(limit)) => (
            format!(
                "{} would be held or rescued, and the limit is {limit}",
                of_all(findings.quarantined + findings.rescued)
            ),
            Some("fix the input, or allow more with --max-bad".into()),
        ),
        None if staged.schema.fields.iter().all(is_lineage) && target.starts_empty() => (
            format!("the input gives {location} no column: it has no record that lands with a value"),
            Some("give the columns with --schema, or load input that has values".into()),
        ),
        None => return None,
    };
    Some(Error { hint, ..Error::refused(format!("{message}; nothing was written")) })
}

/// What would get these records in, a line each.
pub fn hint(target: &Target<'_>, violations: &[Violation], staged: Option<&Staged>) -> Option<String> {
    let (location, policy) = (target.handle.location(), &target.policy);
    let has = |kind| violations.iter().any(|violation| violation.kind == kind);
    let mut lines: Vec<String> = Vec::new();
    for violation in violations.iter().filter(|violation| violation.flag.is_some()).take(3) {
        lines.extend(violation.path.as_deref().zip(violation.flag).map(|(path, flag)| spelling_advice(path, flag)));
    }
    let kept_out =
        staged.map(|it| changes_to_accept(&it.findings.rejected, &target.schema, &Schema::default(), policy));
    let pinned = kept_out.iter().flatten().find_map(|change| target.row_rules.as_ref()?.check_change(change).err());
    lines.extend(pinned.map(|error| error.message));
    if kept_out.iter().flatten().chain(&target.denied).any(|change| !change.is_breaking() && !target.is_pinned(change))
    {
        lines.extend(match policy.evolution {
            _ if target.rights != AllowedChanges::NONE => {
                Some("the change would rewrite more than lakegate.autoRewriteLimit allows a write".into())
            }
            Evolution::Manual => Some("let this write change the schema: --merge-schema".into()),
            Evolution::Ddl => Some(format!("this table's schema changes only by hand: `lakegate alter {location}`")),
            Evolution::Frozen => Some("this table's schema is frozen; leave a field out with lakegate.ignore".into()),
            Evolution::Auto | Evolution::Review => None,
        });
    }
    let setting = |pair: &str| match target.table {
        Some(_) => format!("`lakegate policy {location} --set {pair}`"),
        None => format!("--set {pair}"),
    };
    if has(ViolationKind::ColumnLimit) {
        lines.push(format!(
            "the table may have {} columns; allow more with {}",
            policy.max_columns,
            setting("lakegate.maxColumns=N")
        ));
        lines.push("keys that are data belong in a map: --hint 'name MAP<STRING, STRING>'".into());
    }
    if has(ViolationKind::TooLarge) {
        lines.push(format!("raise a limit with {}, or lakegate.maxDepth", setting("lakegate.maxRecordSize=128MiB")));
    }
    let is_all_malformed = violations.iter().all(|violation| violation.kind == ViolationKind::Malformed);
    if is_all_malformed && staged.is_some_and(|staged| staged.findings.valid == 0) {
        lines.push("if the input was taken for something that it is not, say what it is: --format, --delimiter".into());
    }
    let is_number_for_time = |violation: &Violation| {
        let column = violation.path.as_ref().and_then(|path| target.schema.type_at(path));
        column == Some(&DataType::Timestamp) && violation.examples.iter().any(|it| it.value.parse::<f64>().is_ok())
    };
    if policy.epoch_unit.is_none() && violations.iter().any(is_number_for_time) {
        lines.push(format!("a number is a time only once its unit is known: {}", setting("lakegate.epochUnit=ms")));
    }
    lines.extend(staged.map(|staged| match staged.findings.valid {
        0 if staged.findings.quarantined == 1 => "hold it instead: --on-violation quarantine".into(),
        0 => "hold them instead: --on-violation quarantine".into(),
        validated => format!("land the other {} and hold these: --on-violation quarantine", grouped(validated)),
    }));
    (!lines.is_empty()).then(|| lines.join("\n"))
}

fn spelling_advice(path: &FieldPath, flag: &str) -> String {
    let choices = match flag {
        "--decimal" => "--decimal . or --decimal ,",
        "--date-order" => "--date-order dmy or --date-order mdy",
        _ => "--date-format, as in --date-format '%m/%d/%y'",
    };
    format!("say how {path} is written: {choices}")
}

pub fn notes(target: &Target<'_>, staged: &Staged, changes: &[Change], report: &Report) -> Vec<String> {
    let mut notes = Vec::new();
    let added =
        changes.iter().filter(|change| matches!(change.action, Action::Add { .. })).map(|change| change.path.clone());
    let faults = || report.violations.iter().chain(&report.rescues);
    let unknown =
        faults().filter(|it| it.kind == ViolationKind::UnknownField).filter_map(|it| it.path.as_deref().cloned());
    let mut new: Vec<_> = added.chain(unknown).collect();
    new.retain(|path| !path.name().starts_with('_'));
    for (old, new) in likely_renames(&report.missing, &new) {
        notes.push(format!(
            "{new} looks like a rename of {old}; to fill {old} from it, set lakegate.aliases={new}={old}"
        ));
    }
    for (path, flag) in &staged.ambiguous {
        notes.push(format!(
            "{path} stays a string, because its values can be read in two ways; {}",
            spelling_advice(path, flag)
        ));
    }
    if staged.refusal.is_none() {
        notes.extend(
            faults().filter_map(|it| it.path.as_deref().zip(it.flag)).map(|(path, flag)| spelling_advice(path, flag)),
        );
        notes.extend(spark_name_warning(changes));
        notes.extend(crate::StreamRemedy::for_changes(changes, false).warning());
        notes.extend(unused_hints(target, &staged.schema));
        for hint in &target.options.hints.fields {
            let column =
                staged.schema.field(&hint.name).filter(|it| it.data_type.is_scalar() && it.data_type != hint.data_type);
            notes.extend(
                column.map(|it| format!("{} stays {}, because a hint types only a new column", it.name, it.data_type)),
            );
        }
    }
    let undeclared = report.conversions.iter().filter(|it| it.kind == Conversion::Undeclared).map(|it| &it.path);
    if let paths @ [_, ..] = &undeclared.collect::<Vec<_>>()[..] {
        notes.push(format!(
            "drift: the input has {}, which the source does not declare; add a column to keep a field",
            listed(paths)
        ));
    }
    if report.read > report.written + report.quarantined {
        notes.push("the records that are neither written nor held were left out by the query's WHERE".into());
    }
    if target.options.mode == Mode::OverwriteSchema && !target.starts_empty() {
        notes.push(format!("the schema is kept, because lakegate.evolution is {}", target.policy.evolution));
    }
    notes
}

/// A misspelt hint would otherwise show only as a new table with an inferred type.
fn unused_hints(target: &Target<'_>, schema: &Schema) -> Option<String> {
    let hinted = target.options.hints.walk().into_iter().map(|(path, _)| path);
    let unused: Vec<_> = hinted.filter(|path| schema.type_at(path).is_none()).collect();
    (target.starts_empty() && !unused.is_empty())
        .then(|| format!("no record has {}, so that hint made no column", listed(&unused)))
}

/// Says so if `changes` bring in names that keep Spark from altering the table.
pub fn spark_name_warning(changes: &[Change]) -> Option<String> {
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
    })
}

pub fn proposal_notes(target: &Target<'_>, raised: &Raised) -> Vec<String> {
    let location = target.handle.location();
    let open = raised.open.iter().map(|(id, paths)| {
        let change = format!("a change to {}", listed(paths));
        match target.options.check_only && target.table.is_none_or(|table| *id > table.ledger.last_proposal()) {
            true => format!("{change} would wait as proposal {id}"),
            false => format!(
                "{change} waits as proposal {id}: see `lakegate proposals {location} {id}`, then approve or reject it"
            ),
        }
    });
    let rejected =
        raised.rejected.iter().map(|id| format!("this change was rejected as proposal {id}, and is not raised again"));
    open.chain(rejected).collect()
}
