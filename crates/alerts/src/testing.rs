use lakegate::events::{Event, EventKind, Problem};
use lakegate_rules::ViolationKind;

pub(crate) fn refusal_at(path: &str) -> Event {
    let problem = Problem {
        kind: ViolationKind::TypeMismatch,
        path: Some(path.into()),
        data_type: Some("long".into()),
        reason: "expected long".into(),
        count: 2,
        examples: vec!["a private value".into()],
    };
    Event { records: 5, problems: vec![problem], by: vec!["etl".into()], ..Event::new(EventKind::Refused, Some(3)) }
}
