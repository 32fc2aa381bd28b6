//! A sentence for people that keeps its arguments as data.

use std::fmt::{self, Display};

use serde::{Serialize, Serializer};

use crate::{
    remedy::{Call, Command, OptionName, Remedy, Setting},
    spelling::{CommandLine, Spell, Spelling},
};

/// Like `format!`, but makes a [`Text`], in which each listed argument stays an [`Argument`]. `path` is short for
/// `path = path`.
///
/// ```
/// use lakegate_error::{OptionName, text};
///
/// let file = "a.csv";
/// let note = text!("{file} was skipped; {again} loads it", again = OptionName::Again.on());
/// assert_eq!(note.to_string(), "a.csv was skipped; --again loads it");
/// assert_eq!(note.remedies().count(), 1);
/// ```
#[macro_export]
macro_rules! text {
    ($template:literal $(, $name:ident $(= $value:expr)?)* $(,)?) => {{
        #[allow(unused_imports)]
        use $crate::expansion::{Shown as _, Typed as _};
        let builder = $crate::expansion::Builder::default();
        builder.write(format_args!(
            $template $(, $name = builder.argument(stringify!($name), $crate::text!(@argument $name $($value)?)))*
        ));
        builder.finish()
    }};
    (@argument $name:ident) => { $crate::expansion::Given(&$name).argument() };
    (@argument $name:ident $value:expr) => { $crate::expansion::Given(&$value).argument() };
}

/// It shows, and serialises, as a string.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Text(Vec<Piece>);

#[derive(Debug, Clone, PartialEq, Eq)]
struct Piece {
    shown: String,
    argument: Option<(&'static str, Argument)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Argument {
    Words(String),
    Number(u64),
    /// An option that is mentioned, and not advised.
    Option(OptionName),
    Remedy(Remedy),
    Text(Text),
    Private(Private),
}

/// What storage said, which can name the machine's files. A server keeps it for its log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Private(pub String);

impl Argument {
    fn spelled(&mut self, spelling: &dyn Spelling) -> String {
        match self {
            Self::Words(words) => {
                *words = spelling.words(words);
                words.clone()
            }
            Self::Number(number) => number.to_string(),
            Self::Private(Private(cause)) => spelling.private(cause),
            Self::Option(option) => spelling.option(*option),
            Self::Remedy(Remedy::Set(setting)) => spelling.setting(setting),
            Self::Remedy(Remedy::Run(call)) => {
                let shown = spelling.call(call);
                call.table = call.table.as_deref().map(|table| spelling.words(table));
                shown
            }
            Self::Remedy(Remedy::Retry) => "try again".into(),
            Self::Text(text) => {
                text.spell(spelling);
                text.to_string()
            }
        }
    }
}

impl Text {
    pub fn join(texts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        let mut pieces = Vec::new();
        for (index, text) in texts.into_iter().enumerate() {
            pieces.extend((index > 0).then(|| Piece { shown: separator.into(), argument: None }));
            pieces.extend(text.0);
        }
        Self(pieces)
    }

    /// The named arguments, those of inner texts included, each after the text that it is in.
    pub fn arguments(&self) -> Vec<(&'static str, &Argument)> {
        let mut all = Vec::new();
        for (name, argument) in self.0.iter().filter_map(|piece| piece.argument.as_ref()) {
            all.push((*name, argument));
            if let Argument::Text(inner) = argument {
                all.extend(inner.arguments());
            }
        }
        all
    }

    pub fn remedies(&self) -> impl Iterator<Item = &Remedy> {
        self.arguments().into_iter().filter_map(|(_, it)| if let Argument::Remedy(it) = it { Some(it) } else { None })
    }
}

impl Spell for Text {
    fn spell(&mut self, spelling: &dyn Spelling) {
        for piece in &mut self.0 {
            piece.shown = match &mut piece.argument {
                Some((_, argument)) => argument.spelled(spelling),
                None => spelling.words(&piece.shown),
            };
        }
    }
}

impl Display for Text {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|piece| formatter.write_str(&piece.shown))
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl From<String> for Text {
    fn from(shown: String) -> Self {
        Self(vec![Piece { shown, argument: None }])
    }
}

impl From<&str> for Text {
    fn from(words: &str) -> Self {
        words.to_owned().into()
    }
}

macro_rules! arguments_from {
    ($($source:ty => |$it:ident| $argument:expr,)*) => {
        $(impl From<$source> for Argument {
            fn from($it: $source) -> Self {
                $argument
            }
        })*
    };
}

arguments_from! {
    u64 => |number| Self::Number(number),
    &u64 => |number| Self::Number(*number),
    usize => |number| Self::Number(number as u64),
    Text => |text| Self::Text(text),
    &Text => |text| Self::Text(text.clone()),
    OptionName => |option| Self::Option(option),
    Private => |cause| Self::Private(cause),
    Remedy => |remedy| Self::Remedy(remedy),
    Setting => |setting| Self::Remedy(Remedy::Set(setting)),
    Call => |call| Self::Remedy(Remedy::Run(call)),
    Command => |command| Self::Remedy(Remedy::Run(command.into())),
}

/// What [`text!`] expands to.
#[doc(hidden)]
pub mod expansion {
    use std::{cell::RefCell, fmt};

    use super::{Argument, CommandLine, Piece, Text};

    /// Method lookup tries [`Typed`] first, and so takes only other types for words.
    pub struct Given<'a, T: ?Sized>(pub &'a T);

    pub trait Typed {
        fn argument(self) -> Argument;
    }

    impl<T: Clone + Into<Argument>> Typed for Given<'_, T> {
        fn argument(self) -> Argument {
            self.0.clone().into()
        }
    }

    pub trait Shown {
        fn argument(self) -> Argument;
    }

    impl<T: fmt::Display + ?Sized> Shown for &Given<'_, T> {
        fn argument(self) -> Argument {
            Argument::Words(self.0.to_string())
        }
    }

    /// Formatting goes from left to right, so each argument adds itself when its turn comes.
    #[derive(Default)]
    pub struct Builder(RefCell<Vec<Piece>>);

    impl Builder {
        pub fn argument(&self, name: &'static str, mut argument: Argument) -> impl fmt::Display {
            let piece = Piece { shown: argument.spelled(&CommandLine), argument: Some((name, argument)) };
            fmt::from_fn(move |_| {
                self.0.borrow_mut().push(piece.clone());
                Ok(())
            })
        }

        pub fn write(&self, template: fmt::Arguments<'_>) {
            fmt::write(&mut &*self, template).expect("formatting into memory does not fail");
        }

        pub fn finish(self) -> Text {
            Text(self.0.into_inner())
        }
    }

    impl fmt::Write for &Builder {
        fn write_str(&mut self, words: &str) -> fmt::Result {
            let mut pieces = self.0.borrow_mut();
            match pieces.last_mut() {
                Some(Piece { shown, argument: None }) => shown.push_str(words),
                _ => pieces.push(Piece { shown: words.to_owned(), argument: None }),
            }
            Ok(())
        }
    }
}
