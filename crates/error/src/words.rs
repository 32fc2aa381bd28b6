//! Numbers, lists and names as messages show them.

use std::fmt::Display;

const MOST_LISTED: usize = 8;

/// `1,234,567`.
pub fn grouped(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}

/// `1 record`, `2,000 records`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// `a, b, c and 12 more`.
pub fn listed(items: &[impl Display]) -> String {
    let shown = items.iter().take(MOST_LISTED).map(ToString::to_string).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(MOST_LISTED) {
        0 => shown,
        more => format!("{shown} and {} more", grouped(more as u64)),
    }
}

/// `on_violation` as `onViolation`.
pub fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_ascii_uppercase() + &word[1..])
}

/// `512 B`, `1.5 MiB`.
pub fn size(bytes: u64) -> String {
    match bytes.checked_ilog(1024).unwrap_or(0).min(4) {
        0 => format!("{bytes} B"),
        power => format!(
            "{:.1} {}",
            bytes as f64 / 1024f64.powi(power as i32),
            ["KiB", "MiB", "GiB", "TiB"][power as usize - 1]
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_people_write_them() {
        assert_eq!([counted(1, "row"), counted(1_002_003, "row")], ["1 row", "1,002,003 rows"]);
        assert_eq!([size(0), size(1023), size(3 << 19)], ["0 B", "1023 B", "1.5 MiB"]);
        assert_eq!(listed(&(1..=10).collect::<Vec<_>>()), "1, 2, 3, 4, 5, 6, 7, 8 and 2 more");
    }
}
