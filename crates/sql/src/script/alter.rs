//! `ALTER TABLE`.

use datafusion::sql::sqlparser::tokenizer::Token;
use lakegate::{Result, alter::Edits, expressions::CONSTRAINT_PREFIX};
use lakegate_rules::{parse_addition, parse_retyping};

use super::{
    clauses::{constraint, properties},
    cursor::Cursor,
};

pub enum Alteration {
    Columns(Box<Edits>),
    Set(Vec<(String, String)>),
    Unset {
        keys: Vec<String>,
        if_exists: bool,
    },
    /// The property that holds it, and its expression.
    AddConstraint(String, String),
}

/// Reads what follows the table's name.
pub fn parse(cursor: &mut Cursor<'_>) -> Result<Alteration> {
    let is_flink = cursor.peek(1) == Some(&Token::LParen);
    if cursor.words("SET TBLPROPERTIES") || (is_flink && cursor.words("SET")) {
        return properties(cursor).map(Alteration::Set);
    }
    if cursor.words("UNSET TBLPROPERTIES") || (is_flink && cursor.words("RESET")) {
        let if_exists = cursor.words("IF EXISTS") || is_flink;
        return Ok(Alteration::Unset { keys: cursor.each(Cursor::setting)?, if_exists });
    }
    if cursor.words("ADD CONSTRAINT") {
        return constraint(cursor).map(|(key, check)| Alteration::AddConstraint(key, check));
    }
    if cursor.words("DROP CONSTRAINT") {
        let if_exists = cursor.words("IF EXISTS");
        return Ok(Alteration::Unset { keys: vec![format!("{CONSTRAINT_PREFIX}{}", cursor.name()?)], if_exists });
    }
    if let Some(other) =
        ["ADD PARTITION", "DROP PARTITION", "DROP FEATURE", "RENAME TO"].iter().find(|it| cursor.is_at(it))
    {
        return Err(cursor.unsupported(other));
    }
    let mut edits = Edits::default();
    let mut verb = |verb: &str| {
        cursor.words(&format!("{verb} COLUMNS")) || cursor.words(&format!("{verb} COLUMN")) || cursor.words(verb)
    };
    if verb("ADD") {
        edits.add = cursor.ddl(parse_addition)?;
    } else if verb("DROP") {
        for mut item in cursor.list()? {
            edits.drop.push(item.path()?);
            item.finish()?;
        }
    } else if verb("RENAME") {
        let path = cursor.path()?;
        cursor.expect("TO")?;
        edits.rename.push((path, cursor.name()?));
    } else if verb("ALTER") || verb("CHANGE") {
        cursor.list()?.into_iter().try_for_each(|item| column(item, &mut edits))?;
    } else {
        cursor.finish()?;
        return Err(cursor.expected("ADD, ALTER, DROP, RENAME, SET or UNSET"));
    }
    Ok(Alteration::Columns(Box::new(edits)))
}

fn column(mut item: Cursor<'_>, edits: &mut Edits) -> Result<()> {
    let (mut whole, path) = (item, item.path()?);
    if item.is_at("TYPE") || item.is_at("SET DATA TYPE") {
        edits.retype.extend(whole.ddl(parse_retyping)?);
        return Ok(());
    }
    if item.words("SET NOT NULL") {
        edits.nullable.push((path, false));
    } else if item.words("DROP NOT NULL") {
        edits.nullable.push((path, true));
    } else if item.words("COMMENT") {
        edits.comment.push((path, item.string()?));
    } else if item.is_done() {
        return Err(item.expected("TYPE, SET NOT NULL, DROP NOT NULL or COMMENT"));
    }
    item.finish()
}
