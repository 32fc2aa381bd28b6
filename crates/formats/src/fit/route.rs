//! Where a column is, and where one of its values is.

use std::{fmt::Write, sync::Arc};

use lakegate_rules::{FieldPath, Shape, quote_name, take_name};

/// A path that knows which of its segments lead into arrays and maps.
#[derive(Debug, Clone, Default)]
pub struct Route {
    pub path: Arc<FieldPath>,
    /// One bit for each segment. A schema is at most 40 deep.
    items: u64,
}

/// One step toward a single value: the keys of `_rescued_data` are made of these.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    Field(String),
    Index(usize),
    Key(String),
}

impl Route {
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
    pub fn value_key(&self, places: &[Step]) -> String {
        let (mut key, mut places) = (String::new(), places.iter());
        for (name, is_item) in self.segments() {
            let dot = if key.is_empty() { "" } else { "." };
            let _ = match is_item.then(|| places.next()).flatten() {
                Some(Step::Index(index)) => write!(key, "[{index}]"),
                Some(Step::Key(text)) => write!(key, "[{}]", serde_json::Value::from(text.as_str())),
                _ => write!(key, "{dot}{}", quote_name(name)),
            };
        }
        key
    }
}

/// Reads a key of `_rescued_data` back into its steps.
pub fn parse_value_key(key: &str) -> Option<Vec<Step>> {
    let (mut steps, mut rest) = (Vec::new(), key);
    while !rest.is_empty() {
        if let Some(inside) = rest.strip_prefix('[') {
            let mut values = serde_json::Deserializer::from_str(inside).into_iter::<serde_json::Value>();
            steps.push(match values.next()?.ok()? {
                serde_json::Value::String(text) => Step::Key(text),
                index => Step::Index(index.as_u64()?.try_into().ok()?),
            });
            rest = inside[values.byte_offset()..].strip_prefix(']')?;
        } else {
            let (name, after) = take_name(if steps.is_empty() { rest } else { rest.strip_prefix('.')? }, &['.', '['])?;
            steps.push(Step::Field(name));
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
        let route = Route::default().field("a.b").item("element").field("m").item("value").field("x[0]");
        let key = route.value_key(&[Step::Index(12), Step::Key("k\"]".into())]);
        assert_eq!(key, r#"`a.b`[12].m["k\"]"].`x[0]`"#);
        let field = |name: &str| Step::Field(name.into());
        let expected = [field("a.b"), Step::Index(12), field("m"), Step::Key("k\"]".into()), field("x[0]")];
        assert_eq!(parse_value_key(&key).unwrap(), expected);
    }
}
