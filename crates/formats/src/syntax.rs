//! The decoders that a stored input can name. A new format is a variant here, with its arm in [`Syntax::decoder`].

use serde::{Deserialize, Serialize};

use crate::{
    BatchBuilder, DecodeError, Decoder, JsonForm,
    binary::{BinarySyntax, Schemaless},
    changes::ChangeSyntax,
    csv::CsvSyntax,
    kafka::KafkaJson,
};

/// How an input's records are read, the first time and in a replay. Arrow rows are quarantined as JSON lines.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Syntax {
    Json(JsonForm),
    Csv(CsvSyntax),
    Changes(ChangeSyntax),
    Binary(BinarySyntax),
    Schemaless(Schemaless),
}

impl Syntax {
    /// A record as people can read and correct it.
    pub fn shown(&self, record: &[u8]) -> String {
        let json = if let Self::Binary(binary) = self { binary.json(record) } else { None };
        json.unwrap_or_else(|| crate::escape_invalid(record).into_owned())
    }

    pub fn is_text(&self) -> bool {
        !matches!(self, Self::Binary(_) | Self::Schemaless(_))
    }

    fn decoder(&self, is_from_kafka: bool) -> &dyn Decoder {
        match self {
            Self::Json(_) if is_from_kafka => &KafkaJson,
            Self::Json(form) => form,
            Self::Csv(csv) => csv,
            Self::Changes(changes) => changes,
            Self::Binary(binary) => binary,
            Self::Schemaless(schemaless) => schemaless,
        }
    }
}

impl Decoder for Syntax {
    fn decode(&self, from: usize, out: &mut BatchBuilder<'_>) -> Result<usize, DecodeError> {
        self.decoder(out.input.kafka.is_some()).decode(from, out)
    }

    fn line_end(&self) -> u8 {
        self.decoder(false).line_end()
    }
}
