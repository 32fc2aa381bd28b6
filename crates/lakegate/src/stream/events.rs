//! What a stream tells its caller while it runs.

use std::{
    collections::{HashMap, hash_map::Entry},
    time::{Duration, Instant},
};

use super::StreamReport;
use crate::{Code, Error, Text, text, write::Report};

const REPEAT_WARNING_AFTER: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, Copy)]
pub enum Event<'a> {
    /// A batch was committed or refused.
    Batch(&'a Report),
    /// The partitions that this process now reads, and how many the source has.
    Reading {
        partitions: &'a [String],
        of: usize,
    },
    Progress(&'a Progress),
    /// Something is wrong, and the stream waits or goes on. The text holds no secret.
    Warning {
        text: &'a Text,
        code: Option<Code>,
    },
}

#[derive(Debug, Clone)]
pub struct Progress {
    /// Since the last such event.
    pub records_per_second: f64,
    /// See [`StreamSource::lag`](super::StreamSource::lag).
    pub lag: Option<u64>,
    pub totals: StreamReport,
}

pub trait Observer {
    fn event(&mut self, event: Event<'_>);
}

/// Passes events on, and keeps a warning from repeating.
pub struct EventLog<'a> {
    observer: &'a mut dyn Observer,
    warned: HashMap<String, Instant>,
}

impl<'a> EventLog<'a> {
    pub(super) fn new(observer: &'a mut dyn Observer) -> Self {
        Self { observer, warned: HashMap::new() }
    }

    pub fn emit(&mut self, event: Event<'_>) {
        self.observer.event(event);
    }

    pub fn warn(&mut self, text: impl Into<Text>) {
        self.warn_once(&text.into(), None);
    }

    /// Says that the stream waits for this failure to pass.
    pub fn waiting(&mut self, error: &Error) {
        self.warn_once(&text!("waiting: {cause}", cause = error.message()), Some(error.code()));
    }

    /// Warnings that differ only in their numbers count as the same.
    pub(super) fn warn_once(&mut self, text: &Text, code: Option<Code>) {
        self.warned.retain(|_, at| at.elapsed() < REPEAT_WARNING_AFTER);
        if let Entry::Vacant(new) = self.warned.entry(text.to_string().replace(|it: char| it.is_ascii_digit(), "")) {
            new.insert(Instant::now());
            self.emit(Event::Warning { text, code });
        }
    }
}
