//! Temporary views. A query gets those that it names as a `WITH`, so its text stays whole wherever it is stored.

use lakegate::{Result, error};
use lakegate_rules::fold;

use crate::{
    Session,
    script::{Select, View, quoted},
    spark::Names,
};

impl Session {
    pub(crate) fn create_view(&mut self, view: View) -> Result<()> {
        let name = fold(&view.name).into_owned();
        if !view.or_replace && self.catalog.views.contains_key(&name) {
            return Err(
                error!(AlreadyExists, "there is already a view {name}", name).with_hint("say CREATE OR REPLACE")
            );
        }
        self.plan(&view.select, None)?;
        self.catalog.views.insert(name, view);
        Ok(())
    }

    /// The views that `select` needs, each after those that it needs itself. Inside a view, its own name is a table's.
    fn gather<'a>(&'a self, select: &Select, open: &mut Vec<String>, found: &mut Vec<&'a View>) -> Result<()> {
        for reference in Names::fold(&mut select.query.clone())?.references.into_iter().filter(|it| !it.may_be_local) {
            let name = fold(&reference.name.to_string()).into_owned();
            let Some(view) = self.catalog.views.get(&name).filter(|_| !open.contains(&name)) else { continue };
            if reference.key != name {
                return Err(error!(
                    InvalidStatement,
                    "{name} is a view, and has no versions or STREAM of its own", name
                ));
            }
            open.push(name);
            self.gather(&view.select, open, found)?;
            found.push(view);
        }
        Ok(())
    }

    pub(crate) fn with_views(&self, select: &Select) -> Result<Select> {
        let mut views = Vec::new();
        if !self.catalog.views.is_empty() && !select.has_views {
            self.gather(select, &mut Vec::new(), &mut views)?;
        }
        if views.is_empty() {
            return Ok(select.clone());
        }
        let definition = |view: &&View| {
            let names = Vec::from_iter(view.columns.iter().map(|name| quoted(name))).join(", ");
            let names = if names.is_empty() { names } else { format!(" ({names})") };
            format!("{}{names} AS ({}\n)", quoted(&view.name), view.select.text)
        };
        let definitions = Vec::from_iter(views.iter().map(definition)).join(", ");
        let text = match select.text.split_at_checked(4).filter(|(word, _)| word.eq_ignore_ascii_case("WITH")) {
            Some((_, own)) => format!("WITH {definitions},{own}"),
            None => format!("WITH {definitions} {}", select.text),
        };
        Ok(Select { has_views: true, ..Select::parse(&text, select.dialect)? })
    }

    /// All the text that the running statement's meaning can depend on.
    pub(crate) fn statement_with_views(&self) -> String {
        self.catalog.views.values().fold(self.statement.clone(), |text, view| text + " " + &view.select.text)
    }
}
