//! A list of [`Detail`]s under two JSON keys: its sentences, which every release reads, and their codes.

use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;
use utoipa::ToSchema;

use super::Detail;

macro_rules! two_keys {
    ($module:ident, $keys:ident, $sentences:tt, $coded:tt) => {
        #[doc = concat!("For `#[serde(flatten, with)]`: the keys `", $sentences, "` and `", $coded, "`.")]
        pub mod $module {
            use super::*;

            #[derive(Serialize, ToSchema)]
            pub struct $keys {
                #[serde(rename = $sentences)]
                sentences: Vec<String>,
                #[serde(rename = $coded)]
                coded: Vec<Detail>,
            }

            pub fn serialize<S: Serializer>(details: &[Detail], serializer: S) -> Result<S::Ok, S::Error> {
                let sentences = details.iter().map(Detail::to_string).collect();
                $keys { sentences, coded: details.to_vec() }.serialize(serializer)
            }

            pub fn deserialize<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<Detail>, D::Error> {
                #[derive(Deserialize)]
                struct Keys {
                    #[serde(default, rename = $sentences)]
                    sentences: Vec<String>,
                    #[serde(default, rename = $coded)]
                    coded: Vec<Value>,
                }
                Keys::deserialize(deserializer).map(|keys| paired(keys.sentences, &keys.coded))
            }
        }
    };
}

two_keys!(details_keys, Details, "details", "coded_details");
two_keys!(effects_keys, Effects, "effects", "coded_effects");

fn paired(sentences: Vec<String>, coded: &[Value]) -> Vec<Detail> {
    let known = |at: usize| Detail::deserialize(coded.get(at)?).ok();
    sentences.into_iter().enumerate().map(|(at, text)| known(at).unwrap_or(Detail::Verbatim { text })).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{json, value};

    use super::*;

    #[test]
    fn details_come_back_as_they_were_stored() {
        let details = [Detail::Rejected { request: Box::new(Detail::Restore { version: 3 }) }];
        let stored = details_keys::serialize(&details, value::Serializer).unwrap();
        assert_eq!(stored["details"], json!(["rejected: restore the data and schema of version 3"]));
        assert_eq!(details_keys::deserialize(stored).unwrap(), details);
    }

    #[test]
    fn another_releases_detail_keeps_its_sentence() {
        for stored in [json!({"effects": ["odd"]}), json!({"effects": ["odd"], "coded_effects": [{"code": "odd"}]})] {
            assert_eq!(effects_keys::deserialize(stored).unwrap(), [Detail::Verbatim { text: "odd".into() }]);
        }
    }
}
