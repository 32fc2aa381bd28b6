//! Which fields a policy's masks cover, whatever the input calls them.

use foldhash::HashMap;
use regex::Regex;

use crate::{DataType, ELEMENT, Field, FieldPath, MAP_VALUE, Mask, MaskMethod, Policy, Schema, fold, is_own_column};

/// Where a value is: each folded name after a NUL. An array is no step, and a map's key is one.
#[derive(Debug, Clone, Default)]
pub struct MaskPath {
    names: String,
    depth: usize,
    /// A mask covers all that is below its field.
    pub method: Option<MaskMethod>,
}

#[derive(Debug, Clone)]
pub struct MaskRules {
    /// A path comes before a pattern, and of two patterns the one that hides more.
    rules: Vec<(Regex, MaskMethod)>,
    aliases: HashMap<String, String>,
    deepest: usize,
}

/// The expression for a path, in which `schema` says where the arrays and maps are.
fn expression(path: &FieldPath, schema: &Schema) -> String {
    let (mut found, root) = (String::new(), DataType::Struct(schema.clone()));
    let mut parent = Some(&root);
    'names: for name in path.segments().iter().map(|name| fold(name)) {
        while let Some((segment, item)) = parent.and_then(DataType::item) {
            parent = Some(item);
            found += if segment == MAP_VALUE { r"(\x00[^\x00]*)?" } else { "" };
            if name == segment {
                continue 'names;
            }
        }
        let own = regex::escape(name.trim()).replace(r"\*", ".*").replace(r"\.", r"\x00");
        found += &if parent.is_none() && name == ELEMENT { format!(r"(\x00{own})?") } else { format!(r"\x00{own}") };
        parent = parent
            .and_then(|it| if let DataType::Struct(fields) = it { fields.field(&name) } else { None })
            .map(|it| &it.data_type);
    }
    found
}

impl MaskRules {
    /// None if the policy masks nothing.
    pub fn of_masks(policy: &Policy, schema: &Schema) -> Option<Self> {
        Self::new(policy.masks.clone(), policy, schema)
    }

    /// The rules that drop what the policy ignores, if it ignores anything.
    pub fn of_ignored(policy: &Policy, schema: &Schema) -> Option<Self> {
        let literal = policy.ignore.iter().map(|path| Mask { path: path.clone(), method: MaskMethod::Drop });
        Self::new(literal.filter(|mask| !mask.is_pattern()).collect(), policy, schema)
    }

    fn new(mut masks: Vec<Mask>, policy: &Policy, schema: &Schema) -> Option<Self> {
        masks.sort_by_key(|mask| (mask.is_pattern(), std::cmp::Reverse(mask.method)));
        let rule = |mask: &Mask| {
            let start = if mask.is_pattern() && mask.path.segments().len() == 1 { "" } else { "^" };
            // One that is too large to compile must not let its values through.
            let whole =
                Regex::new(&format!("(?s){start}{}$", expression(&mask.path, schema))).or_else(|_| Regex::new(""));
            (whole.expect("the empty expression is valid"), mask.method)
        };
        let names = |path: &FieldPath| {
            path.segments().iter().filter(|it| *it != ELEMENT).flat_map(|name| ["\0".into(), fold(name)]).collect()
        };
        let deepest = masks
            .iter()
            .map(|mask| if mask.is_pattern() { usize::MAX } else { 2 * mask.path.segments().len() - 1 })
            .max()?;
        let aliases = policy.aliases.iter().map(|alias| (names(&alias.from), names(&alias.to))).collect();
        Some(Self { rules: masks.iter().map(rule).collect(), aliases, deepest })
    }

    pub fn child(&self, parent: &MaskPath, name: &str) -> MaskPath {
        // `u.phone` as one name, or a name with a space after it, has what the path was meant for.
        let written = format!("{}\0{}", parent.names, fold(name.trim()).replace('.', "\0"));
        let names = self.aliases.get(&written).unwrap_or(&written).clone();
        let is_own = parent.depth == 0 && is_own_column(name);
        let own = self.rules.iter().find(|(rule, _)| !is_own && (rule.is_match(&names) || rule.is_match(&written)));
        MaskPath { names, depth: parent.depth + 1, method: own.map(|rule| rule.1).max(parent.method) }
    }

    /// Whether a mask can cover anything at this path or below it.
    pub fn reaches(&self, path: &MaskPath) -> bool {
        path.method.is_some() || path.depth < self.deepest
    }

    /// The mask of a field of `schema`.
    pub fn method_of(&self, schema: &Schema, path: &FieldPath) -> Option<MaskMethod> {
        let (mut place, mut parent) = (MaskPath::default(), FieldPath::root());
        for name in path.segments() {
            if !matches!(schema.type_at(&parent), Some(DataType::Array { .. })) || name != ELEMENT {
                place = self.child(&place, name);
            }
            parent = parent.child(name);
        }
        place.method
    }

    /// A writer's schema after masking: a masked value is text.
    pub fn translate(&self, schema: &Schema) -> Schema {
        self.translate_fields(schema, &MaskPath::default())
    }

    fn translate_fields(&self, schema: &Schema, parent: &MaskPath) -> Schema {
        let field = |field: &Field| {
            let data_type = self.translate_type(&field.data_type, &self.child(parent, &field.name))?;
            Some(if data_type == DataType::String && data_type != field.data_type {
                Field::new(&field.name, data_type)
            } else {
                Field { data_type, ..field.clone() }
            })
        };
        Schema::new(schema.fields.iter().filter_map(field).collect())
    }

    fn translate_type(&self, data_type: &DataType, path: &MaskPath) -> Option<DataType> {
        let mut translated = data_type.clone();
        match (data_type, data_type.item(), path.method) {
            (.., Some(MaskMethod::Drop)) => return None,
            (DataType::Struct(fields), ..) => {
                return Some(self.translate_fields(fields, path))
                    .filter(|it| !it.fields.is_empty())
                    .map(DataType::Struct);
            }
            (_, Some((ELEMENT, item)), _) => *translated.item_mut()? = self.translate_type(item, path)?,
            (_, Some((segment, item)), _) => {
                *translated.item_mut()? = self.translate_type(item, &self.child(path, segment))?
            }
            (_, None, Some(_)) => translated = DataType::String,
            (_, None, None) => {}
        }
        Some(translated)
    }
}
