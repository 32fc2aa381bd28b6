//! Cuts a script into tokens as Spark or Flink does.

use std::ops::Range;

use datafusion::sql::sqlparser::{
    ast::Expr,
    dialect::{self, Precedence, SparkSqlDialect},
    keywords::Keyword,
    parser::{Parser, ParserError},
    tokenizer::{Location, Token, TokenWithSpan, Tokenizer, Whitespace},
};
use lakegate::{Code, Error, Result, error};

/// Whose SQL a query is. The parser's own Spark dialect lacks time travel, backslash escapes and names outside ASCII.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Spark,
    Flink,
}

macro_rules! supports {
    ($($feature:ident)*) => { $(fn $feature(&self) -> bool { true })* };
}

impl dialect::Dialect for Dialect {
    fn supports_string_literal_backslash_escape(&self) -> bool {
        *self == Self::Spark
    }

    fn supports_lambda_functions(&self) -> bool {
        *self == Self::Spark
    }

    fn is_delimited_identifier_start(&self, mark: char) -> bool {
        mark == '`'
    }

    fn is_identifier_start(&self, first: char) -> bool {
        first.is_alphabetic() || first == '_'
    }

    fn is_identifier_part(&self, next: char) -> bool {
        next.is_alphanumeric() || next == '_'
    }

    /// In Spark, `||` binds as `+` does.
    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        (parser.peek_token_ref().token == Token::StringConcat).then(|| Ok(self.prec_value(Precedence::PlusMinus)))
    }

    fn parse_infix(&self, parser: &mut Parser, left: &Expr, precedence: u8) -> Option<Result<Expr, ParserError>> {
        SparkSqlDialect.parse_infix(parser, left, precedence)
    }

    supports! {
        supports_bang_not_operator supports_cte_without_as supports_filter_during_aggregation supports_group_by_expr
        supports_long_type_as_bigint supports_map_literal_with_angle_brackets supports_nested_comments
        supports_select_item_multi_column_alias supports_select_wildcard_except supports_string_literal_concatenation
        supports_struct_literal supports_table_versioning supports_values_as_table_factor
        supports_window_function_null_treatment_arg
    }
}

/// A token and its place in the script. A string still has its escapes.
#[derive(Debug, Clone)]
pub struct Lexeme {
    pub token: TokenWithSpan,
    pub bytes: Range<usize>,
    pub dialect: Dialect,
}

pub fn declares_connector(script: &str) -> bool {
    script.to_ascii_lowercase().contains("'connector'")
}

pub fn located(at: Location, problem: impl std::fmt::Display) -> Error {
    error!(InvalidStatement, "line {line}, column {column}: {problem}", line = at.line, column = at.column)
}

/// The tokens, without white space and comments.
pub fn lex(text: &str, dialect: Dialect) -> Result<Vec<Lexeme>> {
    let tokens = Tokenizer::new(&dialect, text).with_unescape(false).tokenize_with_location();
    let tokens = tokens.map_err(|error| located(error.location, error.message.to_lowercase()))?;
    let (mut chars, mut at, mut offset, mut lexemes) = (text.chars(), Location::new(1, 1), 0, Vec::new());
    for mut token in tokens {
        let start = offset;
        while at < token.span.end
            && let Some(next) = chars.next()
        {
            offset += next.len_utf8();
            at = if next == '\n' { Location::new(at.line + 1, 1) } else { Location::new(at.line, at.column + 1) };
        }
        match &mut token.token {
            // Flink's other hints only steer its plan.
            Token::Whitespace(Whitespace::MultiLineComment(comment))
                if comment.starts_with('+') && comment.to_ascii_uppercase().contains("OPTIONS") =>
            {
                let error =
                    located(token.span.start, "the hint OPTIONS is not supported").with_code(Code::UnsupportedSql);
                return Err(error.with_hint("put the options in the table's WITH (…)"));
            }
            Token::Whitespace(_) => continue,
            Token::Word(word) if word.quote_style.is_some() => word.value = word.value.replace("``", "`"),
            Token::Char(mark) if !mark.is_ascii() => {
                return Err(located(
                    token.span.start,
                    format!("'{mark}' is not ASCII punctuation; type it half-width"),
                ));
            }
            _ => {}
        }
        lexemes.push(Lexeme { token, bytes: start..offset, dialect });
    }
    Ok(lexemes)
}

