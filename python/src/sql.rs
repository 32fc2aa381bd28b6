//! `lakegate.sql`, and the methods that change rows.

use arrow::array::{RecordBatch, RecordBatchIterator};
use lakegate::{
    Load, Outcome, Request, Result, Spell, TableHandle,
    stream::{Event, Observer},
};
use lakegate_alerts::AlertOptions;
use lakegate_kafka::StreamOptions;
use lakegate_sql::{Interrupt, Listener, Output, Session, Settings, StatementOutcome};
use pyo3::prelude::*;

use crate::{
    capsule::{Stream, import_with_schema},
    context::Target,
    convert::{Answer, answer, options_from, warn, with_alerts, write_answer},
    spelling::spelling_of,
    supervise::supervise,
};

/// The rows or the report of the last statement that ran. Some statements have neither.
#[pyfunction]
pub fn run_sql(
    py: Python<'_>,
    script: &str,
    warehouse: Target,
    options: &str,
    until_end: bool,
    full_refresh: bool,
    variables: std::collections::BTreeMap<String, String>,
) -> PyResult<(Option<Stream>, Option<Answer>)> {
    let adjust = |usual| Settings { until_end, full_refresh, variables, ..usual };
    let LastResult { batches, answer, .. } =
        in_session(py, &warehouse, options, adjust, |session, last| session.run(script, last))?;
    let schema = batches.first().map(RecordBatch::schema);
    Ok((schema.map(|schema| Stream::new(RecordBatchIterator::new(batches.into_iter().map(Ok), schema))), answer))
}

/// Runs a statement that changes the rows of `table`, which it calls `t`. It may read `source` as `s`.
#[pyfunction]
pub fn edit_rows(
    py: Python<'_>,
    table: Target,
    statement: &str,
    options: &str,
    source: Option<&Bound<'_, PyAny>>,
) -> PyResult<Option<Answer>> {
    let source = source.map(import_with_schema).transpose()?;
    let edit = |session: &mut Session, last: &mut LastResult| {
        session.declare_table("t", table.table()?);
        source.iter().try_for_each(|batches| session.declare_rows("s", batches))?;
        session.run_edit(statement, last)
    };
    Ok(in_session(py, &table, options, |usual| usual, edit)?.answer)
}

fn in_session(
    py: Python<'_>,
    warehouse: &Target,
    options: &str,
    adjust: impl FnOnce(Settings) -> Settings + Send,
    run: impl FnOnce(&mut Session, &mut LastResult) -> Result<StatementOutcome> + Send,
) -> PyResult<LastResult> {
    supervise(py, None, |caller| {
        let (context, mut options) = (warehouse.context(), options_from(options)?);
        let alerts = AlertOptions::take(&mut options)?;
        let (write, interrupt) = (Load::from_arguments(&options)?.write_options()?, caller.interrupt());
        let mut last = LastResult { interrupt: interrupt.clone(), ..LastResult::default() };
        let settings = adjust(Settings { interrupt, ..Settings::new(write) });
        let mut session = Session::new(&context, &warehouse.location, settings);
        with_alerts(alerts.start(&context)?, || run(&mut session, &mut last))?;
        Ok(last)
    })
}

#[derive(Default)]
struct LastResult {
    batches: Vec<RecordBatch>,
    answer: Option<Answer>,
    interrupt: Interrupt,
}

impl Listener for LastResult {
    fn next_statement(&mut self) {
        (self.batches, self.answer) = Default::default();
    }

    /// The result has no room for notes, so they are logged. A refusal's are in its exception.
    fn show(&mut self, output: Output<'_>) {
        match output {
            Output::Columns(_) | Output::End => {}
            Output::Rows(batch) => self.batches.push(batch.clone()),
            Output::Wrote { report, .. } => {
                report.notes.iter().filter(|_| report.error.is_none()).for_each(|note| warn(&note.to_string()));
                self.answer = Some(write_answer(report.clone(), spelling_of("sql")));
            }
            Output::Changed { report, .. } => {
                report.notes.iter().filter(|_| report.error.is_none()).for_each(|note| warn(&note.to_string()));
                self.answer = Some(answer(report, report.error.clone()));
            }
            Output::Done { report, .. } => self.answer = Some(answer(&report, None)),
            Output::Note(note) => warn(&note),
        }
    }

    fn stream(&mut self, handle: &TableHandle, mut options: StreamOptions) -> Result<StatementOutcome> {
        options.stop = self.interrupt.0.clone();
        let mut totals = lakegate_kafka::stream(handle, &options, &mut Warnings)?;
        totals.report.spell(spelling_of("sql"));
        self.answer = Some(answer(&totals, totals.report.error.clone()));
        self.interrupt.check()?;
        Ok(if totals.report.outcome == Outcome::Refused { StatementOutcome::Refused } else { StatementOutcome::Done })
    }
}

struct Warnings;

impl Observer for Warnings {
    fn event(&mut self, event: Event<'_>) {
        if let Event::Warning { text, .. } = event {
            warn(&text.clone().spelled(spelling_of("sql")).to_string());
        }
    }
}
