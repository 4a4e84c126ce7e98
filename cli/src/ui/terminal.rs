//! Messages and tables. Styles are dropped if the stream is not a terminal, or `NO_COLOR` is set.

use std::io::{ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use grapline_optimizer::Failure;

pub use grapline_support::human::{bytes as human_bytes, count as human_count, counted, escape, json};

/// For headings: `format!("{BOLD}Inputs{BOLD:#}")`.
pub const BOLD: Style = Style::new().bold();

pub fn error(message: &str) {
    labelled("error", AnsiColor::Red, message);
}

pub fn warning(message: &str) {
    labelled("warning", AnsiColor::Yellow, message);
}

pub fn note(message: &str) {
    to_stderr(&format!("{BOLD}note:{BOLD:#} {}\n", escape(message)));
}

fn labelled(label: &str, color: AnsiColor, message: &str) {
    let style = color.on_default().bold();
    to_stderr(&format!("{style}{label}:{style:#} {}\n", escape(message)));
}

/// Does not escape `text`. Write errors are ignored, since there is nowhere to report them.
pub fn to_stderr(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// Does not escape `text`. A closed pipe, as with `| head`, is not an error.
pub fn to_stdout(text: &str) -> Result<(), Failure> {
    let mut out = anstream::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::Input(format!("cannot write standard output: {error}")))
        }
        _ => Ok(()),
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

/// Logs to standard error at the level in `GRAPLINE_LOG`, if there is one.
pub fn start_log() {
    let Some(level) = std::env::var_os("GRAPLINE_LOG").filter(|level| !level.is_empty()) else { return };
    match level.to_string_lossy().parse::<tracing::Level>() {
        Ok(level) => {
            let log = tracing_subscriber::fmt().with_max_level(level).with_target(false).with_writer(std::io::stderr);
            log.with_timer(tracing_subscriber::fmt::time::uptime()).init();
        }
        Err(_) => warning(&format!("GRAPLINE_LOG={level:?} is ignored, since it is not a level; use debug")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_lines_up_escaped_cells() {
        let rows = [["é\x1b".to_owned(), "1".to_owned()], ["b".to_owned(), "20".to_owned()]];
        assert_eq!(table([Align::Left, Align::Right], rows), "  é\\u{1b}   1\n  b        20\n");
    }
}
