//! Masking the columns of a batch of plain JSON records, which spares reading each record twice.
//!
//! Such a batch counts only if every record became a row, and each of its keys had a column by that very name. Any
//! other is thrown away, and its chunk is masked as text.

use lakegate_rules::MaskMethod;

use super::places::{Places, ROOT};
use crate::validate::{Column, ColumnKind, FastPath, MaskedColumns};

impl MaskedColumns for Places {
    fn mark(&mut self, root: &mut Column) {
        self.mark_fields(root, ROOT);
    }

    fn mask(&self, column: &mut Column) {
        if let Some(method) = column.mask {
            column.buffer.rewrite_text(|values, out, ends| self.write_all(method, values, out, ends));
        }
        column.children.iter_mut().for_each(|child| self.mask(child));
    }
}

impl Places {
    fn mark_fields(&mut self, parent: &mut Column, place: usize) {
        for column in &mut parent.children {
            let own = self.child(place, column.name());
            if self.masked_key(place, column.name()).is_some() || !self.mark_column(column, own) {
                parent.by_key.remove(column.name());
                column.key = Default::default();
            }
        }
    }

    /// False if no key may lead to the column.
    fn mark_column(&mut self, column: &mut Column, place: usize) -> bool {
        match (&column.kind, self.method(place)) {
            (_, Some(MaskMethod::Drop)) => return false,
            (ColumnKind::Struct, _) => self.mark_fields(column, place),
            (ColumnKind::List, _) => return self.mark_column(&mut column.children[0], place),
            (_, None) => {}
            // No masked value is empty.
            (_, method) if column.fast_path == FastPath::Text => (column.mask, column.empty_is_null) = (method, false),
            _ => return false,
        }
        true
    }
}
