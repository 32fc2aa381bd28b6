//! A file of settings, one `KEY=VALUE` a line.

use lakegate::{error, text_file};

/// No message quotes a setting, since it may be a password.
pub fn settings_in(path: &str) -> lakegate::Result<Vec<(String, String)>> {
    let (text, mut settings) = (text_file(path)?, Vec::new());
    let mut lines = text.lines().map(str::trim).enumerate();
    while let Some((index, line)) = lines.find(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
        let (key, value) = line
            .split_once('=')
            .ok_or_else(|| error!(InvalidOption, "{path}:{line}: expected KEY=VALUE", line = index + 1, path))?;
        let (key, mut value) = (key.trim(), value.to_owned());
        // Java's files break this long value. Any other, such as a password, may end with a backslash.
        while key == "sasl.jaas.config" && value.ends_with('\\') {
            value.pop();
            value.extend(lines.next().map(|(_, more)| more));
        }
        settings.push((key.to_owned(), value.trim().to_owned()));
    }
    Ok(settings)
}
