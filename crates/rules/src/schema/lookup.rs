//! Following a path through a schema.

use crate::{DataType, Field, FieldPath, Schema};

impl Schema {
    pub fn type_at(&self, path: &FieldPath) -> Option<&DataType> {
        let (first, rest) = path.segments().split_first()?;
        rest.iter().try_fold(&self.field(first)?.data_type, |data_type, segment| data_type.child(segment))
    }

    /// The types of the structs, arrays and maps that `path` leads through.
    fn containers<'a>(&'a self, path: &'a FieldPath) -> impl Iterator<Item = &'a DataType> {
        let ancestors = (1..path.segments().len()).map(|length| path.segments()[..length].iter().collect());
        ancestors.filter_map(|ancestor: FieldPath| self.type_at(&ancestor))
    }

    /// The field at `path`, or the one whose items are there.
    pub fn field_at(&self, path: &FieldPath) -> Option<&Field> {
        match self.type_at(&path.parent()) {
            Some(DataType::Struct(siblings)) => siblings.field(path.name()),
            Some(_) => self.field_at(&path.parent()),
            None => self.field(path.name()).filter(|_| path.segments().len() == 1),
        }
    }

    /// As [`Self::field_at`], with the rest of the path, which leads into that field's items.
    pub fn field_at_mut(&mut self, path: &FieldPath) -> Option<(&mut Field, FieldPath)> {
        let (first, mut rest) = path.segments().split_first()?;
        let at = self.position(first)?;
        let field = &mut self.fields[at];
        let levels = std::iter::successors(field.data_type.item(), |(_, item)| item.item()).count();
        if rest.len() <= levels {
            return Some((field, rest.iter().collect()));
        }
        let mut inner = &mut field.data_type;
        for _ in 0..levels {
            (inner, rest) = (inner.item_mut()?, &rest[1..]);
        }
        if let DataType::Struct(schema) = inner { schema.field_at_mut(&rest.iter().collect()) } else { None }
    }

    /// Whether `path` leads through an array or a map.
    pub fn is_inside_items(&self, path: &FieldPath) -> bool {
        self.containers(path).any(|container| container.item().is_some())
    }

    pub fn is_inside_map(&self, path: &FieldPath) -> bool {
        self.containers(path).any(|container| matches!(container, DataType::Map { .. }))
    }

    /// The path as this schema spells it, with any `element` and `value` that were left out.
    pub fn resolve(&self, path: &FieldPath) -> Option<FieldPath> {
        let (first, rest) = path.segments().split_first()?;
        let field = self.field(first)?;
        let (mut resolved, mut current) = (FieldPath::of(&field.name), &field.data_type);
        let mut rest = rest.iter().peekable();
        while let Some(&segment) = rest.peek() {
            if let Some((name, item)) = current.item() {
                rest.next_if(|segment| segment.eq_ignore_ascii_case(name));
                (resolved, current) = (resolved.child(name), item);
                continue;
            }
            let DataType::Struct(schema) = current else { return None };
            let field = schema.field(segment)?;
            (resolved, current) = (resolved.child(&field.name), &field.data_type);
            rest.next();
        }
        Some(resolved)
    }

    /// The struct that a field added under `parent` joins, past any arrays and maps.
    pub fn resolve_parent(&self, parent: &FieldPath) -> Option<FieldPath> {
        if parent.is_root() {
            return Some(FieldPath::root());
        }
        let resolved = self.resolve(parent)?;
        Some(self.type_at(&resolved)?.innermost(resolved).0)
    }
}

#[cfg(test)]
mod tests {
    use crate::parse_columns;

    #[test]
    fn paths_resolve_with_or_without_element() {
        let schema = parse_columns("Items ARRAY<STRUCT<Sku: STRING>>").unwrap();
        for path in ["items.sku", "ITEMS.element.sku"] {
            assert_eq!(schema.resolve(&path.parse().unwrap()).unwrap().to_string(), "Items.element.Sku");
        }
        assert_eq!(schema.resolve(&"items.qty".parse().unwrap()), None);
    }
}
