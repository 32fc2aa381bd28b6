//! Reading a request from named options.

use serde_json::Value;

use crate::{Error, OptionName, Result, error};

/// Options by their snake_case names.
pub type OptionMap = serde_json::Map<String, Value>;

/// What an option's value is. A switch or a count may also be given as text, as a URL has it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    /// True or false.
    Switch,
    /// A whole number from 0.
    Count,
    /// A string.
    Text,
    /// One of these words.
    OneOf(&'static [&'static str]),
    /// A string, or a list of strings.
    Texts,
    /// An object, a `KEY=VALUE` string, or a list of such strings.
    Pairs,
}

/// An option that a request takes.
#[derive(Debug, Clone, Copy)]
pub struct Key {
    /// As Python and HTTP have it: `on_violation`.
    pub name: &'static str,
    /// A sentence for people.
    pub description: &'static str,
    /// The form of its value.
    pub takes: Takes,
}

/// One option's value, as it was given.
pub struct Given<'a> {
    pub(super) option: OptionName,
    pub(super) value: &'a Value,
    /// See [`Request::from_arguments`].
    pub(super) is_argument: bool,
}

/// How a value becomes a field.
pub struct Reader<T>(pub Takes, pub fn(&Given<'_>) -> Result<T>);

/// A request, or a part that several requests share.
pub trait Options {
    /// Shows each of its options to the visitor.
    fn visit(&mut self, visitor: &mut Visitor<'_>);
}

/// Lists the options of a request, and fills in those that were given.
pub struct Visitor<'a> {
    given: &'a OptionMap,
    are_arguments: bool,
    keys: Vec<Key>,
    failure: Option<Error>,
}

impl<'a> Visitor<'a> {
    fn over(request: &mut impl Options, given: &'a OptionMap, are_arguments: bool) -> Self {
        let mut visitor = Self { given, are_arguments, keys: Vec::new(), failure: None };
        request.visit(&mut visitor);
        visitor
    }

    /// Visits a part, and offers only these of its options.
    pub fn only(&mut self, names: &[&str], part: &mut impl Options) {
        let mut given = self.given.clone();
        given.retain(|name, _| names.contains(&name.as_str()));
        let Visitor { keys, failure, .. } = Visitor::over(part, &given, self.are_arguments);
        self.keys.extend(keys.into_iter().filter(|key| names.contains(&key.name)));
        self.failure = self.failure.take().or(failure);
    }

    /// Offers an option, and reads it into `field` if it was given.
    pub fn option<T>(&mut self, name: &'static str, description: &'static str, reader: Reader<T>, field: &mut T) {
        let Reader(takes, read) = reader;
        self.keys.push(Key { name, description: description.trim_start(), takes });
        let Some(value) = self.given.get(name).filter(|value| !value.is_null() && self.failure.is_none()) else {
            return;
        };
        match read(&Given { option: OptionName::of(name), value, is_argument: self.are_arguments }) {
            Ok(value) => *field = value,
            Err(error) => self.failure = Some(error),
        }
    }
}

/// What a front end builds from its user's options. A null is the same as leaving the option out.
pub trait Request: Options + Default {
    /// The options that it takes.
    fn keys() -> Vec<Key> {
        Visitor::over(&mut Self::default(), &OptionMap::new(), false).keys
    }

    /// Reads the options, as serde does. It opens no file.
    fn from_options(options: &OptionMap) -> Result<Self> {
        read(options, false)
    }

    /// The same, for a front end that offers only some of them.
    fn from_options_among(options: &OptionMap, offered: &[&str]) -> Result<Self> {
        check_known(options.keys().map(String::as_str), offered)?;
        Self::from_options(options)
    }

    /// Reads the options of the process's own user, as a command line has them: a column list may be `@file`, and
    /// each item of a list of names may be several, separated by commas.
    fn from_arguments(options: &OptionMap) -> Result<Self> {
        read(options, true)
    }
}

impl<R: Options + Default> Request for R {}

fn read<R: Request>(options: &OptionMap, are_arguments: bool) -> Result<R> {
    let mut request = R::default();
    let Visitor { keys, failure, .. } = Visitor::over(&mut request, options, are_arguments);
    check_known(options.keys().map(String::as_str), &keys.iter().map(|key| key.name).collect::<Vec<_>>())?;
    failure.map_or(Ok(request), Err)
}

/// Refuses a name that is not among the known ones. The error's fields are `unknown` and `nearest`.
pub fn check_known<'a>(given: impl IntoIterator<Item = &'a str>, known: &[&str]) -> Result<()> {
    let Some(unknown) = given.into_iter().find(|name| !known.contains(name)) else { return Ok(()) };
    Err(match lakegate_rules::nearest(unknown, known.iter().copied()) {
        "" => error!(InvalidOption, "{unknown} is not an option; there are none", unknown),
        nearest => error!(InvalidOption, "{unknown} is not an option; did you mean {nearest}?", unknown, nearest)
            .with_hint(format!("the options are {}", known.join(", "))),
    })
}

/// The value of an option that the request cannot do without.
pub(super) fn required<T>(name: &'static str, value: Option<T>) -> Result<T> {
    value.ok_or_else(|| error!(InvalidOption, "{option} is required", option = OptionName::of(name)))
}

pub(super) fn needs(option: OptionName, other: OptionName) -> Error {
    error!(InvalidOption, "{option} needs {other}", option, other)
}

pub(super) fn excludes(option: OptionName, other: OptionName) -> Error {
    error!(InvalidOption, "{option} and {other} exclude each other", option, other)
}

/// Declares a request with a setter for each field. A field with a [`Reader`] is an option, which its comment
/// describes. A field without one is a part with options of its own.
macro_rules! request {
    (
        $(#[doc = $doc:literal])+
        pub struct $name:ident {
            $($(#[doc = $field_doc:literal])+ pub $field:ident: $type:ty $(= $reader:expr)?,)+
        }
    ) => {
        $(#[doc = $doc])+
        #[derive(Debug, Clone, Default)]
        pub struct $name {
            $($(#[doc = $field_doc])+ pub $field: $type,)+
        }

        #[allow(clippy::should_implement_trait, reason = "setters are named as their options are, such as `add`")]
        impl $name {
            $(
                $(#[doc = $field_doc])+
                #[must_use]
                pub fn $field(mut self, $field: impl Into<$type>) -> Self {
                    self.$field = $field.into();
                    self
                }
            )+
        }

        impl $crate::api::request::Options for $name {
            fn visit(&mut self, visitor: &mut $crate::api::request::Visitor<'_>) {
                $($crate::api::request::request!(
                    @visit visitor, &mut self.$field, stringify!($field), concat!($($field_doc),+) $(, $reader)?
                );)+
            }
        }

        $crate::api::schema::serde_and_schema!($name);
    };
    (@visit $visitor:ident, $field:expr, $name:expr, $description:expr, $reader:expr) => {
        $visitor.option($name, $description, $reader, $field)
    };
    (@visit $visitor:ident, $field:expr, $name:expr, $description:expr) => {
        $crate::api::request::Options::visit($field, $visitor)
    };
}

pub(super) use request;
