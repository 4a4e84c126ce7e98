//! The report for a pull request or a job's summary, in GitHub's and GitLab's Markdown.

use std::fmt::Write;

use grapline_inspect::diff::Section;
use grapline_support::human;

use crate::{
    document::Document,
    tables::{Cell, Table},
};

/// GitHub allows 65,536 characters in a comment. This leaves room for what a job puts around the report.
const MAX_BYTES: usize = 60_000;
const MAX_ROWS: usize = 50;
const MAX_TABLE_BYTES: usize = 8_000;
const CUT: &str = "The rest is left out for its size. A JSON or HTML report has it all.\n";

/// Empty if not even the verdict fits in `room` bytes.
pub fn render(document: &Document, sections: &[Section], room: usize) -> String {
    let (word, sentence) = document.verdict();
    let input = code(document.input.path.as_deref().unwrap_or_default(), 200);
    let mut blocks = vec![format!("### grapline optimize {input}\n\n**{word}.** {sentence}\n\n")];
    blocks.extend(document.error.iter().map(|error| format!("> {}\n\n", code(error, 1500))));
    blocks.extend(Some(document.totals_table()).filter(Table::has_rows).as_ref().map(body));
    blocks.extend(document.findings().map(|table| format!("#### {}\n\n{}", table.title, body(&table))));
    let folded =
        |table: Table| format!("<details><summary>{}</summary>\n\n{}</details>\n\n", table.title, body(&table));
    blocks.extend(document.details(sections).map(folded));
    fit(blocks, room)
}

/// `heading` is Markdown. The tables share the room, and what one leaves goes to the next.
pub fn render_tables(heading: String, tables: &[Table], room: usize) -> String {
    /// For a table's title and head, and the row that crosses its limit.
    const SLACK: usize = 3_000;
    let mut blocks = vec![heading];
    for (at, table) in tables.iter().enumerate() {
        let left = room.min(MAX_BYTES).saturating_sub(blocks.iter().map(String::len).sum::<usize>() + CUT.len());
        let share = if at + 1 == tables.len() { left } else { left / 2 };
        blocks.push(format!("#### {}\n\n{}", table.title, cut_body(table, usize::MAX, share.saturating_sub(SLACK))));
    }
    fit(blocks, room)
}

fn fit(blocks: Vec<String>, room: usize) -> String {
    let mut text = String::new();
    for block in blocks {
        if text.len() + block.len() + CUT.len() > room.min(MAX_BYTES) {
            return if text.is_empty() { text } else { text + CUT };
        }
        text += &block;
    }
    text
}

fn body(table: &Table) -> String {
    cut_body(table, MAX_ROWS, MAX_TABLE_BYTES)
}

fn cut_body(Table { head, rows, .. }: &Table, max_rows: usize, max_bytes: usize) -> String {
    let mut text = String::new();
    if !head.is_empty() {
        let rule = |cell: &Cell| if matches!(cell, Cell::Number(_)) { " ---: |" } else { " --- |" };
        _ = writeln!(text, "| {} |\n|{}", head.join(" | "), rows[0].iter().map(rule).collect::<String>());
    }
    for (index, row) in rows.iter().enumerate() {
        if index == max_rows || text.len() > max_bytes {
            _ = writeln!(text, "\nAnd {} more.", human::count((rows.len() - index) as u64));
            break;
        }
        let cells = row.iter().map(|cell| match cell {
            Cell::Label(own) | Cell::Number(own) => own.clone(),
            Cell::Text(text) => code(text, if head.is_empty() { 800 } else { 200 }),
        });
        let cells = Vec::from_iter(cells).join(" | ");
        _ = if head.is_empty() { writeln!(text, "- {cells}") } else { writeln!(text, "| {cells} |") };
    }
    text + "\n"
}

/// Formats untrusted text as code, where GitHub and GitLab expand no markup, mentions, references or emoji.
pub fn code(text: &str, max_characters: usize) -> String {
    let end = text.char_indices().nth(max_characters).map(|(end, _)| end);
    let text = end.map_or_else(|| human::escape(text), |end| human::escape(&text[..end]) + "…");
    if text.is_empty() {
        return text;
    } else if !text.contains(['`', '|', '<', '@']) && text.trim() == text {
        return format!("`{text}`");
    }
    // Parsers disagree on a backslash before a pipe in a code span. They all read a character reference as text.
    let mut html = String::from("<code>");
    for (index, character) in text.char_indices() {
        // GitHub links an email address even here, unless a tag splits it.
        if character == '@' && text[..index].ends_with(|c: char| !c.is_whitespace() && c != '"') {
            html += "<wbr>";
        }
        match character.is_ascii_punctuation() && !"/,;-=".contains(character) {
            true => _ = write!(html, "&#{};", u32::from(character)),
            false => html.push(character),
        }
    }
    html + "</code>"
}
