//! The Kafka consumer, and what it has to say besides records.

use std::{
    collections::BTreeSet,
    iter, mem,
    sync::{Arc, Mutex, MutexGuard, mpsc},
    thread,
    time::Duration,
};

use lakegate::{Code, Error, ErrorKind, Result, error, threads::lock};
use rdkafka::{
    ClientContext, Offset, TopicPartitionList,
    client::OAuthToken,
    config::RDKafkaLogLevel,
    consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, RebalanceProtocol},
    error::{KafkaError, KafkaResult, RDKafkaErrorCode as KafkaCode},
    message::BorrowedMessage,
    types::RDKafkaRespErr,
};

use crate::{
    Partition,
    partition::Offsets,
    settings::{Oidc, Secrets, Settings},
};

pub const REQUEST_TIME: Duration = Duration::from_secs(3);
/// Leaving the group cleanly saves the others a wait, but is not worth one when the broker is away.
const CLOSING_TIME: Duration = Duration::from_secs(3);
const MOST_LOG_LINES: usize = 1000;

/// Each partition of a topic, with its leader if it has one.
type Leaders = Vec<(Partition, Option<i32>)>;

pub struct Client {
    consumer: BaseConsumer<Listener>,
    brokers: String,
    request_time: Duration,
    pub is_in_group: bool,
    /// After this, a failure to authenticate is more likely a broker that restarts than a wrong password.
    pub is_authenticated: bool,
}

struct Listener {
    secrets: Secrets,
    oidc: Option<Arc<Oidc>>,
    is_in_group: bool,
    notices: Mutex<Notices>,
    last_end: Mutex<Option<i64>>,
}

#[derive(Default)]
pub struct Notices {
    /// In order: true for a partition that the group gave, false for one that it took.
    pub moves: Vec<(Partition, bool)>,
    pub was_rebalanced: bool,
    pub log_lines: Vec<String>,
}

impl Listener {
    fn notices(&self) -> MutexGuard<'_, Notices> {
        lock(&self.notices)
    }

    fn log_line(&self, text: &str) {
        let log_lines = &mut self.notices().log_lines;
        log_lines.extend((log_lines.len() < MOST_LOG_LINES).then(|| self.secrets.hide(text)));
    }
}

impl ClientContext for Listener {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(&self, _: Option<&str>) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        Ok(self.oidc.as_ref().ok_or("no token endpoint is set")?.token().map_err(|error| error.to_string())?)
    }

    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        // A failure also comes as an error. A note on the configuration is about ours, which has no producer.
        if !["FAIL", "CONFWARN"].contains(&facility) {
            self.log_line(message.split_once("]: ").map_or(message, |(_thread, text)| text));
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        match error.rdkafka_error_code() {
            // rdkafka passes the offset on only in this text: "… reached end of partition at offset 7 (HighwaterMark 9)".
            Some(KafkaCode::PartitionEOF) => {
                let offset = reason.split_once(" at offset ").and_then(|(_, rest)| rest.split(' ').next());
                *lock(&self.last_end) = offset.and_then(|offset| offset.parse().ok());
            }
            Some(KafkaCode::AllBrokersDown) => {}
            // librdkafka looks for a group's coordinator even if it joins none.
            Some(KafkaCode::GroupAuthorizationFailed) if !self.is_in_group => {}
            _ => self.log_line(reason),
        }
    }
}

impl ConsumerContext for Listener {
    /// The group waits for this answer, and the table may be slow to give the positions. So nothing is read until
    /// [`Client::place`] says where. Idling at an offset such as `End` will not do: librdkafka repeats that look-up if
    /// its answer comes after the partition was placed, and then jumps there.
    fn rebalance(&self, consumer: &BaseConsumer<Self>, what: RDKafkaRespErr, list: &mut TopicPartitionList) {
        let is_given = what == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        self.notices().was_rebalanced = true;
        self.notices().moves.extend(list.elements().iter().map(|it| (partition(it.topic(), it.partition()), is_given)));
        let answered = match (is_given, is_cooperative(consumer)) {
            (true, true) => consumer.incremental_assign(&TopicPartitionList::new()),
            (true, false) => consumer.assign(&TopicPartitionList::new()),
            (false, true) => consumer.assignment().and_then(|all| consumer.incremental_unassign(&all)),
            (false, false) => consumer.unassign(),
        };
        answered.unwrap_or_else(|cause| self.log_line(&cause.to_string()));
    }
}

fn is_cooperative(consumer: &BaseConsumer<Listener>) -> bool {
    matches!(consumer.rebalance_protocol(), RebalanceProtocol::Cooperative)
}

fn partition(topic: &str, number: i32) -> Partition {
    Partition { topic: topic.into(), number }
}

