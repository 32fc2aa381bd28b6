//! Holds what each job said against what it committed.

use std::collections::BTreeSet;

use super::work::Mode;
use lakegate::{
    Code, Error, ErrorKind,
    alter::ChangeOutcome,
    post::Posted,
    write::{Outcome, Report},
};

use super::{
    oracle::{Attempt, Oracle, RESCUED, Version},
    reader::Row,
    work::{Answer, FrontEnd, Job},
};

impl Oracle<'_> {
    pub fn check_answer(&self, by: &str, attempt: &Attempt, versions: &[Version]) {
        let Some(answer) = &attempt.answer else { return };
        let own = |operations: &[&str]| {
            versions.iter().position(|it| it.by == by && operations.contains(&it.operation.as_str()))
        };
        let made = own(&["WRITE", "DISCARD", "RESTORE", "ROLLBACK"]);
        let was_known = |batch| {
            versions[attempt.versions_before.saturating_sub(1)..].iter().any(|it| it.past.known.contains(&batch))
        };
        match (attempt.job, answer) {
            (Job::Load { .. }, Err(error)) => check_failed_write(by, error, made.is_some()),
            (Job::Post { .. }, Err(_)) => unreachable!("each post has its own answer"),
            (_, Err(error)) => assert!(made.is_none() || may_have_committed(error), "{by} commits, and says: {error}"),
            (Job::Load { batch, mode, .. }, Ok(Answer::Wrote(report))) => {
                assert_eq!(made.is_some(), report.outcome == Outcome::Committed, "{by} says {:?}", report.outcome);
                let is_known = report.version.is_some_and(|it| versions[it as usize].past.known.contains(&batch));
                let is_true = match report.outcome {
                    Outcome::Refused => true,
                    Outcome::Skipped => {
                        is_known
                            && was_known(batch)
                            && (mode == Mode::Append || self.batches[batch].front_end == FrontEnd::Id)
                    }
                    _ => is_known && report.version == made.map(|version| version as u64),
                };
                assert!(is_true, "{by} says {:?} of nothing", report.outcome);
                if let Some(version) = made.map(|made| &versions[made]) {
                    let ids = self.ids_of(&version.brought).into_iter().chain(version.completed).collect();
                    self.check_counts(by, report, &ids, version);
                    assert_eq!(report.superseded, version.superseded, "what {by} supersedes");
                }
            }
            (_, Ok(Answer::Wrote(report))) => {
                let Some(version) = own(&["REPLAY"]).filter(|_| report.read > 0) else { return };
                let written = &versions[version - 1].quarantined - &versions[version].quarantined;
                self.check_counts(by, &Report { quarantined: 0, ..*report.clone() }, &written, &versions[version]);
            }
            (_, Ok(Answer::Posted(answers))) => {
                for (batch, answer) in answers {
                    let brings = |version: &Version| version.brought.contains(batch);
                    let is_claimed = answers.iter().any(|(other, answer)| {
                        other == batch && answer.as_ref().map_or_else(may_have_committed, is_committed)
                    });
                    let commits_unanswered = !is_claimed && versions.iter().any(|it| it.by == by && brings(it));
                    let ids = self.ids_of(&[*batch]);
                    match answer {
                        Err(error) => check_failed_write(by, error, commits_unanswered),
                        Ok(Posted::Reported(report)) if report.outcome == Outcome::Committed => {
                            let version = &versions[report.version.unwrap() as usize];
                            assert!(version.by == by && brings(version), "{by} did not land post {batch}");
                            self.check_counts(by, report, &ids, version);
                        }
                        Ok(Posted::Reported(report)) => {
                            assert!(report.outcome == Outcome::Refused && !commits_unanswered)
                        }
                        Ok(Posted::Repeated(receipt)) => {
                            let version = &versions[receipt.version as usize];
                            assert!(
                                brings(version) && was_known(*batch) && !commits_unanswered,
                                "{by} skips post {batch}"
                            );
                            let said = [receipt.written, receipt.quarantined, receipt.rescued];
                            assert_eq!(said, counts(&ids, version), "the receipt that {by} gets");
                        }
                        Ok(Posted::NoTable) => assert_eq!(attempt.versions_before, 0),
                        Ok(Posted::KeyTaken(_)) => panic!("{by} is told that post {batch} had another body"),
                    }
                }
            }
            (_, Ok(Answer::Changed(outcome))) => assert_eq!(made.is_some(), *outcome == ChangeOutcome::Committed),
            (_, Ok(Answer::Discarded(count))) => {
                let gone =
                    made.map_or(0, |made| versions[made - 1].quarantined.len() - versions[made].quarantined.len());
                assert_eq!(*count, gone as u64, "what {by} discards");
            }
            (_, Ok(Answer::Done)) => {}
        }
    }

    fn check_counts(&self, by: &str, report: &Report, ids: &BTreeSet<usize>, version: &Version) {
        assert_eq!([report.written, report.quarantined, report.rescued], counts(ids, version), "the report of {by}");
        let converted = ids.iter().filter_map(|id| {
            let (row, sent) = (version.rows.get(id)?, serde_json::from_str::<Row>(self.line(*id)).ok()?);
            Some(sent.iter().filter(|(name, sent)| row.get(*name).is_some_and(|cell| cell != *sent)).count() as u64)
        });
        let counted: u64 = report.conversions.iter().map(|it| it.count).sum();
        assert_eq!(counted, converted.sum::<u64>(), "the conversions of {by}");
    }
}

fn is_committed(posted: &Posted) -> bool {
    matches!(posted, Posted::Reported(report) if report.outcome == Outcome::Committed)
}

fn check_failed_write(by: &str, error: &Error, is_committed: bool) {
    assert!(error.kind() != ErrorKind::Invalid, "{by}: {error}");
    assert!(!is_committed || may_have_committed(error), "{by} lands, and says: {error}");
}

/// How many of these records are written, quarantined and rescued.
fn counts(ids: &BTreeSet<usize>, version: &Version) -> [u64; 3] {
    let rows = || ids.iter().filter_map(|id| version.rows.get(id));
    let rescued = rows().filter(|row| row.contains_key(RESCUED));
    [rows().count(), ids.intersection(&version.quarantined).count(), rescued.count()].map(|count| count as u64)
}

fn may_have_committed(error: &Error) -> bool {
    error.code() == Code::CommitUnknown
}
