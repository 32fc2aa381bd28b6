//! Where a stream begins in a topic that the table has no position for.

use std::{collections::BTreeMap, str::FromStr};

use chrono::{DateTime, Utc};
use rdkafka::Offset;

use super::{
    StreamOptions,
    client::{Client, Survey},
    gaps::Gap,
    positions::{Offsets, Positions},
};
use crate::{At, Error, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Start {
    Earliest,
    Latest,
    /// The offsets that the group committed to Kafka, and the earliest where it has none.
    Group,
    Time(DateTime<Utc>),
    /// By partition number. Other partitions begin at their earliest.
    Offsets(BTreeMap<i32, i64>),
}

impl FromStr for Start {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let pair = |pair: &str| {
            let (partition, offset) = pair.split_once('=')?;
            Some((partition.trim().parse().ok()?, offset.trim().parse().ok().filter(|offset| *offset >= 0)?))
        };
        Ok(match (text.to_ascii_lowercase().as_str(), text.parse()) {
            ("earliest", _) => Self::Earliest,
            ("latest", _) => Self::Latest,
            ("group", _) => Self::Group,
            (_, Ok(At::Time(time))) if time.timestamp_millis() >= 0 => Self::Time(time),
            _ => Self::Offsets(text.split(',').map(pair).collect::<Option<_>>().ok_or(
                "expected earliest, latest, group, a time such as 2026-01-05T08:00:00+08:00, or offsets as in 0=15,1=20",
            )?),
        })
    }
}

/// The offsets that the options ask for, in the topics that are new to the table.
pub fn asked_for(options: &StreamOptions, client: &Client, survey: &Survey, positions: &Positions) -> Result<Offsets> {
    let new: Vec<_> = survey.bounds.keys().filter(|partition| !positions.knows(&partition.topic)).cloned().collect();
    let ends = || new.iter().map(|partition| (partition.clone(), survey.bounds[partition].end));
    let starts: Offsets = match &options.start {
        _ if new.is_empty() => return Ok(Offsets::new()),
        Start::Earliest => return Ok(Offsets::new()),
        Start::Latest => return Ok(ends().collect()),
        Start::Time(time) => {
            return Ok(ends().chain(client.offsets_at(&new, Offset::Offset(time.timestamp_millis()))?).collect());
        }
        Start::Group if !client.is_in_group => {
            return Err(Error::invalid("starting at a group's offsets needs a group"));
        }
        Start::Group => client.group_offsets(&new)?,
        Start::Offsets(offsets) => {
            if let Some(number) = offsets.keys().find(|number| new.iter().all(|it| it.number != **number)) {
                return Err(Error::invalid(format!("there is no partition {number} to start in")));
            }
            new.iter().filter_map(|it| Some((it.clone(), *offsets.get(&it.number)?))).collect()
        }
    };
    let gaps: Vec<_> = starts.iter().filter_map(|(it, start)| Gap::at(it, *start, survey.bounds.get(it)?)).collect();
    if gaps.is_empty() || options.accept_gap { Ok(starts) } else { Err(Gap::refusal(&gaps)) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_is_a_word_a_time_or_offsets() {
        assert_eq!("Latest".parse(), Ok(Start::Latest));
        assert_eq!("1970-01-01T08:00:01+08:00".parse(), Ok(Start::Time(DateTime::from_timestamp(1, 0).unwrap())));
        assert_eq!("0=15, 2=0".parse(), Ok(Start::Offsets([(0, 15), (2, 0)].into())));
        assert!(["15", "0=-2", "yesterday", ""].iter().all(|text| text.parse::<Start>().is_err()));
    }
}
