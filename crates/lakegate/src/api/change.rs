//! Changing a table's schema, or going back to an earlier version.

use lakegate_rules::{ColumnList, DdlError, FieldPath, parse_addition, parse_retyping, take_name};

use super::{
    readers::{COLUMN_LIST, PATHS, SWITCH, parsed},
    request::{Given, Options, Reader, Takes, Visitor, request, required},
    schema::serde_and_schema,
};
use crate::{
    At, OptionName, Result, TableHandle,
    alter::{self, ChangeOptions, ChangeReport, Edits},
    create::check_has_rules,
    error,
};

/// Adds, changes, drops or renames fields.
#[derive(Debug, Clone, Default)]
pub struct Alter {
    /// There must be at least one.
    pub edits: Edits,
    /// Who asks, and whether a rewrite is allowed.
    pub options: ChangeOptions,
}

impl Options for Alter {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        let Edits { add, retype, drop, rename, merge, using, .. } = &mut self.edits;
        let additions = Reader(Takes::Texts, |given| definitions(given, parse_addition));
        let types = Reader(Takes::Texts, |given| definitions(given, parse_retyping));
        let renamings = Reader(Takes::Pairs, |given| given.parse_each(renaming));
        visitor.option("add", "Fields to add, as `x INT` or `geo.alt DOUBLE FIRST`.", additions, add);
        visitor.option("type", "Fields with their new types, as `n BIGINT`.", types, retype);
        visitor.option("drop", "Fields to drop, with their values.", PATHS, drop);
        visitor.option("rename", "Fields to rename, as OLD=NEW.", renamings, rename);
        let merges = Reader(Takes::Pairs, |given| given.parse_each(renaming));
        visitor.option("merge", "Fields to merge into their earlier names, as NEW=OLD.", merges, merge);
        visitor.option(
            "using",
            "An expression that converts the values of the one field in `type`.",
            super::readers::NOT_BLANK,
            using,
        );
        visit_with_rewrite(visitor, &mut self.options);
    }
}

/// Makes a table match a column list.
#[derive(Debug, Clone, Default)]
pub struct Apply {
    /// It is required.
    pub schema: Option<ColumnList>,
    /// Who asks, and whether a rewrite is allowed.
    pub options: ChangeOptions,
}

impl Options for Apply {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visitor.option("schema", "The columns that the table should have.", COLUMN_LIST, &mut self.schema);
        visit_with_rewrite(visitor, &mut self.options);
    }
}

serde_and_schema!(Alter, Apply);

fn visit_with_rewrite(visitor: &mut Visitor<'_>, options: &mut ChangeOptions) {
    visitor.option("rewrite", "Allow a change that rewrites the table's files.", SWITCH, &mut options.rewrite);
    options.visit(visitor);
}

fn definitions<T>(given: &Given<'_>, parse: fn(&str) -> Result<Vec<T>, DdlError>) -> Result<Vec<T>> {
    let parsed: Result<Vec<_>, _> = given.texts()?.iter().map(|text| parse(text)).collect();
    let parsed = parsed.map_err(|cause| error!(InvalidSchema, "{option}: {cause}", option = given.option, cause))?;
    Ok(parsed.into_iter().flatten().collect())
}

/// The new name may repeat the old one's parent, as in `geo.lat=geo.latitude`.
fn renaming(text: &str) -> Result<(FieldPath, String), String> {
    let mut rest = text;
    while let Some((_, after)) = take_name(rest, &['.', '=']) {
        let Some(new) = after.strip_prefix('=') else {
            rest = after.strip_prefix('.').unwrap_or_default();
            continue;
        };
        let parse = |path: &str| path.trim().parse::<FieldPath>().map_err(|cause| cause.to_string());
        let (old, new) = (parse(&text[..text.len() - after.len()])?, parse(new)?);
        if !new.parent().is_root() && !new.parent().same_as(&old.parent()) {
            return Err("a rename cannot move a field to another struct".into());
        }
        return Ok((old, new.name().to_owned()));
    }
    Err("expected OLD=NEW".into())
}

request! {
    /// Returns to an earlier version's schema, and keeps every later row.
    pub struct Rollback {
        /// A version or a time. It is required.
        pub to: Option<At> = parsed(),
        /// Go ahead even though values are lost.
        pub yes: bool = SWITCH,
        /// Whether a row that no longer fits fails the rollback, or is quarantined.
        pub on_violation: Option<super::OnViolation> = super::readers::one_of(&["fail", "quarantine"]),
        /// Who asks. A rewrite needs no consent.
        pub options: ChangeOptions,
    }
}

request! {
    /// Returns to an earlier version's data and schema.
    pub struct Restore {
        /// A version or a time. It is required.
        pub to: Option<At> = parsed(),
        /// Who asks. A rewrite needs no consent.
        pub options: ChangeOptions,
    }
}

impl TableHandle {
    /// Makes the edits, proposes them or refuses them, as the table's policy says.
    pub fn alter(&self, Alter { edits, options }: Alter) -> Result<ChangeReport> {
        let Edits { rename, drop, retype, add, nullable, comment, merge, using } = &edits;
        if using.is_some() && retype.len() != 1 {
            let (using, retype) = (OptionName::of("using"), OptionName::Type);
            return Err(error!(InvalidOption, "{using} needs exactly one field in {retype}", using, retype));
        }
        if merge.len() + rename.len() + drop.len() + retype.len() + add.len() + nullable.len() + comment.len() == 0 {
            let [add, retype, drop, rename] = ["add", "type", "drop", "rename"].map(OptionName::of);
            return Err(error!(
                InvalidOption,
                "there is nothing to change: give {add}, {retype}, {drop} or {rename}", add, retype, drop, rename
            ));
        }
        alter::alter(self, &edits, &options.or_os_user())
    }

    /// Like [`Self::alter`], with the edits that lead to the given columns.
    pub fn apply(&self, Apply { schema, options }: Apply) -> Result<ChangeReport> {
        let wanted = required("schema", schema)?;
        check_has_rules(At::Latest.snapshot(self)?.metadata(), &wanted)?;
        alter::apply(self, &wanted.schema, &options.or_os_user())
    }

    /// Returns to an earlier schema, if the table's policy allows.
    pub fn rollback(&self, Rollback { to, yes, on_violation, options }: Rollback) -> Result<ChangeReport> {
        let quarantines = on_violation == Some(super::OnViolation::Quarantine);
        alter::rollback(
            self,
            required("to", to)?,
            yes,
            quarantines,
            &ChangeOptions { rewrite: true, ..options.or_os_user() },
        )
    }

    /// Returns to an earlier version, if the table's policy allows.
    pub fn restore(&self, Restore { to, options }: Restore) -> Result<ChangeReport> {
        alter::restore(self, required("to", to)?, &ChangeOptions { rewrite: true, ..options.or_os_user() })
    }
}
