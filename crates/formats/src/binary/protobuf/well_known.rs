//! The messages that stand for one value, and the files that a registry does not list among a schema's references.

use prost_reflect::{FieldDescriptor, MapKey, MessageDescriptor};

use super::Meaning;

/// For a decimal that states no size. A value that does not fit is a violation.
const UNSIZED_DECIMAL: (u32, u32) = (38, 18);

/// Each file's name and content, with only what decides the bytes. `protox` has those of `google/protobuf`.
const BUILT_IN: [(&str, &str); 9] = [
    (
        "confluent/meta.proto",
        r#"package confluent; import "google/protobuf/descriptor.proto";
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }"#,
    ),
    (
        "confluent/type/decimal.proto",
        "package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    ("google/type/date.proto", "package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"),
    (
        "google/type/timeofday.proto",
        "package google.type; message TimeOfDay { int32 hours = 1; int32 minutes = 2; int32 seconds = 3; int32 nanos = 4; }",
    ),
    ("google/type/decimal.proto", "package google.type; message Decimal { string value = 1; }"),
    (
        "google/type/money.proto",
        "package google.type; message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }",
    ),
    ("google/type/latlng.proto", "package google.type; message LatLng { double latitude = 1; double longitude = 2; }"),
    (
        "google/type/fraction.proto",
        "package google.type; message Fraction { int64 numerator = 1; int64 denominator = 2; }",
    ),
    (
        "google/type/interval.proto",
        r#"package google.type; import "google/protobuf/timestamp.proto";
        message Interval { google.protobuf.Timestamp start_time = 1; google.protobuf.Timestamp end_time = 2; }"#,
    ),
];

pub fn source_of(file: &str) -> Option<String> {
    let file = file.replace("confluent/types/", "confluent/type/");
    BUILT_IN.iter().find(|(name, _)| *name == file).map(|(_, source)| format!(r#"syntax = "proto3"; {source}"#))
}

pub(super) fn meaning_of(message: &MessageDescriptor, field: &FieldDescriptor) -> Option<Meaning> {
    let has_one_field = message.fields().len() == 1;
    Some(match (message.package_name(), message.name()) {
        ("google.protobuf", "Timestamp") => Meaning::Timestamp,
        ("google.protobuf", "Duration") => Meaning::Duration,
        ("google.protobuf", "Struct" | "Value" | "ListValue") => Meaning::JsonValue,
        ("google.protobuf", _) if has_one_field && message.parent_file().name().ends_with("wrappers.proto") => {
            Meaning::Wrapper
        }
        ("google.type", "Decimal") if has_one_field => Meaning::Wrapper,
        ("google.type", "Date") => Meaning::Date,
        ("google.type", "TimeOfDay") => Meaning::TimeOfDay,
        ("confluent.type", "Decimal") => {
            let (precision, scale) = match (parameter(field, "precision"), parameter(field, "scale")) {
                (None, None) => UNSIZED_DECIMAL,
                (precision, scale) => (precision.unwrap_or(UNSIZED_DECIMAL.0), scale.unwrap_or(0)),
            };
            Meaning::Decimal { precision, scale }
        }
        _ => return None,
    })
}

fn parameter(field: &FieldDescriptor, name: &str) -> Option<u32> {
    let (extension, options) = (field.parent_pool().get_extension_by_name("confluent.field_meta")?, field.options());
    let meta = options.get_extension(&extension);
    meta.as_message()?.get_field_by_name("params")?.as_map()?.get(&MapKey::String(name.into()))?.as_str()?.parse().ok()
}
