//! The parser limits nested brackets, but reads `1 + 1 + …` in a loop, into a tree of any depth.

use datafusion::sql::sqlparser::{
    keywords::Keyword,
    tokenizer::{Location, Token, TokenWithSpan},
};

/// About 500 terms of a sum, or 250 comparisons, joins or unions. Twice that overflows the stack of a debug build.
const MAX_CHAIN_TOKENS: usize = 1000;
const TOKENS_FOR_A_RELATION: usize = 4;

/// Lengths that include those of the brackets around.
#[derive(Clone, Copy)]
struct Level {
    /// Where each expression at this level starts from.
    base: usize,
    length: usize,
}

/// Where a chain grows too long to plan, if one does.
pub fn too_deep_at(tokens: &[TokenWithSpan]) -> Option<Location> {
    let (mut level, mut outer) = (Level { base: 0, length: 0 }, Vec::new());
    for TokenWithSpan { token, span } in tokens {
        let keyword = if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword };
        level.length += 1;
        match (token, keyword) {
            (Token::LParen | Token::LBracket, _) | (_, Keyword::CASE) => {
                outer.push(level);
                level.base = level.length;
            }
            (Token::RParen | Token::RBracket, _) | (_, Keyword::END) => level = outer.pop().unwrap_or(level),
            (Token::Comma, _) | (_, Keyword::WHEN) => level.length = level.base,
            (_, Keyword::UNION | Keyword::EXCEPT | Keyword::INTERSECT | Keyword::MINUS | Keyword::JOIN) => {
                level.base += TOKENS_FOR_A_RELATION;
                level.length = level.base;
            }
            _ => {}
        }
        if level.length > MAX_CHAIN_TOKENS {
            return Some(span.start);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use crate::check_syntax;

    #[test]
    fn a_list_may_be_of_any_length_and_a_chain_may_not() {
        let script = |start: &str, piece: &str, end: &str| format!("SELECT {start}{}{end}", piece.repeat(1500));
        for (start, piece, end) in [("x IN (0", ", f(1)", ")"), ("CASE", " WHEN x = 1 THEN 2", " END")] {
            assert!(check_syntax(&script(start, piece, end)).is_ok(), "{piece}");
        }
        for piece in [" + f(1, 2)", " + CASE WHEN x THEN 1 END", " UNION ALL SELECT 1, 2"] {
            assert!(check_syntax(&script("1", piece, "")).unwrap_err().to_string().contains("too deeply"), "{piece}");
        }
    }
}
