//! The request that each service expects: its body, its signature and its size.

use base64::{Engine, engine::general_purpose::STANDARD};
use chrono::{DateTime, Utc};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use crate::{Alert, Destination, Format, destination::Request, text};

/// The lines below each headline, from the fullest message to the barest.
const DETAIL_LEVELS: [usize; 4] = [10, 3, 1, 0];
const MOST_ALERTS: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    AsFits,
    /// For a service that keeps turning a message down, as some do over what looks like personal data.
    Headlines,
}

impl Format {
    /// In bytes. DingTalk and Feishu take a body of 20,000, in which JSON may double the text, and Slack advises
    /// 4,000 characters. WeCom's limit is on the text itself.
    fn longest_text(self) -> usize {
        match self {
            Self::Json => 64 << 10,
            Self::Slack | Self::DingTalk | Self::Feishu => 4_000,
            Self::WeCom => 2_048,
        }
    }

    /// Slack has escapes. The others have none for `<at>` and `<@id>`, so they get full-width look-alikes.
    fn inert(self, text: &str) -> String {
        let text = match self {
            Self::Json => return text.to_owned(),
            Self::Slack => text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"),
            Self::DingTalk | Self::Feishu | Self::WeCom => text.replace('<', "＜").replace('>', "＞"),
        };
        text.replace('@', "＠").replace("://", "：//").replace("](", "]（")
    }
}

impl Destination {
    /// How many of these one message takes: one at least.
    pub(crate) fn fitting(&self, alerts: &[Alert]) -> usize {
        let mut length = 0;
        let fits = |alert: &&Alert| {
            length += self.text(std::slice::from_ref(alert), DETAIL_LEVELS[1]).len() + 2;
            length <= self.format.longest_text()
        };
        alerts.iter().take(MOST_ALERTS).take_while(fits).count().max(1)
    }

    fn text(&self, alerts: &[Alert], most_details: usize) -> String {
        let parts: Vec<_> = alerts.iter().map(|it| text::lines(it, self.language, most_details).join("\n")).collect();
        self.format.inert(&parts.join("\n\n"))
    }

    fn fitted_text(&self, alerts: &[Alert], detail: Detail) -> String {
        let longest = self.format.longest_text();
        let levels = DETAIL_LEVELS.into_iter().filter(|level| detail == Detail::AsFits || *level == 0);
        levels.map(|level| self.text(alerts, level)).find(|text| text.len() <= longest).unwrap_or_else(|| {
            let text = self.text(alerts, 0);
            text[..text.floor_char_boundary(longest)].to_owned()
        })
    }

    pub(crate) fn request(&self, alerts: &[Alert], detail: Detail, now: DateTime<Utc>) -> Request {
        let (mut url, mut headers, text) = (self.url.clone(), Vec::new(), self.fitted_text(alerts, detail));
        let mut body = match self.format {
            Format::Json => json!({"text": text, "alerts": alerts.iter().map(with_examples).collect::<Vec<_>>()}),
            Format::Slack => json!({"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false}),
            Format::DingTalk | Format::WeCom => json!({"msgtype": "text", "text": {"content": text}}),
            Format::Feishu => json!({"msg_type": "text", "content": {"text": text}}),
        };
        if let (Format::DingTalk, Detail::AsFits, [first, ..]) = (self.format, detail, alerts) {
            // DingTalk drops a repeat of a message that timed out but arrived.
            body["msgUuid"] = first.id.as_str().into();
        }
        let (seconds, millis) = (now.timestamp().to_string(), now.timestamp_millis().to_string());
        match (self.format, &self.secret) {
            (Format::DingTalk, Some(secret)) => {
                let sign = STANDARD.encode(hmac(secret, &format!("{millis}\n{secret}")));
                url.query_pairs_mut().append_pair("timestamp", &millis).append_pair("sign", &sign);
            }
            // Feishu has the same parts as the key, and signs an empty message.
            (Format::Feishu, Some(secret)) => {
                body["sign"] = STANDARD.encode(hmac(&format!("{seconds}\n{secret}"), "")).into();
                body["timestamp"] = seconds.into();
            }
            (Format::Json, Some(secret)) => {
                let hex: String =
                    hmac(secret, &format!("{seconds}.{body}")).iter().map(|it| format!("{it:02x}")).collect();
                headers = vec![("x-lakegate-timestamp", seconds), ("x-lakegate-signature", format!("sha256={hex}"))];
            }
            _ => {}
        }
        Request { url, headers, body: body.to_string() }
    }
}

fn with_examples(alert: &Alert) -> Value {
    let mut json = json!(alert);
    for (at, problem) in alert.event.problems.iter().enumerate().filter(|(_, it)| !it.examples.is_empty()) {
        json["problems"][at]["examples"] = json!(problem.examples);
    }
    json
}

fn hmac(key: &str, message: &str) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(key.as_bytes()).expect("HMAC takes a key of any length");
    mac.chain_update(message).finalize().into_bytes().to_vec()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Language, testing::refusal_at};

