//! `grapline diff`.

use std::{fmt::Write, path::PathBuf};

use anstyle::{AnsiColor, Style};
use grapline_inspect::diff::{Change, Diff, Entry, Scope, Section, Subject, Tally};
use grapline_optimizer::Failure;

use crate::{
    flags::files::{OpDefs, Selection},
    reading::with_inputs,
    ui::terminal::{self, BOLD, counted, escape, human_count},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  grapline diff model.pb small.pb
  grapline diff export/1 export/2 --all | less")]
pub struct Args {
    /// A SavedModel folder, a GraphDef or a MetaGraphDef, binary or text; - reads standard input
    before: PathBuf,
    /// The model to compare it with, in any of those formats
    after: PathBuf,
    /// List every difference, not only the first few
    #[arg(long)]
    all: bool,
    /// Print every difference as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    op_defs: OpDefs,
    #[command(flatten)]
    selection: Selection,
}

/// Compares the models, and returns what `show` makes of that.
pub fn diff<T: Send>(args: &Args, show: impl FnOnce(&Diff) -> T + Send) -> Result<T, Failure> {
    if [&args.before, &args.after].iter().all(|path| path.as_os_str() == "-") {
        return Err(Failure::Input("only one of the models can come from standard input".to_owned()));
    }
    with_inputs(None, false, |inputs| {
        let options = args.selection.narrow(args.op_defs.read_options()?);
        let (before, after, watch) = (inputs.model(&args.before)?, inputs.model(&args.after)?, inputs.watch);
        let (before, after) =
            rayon::join(|| watch.read(&before, &options, None), || watch.read(&after, &options, None));
        let (before, after) = (before?, after?);
        let shown = show(&Diff::of([&before, &after])?);
        watch.check_unchanged()?;
        Ok(shown)
    })
}

pub fn json(diff: &Diff) -> String {
    let entries = diff.sections.iter().flat_map(|section| section.entries.iter().map(move |entry| (section, entry)));
    let differences = entries.map(|(section, Entry { name, change, kind, details })| {
        serde_json::json!({"section": section.title, "name": name, "change": change.verb(), "kind": kind, "details": details})
    });
    let differences = Vec::from_iter(differences);
    terminal::json(&serde_json::json!({"schema_version": 1, "differences": differences, "notes": diff.notes}))
}

pub fn run(args: Args) -> Result<(), Failure> {
    let (text, notes, are_same) = diff(&args, |diff| {
        let mut listing = Listing { text: String::new(), shows_all: args.all, is_cut: false };
        listing.add(diff);
        (if args.json { json(diff) } else { listing.text }, diff.notes.clone(), diff.sections.is_empty())
    })?;
    terminal::to_stdout(&text)?;
    notes.iter().for_each(|note| terminal::note(note));
    if are_same {
        terminal::to_stderr("The models do not differ.\n");
        return Ok(());
    }
    // The listing is the whole result, so there is no message.
    Err(Failure::Finding(String::new()))
}

struct Listing {
    text: String,
    shows_all: bool,
    is_cut: bool,
}

impl Listing {
    fn add(&mut self, diff: &Diff) {
        const BODIES: usize = 4;
        let mut bodies: Vec<_> = diff.sections.iter().filter(|section| section.subject == Subject::Body).collect();
        // List changed weights and attrs first: other differences may only be due to renamed functions.
        bodies.sort_by_key(|body| !body.entries.iter().any(|entry| entry.change == Change::Changed));
        let hidden = bodies.split_off(if self.shows_all { bodies.len() } else { BODIES.min(bodies.len()) });
        let others = diff.sections.iter().filter(|section| section.subject != Subject::Body);
        others.chain(bodies).for_each(|section| self.add_section(section));
        if !hidden.is_empty() {
            let tally = Tally::of(hidden.iter().flat_map(|body| &body.entries));
            _ = writeln!(self.text, "\n{BOLD}In {}:{BOLD:#} {tally}", counted(hidden.len() as u64, "more function"));
        }
        if self.is_cut || !hidden.is_empty() {
            self.text.push_str("\n--all lists every difference.\n");
        }
    }

    fn add_section(&mut self, section: &Section) {
        let (lines, scopes) =
            if matches!(section.subject, Subject::Graph | Subject::Variables) { (40, 10) } else { (12, 3) };
        let gap = if self.text.is_empty() { "" } else { "\n" };
        _ = writeln!(self.text, "{gap}{BOLD}{}:{BOLD:#} {}", escape(&section.title), Tally::of(&section.entries));
        if self.shows_all || section.entries.len() <= lines {
            return section.scopes().iter().for_each(|scope| self.add_scope(scope, usize::MAX));
        }
        let (scopes, rest) = section.outer_scopes(scopes);
        scopes.iter().for_each(|scope| self.add_scope(scope, lines / scopes.len()));
        self.add_rest(&rest, "  ", " in other scopes");
    }

    fn add_scope(&mut self, scope: &Scope, shown: usize) {
        let (entries, rest) = scope.split(shown);
        // A single entry is easier to read under its full name.
        let prefix = if scope.entries.len() == 1 { "" } else { scope.prefix };
        let indent = if prefix.is_empty() { "  " } else { "    " };
        if !prefix.is_empty() {
            _ = writeln!(self.text, "  {}  {}", escape(prefix), scope.tally());
        }
        entries.into_iter().for_each(|entry| self.add_entry(entry, prefix, indent));
        self.add_rest(&rest, indent, "");
    }

    fn add_entry(&mut self, Entry { name, change, kind, details }: &Entry, prefix: &str, indent: &str) {
        const DETAILS: usize = 6;
        let style: Style = match change {
            Change::Added => AnsiColor::Green,
            Change::Removed => AnsiColor::Red,
            Change::Changed | Change::Rewired => AnsiColor::Yellow,
        }
        .on_default();
        let (sign, name) = (change.sign(), escape(&name[prefix.len()..]));
        _ = write!(self.text, "{indent}{style}{sign} {name}{style:#} ({})", escape(kind));
        let shown = if self.shows_all { details.len() } else { details.len().min(DETAILS) };
        let separator = if shown == 1 { "  ".to_owned() } else { format!("\n{indent}    ") };
        details[..shown].iter().for_each(|detail| _ = write!(self.text, "{separator}{}", escape(detail)));
        if shown < details.len() {
            self.is_cut = true;
            _ = write!(self.text, "{separator}and {} more", details.len() - shown);
        }
        self.text.push('\n');
    }

    fn add_rest(&mut self, rest: &[&Entry], indent: &str, place: &str) {
        if !rest.is_empty() {
            self.is_cut = true;
            let (count, kinds) = (human_count(rest.len() as u64), escape(&Scope::commonest_kinds(rest)));
            _ = writeln!(self.text, "{indent}and {count} more{place}: {kinds}");
        }
    }
}
