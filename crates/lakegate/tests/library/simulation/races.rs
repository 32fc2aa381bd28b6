//! Pairs of jobs that the random seeds bring together too seldom.

use super::{
    Run,
    work::{Batch, FrontEnd, Job, Work},
    world::Odds,
};

#[test]
fn a_restore_beside_a_vacuum_brings_back_no_file_that_is_deleted() {
    let batches = (0..2).map(|at| Batch::plain(at, FrontEnd::File, 2, 2)).collect();
    let work = Work::new(batches, &[("lakegate.evolution", "auto"), ("lakegate.validation", "strict")], false, false);
    let mut restores = 0;
    for seed in 0..100 {
        let run = Run::new(seed, &work);
        let versions = run.told(&format!("seed {seed}"), || {
            run.alone(&[Job::Create, work.sending(0), work.sending(1), Job::Optimize]);
            let jobs = [vec![Job::Restore(2)], vec![Job::Vacuum { at_once: true }]];
            run.together(&jobs, Odds { switch: 0.3, stall: 0.02, ..Odds::default() });
            run.check()
        });
        restores += versions.iter().filter(|version| version.restored.is_some()).count();
    }
    assert!((1..100).contains(&restores), "the restore was first {restores} times in 100");
}
