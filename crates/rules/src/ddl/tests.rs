use serde_json::json;

use super::*;
use crate::{DECLARED_TEXT_KEY, GENERATION_KEY};

#[test]
fn every_spelling_of_a_type_is_read() {
    for (spellings, delta_name) in [
        ("BOOLEAN|bool", "boolean"),
        ("TINYINT", "byte"),
        ("SmallInt", "short"),
        ("INT", "integer"),
        ("BIGINT", "long"),
        ("REAL", "float"),
        ("DOUBLE PRECISION", "double"),
        ("DECIMAL|DEC(10)|NUMERIC(10, 0)", "decimal(10,0)"),
        ("DECIMAL(38,38)", "decimal(38,38)"),
        ("VARCHAR|VARCHAR(5)|CHAR|CHARACTER VARYING(3)", "string"),
        ("BYTES|VARBINARY(9)", "binary"),
        ("DATE", "date"),
        ("TIMESTAMP(3)|TIMESTAMP_LTZ(9)|TIMESTAMP(3) WITH LOCAL TIME ZONE|TIMESTAMP WITH TIME ZONE", "timestamp"),
        ("TIMESTAMP_NTZ(6)|TIMESTAMP WITHOUT TIME ZONE", "timestamp_ntz"),
        ("STRUCT<a INT>|ROW<a INT>|ROW(a INT)|ROW<a INT 'why'>", "struct<a: integer>"),
        ("ARRAY<ARRAY<INT NULL>>|INT ARRAY ARRAY", "array<array<integer>>"),
        ("MAP<STRING NOT NULL, DATE ARRAY>", "map<string,array<date>>"),
    ] {
        for spelling in spellings.split('|').chain([delta_name]) {
            assert_eq!(parse_type(spelling).map(|parsed| parsed.to_string()).as_deref(), Ok(delta_name), "{spelling}");
        }
    }
}

#[test]
fn layout_makes_no_difference() {
    let plain = parse_columns("id BIGINT NOT NULL, 订单 STRING COMMENT 'it\\'s'").unwrap();
    assert_eq!((plain.fields[0].nullable, plain.fields[1].comment()), (false, Some("it's")));
    for text in [
        "\u{feff}(\r\n  `id` bigint not null, -- 主键\r\n  \"订单\" STRING NULL COMMENT 'it''s',\r\n);\r\n",
        "/* a, b */ id: long NOT NULL, `订单` string comment \"it's\" null; -- done",
    ] {
        assert_eq!(parse_columns(text).as_ref(), Ok(&plain), "{text}");
    }
}

#[test]
fn keywords_can_be_names() {
    let text = "comment STRING,\nprimary INT,\nwatermark DATE,\narray STRUCT<check: INT, not: INT>";
    assert_eq!(to_ddl(&parse_columns(text).unwrap()), text);
}

#[test]
fn generated_columns_and_constraints_print_as_they_were_read() {
    let text = "constraint INT,\nday DATE NOT NULL COMMENT 'local' GENERATED ALWAYS AS (CAST(at AS DATE)),\n\
        CONSTRAINT `no )` CHECK (note NOT IN (')', 'it\\'s') -- why\n)";
    let list = ColumnList::parse(text).unwrap();
    assert_eq!(list.schema.fields[1].metadata[GENERATION_KEY], "CAST(at AS DATE)");
    assert_eq!(list.constraints, [("no )".into(), r"note NOT IN (')', 'it\'s') -- why".into())]);
    assert_eq!(list.to_string(), text);
    let reordered = "day DATE GENERATED ALWAYS AS ( CAST(at AS DATE) ) COMMENT 'local' NOT NULL";
    assert_eq!(parse_columns(reordered).unwrap().fields[0], list.schema.fields[1]);
    assert!(parse_addition("day DATE GENERATED ALWAYS AS (d)").is_err());
}

#[test]
fn lengths_are_kept_in_sparks_words() {
    let schema =
        parse_columns("a VARCHAR(5), b CHAR(2) ARRAY, c MAP<LONG, VARCHAR(7)>, d VARCHAR(2147483647)").unwrap();
    let declared: Vec<_> = schema.fields.iter().map(|field| field.metadata.get(DECLARED_TEXT_KEY)).collect();
    assert_eq!(json!(declared), json!(["varchar(5)", "array<char(2)>", "map<bigint,varchar(7)>", null]));
    assert_eq!(schema.fields.iter().map(Field::max_chars).collect::<Vec<_>>(), [Some(5), Some(2), Some(7), None]);
}

