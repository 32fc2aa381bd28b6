//! The library's messages as a client gets them: tables by name, options as query parameters or keys of the body, and
//! commands as routes.

use lakegate::{Call, Code, Command, CommandLine, Error, OptionValue, Report, Setting, Spell, Spelling};

use crate::{
    failure::{is_private, status_of},
    log::{Answered, log_cause},
    options::{http_name, is_body_key},
    warehouse::{TableName, Warehouse},
};

/// Stands for the warehouse's location.
const WAREHOUSE: &str = "WAREHOUSE";

#[derive(Clone)]
pub struct HttpSpelling {
    warehouse: String,
    /// The table that the request is about: its location, and the name that the client knows it by.
    table: Option<(String, String)>,
}

impl HttpSpelling {
    pub fn new(warehouse: &Warehouse, table: Option<&TableName>) -> Self {
        Self {
            warehouse: warehouse.root().location().trim_end_matches('/').to_owned(),
            table: table.map(|name| (warehouse.location(name), name.to_string())),
        }
    }

    /// For a client that knows the table by another name.
    pub fn named(self, name: String) -> Self {
        Self { table: self.table.map(|(location, _)| (location, name)), ..self }
    }

    /// What a client may see of an error. The rest goes to the log.
    pub fn error(&self, error: Error, request: Option<(&str, &str)>) -> Error {
        let code = error.code();
        if !is_private(code) {
            return error.spelled(self);
        }
        let mut message = String::from("the server could not read or write its storage");
        if code == Code::CommitUnknown {
            message += "; the commit may have happened, so a post is safe to repeat only with its Idempotency-Key";
        }
        let request = request.map(|(method, route)| Answered { method, route, status: status_of(code).as_u16() });
        Error::new(code, message).with_hint(log_cause(error, Some(code), self.name(), request.as_ref()))
    }

    pub fn report(&self, report: &mut Report) {
        let error = report.error.take().map(|error| self.error(error, None));
        report.spell(self);
        report.error = error;
    }

    fn name(&self) -> Option<&str> {
        self.table.as_ref().map(|(_, name)| name.as_str())
    }

    fn command_line(&self, call: &Call) -> String {
        let table = call.table.as_deref().map(|location| self.without_warehouse(location));
        CommandLine.call(&Call { table, ..call.clone() })
    }

    fn without_warehouse(&self, words: &str) -> String {
        if self.warehouse.is_empty() { words.to_owned() } else { words.replace(&self.warehouse, WAREHOUSE) }
    }
}

impl Spelling for HttpSpelling {
    fn setting(&self, Setting { option, value }: &Setting) -> String {
        let name = http_name(option.name());
        match value {
            _ if is_body_key(option.name()) => format!("\"{name}\" in the body"),
            OptionValue::On(on) => format!("{name}={on}"),
            OptionValue::Given(value) => format!("{name}={}", self.words(value)),
            OptionValue::Open => name.to_owned(),
        }
    }

    /// What has no route is for whoever runs the server, on the command line.
    fn call(&self, call: &Call) -> String {
        let table = call.table.as_deref().map_or("{name}".to_owned(), |location| self.words(location));
        let proposal = call.proposal.map_or("{id}".to_owned(), |id| id.to_string());
        let (method, route) = match call.command {
            Command::Status | Command::Schema => ("GET", String::new()),
            Command::Proposals => ("GET", "/proposals".to_owned()),
            Command::Approve => ("POST", format!("/proposals/{proposal}/approve")),
            Command::Reject => ("POST", format!("/proposals/{proposal}/reject")),
            Command::QuarantineList => ("GET", "/quarantine".to_owned()),
            Command::QuarantineReplay => ("POST", "/quarantine/replay".to_owned()),
            _ => return self.command_line(call),
        };
        let has_route = call.options.iter().all(|setting| is_body_key(setting.option.name()));
        let options = call.options.iter().map(|setting| format!(" with {}", self.setting(setting)));
        match has_route {
            true => format!("`{method} /v1/tables/{table}{route}`{}", options.collect::<String>()),
            false => self.command_line(call),
        }
    }

    fn private(&self, cause: &str) -> String {
        log_cause(cause, None, self.name(), None).to_string()
    }

    fn words(&self, words: &str) -> String {
        match &self.table {
            Some((location, name)) => self.without_warehouse(&words.replace(location, name)),
            None => self.without_warehouse(words),
        }
    }
}

#[cfg(test)]
mod tests {
    use lakegate::{OptionName, Private, error, text};
    use serde_json::json;

    use super::*;

    const LOCATION: &str = "/srv/my lake/dwd/orders";

    fn spelling() -> HttpSpelling {
        HttpSpelling { warehouse: "/srv/my lake".into(), table: Some((LOCATION.into(), "dwd.orders".into())) }
    }

    #[test]
    fn options_and_commands_are_those_of_http() {
        let set = OptionName::Set.is("a=b");
        for (given, expected) in [
            (text!("{it}", it = OptionName::MergeSchema.on()), "merge_schema=true"),
            (text!("{it}", it = OptionName::OnViolation.is("quarantine")), "on_violation=quarantine"),
            (text!("{it} says otherwise", it = OptionName::SkipRows), "skip_rows says otherwise"),
            (text!("{it}", it = OptionName::Ticket.any()), "\"ticket\" in the body"),
            (text!("a field {path}", path = "--only"), "a field --only"),
            (
                text!("{it}", it = Command::Approve.on(LOCATION).proposal(3)),
                "`POST /v1/tables/dwd.orders/proposals/3/approve`",
            ),
            (
                text!("{it}", it = Command::Policy.on(LOCATION).with(set)),
                "`lakegate policy WAREHOUSE/dwd/orders --set a=b`",
            ),
        ] {
            assert_eq!(given.spelled(&spelling()).to_string(), expected);
        }
    }

    #[test]
    fn no_key_of_an_error_has_a_path_or_a_storage_cause() {
        let cause = Private("EIO at /mnt/disk".into());
        let hint = text!("{run}, /srv/my lake/ods: {cause}", run = Command::Repair.on(LOCATION), cause);
        for code in Code::ALL {
            let error = error!(Damaged, "{table}", table = LOCATION).with_hint(hint.clone()).with_code(*code);
            let shown = json!(spelling().error(error, None));
            assert!(!shown.to_string().contains("/srv") && !shown.to_string().contains("/mnt"), "{shown}");
            assert_eq!(shown["code"], code.name());
            assert!(shown["fields"]["table"] == "dwd.orders" || shown["fields"]["reference"].is_string(), "{shown}");
        }
    }
}
