//! Compares two models, ignoring differences of encoding and order.

mod files;
mod functions;
mod meta;
mod nodes;
mod scopes;
mod weights;

use std::collections::{BTreeMap, BTreeSet};

use grapline_ir::Graph;
use grapline_model::{Model, saved::MetaGraph};
use grapline_support::{FileError, human};

pub use scopes::Scope;

pub struct Diff<'a> {
    /// No section is empty.
    pub sections: Vec<Section<'a>>,
    /// What was not compared, or does not count as a difference.
    pub notes: Vec<String>,
    values: Values,
}

/// Whether details show the values of the second model's constants and attrs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Values {
    Shown,
    Hidden,
}

pub struct Section<'a> {
    pub subject: Subject,
    pub title: String,
    /// In the order of their names.
    pub entries: Vec<Entry>,
    /// Before and after, where the entries are their nodes.
    pub graphs: Option<[&'a Graph; 2]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Signatures,
    Graph,
    Variables,
    Functions,
    /// The nodes of a function that both models have.
    Body,
    Other,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    pub name: String,
    pub change: Change,
    /// What it is, such as a node's op.
    pub kind: String,
    /// How it changed, or what it holds.
    pub details: Vec<String>,
}

/// From the most informative to the least.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Changed,
    Added,
    Removed,
    /// Only its inputs changed, which is usually a result of another change.
    Rewired,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
pub struct Tally {
    pub added: u64,
    pub removed: u64,
    pub changed: u64,
}

impl<'a> Diff<'a> {
    /// Compares two whole models. It fails if a checkpoint or an asset cannot be read.
    pub fn of(models: [&'a Model; 2]) -> Result<Self, FileError> {
        let mut diff = Self::of_graphs(models, Values::Shown);
        let variables = files::variables(models, &mut diff.notes)?;
        diff.add(Subject::Variables, "Variables".to_owned(), variables, None);
        diff.add(Subject::Other, "Assets".to_owned(), files::assets(models)?, None);
        diff.sections.sort_by_key(|section| section.subject);
        Ok(diff)
    }

    /// Leaves out checkpoints and asset files.
    pub fn of_graphs(models: [&'a Model; 2], values: Values) -> Self {
        let mut diff = Self { sections: Vec::new(), notes: Vec::new(), values };
        if models.iter().all(|model| model.graphs().count() == 1) {
            diff.add_meta_graph(models, "");
        } else {
            let by_tags = models.map(|model| model.graphs().map(|it| (tags(it.meta.as_ref()), it)).collect());
            let mut entries = Vec::new();
            for (tags, sides) in paired(by_tags) {
                match sides {
                    [Some(a), Some(b)] => diff.add_meta_graph([a, b], &format!(" (tags {tags})")),
                    _ => entries.push(Entry::one_sided(&tags, &sides, "meta graph", Vec::new())),
                }
            }
            diff.add(Subject::Other, "Meta graphs".to_owned(), entries, None);
        }
        diff.sections.sort_by_key(|section| section.subject);
        diff
    }

    /// Counts the changed nodes of the top graph, and of the functions that both models have.
    pub fn nodes(&self) -> Tally {
        let graphs = self.sections.iter().filter(|it| matches!(it.subject, Subject::Graph | Subject::Body));
        Tally::of(graphs.flat_map(|section| &section.entries))
    }

    pub fn tally(&self, subject: Subject) -> Tally {
        Tally::of(self.sections.iter().filter(|it| it.subject == subject).flat_map(|section| &section.entries))
    }

    fn add_meta_graph(&mut self, models: [&'a Model; 2], suffix: &str) {
        let none = MetaGraph::default();
        let metas = models.map(|model| model.meta.as_ref().unwrap_or(&none));
        let programs = models.map(Model::program);
        let graphs = programs.map(|program| &program.graph);
        self.add(Subject::Signatures, format!("Signatures{suffix}"), meta::signatures(metas), None);
        self.add(Subject::Graph, format!("Graph{suffix}"), nodes::compare(graphs, self.values), Some(graphs));
        self.add_functions(programs, suffix);
        self.add(Subject::Other, format!("Metadata{suffix}"), meta::metadata(metas, programs), None);
        let [before, after] = programs.map(|program| program.versions().producer);
        let note = format!("the producer version goes from {before} to {after}, which does not count as a difference");
        self.notes.extend(Some(note).filter(|note| before != after && !self.notes.contains(note)));
    }

    fn add(&mut self, subject: Subject, title: String, mut entries: Vec<Entry>, graphs: Option<[&'a Graph; 2]>) {
        if !entries.is_empty() {
            entries.sort_by(|a, b| a.name.cmp(&b.name));
            self.sections.push(Section { subject, title, entries, graphs });
        }
    }
}

impl Entry {
    fn one_sided<T>(name: &str, sides: &[Option<T>; 2], kind: &str, details: Vec<String>) -> Self {
        let change = if sides[0].is_some() { Change::Removed } else { Change::Added };
        Self { name: name.to_owned(), change, kind: kind.to_owned(), details }
    }

    /// `None` without details.
    fn changed(name: &str, kind: &str, details: Vec<String>) -> Option<Self> {
        let (name, kind) = (name.to_owned(), kind.to_owned());
        (!details.is_empty()).then_some(Self { name, change: Change::Changed, kind, details })
    }
}

impl Change {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Changed | Self::Rewired => "changed",
        }
    }

    pub fn sign(self) -> char {
        match self {
            Self::Added => '+',
            Self::Removed => '-',
            Self::Changed | Self::Rewired => '~',
        }
    }
}

impl Tally {
    pub fn of<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Self {
        let mut tally = Self::default();
        for entry in entries {
            *match entry.change {
                Change::Added => &mut tally.added,
                Change::Removed => &mut tally.removed,
                Change::Changed | Change::Rewired => &mut tally.changed,
            } += 1;
        }
        tally
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let counts = [(self.added, "added"), (self.removed, "removed"), (self.changed, "changed")];
        let parts = counts.into_iter().filter(|&(count, _)| count > 0);
        let parts: Vec<_> = parts.map(|(count, verb)| format!("{} {verb}", human::count(count))).collect();
        f.write_str(&if parts.is_empty() { "no change".to_owned() } else { parts.join(", ") })
    }
}

fn tags(meta: Option<&MetaGraph>) -> String {
    let tags: BTreeSet<_> = meta.iter().flat_map(|meta| meta.tags()).map(String::as_str).collect();
    Vec::from_iter(tags).join(",")
}

/// Each key of either map, with its value in both.
fn paired<K: Ord, V>(maps: [BTreeMap<K, V>; 2]) -> BTreeMap<K, [Option<V>; 2]> {
    let mut pairs = BTreeMap::<K, [Option<V>; 2]>::new();
    for (side, map) in maps.into_iter().enumerate() {
        map.into_iter().for_each(|(key, value)| pairs.entry(key).or_default()[side] = Some(value));
    }
    pairs
}

/// A line for each label whose text is not the same on both sides.
fn differing_texts(texts: [BTreeMap<String, String>; 2]) -> Vec<String> {
    paired(texts).into_iter().filter_map(|(label, sides)| change_line(&label, sides)).collect()
}

/// `label: old -> new`, unless the two are the same.
fn change_line(label: &str, sides: [Option<String>; 2]) -> Option<String> {
    match sides {
        [old, new] if old == new => None,
        [None, Some(new)] => Some(format!("{label} added: {new}")),
        [Some(old), None] => Some(format!("{label} removed: {old}")),
        [old, new] => Some(format!("{label}: {} -> {}", old?, new?)),
    }
}
