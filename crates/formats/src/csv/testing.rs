//! What the tests of several CSV modules share.

use rand::prelude::*;

use super::{Dialect, RowSplitter};

/// Every row's cell values.
pub(super) fn table(text: &str, dialect: Dialect) -> Vec<Vec<String>> {
    let (mut rows, mut cells, mut scratch) = (RowSplitter::new(text, dialect), Vec::new(), String::new());
    let mut table = Vec::new();
    while rows.next_row(&mut cells).is_some() {
        table.push(cells.iter().map(|cell| cell.text(text, &mut scratch).to_owned()).collect());
    }
    table
}

/// Up to `most` of the `pieces`, strung together.
pub(super) fn random_text(rng: &mut StdRng, pieces: &[&str], most: usize) -> String {
    (0..rng.random_range(0..=most)).map(|_| *pieces.choose(rng).unwrap()).collect()
}
