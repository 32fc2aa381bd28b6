//! The settings whose values come from a fixed list.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::ValueError;

/// The candidate that `given` most likely misspells, ignoring case. It is empty only if there are no candidates.
pub fn nearest<'a>(given: &str, candidates: impl IntoIterator<Item = &'a str>) -> &'a str {
    let given = given.to_lowercase();
    let likeness = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        // Edit distance alone would prefer a short wrong name to a long one that was cut off.
        let cut_off = given.len() > 2 && (candidate.starts_with(&given) || candidate.ends_with(&given));
        strsim::normalized_damerau_levenshtein(&given, &candidate)
            + strsim::jaro_winkler(&given, &candidate) / 2.0
            + if cut_off { 0.5 } else { 0.0 }
    };
    let scored = candidates.into_iter().map(|candidate| (likeness(candidate), candidate));
    scored.reduce(|best, next| if next.0 > best.0 { next } else { best }).map_or("", |(_, candidate)| candidate)
}

/// The position of `text` among `names`, ignoring case.
pub(super) fn choose(text: &str, names: &[&str]) -> Result<usize, ValueError> {
    names.iter().position(|name| name.eq_ignore_ascii_case(text.trim())).ok_or_else(|| {
        let nearest = nearest(text.trim(), names.iter().copied());
        ValueError::new(text, format!("did you mean {nearest}? The choices are {}", names.join(", ")))
    })
}

pub(super) fn parse_bool(text: &str) -> Result<bool, ValueError> {
    choose(text, &["true", "false"])
        .map(|position| position == 0)
        .map_err(|_| ValueError::new(text, "use true or false"))
}

macro_rules! choices {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $text:tt),+ }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema)]
        pub enum $name {
            $(#[serde(rename = $text)] $variant),+
        }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text),+
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
                out.pad(self.as_str())
            }
        }

        impl FromStr for $name {
            type Err = ValueError;

            fn from_str(text: &str) -> Result<Self, ValueError> {
                choose(text, &[$($text),+]).map(|position| Self::ALL[position])
            }
        }
    };
}

choices! {
    /// Who may change the schema, ordered from the loosest to the tightest.
    Evolution { Auto = "auto", Manual = "manual", Ddl = "ddl", Review = "review", Frozen = "frozen" }
}
choices! {
    /// Whether an invalid value is a violation or is rescued.
    Validation { Strict = "strict", Lenient = "lenient" }
}
choices! {
    /// Whether the good records of a write are committed when others are violations.
    OnViolation { Fail = "fail", Quarantine = "quarantine" }
}
choices! {
    /// A warehouse layer, which presets the policy.
    Layer { Ods = "ods", Dwd = "dwd", Dws = "dws", Ads = "ads" }
}
choices! {
    /// A deployment stage, which presets what the layer leaves open.
    Environment { Dev = "dev", Test = "test", Prod = "prod" }
}
choices! {
    /// What a number in a timestamp column counts since 1970.
    EpochUnit { Seconds = "s", Millis = "ms", Micros = "us" }
}

impl Layer {
    /// The layer that a database's name starts with, as `ods` and `ods_shop` do.
    pub fn of_database(name: &str) -> Option<Self> {
        name.split(['_', '-']).next()?.parse().ok()
    }
}

impl Evolution {
    /// Whether loosening the policy takes a second person's approval.
    pub fn is_guarded(self) -> bool {
        self >= Self::Review
    }
}
