//! Where a column is, and where one of its values is.

use std::{fmt::Write, sync::Arc};

use lakegate_rules::{FieldPath, Shape, quote_name, take_name};

/// A path that knows which of its segments lead into arrays and maps.
#[derive(Debug, Clone, Default)]
pub struct Location {
    pub path: Arc<FieldPath>,
    /// One bit for each segment. A schema is at most 40 deep.
    items: u64,
}

/// One step toward a single value: the keys of `_rescued_data` are made of these.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PathStep {
    Field(String),
    Index(usize),
    Key(String),
}

impl Location {
    pub fn field(&self, name: &str) -> Self {
        Self { path: Arc::new(self.path.child(name)), items: self.items }
    }

    pub fn item(&self, segment: &str) -> Self {
        Self { items: self.items | 1u64.unbounded_shl(self.path.segments().len() as u32), ..self.field(segment) }
    }

    fn segments(&self) -> impl Iterator<Item = (&str, bool)> {
        let is_item = |position: usize| self.items.unbounded_shr(position as u32) & 1 == 1;
        self.path.segments().iter().enumerate().map(move |(position, name)| (name.as_str(), is_item(position)))
    }

    /// This route's place in `root`, made if it is not there.
    pub fn in_shape<'s>(&self, root: &'s mut Shape) -> &'s mut Shape {
        self.segments()
            .fold(root, |shape, (name, is_item)| if is_item { shape.item_mut() } else { shape.field_mut(name) })
    }

    /// Names one value, such as `items[1].qty` or `prices["eur"]`, given its place in each array and map.
    pub fn value_key(&self, item_steps: &[PathStep]) -> String {
        let (mut key, mut item_steps) = (String::new(), item_steps.iter());
        for (name, is_item) in self.segments() {
            let dot = if key.is_empty() { "" } else { "." };
            let _ = match is_item.then(|| item_steps.next()).flatten() {
                Some(PathStep::Index(index)) => write!(key, "[{index}]"),
                Some(PathStep::Key(text)) => write!(key, "[{}]", serde_json::Value::from(text.as_str())),
                _ => write!(key, "{dot}{}", quote_name(name)),
            };
        }
        key
    }
}

/// Reads a key of `_rescued_data` back into its steps.
pub fn parse_value_key(key: &str) -> Option<Vec<PathStep>> {
    let (mut steps, mut rest) = (Vec::new(), key);
    while !rest.is_empty() {
        if let Some(inside) = rest.strip_prefix('[') {
            let mut values = serde_json::Deserializer::from_str(inside).into_iter::<serde_json::Value>();
            steps.push(match values.next()?.ok()? {
                serde_json::Value::String(text) => PathStep::Key(text),
                index => PathStep::Index(index.as_u64()?.try_into().ok()?),
            });
            rest = inside[values.byte_offset()..].strip_prefix(']')?;
        } else {
            let (name, after) = take_name(if steps.is_empty() { rest } else { rest.strip_prefix('.')? }, &['.', '['])?;
            steps.push(PathStep::Field(name));
            rest = after;
        }
    }
    Some(steps)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_values_key_reads_back() {
        let location = Location::default().field("a.b").item("element").field("m").item("value").field("x[0]");
        let key = location.value_key(&[PathStep::Index(12), PathStep::Key("k\"]".into())]);
        assert_eq!(key, r#"`a.b`[12].m["k\"]"].`x[0]`"#);
        let field = |name: &str| PathStep::Field(name.into());
        let expected = [field("a.b"), PathStep::Index(12), field("m"), PathStep::Key("k\"]".into()), field("x[0]")];
        assert_eq!(parse_value_key(&key).unwrap(), expected);
    }
}
