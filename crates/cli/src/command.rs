//! The command line, and which command it names.

use clap::{CommandFactory, Parser, Subcommand};
use lakegate::Context;

use crate::{
    commands::{
        change, consumers, create, erase, history, load, maintenance, policy, quarantine, read, repair, review, schema,
        status,
    },
    logging::LogFormat,
    output::{Exit, Output, Ran},
};

/// Loads data into Delta tables under each table's own schema policy.
#[derive(Parser)]
#[command(name = "lakegate", version, after_help = EXIT_CODES, max_term_width = 120)]
pub(crate) struct Cli {
    /// Print JSON: one object, or for a list one object a line
    #[arg(long, global = true, display_order = 1000)]
    pub json: bool,
    #[command(subcommand)]
    pub command: Command,
}

const EXIT_CODES: &str = "Exit status: 0 done; 1 the data, the schema or the policy said no; 2 could not run.";

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Load files into a table, creating it if there is none
    Load(load::Load),
    /// Give the report and exit status of load, and write nothing
    Check(load::Load),
    /// Stream messages from Kafka into a table, exactly once
    #[cfg(feature = "kafka")]
    Stream(crate::commands::stream::Stream),
    /// Create an empty table
    Create(create::Create),
    /// Print a table's rows
    Read(read::Read),
    /// Print a table's schema
    Schema(schema::Schema),
    /// List a table's versions, newest first
    History(history::History),
    /// Show how the schema and policy differ between two versions
    Diff(history::Diff),
    /// Show the state of a table, or of every table in a warehouse
    Status(status::Status),
    /// Check a table's log, files and ledger against each other
    Verify(status::Verify),
    /// Show or change a table's policy
    Policy(policy::Policy),
    /// Change a table's schema
    Alter(change::Alter),
    /// Make a table match a schema, such as one kept in git
    Apply(change::Apply),
    /// List, add or remove those who read a table
    Consumers(consumers::Consumers),
    /// Erase records with every copy of them, and give up the earlier versions
    Erase(erase::Erase),
    /// List the changes that wait for approval, or show one
    Proposals(review::Proposals),
    /// Apply a proposal, and write the records that wait for it
    Approve(review::Approve),
    /// Reject a proposal
    Reject(review::Reject),
    /// List, replay or discard quarantined records
    #[command(subcommand, override_usage = "lakegate quarantine <list|replay|discard> [OPTIONS] <TABLE>")]
    Quarantine(quarantine::Quarantine),
    /// Return to an earlier version's schema, and keep every later row
    Rollback(change::Rollback),
    /// Return to an earlier version's data and schema
    Restore(change::Restore),
    /// Run Spark or Flink SQL
    #[cfg(feature = "sql")]
    Sql(crate::commands::sql::Sql),
    /// Write a small warehouse project that runs
    #[cfg(feature = "project")]
    Init(crate::commands::project::Init),
    /// Show how a warehouse differs from its project, and check every job
    #[cfg(feature = "project")]
    Plan(crate::commands::project::Plan),
    /// Make a warehouse as its project says, under each table's policy
    #[cfg(feature = "project")]
    Deploy(crate::commands::project::Deploy),
    /// Run a project's loads, streams and jobs
    #[cfg(feature = "project")]
    Run(crate::commands::project::Run),
    /// Merge the small files of a table, or of every table in a warehouse
    Optimize(maintenance::Optimize),
    /// Delete the files that no version within the retention needs
    Vacuum(maintenance::Vacuum),
    /// Rewrite the files that other engines misread, and recover from a lost commit or ledger
    Repair(repair::Repair),
    /// Accept records over HTTP, and serve the review page
    #[cfg(feature = "server")]
    Serve(crate::commands::serve::Serve),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub fn log_format(&self) -> LogFormat {
        match self {
            #[cfg(feature = "kafka")]
            Self::Stream(command) => command.log.log_format,
            #[cfg(feature = "sql")]
            Self::Sql(command) => command.log.log_format,
            #[cfg(feature = "server")]
            Self::Serve(command) => command.log.log_format,
            #[cfg(feature = "project")]
            Self::Run(command) => command.log.log_format,
            _ => LogFormat::Text,
        }
    }

    pub fn run(self, context: &Context, out: &mut Output) -> Ran {
        match self {
            Self::Load(command) => command.run(context, false, out),
            Self::Check(command) => command.run(context, true, out),
            #[cfg(feature = "kafka")]
            Self::Stream(command) => command.run(context, out),
            Self::Create(command) => command.run(context, out),
            Self::Read(command) => command.run(context, out),
            Self::Schema(command) => command.run(context, out),
            Self::History(command) => command.run(context, out),
            Self::Diff(command) => command.run(context, out),
            Self::Status(command) => command.run(context, out),
            Self::Verify(command) => command.run(context, out),
            Self::Policy(command) => command.run(context, out),
            Self::Alter(command) => command.run(context, out),
            Self::Apply(command) => command.run(context, out),
            Self::Proposals(command) => command.run(context, out),
            Self::Approve(command) => command.run(context, out),
            Self::Reject(command) => command.run(context, out),
            Self::Quarantine(command) => command.run(context, out),
            Self::Rollback(command) => command.run(context, out),
            Self::Restore(command) => command.run(context, out),
            #[cfg(feature = "sql")]
            Self::Sql(command) => command.run(context, out),
            #[cfg(feature = "project")]
            Self::Init(command) => command.run(out),
            #[cfg(feature = "project")]
            Self::Plan(command) => command.run(context, out),
            #[cfg(feature = "project")]
            Self::Deploy(command) => command.run(context, out),
            #[cfg(feature = "project")]
            Self::Run(command) => command.run(context, out),
            Self::Erase(command) => command.run(context, out),
            Self::Consumers(command) => command.run(context, out),
            Self::Optimize(command) => command.run(context, out),
            Self::Vacuum(command) => command.run(context, out),
            Self::Repair(command) => command.run(context, out),
            #[cfg(feature = "server")]
            Self::Serve(command) => command.run(context, out),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "lakegate", &mut script);
                out.bytes(&script);
                Ok(Exit::Done)
            }
        }
    }
}
