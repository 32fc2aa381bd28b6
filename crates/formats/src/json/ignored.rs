//! Leaving ignored paths out of a value that is kept whole, as text or in `_rescued_data`.

use std::borrow::Cow;

use lakegate_rules::{Conversion, ELEMENT, NameRules};

use super::{Cursor, cursor::Parsed};
use crate::fit::{Judge, Route};

/// Steps over one value, and returns its JSON less what `names` leaves out, which is counted.
pub fn take_kept<'t>(
    cursor: &mut Cursor<'t>,
    route: &Route,
    names: &NameRules,
    judge: &mut Judge<'_>,
    depth: usize,
) -> Parsed<Cow<'t, str>> {
    let json = cursor.skip(depth)?;
    if names.is_empty() || !json.starts_with(['{', '[']) {
        return Ok(Cow::Borrowed(json));
    }
    let (opener, closer) = (&json[..1], &json[json.len() - 1..]);
    let (mut inside, mut kept) = (Cursor::new(json, 0), Vec::new());
    let (item_route, item_names) = (route.item(ELEMENT), names.for_items(ELEMENT));
    let mut more = inside.open(closer.as_bytes()[0]);
    while more {
        if opener == "[" {
            kept.push(take_kept(&mut inside, &item_route, &item_names, judge, depth)?);
        } else {
            let start = inside.at;
            let (key, written_key) = (inside.key()?, inside.since(start));
            match names.column_for(&key) {
                Some(name) => {
                    let value = take_kept(&mut inside, &route.field(name), names.below(name), judge, depth)?;
                    kept.push(format!("{written_key}{value}").into());
                }
                None => skip_ignored(&mut inside, route, &key, judge, depth)?,
            }
        }
        more = inside.more(closer.as_bytes()[0])?;
    }
    Ok(format!("{opener}{}{closer}", kept.join(",")).into())
}

/// Steps over the value of an ignored key of `parent`, and counts it.
pub fn skip_ignored(
    cursor: &mut Cursor<'_>,
    parent: &Route,
    key: &str,
    judge: &mut Judge<'_>,
    depth: usize,
) -> Parsed<()> {
    if cursor.skip(depth)? != "null" {
        judge.convert(&parent.field(key).path, Conversion::Ignored);
    }
    Ok(())
}
