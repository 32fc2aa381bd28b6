//! The command inside another program, so that a binding has the same options, checks and reports.

use clap::Parser;
use lakegate::{Code, Context, Error, Result, error};

use crate::{
    command::{Cli, Command},
    load_request::LoadRequest,
    output::{Exit, Output},
};

pub struct Answer {
    /// What `--json` would print.
    pub json_lines: Vec<u8>,
    pub is_refusal: bool,
}

fn parse(arguments: &[String]) -> Result<Command> {
    let parsed = Cli::try_parse_from(std::iter::once("lakegate").chain(arguments.iter().map(String::as_str)));
    parsed.map(|cli| cli.command).map_err(|usage| {
        let text = usage.to_string();
        Error::new(Code::InvalidOption, text.split("\n\n").next().unwrap_or_default().trim_start_matches("error: "))
    })
}

/// Runs a command and prints nothing. The arguments leave out the program's name.
pub fn call(context: &Context, arguments: &[String]) -> Result<Answer> {
    let mut out = Output::new(true);
    out.kept = Some(Vec::new());
    let exit = parse(arguments)?.run(context, &mut out)?;
    Ok(Answer { json_lines: out.kept.unwrap_or_default(), is_refusal: exit == Exit::Refused })
}

impl LoadRequest {
    pub fn parse(context: &Context, arguments: &[String]) -> Result<Self> {
        match parse(arguments)? {
            Command::Load(load) => load.request(context, false),
            Command::Check(load) => load.request(context, true),
            _ => Err(error!(InvalidOption, "expected load or check")),
        }
    }
}