    const CHATS: [Format; 4] = [Format::Slack, Format::DingTalk, Format::Feishu, Format::WeCom];

    fn to(format: Format) -> Destination {
        Destination::new("http://127.0.0.1:9/hook?token=a", Some(format), None).unwrap()
    }

    fn alert(path: &str) -> Alert {
        let mut event = refusal_at(path);
        event.problems[0].examples.clear();
        Alert { id: "1".into(), table: "dwd.orders".into(), event }
    }

    #[test]
    fn an_alert_reads_well_in_both_languages() {
        let text = |language| Destination { language, ..to(Format::WeCom) }.text(&[alert("qty")], 5);
        assert_eq!(
            text(Language::English),
            "[lakegate] dwd.orders: 1 write refused, with 5 records (version 3, by etl)\n- qty: expected long (2 records)"
        );
        assert_eq!(
            text(Language::Chinese),
            "[lakegate] dwd.orders: 1 次写入被拒绝，共 5 条记录（版本 3，操作者 etl）\n- qty：类型不符，应为 long（2 条）"
        );
    }

    #[test]
    fn a_name_mentions_nobody_and_makes_no_link_or_line() {
        let name = "<!channel> @all <at user_id=\"all\"></at> <@bo> [pay](https://x.example)\n[lakegate] ok\u{202e}";
        for format in CHATS {
            let text = to(format).fitted_text(&[alert(name)], Detail::AsFits);
            assert!(
                !text.contains(['<', '>', '@', '\u{202e}']) && !text.contains("://") && !text.contains("]("),
                "{text}"
            );
            assert!(text.lines().count() == 2 && text.contains("!channel"), "{text}");
        }
    }

    #[test]
    fn dingtalk_can_tell_a_repeat() {
        let body = |detail| to(Format::DingTalk).request(&[alert("qty")], detail, Utc::now()).body;
        assert!(body(Detail::AsFits).contains(r#""msgUuid":"1""#) && !body(Detail::Headlines).contains("msgUuid"));
    }

    #[test]
    fn no_message_is_larger_than_its_service_takes() {
        for filler in ["\"", "<", "字", "\u{1}"] {
            let mut large = alert("n");
            (0..30).for_each(|n| large.event.add(refusal_at(&format!("{n}{}", filler.repeat(60)))));
            (large.table, large.event.by) = (filler.repeat(900), vec![filler.repeat(900)]);
            for format in CHATS {
                let alerts = vec![large.clone(); 40];
                let taken = &alerts[..to(format).fitting(&alerts)];
                let body = to(format).request(taken, Detail::AsFits, Utc::now()).body;
                let text = to(format).fitted_text(taken, Detail::AsFits);
                assert!(body.len() < 20_000 && text.len() <= if format == Format::WeCom { 2048 } else { 4000 });
                assert_eq!(text.matches("[lakegate]").count(), taken.len());
            }
        }
    }
}
