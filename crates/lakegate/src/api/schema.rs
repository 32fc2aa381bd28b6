//! Requests for serde and for OpenAPI, both from their own lists of options.

use utoipa::openapi::{
    RefOr,
    schema::{AdditionalProperties, ArrayBuilder, ObjectBuilder, OneOfBuilder, Schema, Type},
};

use super::request::{Key, Takes};

impl Key {
    /// The JSON Schema of its value.
    pub fn schema(&self) -> RefOr<Schema> {
        let of = |kind: Type| ObjectBuilder::new().schema_type(kind);
        let texts = || OneOfBuilder::new().item(of(Type::String)).item(ArrayBuilder::new().items(of(Type::String)));
        let description = Some(self.description);
        match self.takes {
            Takes::Switch => of(Type::Boolean).description(description).into(),
            Takes::Count => of(Type::Integer).minimum(Some(0)).description(description).into(),
            Takes::Text => of(Type::String).description(description).into(),
            Takes::OneOf(words) => {
                of(Type::String).enum_values(Some(words.iter().copied())).description(description).into()
            }
            Takes::Texts => texts().description(description).into(),
            Takes::Pairs => texts().item(of(Type::Object)).description(description).into(),
        }
    }
}

/// The JSON Schema of an object that has these options and no others.
pub fn object_schema(keys: &[Key]) -> RefOr<Schema> {
    let closed = ObjectBuilder::new().additional_properties(Some(AdditionalProperties::FreeForm(false)));
    keys.iter().fold(closed, |object, key| object.property(key.name, key.schema())).into()
}

macro_rules! serde_and_schema {
    ($($request:ty),+) => {$(
        impl<'de> serde::Deserialize<'de> for $request {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                let options = serde::Deserialize::deserialize(deserializer)?;
                $crate::api::request::Request::from_options(&options).map_err(serde::de::Error::custom)
            }
        }

        impl utoipa::PartialSchema for $request {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                $crate::api::schema::object_schema(&<Self as $crate::api::request::Request>::keys())
            }
        }

        impl utoipa::ToSchema for $request {}
    )+};
}

pub(super) use serde_and_schema;
