//! The first half of a write: files and findings, which no commit names yet.

use std::sync::Arc;

use lakegate_delta::{FileSink, Metadata};
use lakegate_formats::ValidationRules;
use lakegate_rules::{
    AllowedChanges, Ambiguity, Draft, Evidence, FieldPath, Findings, NameRules, Policy, Refusal, RequiredFields, Schema,
};

use super::{
    Reading, SourceReader,
    pass::{End, Pass, Passed},
    query::source_rules,
    target::Target,
};
use crate::{Result, create::check_schema, keys::StagedChanges, ledger::QuarantineFiles, rewrite::NewFiles};

/// However small the input, this much may be read in vain before a stale pass reads on instead of starting again.
const CHEAP_CHUNKS: u64 = 16;

pub struct Staged {
    /// What validation assumed.
    pub base: Metadata,
    pub rights: AllowedChanges,
    /// The table's schema once the write is committed.
    pub schema: Schema,
    pub findings: Findings,
    pub refusal: Option<Refusal>,
    pub untyped: Vec<FieldPath>,
    /// The columns whose values can be read in two ways, each with the option that says which.
    pub ambiguous: Vec<(FieldPath, Ambiguity)>,
    pub files: NewFiles,
    /// In place of files, if the table has a key or the rows update others.
    pub changes: Option<StagedChanges>,
    pub quarantined: QuarantineFiles,
}

impl Staged {
    pub fn new(target: &Target<'_>, source: &mut dyn SourceReader) -> Result<Self> {
        let Target { handle, options, metadata, .. } = target;
        let allows_sparse = !target.stages_changes() && metadata.partition_columns.is_empty();
        let rules = ValidationRules { allows_sparse, ..target.validation_rules() };
        let (Passed { draft, findings, mut quarantined, .. }, sink, changes) =
            read_until_stable(target, source, &rules)?;
        let refusal = target.refusal(&findings);
        let schema = match findings.valid {
            0 if target.starts_empty() && findings.read > 0 => draft.schema(),
            0 if target.starts_empty() => with_bare_columns(&draft, source, &rules.names).schema(),
            0 => metadata.schema.clone(),
            _ => draft.schema(),
        };
        let mut files = NewFiles::new(handle);
        if !options.check_only && refusal.is_none() && !schema.fields.is_empty() {
            check_schema(
                handle.engine(),
                &mut Metadata { schema: schema.clone(), ..metadata.clone() },
                &metadata.schema,
            )?;
            quarantined.close()?;
            files.extend(sink.map_or(Ok(Vec::new()), |sink| sink.finish(&schema, options.threads))?);
        }
        let mut untyped = draft.untyped();
        untyped.retain(|path| !findings.untyped.contains(path));
        untyped.extend(findings.untyped.iter().filter(|path| schema.type_at(path).is_none()).cloned());
        let (base, rights, ambiguous) = (metadata.clone(), target.rights, draft.ambiguous_columns());
        Ok(Self { base, rights, schema, findings, refusal, untyped, ambiguous, files, changes, quarantined })
    }

    /// Whether anything was quarantined or rescued.
    pub fn has_bad_records(&self) -> bool {
        self.findings.quarantined + self.findings.rescued > 0
    }
}

/// Reads the input until one pass ends with the draft that all its rows were validated against.
fn read_until_stable(
    target: &Target<'_>,
    source: &mut dyn SourceReader,
    rules: &ValidationRules,
) -> Result<(Passed, Option<FileSink>, Option<StagedChanges>)> {
    let Target { handle, options, policy, .. } = target;
    let (size, chunk_bytes) = (source.describe().size_hint, options.chunk_bytes);
    let threads = options.threads.clamp(1, (size / chunk_bytes as u64 * 4 + 1).try_into().unwrap_or(usize::MAX));
    let mut restart_within = (size / 3).max(CHEAP_CHUNKS * chunk_bytes as u64);
    let (mut draft, mut scan) = (Arc::new(target.draft()), false);
    let (source_rules, on_violation) = (&source_rules(policy, &options.without), target.on_violation());
    loop {
        source.rewind(Reading {
            policy: Policy { on_violation: Some(on_violation), ..policy.clone() },
            schema: target.schema.clone(),
            scan,
        })?;
        let changes = target.stages_changes().then(StagedChanges::default);
        let sink = (!options.check_only && changes.is_none())
            .then(|| FileSink::new(handle, &target.metadata, policy.has_zoned_partitions()));
        let pass = Pass {
            engine: handle.engine(),
            rules,
            masks: target.masks.as_ref(),
            ignored: lakegate_rules::MaskRules::of_ignored(policy, &target.schema),
            keeps_hashes: options.keeps_hashes,
            source_rules,
            on_violation,
            sink: sink.as_ref(),
            changes: changes.as_ref(),
            keeps_quarantined: !options.check_only,
            has_key: target.has_key(),
            delete_where: options.delete_where.as_deref(),
            threads,
            chunk_bytes,
            restart_within,
        };
        let passed = pass.run(source, draft, QuarantineFiles::new(handle))?;
        restart_within = restart_within.saturating_sub(passed.bytes);
        draft = match passed.end {
            End::Whole => return Ok((passed, sink, changes)),
            End::Stale => passed.draft,
            End::NeedsScan => {
                scan = true;
                Arc::new(target.draft())
            }
        };
    }
}

/// A header with no rows still names a new table's columns.
fn with_bare_columns(draft: &Draft, source: &dyn SourceReader, names: &NameRules) -> Draft {
    let (mut draft, mut required) = (draft.clone(), RequiredFields::default());
    for name in source.describe().bare_columns.iter().filter_map(|name| names.column_for(name)) {
        required.shape.field_mut(name).scalars = Evidence::blank();
    }
    draft.evolve([required]);
    draft
}
