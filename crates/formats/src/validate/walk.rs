//! Leading one record's values into their columns.

use std::borrow::Cow;

use foldhash::HashSet;
use lakegate_rules::{
    Fault, FieldPath, NameRules, RESCUED_COLUMN, Reason, Scalar, Shape, TypeSource, ViolationKind, fold,
};

use super::{
    Column, ColumnKind, FolderField, Location, PathStep, RawInput, Restriction, Validator,
    column::SourceType,
    cursor::{FastOutcome, ValueCursor},
    fault, fill_from_folders,
    ignored::{json_without_ignored, skip_ignored},
    observe::{Observed, observe},
};
use crate::{
    json_text::{Parsed, ReadError},
    value::Container,
};

const KEYS_TRIED: usize = 4;

pub struct Walker<'w, 'a, C> {
    pub cursor: C,
    pub validator: &'w mut Validator<'a>,
    pub folders: &'w [FolderField<'a>],
    /// Array elements and map entries.
    pub items: usize,
    /// The columns that a key with the exact spelling takes from an earlier key, by their object's start and index.
    pub reserved: Option<HashSet<(usize, usize)>>,
}

/// The folded names of one object's keys that have no column.
type UnknownNames = Option<HashSet<String>>;

impl<'t, C: ValueCursor<'t>> Walker<'_, '_, C> {
    /// Reads the object at the cursor as row `row` of `parent`. `depth` more containers may open, this one included.
    pub fn object(&mut self, parent: &mut Column, row: usize, depth: usize) -> Parsed<()> {
        let depth = depth.checked_sub(1).ok_or(ReadError::TooDeep)?;
        let (start, mut unknown_names) = (self.cursor.position(), None);
        let (mut previous, mut expected) = (None::<usize>, parent.first);
        let mut more = self.cursor.open(Container::Object);
        while more {
            let index =
                if parent.children.get(expected).is_some_and(|it| it.buffer.len <= row && self.cursor.eat_key(it)) {
                    Some(expected)
                } else if let Some(index) = self.eat_later_key(parent, row, previous) {
                    Some(index)
                } else {
                    let found = self.look_up(parent, row, start, &mut unknown_names, depth)?;
                    found.inspect(|&index| parent.expect_after(previous, index))
                };
            if let Some(index) = index {
                let column = &mut parent.children[index];
                (previous, expected, column.present) = (Some(index), column.next, true);
                column.buffer.pad_to(row);
                self.value(column, depth)?;
            }
            more = self.cursor.more(Container::Object)?;
        }
        if !self.folders.is_empty() && parent.location.path.is_root() {
            let is_named = |name: &str| unknown_names.as_ref().is_some_and(|names| names.contains(name));
            fill_from_folders(self.folders, parent, row, self.validator, &is_named);
        }
        self.validator.check_required(parent, row);
        Ok(())
    }

    /// Most keys that were not expected follow a few fields that the record leaves out.
    #[inline(always)]
    fn eat_later_key(&mut self, parent: &mut Column, row: usize, previous: Option<usize>) -> Option<usize> {
        let first = previous.map_or(0, |index| index + 1);
        let mut later = parent.children.get(first..)?.iter().take(KEYS_TRIED);
        let passed = later.position(|column| column.buffer.len <= row && self.cursor.eat_key(column))?;
        parent.expect_after(previous, first);
        Some(first + passed)
    }