#[test]
fn errors_say_where_and_why() {
    for (text, start) in [
        ("", "line 1, column 1: expected a column name, found the end"),
        ("a INT,\r\n名 STRNG", "line 2, column 3: expected a type, found 'STRNG'; did you mean STRING?"),
        ("a", "line 1, column 2: expected a type"),
        ("a INT b INT", "line 1, column 7: expected ',' or the end, found 'b'"),
        ("a INT，b INT", "line 1, column 6: expected ',' or the end, found the full-width"),
        ("(a INT", "line 1, column 7: expected ',' or ')'"),
        ("user-id INT", "line 1, column 5: expected a type, found '-'; put a name"),
        ("a INT, A INT", "line 1, column 8: A is named twice"),
        ("s ROW<é INT, É INT>", "line 1, column 14: É is named twice"),
        ("`a\0` INT", "line 1, column 1: a name cannot contain NUL"),
        ("s STRUCT<>", "line 1, column 10: a struct needs"),
        ("m MAP<ARRAY<INT>, INT>", "line 1, column 7: a map's key must be a scalar"),
        ("m MAP<CHAR(2), INT>", "line 1, column 7: the length of a map's keys"),
        ("a ARRAY<INT NOT NULL>", "line 1, column 13: NOT NULL is not allowed"),
        ("a INT NOT NULL ARRAY", "line 1, column 7: NOT NULL is not allowed"),
        ("a ROW<b INT NOT NULL> ARRAY", "line 1, column 23: NOT NULL is not allowed"),
        ("a MAP<INT, ROW<b INT NOT NULL>>", "line 1, column 22: NOT NULL is not allowed"),
        ("a DECIMAL(39)", "line 1, column 11: expected a precision from 1 to 38"),
        ("a DECIMAL(5,6)", "line 1, column 13: expected a scale from 0 to 5"),
        ("a DATETIME", "line 1, column 3: the type DATETIME is not supported; use TIMESTAMP"),
        ("a INT DEFAULT 1", "line 1, column 7: DEFAULT is not supported"),
        ("a INT PRIMARY KEY, PRIMARY KEY (a)", "line 1, column 20: a table has only one PRIMARY KEY"),
        ("s STRUCT<a INT PRIMARY KEY>", "line 1, column 16: PRIMARY KEY is not supported here"),
        ("t DATE, WATERMARK FOR t AS t", "line 1, column 9: WATERMARK is not supported"),
        ("(a INT) PARTITIONED BY (a)", "line 1, column 9: PARTITIONED BY is not supported"),
        ("a INT GENERATED ALWAYS AS IDENTITY", "line 1, column 7: GENERATED is not supported"),
        ("s ROW<a INT GENERATED ALWAYS AS (1)>", "line 1, column 13: GENERATED is not supported"),
        ("a INT GENERATED ALWAYS AS (f(b)", "line 1, column 27: this parenthesis is never closed"),
        ("a INT, CONSTRAINT c CHECK (a), CONSTRAINT C CHECK (a)", "line 1, column 43: C is named twice"),
        ("CONSTRAINT c CHECK (a)", "line 1, column 1: expected a column"),
        ("a AS 1", "line 1, column 3: a computed column"),
        ("a INT COMMENT 'x", "line 1, column 15: this quote is never closed"),
        ("a INT /* x", "line 1, column 7: this comment is never closed"),
    ] {
        let message = parse_columns(text).unwrap_err().to_string();
        assert!(message.starts_with(start), "{text}: {message}");
    }
}

#[test]
fn nesting_stops_at_forty_levels() {
    for (open, close) in [("ARRAY<", ">"), ("ROW(a ", ")"), ("MAP<INT,", ">"), ("", " ARRAY")] {
        let nested = |levels: usize| parse_columns(&format!("a {}INT{}", open.repeat(levels), close.repeat(levels)));
        assert_eq!(nested(39).unwrap().depth(), 40);
        for levels in [40, 50_000] {
            assert!(nested(levels).unwrap_err().problem.contains("40 levels"), "{open}{close}");
        }
    }
    assert!(parse_type(&"MAP<".repeat(50_000)).unwrap_err().problem.contains("40 levels"));
    assert!(parse_addition(&format!("{}a INT", "s.".repeat(40))).unwrap_err().problem.contains("40 levels"));
}

