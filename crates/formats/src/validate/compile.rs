//! Building the column tree for one draft and one writer's schema.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use lakegate_rules::{
    DataType, Draft, DraftField, DraftScalar, DraftType, Evidence, NameRules, RESCUED_COLUMN, Schema, TypeSource, fold,
};

use super::{
    BY_VALUE_KEY, Column, ColumnKind, Declared, FastPath, Location, Restriction, Typing, ValidationRules,
    buffer::ColumnBuffer,
    column::{KeyToken, SourceType},
    source_types::SourceTypes,
};
use crate::columns::arrow_schema;

pub struct CompiledDraft {
    pub draft: Arc<Draft>,
    pub declared: Option<Declared>,
    typing: Option<Typing>,
    pub source_types: SourceTypes,
    pub schema: Arc<Schema>,
    pub arrow_schema: SchemaRef,
    /// The same for rows before their row checks, which may lack any value.
    pub unchecked_schema: SchemaRef,
    pub leaves: usize,
    pub root: Column,
}

impl CompiledDraft {
    /// It shares the `earlier` schema if that is the same, which spares writers a comparison.
    pub fn new(
        draft: &Arc<Draft>,
        declared: Option<&Declared>,
        rules: &ValidationRules,
        earlier: Option<Arc<Schema>>,
    ) -> Self {
        let schema = draft.schema();
        let schema = earlier.filter(|earlier| **earlier == schema).unwrap_or_else(|| Arc::new(schema));
        let mut unchecked = Schema::clone(&schema);
        unchecked.fields.iter_mut().for_each(|field| field.nullable |= rules.row_checks.is_some());
        Self {
            unchecked_schema: arrow_schema(&unchecked),
            root: compile(draft, declared, rules),
            draft: draft.clone(),
            declared: declared.cloned(),
            typing: None,
            source_types: SourceTypes::default(),
            arrow_schema: arrow_schema(&schema),
            leaves: schema.leaf_count(),
            schema,
        }
    }

    /// Compiles the columns anew for records of another typing.
    pub fn set_typing(&mut self, typing: Option<Typing>, rules: &ValidationRules) {
        if typing != self.typing {
            self.source_types = SourceTypes::new(typing.as_ref(), &rules.names);
            self.root = compile(&self.draft, self.declared.as_ref(), rules);
            self.source_types.label(&mut self.root);
            self.typing = typing;
        }
    }

    pub fn mark_declared_present(&mut self) {
        if self.declared.as_ref().is_some_and(|declared| declared.typed) {
            self.root.mark_declared_present();
        }
    }
}

/// What the writer says of a column.
#[derive(Clone, Copy)]
enum Declaration<'a> {
    /// It declares no schema.
    Nothing,
    Absent,
    Type(&'a DataType),
}

struct Compiler {
    room: usize,
    /// A lenient table validates typed input that mismatches by its values.
    lenient: bool,
    /// Whether the writer's NOT NULL is a promise that each record must keep.
    checks_not_null: bool,
}

fn compile(draft: &Draft, declared: Option<&Declared>, rules: &ValidationRules) -> Column {
    let checks_not_null = declared.is_some_and(|declared| !declared.typed);
    let declared = declared.map(|declared| rules.names.translate(&declared.schema));
    let mut root = bare(Location::default(), ColumnKind::Struct, rules.names.clone());
    let compiler = Compiler { room: draft.room(), lenient: rules.values.is_lenient(), checks_not_null };
    compiler.add_fields(&mut root, draft.columns(), declared.as_ref());
    for column in &mut root.children {
        let is_string = matches!(&column.kind, ColumnKind::Scalar(scalar) if scalar.data_type == DataType::String);
        column.empty_is_null = rules.partition_columns.iter().any(|name| fold(name) == fold(column.name()));
        column.nullable &= !rules.key.iter().any(|name| fold(name) == fold(column.name()));
        column.nullable |= rules.is_computed(column.name());
        if is_string && fold(column.name()) == RESCUED_COLUMN {
            (column.restriction, column.fast_path) = (Restriction::RescuedData, FastPath::None);
        }
    }
    root.required = (0..root.children.len()).filter(|&index| !root.children[index].nullable).collect();
    root
}

fn bare(location: Location, kind: ColumnKind, names: NameRules) -> Column {
    let fast_path = match &kind {
        ColumnKind::Scalar(scalar) => fast_path_of(scalar),
        ColumnKind::Struct => FastPath::Struct,
        ColumnKind::List => FastPath::List,
        ColumnKind::Map | ColumnKind::Untyped(_) => FastPath::None,
    };
    let takes_typed_values = matches!(&kind, ColumnKind::Scalar(scalar)
        if fast_path != FastPath::None || (scalar.declared.is_some() && !scalar.is_widened() && scalar.max_chars.is_none()));
    Column {
        fast_path,
        takes_typed_values,
        present: false,
        buffer: ColumnBuffer::default(),
        key: KeyToken::default(),
        next: 0,
        first: 0,
        children: Vec::new(),
        required: Vec::new(),
        by_key: Default::default(),
        by_folded_name: Default::default(),
        location,
        kind,
        restriction: Restriction::None,
        type_source: TypeSource::Table,
        source_type: SourceType::Json,
        nullable: true,
        empty_is_null: false,
        in_map: false,
        mask: None,
        names,
    }
}