impl Lexeme {
    /// A string's content as it was typed, and its quote.
    pub fn quoted(&self) -> Option<(&str, char)> {
        match &self.token.token {
            Token::SingleQuotedString(text) => Some((text, '\'')),
            Token::DoubleQuotedString(text) => Some((text, '"')),
            _ => None,
        }
    }

    /// A string's value as Flink reads it, in which a backslash is itself.
    pub fn plain_string(&self) -> Option<String> {
        self.quoted().map(|(text, quote)| text.replace(&format!("{quote}{quote}"), &quote.to_string()))
    }

    /// A string's value under its dialect's escapes.
    pub fn string(&self) -> Option<Result<String>> {
        if self.dialect == Dialect::Flink {
            return self.plain_string().map(Ok);
        }
        let (text, quote) = self.quoted()?;
        Some(unescape(text, quote).ok_or_else(|| {
            located(self.token.span.start, "this string has a backslash that Spark would drop and Flink would keep")
                .with_hint(r"write \\ for a backslash, or use a raw string: r'\d+'")
        }))
    }

    /// The word in upper case, unless it is quoted.
    pub fn keyword(&self) -> Option<String> {
        match &self.token.token {
            Token::Word(word) if word.quote_style.is_none() => Some(word.value.to_ascii_uppercase()),
            _ => None,
        }
    }
}

fn unescape(text: &str, quote: char) -> Option<String> {
    let (mut value, mut chars) = (String::with_capacity(text.len()), text.chars());
    while let Some(next) = chars.next() {
        if next != '\\' {
            value.push(if next == quote { chars.next()? } else { next });
            continue;
        }
        let rest = chars.as_str();
        let coded = |digits: Range<usize>, radix| {
            let code =
                u32::from_str_radix(rest.get(digits.clone())?, radix).ok().filter(|code| radix == 16 || *code < 128);
            Some((char::from_u32(code?)?, digits.end))
        };
        let (escaped, length) = match rest.chars().next()? {
            'u' => coded(1..5, 16)?,
            'U' => coded(1..9, 16)?,
            _ if let Some(octal) = coded(0..3, 8) => octal,
            '0' => ('\0', 1),
            'b' => ('\u{8}', 1),
            'n' => ('\n', 1),
            'r' => ('\r', 1),
            't' => ('\t', 1),
            'Z' => ('\u{1a}', 1),
            // LIKE reads these two itself.
            '%' | '_' => ('\\', 0),
            mark @ ('\\' | '\'' | '"') => (mark, 1),
            _ => return None,
        };
        value.push(escaped);
        chars = rest[length..].chars();
    }
    Some(value)
}

/// Stands before the name of a table that is read with `STREAM`, as its first part.
pub const STREAM_MARK: &str = "#stream";

/// Rewrites `FROM STREAM t` and `FROM STREAM(t)`. A table that is called `stream` needs `AS` before its alias.
fn with_stream_marks(lexemes: &[Lexeme]) -> Vec<Lexeme> {
    const AFTER_A_TABLE: &str = "AS WHERE GROUP HAVING ORDER SORT LIMIT OFFSET UNION EXCEPT INTERSECT MINUS JOIN INNER LEFT \
        RIGHT FULL CROSS NATURAL SEMI ANTI ON USING LATERAL VERSION TIMESTAMP FOR WINDOW QUALIFY";
    let (mut marked, mut at) = (Vec::<Lexeme>::with_capacity(lexemes.len()), 0);
    while let Some(lexeme) = lexemes.get(at) {
        at += 1;
        let follows_from = marked.last().and_then(Lexeme::keyword).is_some_and(|word| word == "FROM" || word == "JOIN");
        let name = match lexemes.get(at).map(|next| (&next.token.token, next.keyword())) {
            _ if !follows_from || lexeme.keyword().as_deref() != Some("STREAM") => None,
            Some((Token::LParen, _)) => {
                let length = lexemes[at..].iter().position(|it| it.token.token == Token::RParen);
                length.map(|length| &lexemes[at + 1..at + length]).inspect(|name| at += name.len() + 2)
            }
            Some((Token::Word(_), word))
                if word.as_ref().is_none_or(|word| !AFTER_A_TABLE.split_whitespace().any(|it| it == word)) =>
            {
                Some(&lexemes[..0])
            }
            _ => None,
        };
        let Some(name) = name else {
            marked.push(lexeme.clone());
            continue;
        };
        let of = |token| Lexeme { token: TokenWithSpan::new(token, lexeme.token.span), ..lexeme.clone() };
        marked.extend([Token::make_word(STREAM_MARK, Some('`')), Token::Period].map(of));
        marked.extend_from_slice(name);
    }
    marked
}

