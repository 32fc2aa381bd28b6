//! Making the warehouse as the project says, as far as each table's policy allows.

use lakegate::{Actor, ChangeOptions, Result, Table, consumers::edit_consumers, text};

use crate::{Plan, Project, TableOutcome};

#[derive(Debug, Clone, Default)]
pub struct DeployOptions {
    /// Consent to changes that rewrite a table.
    pub rewrite: bool,
    /// The consumers, jobs included, that it may break.
    pub breaks: Vec<String>,
    pub actor: Actor,
}

impl Project {
    /// It changes nothing if a job would fail afterwards. Otherwise a table that waits or refuses holds up no other,
    /// and deploying again does what is left.
    pub fn deploy(&self, DeployOptions { rewrite, breaks, actor }: DeployOptions) -> Result<Plan> {
        let mut plan = self.plan_of(self.check_jobs()?);
        if plan.jobs.iter().any(|job| job.error.is_some() && !breaks.contains(&job.job)) {
            let consent = lakegate::OptionName::Break.is("JOB");
            plan.notes.push(text!("nothing was deployed; mend the job, or agree with {consent}", consent));
            return Ok(plan.concluded(|_| false));
        }
        let options = ChangeOptions { rewrite, breaks, ..ChangeOptions::new(actor.or_os_user()) };
        for table in &self.tables {
            plan.tables.push(self.bring_in_line(table, &self.locate(&table.name)?, &plan.jobs, &options));
        }
        for name in self.read_tables(&plan.jobs) {
            let handle = self.locate(&name)?;
            let Some(table) = Table::find(&handle)? else { continue };
            let register = |_: &Table, consumers: &mut _| {
                self.register_jobs(&name, &plan.jobs, consumers);
                Ok(())
            };
            match edit_consumers(&handle, &options.actor, register) {
                Ok(consumers) => plan.note_consumers(&name, &table.ledger.consumers, &consumers),
                // It may be another team's, and only readable.
                Err(error) if self.table(&name).is_none() => {
                    plan.notes.push(text!(
                        "the jobs are not registered as consumers of {name}: {cause}",
                        name,
                        cause = error.message()
                    ));
                }
                Err(error) => return Err(error),
            }
        }
        plan.jobs.retain(|job| job.error.is_none());
        Ok(plan.concluded(|outcome| outcome >= TableOutcome::Proposed))
    }
}
