//! An alert in words.

use lakegate::{
    StreamRemedy,
    events::{Event, EventKind, Problem, shortened},
    words::{counted, grouped, listed},
};
use lakegate_rules::{ChangeSummary, ViolationKind};
use serde::Deserialize;

use crate::Alert;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum Language {
    #[default]
    English,
    Chinese,
}

impl std::str::FromStr for Language {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().split(['-', '_']).next() {
            Some("en") => Ok(Self::English),
            Some("zh") => Ok(Self::Chinese),
            _ => Err("expected en or zh"),
        }
    }
}

impl TryFrom<String> for Language {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// A headline, at most `most_details` lines below it, and what streaming readers need. Each is one line, whatever the
/// names in it hold.
pub fn lines(alert: &Alert, language: Language, most_details: usize) -> Vec<String> {
    let Alert { table, event, .. } = alert;
    let chinese = language == Language::Chinese;
    let problems = event.problems.iter().map(if chinese { problem_in_chinese } else { problem_in_english });
    let changes = event.changes.iter().map(|it| if chinese { change_in_chinese(it) } else { it.to_string() });
    let mut details: Vec<_> = problems.chain(changes).chain(event.details.iter().cloned()).collect();
    if details.len() > most_details || event.truncated {
        details.truncate(most_details);
        details.extend((most_details > 0).then(|| if chinese { "等等" } else { "and more" }.to_owned()));
    }
    let streams = if chinese { streams_in_chinese(event) } else { streams_in_english(event) };
    details.extend(streams.filter(|_| most_details > 0));
    let headline = if chinese { headline_in_chinese(event) } else { headline_in_english(event) };
    let headline = format!("[lakegate] {}: {headline}", shortened(table));
    std::iter::once(headline).chain(details.iter().map(|detail| format!("- {detail}"))).map(one_line).collect()
}

/// Spells out what would break the line or turn its direction.
fn one_line(text: String) -> String {
    let is_unseen = |it: char| it.is_control() || matches!(it, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|it| if is_unseen(it) { it.escape_default().to_string() } else { it.to_string() }).collect()
}

fn numbers(proposals: &[u64]) -> String {
    listed(&proposals.iter().map(|id| format!("#{id}")).collect::<Vec<_>>())
}

fn headline_in_english(event: &Event) -> String {
    let (records, times) = (counted(event.records, "record"), event.occurrences);
    let what = match event.kind {
        EventKind::Refused if event.records == 0 => format!("{} refused", counted(times, "write")),
        EventKind::Refused => format!("{} refused, with {records}", counted(times, "write")),
        EventKind::Quarantined => format!("{records} quarantined"),
        EventKind::Rescued => format!("{records} written with values in _rescued_data"),
        EventKind::Proposal if times == 1 => format!("proposal {} waits for review", numbers(&event.proposals)),
        EventKind::Proposal => format!("proposals {} wait for review", numbers(&event.proposals)),
        EventKind::SchemaChange => "the schema changed".into(),
        EventKind::PolicyChange => "the policy changed".into(),
        EventKind::OutsideChange => "changed from outside lakegate".into(),
        EventKind::JobFailed => "a job that fills it has failed".into(),
        EventKind::ShareBroken => "a share's recipients can no longer read it".into(),
    };
    let version = event.version.map(|version| format!("version {version}"));
    let by = (!event.by.is_empty()).then(|| format!("by {}", names(event)));
    let since = (times > 1).then(|| format!("{} times since {}", grouped(times), since(event)));
    with_context(what, [version, by, since], [" (", ", ", ")"])
}

fn headline_in_chinese(event: &Event) -> String {
    let (records, times) = (grouped(event.records), grouped(event.occurrences));
    let what = match event.kind {
        EventKind::Refused if event.records == 0 => format!("{times} 次写入被拒绝"),
        EventKind::Refused => format!("{times} 次写入被拒绝，共 {records} 条记录"),
        EventKind::Quarantined => format!("{records} 条记录进入隔离区"),
        EventKind::Rescued => format!("{records} 条记录已写入，部分值存入 _rescued_data"),
        EventKind::Proposal => format!("变更提案 {} 等待审批", numbers(&event.proposals)),
        EventKind::SchemaChange => "表结构已变更".into(),
        EventKind::PolicyChange => "表策略已变更".into(),
        EventKind::OutsideChange => "表被 lakegate 以外的引擎修改".into(),
        EventKind::JobFailed => "写入此表的作业运行失败".into(),
        EventKind::ShareBroken => "表不再符合共享约定，接收方无法读取".into(),
    };
    let version = event.version.map(|version| format!("版本 {version}"));
    let by = (!event.by.is_empty()).then(|| format!("操作者 {}", names(event)));
    let since = (event.occurrences > 1).then(|| format!("自 {} 起共 {times} 次", since(event)));
    with_context(what, [version, by, since], ["（", "，", "）"])
}

fn streams_in_english(Event { kind, streams, .. }: &Event) -> Option<String> {
    let what = streams.warning().or((*streams == StreamRemedy::Restart).then(|| streams.consequence().into()))?;
    Some(if *kind == EventKind::Proposal { format!("once approved, {what}") } else { what.to_string() })
}

fn streams_in_chinese(event: &Event) -> Option<String> {
    let what = match event.streams {
        StreamRemedy::None => return None,
        StreamRemedy::Restart => "Spark 流式读取任务会失败一次，需要重启",
        StreamRemedy::SkipChangeCommits => {
            "Spark 流式读取任务会停在修改已有行的提交处，重启无效：需设置 skipChangeCommits=true 后重启，且读不到对已有行的修改"
        }
        StreamRemedy::NewCheckpoint => {
            "Spark 流式读取任务会永久停止：需换用新的 checkpoint 启动；除非将 startingVersion 设在此变更之后，否则会重读所有行"
        }
    };
    Some(if event.kind == EventKind::Proposal { format!("批准后，{what}") } else { what.into() })
}

fn names(event: &Event) -> String {
    shortened(&listed(&event.by))
}

fn since(event: &Event) -> String {
    event.first_at.format("%Y-%m-%d %H:%M:%S UTC").to_string()
}

fn with_context(what: String, context: [Option<String>; 3], [open, comma, close]: [&str; 3]) -> String {
    let context: Vec<_> = context.into_iter().flatten().collect();
    if context.is_empty() { what } else { format!("{what}{open}{}{close}", context.join(comma)) }
}

fn problem_in_english(Problem { path, reason, count, examples, .. }: &Problem) -> String {
    let subject = path.as_ref().map_or("the record".to_owned(), |path| format!("{path}:"));
    let examples = if examples.is_empty() { String::new() } else { format!(", such as {}", examples.join(", ")) };
    format!("{subject} {reason} ({}){examples}", counted(*count, "record"))
}

fn problem_in_chinese(Problem { kind, path, data_type, count, examples, .. }: &Problem) -> String {
    let what = match (kind, data_type) {
        (ViolationKind::UnknownField, _) => "表中没有该字段".to_owned(),
        (ViolationKind::TypeMismatch, Some(expected)) => format!("类型不符，应为 {expected}"),
        (ViolationKind::TypeMismatch, None) => "类型不符".into(),
        (ViolationKind::MissingRequired, _) => "非空字段缺少值".into(),
        (ViolationKind::DuplicateKey, _) => "字段重复".into(),
        (ViolationKind::Malformed, _) => "记录格式错误".into(),
        (ViolationKind::ColumnLimit, _) => "超出列数上限".into(),
        (ViolationKind::TooLarge, _) => "记录过大或嵌套过深".into(),
        (ViolationKind::Constraint, _) => "违反约束".into(),
    };
    let subject = path.as_ref().map(|path| format!("{path}：")).unwrap_or_default();
    let examples = if examples.is_empty() { String::new() } else { format!("，例如 {}", examples.join("、")) };
    format!("{subject}{what}（{} 条）{examples}", grouped(*count))
}

fn change_in_chinese(ChangeSummary { kind, path, data_type, old_type, new_name, .. }: &ChangeSummary) -> String {
    let verb = match kind.as_str() {
        "add" => "新增字段",
        "widen" => "拓宽类型",
        "retype" => "修改类型",
        "drop" => "删除字段",
        "rename" => "重命名",
        "move" => "调整顺序",
        "allow_null" => "允许为空",
        "forbid_null" => "禁止为空",
        "describe" => "修改说明",
        other => other,
    };
    let was = old_type.as_ref().map(|old| format!("（原为 {old}）"));
    let detail = was.or_else(|| new_name.as_ref().map(|name| format!("（改为 {name}）")));
    let data_type = data_type.as_ref().map(|data_type| format!(" {data_type}"));
    format!("{verb} {path}{}{}", data_type.unwrap_or_default(), detail.unwrap_or_default())
}
