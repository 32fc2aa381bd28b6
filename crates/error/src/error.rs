//! A failure as data.

use std::{collections::BTreeMap, error::Error as StdError, fmt, io, iter, sync::Arc};

use serde::{Serialize, Serializer};
use serde_json::Value;
use utoipa::ToSchema;

use crate::{
    code::{Code, ErrorKind},
    remedy::Remedy,
    spelling::{Spell, Spelling},
    text::{Argument, Text},
};

pub type Result<T, E = Error> = std::result::Result<T, E>;
pub type Cause = Box<dyn StdError + Send + Sync>;

/// An [`Error`] with a [`Code`] and a message as in [`text!`](crate::text!), whose named arguments are its fields.
#[macro_export]
macro_rules! error {
    ($code:ident, $($text:tt)+) => {
        $crate::Error::new($crate::Code::$code, $crate::text!($($text)+))
    };
}

/// Programs go by its code, fields and remedies. The message and the hint are for people, and may be reworded.
#[derive(Debug, Clone)]
pub struct Error(Box<Details>);

#[derive(Debug, Clone)]
struct Details {
    code: Code,
    message: Text,
    hint: Option<Text>,
    source: Option<Arc<dyn StdError + Send + Sync>>,
}

impl Error {
    pub fn new(code: Code, message: impl Into<Text>) -> Self {
        Self(Box::new(Details { code, message: message.into(), hint: None, source: None }))
    }

    /// Another library's failure, in its own words. One of lakegate's that passed through it comes out as it went in.
    pub fn of(code: Code, cause: impl Into<Cause>) -> Self {
        let cause = cause.into();
        match Self::within(&*cause) {
            Some(own) => own.clone(),
            None => Self::new(code, crate::text!("{cause}", cause)).caused_by(cause),
        }
    }

    /// [`Self::of`], for `map_err`.
    pub fn coded<E: Into<Cause>>(code: Code) -> impl Fn(E) -> Self {
        move |cause| Self::of(code, cause)
    }

    /// `doing` completes "cannot ...", as in "write lake/orders/part-0.parquet". A cause that says more than `code`
    /// does, such as an outage or a full disk, decides the code.
    pub fn cannot(code: Code, doing: impl fmt::Display, cause: impl Into<Cause>) -> Self {
        let cause = cause.into();
        if let Some(own) = Self::within(&*cause) {
            return own.clone();
        }
        let is_full = |it: &io::Error| matches!(it.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        let error = match chain(&*cause).filter_map(|it| it.downcast_ref()).find(|it| is_full(it)) {
            Some(full) => crate::error!(NoSpace, "cannot {doing}: the disk is full: {full}")
                .with_hint("free some space and try again"),
            None => Self::new(code, crate::text!("cannot {doing}: {cause}", cause)),
        };
        error.caused_by(cause)
    }

    pub fn storage(doing: impl fmt::Display, cause: impl Into<Cause>) -> Self {
        Self::cannot(Code::StorageFailed, doing, cause)
    }

    pub fn damaged(doing: impl fmt::Display, cause: impl Into<Cause>) -> Self {
        Self::cannot(Code::Damaged, doing, cause)
    }

    pub fn unavailable(doing: impl fmt::Display, cause: impl fmt::Display) -> Self {
        crate::error!(Unavailable, "cannot {doing}: the service is unavailable: {cause}", cause)
    }

    /// The error of lakegate's that `cause` is, or wraps.
    pub fn within<'a>(cause: &'a (dyn StdError + 'static)) -> Option<&'a Self> {
        chain(cause).find_map(|it| it.downcast_ref())
    }

    pub fn code(&self) -> Code {
        self.0.code
    }

    pub fn kind(&self) -> ErrorKind {
        self.code().kind()
    }

    /// Whether nothing was done, and the same request may work later.
    pub fn is_transient(&self) -> bool {
        self.kind() == ErrorKind::Unavailable && self.code() != Code::CommitUnknown
    }

    /// What went wrong, where and why.
    pub fn message(&self) -> &Text {
        &self.0.message
    }

    /// What to do next.
    pub fn hint(&self) -> Option<&Text> {
        self.0.hint.as_ref()
    }

    /// The values that the message and the hint name, such as `table` or `proposal`.
    pub fn fields(&self) -> BTreeMap<&'static str, Value> {
        let mut fields = BTreeMap::new();
        for (name, argument) in self.texts().flat_map(Text::arguments) {
            let value = match argument {
                Argument::Words(words) => Value::from(words.as_str()),
                Argument::Number(number) => Value::from(*number),
                Argument::Option(option) if name == "option" => Value::from(option.name()),
                Argument::Option(_) | Argument::Remedy(_) | Argument::Text(_) | Argument::Private(_) => continue,
            };
            fields.entry(name).or_insert(value);
        }
        fields
    }

    /// What the message and the hint advise, in their order.
    pub fn remedies(&self) -> Vec<Remedy> {
        let mut remedies = Vec::new();
        for remedy in self.texts().flat_map(Text::remedies).chain(self.is_transient().then_some(&Remedy::Retry)) {
            if !remedies.contains(remedy) {
                remedies.push(remedy.clone());
            }
        }
        remedies
    }

    fn texts(&self) -> impl Iterator<Item = &Text> {
        iter::once(&self.0.message).chain(&self.0.hint)
    }

    pub fn with_hint(self, hint: impl Into<Text>) -> Self {
        self.with_hint_if(Some(hint))
    }

    pub fn with_hint_if(mut self, hint: Option<impl Into<Text>>) -> Self {
        self.0.hint = hint.map(Into::into).or(self.0.hint);
        self
    }

    pub fn with_code(mut self, code: Code) -> Self {
        self.0.code = code;
        self
    }

    /// Says more around the message, such as where it happened.
    pub fn map_message(mut self, around: impl FnOnce(Text) -> Text) -> Self {
        self.0.message = around(self.0.message);
        self
    }

    fn caused_by(mut self, cause: Cause) -> Self {
        self.0.source = Some(cause.into());
        self
    }
}

/// `cause` and its causes. An I/O error's `source` skips the error that it wraps, so that is looked into.
fn chain<'a>(cause: &'a (dyn StdError + 'static)) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    iter::successors(Some(cause), |it| match it.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
        Some(inner) => Some(inner),
        None => (*it).source(),
    })
}

