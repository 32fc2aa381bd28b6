//! Reading a value that no column is ready for, to learn its shape.

use lakegate_rules::{ELEMENT, Evidence, FieldPath, NameRules, Shape, ValueRules, fold};

use super::{column::SourceType, cursor::ValueCursor};
use crate::{
    json_text::{Parsed, ReadError},
    value::Container,
};

struct Observer<'c, C> {
    cursor: &'c mut C,
    rules: ValueRules,
    path: Vec<String>,
    duplicate: Option<FieldPath>,
}

pub struct Observed {
    pub shape: Shape,
    /// The first key that its object has twice, relative to the value.
    pub duplicate: Option<FieldPath>,
}

pub fn observe<'t>(
    cursor: &mut impl ValueCursor<'t>,
    names: &NameRules,
    rules: ValueRules,
    depth: usize,
) -> Parsed<Observed> {
    let mut observer = Observer { cursor, rules, path: Vec::new(), duplicate: None };
    let mut shape = Shape::default();
    observer.value(&mut shape, names, depth)?;
    Ok(Observed { shape, duplicate: observer.duplicate })
}

impl<'t, C: ValueCursor<'t>> Observer<'_, C> {
    fn value(&mut self, shape: &mut Shape, names: &NameRules, depth: usize) -> Parsed<()> {
        match self.cursor.peek_container() {
            Some(_) if depth == 0 => Err(ReadError::TooDeep),
            Some(Container::Object) => self.object(shape, names, depth - 1),
            Some(Container::List) => self.array(shape.item_mut(), &names.for_items(ELEMENT), depth - 1),
            None if self.cursor.eat_null() => Ok(()),
            None => {
                let stated = self.cursor.stated();
                self.cursor.scalar(SourceType::Json, |value, _, _| {
                    shape.scalars = shape.scalars.with(stated.unwrap_or_else(|| Evidence::of(value, self.rules.zone)));
                })
            }
        }
    }

    fn array(&mut self, item: &mut Shape, names: &NameRules, depth: usize) -> Parsed<()> {
        self.path.push(ELEMENT.to_owned());
        let mut more = self.cursor.open(Container::List);
        while more {
            self.value(item, names, depth)?;
            more = self.cursor.more(Container::List)?;
        }
        self.path.pop();
        Ok(())
    }

    fn object(&mut self, shape: &mut Shape, names: &NameRules, depth: usize) -> Parsed<()> {
        shape.fields.get_or_insert_default();
        let mut seen = foldhash::HashSet::default();
        let mut more = self.cursor.open(Container::Object);
        while more {
            let key = self.cursor.key()?;
            if key.contains('\0') {
                return Err(ReadError::NulInName);
            }
            match names.column_for(&key) {
                Some(name) if seen.insert(fold(name).into_owned()) => {
                    self.path.push(name.to_owned());
                    self.value(shape.field_mut(name), names.below(name), depth)?;
                    self.path.pop();
                }
                name => {
                    if self.duplicate.is_none() {
                        self.duplicate = name.map(|name| self.path.iter().map(String::as_str).chain([name]).collect());
                    }
                    self.cursor.skip(depth)?;
                }
            }
            more = self.cursor.more(Container::Object)?;
        }
        Ok(())
    }
}
