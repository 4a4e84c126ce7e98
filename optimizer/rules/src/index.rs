//! Finds the patterns that may match at a node, without trying each.
//!
//! A pattern needs certain paths of ops from its root, such as Mul, Erfc, Mul, Neg. Each pattern is filed in a trie
//! under its rarest path. A search follows a node's inputs only as far as the trie does.

use grapline_ir::{DType, NodeId, Op, Operation};
use grapline_rewrite::{Editor, util::constants};
use grapline_rule_syntax::Pattern;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::value::rounded;

const MAX_DEPTH: usize = 12;
/// The most paths that alternatives may expand to.
const MAX_PATHS: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Step {
    Op(Op),
    /// By its bits.
    Number(u64),
}

/// The paths of which a match has at least one.
type Requirement = Vec<Vec<Step>>;

#[derive(Debug, Default)]
struct Branch {
    /// Sorted.
    ops: Vec<(Op, usize)>,
    numbers: FxHashMap<u64, usize>,
    patterns: Vec<u32>,
}

#[derive(Debug)]
pub(crate) struct Index(Vec<Branch>);

pub(crate) type Found = SmallVec<[u32; 8]>;

impl Index {
    /// Each pattern has a number to be found by, and its rule's ops.
    pub fn of<'a>(patterns: impl Iterator<Item = (u32, &'a Pattern, &'a [Operation])>) -> Self {
        let all = Vec::from_iter(patterns.map(|(number, pattern, ops)| (number, requirements(pattern, ops, 0))));
        let mut counts = FxHashMap::<&[Step], usize>::default();
        all.iter().flat_map(|(_, it)| it.iter().flatten()).for_each(|path| *counts.entry(path).or_default() += 1);
        let cost = |paths: &&Requirement| {
            let shortest = paths.iter().map(Vec::len).min();
            (shortest == Some(1), paths.iter().map(|path| counts[&path[..]]).max(), std::cmp::Reverse(shortest))
        };
        let mut index = Self(vec![Branch::default()]);
        for (number, requirements) in &all {
            for path in requirements.iter().min_by_key(cost).into_iter().flatten() {
                let end = path.iter().fold(0, |branch, &step| index.child(branch, step));
                index.0[end].patterns.push(*number);
            }
        }
        index
    }

    fn child(&mut self, parent: usize, step: Step) -> usize {
        let (new, Branch { ops, numbers, .. }) = (self.0.len(), &mut self.0[parent]);
        let child = match step {
            Step::Number(bits) => *numbers.entry(bits).or_insert(new),
            Step::Op(op) => {
                let at = ops.binary_search_by_key(&(op as u32), |&(op, _)| op as u32).unwrap_or_else(|at| {
                    ops.insert(at, (op, new));
                    at
                });
                ops[at].1
            }
        };
        self.0.extend((child == new).then(Branch::default));
        child
    }

    pub fn has_root(&self, op: Op) -> bool {
        self.0[0].after(op).is_some()
    }

    /// Sorted.
    #[inline]
    pub fn find(&self, graph: &Editor, root: NodeId) -> Found {
        let mut found = Found::new();
        if let Some(branch) = self.0[0].after(graph[root].op()) {
            self.search(graph, root, &self.0[branch], &mut found);
        }
        if found.len() > 1 {
            found.sort_unstable();
            found.dedup();
        }
        found
    }

    fn search(&self, graph: &Editor, id: NodeId, branch: &Branch, found: &mut Found) {
        found.extend(branch.patterns.iter().copied());
        if branch.ops.is_empty() && branch.numbers.is_empty() {
            return;
        }
        let mut previous = None;
        for &input in graph[id].inputs().iter().filter(|input| previous.replace(input.node) != Some(input.node)) {
            let op = graph[input.node].op();
            if let Some(child) = branch.after(op) {
                self.search(graph, input.node, &self.0[child], found);
            }
            if !branch.numbers.is_empty()
                && FILLING.contains(&op)
                && let Some(&child) =
                    constants::uniform_number(graph, input).and_then(|it| branch.numbers.get(&key(it)))
            {
                found.extend(self.0[child].patterns.iter().copied());
            }
        }
    }
}

impl Branch {
    #[inline]
    fn after(&self, op: Op) -> Option<usize> {
        self.ops.binary_search_by_key(&(op as u32), |&(op, _)| op as u32).ok().map(|at| self.ops[at].1)
    }
}

/// The ops whose output may be known to hold one value. The first three may be constants.
const FILLING: [Op; 7] = [Op::Const, Op::HostConst, Op::Enter, Op::Fill, Op::BroadcastTo, Op::ZerosLike, Op::OnesLike];

/// The same for both zeros.
fn key(number: f64) -> u64 {
    (number + 0.0).to_bits()
}

/// A match meets each of them.
fn requirements(pattern: &Pattern, ops: &[Operation], depth: usize) -> Vec<Requirement> {
    let any_of = |ops: &[Op]| vec![ops.iter().map(|&op| vec![Step::Op(op)]).collect()];
    match pattern {
        _ if depth == MAX_DEPTH => Vec::new(),
        Pattern::Any => Vec::new(),
        Pattern::Bind(_, inner) => requirements(inner, ops, depth),
        Pattern::Constant | Pattern::List(_) => any_of(&FILLING[..3]),
        Pattern::Filled => any_of(&FILLING),
        &Pattern::Number(number) => {
            let forms = [DType::F64, DType::F32, DType::F16, DType::BF16].map(|dtype| rounded(number, dtype));
            let mut paths = Vec::from_iter(forms.into_iter().flatten().map(|it| vec![Step::Number(key(it))]));
            paths.dedup();
            vec![paths]
        }
        Pattern::Either(all) if let [only] = &all[..] => requirements(only, ops, depth),
        Pattern::Either(all) => {
            let longest =
                |pattern| requirements(pattern, ops, depth).into_iter().max_by_key(|it| it.iter().map(Vec::len).min());
            Vec::from_iter(all.iter().map(longest).collect::<Option<Vec<_>>>().map(|all| all.concat()))
        }
        Pattern::Node(node, _) => {
            let own = Vec::from_iter(node.ops.iter().map(|&id| ops[id].op()));
            let below = node.children().flat_map(|child| requirements(child, ops, depth + 1));
            let extend = |paths: Requirement| {
                own.iter().flat_map(|&op| paths.iter().map(move |path| [&[Step::Op(op)], &path[..]].concat())).collect()
            };
            let all = Vec::from_iter(below.filter(|paths| paths.len() * own.len() <= MAX_PATHS).map(extend));
            if all.is_empty() { any_of(&own) } else { all }
        }
    }
}
