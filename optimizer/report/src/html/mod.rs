//! The report as one page that needs no other file. Only its picture needs JavaScript.

mod charts;
mod picture;

use std::fmt::Write;

use base64::{Engine, prelude::BASE64_STANDARD};
use grapline_inspect::diff::Section;
use grapline_support::human;
use sha2::{Digest, Sha256};

use crate::{
    document::Document,
    tables::{self, Cell, Table},
};

const STYLE: &str = include_str!("page.css");
const EXPLORER: &str = include_str!("explorer.html");
const SCRIPT: &str = concat!(include_str!("layout.js"), include_str!("drawing.js"), include_str!("explorer.js"));

pub fn render(document: &Document, sections: &[Section]) -> String {
    let (input, (word, sentence)) = (escape(document.input.path.as_deref().unwrap_or_default()), document.verdict());
    // A browser turns line ends into `\n` before it hashes a script.
    let script = SCRIPT.replace('\r', "");
    let hash = BASE64_STANDARD.encode(Sha256::digest(&script));
    let (version, time) = (document.grapline_version, tables::duration(document.seconds));
    let error =
        document.error.as_deref().map(|error| format!("<p class=error>{}</p>", escape(error))).unwrap_or_default();
    let mut page = format!(
        "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n\
         <meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=Content-Security-Policy \
         content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{hash}'\">\n\
         <title>{word}: grapline optimize {input}</title>\n<style>\n{STYLE}</style>\n<main>\n\
         <header><p class=muted>grapline {version} optimize, {time}</p><h1>{input}</h1>\n\
         <p id=verdict><strong class=\"badge {word}\">{word}</strong> {sentence}</p>{error}</header>\n"
    );
    page += &charts::totals(document);
    for table in document.findings() {
        _ = writeln!(page, "<section class=card><h2>{}</h2>{}</section>", table.title, body(&table));
    }
    page.extend(document.benchmark.as_ref().map(charts::speed));
    page += &charts::ops_and_passes(document);
    let picture = picture::json(sections);
    page.extend(picture.as_ref().map(|_| EXPLORER));
    let folded = |title: &str, body: &str| format!("<details class=card><summary>{title}</summary>{body}</details>\n");
    page.extend(document.details(sections).map(|it| folded(&it.title, &body(&it))));
    if let Some(config) = &document.config {
        page += &folded("Config in effect", &format!("<pre>{}</pre>", entities(&human::json(config))));
    }
    page += "</main>\n";
    if let Some(picture) = picture {
        // With no `<` in it, nothing can end the element or open a comment.
        let data = picture.replace('<', "\\u003c");
        _ = writeln!(
            page,
            "<script type=application/json id=data>{data}</script>\n<script type=module>{script}</script>"
        );
    }
    page
}

/// A page of tables alone. `word` and `sentence` are the verdict.
pub fn render_tables(title: &str, (word, sentence): (&str, &str), tables: &[Table]) -> String {
    let (title, sentence) = (escape(title), escape(sentence));
    let cards: String =
        tables.iter().map(|it| format!("<section class=card><h2>{}</h2>{}</section>\n", it.title, body(it))).collect();
    format!(
        "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n\
         <meta name=viewport content=\"width=device-width, initial-scale=1\">\n\
         <meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <title>{word}: {title}</title>\n<style>\n{STYLE}</style>\n<main>\n<header><h1>{title}</h1>\n\
         <p id=verdict><strong class=\"badge {word}\">{word}</strong> {sentence}</p></header>\n{cards}</main>\n"
    )
}

fn body(Table { head, rows, .. }: &Table) -> String {
    const MAX_ROWS: usize = 2000;
    let class = |cell: &Cell| match cell {
        Cell::Label(_) => "label",
        Cell::Number(_) => "number",
        Cell::Text(_) => "text",
    };
    let mut html = String::from("<div class=scroll><table>");
    if !head.is_empty() {
        html += "<tr>";
        head.iter().zip(&rows[0]).for_each(|(title, cell)| _ = write!(html, "<th class={}>{title}", class(cell)));
    }
    for row in rows.iter().take(MAX_ROWS) {
        html += "\n<tr>";
        for cell in row {
            let (Cell::Label(text) | Cell::Number(text) | Cell::Text(text)) = cell;
            _ = write!(html, "<td class={}>{}", class(cell), escape(text));
        }
    }
    html += "</table></div>";
    if rows.len() > MAX_ROWS {
        _ = write!(html, "<p class=muted>And {} more.</p>", human::count((rows.len() - MAX_ROWS) as u64));
    }
    html
}

/// For an element's text or a quoted attribute.
pub fn escape(text: &str) -> String {
    entities(&human::escape(text))
}

fn entities(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;").replace('\'', "&#39;")
}
