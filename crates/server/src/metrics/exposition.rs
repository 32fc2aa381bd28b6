//! Prometheus's text format.

use std::fmt::{self, Display};

use axum::{
    http::header,
    response::{IntoResponse, Response},
};

/// A name without the `lakegate_` in front, and what it measures. One that ends in `_total` is a counter.
pub type Metric = (&'static str, &'static str);

/// Samples may be added in any order, and come out grouped by metric.
#[derive(Debug, Default)]
pub struct Exposition(Vec<(Metric, String)>);

impl Exposition {
    pub fn add(&mut self, metric: Metric, labels: &[(&str, &str)], value: impl Display) {
        let escaped = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
        let labels: Vec<_> = labels.iter().map(|(name, text)| format!("{name}=\"{}\"", escaped(text))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        let sample = format!("lakegate_{}{labels} {value}\n", metric.0);
        match self.0.iter_mut().find(|(known, _)| known.0 == metric.0) {
            Some((_, samples)) => samples.push_str(&sample),
            None => self.0.push((metric, sample)),
        }
    }
}

impl Display for Exposition {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|((name, help), samples)| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            write!(out, "# HELP lakegate_{name} {help}\n# TYPE lakegate_{name} {kind}\n{samples}")
        })
    }
}

impl IntoResponse for Exposition {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], self.to_string()).into_response()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_are_grouped_and_labels_stay_text() {
        let mut page = Exposition::default();
        page.add(("a_total", "A."), &[("table", "x\"} 9\n\\")], 1);
        page.add(("b", "B."), &[], 2);
        page.add(("a_total", "A."), &[("table", "订单")], 3);
        let expected = r#"# HELP lakegate_a_total A.
# TYPE lakegate_a_total counter
lakegate_a_total{table="x\"} 9\n\\"} 1
lakegate_a_total{table="订单"} 3
# HELP lakegate_b B.
# TYPE lakegate_b gauge
lakegate_b 2
"#;
        assert_eq!(page.to_string(), expected);
    }
}
