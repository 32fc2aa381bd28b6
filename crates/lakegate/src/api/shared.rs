//! The options that several requests take.

use lakegate_formats::csv::{CsvOptions, parse_delimiter};
use lakegate_rules::keys;

use super::{
    readers::{PAIRS, SWITCH, TEXTS, THREADS, count, not_blank, one_of},
    request::{Options, Reader, Takes, Visitor},
};
use crate::{Actor, Creation, alter::ChangeOptions};

const TRIMMED: Reader<Option<String>> = Reader(Takes::Text, |given| Ok(not_blank(given.text()?.trim()).ok()));

impl Options for Actor {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        let name = Reader(Takes::Text, |given| given.parse(not_blank));
        visitor.option("by", "Who does this. The default is the operating system's user.", name, &mut self.by);
        visitor.option("ticket", "The ticket that asks for it.", TRIMMED, &mut self.ticket);
        visitor.option("reason", "Why it is done.", TRIMMED, &mut self.reason);
    }
}

impl Actor {
    /// An actor without a name is the operating system's user.
    pub fn or_os_user(self) -> Self {
        match self.by.trim().is_empty() {
            true => Self { by: whoami::username().unwrap_or_else(|_| "unknown".into()), ..self },
            false => self,
        }
    }
}

pub(super) fn visit_dry_run(visitor: &mut Visitor<'_>, dry_run: &mut bool) {
    visitor.option("dry_run", "Report what would happen, and change nothing.", SWITCH, dry_run);
}

pub(super) fn visit_breaks(visitor: &mut Visitor<'_>, breaks: &mut Vec<String>) {
    visitor.option("break", "The consumers that the change may break.", TEXTS, breaks);
}

pub(super) fn visit_threads(visitor: &mut Visitor<'_>, threads: &mut usize) {
    visitor.option("threads", "How many threads to use. The default is one for each core.", THREADS, threads);
}

impl Default for ChangeOptions {
    fn default() -> Self {
        Self::new(Actor::default())
    }
}

/// Only some changes need consent to a rewrite, so those add that option.
impl Options for ChangeOptions {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visit_dry_run(visitor, &mut self.dry_run);
        visit_breaks(visitor, &mut self.breaks);
        visit_threads(visitor, &mut self.threads);
        self.actor.visit(visitor);
    }
}

impl ChangeOptions {
    pub(super) fn or_os_user(self) -> Self {
        Self { actor: self.actor.or_os_user(), ..self }
    }
}

/// Table properties. `set` comes last, so it overrides the presets.
impl Options for Vec<(String, String)> {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        let (mut layer, mut environment, mut set) = Default::default();
        let (layers, environments) = (one_of(&["ods", "dwd", "dws", "ads"]), one_of(&["dev", "test", "prod"]));
        visitor.option("layer", "The table's layer, which presets its policy.", layers, &mut layer);
        visitor.option("env", "The table's environment, which presets its policy.", environments, &mut environment);
        visitor.option("set", "Table properties, such as lakegate.validation=lenient.", PAIRS, &mut set);
        let (mut key, mut sequence) = Default::default();
        let columns = || Reader(Takes::Texts, |given| Ok(Some(lakegate_rules::join_names(&given.paths()?))));
        visitor.option(
            "key",
            "The columns that identify a row, which makes every append an upsert.",
            columns(),
            &mut key,
        );
        visitor.option(
            "sequence",
            "The columns by which the greater of two changes to a key is the newer.",
            columns(),
            &mut sequence,
        );
        self.extend(keys::presets(layer, environment).into_iter().chain(keys::of_key(key, sequence)).chain(set));
    }
}

impl Options for Creation {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        self.properties.visit(visitor);
        let names = Reader(Takes::Texts, |given| Ok(given.paths()?.iter().map(|it| it.segments().join(".")).collect()));
        visitor.option("partition_by", "A new table's partition columns.", names, &mut self.partition_by);
    }
}

/// How CSV cells spell numbers and dates, which a replay can say too.
pub(super) fn visit_cell_formats(visitor: &mut Visitor<'_>, csv: &mut CsvOptions) {
    let orders = one_of(&["dmy", "mdy"]);
    visitor.option("decimal", "CSV: the decimal mark.", one_of(&[".", ","]), &mut csv.decimal);
    visitor.option("date_order", "CSV: whether the day or the month comes first.", orders, &mut csv.date_order);
    visitor.option("date_format", "CSV: strftime patterns to try first on dates.", TEXTS, &mut csv.date_formats);
}

impl Options for CsvOptions {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        let Self { delimiter, skip_rows, skip_after_header, skip_footer, totals, no_header, quote, escape, .. } = self;
        let character = Reader(Takes::Text, |given| given.parse(parse_delimiter).map(Some));
        visitor.option("delimiter", "CSV: the character between cells, or tab.", character, delimiter);
        visitor.option("skip_rows", "CSV: the number of lines above the header.", count(), skip_rows);
        visitor.option("skip_after_header", "CSV: the lines to skip under the header.", count(), skip_after_header);
        visitor.option("skip_footer", "CSV: the lines to skip at the end.", count(), skip_footer);
        visitor.option("totals", "CSV: what to do with rows of totals.", one_of(&["keep", "skip"]), totals);
        visitor.option("no_header", "CSV: the first row is data.", SWITCH, no_header);
        visitor.option("quote", "CSV: the quotes around cells.", one_of(&["double", "single", "none"]), quote);
        visitor.option("escape", "CSV: the escape character.", one_of(&["backslash", "none"]), escape);
        let Self { backslash_quotes, nulls, .. } = self;
        visitor.option("backslash_quotes", "CSV: a backslash escapes a quote inside quotes.", SWITCH, backslash_quotes);
        visitor.option("null", "CSV: the unquoted cells that are null, in place of \\N.", TEXTS, nulls);
        visit_cell_formats(visitor, self);
    }
}
