//! Random sequences of commands under each policy, against a model. `MODEL_SEEDS=2000` runs more of them.

mod model;
mod observe;

use std::collections::BTreeMap;

use lakegate::{
    Actor, At, Context, Creation, ErrorKind, Table, TableHandle,
    alter::{self, ChangeOptions, ChangeReport, Edits},
    inspect,
    ledger::ProposalState,
    load::{Files, LoadOptions},
    quarantine::{self, Replay, Selection},
    review::{self, Review},
    write::{WriteOptions, write},
};
use lakegate_rules::{Action, FieldPath, OnViolation, parse_addition, parse_columns, parse_retyping};
use model::{Cells, Model, Rules, Type};
use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use tempfile::TempDir;

const NAMES: [&str; 4] = ["a", "b", "c", "d"];
const STEPS: usize = 25;
const POLICIES: [(&str, bool); 10] = [
    ("review", false),
    ("review", true),
    ("auto", false),
    ("auto", true),
    ("manual", false),
    ("manual", true),
    ("ddl", false),
    ("ddl", true),
    ("frozen", false),
    ("review", false),
];

struct Run {
    random: StdRng,
    folder: TempDir,
    store: TableHandle,
    evolution: &'static str,
    lenient: bool,
    model: Model,
    versions: Vec<(u64, Model)>,
    files: Vec<BTreeMap<u64, Cells>>,
    /// What has been done so far, for a failure to show.
    story: Vec<String>,
}

fn author() -> Actor {
    Actor { reason: Some("testing".into()), ..Actor::named("author") }
}

fn by_hand() -> ChangeOptions {
    ChangeOptions { rewrite: true, threads: 1, ..ChangeOptions::new(author()) }
}

fn review_of(id: u64) -> Review {
    Review { threads: 1, ..Review::new(id, Actor { by: "reviewer".into(), ..author() }) }
}

impl Run {
    fn new(seed: u64) -> Self {
        let (folder, (evolution, lenient)) = (TempDir::new().unwrap(), POLICIES[seed as usize % POLICIES.len()]);
        let store = Context::from_env().table(folder.path().join("t").to_str().unwrap()).unwrap();
        let validation = if lenient { "lenient" } else { "strict" };
        let properties = [("lakegate.evolution", evolution), ("lakegate.validation", validation)];
        let creation =
            Creation { properties: properties.map(|(k, v)| (k.into(), v.into())).into(), ..Creation::default() };
        lakegate::create(&store, &parse_columns("id BIGINT, a INT").unwrap(), &creation, &author()).unwrap();
        let mut model = Model::default();
        model.add("a", Type::Int);
        let (versions, story) = (vec![(0, model.clone())], vec![format!("seed {seed}: {evolution}, {validation}")]);
        Self {
            random: StdRng::seed_from_u64(seed),
            folder,
            store,
            evolution,
            lenient,
            model,
            versions,
            files: Vec::new(),
            story,
        }
    }

    fn pick<T: Clone>(&mut self, among: &[T]) -> T {
        among[self.random.random_range(0..among.len())].clone()
    }

    fn table(&self) -> Table {
        Table::open(&self.store).unwrap()
    }

    fn rules(&self, merging: bool) -> Rules {
        Rules { evolves: self.evolution == "auto" || (merging && self.evolution == "manual"), lenient: self.lenient }
    }

    fn path_of(&self, file: usize) -> String {
        self.folder.path().join(format!("{file}.jsonl")).to_str().unwrap().into()
    }

    fn new_file(&mut self) -> usize {
        let (file, mut records, mut text) = (self.files.len(), BTreeMap::new(), String::new());
        for id in (file as u64 * 10..).take(self.random.random_range(1..4)) {
            let values = [json!(id), json!(id), json!(id), json!(id + (1 << 40)), json!(format!("t{id}"))];
            let cells: Cells =
                (0..self.random.random_range(0..3)).map(|_| (self.pick(&NAMES).into(), self.pick(&values))).collect();
            let mut record = json!(cells);
            record["id"] = Value::from(id);
            text += &format!("{record}\n");
            records.insert(id, cells);
        }
        std::fs::write(self.path_of(file), text).unwrap();
        self.files.push(records);
        file
    }