fn list<'a>(entries: impl IntoIterator<Item = (&'a Partition, Offset)>) -> KafkaResult<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in entries {
        list.add_partition(&partition.topic, partition.number).set_offset(offset)?;
    }
    Ok(list)
}

fn list_of(offsets: &Offsets) -> KafkaResult<TopicPartitionList> {
    list(offsets.iter().map(|(partition, offset)| (partition, Offset::Offset(*offset))))
}

/// Entries with no offset are left out.
fn offsets_in(list: &TopicPartitionList) -> KafkaResult<Offsets> {
    let mut offsets = Offsets::new();
    for entry in list.elements() {
        entry.error()?;
        if let Offset::Offset(offset) = entry.offset() {
            offsets.insert(partition(entry.topic(), entry.partition()), offset);
        }
    }
    Ok(offsets)
}

impl Client {
    pub fn new(Settings { config, brokers, group, fetch_wait, oidc, secrets, .. }: &Settings) -> Result<Self> {
        let unusable = |cause: KafkaError| {
            let why = match cause {
                // The error's own text ends with the value, which a misspelt key does not mark as secret.
                KafkaError::ClientConfig(_, why, ..) | KafkaError::ClientCreation(why) => why,
                other => other.to_string(),
            };
            error!(
                InvalidKafkaSettings,
                "the Kafka settings cannot be used: {cause}",
                cause = secrets.hide(why.trim_end_matches('\0'))
            )
            .with_hint("settings have librdkafka's names, or the common ones of Kafka's Java client")
        };
        let (notices, last_end) = Default::default();
        let listener =
            Listener { secrets: secrets.clone(), oidc: oidc.clone(), is_in_group: group.is_some(), notices, last_end };
        Ok(Self {
            consumer: config.create_with_context(listener).map_err(unusable)?,
            brokers: brokers.clone(),
            request_time: REQUEST_TIME + *fetch_wait,
            is_in_group: group.is_some(),
            is_authenticated: false,
        })
    }

