//! All that is written for people to read. Styles are dropped where the stream is no terminal, or `NO_COLOR` is set.

use std::{
    io::{ErrorKind, Write},
    sync::{Mutex, PoisonError},
};

use anstyle::{AnsiColor, Style};

use crate::failure::Failure;

/// For headings: `format!("{BOLD}Inputs{BOLD:#}")`.
pub const BOLD: Style = Style::new().bold();

/// Noted here, where all pass, so that none escapes `--deny-warnings` or a report.
static WARNINGS: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub fn error(message: &str) {
    labelled("error", AnsiColor::Red, message);
}

pub fn warning(message: &str) {
    WARNINGS.lock().unwrap_or_else(PoisonError::into_inner).push(message.to_owned());
    labelled("warning", AnsiColor::Yellow, message);
}

pub fn warnings_so_far() -> Vec<String> {
    WARNINGS.lock().unwrap_or_else(PoisonError::into_inner).clone()
}

fn labelled(label: &str, color: AnsiColor, message: &str) {
    let style = color.on_default().bold();
    to_stderr(&format!("{style}{label}:{style:#} {}\n", escape(message)));
}

/// Writes a summary as it is. There is nowhere left to report a failure to.
pub fn to_stderr(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// Writes a result as it is. A reader that has seen enough, such as `head`, is no failure.
pub fn to_stdout(text: &str) -> Result<(), Failure> {
    let mut out = anstream::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::Input(format!("cannot write standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Spells out the characters of a user's text that a terminal would obey instead of showing.
pub fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match is_command(character) {
            true => escaped.extend(character.escape_default()),
            false => escaped.push(character),
        }
    }
    escaped
}

/// Indented JSON with a last newline. JSON itself escapes only some of what [`escape`] does.
pub fn json(value: &impl serde::Serialize) -> String {
    let mut escaped = String::new();
    for character in serde_json::to_string_pretty(value).expect("our types have JSON forms").chars() {
        match character != '\n' && is_command(character) {
            true => escaped.push_str(&format!("\\u{:04x}", u32::from(character))),
            false => escaped.push(character),
        }
    }
    escaped + "\n"
}

/// Control characters, and those that reorder a line.
fn is_command(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Such as `512 B` or `1.5 MB`, in powers of 1000.
pub fn human_bytes(bytes: u64) -> String {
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

/// Such as `1,234,567`.
pub fn human_count(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", human_count(count / 1000), count % 1000),
    }
}

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

/// Rows as lines, indented and with their columns lined up. The cells are escaped.
pub fn table<const N: usize>(columns: [Align; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    // One very long name does not push every other row off the screen.
    const WIDEST: usize = 72;
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| escape(&cell))).collect();
    let widths: [usize; N] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).filter(|&width| width <= WIDEST).max().unwrap_or(0)
    });
    let mut text = String::new();
    for row in rows {
        let cells = row.iter().zip(columns).zip(widths).map(|((cell, align), width)| match align {
            Align::Left => format!("  {cell:<width$}"),
            Align::Right => format!("  {cell:>width$}"),
        });
        text.push_str(cells.collect::<String>().trim_end());
        text.push('\n');
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_counts_are_easy_to_read() {
        let sizes = [999, 1000, 999_949, 999_950, u64::MAX].map(human_bytes);
        assert_eq!(sizes, ["999 B", "1.0 kB", "999.9 kB", "1.0 MB", "18.4 EB"]);
        assert_eq!([0, 1000, 12_003_045].map(human_count), ["0", "1,000", "12,003,045"]);
    }

    #[test]
    fn a_table_lines_up_escaped_cells() {
        let rows = [["é\x1b".to_owned(), "1".to_owned()], ["b".to_owned(), "20".to_owned()]];
        assert_eq!(table([Align::Left, Align::Right], rows), "  é\\u{1b}   1\n  b        20\n");
    }
}
