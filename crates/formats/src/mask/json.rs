//! Masking a JSON record. All that no mask covers is copied as it was written.

use lakegate_rules::{MaskMethod, RESCUED_COLUMN};

use super::places::{Places, ROOT};
use crate::{
    changes::ChangeFormat,
    json_text::{Cursor, Parsed, ReadError, write_json_string},
    validate::{PathStep, parse_value_key},
};

/// Past any `lakegate.maxDepth`.
const DEEPEST_RECORD: usize = 256;
/// The members of an event that have rows, and those that repeat their values in another form.
const ROWS: [&str; 4] = ["before", "after", "data", "old"];
const COPIES: [&str; 3] = ["sql", "query", "primary_key"];

#[derive(Clone, Copy)]
enum At {
    Field(usize),
    Envelope,
    /// The object in `_rescued_data`, whose keys are paths.
    Rescued,
    /// A Kafka key, which is a row or has one as its payload.
    Key,
}

struct Rewriter<'a, 'o> {
    places: &'o mut Places,
    cursor: Cursor<'a>,
    out: &'o mut Vec<u8>,
    /// What lies before this has been written, or left out.
    copied: usize,
}

/// Each of these writes nothing if the text is not one object.
impl Places {
    #[inline]
    pub fn record(&mut self, text: &str, changes: Option<ChangeFormat>, out: &mut Vec<u8>) -> Option<()> {
        let is_event = changes.is_some_and(|format| format != ChangeFormat::Upsert);
        self.forget_if_many();
        self.object(text, if is_event { At::Envelope } else { At::Field(ROOT) }, out)
    }

    pub fn kafka_key(&mut self, text: &str, out: &mut Vec<u8>) -> Option<()> {
        self.object(text, At::Key, out)
    }

    /// Text that is no object stays as it is.
    pub fn rescued(&mut self, text: &str) -> String {
        let mut out = Vec::new();
        self.object(text, At::Rescued, &mut out)
            .and_then(|()| String::from_utf8(out).ok())
            .unwrap_or_else(|| text.into())
    }

    #[inline]
    fn object(&mut self, text: &str, at: At, out: &mut Vec<u8>) -> Option<()> {
        let start = out.len();
        let mut rewriter = Rewriter { places: self, cursor: Cursor::new(text, 0), out, copied: 0 };
        let is_read = rewriter.cursor.peek() == b'{' && rewriter.members(at, DEEPEST_RECORD).is_ok();
        if is_read && text[rewriter.cursor.at..].trim_ascii().is_empty() {
            rewriter.copy_to(text.len());
            return Some(());
        }
        out.truncate(start);
        None
    }

    fn of_rescued_key(&mut self, key: &str) -> usize {
        let key = key.rsplit_once('#').filter(|(_, count)| count.parse::<u32>().is_ok()).map_or(key, |(key, _)| key);
        parse_value_key(key).unwrap_or_else(|| vec![PathStep::Key(key.into())]).iter().fold(ROOT, |parent, step| {
            match step {
                PathStep::Field(name) | PathStep::Key(name) => self.child(parent, name),
                PathStep::Index(_) => parent,
            }
        })
    }
}

impl Rewriter<'_, '_> {
    #[inline]
    fn copy_to(&mut self, end: usize) {
        self.out.extend_from_slice(&self.cursor.bytes()[self.copied..end]);
        self.copied = end;
    }

    fn members(&mut self, at: At, depth: usize) -> Parsed<()> {
        let depth = depth.checked_sub(1).ok_or(ReadError::TooDeep)?;
        let (mut more, mut kept_end) = (self.cursor.open(b'}'), None);
        while more {
            self.cursor.peek();
            let (start, key) = (self.cursor.at, self.cursor.key()?);
            let inner = match at {
                At::Key if key == "payload" => Some(At::Key),
                At::Key if key == "schema" && self.cursor.peek() == b'{' => None,
                At::Key => Some(At::Field(self.places.child(ROOT, key.trim_start_matches("pk.")))),
                At::Field(parent) => Some(At::Field(self.places.child(parent, &key))),
                At::Rescued => Some(At::Field(self.places.of_rescued_key(&key))),
                At::Envelope if ROWS.contains(&&*key) => Some(At::Field(ROOT)),
                At::Envelope => ["payload", "source"].contains(&&*key).then_some(At::Envelope),
            };
            let is_dropped = match (at, inner) {
                (At::Envelope, _) => COPIES.contains(&&*key),
                (_, Some(At::Field(place))) => self.places.method(place) == Some(MaskMethod::Drop),
                _ => false,
            };
            if is_dropped {
                // It goes with the comma before it, or if it is the first with the one after it.
                self.copy_to(kept_end.unwrap_or(start).max(self.copied));
                self.cursor.skip(depth)?;
                self.copied = self.cursor.at;
                more = self.cursor.more(b'}')?;
                if more && kept_end.is_none() {
                    self.copied = self.cursor.at;
                }
                continue;
            }
            if let At::Field(parent) = at
                && let Some(masked) = self.places.masked_key(parent, &key)
            {
                self.copy_to(start);
                write_json_string(&masked, self.out);
                self.out.push(b':');
                self.copied = self.cursor.at;
            }
            match inner {
                _ if matches!(at, At::Field(ROOT)) && key.eq_ignore_ascii_case(RESCUED_COLUMN) => {
                    self.rescued(depth)?
                }
                Some(inner) => self.value(inner, depth)?,
                None => drop(self.cursor.skip(depth)?),
            }
            kept_end = Some(self.cursor.at);
            more = self.cursor.more(b'}')?;
        }
        Ok(())
    }

    #[inline]
    fn value(&mut self, at: At, depth: usize) -> Parsed<()> {
        let (method, is_reached) = if let At::Field(place) = at {
            (self.places.method(place), self.places.reaches(place))
        } else {
            (None, true)
        };
        match (self.cursor.peek(), method) {
            (b'{', _) if is_reached => self.members(at, depth),
            (b'[', _) if is_reached => self.elements(at, depth),
            (b'n', _) | (_, None) => self.cursor.skip(depth).map(drop),
            (first, Some(method)) => {
                self.copy_to(self.cursor.at);
                let text = if first == b'"' { self.cursor.string()? } else { self.cursor.skip(depth)?.into() };
                if method == MaskMethod::Last4 {
                    write_json_string(&self.places.masked(method, &text), self.out);
                } else {
                    self.out.push(b'"');
                    self.places.write(method, &text, self.out);
                    self.out.push(b'"');
                }
                self.copied = self.cursor.at;
                Ok(())
            }
        }
    }

    fn elements(&mut self, at: At, depth: usize) -> Parsed<()> {
        let (depth, mut more) = (depth.checked_sub(1).ok_or(ReadError::TooDeep)?, self.cursor.open(b']'));
        while more {
            self.value(at, depth)?;
            more = self.cursor.more(b']')?;
        }
        Ok(())
    }

    fn rescued(&mut self, depth: usize) -> Parsed<()> {
        if self.cursor.peek() != b'"' {
            return self.value(At::Rescued, depth);
        }
        self.copy_to(self.cursor.at);
        write_json_string(&self.places.rescued(&self.cursor.string()?), self.out);
        self.copied = self.cursor.at;
        Ok(())
    }
}
