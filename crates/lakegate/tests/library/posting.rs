//! Posts that are written together, compared with the same posts written one at a time.

use std::sync::Mutex;

use lakegate::{
    Actor, Context, Creation, Table, TableHandle,
    alter::{self, ChangeOptions},
    inspect,
    post::{IdempotencyKey, Post, Posted, Poster},
    write::{Outcome, Report, WriteOptions},
};
use lakegate_formats::input::ReadOptions;
use lakegate_rules::{MaxBad, OnViolation, parse_columns};
use rand::{Rng, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;

fn table(properties: &[(&str, &str)]) -> (tempfile::TempDir, TableHandle) {
    let folder = tempfile::tempdir().unwrap();
    let store = Context::from_env().table(folder.path().to_str().unwrap()).unwrap();
    let properties = properties.iter().map(|(key, value)| (format!("lakegate.{key}"), value.to_string())).collect();
    let columns = parse_columns("id BIGINT NOT NULL, n BIGINT, at TIMESTAMP").unwrap();
    lakegate::create(&store, &columns, &Creation { properties, ..Creation::default() }, &Actor::named("a")).unwrap();
    (folder, store)
}

fn post(body: &str, key: Option<&str>) -> Post {
    Post {
        source: "post".into(),
        body: body.to_owned().into(),
        read: ReadOptions::default(),
        write: WriteOptions::new(Actor::named("a")),
        key: key.map(|key| IdempotencyKey::new("a", key, body.as_bytes())),
        may_create: false,
    }
}

/// Each post's place and outcome, in the order of the answers.
fn write_all(poster: &Poster, posts: &[Post]) -> Vec<(usize, Posted)> {
    let answers = Mutex::new(Vec::new());
    poster.write_all(&Vec::from_iter(posts), &|at, posted| answers.lock().unwrap().push((at, posted.unwrap())));
    let answers = answers.into_inner().unwrap();
    assert!(answers.len() == posts.len() && (0..posts.len()).all(|at| answers.iter().any(|it| it.0 == at)));
    answers
}

fn report(posted: &Posted) -> &Report {
    let Posted::Reported(report) = posted else { panic!("{posted:?}") };
    report
}

fn random_post(random: &mut StdRng) -> Post {
    let fields = [
        r#""n":1"#,
        r#""n":2"#,
        r#""n":null"#,
        r#""n":"3""#,
        r#""n":"x""#,
        r#""n":0.5"#,
        r#""new":1"#,
        r#""new":"a""#,
        r#""u":null"#,
        r#""u":[]"#,
        r#""u":{}"#,
        r#""at":"2026-01-05T00:00:00.1234567""#,
        r#""id":null"#,
        "broken",
    ];
    let records = random.random_range(0..4);
    let body: String = (0..records).map(|id| format!("{{\"id\":{id},{}}}\n", fields.choose(random).unwrap())).collect();
    let mut post = post(&body, None);
    post.write.merge_schema = random.random_bool(0.2);
    post.write.on_violation = *[None, Some(OnViolation::Fail), Some(OnViolation::Quarantine)].choose(random).unwrap();
    post.write.max_bad = random.random_bool(0.2).then_some(MaxBad::Count(1));
    post
}

#[test]
fn together_is_the_same_as_one_after_another() {
    for seed in 0..12 {
        let (evolution, validation) = (["auto", "manual", "review"][seed % 3], ["strict", "lenient"][seed % 2]);
        let [(_a, together), (_b, in_turn)] =
            [(); 2].map(|()| table(&[("evolution", evolution), ("validation", validation)]));
        let mut random = StdRng::seed_from_u64(seed as u64);
        let posts: Vec<_> = (0..24).map(|_| random_post(&mut random)).collect();
        let told = |posted: &Posted, store: &TableHandle| {
            json!(Report { version: None, ..report(posted).clone() }).to_string().replace(store.location(), "t")
        };
        for (at, posted) in write_all(&Poster::new(together.clone()), &posts) {
            let alone = Poster::new(in_turn.clone()).alone(&posts[at]).unwrap();
            assert_eq!(told(&posted, &together), told(&alone, &in_turn), "seed {seed}: {:?}", posts[at].body);
        }
        let [first, second] = [&together, &in_turn].map(|store| {
            let table = Table::open(store).unwrap();
            let status = inspect::status(&table).unwrap();
            (table.schema().clone(), status.rows, status.quarantined, status.open_proposals)
        });
        assert_eq!(first, second, "seed {seed}");
    }
}

#[test]
fn a_new_field_costs_one_commit_and_a_refused_post_adds_none() {
    let (_folder, store) = table(&[("evolution", "auto")]);
    let mut posts = vec![post("{\"id\":1,\"never\":1}\n{\"id\":\"x\"}", None)];
    posts.extend((0..30).map(|_| post(r#"{"id":1,"new":1}"#, None)));
    for (at, posted) in write_all(&Poster::new(store.clone()), &posts) {
        assert_eq!(report(&posted).outcome, if at == 0 { Outcome::Refused } else { Outcome::Committed });
    }
    let table = Table::open(&store).unwrap();
    assert_eq!((table.version(), table.schema().field("never")), (2, None));
}

#[test]
fn one_post_of_a_shared_commit_tells_of_its_compaction() {
    let (_folder, store) = table(&[]);
    let compacts = [("delta.autoOptimize.autoCompact".to_owned(), "true".to_owned())];
    let options =
        ChangeOptions { actor: Actor::named("a"), rewrite: false, dry_run: false, threads: 1, breaks: Vec::new() };
    alter::set_properties(&store, &compacts, &[], &options).unwrap();
    let (poster, pair) = (Poster::new(store), [post(r#"{"id":1}"#, None), post(r#"{"id":2}"#, None)]);
    let answers = (0..60).flat_map(|_| write_all(&poster, &pair));
    let notes: Vec<_> = answers.flat_map(|(_, posted)| report(&posted).notes.clone()).collect();
    assert!(matches!(&notes[..], [note] if note.to_string().starts_with("merged 50 small files")), "{notes:?}");
}

#[test]
fn two_servers_write_each_key_once() {
    let (_folder, store) = table(&[]);
    let keyed = |number: usize| post(&format!("{{\"id\":{number}}}"), Some(&(number % 200).to_string()));
    // Every key comes twice in a round, and some come back later with another body.
    let posts: Vec<_> = (0..220).flat_map(|number| [keyed(number), keyed(number)]).collect();
    let serve = || {
        let poster = Poster::new(store.clone());
        posts.chunks(40).flat_map(|round| write_all(&poster, round)).map(|(_, posted)| posted).collect::<Vec<_>>()
    };
    let answers =
        std::thread::scope(|scope| [scope.spawn(serve), scope.spawn(serve)].map(|it| it.join().unwrap())).concat();
    let count = |test: fn(&Posted) -> bool| answers.iter().filter(|posted| test(posted)).count();
    assert_eq!(
        [count(|it| matches!(it, Posted::Reported(_))), count(|it| matches!(it, Posted::KeyTaken(_)))],
        [200, 80]
    );
    assert_eq!(inspect::status(&Table::open(&store).unwrap()).unwrap().rows, 200);
    assert_eq!(inspect::verify(&store).unwrap().problems, []);
}