    fn load(&mut self) {
        let repeats = !self.files.is_empty() && self.random.random_bool(0.25);
        let file = if repeats { self.random.random_range(0..self.files.len()) } else { self.new_file() };
        let (merge_schema, holds) = (self.random.random_bool(0.4), self.random.random_bool(0.8));
        self.story.push(format!("load {} merge={merge_schema} hold={holds}", json!(self.files[file])));
        let on_violation = Some(if holds { OnViolation::Quarantine } else { OnViolation::Fail });
        let options = WriteOptions { merge_schema, on_violation, ..WriteOptions::new(author()) };
        let mut files = Files::find(&[self.path_of(file)], &self.store, LoadOptions::default()).unwrap();
        write(&self.store, &mut files, &options).unwrap();

        let mut after = self.model.clone();
        if after.loaded_files.insert(file) {
            after.write(self.files[file].clone(), self.rules(merge_schema));
            if holds || after.quarantined.len() == self.model.quarantined.len() {
                self.model = after;
            }
            self.check_drift_is_proposed(file);
        }
    }

    fn check_drift_is_proposed(&self, file: usize) {
        let proposals = review::proposals(&self.table()).unwrap();
        let standing = proposals.iter().filter(|it| matches!(it.state, ProposalState::Open | ProposalState::Rejected));
        let named: Vec<_> = standing.flat_map(|it| &it.changes).map(|change| &change.path).collect();
        for name in self.files[file].values().flat_map(Cells::keys).filter(|_| self.evolution == "review") {
            assert!(self.model.columns.contains_key(name) || named.contains(&name), "{name}: {:#?}", self.story);
        }
    }

