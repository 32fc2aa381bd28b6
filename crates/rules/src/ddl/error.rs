//! Where DDL text goes wrong.

/// Lines and columns count characters from 1.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, column {column}: {problem}")]
pub struct DdlError {
    pub line: usize,
    pub column: usize,
    pub problem: String,
}

impl DdlError {
    pub(super) fn at(text: &str, offset: usize, problem: String) -> Self {
        let before = &text[..offset];
        let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
        Self { line: before.matches('\n').count() + 1, column, problem }
    }
}
