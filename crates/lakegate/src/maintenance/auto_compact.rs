//! `delta.autoOptimize.autoCompact`: a writer merges small files once there are many.

use lakegate_delta::Snapshot;

use super::{
    OptimizeOptions,
    optimize::{Purpose, compact},
    plan,
};
use crate::{Actor, At, Private, Result, TableHandle, Text, rewrite::CompactionPause, text, words::counted};

const SMALL_FILES: usize = 50;
/// What one write takes on. A table that is further behind catches up over the next ones.
const MOST_BYTES: u64 = 1 << 30;
const MOST_FILES: usize = 2000;
const LARGE_TABLE_FILES: i64 = 5000;

/// The write is committed whatever happens here, so all that comes of it is a note for its report.
pub fn compact_after_write(handle: &TableHandle, actor: &Actor, threads: usize) -> Option<Text> {
    let options = OptimizeOptions { actor: Actor::named(&actor.by), dry_run: false, threads };
    match compact_if_due(handle, &options) {
        Ok(note) => note.map(Text::from),
        Err(error) => Some(text!(
            "the write is committed, but compaction failed, and a later write tries again: {cause}",
            cause = Private(error.to_string())
        )),
    }
}

/// Merges small files if many have gathered, and says what it did.
pub fn compact_if_due(handle: &TableHandle, options: &OptimizeOptions) -> Result<Option<String>> {
    let snapshot = At::Latest.snapshot(handle)?;
    if !is_time_to_look(&snapshot)? {
        return Ok(None);
    }
    let look_again_after = |files: usize| snapshot.reminders().compact_at = Some(snapshot.files_added() + files as u64);
    look_again_after(SMALL_FILES);
    let target = snapshot.metadata().target_file_bytes();
    let files = snapshot.files_where(|file| plan::is_small(file, target))?;
    let count = files.len();
    let mut bins = plan::tiered(files, target);
    let waiting: usize = bins.iter().map(Vec::len).sum();
    if waiting < SMALL_FILES {
        look_again_after(SMALL_FILES - count.min(waiting + plan::LEAST_TO_COMPACT).min(SMALL_FILES));
        return Ok(None);
    }
    if CompactionPause::is_on(handle)? {
        return Ok(None);
    }
    let (mut bytes, mut files) = (0, 0);
    bins.retain_mut(|bin| {
        bin.truncate(MOST_FILES);
        let has_room = bytes < MOST_BYTES && files < MOST_FILES;
        (bytes, files) = (bytes + plan::bytes(bin), files + bin.len());
        has_room
    });
    let Some(done) = compact(handle, &snapshot, bins, options, Purpose::AutoCompact)? else { return Ok(None) };
    if done.files_removed < waiting as u64 {
        look_again_after(0);
    }
    let (small, merged) = (counted(done.files_removed, "small file"), done.files_added);
    Ok(Some(format!("merged {small} into {merged}, as version {}", done.version)))
}

/// Reading the list of files costs more than a commit, so it waits until enough have been added.
fn is_time_to_look(snapshot: &Snapshot) -> Result<bool> {
    let (added, reminder) = (snapshot.files_added(), snapshot.reminders().compact_at);
    if let Some(due_at) = reminder {
        return Ok(added >= due_at);
    }
    // A new process does not know when the last one looked. In a large table it takes all writes to be like its own.
    let writes_between = (SMALL_FILES as u64).div_ceil(added.max(1));
    Ok(snapshot.version().is_multiple_of(writes_between) || snapshot.checkpointed_files()? < LARGE_TABLE_FILES)
}
