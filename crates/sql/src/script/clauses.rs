//! Clauses that several statements have.

use datafusion::sql::sqlparser::tokenizer::Token;
use lakegate::Result;

use super::cursor::Cursor;

/// `('key' = 'value', …)`
pub fn properties(cursor: &mut Cursor<'_>) -> Result<Vec<(String, String)>> {
    cursor.each(|item| {
        let key = item.setting()?;
        item.eat(&Token::Eq);
        Ok((key, item.setting()?))
    })
}

/// `name CHECK (…)`, as the property that holds it.
pub fn constraint(cursor: &mut Cursor<'_>) -> Result<(String, String)> {
    let name = cursor.name()?;
    if !cursor.words("CHECK") {
        cursor.finish()?;
        return Err(cursor.expected("CHECK"));
    }
    Ok((
        format!("{}{}", lakegate::expressions::CONSTRAINT_PREFIX, name.to_lowercase()),
        stored_expression(cursor.group()?)?,
    ))
}

/// The text of an expression that the table will keep, once it is known to parse.
pub fn stored_expression(mut cursor: Cursor<'_>) -> Result<String> {
    let text = cursor.text().to_owned();
    cursor.expression().map(|_| text)
}
