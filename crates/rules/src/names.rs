//! Input names that a policy leaves out or sends to another column.

use foldhash::HashMap;

use crate::{DataType, Field, FieldPath, Policy, Schema, fold};

/// The rules for the keys of one object, and for what is below them.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct NameRules {
    ignored: bool,
    alias_of: Option<String>,
    children: HashMap<String, NameRules>,
}

impl NameRules {
    /// `without` is left out as well as what the policy ignores.
    pub fn new(policy: &Policy, without: &[FieldPath]) -> Self {
        let mut rules = Self::default();
        for path in policy.ignore.iter().chain(without) {
            rules.entry(path).ignored = true;
        }
        for alias in &policy.aliases {
            rules.entry(&alias.from).alias_of = Some(alias.to.name().to_owned());
        }
        rules
    }

    fn entry(&mut self, path: &FieldPath) -> &mut Self {
        path.segments().iter().fold(self, |rules, name| rules.children.entry(fold(name).into_owned()).or_default())
    }

    pub fn is_empty(&self) -> bool {
        self.children.is_empty()
    }

    /// The column that `key` fills, or none if it is left out.
    pub fn column_for<'a>(&'a self, key: &'a str) -> Option<&'a str> {
        let Some(rule) = self.find(key) else { return Some(key) };
        let column = rule.alias_of.as_deref().unwrap_or(key);
        (!rule.ignored && self.find(column).is_none_or(|target| !target.ignored)).then_some(column)
    }

    fn find(&self, name: &str) -> Option<&Self> {
        if self.is_empty() { None } else { self.children.get(fold(name).as_ref()) }
    }

    /// The rules below the column `name`.
    pub fn below(&self, name: &str) -> &Self {
        static NONE: std::sync::LazyLock<NameRules> = std::sync::LazyLock::new(NameRules::default);
        self.find(name).unwrap_or(&NONE)
    }

    /// The rules for an array's elements or a map's values, whose `segment` a path may leave out.
    pub fn for_items(&self, segment: &str) -> Self {
        let mut rules = self.clone();
        if let Some(named) = rules.children.get(segment).filter(|named| !named.is_empty()).cloned() {
            rules.children.extend(named.children);
        }
        rules
    }

    /// A writer's schema in the table's names.
    pub fn translate(&self, schema: &Schema) -> Schema {
        let mut translated = Schema::default();
        for field in &schema.fields {
            let Some(name) = self.column_for(&field.name) else { continue };
            let Some(data_type) = self.below(name).translate_type(&field.data_type) else { continue };
            translated.fields.push(Field { name: name.to_owned(), data_type, ..field.clone() });
        }
        // Of two names for one column the first stays, and a record with both has a duplicate key.
        let mut seen = foldhash::HashSet::default();
        translated.fields.retain(|field| seen.insert(fold(&field.name).into_owned()));
        translated
    }

    fn translate_type(&self, data_type: &DataType) -> Option<DataType> {
        if let DataType::Struct(schema) = data_type {
            return Some(self.translate(schema)).filter(|schema| !schema.fields.is_empty()).map(DataType::Struct);
        }
        let mut translated = data_type.clone();
        if let Some((segment, item)) = data_type.item() {
            *translated.item_mut()? = self.for_items(segment).translate_type(item)?;
        }
        Some(translated)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parse_columns;

    #[test]
    fn ignored_and_aliased_names_are_found_at_any_depth() {
        let properties =
            [("lakegate.ignore", "SSN, items.cost, items.element.tax"), ("lakegate.aliases", "uid=user_id")];
        let policy = Policy::from_properties(&properties.map(|(k, v)| (k.into(), v.into())).into()).unwrap();
        let sent = parse_columns("UID INT, ssn STRING, items ARRAY<STRUCT<sku: STRING, cost: INT, tax: INT>>").unwrap();
        let expected = parse_columns("user_id INT, items ARRAY<STRUCT<sku: STRING>>").unwrap();
        assert_eq!(NameRules::new(&policy, &[]).translate(&sent), expected);
    }
}
