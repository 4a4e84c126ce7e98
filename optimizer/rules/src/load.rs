//! Reads the user's rule files.

use std::{collections::BTreeSet, path::PathBuf, sync::Mutex};

use grapline_ir::{CustomOps, NodeId, Op};
use grapline_proto::pb;
use grapline_rewrite::{Action, Editor, Roots, Rule, RuleIndex};
use grapline_rule_syntax::{Error, RuleFile};
use grapline_support::{FileError, Location, contents::Contents};
use smallvec::SmallVec;

use crate::{
    index::Index,
    link::{Linked, Origin, numerics_of},
};

/// With more rules, `--explain` leaves out those whose root is another op.
const MAX_EXPLAINED: usize = 16;

/// The rules of some files, in order. It lives as long as the process, and the same files give the same one.
#[derive(Debug)]
pub struct Rules {
    pub(crate) linked: &'static [Linked],
    rules: Vec<Rule>,
    index: Index,
}

/// The bytes of the files, and the custom ops.
type Sources = (Vec<Vec<u8>>, Vec<pb::OpDef>);

impl Rules {
    /// An error names the file, the line and the column.
    pub fn load(paths: &[PathBuf], custom_ops: &CustomOps) -> Result<&'static Self, FileError> {
        static LOADED: Mutex<Vec<(Sources, &Rules)>> = Mutex::new(Vec::new());
        let locations = Vec::from_iter(paths.iter().map(Location::from));
        let files = locations.iter().map(|location| Ok(Contents::load(location)?.bytes.to_vec()));
        let mut definitions = Vec::from_iter(custom_ops.iter().map(|signature| signature.definition().clone()));
        definitions.sort_by(|a, b| a.name.cmp(&b.name));
        let sources = (files.collect::<Result<Vec<_>, FileError>>()?, definitions);
        let mut loaded = LOADED.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if let Some(&(_, rules)) = loaded.iter().find(|(known, _)| *known == sources) {
            return Ok(rules);
        }
        let (mut linked, mut names) = (Vec::new(), BTreeSet::new());
        for (location, bytes) in locations.iter().zip(&sources.0) {
            let RuleFile { rules, document } = RuleFile::parse(bytes).map_err(|error| location.read_error(error))?;
            for rule in rules {
                let rule = Linked::new(rule, custom_ops, Origin::User);
                let outcome = match names.insert(rule.name().to_owned()) {
                    true => rule.validate(custom_ops),
                    false => rule.rule.place.error(format!("there is a rule named {:?} already", rule.name())),
                };
                outcome.map_err(|error: Error| location.read_error(document.describe(&error)))?;
                linked.push(rule);
            }
        }
        Ok(loaded.push_mut((sources, Box::leak(Self::new(linked.leak()).into()))).1)
    }

    fn new(linked: &'static [Linked]) -> Self {
        let rule = |linked: &'static Linked| {
            let roots = Vec::from_iter(linked.rule.roots().into_iter().map(|id| linked.ops[id].op()));
            Rule {
                name: linked.name(),
                summary: &linked.rule.summary,
                numerics: numerics_of(linked.rule.numerics()),
                action: Action::Pattern(Roots::Ops(roots.leak()), linked),
            }
        };
        let patterns = linked
            .iter()
            .zip(0..)
            .flat_map(|(it, at)| it.rule.cases.iter().map(move |case| (at, &case.pattern, &it.ops[..])));
        Self { linked, rules: linked.iter().map(rule).collect(), index: Index::of(patterns) }
    }

    pub fn linked(&self) -> &'static [Linked] {
        self.linked
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    /// The ops that a rule adds and that stock TensorFlow lacks, each with whether its signature is known.
    pub fn vendor_ops(&self, rule: &str) -> BTreeSet<(&'static str, bool)> {
        let cases = self
            .linked
            .iter()
            .filter(|it| it.name() == rule)
            .flat_map(|it| it.rule.cases.iter().map(move |case| (it, case)));
        cases
            .flat_map(|(linked, case)| linked.vendor_ops(case))
            .map(|it| (it.op_name(), it.signature().is_some()))
            .collect()
    }
}

impl RuleIndex for &'static Rules {
    fn has_root(&self, op: Op) -> bool {
        self.index.has_root(op)
    }

    fn candidates(&self, graph: &Editor, root: NodeId) -> SmallVec<[&'static Rule; 8]> {
        let rules: &'static [Rule] = &self.rules;
        match graph.is_explained(root) {
            true => rules
                .iter()
                .filter(|rule| rules.len() <= MAX_EXPLAINED || rule.is_rooted_at(graph[root].op()))
                .collect(),
            false => self.index.find(graph, root).into_iter().map(|at| &rules[at as usize]).collect(),
        }
    }
}
