//! `sql`.

use std::io::{IsTerminal, Read};

use clap::Args;
use lakegate::{Context, Load, error};
use lakegate_sql::{Listener, Output as Shown, Session, Settings, StatementOutcome};
use serde::Serialize;

use crate::{
    alerting::AlertFlags,
    flags::{ActorFlags, DriftFlags, request},
    logging::LogFlags,
    output::{Exit, Output, Ran, RowPrinter, change, report},
};

#[derive(Args, Serialize)]
#[command(override_usage = "lakegate sql [OPTIONS] [-e <STATEMENTS> | -f <FILE>]")]
pub struct Sql {
    /// Statements, separated by semicolons [default: read from standard input]
    #[arg(short, long, value_name = "STATEMENTS", conflicts_with = "file", allow_hyphen_values = true)]
    #[serde(skip)]
    execute: Option<String>,
    /// A file of statements
    #[arg(short, long)]
    #[serde(skip)]
    file: Option<String>,
    /// The folder or cloud URL in which ods.events is the table ods/events
    #[arg(long, value_name = "DIR", default_value = ".")]
    #[serde(skip)]
    warehouse: String,
    /// Stop an INSERT from Kafka or from a STREAM once it has what is there at the start
    #[arg(long)]
    #[serde(skip)]
    until_end: bool,
    /// Have a statement with STREAM replace its table's rows, and read its source from the start
    #[arg(long)]
    #[serde(skip)]
    full_refresh: bool,
    /// The value of ${NAME} in the statements; may repeat
    #[arg(long, visible_alias = "hivevar", value_name = "NAME=VALUE", value_parser = variable)]
    #[serde(skip)]
    var: Vec<(String, String)>,
    #[command(flatten)]
    #[serde(flatten)]
    drift: DriftFlags,
    #[command(flatten)]
    #[serde(flatten)]
    actor: ActorFlags,
    #[command(flatten)]
    #[serde(skip)]
    pub log: LogFlags,
    #[command(flatten)]
    #[serde(skip)]
    alerts: AlertFlags,
}

impl Sql {
    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        let write = request::<Load>(&self)?.write_options()?;
        let script = match (self.execute, self.file.filter(|path| path != "-")) {
            (Some(script), _) => script,
            (_, Some(path)) => lakegate::text_file(&path)?,
            _ => standard_input(out)?,
        };
        let (variables, full_refresh) = (self.var.into_iter().collect(), self.full_refresh);
        let settings = Settings { until_end: self.until_end, full_refresh, variables, ..Settings::new(write) };
        let (mut session, _alerting) = (Session::new(context, &self.warehouse, settings), self.alerts.start(context)?);
        let outcome = session.run(&script, &mut Terminal { out, printer: None })?;
        Ok(Exit::refused_if(outcome == StatementOutcome::Refused))
    }
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.trim().into(), value.into())).ok_or("expected NAME=VALUE")
}

fn standard_input(out: &mut Output) -> lakegate::Result<String> {
    let (mut input, mut script) = (std::io::stdin(), String::new());
    if input.is_terminal() {
        out.aside("note", "type the statements, then Ctrl-D to run them");
    }
    input
        .read_to_string(&mut script)
        .map_err(|cause| error!(NoSuchFile, "cannot read standard input: {cause}", cause))?;
    Ok(script)
}

struct Terminal<'a> {
    out: &'a mut Output,
    printer: Option<RowPrinter>,
}

impl Listener for Terminal<'_> {
    fn show(&mut self, shown: Shown<'_>) {
        let Self { out, printer } = self;
        match shown {
            Shown::Columns(names) => *printer = Some(RowPrinter::new(names)),
            Shown::Rows(batch) => printer.iter_mut().for_each(|printer| printer.print(out, batch)),
            Shown::End => printer.take().into_iter().for_each(|printer| printer.finish(out)),
            Shown::Wrote { table, report } => _ = report::show(out, table, report, report),
            Shown::Changed { table, report } => _ = change::show(out, table, report),
            Shown::Done { report, .. } if out.json => out.object(&report),
            Shown::Done { text, .. } => text.lines().for_each(|line| out.line(line)),
            Shown::Note(note) => out.aside("note", note),
        }
        out.flush();
    }

    fn is_closed(&self) -> bool {
        self.out.is_closed()
    }

    #[cfg(feature = "kafka")]
    fn stream(
        &mut self,
        handle: &lakegate::TableHandle,
        mut options: lakegate_kafka::StreamOptions,
    ) -> lakegate::Result<StatementOutcome> {
        use lakegate::Spell;

        use crate::{
            output::stream::{StreamLog, show},
            signals::GracefulStop,
        };
        let signals = GracefulStop::start()?;
        options.stop = signals.flag();
        let mut log = StreamLog::of(handle, &Default::default());
        log.spelling = &lakegate_sql::SqlSpelling;
        let mut totals = lakegate_kafka::stream(handle, &options, &mut log)?;
        totals.report.spell(&lakegate_sql::SqlSpelling);
        Ok(match show(self.out, handle.location(), &totals) {
            Exit::Done if options.stop.load(std::sync::atomic::Ordering::Relaxed) => StatementOutcome::Stopped,
            Exit::Done => StatementOutcome::Done,
            _ => StatementOutcome::Refused,
        })
    }
}
