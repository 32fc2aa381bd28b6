//! Keys that S3 allows and `object_store` does not: with `//`, a part that is `.` or `..`, or a control character.
//! One of them would fail its whole listing, so each is marked before the listing is parsed.

use object_store::path::{Path, PathPart};

/// Noncharacters, which Unicode sets aside for a program's own use. One fills the gap in `//`. The other is where a
/// key has what no request can name.
const GAP: &str = "\u{FDD0}";
const UNREACHABLE: &str = "\u{FDD1}";

/// The XML of a listing, with every odd key marked.
pub(crate) fn mark_listing(xml: &str) -> String {
    let mut marked = String::with_capacity(xml.len());
    for piece in xml.split_inclusive('<') {
        // A piece is a tag, the text after it, and the start of the next tag.
        let key = piece.strip_suffix('<').and_then(|it| it.split_once('>'));
        match key.filter(|(tag, _)| ["Key", "Prefix"].contains(tag)) {
            Some((tag, key)) => marked.extend([tag, ">", &mark(key), "<"]),
            None => marked.push_str(piece),
        }
    }
    marked
}

fn mark(key: &str) -> String {
    let last = key.matches('/').count();
    let part = |(index, part): (usize, &str)| match part {
        "" if index == last => String::new(),
        "" if index > 0 => GAP.into(),
        "" | "." | ".." => format!("{UNREACHABLE}{part}"),
        _ => without_controls(part),
    };
    key.split('/').enumerate().map(part).collect::<Vec<_>>().join("/")
}

/// XML has them as they are, or by number.
fn without_controls(text: &str) -> String {
    let text = text.replace(|letter: char| letter.is_ascii_control(), UNREACHABLE);
    let after_control = |reference: &str| {
        let (number, rest) = reference.split_once(';')?;
        let code = number.strip_prefix('x').map_or_else(|| number.parse(), |hex| u8::from_str_radix(hex, 16)).ok()?;
        code.is_ascii_control().then(|| format!("{UNREACHABLE}{rest}"))
    };
    let mut pieces = text.split("&#");
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| text + &after_control(piece).unwrap_or_else(|| format!("&#{piece}")))
}

pub(crate) fn is_marked(path: &Path) -> bool {
    path.as_ref().contains(GAP) || is_unreachable(path)
}

pub(crate) fn is_unreachable(path: &Path) -> bool {
    path.as_ref().contains(UNREACHABLE)
}

/// The path of a listed key, with its `//` again.
pub(crate) fn unmarked(path: Path) -> Path {
    if path.as_ref().contains(GAP) { exact(&path.as_ref().replace(GAP, "")).unwrap_or(path) } else { path }
}

/// The path that names exactly this key. Parsing refuses an empty part, but joining takes one.
pub(crate) fn exact(key: &str) -> Option<Path> {
    let path = key.split('/').try_fold(Path::default(), |path, part| Some(path.join(PathPart::parse(part).ok()?)))?;
    (path.as_ref() == key).then_some(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_odd_keys_are_marked() {
        for (key, expected) in [
            ("a/b&amp;&#34;.json", "a/b&amp;&#34;.json"),
            ("a/", "a/"),
            ("a///b", "a/G/G/b"),
            ("/a/../b", "U/a/U../b"),
            ("a&#xD;/&#9;b\t", "aU/UbU"),
        ] {
            let listing = |key: &str| format!("<R xmlns=\"http://s3\"><Prefix></Prefix><Key>{key}</Key><E>//</E></R>");
            assert_eq!(mark_listing(&listing(key)), listing(&expected.replace('G', GAP).replace('U', UNREACHABLE)));
        }
    }

    #[test]
    fn a_key_with_a_gap_can_be_named() {
        assert_eq!(unmarked(Path::parse(mark("a//b%20")).unwrap()).as_ref(), "a//b%20");
    }
}