#[test]
fn additions_have_a_parent_and_a_position() {
    let additions = parse_addition("s.`a.b` STRING COMMENT 'x' FIRST, x INT AFTER `y z`, first DATE NOT NULL").unwrap();
    let addition = |parent, column, position| {
        let field = parse_columns(column).unwrap().fields.remove(0);
        Addition { parent, field, position }
    };
    let expected = [
        addition(FieldPath::of("s"), "`a.b` STRING COMMENT 'x'", ColumnPosition::First),
        addition(FieldPath::root(), "x INT", ColumnPosition::After("y z".into())),
        addition(FieldPath::root(), "first DATE NOT NULL", ColumnPosition::Last),
    ];
    assert_eq!(additions, expected);
    for refused in ["x INT AFTER", "x INT FIRST AFTER y", "s.x INT, S.X INT"] {
        assert!(parse_addition(refused).is_err(), "{refused}");
    }
}

#[test]
fn retypings_take_an_optional_keyword() {
    let expected = vec![("type".parse().unwrap(), DataType::Long), ("s.x".parse().unwrap(), DataType::Double)];
    assert_eq!(parse_retyping("type BIGINT, s.x TYPE DOUBLE"), Ok(expected));
    for refused in ["n", "n BIGINT NOT NULL", "n VARCHAR(3)"] {
        assert!(parse_retyping(refused).is_err(), "{refused}");
    }
}

/// A seeded generator, so that a failure repeats.
struct SeededRandom(u64);

impl SeededRandom {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn text(&mut self) -> String {
        let pieces: Vec<_> = "a|N|_|7|订|`|'|\"|\\|.|,| |\n|\r|<|>|(|)|--|/*|;|:|，|NOT|ARRAY".split('|').collect();
        (0..self.below(4)).map(|_| pieces[self.below(pieces.len())]).collect()
    }

    fn scalar(&mut self) -> DataType {
        use DataType::*;
        let precision = 1 + self.below(38);
        let decimal = Decimal { precision: precision as u8, scale: self.below(precision + 1) as u8 };
        let all = [Boolean, Byte, Short, Integer, Long, Float, Double, decimal, String, Binary, Date, Timestamp];
        all.get(self.below(all.len() + 1)).cloned().unwrap_or(TimestampNtz)
    }

    fn data_type(&mut self, levels: usize, may_require: bool) -> DataType {
        match if levels == 0 { 3 } else { self.below(6) } {
            0 => DataType::array(self.data_type(levels - 1, false)),
            1 => DataType::map(self.scalar(), self.data_type(levels - 1, false)),
            2 => DataType::Struct(self.schema(levels - 1, may_require)),
            _ => self.scalar(),
        }
    }

    fn schema(&mut self, levels: usize, may_require: bool) -> Schema {
        let mut schema = Schema::default();
        for _ in 0..=self.below(4) {
            let mut field = Field::new(self.text(), self.data_type(levels, may_require));
            field.nullable = !may_require || self.below(3) > 0;
            if field.data_type == DataType::String && self.below(2) == 0 {
                field.metadata.insert(DECLARED_TEXT_KEY.into(), format!("varchar({})", 1 + self.below(99)).into());
            }
            if self.below(3) == 0 {
                field.metadata.insert("comment".into(), self.text().into());
            }
            if schema.field(&field.name).is_none() {
                schema.fields.push(field);
            }
        }
        schema
    }
}

#[test]
fn printed_schemas_read_back_the_same() {
    for seed in 0..1000 {
        let schema = SeededRandom(seed).schema(4, true);
        let text = to_ddl(&schema);
        assert_eq!(parse_columns(&text), Ok(schema), "seed {seed}: {text}");
    }
}

#[test]
fn mangled_text_is_refused_at_a_real_place_or_read_consistently() {
    for seed in 0..3000 {
        let mut random = SeededRandom(seed);
        let mut chars: Vec<char> = to_ddl(&random.schema(3, true)).chars().collect();
        for _ in 0..=random.below(3) {
            let start = random.below(chars.len() + 1);
            chars.splice(start..chars.len().min(start + random.below(4)), random.text().chars());
        }
        let text: String = chars.into_iter().collect();
        let columns = parse_columns(&text);
        if let Ok(schema) = &columns {
            assert_eq!(parse_columns(&to_ddl(schema)), columns, "seed {seed}: {text}");
        }
        let errors = [columns.err(), parse_type(&text).err(), parse_addition(&text).err(), parse_retyping(&text).err()];
        for error in errors.into_iter().flatten() {
            let line = text.split('\n').nth(error.line - 1).unwrap();
            assert!(error.column <= line.chars().count() + 1, "seed {seed}: {error}");
        }
    }
}