    /// Reads a key that was not the expected one. If it fills no column, its value is dealt with too.
    fn look_up(
        &mut self,
        parent: &mut Column,
        row: usize,
        object_start: usize,
        unknown_names: &mut UnknownNames,
        depth: usize,
    ) -> Parsed<Option<usize>> {
        let key = self.cursor.key()?;
        let exact = parent.by_key.get(key.as_ref()).copied();
        if exact.is_some_and(|index| parent.children[index].buffer.len <= row) {
            return Ok(exact);
        } else if self.validator.is_unmasked {
            return Err(ReadError::Unmasked);
        }
        let Some(name) = parent.names.column_for(&key) else {
            return skip_ignored(&mut self.cursor, &parent.location, &key, self.validator, depth).map(|()| None);
        };
        match exact.or_else(|| parent.position(name)) {
            Some(index) => {
                let column = &mut parent.children[index];
                // A name with no column has no spelling of its own yet, so the record's is used.
                if let (ColumnKind::Untyped(known), true) = (&column.kind, column.buffer.len <= row) {
                    column.buffer.pad_to(row + 1);
                    self.unknown_field(&parent.location.field(name), &column.names, column.in_map, Some(known), depth)?;
                    return Ok(None);
                }
                if column.buffer.len <= row
                    && !self.reserved.as_ref().is_some_and(|it| it.contains(&(object_start, index)))
                {
                    return Ok(Some(index));
                }
                if matches!(column.kind, ColumnKind::Untyped(_)) {
                    self.validator.duplicate_without_column();
                } else if exact.is_some() {
                    self.reserved.get_or_insert_default().insert((object_start, index));
                }
            }
            None if key.contains('\0') => return Err(ReadError::NulInName),
            None if unknown_names.get_or_insert_default().insert(fold(name).into_owned()) => {
                let location = parent.location.field(name);
                if parent.location.path.is_root() && fold(name) == RESCUED_COLUMN {
                    self.rescued_earlier(&location, false, depth)?;
                } else {
                    self.unknown_field(&location, parent.names.below(name), parent.in_map, None, depth)?;
                }
                return Ok(None);
            }
            None => self.validator.duplicate_without_column(),
        }
        let location = parent.location.field(&key);
        let json = json_without_ignored(&mut self.cursor, &location, parent.names.below(name), self.validator, depth)?;
        self.validator.duplicate(&location, RawInput::Json(&json));
        Ok(None)
    }

    #[inline(always)]
    fn value(&mut self, column: &mut Column, depth: usize) -> Parsed<()> {
        match self.cursor.try_fast_path(column, &self.validator.rules)? {
            FastOutcome::Stored => {}
            FastOutcome::Null => self.validator.null(column),
            FastOutcome::Struct => return self.nested(column, depth),
            FastOutcome::List => return self.list(column, depth),
            FastOutcome::NotTaken => return self.slow_path(column, depth),
        }
        Ok(())
    }

    fn nested(&mut self, column: &mut Column, depth: usize) -> Parsed<()> {
        column.buffer.len += 1;
        self.object(column, column.buffer.len - 1, depth)
    }

    fn list(&mut self, column: &mut Column, depth: usize) -> Parsed<()> {
        let depth = depth.checked_sub(1).ok_or(ReadError::TooDeep)?;
        let item = &mut column.children[0];
        if self.cursor.open(Container::List) {
            self.validator.item_steps.push(PathStep::Index(0));
            loop {
                self.value(item, depth)?;
                self.items += usize::from(!item.children.is_empty());
                if !self.cursor.more(Container::List)? {
                    break;
                }
                if let Some(PathStep::Index(index)) = self.validator.item_steps.last_mut() {
                    *index += 1;
                }
            }
            self.validator.item_steps.pop();
        }
        column.buffer.push_end(item.buffer.len);
        Ok(())
    }

