//! One write across many processes, as on a Spark cluster.
//!
//! The driver plans a [`Job`], which fixes the schema. Each task stages a [`Part`] of files and findings, and the driver
//! commits them all as one write. Both are plain data, and no row travels with them. The input must not be CSV.

use lakegate_delta::{AddFile, Metadata};
use lakegate_formats::Declared;
use lakegate_rules::{AllowedChanges, FieldPath, Findings, OnViolation, Policy, Schema, Validation, diff};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{
    Description, Report, SourceReader, WriteOptions, commit, events::record_refusal, manifests::TaskManifests,
    stage::Staged, target::Target,
};
use crate::{
    Code, Error, OptionName, Result, Store, Table, TableHandle, Text,
    create::check_schema,
    error,
    keys::{SavedChanges, StagedChanges},
    ledger::{QuarantineFiles, QuarantinedBatch, STAGED_CHANGES_FOLDER},
    rewrite::{NewFiles, answers_for},
    text,
    transaction::retry_on_conflict,
};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub(super) id: String,
    /// The table as the tasks take it to be.
    base: Metadata,
    rights: AllowedChanges,
    pub(super) may_rewrite: bool,
    pub(super) declared: Vec<Declared>,
    pub(super) has_lineage: bool,
    /// The table's schema once rows are written, but for the column of rescued values.
    schema: Schema,
}

