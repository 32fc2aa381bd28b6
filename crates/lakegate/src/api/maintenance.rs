//! Compacting, vacuuming and repairing.

use lakegate_rules::parse_interval;

use super::{
    readers::SWITCH,
    request::{Options, Reader, Takes, Visitor, needs},
    schema::serde_and_schema,
    shared::{visit_dry_run, visit_threads},
    tables::Tables,
};
use crate::{
    Actor, OptionName, Result, TableHandle,
    maintenance::{self, OptimizeOptions, Optimized, RepairOptions, Repaired, VacuumOptions, Vacuumed},
    threads::available_threads,
};

impl Default for OptimizeOptions {
    fn default() -> Self {
        Self::new(Actor::default())
    }
}

impl Options for OptimizeOptions {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visit_dry_run(visitor, &mut self.dry_run);
        visit_threads(visitor, &mut self.threads);
        self.actor.visit(visitor);
    }
}

impl Options for VacuumOptions {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        let interval = Reader(Takes::Text, |given| given.parse(parse_interval).map(Some));
        visitor.option("retain", "Keep the versions of this long, such as `36 hours`.", interval, &mut self.retention);
        visitor.option("force", "Allow a retention that is shorter than the table's.", SWITCH, &mut self.force);
        visit_dry_run(visitor, &mut self.dry_run);
        self.actor.visit(visitor);
    }
}

impl Default for RepairOptions {
    fn default() -> Self {
        Self { actor: Actor::default(), new_ledger: false, dry_run: false, threads: available_threads() }
    }
}

impl Options for RepairOptions {
    fn visit(&mut self, visitor: &mut Visitor<'_>) {
        visitor.option("new_ledger", "Start a new ledger if the table's is lost.", SWITCH, &mut self.new_ledger);
        visit_dry_run(visitor, &mut self.dry_run);
        visit_threads(visitor, &mut self.threads);
        self.actor.visit(visitor);
    }
}

serde_and_schema!(OptimizeOptions, VacuumOptions, RepairOptions);

impl TableHandle {
    /// Merges small files.
    pub fn optimize(&self, options: OptimizeOptions) -> Result<Optimized> {
        maintenance::optimize(self, &OptimizeOptions { actor: options.actor.or_os_user(), ..options })
    }

    /// Deletes the files that no version within the retention needs.
    pub fn vacuum(&self, options: VacuumOptions) -> Result<Vacuumed> {
        if options.force && options.retention.is_none() {
            return Err(needs(OptionName::Force, OptionName::of("retain")));
        }
        maintenance::vacuum(self, &VacuumOptions { actor: options.actor.or_os_user(), ..options })
    }

    /// Repairs this table, or the tables in this folder. `on_repaired` is told of each as it is done.
    pub fn repair(&self, options: RepairOptions, mut on_repaired: impl FnMut(&Repaired)) -> Result<Tables<Repaired>> {
        let options = RepairOptions { actor: options.actor.or_os_user(), ..options };
        Tables::at(self, |table| maintenance::repair(table, &options).inspect(&mut on_repaired))
    }
}