    fn map(&mut self, column: &mut Column, depth: usize) -> Parsed<()> {
        let depth = depth.checked_sub(1).ok_or(ReadError::TooDeep)?;
        let [keys, values] = &mut column.children[..] else { unreachable!("a map is compiled with keys and values") };
        let mut seen = HashSet::default();
        let mut more = self.cursor.open(Container::Object);
        while more {
            let (key_type, key) = (self.cursor.key_type(keys.source_type), self.cursor.key()?);
            self.validator.item_steps.push(PathStep::Key(key.to_string()));
            match self.validator.map_key(keys, &key, key_type) {
                _ if column.names.column_for(&key).is_none() => {
                    skip_ignored(&mut self.cursor, &column.location, &key, self.validator, depth)?;
                }
                Some(stored) if seen.insert(stored.identity()) => {
                    keys.buffer.push(&stored);
                    self.value(values, depth)?;
                    self.items += usize::from(!values.children.is_empty());
                }
                Some(_) => {
                    let json = self.kept(values, depth)?;
                    self.validator.duplicate(&values.location, RawInput::Json(&json));
                }
                None => {
                    let reason = Reason::InvalidMapKey {};
                    let fault = fault(ViolationKind::TypeMismatch, &column.location, reason, RawInput::Cell(&key));
                    let json = self.kept(values, depth)?;
                    self.validator.rescue_or_quarantine(&values.location, fault, RawInput::Json(&json));
                }
            }
            self.validator.item_steps.pop();
            more = self.cursor.more(Container::Object)?;
        }
        column.buffer.push_end(keys.buffer.len);
        Ok(())
    }

    #[inline(never)]
    fn slow_path(&mut self, column: &mut Column, depth: usize) -> Parsed<()> {
        let (first, start) = (self.cursor.peek_container(), self.cursor.clone());
        let has_no_mask = || matches!(column.kind, ColumnKind::Scalar(_)) && column.mask.is_none();
        if self.validator.is_unmasked && !(first.is_none() && has_no_mask() && column.restriction == Restriction::None)
        {
            return Err(ReadError::Unmasked);
        }
        match (&column.restriction, &column.kind) {
            (Restriction::RescuedData, _) => {
                column.buffer.push_null();
                return self.rescued_earlier(&column.location, true, depth);
            }
            // Typed input declares no type for a list that is always empty.
            (Restriction::Undeclared, _)
                if self.validator.input_is_typed()
                    && observe(&mut self.cursor.clone(), &column.names, self.validator.rules, depth)?
                        .shape
                        .is_untyped() => {}
            (Restriction::UnusedHint | Restriction::PastColumnLimit | Restriction::Undeclared, _) => {
                let json = self.kept(column, depth)?;
                if !self.validator.passes_restriction(column, RawInput::Json(&json)) {
                    return Ok(());
                }
                self.cursor = start;
            }
            (_, ColumnKind::Untyped(known)) => {
                column.buffer.push_null();
                let is_known = |container: &Container| match container {
                    Container::Object => known.fields.is_some(),
                    Container::List => known.item.is_some(),
                };
                let mut ahead = self.cursor.clone();
                if !self.validator.input_is_typed() && first.filter(is_known).is_some_and(|it| !ahead.open(it)) {
                    self.cursor = ahead;
                    return if depth == 0 { Err(ReadError::TooDeep) } else { Ok(()) };
                }
                return self.unknown_field(&column.location, &column.names, column.in_map, Some(known), depth);
            }
            _ => {}
        }
        let open = !matches!(column.restriction, Restriction::Mismatched(_));
        match (first, &column.kind) {
            (Some(Container::Object), ColumnKind::Struct) if open => self.nested(column, depth)?,
            (Some(Container::Object), ColumnKind::Map) if open => self.map(column, depth)?,
            (Some(Container::List), ColumnKind::List) if open => self.list(column, depth)?,
            (Some(_), _) => {
                // A record quarantined while this field had no type stays so, whatever type later records give it.
                if column.type_source == TypeSource::Values
                    && !self.validator.rules.is_lenient()
                    && let Ok(Observed { duplicate: Some(inner), .. }) =
                        observe(&mut self.cursor.clone(), &column.names, self.validator.rules, depth)
                {
                    self.validator.quarantine(duplicate_inside(&column.location, &inner));
                }
                let json = self.kept(column, depth)?;
                self.validator.container(column, RawInput::Json(&json));
            }
            (None, _) if self.cursor.eat_null() => self.validator.null(column),
            (None, _) => {
                let (labelled, stated) = (column.source_type, self.cursor.stated());
                self.cursor
                    .scalar(labelled, |value, source, raw| self.validator.scalar(column, value, source, stated, raw))?;
            }
        }
        Ok(())
    }

