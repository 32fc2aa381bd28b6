//! What lakegate says about records and decisions, as data.
//!
//! Each variant's name is a stable code, and its fields are stored. The review page translates both, so a new variant
//! needs an entry in its catalogue.

/// An enum that shows as an English sentence. In JSON a variant with fields is `{"code": …, "fields": {…}}`, and one
/// of an enum without any is its code.
macro_rules! coded {
    ($(#[$doc:meta])* $name:ident { $($variant:ident => $words:literal,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize, utoipa::ToSchema)]
        #[serde(rename_all = "snake_case")]
        pub enum $name {
            $($variant,)*
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.write_str(match self {
                    $(Self::$variant => $words,)*
                })
            }
        }
    };
    (
        $(#[$doc:meta])*
        $name:ident {
            $($(#[$variant_doc:meta])* $variant:ident { $($field:ident: $type:ty),* } => ($($sentence:tt)+),)*
        }
    ) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[serde(tag = "code", content = "fields", rename_all = "snake_case")]
        pub enum $name {
            $($(#[$variant_doc])* $variant { $($field: $type),* },)*
        }

        /// Neither key is required, since a reason that an earlier release stored has none.
        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                let object = utoipa::openapi::ObjectBuilder::new;
                object().property("code", String::schema()).property("fields", object()).into()
            }
        }

        impl utoipa::ToSchema for $name {}

        impl std::fmt::Display for $name {
            #[allow(unused_variables)]
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self {
                    $(Self::$variant { $($field),* } => write!(out, $($sentence)+),)*
                }
            }
        }
    };
}

mod detail;
mod lists;
mod reason;

pub use detail::{Detail, QueryImpact, RepairOutcome, ValueCount, value_counts};
pub use lists::{details_keys, effects_keys};
pub use reason::{Ambiguity, JsonProblem, QuoteProblem, ReadAdvice, Reason, StatedReason};
