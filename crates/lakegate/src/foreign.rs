//! Another engine's commit under the table's policy. Only its schema and properties are checked, and no row is read.

use lakegate_delta::{Commit, ForeignCommit, Metadata, forget_mapping};
use lakegate_rules::{
    Action, Change, Detail, Field, FieldPath, Policy, Requester, Schema, Verdict, decide, keys, loosenings,
};

use crate::{
    Actor, Code, Command, Error, OptionName, Result, Table, TableHandle,
    alter::Effect,
    changes::{outside_schema_changes, policy_changes},
    check_ticket,
    create::{check_key, check_limits},
    error,
    keys::check_new_key,
    ledger::{Proposal, ProposalState, Request},
    table::key_of,
    text,
    threads::available_threads,
    transaction::Transaction,
    words::listed,
};

impl TableHandle {
    /// Writes another engine's actions as this version, if the policy allows. It is false if the version is taken.
    pub fn commit_foreign(&self, version: u64, actions: Vec<u8>, actor: &Actor) -> Result<bool> {
        let commit = ForeignCommit::parse(self, version, actions.into())?;
        let table = match Table::find(self) {
            // Its policy, if it has one, cannot be known.
            Err(error) if error.code() == Code::UnsupportedFeature => None,
            found => found?,
        };
        if table.as_ref().is_some_and(|table| table.version() + 1 != version) {
            return Ok(false);
        }
        let (before, after) = (table.as_ref().map(Table::metadata), commit.metadata.as_ref());
        let has_policy = |metadata: &Metadata| metadata.properties.keys().any(|key| key.starts_with("lakegate."));
        let is_governed = table.as_ref().is_some_and(|table| table.ledger.governed.is_some())
            || before.into_iter().chain(after.and_then(|after| after.as_ref().ok())).any(has_policy);
        let after = after.filter(|_| is_governed).cloned().transpose()?;
        if commit.changes_rows && before.into_iter().chain(&after).any(|metadata| !key_of(metadata).is_empty()) {
            let cause = "has a key, which another engine would not keep unique or in order";
            return Err(error!(KeyedTable, "{table} {cause}", table = self.location())
                .with_hint("write it with lakegate's data source, or with lakegate's SQL"));
        }
        if commit.changes_rows && before.into_iter().chain(&after).any(|it| crate::masks::has_masks(&it.properties)) {
            return Err(error!(
                MaskedTable,
                "{table} masks values, which another engine would not",
                table = self.location()
            )
            .with_hint("write it with lakegate's data source, or with lakegate's SQL"));
        }
        table.iter().filter(|_| is_governed).try_for_each(|table| commit.check_leaves_writable(&table.snapshot))?;
        match (table, after) {
            (Some(table), Some(after)) => Review::of(&table, commit, after, actor).run(),
            (_, after) => {
                after.iter().try_for_each(|after| check_rules(after, &Schema::default()))?;
                put(self, commit)
            }
        }
    }
}

fn put(handle: &TableHandle, commit: ForeignCommit) -> Result<bool> {
    let commit = Commit { foreign: Some(commit), ..Commit::default() };
    Ok(lakegate_delta::commit(handle, None, &commit)?.version()?.is_some())
}

fn check_rules(after: &Metadata, before: &Schema) -> Result<()> {
    let policy = Policy::from_properties(&after.properties).map_err(Error::coded(Code::InvalidProperty))?;
    check_limits(&policy, &after.schema, before)?;
    check_key(&policy, &after.schema)
}

/// A commit with new metadata.
struct Review<'a> {
    table: &'a Table,
    commit: ForeignCommit,
    after: Metadata,
    actor: &'a Actor,
    changes: Vec<Change>,
    requester: Requester,
}

impl<'a> Review<'a> {
    fn of(table: &'a Table, commit: ForeignCommit, after: Metadata, actor: &'a Actor) -> Self {
        let mut changes = outside_schema_changes(table.schema(), &after.schema);
        // Spark keeps counters and ids of its own in a field's metadata.
        changes.retain(|Change { path, action }| {
            let comment = |schema: &Schema| schema.field_at(path).and_then(Field::comment).map(String::from);
            !matches!(action, Action::Describe { .. }) || comment(table.schema()) != comment(&after.schema)
        });
        for change in &mut changes {
            if let Action::Add { field, .. } = &mut change.action {
                forget_mapping(field);
            }
        }
        // Spark changes a schema in a write only if the job asks for that.
        let requester = if commit.is_write() { Requester::MergingWrite } else { Requester::Person };
        Self { table, commit, after, actor, changes, requester }
    }