    fn kept(&mut self, column: &Column, depth: usize) -> Parsed<Cow<'t, str>> {
        json_without_ignored(&mut self.cursor, &column.location, &column.names, self.validator, depth)
    }

    fn rescued_earlier(&mut self, location: &Location, has_column: bool, depth: usize) -> Parsed<()> {
        let reject = |validator: &mut Validator<'_>, raw: RawInput<'_>| {
            validator.rescue_or_quarantine(
                location,
                fault(ViolationKind::TypeMismatch, location, Reason::ExpectedType { expected: "string".into() }, raw),
                raw,
            );
        };
        if self.cursor.peek_container().is_some() {
            reject(self.validator, RawInput::Json(&self.cursor.json(depth)?));
        } else if !self.cursor.eat_null() {
            self.cursor.scalar(SourceType::Json, |value, _, raw| match value {
                Scalar::Text(text) => self.validator.rescued_earlier(location, text, has_column),
                _ => reject(self.validator, raw),
            })?;
        }
        Ok(())
    }

    /// Reads the value of a field that has no column. `known` is the untyped shape that it has shown before.
    fn unknown_field(
        &mut self,
        location: &Location,
        names: &NameRules,
        in_map: bool,
        known: Option<&Shape>,
        depth: usize,
    ) -> Parsed<()> {
        let mut again = self.cursor.clone();
        let observed = observe(&mut self.cursor, names, self.validator.rules, depth);
        // A later record can make this field a string, which takes any key.
        self.validator.provisional |= matches!(observed, Err(ReadError::NulInName));
        let Observed { shape, duplicate } = observed?;
        let mut duplicate = duplicate.map(|inner| {
            self.validator.duplicate_without_column();
            duplicate_inside(location, &inner)
        });
        if let Some(fault) = duplicate.take_if(|_| !self.validator.rules.is_lenient()) {
            self.validator.quarantine(fault);
        }
        if shape.is_untyped() && !(shape.has_containers() && self.validator.declares_type(location)) {
            // It gets no column, though the second of two keys, or an ignored one, may have a value.
            if duplicate.is_some() || !names.is_empty() {
                let json = json_without_ignored(&mut again, location, names, self.validator, depth)?;
                duplicate
                    .into_iter()
                    .for_each(|fault| self.validator.rescue_or_quarantine(location, fault, RawInput::Json(&json)));
            }
            if !known.is_some_and(|known| known.covers(&shape)) {
                self.validator.untyped(location, shape);
            }
        } else if let Err(kind) = self.validator.new_field(location, in_map, shape) {
            self.no_column(&mut again, kind, location, names, depth)?;
        }
        Ok(())
    }

    /// Rejects a value whole, or leaf by leaf where the column limit or an ignored path inside it asks for that.
    fn no_column(
        &mut self,
        cursor: &mut C,
        kind: ViolationKind,
        location: &Location,
        names: &NameRules,
        depth: usize,
    ) -> Parsed<()> {
        if cursor.peek_container() != Some(Container::Object)
            || (kind != ViolationKind::ColumnLimit && names.is_empty())
        {
            let json = json_without_ignored(cursor, location, names, self.validator, depth)?;
            if json != "null" {
                self.validator.no_column(kind, location, RawInput::Json(&json));
            }
            return Ok(());
        }
        let mut more = cursor.open(Container::Object);
        while more {
            let key = cursor.key()?;
            match names.column_for(&key) {
                Some(name) => self.no_column(cursor, kind, &location.field(name), names.below(name), depth)?,
                None => skip_ignored(cursor, location, &key, self.validator, depth)?,
            }
            more = cursor.more(Container::Object)?;
        }
        Ok(())
    }
}

fn duplicate_inside(location: &Location, inner: &FieldPath) -> Fault {
    let path = location.path.segments().iter().chain(inner.segments()).collect();
    Fault::new(ViolationKind::DuplicateKey, Some(std::sync::Arc::new(path)), Reason::DuplicateKey {}, "")
}
