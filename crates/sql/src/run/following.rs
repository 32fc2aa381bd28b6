//! Running a statement that fills a table: once, or with `STREAM` again and again.

use std::time::{Duration, Instant};

use lakegate::{OptionName, Outcome, Result, error, text};

use crate::{
    Listener, Output, Session, StatementOutcome,
    script::{Select, TableName},
};

const DEFAULT_INTERVAL: Duration = Duration::from_secs(5);
const TICK: Duration = Duration::from_millis(50);

/// Leaves out the reports of runs that found nothing.
struct OnlyWrites<'a>(&'a mut dyn Listener);

impl Listener for OnlyWrites<'_> {
    fn show(&mut self, output: Output<'_>) {
        if !matches!(output, Output::Wrote { report, .. } if report.outcome == Outcome::Skipped) {
            self.0.show(output);
        }
    }

    #[cfg(feature = "kafka")]
    fn stream(
        &mut self,
        handle: &lakegate::TableHandle,
        options: lakegate_kafka::StreamOptions,
    ) -> Result<StatementOutcome> {
        self.0.stream(handle, options)
    }
}

impl Session {
    pub(super) fn fill(
        &mut self,
        table: &TableName,
        select: Option<&Select>,
        run: impl Fn(&mut Self, &mut dyn Listener) -> Result<StatementOutcome>,
        listener: &mut dyn Listener,
    ) -> Result<StatementOutcome> {
        let reads_stream = select.map_or(Ok(false), |select| self.reads_stream(select))?;
        let is_endless = reads_stream && !self.settings.until_end;
        if is_endless && !self.is_last {
            return Err(error!(InvalidStatement, "this statement never ends, so those after it would not run")
                .with_hint(text!("say {until_end}, or put them in a project", until_end = OptionName::UntilEnd.on())));
        }
        let mut outcome = run(self, listener)?;
        if reads_stream || self.settings.is_job {
            self.written.push(self.catalog.handle(table)?.location().to_owned());
        }
        while is_endless && outcome == StatementOutcome::Done {
            let due = Instant::now() + self.settings.max_latency.unwrap_or(DEFAULT_INTERVAL);
            while Instant::now() < due {
                self.settings.interrupt.check()?;
                std::thread::sleep(TICK);
            }
            outcome = match run(self, &mut OnlyWrites(listener)) {
                Err(error) if error.is_transient() => {
                    listener.show(Output::Note(format!("waiting: {error}")));
                    StatementOutcome::Done
                }
                outcome => outcome?,
            };
        }
        Ok(outcome)
    }
}
