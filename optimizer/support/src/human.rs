//! Formats numbers and untrusted text for people.

/// Escapes the characters that a terminal would interpret instead of displaying.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match is_control(character) {
            true => escaped.extend(character.escape_default()),
            false => escaped.push(character),
        }
    }
    escaped
}

/// Indented JSON with a trailing newline. JSON itself escapes only some of what [`escape`] does.
pub fn json(value: &impl serde::Serialize) -> String {
    let mut escaped = String::new();
    for character in serde_json::to_string_pretty(value).expect("our types have JSON forms").chars() {
        match character != '\n' && is_control(character) {
            true => escaped.push_str(&format!("\\u{:04x}", u32::from(character))),
            false => escaped.push(character),
        }
    }
    escaped + "\n"
}

/// Control characters, and those that reorder a line.
fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Such as `512 B` or `1.5 MB`, in powers of 1000.
pub fn bytes(bytes: u64) -> String {
    if bytes < 1000 {
        return format!("{bytes} B");
    }
    let mut size = bytes as f64 / 1000.0;
    for unit in ["kB", "MB", "GB", "TB", "PB"] {
        if size < 999.95 {
            return format!("{size:.1} {unit}");
        }
        size /= 1000.0;
    }
    format!("{size:.1} EB")
}

/// Such as `85 µs`, `12.5 ms` or `1.25 s`.
pub fn seconds(seconds: f64) -> String {
    match seconds {
        ..0.9995e-3 => format!("{:.0} µs", seconds * 1e6),
        ..0.9995 => format!("{} ms", number(seconds * 1e3)),
        _ => format!("{} s", number(seconds)),
    }
}

/// Such as `1,234,567`.
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// Rounds to three significant digits.
pub fn number(value: f64) -> String {
    let rounded = format!("{value:.2e}");
    match rounded.parse::<f64>() {
        Ok(plain) if plain == 0.0 || (1e-3..1e6).contains(&plain) => plain.to_string(),
        _ => rounded,
    }
}

/// Such as `1 node` or `2 nodes`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// The first few of `items` and a count of the rest, or `None` if there are none.
pub fn list(items: &[String], shown: usize) -> Option<String> {
    match items.len() {
        0 => None,
        count if count <= shown => Some(items.join(", ")),
        count => Some(format!("{} and {} more", items[..shown].join(", "), count - shown)),
    }
}

pub fn panic_text(panic: &(dyn std::any::Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    formatted.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_counts_are_easy_to_read() {
        let sizes = [999, 1000, 999_949, 999_950, u64::MAX].map(bytes);
        assert_eq!(sizes, ["999 B", "1.0 kB", "999.9 kB", "1.0 MB", "18.4 EB"]);
        assert_eq!([0, 1000, 12_003_045].map(count), ["0", "1,000", "12,003,045"]);
    }
}