    pub fn poll(&self, timeout: Duration) -> Option<KafkaResult<BorrowedMessage<'_>>> {
        self.consumer.poll(timeout)
    }

    /// Handles the events of a client that reads nothing now, such as its need for a token.
    pub fn serve(&self) -> Result<()> {
        // librdkafka would only say that it could not authenticate, and wait ten seconds before it asks again.
        if let Some(oidc) = self.consumer.context().oidc.as_ref().filter(|_| !self.is_authenticated) {
            oidc.token()?;
        }
        while let Some(event) = self.poll(Duration::from_millis(1)) {
            event.map(drop).or_else(|cause| self.unless_transient(&cause))?;
        }
        Ok(())
    }

    /// The offset of the end of a partition that polling has just returned.
    pub fn last_end(&self) -> Option<i64> {
        *lock(&self.consumer.context().last_end)
    }

    pub fn was_rebalanced(&self) -> bool {
        self.consumer.context().notices().was_rebalanced
    }

    pub fn notices(&self) -> Notices {
        mem::take(&mut self.consumer.context().notices())
    }

    /// Everything but a refusal is taken for an outage.
    pub fn failure(&self, cause: &KafkaError) -> Error {
        let (doing, code) = (format!("read from Kafka at {}", self.brokers), cause.rdkafka_error_code());
        let why = self.consumer.context().secrets.hide(&code.map_or(cause.to_string(), |code| code.to_string()));
        let hint = match code {
            Some(
                KafkaCode::Authentication | KafkaCode::SaslAuthenticationFailed | KafkaCode::UnsupportedSASLMechanism,
            ) if !self.is_authenticated => match self.consumer.context().oidc {
                Some(_) => "check that the brokers take OAUTHBEARER, and this provider's tokens with their scope",
                None => "check security.protocol, sasl.mechanism, sasl.username and sasl.password",
            },
            Some(KafkaCode::TopicAuthorizationFailed) => "this user needs the rights to describe and read the topic",
            Some(KafkaCode::GroupAuthorizationFailed) if self.is_in_group => {
                "this user needs the right to read the group"
            }
            Some(KafkaCode::InvalidSessionTimeout) => "set session.timeout.ms within the broker's limits",
            Some(KafkaCode::InconsistentGroupProtocol) => "another kind of consumer uses this group; take another name",
            Some(KafkaCode::BadCompression | KafkaCode::NotImplemented | KafkaCode::BadMessage) => {
                "a batch of records cannot be decompressed; look at that offset with another consumer"
            }
            _ if matches!(cause, KafkaError::MessageConsumptionFatal(_)) => "start the stream again",
            _ => return Error::unavailable(doing, why).with_hint("check the brokers' address and security.protocol"),
        };
        Error::cannot(Code::KafkaFailed, doing, why).with_hint(hint)
    }

    /// Fails with an error from polling, unless it is transient: the client itself tries again after those.
    pub fn unless_transient(&self, cause: &KafkaError) -> Result<()> {
        Some(self.failure(cause)).filter(|failure| failure.kind() != ErrorKind::Unavailable).map_or(Ok(()), Err)
    }

    fn checked<T>(&self, outcome: KafkaResult<T>) -> Result<T> {
        outcome.map_err(|cause| self.failure(&cause))
    }

    /// None if the broker that answers knows no such topic.
    pub fn leaders(&self, name: &str) -> Result<Option<Leaders>> {
        let metadata = self.checked(self.consumer.fetch_metadata(Some(name), self.request_time))?;
        let (name, mut partitions) = (Arc::<str>::from(name), Vec::new());
        for topic in metadata.topics() {
            match topic.error().map(KafkaCode::from) {
                Some(KafkaCode::UnknownTopicOrPartition | KafkaCode::UnknownTopic) => return Ok(None),
                Some(code) => return Err(self.failure(&KafkaError::MetadataFetch(code))),
                None => {}
            }
            partitions.extend(topic.partitions().iter().map(|it| {
                let leader = metadata.brokers().iter().map(|broker| broker.id()).find(|id| *id == it.leader());
                (Partition { topic: name.clone(), number: it.id() }, leader)
            }));
        }
        Ok(Some(partitions))
    }

    /// The names of all topics that this user may see.
    pub fn topics(&self) -> Result<Vec<String>> {
        self.serve()?;
        let metadata = self
            .checked(self.consumer.fetch_metadata(None, self.request_time))
            .or_else(|error| self.serve().and(Err(error)))?;
        Ok(metadata.topics().iter().map(|topic| topic.name().to_owned()).collect())
    }

    pub fn no_topic(&self, name: &str) -> Error {
        error!(NoSuchTopic, "Kafka at {brokers} has no topic {name}", brokers = self.brokers, name)
            .with_hint("check its name, or create it")
    }

    /// A hash of the cluster's id.
    pub fn cluster(&self) -> Option<i64> {
        let id = self.consumer.client().fetch_cluster_id(Duration::ZERO).filter(|id| !id.is_empty())?;
        Some((xxhash_rust::xxh3::xxh3_64(id.as_bytes()) >> 1) as i64)
    }

    /// `time` is one of the two ends, or milliseconds. A partition with no record that late is left out.
    pub fn offsets_at(&self, partitions: &[Partition], time: Offset) -> Result<Offsets> {
        let asked = list(partitions.iter().map(|partition| (partition, time)));
        self.checked(asked.and_then(|asked| offsets_in(&self.consumer.offsets_for_times(asked, self.request_time)?)))
    }

    pub fn group_offsets(&self, partitions: &[Partition]) -> Result<Offsets> {
        let asked = list(partitions.iter().map(|partition| (partition, Offset::Invalid)));
        self.checked(asked.and_then(|asked| offsets_in(&self.consumer.committed_offsets(asked, self.request_time)?)))
    }

    pub fn join(&self, topics: &BTreeSet<&str>) -> Result<()> {
        self.checked(self.consumer.subscribe(&Vec::from_iter(topics.iter().copied())))
    }

    /// Reads these partitions from these offsets, and drops whatever was fetched before. Unlike a seek, it also works
    /// on a partition that has not started, or that stopped out of range.
    pub fn place(&self, offsets: &Offsets) -> Result<()> {
        self.checked(list_of(offsets).and_then(|list| {
            match is_cooperative(&self.consumer) {
                true => self
                    .consumer
                    .incremental_unassign(&self.consumer.assignment()?)
                    .and_then(|()| self.consumer.incremental_assign(&list)),
                false => self.consumer.assign(&list),
            }
        }))
    }

    /// One past what polling has passed, which includes the markers of transactions that it does not return.
    pub fn passed(&self) -> Offsets {
        self.consumer.position().and_then(|list| offsets_in(&list)).unwrap_or_default()
    }

    /// Only lag monitors read the group's offsets, so a failure does no harm.
    pub fn commit_group_offsets(&self, offsets: &Offsets) {
        if self.is_in_group && !offsets.is_empty() {
            let _ = list_of(offsets).and_then(|list| self.consumer.commit(&list, CommitMode::Async));
        }
    }

    pub fn close_all(clients: impl IntoIterator<Item = Self>) {
        let (closed, wait) = mpsc::channel::<()>();
        for closing in clients.into_iter().zip(iter::repeat(closed)) {
            thread::spawn(move || drop(closing));
        }
        let _ = wait.recv_timeout(CLOSING_TIME);
    }
}