impl Spell for Error {
    fn spell(&mut self, spelling: &dyn Spelling) {
        self.0.message.spell(spelling);
        self.0.hint.spell(spelling);
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.message.fmt(formatter)
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        Some(self.0.source.as_deref()?)
    }
}

impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        ErrorKeys::from(self).serialize(serializer)
    }
}

/// For a report's `#[serde(flatten, serialize_with)]`: an error's keys, which are there with or without an error.
pub fn error_keys<S: Serializer>(error: &Option<Error>, serializer: S) -> Result<S::Ok, S::Error> {
    error.as_ref().map(ErrorKeys::from).unwrap_or_default().serialize(serializer)
}

/// An error as JSON has it. In a report that has no error, the keys are null or empty.
#[derive(Default, Serialize, ToSchema)]
#[schema(as = Failure)]
pub struct ErrorKeys {
    /// What went wrong, for people.
    #[schema(required)]
    error: Option<String>,
    /// What to do next, for people.
    #[schema(required)]
    hint: Option<String>,
    #[schema(required)]
    code: Option<Code>,
    /// The values that the sentences name.
    #[schema(value_type = Object)]
    fields: BTreeMap<&'static str, Value>,
    remedies: Vec<Remedy>,
    /// Whether nothing was done, and the same request may work later.
    transient: bool,
}

impl From<&Error> for ErrorKeys {
    fn from(error: &Error) -> Self {
        Self {
            error: Some(error.to_string()),
            hint: error.hint().map(Text::to_string),
            code: Some(error.code()),
            fields: error.fields(),
            remedies: error.remedies(),
            transient: error.is_transient(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        remedy::{Command, OptionName, Setting},
        text,
    };

    struct Keywords;

    impl Spelling for Keywords {
        fn setting(&self, setting: &Setting) -> String {
            format!("{}=", setting.option.name())
        }
    }

    fn lacks_ticket(table: &str) -> Error {
        let (ticket, proposals) = (OptionName::Ticket.any(), Command::Proposals.on(table).proposal(3));
        error!(TicketRequired, "{table} needs a ticket for proposal {proposal}", table = table, proposal = 3u64)
            .with_hint(text!("give {ticket}, or see {proposals}", ticket = ticket, proposals = proposals))
    }

    #[test]
    fn json_has_the_sentences_and_their_data() {
        let expected = json!({
            "error": "my lake needs a ticket for proposal 3",
            "hint": "give --ticket ID, or see `lakegate proposals 'my lake' 3`",
            "code": "ticket_required",
            "fields": {"table": "my lake", "proposal": 3},
            "remedies": [
                {"action": "set", "option": "ticket", "value": null},
                {"action": "run", "command": "proposals", "table": "my lake", "proposal": 3, "options": []},
            ],
            "transient": false,
        });
        assert_eq!(json!(lacks_ticket("my lake")), expected);
    }

    #[test]
    fn a_spelling_changes_options_and_not_a_name_that_looks_like_one() {
        let error = lacks_ticket("--ticket").spelled(&Keywords);
        assert!(error.to_string().starts_with("--ticket "));
        assert!(error.hint().unwrap().to_string().starts_with("give ticket=,"));
    }

    #[test]
    fn a_cause_decides_the_code_by_its_type_and_never_by_its_words() {
        let outage = Error::unavailable("read a", "timeout");
        let wrapped = Error::damaged("decode a", io::Error::other(outage.clone()));
        assert_eq!((wrapped.code(), wrapped.remedies()), (Code::Unavailable, vec![Remedy::Retry]));
        assert_eq!(Error::damaged("decode a", outage.to_string()).code(), Code::Damaged);
        assert_eq!(Error::storage("write a", io::Error::from(io::ErrorKind::StorageFull)).code(), Code::NoSpace);
    }

    #[test]
    fn a_commit_that_may_have_happened_is_not_to_be_retried() {
        let error = Error::unavailable("write a", "timeout").with_code(Code::CommitUnknown);
        assert_eq!((error.is_transient(), error.remedies()), (false, Vec::new()));
    }
}