fn fast_path_of(scalar: &DraftScalar) -> FastPath {
    match scalar.data_type {
        _ if scalar.is_widened() => FastPath::None,
        DataType::String if scalar.max_chars.is_some() => FastPath::None,
        DataType::String if scalar.declared.is_some() || scalar.evidence.is_certainly_text() => FastPath::Text,
        DataType::Long => FastPath::Long,
        DataType::Integer => FastPath::Integer,
        DataType::Double => FastPath::Double,
        DataType::Decimal { precision, scale } => FastPath::Decimal { precision, scale },
        DataType::Boolean => FastPath::Boolean,
        DataType::Timestamp => FastPath::Timestamp,
        DataType::Date => FastPath::Date,
        _ => FastPath::None,
    }
}

impl Compiler {
    fn add_fields<'s>(
        &self,
        parent: &mut Column,
        draft_fields: impl Iterator<Item = &'s DraftField>,
        declared: Option<&Schema>,
    ) {
        let declared_fields = declared.map(Schema::by_folded_name);
        for (index, draft_field) in draft_fields.enumerate() {
            let declared_field =
                declared_fields.as_ref().map(|declared_fields| declared_fields.get(&fold(&draft_field.name)).copied());
            let declaration = match declared_field {
                Some(None) => Declaration::Absent,
                Some(Some(field)) if !field.metadata.contains_key(BY_VALUE_KEY) => Declaration::Type(&field.data_type),
                _ => Declaration::Nothing,
            };
            let (location, names) =
                (parent.location.field(&draft_field.name), parent.names.below(&draft_field.name).clone());
            let mut column = self.column(draft_field, location, names, declaration, parent.in_map);
            column.next = index + 1;
            column.nullable &= !self.checks_not_null || declared_field.flatten().is_none_or(|field| field.nullable);
            if parent.names.column_for(&draft_field.name) == Some(&draft_field.name) {
                column.key = KeyToken::new(&draft_field.name);
                parent.by_key.insert(draft_field.name.clone(), index);
            }
            parent.by_folded_name.insert(fold(&draft_field.name).into_owned(), index);
            parent.required.extend((!column.nullable).then_some(index));
            parent.children.push(column);
        }
    }

    fn column(
        &self,
        draft_field: &DraftField,
        location: Location,
        names: NameRules,
        declaration: Declaration<'_>,
        in_map: bool,
    ) -> Column {
        let kind = match &draft_field.draft_type {
            DraftType::Scalar(scalar) => ColumnKind::Scalar(scalar.clone()),
            DraftType::Struct(_) => ColumnKind::Struct,
            DraftType::Array(_) => ColumnKind::List,
            DraftType::Map { .. } => ColumnKind::Map,
            DraftType::Untyped(shape) => ColumnKind::Untyped(shape.clone()),
        };
        let restriction = self.restriction(draft_field, declaration);
        let mut column = Column {
            type_source: draft_field.type_source,
            nullable: draft_field.nullable,
            in_map,
            ..bare(location, kind, names)
        };
        if restriction != Restriction::None {
            (column.restriction, column.fast_path) = (restriction, FastPath::None);
        }
        let declared = if let Declaration::Type(declared) = declaration { Some(declared) } else { None };
        if let DraftType::Struct(draft_fields) = &draft_field.draft_type {
            let fields = if let Some(DataType::Struct(fields)) = declared { Some(fields) } else { None };
            self.add_fields(&mut column, draft_fields.values(), fields);
        }
        if let DraftType::Map { key, .. } = &draft_field.draft_type {
            let (data_type, declared) = (key.clone(), Some(key.clone()));
            let key =
                DraftScalar { data_type, declared, any_kind: false, max_chars: None, evidence: Evidence::default() };
            column.children.push(bare(column.location.item("key"), ColumnKind::Scalar(key), NameRules::default()));
        }
        if let Some(item) = draft_field.item() {
            let declaration =
                declared.and_then(DataType::item).map_or(Declaration::Nothing, |(_, item)| Declaration::Type(item));
            let (location, names) = (column.location.item(&item.name), column.names.for_items(&item.name));
            let in_map = in_map || matches!(draft_field.draft_type, DraftType::Map { .. });
            column.children.push(self.column(item, location, names, declaration, in_map));
        }
        column
    }

    fn restriction(&self, draft_field: &DraftField, declaration: Declaration<'_>) -> Restriction {
        let declared = match declaration {
            _ if matches!(draft_field.draft_type, DraftType::Untyped(_)) => return Restriction::None,
            Declaration::Absent => return Restriction::Undeclared,
            _ if draft_field.type_source == TypeSource::UnusedHint && draft_field.leaf_count() > self.room => {
                return Restriction::PastColumnLimit;
            }
            _ if draft_field.type_source == TypeSource::UnusedHint => return Restriction::UnusedHint,
            Declaration::Nothing => return Restriction::None,
            Declaration::Type(declared) => declared,
        };
        // Typed bytes may be text, which each value shows for itself.
        let may_be_text = |given: &DataType, column: &DataType| {
            !self.checks_not_null && (given, column) == (&DataType::Binary, &DataType::String)
        };
        match (&draft_field.draft_type, declared) {
            (DraftType::Scalar(scalar), _) if may_be_text(declared, &scalar.data_type) => Restriction::None,
            (DraftType::Scalar(scalar), _) if scalar.any_kind || scalar.data_type == *declared => Restriction::None,
            (DraftType::Scalar(scalar), _) if declared.is_assignable_to(&scalar.data_type) => {
                Restriction::Narrower(declared.clone())
            }
            (DraftType::Struct(_), DataType::Struct(_)) | (DraftType::Array(_), DataType::Array { .. }) => {
                Restriction::None
            }
            (DraftType::Map { key, .. }, DataType::Map { key: given, .. })
                if given.is_assignable_to(key) || may_be_text(given, key) =>
            {
                Restriction::None
            }
            _ if self.lenient => Restriction::None,
            _ => Restriction::Mismatched(declared.clone()),
        }
    }
}
