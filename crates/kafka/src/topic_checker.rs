//! Asks Kafka the stream's questions through a consumer of its own. The stream's consumer then keeps what it has
//! fetched, and no question waits behind one of its fetches.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use lakegate::{Code, ErrorKind, Result, ledger::Mark};
use rdkafka::{
    Message, Offset,
    error::{KafkaError, RDKafkaErrorCode as KafkaCode},
};

use crate::{
    Partition,
    client::Client,
    marks::{Marks, Matches, mark_of},
    partition::Offsets,
    settings::Settings,
    watermarks::Watermarks,
};

/// One record is wanted of each partition, and at once.
const ONE_RECORD: [(&str, &str); 2] = [("queued.min.messages", "1"), ("fetch.min.bytes", "1")];
/// A broker that is starting can answer that a topic is unknown. It must do so for this long to be believed.
const DOUBT_OF_NEW_TOPIC: Duration = Duration::from_secs(2);
const DOUBT_OF_KNOWN_TOPIC: Duration = Duration::from_secs(30);

pub struct TopicChecker {
    pub client: Client,
    settings: Settings,
    /// Sees past open transactions. None until that is needed.
    uncommitted: Option<Client>,
    /// Since when every request for watermarks has missed a topic.
    missing_since: Option<Instant>,
}

/// A partition's first record from some offset on, or its end if it has none.
struct Next {
    offset: i64,
    mark: Option<Mark>,
}

impl TopicChecker {
    pub fn new(settings: &Settings) -> Result<Self> {
        let client = Client::new(&settings.with(&ONE_RECORD))?;
        Ok(Self { client, settings: settings.clone(), uncommitted: None, missing_since: None })
    }

    pub fn into_clients(self) -> impl Iterator<Item = Client> {
        self.uncommitted.into_iter().chain([self.client])
    }

    /// `were_read` says that the table has records of these topics, so that no name is misspelt.
    pub fn fetch_watermarks(&mut self, topics: &BTreeSet<&str>, were_read: bool) -> Result<Watermarks> {
        self.client.serve()?;
        // A refused password comes through polling, while the request itself only times out.
        let watermarks = Watermarks::of(&self.client, topics).or_else(|error| self.client.serve().and(Err(error)));
        self.client.is_authenticated |= watermarks.is_ok();
        let missing_since = self.missing_since.take();
        watermarks.map_err(|error| {
            if error.kind() != ErrorKind::Invalid {
                return error;
            }
            let since = self.missing_since.insert(missing_since.unwrap_or_else(Instant::now));
            let doubt =
                if were_read || self.client.is_authenticated { DOUBT_OF_KNOWN_TOPIC } else { DOUBT_OF_NEW_TOPIC };
            if since.elapsed() < doubt { error.with_code(Code::Unavailable) } else { error }
        })
    }

    /// As [`Client::offsets_at`], counting the records that an open transaction keeps from being read.
    pub fn written_offsets_at(&mut self, partitions: &[Partition], time: Offset) -> Result<Offsets> {
        let client = match &mut self.uncommitted {
            Some(client) => client,
            none => none.insert(Client::new(&self.settings.with(&[("isolation.level", "read_uncommitted")]))?),
        };
        client.is_authenticated = true;
        client.serve()?;
        client.offsets_at(partitions, time)
    }

    /// The watermarks to check these offsets by. One that another consumer reached can lie in an open transaction.
    pub fn widened(
        &mut self,
        watermarks: &Watermarks,
        offset_of: impl Fn(&Partition) -> Option<i64>,
    ) -> Result<Watermarks> {
        let mut watermarks = watermarks.clone();
        let past_the_end = watermarks.bounds.iter().filter(|(it, bounds)| offset_of(it) > Some(bounds.end));
        let past_the_end: Vec<_> = past_the_end.map(|(it, _)| it.clone()).collect();
        if !past_the_end.is_empty() {
            for (partition, end) in self.written_offsets_at(&past_the_end, Offset::End)? {
                watermarks.bounds.entry(partition).and_modify(|bounds| bounds.end = end);
            }
        }
        Ok(watermarks)
    }

