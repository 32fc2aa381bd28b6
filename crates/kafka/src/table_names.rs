//! A table's location with `{topic}`, `{database}` or `{table}` in it.

use std::collections::BTreeMap;

use lakegate::{Result, error};
use xxhash_rust::xxh3::xxh3_64;

const FROM_EVENTS: [&str; 2] = ["{database}", "{table}"];
const TOPIC: &str = "{topic}";
const LONGEST_NAME: usize = 100;

/// Whether the location stands for several tables.
pub fn is_template(location: &str) -> bool {
    location.contains(TOPIC) || needs_events(location)
}

pub(crate) fn needs_events(location: &str) -> bool {
    FROM_EVENTS.iter().any(|placeholder| location.contains(placeholder))
}

/// The topics of each table. Only a location without `{topic}` takes several.
pub(crate) fn topics_by_table(location: &str, topics: Vec<String>) -> Result<BTreeMap<String, Vec<String>>> {
    let mut tables = BTreeMap::<String, Vec<String>>::new();
    for topic in topics {
        let table = for_topic(location, &topic);
        if location.contains(TOPIC)
            && let Some(others) = tables.get(&table)
        {
            return Err(error!(
                InvalidOption,
                "the topics {other} and {topic} would both fill {table}",
                other = others[0],
                topic,
                table
            )
            .with_hint("leave one of them out, and stream it into a table of another name"));
        }
        tables.entry(table).or_default().push(topic);
    }
    Ok(tables)
}

fn for_topic(location: &str, topic: &str) -> String {
    location.replace(TOPIC, &folder_name(topic))
}

pub(crate) fn for_event(location: &str, names: &[String; 2]) -> String {
    let fill =
        |location: String, (placeholder, name): (&&str, &String)| location.replace(placeholder, &folder_name(name));
    FROM_EVENTS.iter().zip(names).fold(location.to_owned(), fill)
}

/// The folder that all its tables are in, with its `/`, and the rest.
pub(crate) fn split(location: &str) -> (&str, &str) {
    let first = FROM_EVENTS.iter().filter_map(|placeholder| location.find(placeholder)).min().unwrap_or(location.len());
    location.split_at(location[..first].rfind('/').map_or(0, |slash| slash + 1))
}

/// One visible folder's name, whatever the data says.
fn folder_name(name: &str) -> String {
    let mut safe: String = name.chars().map(|it| if it.is_alphanumeric() || it == '-' { it } else { '_' }).collect();
    if safe.len() > LONGEST_NAME {
        safe = format!("{}_{:016x}", &safe[..safe.floor_char_boundary(LONGEST_NAME)], xxh3_64(name.as_bytes()));
    }
    if safe.starts_with(char::is_alphanumeric) { safe } else { format!("t{safe}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_from_data_stays_one_visible_folder() {
        let names = ["../..".into(), "_delta_log/{table}".into()];
        assert_eq!(for_event("lake/{database}/{table}", &names), "lake/t_____/t_delta_log__table_");
        assert_eq!(for_topic("ods/{topic}", "shop.订单"), "ods/shop_订单");
        assert!(for_topic("{topic}", &"长".repeat(200)).len() < 128);
        assert_eq!(split("s3://lake/ods/db_{database}/{table}"), ("s3://lake/ods/", "db_{database}/{table}"));
    }

    #[test]
    fn topics_share_a_table_only_if_its_name_has_no_topic() {
        let tables = |location, topics: [&str; 2]| topics_by_table(location, topics.map(String::from).into());
        let error = tables("ods/{topic}", ["a.x", "a_x"]).unwrap_err();
        assert_eq!(error.code(), lakegate::Code::InvalidOption);
        assert!(error.to_string().contains("the topics a.x and a_x would both fill ods/a_x"), "{error}");
        assert_eq!(Vec::from_iter(tables("ods/{topic}", ["a-x", "a.x"]).unwrap().into_keys()), ["ods/a-x", "ods/a_x"]);
        for location in ["ods/all", "ods/{table}"] {
            assert_eq!(tables(location, ["a.x", "a_x"]).unwrap()[location], ["a.x", "a_x"]);
        }
    }
}
