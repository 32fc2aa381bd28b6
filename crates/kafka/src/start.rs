//! Where a stream begins in a topic that the table has no position for.

use std::collections::BTreeMap;

use lakegate::{Result, error, words::listed};
use rdkafka::Offset;

use crate::{
    KafkaOptions, Partition, Start,
    gaps::Gap,
    options::Reset,
    partition::Offsets,
    positions::Positions,
    topic_checker::TopicChecker,
    watermarks::{Watermarks, no_leader},
};

/// The offsets that the options ask for, in the topics that are new to the table.
pub fn asked_for(
    options: &KafkaOptions,
    reset: Reset,
    topic_checker: &mut TopicChecker,
    watermarks: &Watermarks,
    positions: &Positions,
) -> Result<Offsets> {
    let new: Vec<_> = watermarks.partitions().filter(|partition| !positions.knows(&partition.topic)).cloned().collect();
    let starts = match &options.start {
        _ if new.is_empty() => return Ok(Offsets::new()),
        Start::Earliest => return Ok(Offsets::new()),
        Start::Latest => return ends(&new, watermarks),
        Start::Time(time) => {
            check_leaders(&new, watermarks)?;
            let mut starts = topic_checker.written_offsets_at(&new, Offset::End)?;
            starts.extend(topic_checker.written_offsets_at(&new, Offset::Offset(time.timestamp_millis()))?);
            return Ok(starts);
        }
        Start::Group if !topic_checker.client.is_in_group => {
            return Err(error!(InvalidKafkaSettings, "starting at a group's offsets needs a group"));
        }
        Start::Group => {
            let mut starts = topic_checker.client.group_offsets(&new)?;
            let unread: Vec<_> = new.iter().filter(|it| !starts.contains_key(it)).cloned().collect();
            match reset {
                Reset::Latest => starts.extend(ends(&unread, watermarks)?),
                Reset::Refuse if !unread.is_empty() => {
                    return Err(error!(
                        NoStartOffset,
                        "the group has no offset for {unread}",
                        unread = listed(&unread)
                    )
                    .with_hint("say where those begin: set auto.offset.reset to earliest or latest"));
                }
                _ => {}
            }
            starts
        }
        Start::OffsetsOrGroup(offsets) if topic_checker.client.is_in_group => {
            topic_checker.client.group_offsets(&new)?.into_iter().chain(by_number(offsets, &new)?).collect()
        }
        Start::Offsets(offsets) | Start::OffsetsOrGroup(offsets) => by_number(offsets, &new)?,
    };
    let watermarks = topic_checker.widened(watermarks, |partition| starts.get(partition).copied())?;
    let gaps: Vec<_> =
        starts.iter().filter_map(|(it, start)| Gap::at(it, *start, watermarks.bounds.get(it)?)).collect();
    if gaps.is_empty() || options.accept_gap { Ok(starts) } else { Err(Gap::refusal(&gaps)) }
}

fn by_number(offsets: &BTreeMap<i32, i64>, partitions: &[Partition]) -> Result<Offsets> {
    if let Some(number) = offsets.keys().find(|number| partitions.iter().all(|it| it.number != **number)) {
        return Err(error!(NoSuchTopic, "there is no partition {number} to start in"));
    }
    Ok(partitions.iter().filter_map(|it| Some((it.clone(), *offsets.get(&it.number)?))).collect())
}

fn ends(partitions: &[Partition], watermarks: &Watermarks) -> Result<Offsets> {
    check_leaders(partitions, watermarks)?;
    Ok(partitions.iter().map(|it| (it.clone(), watermarks.bounds[it].end)).collect())
}

/// A topic's starts are stored together, since a partition that has none is later taken for a new one.
fn check_leaders(partitions: &[Partition], watermarks: &Watermarks) -> Result<()> {
    let leaderless: Vec<_> = partitions.iter().filter(|it| watermarks.leaderless.contains(it)).collect();
    if leaderless.is_empty() { Ok(()) } else { Err(no_leader(leaderless)) }
}