/// Whether a call's parentheses, which these tokens start with, have a lambda as an argument.
fn takes_lambda<'a>(tokens: impl Iterator<Item = &'a Lexeme>) -> bool {
    let mut depth = 0;
    let mut inside = tokens.map_while(|it| {
        depth += i32::from(it.token.token == Token::LParen) - i32::from(it.token.token == Token::RParen);
        (depth > 0).then_some((depth, &it.token.token))
    });
    inside.any(|(depth, token)| depth == 1 && *token == Token::Arrow)
}

/// The tokens for the parser, which would take the suffix of `1.5D` or the prefix of `r'…'` for a name.
pub fn for_parser(lexemes: &[Lexeme]) -> Result<Vec<TokenWithSpan>> {
    let lexemes = &with_stream_marks(lexemes);
    let (mut tokens, mut rest) = (Vec::with_capacity(lexemes.len()), lexemes.iter().peekable());
    let mut closers = Vec::new();
    while let Some(lexeme) = rest.next() {
        let mut push = |token| tokens.push(TokenWithSpan::new(token, lexeme.token.span));
        let touches = |next: &&Lexeme| next.bytes.start == lexeme.bytes.end;
        match &lexeme.token.token {
            Token::Number(digits, is_long) => {
                let suffix = rest.next_if(|next| touches(next) && next.keyword().is_some()).and_then(Lexeme::keyword);
                let data_type = match suffix.as_deref() {
                    None if *is_long => "BIGINT",
                    None | Some("BD") => {
                        push(Token::Number(digits.clone(), false));
                        continue;
                    }
                    Some("L") => "BIGINT",
                    Some("S") => "SMALLINT",
                    Some("Y") => "TINYINT",
                    Some("D") => "DOUBLE",
                    Some("F") => "FLOAT",
                    Some(_) => {
                        return Err(located(
                            lexeme.token.span.start,
                            "put a name that starts with a digit in backquotes",
                        ));
                    }
                };
                let [cast, to, data_type] = ["CAST", "AS", data_type].map(Token::make_keyword);
                [cast, Token::LParen, Token::SingleQuotedString(digits.clone()), to, data_type, Token::RParen]
                    .into_iter()
                    .for_each(push);
            }
            _ if lexeme.keyword().as_deref() == Some("R")
                && let Some((raw, _)) =
                    rest.next_if(|next| touches(next) && next.quoted().is_some()).and_then(Lexeme::quoted) =>
            {
                push(Token::SingleQuotedString(raw.to_owned()));
            }
            // The parser does not know Flink's `MAP['a', 1]`, so it gets a call.
            _ if lexeme.dialect == Dialect::Flink
                && lexeme.keyword().as_deref() == Some("MAP")
                && rest.next_if(|next| next.token.token == Token::LBracket).is_some() =>
            {
                [lexeme.token.token.clone(), Token::LParen].into_iter().for_each(push);
                closers.push(Token::RParen);
            }
            // The parser takes `exists` only before a query.
            Token::Word(word) if word.keyword == Keyword::EXISTS && takes_lambda(rest.clone()) => {
                push(Token::make_word("exists", Some('`')));
            }
            Token::LBracket => {
                push(Token::LBracket);
                closers.push(Token::RBracket);
            }
            Token::RBracket => push(closers.pop().unwrap_or(Token::RBracket)),
            // The parser reads a bare `user` as a function, and Spark as the column.
            Token::Word(word) if word.keyword == Keyword::USER => push(Token::make_word(&word.value, Some('`'))),
            other => push(lexeme.string().transpose()?.map_or_else(|| other.clone(), Token::SingleQuotedString)),
        }
    }
    Ok(tokens)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tokens_know_their_bytes() {
        let text = "-- 注释\r\nSELECT `名``字`, '北京' /* x */;";
        let pieces: Vec<_> = lex(text, Dialect::Spark).unwrap().into_iter().map(|lexeme| &text[lexeme.bytes]).collect();
        assert_eq!(pieces, ["SELECT", "`名``字`", ",", "'北京'", ";"]);
    }

    #[test]
    fn escapes_are_sparks_unless_flink_would_read_them_otherwise() {
        assert_eq!(unescape(r"it''s \'\u4e2d\001\t\\ \%", '\'').unwrap(), "it's '中\u{1}\t\\ \\%");
        assert_eq!(unescape(r"\d+", '\''), None);
    }
}