    /// `after` is the table with the change made, if it can be. A proposal is decided at once.
    fn check_outcome(&mut self, outcome: lakegate::Result<ChangeReport>, after: Option<Model>, replays: bool) {
        let proposal = match outcome {
            Ok(report) => report.proposal,
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Refused, "{error}: {:#?}", self.story);
                assert!(after.is_none() || self.evolution == "frozen", "{error}: {:#?}", self.story);
                return;
            }
        };
        let after = after.unwrap_or_else(|| panic!("not refused: {:#?}", self.story));
        let is_guarded = matches!(self.evolution, "review" | "frozen");
        match proposal {
            None => assert!(!is_guarded || after.types() == self.model.types(), "back door: {:#?}", self.story),
            Some(id) if self.random.random_bool(0.2) => {
                self.story.push("rejected".into());
                review::reject(&self.store, &review_of(id), false).unwrap();
                return;
            }
            Some(id) => _ = review::approve(&self.store, &review_of(id)).unwrap(),
        }
        self.model = after;
        if proposal.is_some() && replays {
            self.model.replay(|_| true, self.rules(false));
        }
    }

    fn alter(&mut self) {
        let (name, other) = (self.pick(&NAMES), self.pick(&NAMES));
        let (kind, ddl) = self.pick(&[(Type::Int, "INT"), (Type::Long, "BIGINT"), (Type::Text, "STRING")]);
        let (mut edits, mut after, field) = (Edits::default(), self.model.clone(), format!("{name} {ddl}"));
        let action = self.pick(&["add", "add", "retype", "rename", "rename", "drop"]);
        self.story.push(format!("{action} {field} ({other})"));
        let made = match action {
            "add" => {
                edits.add = parse_addition(&field).unwrap();
                after.add(name, kind)
            }
            "retype" => {
                edits.retype = parse_retyping(&field).unwrap();
                let is_any = kind == Type::Text && after.types().get(name) == Some(&Type::Any);
                after.retype(name, if is_any { Type::Any } else { kind })
            }
            "rename" => {
                edits.rename.push((FieldPath::of(name), other.into()));
                after.rename(name, other)
            }
            _ => {
                edits.drop.push(FieldPath::of(name));
                after.drop(name, false).map(drop)
            }
        };
        self.check_outcome(alter::alter(&self.store, &edits, &by_hand()), made.map(|()| after), true);
    }

    fn rollback(&mut self) {
        let ((version, old), accept_loss) = (self.pick(&self.versions.clone()), self.random.random_bool(0.7));
        self.story.push(format!("rollback to {version} yes={accept_loss}"));
        let mut after = self.model.clone();
        let after = after.roll_back(&old, self.lenient, accept_loss).map(|()| after);
        self.check_outcome(
            alter::rollback(&self.store, At::Version(version), accept_loss, false, &by_hand()),
            after,
            false,
        );
    }

    fn restore(&mut self) {
        let (version, old) = self.pick(&self.versions.clone());
        self.story.push(format!("restore {version}"));
        self.check_outcome(alter::restore(&self.store, At::Version(version), &by_hand()), Some(old), false);
    }

    /// Decides on a proposal that data raised. What it shows is what approving it must do.
    fn review(&mut self) {
        let table = self.table();
        let mut open = review::proposals(&table).unwrap();
        open.retain(|proposal| proposal.state == ProposalState::Open);
        if open.is_empty() {
            return self.load();
        }
        let (shown, approves) = (self.pick(&open), self.random.random_bool(0.8));
        self.story.push(format!("approve={approves} {} {:?}", shown.id, shown.changes));
        if !approves {
            review::reject(&self.store, &review_of(shown.id), false).unwrap();
            return;
        }
        let waiting = observe::quarantined(&table, &Selection::default().for_proposal(&table, shown.id).unwrap());
        assert_eq!(waiting.len() as u64, shown.quarantined, "{:#?}", self.story);
        let raised = table.ledger.proposal(&self.store, shown.id).unwrap().unwrap();
        review::approve(&self.store, &review_of(shown.id)).unwrap_or_else(|error| panic!("{error}: {:#?}", self.story));
        for change in &shown.changes {
            let asked = raised.request.changes().iter().find(|it| it.path.name() == change.path).unwrap();
            let made = match (change.kind.as_str(), &asked.action) {
                ("add", Action::Add { field, .. }) => self.model.add(&change.path, observe::type_of(field)),
                ("widen", _) => self.model.retype(&change.path, Type::Long),
                _ => self.model.retype(&change.path, Type::Any),
            };
            assert!(made.is_some(), "{:#?}", self.story);
        }
        self.model.replay(|id| waiting.contains_key(&id), self.rules(false));
    }

    /// All quarantined records, or those of one file.
    fn selection(&mut self) -> (Selection, impl Fn(u64) -> bool + use<>) {
        let file = self.random.random_bool(0.6).then(|| self.random.random_range(0..self.files.len().max(1)));
        let selection = Selection { source: file.map(|file| format!("/{file}.jsonl")), ..Selection::default() };
        (selection, move |id| file.is_none_or(|file| id / 10 == file as u64))
    }

    fn replay(&mut self) {
        let ((selection, picked), merge_schema) = (self.selection(), self.random.random_bool(0.4));
        self.story.push(format!("replay {:?} merge={merge_schema}", selection.source));
        let options = WriteOptions { merge_schema, ..WriteOptions::new(author()) };
        quarantine::replay(&self.store, &Replay { selection, ..Replay::default() }, &options).unwrap();
        self.model.replay(picked, self.rules(merge_schema));
    }

    fn discard(&mut self) {
        let (selection, picked) = self.selection();
        self.story.push(format!("discard {:?}", selection.source));
        quarantine::discard(&self.store, &selection, &author(), false).unwrap();
        self.model.quarantined.retain(|id, _| !picked(*id));
    }

    fn step(&mut self) {
        match self.random.random_range(0..20) {
            0..=5 => self.load(),
            6..=9 => self.alter(),
            10..=12 => self.review(),
            13..=14 => self.replay(),
            15..=16 => self.rollback(),
            17..=18 => self.restore(),
            _ => self.discard(),
        }
        let table = self.table();
        self.story.push(format!("  version {}: {:?}", table.version(), self.model.types()));
        assert_eq!(observe::types(&table), self.model.types(), "{:#?}", self.story);
        assert_eq!(observe::rows(&table), self.model.rows, "{:#?}", self.story);
        assert_eq!(observe::quarantined(&table, &Selection::default()), self.model.quarantined, "{:#?}", self.story);
        if self.versions.last().is_some_and(|(version, _)| *version < table.version()) {
            self.versions.push((table.version(), self.model.clone()));
        }
    }
}

#[test]
fn the_table_agrees_with_the_model() {
    let seeds = std::env::var("MODEL_SEEDS").map_or(30, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let mut run = Run::new(seed);
        (0..STEPS).for_each(|_| run.step());
        assert_eq!(inspect::verify(&run.store).unwrap().problems, [], "{:#?}", run.story);
    }
}
