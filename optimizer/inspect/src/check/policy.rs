//! A team's own requirements for a model, beyond validity.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use grapline_ir::Op;
use grapline_model::{Model, OpCounts};
use grapline_pipeline::Report;
use grapline_proto::did_you_mean;
use grapline_support::human::{self, list};
use grapline_target::Target;
use wildmatch::WildMatch;

use super::{Check, Topic};

#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub target: Option<Target>,
    /// Names, with `*` and `?` as wildcards.
    pub banned_ops: Vec<String>,
    pub max_ops: Option<u64>,
    pub max_bytes: Option<u64>,
    /// Whether the passes must find nothing to change. The caller runs them, and calls [`Check::add_rewrites`].
    pub is_optimized: bool,
    /// The model that the next two compare with. The caller reads it, and calls [`Check::compatibility`] and
    /// [`Check::growth`].
    pub baseline: Option<PathBuf>,
    pub is_compatible: bool,
    /// In percent.
    pub max_growth: Option<f64>,
    /// The files that it was read from.
    pub files: Vec<PathBuf>,
}

/// What a policy limits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Size {
    pub nodes: u64,
    pub bytes: u64,
}

impl Size {
    /// `checkpoint` replaces the model's own.
    pub fn of(model: &Model, checkpoint: Option<&Path>) -> Self {
        Self { nodes: model.op_counts().total(), bytes: model.total_size(checkpoint) }
    }
}

impl Policy {
    pub fn needs_baseline(&self) -> bool {
        self.is_compatible || self.max_growth.is_some()
    }
}

impl Check {
    pub(super) fn policy(&mut self, model: &Model, checkpoint: Option<&Path>, policy: &Policy) {
        if let Some(target) = &policy.target {
            target.refusals(model).iter().for_each(|refusal| self.find(Topic::Target, refusal.to_string()));
        }
        let counts = model.op_counts();
        policy.banned_ops.iter().for_each(|pattern| self.ban(model, &counts, pattern));
        if let Some(limit) = policy.max_ops.filter(|&limit| counts.total() > limit) {
            let (ops, limit) = (human::counted(counts.total(), "op"), human::count(limit));
            self.find(Topic::Policy, format!("it has {ops}, and the limit is {limit}"));
        }
        if let Some((limit, size)) = policy.max_bytes.map(|limit| (limit, model.total_size(checkpoint)))
            && size > limit
        {
            let (size, limit) = (human::counted(size, "byte"), human::count(limit));
            self.find(Topic::Policy, format!("it takes {size}, and the limit is {limit}"));
        }
    }

    fn ban(&mut self, model: &Model, counts: &OpCounts, pattern: &str) {
        let (glob, stock) = (WildMatch::new(pattern), Op::all().iter().map(|op| op.name()));
        let mut banned = BTreeMap::<_, Vec<_>>::new();
        counts.by_op().into_keys().filter(|op| glob.matches(op)).for_each(|op| _ = banned.entry(op).or_default());
        if banned.is_empty() {
            if !stock.clone().any(|op| glob.matches(op)) {
                let hint = did_you_mean(pattern, stock);
                self.warnings.push(format!("the banned {pattern:?} is not a TensorFlow op{hint}"));
            }
            return;
        }
        for program in model.graphs().map(Model::program) {
            for (_, node) in program.graph.present_nodes() {
                banned.get_mut(node.op_name()).into_iter().for_each(|it| it.push(format!("{:?}", node.name())));
            }
            for function in program.functions() {
                for operation in function.operations() {
                    let place = || format!("in the function {:?}", function.name());
                    banned.get_mut(operation.op_name()).into_iter().for_each(|places| places.push(place()));
                }
            }
        }
        for (op, mut places) in banned {
            let nodes = human::counted(places.len() as u64, "node");
            places.dedup();
            let message = format!("{op} is banned, and it has {nodes}: {}", list(&places, 3).unwrap_or_default());
            self.find(Topic::Policy, message);
        }
    }

    /// Adds a finding if the pipeline changed a model that should already be optimized.
    pub fn add_rewrites(&mut self, report: &Report) {
        let rules =
            report.passes.iter().flat_map(|pass| pass.changes.iter().map(move |(rule, n)| (&pass.name, rule, *n)));
        let mut rules: Vec<_> = rules.collect();
        rules.sort_by_key(|&(.., count)| std::cmp::Reverse(count));
        let rules: Vec<_> =
            rules.iter().map(|(pass, rule, count)| format!("{pass}/{rule} ({})", human::count(*count))).collect();
        if let Some(rules) = list(&rules, 4) {
            let [before, after] = [&report.before, &report.after].map(|counts| human::count(counts.total()));
            let message = format!("it is not optimized: the passes take it from {before} to {after} ops, by {rules}");
            self.find(Topic::Policy, message);
        }
    }
}
