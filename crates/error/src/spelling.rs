//! How a front end writes options and commands.

use crate::remedy::{Call, Command, OptionName, OptionValue, Setting};

/// A front end's own way to write what a message names. What it has no way to say falls back on [`CommandLine`].
pub trait Spelling {
    fn setting(&self, setting: &Setting) -> String;

    fn call(&self, call: &Call) -> String {
        CommandLine.call(call)
    }

    /// An option that is only mentioned.
    fn option(&self, option: OptionName) -> String {
        self.setting(&option.any())
    }

    /// See [`Private`](crate::Private).
    fn private(&self, cause: &str) -> String {
        cause.to_owned()
    }

    /// Everything else in a message. A server uses it to keep its paths to itself.
    fn words(&self, words: &str) -> String {
        words.to_owned()
    }
}

/// Whatever has messages in it. They are in [`CommandLine`]'s spelling until this is called.
pub trait Spell {
    fn spell(&mut self, spelling: &dyn Spelling);

    fn spelled(mut self, spelling: &dyn Spelling) -> Self
    where
        Self: Sized,
    {
        self.spell(spelling);
        self
    }
}

impl Spell for String {
    fn spell(&mut self, spelling: &dyn Spelling) {
        *self = spelling.words(self);
    }
}

impl<T: Spell> Spell for Option<T> {
    fn spell(&mut self, spelling: &dyn Spelling) {
        self.iter_mut().for_each(|it| it.spell(spelling));
    }
}

impl<T: Spell> Spell for Vec<T> {
    fn spell(&mut self, spelling: &dyn Spelling) {
        self.iter_mut().for_each(|it| it.spell(spelling));
    }
}

/// `--on-violation quarantine`, `` `lakegate approve orders 3` ``.
#[derive(Debug, Clone, Copy)]
pub struct CommandLine;

impl Spelling for CommandLine {
    fn option(&self, option: OptionName) -> String {
        format!("--{}", option.name().replace('_', "-"))
    }

    fn setting(&self, Setting { option, value }: &Setting) -> String {
        let value = match (value, option) {
            (OptionValue::Given(value), _) => shell_word(value),
            (OptionValue::Open, OptionName::Ticket) => "ID".into(),
            (OptionValue::Open, OptionName::Reason) => "TEXT".into(),
            (OptionValue::Open, OptionName::Only) => "PATH".into(),
            (OptionValue::Open, OptionName::Pipeline) => "NAME".into(),
            (OptionValue::Open, OptionName::Set) => "KEY=VALUE".into(),
            (OptionValue::Open, OptionName::Unset) => "KEY".into(),
            (OptionValue::Open | OptionValue::On(_), _) => return self.option(*option),
        };
        format!("{} {value}", self.option(*option))
    }

    fn call(&self, call: &Call) -> String {
        let mut words = vec!["lakegate".to_owned(), name(call.command).to_owned()];
        words.extend(call.table.as_deref().map(shell_word));
        words.extend(call.proposal.map(|id| id.to_string()));
        words.extend(call.options.iter().map(|setting| self.setting(setting)));
        format!("`{}`", words.join(" "))
    }
}

fn name(command: Command) -> &'static str {
    match command {
        Command::Alter => "alter",
        Command::Apply => "apply",
        Command::Approve => "approve",
        Command::Consumers => "consumers",
        Command::Create => "create",
        Command::Erase => "erase",
        Command::Load => "load",
        Command::Policy => "policy",
        Command::Proposals => "proposals",
        Command::QuarantineList => "quarantine list",
        Command::QuarantineReplay => "quarantine replay",
        Command::Reject => "reject",
        Command::Repair => "repair",
        Command::Restore => "restore",
        Command::Rollback => "rollback",
        Command::Schema => "schema",
        Command::Status => "status",
        Command::Vacuum => "vacuum",
    }
}

/// `text` as one word of a POSIX shell, so that a command can be pasted.
pub fn shell_word(text: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || "_-./:=,+@".contains(letter);
    match !text.is_empty() && text.chars().all(is_plain) {
        true => text.to_owned(),
        false => format!("'{}'", text.replace('\'', r"'\''")),
    }
}