    /// For each of these offsets, the first from there on that has a record, or else the partition's end.
    pub fn past_empty_offsets(&self, offsets: &Offsets, timeout: Duration) -> Result<Offsets> {
        Ok(self.next_records(offsets, timeout)?.into_iter().map(|(it, next)| (it, next.offset)).collect())
    }

    /// Looks the marks up. It gives up when no partition has answered for `timeout`.
    pub fn compare(&self, marks: &Marks, timeout: Duration) -> Result<Matches> {
        let offsets = marks.iter().map(|(it, mark)| (it.clone(), mark.offset)).collect();
        let found = self.next_records(&offsets, timeout)?.into_iter();
        let at_marks = found.filter(|(it, next)| next.offset == marks[it].offset);
        Ok(at_marks.filter_map(|(it, next)| Some((it.clone(), next.mark? == marks[&it]))).collect())
    }

    /// Whether the topic of `partition` was replaced. One record that is still there answers for the whole topic.
    pub fn is_replaced(&self, partition: &Partition, marks: &Marks, timeout: Duration) -> Result<bool> {
        let of_topic = marks.iter().filter(|(it, _)| it.topic == partition.topic).map(|(it, mark)| (it.clone(), *mark));
        let (own, others): (Marks, Marks) = of_topic.partition(|(it, _)| it == partition);
        let mut matches = self.compare(&own, timeout)?;
        if matches.is_empty() {
            matches = self.compare(&others, timeout)?;
        }
        Ok(matches.values().any(|is_same| !is_same))
    }

    /// An offset that is out of range is left out.
    fn next_records(&self, offsets: &Offsets, timeout: Duration) -> Result<BTreeMap<Partition, Next>> {
        let mut found = BTreeMap::new();
        // One topic at a time, since the client does not say in which topic a partition has ended.
        for topic in BTreeSet::from_iter(offsets.keys().map(|it| &it.topic)) {
            let mut of_topic = offsets.clone();
            of_topic.retain(|it, _| it.topic == *topic);
            self.client.serve()?;
            // Left to itself, the client can take a second to look for the leaders.
            self.client.leaders(topic)?;
            self.client.place(&of_topic)?;
            let heard = self.poll_each(&of_topic, timeout);
            self.client.place(&Offsets::new())?;
            found.extend(heard?);
        }
        Ok(found)
    }

    fn poll_each(&self, placed: &Offsets, timeout: Duration) -> Result<Vec<(Partition, Next)>> {
        let mut waiting: BTreeMap<_, _> = placed.keys().map(|it| (it.number, it.clone())).collect();
        let (client, mut found, mut out_of_range, mut heard) = (&self.client, Vec::new(), 0, Instant::now());
        while waiting.len() > out_of_range {
            let Some(left) = (timeout + self.settings.fetch_wait).checked_sub(heard.elapsed()) else {
                return Err(client.failure(&KafkaError::MessageConsumption(KafkaCode::OperationTimedOut)));
            };
            let (number, next) = match client.poll(left) {
                Some(Ok(it)) => (it.partition(), Some(Next { offset: it.offset(), mark: Some(mark_of(&it)) })),
                Some(Err(KafkaError::PartitionEOF(number))) => {
                    (number, client.last_end().map(|offset| Next { offset, mark: None }))
                }
                // It does not say which partition, but comes once for each.
                Some(Err(KafkaError::MessageConsumption(KafkaCode::AutoOffsetReset))) => {
                    out_of_range += 1;
                    continue;
                }
                Some(Err(cause)) => {
                    client.unless_transient(&cause)?;
                    continue;
                }
                None => continue,
            };
            if let Some(partition) = waiting.remove(&number) {
                found.extend(next.map(|next| (partition, next)));
                heard = Instant::now();
            }
        }
        Ok(found)
    }
}
