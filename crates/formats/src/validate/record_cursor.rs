//! A decoder's typed values straight into columns.

use std::borrow::Cow;

use lakegate_rules::{Evidence, Number, Scalar, ValueRules};

use super::{
    Column, FastPath, RawInput, Restriction,
    column::SourceType,
    cursor::{FastOutcome, ValueCursor},
    source_types::JsonStyle,
};
use crate::{
    json_text::{JsonWriter, Parsed, ReadError},
    value::{Container, Event, Record, Stated, Value},
};

#[derive(Clone)]
pub struct RecordCursor<'t> {
    events: &'t [Event<'t>],
    stated: &'t [Option<Stated<'t>>],
    at: usize,
    style: JsonStyle,
}

impl<'t> RecordCursor<'t> {
    pub fn new(record: &'t Record<'t>, style: JsonStyle) -> Self {
        Self { events: &record.events, stated: &record.stated, at: 0, style }
    }

    #[inline(always)]
    fn peek(&self) -> Option<&'t Event<'t>> {
        self.events.get(self.at)
    }

    #[inline(always)]
    fn eat_if(&mut self, is_found: bool) -> bool {
        self.at += usize::from(is_found);
        is_found
    }

    /// A row that is quarantined as JSON is replayed by its schema, so the schema decides now too.
    #[inline(always)]
    fn source_type(&self, value: &Value<'_>, labelled: SourceType) -> SourceType {
        if self.style == JsonStyle::Plain { labelled } else { SourceType::of(value) }
    }
}

impl<'t> ValueCursor<'t> for RecordCursor<'t> {
    fn position(&self) -> usize {
        self.at
    }

    fn peek_container(&mut self) -> Option<Container> {
        if let Some(Event::Begin(container)) = self.peek() { Some(*container) } else { None }
    }

    #[inline(always)]
    fn open(&mut self, container: Container) -> bool {
        self.at += 1;
        self.more(container) != Ok(false)
    }

    #[inline(always)]
    fn more(&mut self, container: Container) -> Parsed<bool> {
        let event = self.peek().ok_or(ReadError::NotAnObject)?;
        Ok(!self.eat_if(matches!(event, Event::End(ended) if *ended == container)))
    }

    #[inline(always)]
    fn eat_key(&mut self, column: &Column) -> bool {
        let is_named = matches!(self.peek(), Some(Event::Key(Value::Text(name))) if name == column.name());
        self.eat_if(is_named && column.key.is_set())
    }

    fn key(&mut self) -> Parsed<Cow<'t, str>> {
        let Some(Event::Key(key)) = self.peek() else { return Err(ReadError::NotAnObject) };
        self.at += 1;
        Ok(key.text())
    }

    fn key_type(&self, labelled: SourceType) -> SourceType {
        if let Some(Event::Key(key)) = self.peek() { self.source_type(key, labelled) } else { labelled }
    }

    fn stated(&self) -> Option<Evidence> {
        self.stated.get(self.at)?.map(|stated| stated.evidence)
    }

    fn eat_null(&mut self) -> bool {
        self.eat_if(matches!(self.peek(), Some(Event::Value(Value::Null))))
    }

    #[inline(always)]
    fn try_fast_path(&mut self, column: &mut Column, rules: &ValueRules) -> Parsed<FastOutcome> {
        if let Some(Some(Stated { evidence, text })) = self.stated.get(self.at) {
            if column.is_moved_by(*evidence) {
                return Ok(FastOutcome::NotTaken);
            }
            let text = text.filter(|_| column.fast_path == FastPath::Text);
            if self.eat_if(text.and_then(|text| column.push_text(text.as_bytes(), text.len(), rules)).is_some()) {
                return Ok(FastOutcome::Stored);
            }
        }
        Ok(match (self.peek(), column.fast_path) {
            (Some(Event::Value(Value::Null)), _) if column.restriction != Restriction::UnusedHint => {
                self.at += 1;
                FastOutcome::Null
            }
            (Some(Event::Value(value)), _)
                if self.source_type(value, column.source_type) == SourceType::of(value)
                    && column.push_typed(value, rules.zone).is_some() =>
            {
                self.at += 1;
                FastOutcome::Stored
            }
            (Some(Event::Begin(Container::Object)), FastPath::Struct) => FastOutcome::Struct,
            (Some(Event::Begin(Container::List)), FastPath::List) => FastOutcome::List,
            _ => FastOutcome::NotTaken,
        })
    }

    /// The rules on conversions go by a number's digits and a time's text, so that they are the same for all formats.
    fn scalar(&mut self, labelled: SourceType, take: impl FnOnce(Scalar<'_>, SourceType, RawInput<'_>)) -> Parsed<()> {
        let Some(Event::Value(value)) = self.peek() else { return Err(ReadError::NotAnObject) };
        self.at += 1;
        let text = value.text();
        let scalar = match (value, value.non_finite()) {
            (Value::Boolean(truth), _) => Scalar::Bool(*truth),
            (_, Some(float)) if self.style != JsonStyle::Plain => Scalar::NonFinite(float),
            _ if value.is_finite_number() => Number::parse(&text).map_or(Scalar::Text(&text), Scalar::Number),
            _ => Scalar::Text(&text),
        };
        take(scalar, self.source_type(value, labelled), RawInput::Typed(value, self.style));
        Ok(())
    }

    fn skip(&mut self, depth: usize) -> Parsed<()> {
        let Some(container) = self.peek_container() else {
            let is_value = self.eat_if(matches!(self.peek(), Some(Event::Value(_))));
            return if is_value { Ok(()) } else { Err(ReadError::NotAnObject) };
        };
        let depth = depth.checked_sub(1).ok_or(ReadError::TooDeep)?;
        let mut more = self.open(container);
        while more {
            if container == Container::Object {
                self.key()?;
            }
            self.skip(depth)?;
            more = self.more(container)?;
        }
        Ok(())
    }

    fn json(&mut self, depth: usize) -> Parsed<Cow<'t, str>> {
        let start = self.at;
        self.skip(depth)?;
        Ok(Cow::Owned(JsonWriter::text(|out| {
            for event in &self.events[start..self.at] {
                match event {
                    Event::Value(value) => out.write_json(&self.style.json_of(value)),
                    Event::Key(key) => out.write_key(key),
                    Event::Begin(container) => out.begin(*container),
                    Event::End(container) => out.end(*container),
                }
            }
        })))
    }
}
