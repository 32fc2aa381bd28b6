//! Each kind of job, crashed at each of its storage calls in turn.

use super::work::Mode;
use super::{
    Run,
    work::{Batch, FrontEnd, Job, Work},
    world::Odds,
};

const APPROVE: Job = Job::Approve(Some(1));
const VACUUM: Job = Job::Vacuum { at_once: true };

/// After `opening`, crashes each job at its first call, at its second, and so on. Running it again must give the same
/// table.
fn crash_everywhere(work: &Work, opening: &[Job], jobs: &[Job]) {
    let mut before = Run::new(0, work);
    before.alone(opening);
    for &job in jobs {
        let whole = before.fork();
        whole.alone(&[job]);
        let calls = whole.world.lock().calls;
        let versions = whole.check();
        assert!(versions.len() > before.world.lock().versions(), "{job:?} does nothing");
        let expected = versions.last().unwrap();
        for call in 0..calls {
            let run = before.fork();
            run.world.lock().crash_at = Some(call);
            run.told(&format!("a crash at call {call} of {job:?}"), || {
                assert_eq!(run.together(&[vec![job]], Odds::default()), []);
                let found = run.check().pop().unwrap();
                assert_eq!((&found.rows, &found.quarantined), (&expected.rows, &expected.quarantined));
                assert_eq!(
                    (&found.log.columns, found.log.positions()),
                    (&expected.log.columns, expected.log.positions())
                );
            });
        }
        before = whole;
    }
}

fn work(evolution: &str, validation: &str) -> Work {
    let batch = |front_end, lines: [&str; 2]| Batch { front_end, lines: lines.map(String::from).into() };
    let batches = vec![
        batch(FrontEnd::File, [r#"{"id":0,"day":"d0","n":0}"#, r#"{"id":1,?"#]),
        batch(FrontEnd::Id, [r#"{"id":100,"day":"d1","n":1099511627776,"a":1}"#, r#"{"id":101,"day":"d1","n":"11"}"#]),
        Batch::plain(2, FrontEnd::Log, 2, 2),
        batch(FrontEnd::Post, [r#"{"id":300,"day":"d0","n":0,"b":1}"#, r#"{"id":301,?"#]),
        Batch::plain(4, FrontEnd::Post, 2, 2),
        Batch::plain(5, FrontEnd::Sequence, 2, 2),
    ];
    let policy = [("lakegate.evolution", evolution), ("lakegate.validation", validation)];
    Work::new(batches, &[policy[0], policy[1], ("delta.checkpointInterval", "3")], false, false)
}

fn load(batch: usize) -> Job {
    Job::Load { batch, merges: false, holds: true, mode: Mode::Append }
}

#[test]
fn loading_and_tending_finish_when_run_again() {
    crash_everywhere(&work("review", "strict"), &[], &[Job::Create, load(0), load(1), APPROVE, Job::Optimize, VACUUM]);
    crash_everywhere(&work("review", "lenient"), &[Job::Create], &[load(1), APPROVE]);
    crash_everywhere(&work("auto", "strict"), &[Job::Create], &[load(2), load(1)]);
}

#[test]
fn posts_and_going_back_finish_when_run_again() {
    let post = Job::Post { batches: [3, 4], merges: false, holds: true };
    let (discard, rollback) = (Job::Discard { only_malformed: true }, Job::Rollback { to: 0, accepts_loss: true });
    crash_everywhere(&work("manual", "strict"), &[Job::Create], &[post, load(5), discard, Job::Restore(1)]);
    let overwrite = Job::Load { batch: 0, merges: false, holds: true, mode: Mode::Overwrite };
    let work = work("auto", "lenient");
    crash_everywhere(&work, &[Job::Create, load(0), work.sending(3)], &[rollback, overwrite]);
}

#[test]
fn a_write_that_compacts_finishes_when_run_again() {
    let batches = Batch::crowd(0).chain([Batch::plain(4, FrontEnd::File, 2, 2)]).collect();
    let work = Work::new(batches, &[("lakegate.evolution", "ddl"), ("lakegate.validation", "strict")], true, false);
    crash_everywhere(&work, &[Job::Create, load(0), load(1), load(2), load(3)], &[load(4)]);
}

#[test]
fn a_write_that_replaces_a_cut_line_finishes_when_run_again() {
    let bad = Batch { front_end: FrontEnd::Log, lines: [r#"{"id":100,?"#, r#"{"id":101,?"#].map(String::from).into() };
    let batches = vec![Batch::plain(0, FrontEnd::Log, 2, 1), bad, Batch::plain(2, FrontEnd::Log, 1, 1)];
    let mut work =
        Work::new(batches, &[("lakegate.evolution", "ddl"), ("lakegate.validation", "strict")], false, false);
    work.cuts_log = true;
    crash_everywhere(&work, &[Job::Create, load(0)], &[load(1), load(2)]);
}
