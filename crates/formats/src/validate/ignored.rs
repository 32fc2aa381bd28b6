//! Leaving ignored paths out of a value that is kept whole, as text or in `_rescued_data`.

use std::borrow::Cow;

use lakegate_rules::{Conversion, ELEMENT, NameRules};

use super::{Location, Validator, cursor::ValueCursor};
use crate::json_text::{Cursor, Parsed};

/// Steps over one value, and returns its JSON less what `names` leaves out, which is counted.
pub fn json_without_ignored<'t>(
    cursor: &mut impl ValueCursor<'t>,
    location: &Location,
    names: &NameRules,
    validator: &mut Validator<'_>,
    depth: usize,
) -> Parsed<Cow<'t, str>> {
    let json = cursor.json(depth)?;
    if names.is_empty() || !json.starts_with(['{', '[']) {
        return Ok(json);
    }
    let (opener, closer) = (&json[..1], &json[json.len() - 1..]);
    let (mut inside, mut kept) = (Cursor::new(&json, 0), Vec::new());
    let (item_location, item_names) = (location.item(ELEMENT), names.for_items(ELEMENT));
    let mut more = inside.open(closer.as_bytes()[0]);
    while more {
        if opener == "[" {
            kept.push(json_without_ignored(&mut inside, &item_location, &item_names, validator, depth)?);
        } else {
            let start = inside.at;
            let (key, written_key) = (inside.key()?, inside.since(start));
            match names.column_for(&key) {
                Some(name) => {
                    let value =
                        json_without_ignored(&mut inside, &location.field(name), names.below(name), validator, depth)?;
                    kept.push(format!("{written_key}{value}").into());
                }
                None => skip_ignored(&mut inside, location, &key, validator, depth)?,
            }
        }
        more = inside.more(closer.as_bytes()[0])?;
    }
    Ok(format!("{opener}{}{closer}", kept.join(",")).into())
}

/// Steps over the value of an ignored key of `parent`, and counts it.
pub fn skip_ignored<'t>(
    cursor: &mut impl ValueCursor<'t>,
    parent: &Location,
    key: &str,
    validator: &mut Validator<'_>,
    depth: usize,
) -> Parsed<()> {
    if !cursor.eat_null() {
        cursor.skip(depth)?;
        validator.convert(&parent.field(key).path, Conversion::Ignored);
    }
    Ok(())
}