    fn run(self) -> Result<bool> {
        let (table, before, after) = (self.table, self.table.metadata(), &self.after);
        let policy = table.readable_policy();
        let mut details = policy_changes(&before.properties, &after.properties);
        let repartitions = before.partition_columns != after.partition_columns;
        details.extend(repartitions.then(|| Detail::PartitionedBy { columns: after.partition_columns.clone() }));
        check_rules(after, &before.schema)?;
        self.check_keeps_policy(&policy)?;
        let looser = loosenings(&before.properties, &after.properties).map_err(Error::coded(Code::InvalidProperty))?;
        if policy.evolution.is_guarded() && !looser.is_empty() {
            return self.propose(property_request(&details), &listed(&looser));
        }
        // No proposal could make these.
        let others = [(repartitions, "other partitions"), (after.void_count() > before.void_count(), "a void column")];
        let other = others.into_iter().find_map(|(is_made, change)| is_made.then_some(change));
        if !self.changes.is_empty() || other.is_some() {
            let what = other.map_or_else(|| listed(&self.changes), String::from);
            match decide(policy.evolution, self.requester) {
                Verdict::Apply => {}
                Verdict::Propose if other.is_none() => {
                    return self.propose(Request::Alter { changes: self.changes.clone() }, &what);
                }
                _ => return Err(self.refusal(&policy, &what)),
            }
        }
        let is_decision = !self.changes.is_empty() || !details.is_empty();
        if is_decision && (self.requester == Requester::Person || !looser.is_empty()) {
            check_ticket(&policy, self.actor)?;
        }
        check_new_key(table, after, available_threads())?;
        // It does not rewind the ledger, so `status` must go on saying that another engine made it.
        if self.commit.operation == "RESTORE" {
            return put(table.handle(), self.commit);
        }
        let mut transaction = Transaction::on(table, &self.commit.operation, self.actor)?;
        if key_of(before) != key_of(after) {
            transaction.ledger.intake.keys.deletes.clear();
        }
        if is_decision {
            transaction.decide(&self.changes, details, None);
        }
        (transaction.commit.metadata, transaction.commit.foreign) = (Some(self.after), Some(self.commit));
        Ok(transaction.commit(|| ())?.is_some())
    }

    /// Refuses what the policy asks for, and only lakegate can do.
    fn check_keeps_policy(&self, policy: &Policy) -> Result<()> {
        let table = self.table.location();
        if self.after.is_enabled(keys::EXCLUSIVE) {
            let set = Command::Policy.on(table).with(OptionName::Set.is(format!("{}=true", keys::EXCLUSIVE)));
            return Err(error!(InvalidProperty, "only lakegate can set {key}", key = keys::EXCLUSIVE)
                .with_hint(text!("use {set}", set)));
        }
        let is_new = |path: &&FieldPath| {
            self.table.schema().type_at(path).is_none() && self.after.schema.type_at(path).is_some()
        };
        let mut unwanted = policy.ignore.iter().chain(policy.aliases.iter().map(|alias| &alias.from));
        match unwanted.find(is_new).filter(|_| self.requester != Requester::Person) {
            Some(path) => Err(error!(
                SchemaViolation,
                "{table} ignores {path} or takes it as an alias, so it cannot be a column", table, path
            )
            .with_hint("drop or rename it in the job, or write with lakegate's data source")),
            None => Ok(()),
        }
    }

    fn refusal(&self, policy: &Policy, change: &str) -> Error {
        let (table, key, evolution) = (self.table.location(), keys::EVOLUTION, policy.evolution);
        error!(
            SchemaViolation,
            "{table} does not allow this change, since {key} is {evolution}: {change}", table, evolution, change
        )
    }

    /// The proposal takes the commit's version, so the engine must not try again by itself.
    fn propose(&self, request: Request, change: &str) -> Result<bool> {
        let table = self.table;
        Effect::of(table, &request)?;
        let is_drift = |change: &Change| matches!(change.action, Action::Add { .. } | Action::Widen { .. });
        let is_from_data = self.requester == Requester::MergingWrite
            && matches!(&request, Request::Alter { changes } if changes.iter().all(is_drift));
        let author = (!is_from_data).then(|| self.actor.clone());
        let is_same = |it: &Proposal| {
            let is_own = it.author.as_ref().map_or(is_from_data, |own| !is_from_data && own.is_same_person(self.actor));
            let stands = it.state == ProposalState::Open || (is_from_data && it.state == ProposalState::Rejected);
            it.request == request && is_own && stands
        };
        let (location, known) =
            (table.location(), table.ledger.all_proposals(table.store())?.into_iter().find(is_same));
        let proposal = match known {
            Some(Proposal { id: proposal, state: ProposalState::Rejected, .. }) => {
                return Err(error!(
                    SchemaViolation,
                    "this change was rejected as proposal {proposal}: {change}", proposal, change
                ));
            }
            Some(open) => open.id,
            None => {
                let mut transaction = Transaction::on(table, "PROPOSE", self.actor)?;
                let id = transaction.ledger.put_proposal(Proposal::new(request, author));
                let Some(_) = transaction.commit(|| ())? else { return Ok(false) };
                id
            }
        };
        let approve = Command::Approve.on(location).proposal(proposal);
        Err(error!(
            ApprovalRequired,
            "this change to {table} waits as proposal {proposal}: {change}",
            table = location,
            proposal,
            change
        )
        .with_hint(text!("nothing was written; a reviewer makes the change with {approve}", approve)))
    }
}

fn property_request(details: &[Detail]) -> Request {
    let (mut set, mut unset) = (Vec::new(), Vec::new());
    for detail in details {
        match detail {
            Detail::SetProperty { key, value } => set.push((key.clone(), value.clone())),
            Detail::UnsetProperty { key } => unset.push(key.clone()),
            _ => {}
        }
    }
    Request::Properties { set, unset }
}