pub enum JobPlan {
    Ready(Box<Job>),
    Refused(Box<Report>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Part {
    pub(super) manifest: String,
    /// Set if the task added the column of rescued values.
    schema: Option<Schema>,
    findings: Findings,
    untyped: Vec<FieldPath>,
    files: Vec<AddFile>,
    /// In place of files, if the table has a key.
    pub(super) changes: Option<SavedChanges>,
    quarantined: Vec<QuarantinedBatch>,
}

impl Part {
    pub(crate) fn paths(&self) -> Result<Vec<String>> {
        let quarantined = self.quarantined.iter().flat_map(QuarantinedBatch::files);
        let others = quarantined.chain(self.changes.iter().map(|changes| &changes.path)).cloned().map(Ok);
        self.files.iter().map(AddFile::store_path).chain(others).collect()
    }
}

impl Job {
    /// Only the types of `source` are looked at. A write that their values would be refused for is refused now.
    pub fn plan(handle: &TableHandle, source: &dyn SourceReader, options: &WriteOptions) -> Result<JobPlan> {
        let mut may_rewrite = true;
        let attempt = || {
            let table = Table::find(handle)?;
            let mut target = Target::new(handle, table.as_ref(), options, may_rewrite)?;
            let disagreement =
                target.declare(&source.describe())?.map(|faults| Report::of_disagreement(&target, &faults));
            if let Some(report) = disagreement.or_else(|| early_refusal(&target)) {
                return Ok(commit::refuse(&target, report, None)?.map(|report| JobPlan::Refused(Box::new(report))));
            }
            let (schema, before) = (target.draft().schema(), &target.metadata.schema);
            if target.to_rewrite(&diff(before, &schema)).map_or(Ok(0), Table::bytes)? > target.policy.auto_rewrite_limit
            {
                may_rewrite = false;
                return Ok(None);
            }
            check_schema(handle.engine(), &mut Metadata { schema: schema.clone(), ..target.metadata.clone() }, before)?;
            let (id, Description { declared, has_lineage, .. }) = (Uuid::new_v4().to_string(), source.describe());
            let Target { metadata: base, rights, .. } = target;
            Ok(Some(JobPlan::Ready(Box::new(Self { id, base, rights, may_rewrite, declared, has_lineage, schema }))))
        };
        let plan = retry_on_conflict(handle, attempt)
            .or_else(|error| Report::of_refusal(handle, error).map(|report| JobPlan::Refused(Box::new(report))))?;
        if let JobPlan::Refused(report) = &plan {
            record_refusal(handle, report, &options.actor.by);
        }
        Ok(plan)
    }

    /// Like [`Self::plan`], but a stream too is refused for its types. It is none for records that declare none.
    pub(crate) fn check(
        handle: &TableHandle,
        source: &dyn SourceReader,
        options: &WriteOptions,
    ) -> Result<Option<JobPlan>> {
        let (table, description) = (Table::find(handle)?, source.describe());
        let mut target = Target::new(handle, table.as_ref(), options, true)?;
        if description.declared.is_empty() {
            // Events may yet name a new table's key.
            return if table.is_some() { target.declare(&description).map(|_| None) } else { Ok(None) };
        }
        let options = WriteOptions { on_violation: Some(target.on_violation()), stream: None, ..options.clone() };
        Self::plan(handle, source, &options).map(Some)
    }

    /// The table as it was planned for, without reading its log.
    pub(super) fn target<'a>(&self, handle: &'a TableHandle, options: &'a WriteOptions) -> Result<Target<'a>> {
        let policy = Policy::from_properties(&self.base.properties).map_err(Error::coded(Code::UnreadablePolicy))?;
        Target::of(handle, None, options, self.base.clone(), policy, self.rights)
    }

    /// Writes one task's rows. A task may run any number of times, since only the parts given to the commit count.
    pub fn stage(&self, handle: &TableHandle, source: &mut dyn SourceReader, options: &WriteOptions) -> Result<Part> {
        let mut staged = self.stage_files(handle, source, options)?;
        let mut part = self.part_of(&staged, handle)?;
        part.manifest = TaskManifests::of(handle, &self.id).write(&part.paths()?)?;
        staged.files.keep();
        staged.quarantined.keep();
        Ok(part)
    }

    /// A part that no manifest lists. It is none if a violation kept the files from being finished.
    pub(crate) fn stage_whole(
        &self,
        handle: &TableHandle,
        source: &mut dyn SourceReader,
        options: &WriteOptions,
    ) -> Result<Option<Part>> {
        let mut staged = self.stage_files(handle, source, options)?;
        if staged.refusal.is_some() {
            return Ok(None);
        }
        let part = self.part_of(&staged, handle)?;
        staged.files.keep();
        staged.quarantined.keep();
        Ok(Some(part))
    }

    fn stage_files(
        &self,
        handle: &TableHandle,
        source: &mut dyn SourceReader,
        options: &WriteOptions,
    ) -> Result<Staged> {
        // The limit on bad records is for the whole job.
        let options = WriteOptions { max_bad: None, ..options.clone() };
        let mut target = self.target(handle, &options)?;
        target.policy.max_bad = None;
        if source.describe().declared != self.declared || target.declare(&source.describe())?.is_some() {
            return Err(error!(InvalidInput, "a task's rows do not have the schema that its job was planned for"));
        }
        Staged::new(&target, source)
    }

    fn part_of(&self, staged: &Staged, handle: &TableHandle) -> Result<Part> {
        let Staged { schema, findings, untyped, files, changes, quarantined, .. } = staged;
        let save =
            |changes: &StagedChanges| changes.save(handle, format!("{STAGED_CHANGES_FOLDER}{}.arrows", Uuid::new_v4()));
        Ok(Part {
            manifest: String::new(),
            schema: (findings.valid > 0 && *schema != self.schema).then(|| schema.clone()),
            findings: findings.clone(),
            untyped: untyped.clone(),
            files: files.all().to_vec(),
            changes: changes.as_ref().map(save).transpose()?,
            quarantined: quarantined.batches().to_vec(),
        })
    }

    /// Parts that were planned apart as one write, if they saw the same table, agree on its next schema, and still have
    /// their files.
    pub(crate) fn join_alike(
        staged: Vec<(Self, Part)>,
        handle: &TableHandle,
        options: &WriteOptions,
    ) -> Result<Option<Staged>> {
        let (jobs, parts): (Vec<_>, Vec<_>) = staged.into_iter().unzip();
        let Some(job) = jobs.first().filter(|job| jobs.iter().all(|other| job.is_like(other))) else { return Ok(None) };
        let paths = parts.iter().map(Part::paths).collect::<Result<Vec<_>>>()?.concat();
        if answers_for(&paths, handle.calls_at_once(), |path| handle.size(path))?.contains(&None) {
            return Ok(None);
        }
        // A refusal is for the table as it is now to make.
        Ok(job.join(parts, &job.target(handle, options)?).ok().filter(|staged| staged.refusal.is_none()))
    }

    fn is_like(&self, other: &Self) -> bool {
        // Each plan gives a new table an id of its own.
        let Metadata { id, created_time, .. } =
            if self.base.schema.fields.is_empty() { &self.base } else { &other.base };
        self.base == Metadata { id: id.clone(), created_time: *created_time, ..other.base.clone() }
            && (self.rights, &self.declared, self.has_lineage, &self.schema)
                == (other.rights, &other.declared, other.has_lineage, &other.schema)
    }

    /// Deletes what the tasks wrote. Once a commit has been prepared, it does nothing.
    pub fn abort(&self, store: &Store) -> Result<()> {
        TaskManifests::of(store, &self.id).cancel()
    }

    pub(super) fn join(&self, parts: Vec<Part>, target: &Target<'_>) -> Result<Staged> {
        let (mut files, mut quarantined) = (NewFiles::new(target.handle), QuarantineFiles::new(target.handle));

        let changes = target.has_key().then(StagedChanges::default);
        let (mut findings, mut untyped, mut schemas) = (Findings::default(), indexmap::IndexSet::new(), Vec::new());
        for mut part in parts {
            part.quarantined.iter_mut().for_each(|batch| batch.first_arrival = findings.quarantined);
            if let Some((changes, saved)) = changes.as_ref().zip(part.changes.as_ref()) {
                changes.load(target.handle, saved, findings.quarantined)?;
            }
            files.extend(part.files);
            quarantined.adopt(part.quarantined);
            // Another process may be committing the same parts.
            files.keep();
            quarantined.keep();
            findings.merge(part.findings);
            untyped.extend(part.untyped);
            schemas.extend(part.schema);
        }
        schemas.dedup();
        let schema = match &schemas[..] {
            [] if findings.valid == 0 && !target.starts_empty() => &self.base.schema,
            [] => &self.schema,
            [longer] if longer.fields.starts_with(&self.schema.fields) => longer,
            _ => {
                return Err(Error::cannot(
                    Code::Internal,
                    "commit the job",
                    "its tasks wrote different schemas; this is a bug",
                ));
            }
        };
        Ok(Staged {
            base: self.base.clone(),
            rights: self.rights,
            schema: schema.clone(),
            refusal: target.refusal(&findings),
            findings,
            untyped: untyped.into_iter().collect(),
            ambiguous: Vec::new(),
            files,
            changes,
            quarantined,
        })
    }
}

/// A stream's batch is small, and gets the refusal that counts its records.
fn early_refusal(target: &Target<'_>) -> Option<Report> {
    let fails = target.on_violation() == OnViolation::Fail && target.policy.validation == Validation::Strict;
    if !fails || target.typed_faults.is_empty() || target.options.stream.is_some() {
        return None;
    }
    let mut report = Report::of_disagreement(target, &target.typed_faults);
    let advice = text!(
        "quarantine the rows that have a value there, and write the rest: {quarantine}",
        quarantine = OptionName::OnViolation.is("quarantine")
    );
    report.error = report.error.map(|error| {
        let hint = Text::join(error.hint().cloned().into_iter().chain([advice]), "\n");
        error.with_hint(hint)
    });
    Some(report)
}
