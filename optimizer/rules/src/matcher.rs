//! Matches a case's pattern at one node, and says how far it got if it fails.

use std::sync::Mutex;

use grapline_ir::{AttrValue, DType, Node, NodeId, Op, Value};
use grapline_rewrite::{
    Editor, Miss, Patch, target_allows_all,
    util::{constants, shapes},
};
use grapline_rule_syntax::{AttrPattern, Case, Level, Literal, NodePattern, Pattern, Rest, Slot};
use grapline_support::human::counted;
use smallvec::{SmallVec, smallvec};

use crate::{
    evaluate::Evaluator,
    link::{Linked, Origin, numerics_of},
    operation::non_default_attrs,
    value::{Val, rounded},
};

/// Each commutative op doubles the ways to match.
const MAX_STEPS: usize = 1 << 14;

pub(crate) type Bindings = SmallVec<[Option<Val>; 8]>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Optimizing,
    /// There is no target, so this number picks among a replacement's ops.
    Checking(usize),
    /// A vendor's op is replaced with the pattern that it stands for.
    Reversing,
}

/// One rule at one node.
pub(crate) struct Attempt<'a> {
    pub rule: &'static Linked,
    pub graph: &'a Editor<'a>,
    pub root: NodeId,
    pub mode: Mode,
    pub bindings: Bindings,
    /// Those that are matched so far, from the root on.
    pub nodes: SmallVec<[NodeId; 8]>,
    steps: usize,
    /// How many parts of the pattern have matched.
    depth: usize,
    /// Only if the node is explained: the failure that came latest in a match, with its rank.
    nearest: Option<([usize; 2], String)>,
}

/// An input of a matched node.
#[derive(Clone, Copy)]
struct Site {
    value: Value,
    reader: NodeId,
    index: usize,
}

/// The rest of the match. It returns the patch, or `None` to backtrack.
type Then<'t, 'a> = &'t mut dyn FnMut(&mut Attempt<'a>) -> Option<Patch>;

impl<'a> Attempt<'a> {
    pub fn new(rule: &'static Linked, graph: &'a Editor<'a>, root: NodeId, mode: Mode) -> Self {
        let nearest = graph.is_explained(root).then(|| ([0, 0], String::new()));
        Self { rule, graph, root, mode, bindings: Bindings::new(), nodes: SmallVec::new(), steps: 0, depth: 0, nearest }
    }

    pub fn case(&mut self, case: &'static Case) -> Option<Patch> {
        let is_allowed = self.graph.allows(numerics_of(case.numerics));
        if !is_allowed && self.nearest.is_none() {
            return None;
        } else if self.is_lowering() && !self.graph.is_refused(self.root) {
            return self.fail_after(1, || "the target accepts it".to_owned());
        }
        (self.bindings, self.steps) = (smallvec![None; case.variables.len()], 0);
        let site = Site { value: self.root.into(), reader: self.root, index: 0 };
        self.tensor(case, &case.pattern, site, &mut |attempt| {
            let patch = attempt.finish(case)?;
            if is_allowed {
                Some(patch)
            } else {
                attempt.fail_after(usize::MAX, || format!("it needs --numerics {}", numerics_of(case.numerics)))
            }
        })
    }

    pub fn reason(self) -> Miss {
        // A miss must outlive the run, and only explained nodes have texts of their own.
        static TEXTS: Mutex<Vec<&str>> = Mutex::new(Vec::new());
        let Some((_, text)) = self.nearest.filter(|(_, text)| !text.is_empty()) else {
            return Miss("it does not match");
        };
        let mut texts = TEXTS.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let known = texts.iter().copied().find(|known| *known == text);
        Miss(known.unwrap_or_else(|| *texts.push_mut(text.leak())))
    }

    fn is_lowering(&self) -> bool {
        self.rule.rule.lowers && self.mode == Mode::Optimizing
    }

    fn fail<T>(&mut self, what: impl FnOnce() -> String) -> Option<T> {
        let (count, depth) = (self.nodes.len(), self.depth);
        self.record([0, depth], || match count {
            0 => what(),
            _ => format!("after {}, {}", counted(count as u64, "matching op"), what()),
        })
    }

    /// The pattern has matched, and so have `stage - 1` checks after it.
    fn fail_after<T>(&mut self, stage: usize, what: impl FnOnce() -> String) -> Option<T> {
        self.record([stage, self.nodes.len()], what)
    }

    fn record<T>(&mut self, rank: [usize; 2], what: impl FnOnce() -> String) -> Option<T> {
        if let Some(nearest) = self.nearest.as_mut().filter(|(best, text)| rank > *best || text.is_empty()) {
            *nearest = (rank, what());
        }
        None
    }

    fn tensor(&mut self, case: &Case, pattern: &Pattern, site: Site, then: Then<'_, 'a>) -> Option<Patch> {
        self.steps += 1;
        let (graph, value) = (self.graph, site.value);
        let mismatch = |wanted: String| {
            move || format!("{} {}, where the pattern has {wanted}", name(graph, value), found(graph, value))
        };
        match pattern {
            _ if self.steps > MAX_STEPS => self.fail(|| "there are too many ways to try".to_owned()),
            Pattern::Any => then(self),
            Pattern::Bind(slot, inner) => match &self.bindings[*slot] {
                Some(bound) if bound.matched() == Ok(value) => then(self),
                Some(bound) => {
                    let (first, variable) = (bound.matched(), &case.variables[*slot]);
                    let first = move || first.map_or_else(|_| "an attr".to_owned(), |first| name(graph, first));
                    self.fail(|| format!("{variable} would be both {} and {}", first(), name(graph, value)))
                }
                None => self.binding(*slot, value.into(), &mut |attempt| attempt.tensor(case, inner, site, then)),
            },
            Pattern::Either(all) => all.iter().find_map(|pattern| self.tensor(case, pattern, site, then)),
            &Pattern::Number(number) if !is_filled_with(graph, value, number) => {
                let fail: Then = &mut |attempt| attempt.fail(|| mismatch(Val::Float(number).to_string())());
                // Another number is a nearer miss than another op.
                if graph.constant(value).is_ok() { self.deeper(fail) } else { fail(self) }
            }
            Pattern::Number(_) if !keeps_shape(graph, site) => {
                let what = || format!("the shape of {} may change the result's", name(graph, value));
                self.deeper(&mut |attempt| attempt.deeper(&mut |attempt| attempt.fail(what)))
            }
            Pattern::List(list) if !holds_list(graph, value, list) => {
                self.fail(|| mismatch(Val::from(list).to_string())())
            }
            Pattern::Constant if graph.constant(value).is_err() => self.fail(|| mismatch("a constant".into())()),
            Pattern::Filled if constants::uniform_number(graph, value).is_none() => {
                self.fail(|| mismatch("a tensor that is filled with one number".into())())
            }
            Pattern::Number(_) | Pattern::List(_) | Pattern::Constant | Pattern::Filled => self.deeper(then),
            Pattern::Node(wanted, port) => {
                let (node, ops) = (&graph[value.node], &self.rule.ops);
                let is_it = |&id: &usize| {
                    ops[id].op() == node.op() && (node.op() != Op::Other || ops[id].op_name() == node.op_name())
                };
                if !wanted.ops.iter().any(is_it) {
                    return self.fail(|| {
                        mismatch(Vec::from_iter(wanted.ops.iter().map(|&id| ops[id].op_name())).join(" or "))()
                    });
                } else if value.port() != *port {
                    return self.fail(|| format!("{} is not output {port} of its node", name(graph, value)));
                } else if value.node != self.root && !graph.is_pure(value.node) {
                    return self.fail(|| {
                        format!("{} may be fed, has a side effect or overrides a gradient", name(graph, value))
                    });
                }
                self.nodes.push(value.node);
                let patch = self.deeper(&mut |attempt| {
                    attempt.operands(case, wanted, value.node, &mut |it| {
                        it.deeper(&mut |it| it.attrs(wanted, value.node, 0, then))
                    })
                });
                self.nodes.pop();
                patch
            }
        }
    }

    fn deeper(&mut self, then: Then<'_, 'a>) -> Option<Patch> {
        self.depth += 1;
        let patch = then(self);
        self.depth -= 1;
        patch
    }

    fn binding(&mut self, slot: Slot, value: Val, then: Then<'_, 'a>) -> Option<Patch> {
        if let Some(bound) = &self.bindings[slot] {
            let bound = bound.clone();
            return if bound.equals(&value) == Ok(true) {
                then(self)
            } else {
                self.fail(|| format!("one name would be both {bound} and {value}"))
            };
        }
        self.bindings[slot] = Some(value);
        let patch = then(self);
        self.bindings[slot] = None;
        patch
    }

    /// Those from `next` on, and then the ones that the pattern does not name.
    fn attrs(&mut self, wanted: &NodePattern, id: NodeId, next: usize, then: Then<'_, 'a>) -> Option<Patch> {
        let node = &self.graph[id];
        let describe = |attr: &str| {
            let value = node.attr(attr).map_or_else(|| "nothing".to_owned(), |value| Val::from(value).to_string());
            format!("the {} {:?} has {attr}={value}", node.op_name(), node.name())
        };
        let Some(attr) = wanted.attrs.get(next) else {
            return match unnamed_attr(node, wanted).filter(|_| self.mode != Mode::Reversing) {
                Some(attr) => self.fail(|| format!("{}, which is not its default", describe(attr))),
                None => then(self),
            };
        };
        let rest: Then = &mut |attempt| attempt.attrs(wanted, id, next + 1, then);
        match (&attr.value, node.attr(&attr.name)) {
            (AttrPattern::Any, _) => rest(self),
            (AttrPattern::Bind(slot), Some(value)) => self.binding(*slot, value.into(), rest),
            (AttrPattern::Is(literal), Some(value)) if is_literal(value, literal) => rest(self),
            (AttrPattern::Is(literal), _) => {
                self.fail(|| format!("{}, where the pattern has {}", describe(&attr.name), Val::from(literal)))
            }
            (AttrPattern::Bind(_), None) => self.fail(|| describe(&attr.name)),
        }
    }

    fn operands(&mut self, case: &Case, wanted: &NodePattern, id: NodeId, then: Then<'_, 'a>) -> Option<Patch> {
        let (node, fixed) = (&self.graph[id], wanted.operands.len());
        let inputs = node.inputs();
        if inputs.len() < fixed || inputs.len() > fixed && wanted.rest.is_none() {
            return self.fail(|| {
                format!("the {} {:?} has {}", node.op_name(), node.name(), counted(inputs.len() as u64, "operand"))
            });
        }
        let Some((rest, start)) = &wanted.rest else {
            // On strings, Add concatenates.
            let may_swap = node.op().is_commutative()
                && node.dtype("T") != Some(DType::String)
                && matches!(inputs, [a, b] if a != b);
            let patch = self.each(case, &wanted.operands, id, &|at| at, 0, then);
            return patch.or_else(|| may_swap.then(|| self.each(case, &wanted.operands, id, &|at| 1 - at, 0, then))?);
        };
        let others = &inputs[*start..][..inputs.len() - fixed];
        let index_of = |at: usize| if at < *start { at } else { at + others.len() };
        let graph = self.graph;
        self.each(case, &wanted.operands, id, &index_of, 0, &mut |attempt| match (rest, others.first()) {
            (Rest::Any, _) => then(attempt),
            (Rest::Bind(slot), _) => attempt.binding(*slot, others.iter().copied().map(Val::from).collect(), then),
            (Rest::OutputsOf(split), Some(&value))
                if (0..graph[value.node].output_count().unwrap_or(0))
                    .map(|port| value.node.output(port))
                    .eq(others.iter().copied()) =>
            {
                attempt.tensor(case, split, Site { value, reader: id, index: *start }, then)
            }
            (Rest::OutputsOf(_), _) => attempt
                .fail(|| format!("the operands of {:?} are not all the outputs of one node, in order", node.name())),
        })
    }

    /// The operands from `next` on. `index_of` gives the input for each.
    fn each(
        &mut self,
        case: &Case,
        patterns: &[Pattern],
        reader: NodeId,
        index_of: &dyn Fn(usize) -> usize,
        next: usize,
        then: Then<'_, 'a>,
    ) -> Option<Patch> {
        let Some(pattern) = patterns.get(next) else { return then(self) };
        let index = index_of(next);
        let site = Site { value: self.graph[reader].inputs()[index], reader, index };
        self.tensor(case, pattern, site, &mut |attempt| attempt.each(case, patterns, reader, index_of, next + 1, then))
    }

    /// Tests the conditions, and builds the replacement.
    fn finish(&mut self, case: &'static Case) -> Option<Patch> {
        let (mut evaluator, is_explained) = (Evaluator::new(self, case), self.nearest.is_some());
        if let Some((at, outcome)) = evaluator.first_unmet_condition() {
            let reason = if is_explained { evaluator.why_unmet(&case.conditions[at], outcome) } else { String::new() };
            drop(evaluator);
            return self.fail_after(1 + at, || reason);
        }
        let last_stage = usize::MAX - 1;
        let patch = match evaluator.into_patch() {
            Ok(patch) => patch,
            Err(Miss(reason)) => return self.fail_after(last_stage, || reason.to_owned()),
        };
        if let Some(id) = self.node_with_other_users(&patch).filter(|_| !case.is_shared) {
            let node = &self.graph[id];
            return self.fail_after(last_stage, || {
                format!("the {} {:?} has other users, or is fetched", node.op_name(), node.name())
            });
        } else if self.is_lowering() && !target_allows_all(self.graph, &patch) {
            return self.fail_after(last_stage, || "the target does not accept the replacement either".to_owned());
        }
        let patch =
            if self.rule.origin == Origin::User || case.is_for_plugin() { patch.may_replace_gelu() } else { patch };
        Some(if case.numerics == Level::Exact { patch } else { patch.inexact() })
    }

    /// A matched node that would stay, though the replacement does its work again.
    fn node_with_other_users(&self, patch: &Patch) -> Option<NodeId> {
        let (graph, inner) = (self.graph, self.nodes.get(1..)?);
        let mut kept: SmallVec<[NodeId; 8]> =
            patch.reads().map(|value| value.node).filter(|id| inner.contains(id)).collect();
        for next in 0.. {
            let Some(&id) = kept.get(next) else { break };
            for source in graph[id].inputs().iter().map(|input| input.node) {
                kept.extend((inner.contains(&source) && !kept.contains(&source)).then_some(source));
            }
        }
        let is_private = |id: NodeId| {
            !graph[id].is_preserved() && graph[id].uses().iter().all(|used| self.nodes.contains(&used.node))
        };
        inner.iter().copied().find(|id| !kept.contains(id) && !is_private(*id))
    }
}

/// An attr that the pattern should have named, since it changes what the op computes.
fn unnamed_attr<'n>(node: &'n Node, wanted: &NodePattern) -> Option<&'n str> {
    if wanted.has_any_attrs {
        return None;
    }
    non_default_attrs(node).find(|name| wanted.attrs.iter().all(|named| named.name != *name))
}

fn is_literal(value: &AttrValue, literal: &Literal) -> bool {
    match (value, literal) {
        (AttrValue::Type(dtype), Literal::DType(number)) => dtype.number() == i32::from(*number),
        (AttrValue::Float(value), Literal::Float(number)) => *value == *number as f32,
        (
            AttrValue::Type(_) | AttrValue::Int(_) | AttrValue::Float(_) | AttrValue::Bool(_) | AttrValue::String(_),
            Literal::List(all),
        ) => all.iter().any(|choice| is_literal(value, choice)),
        _ => Val::from(value).equals(&literal.into()) == Ok(true),
    }
}

fn is_filled_with(graph: &Editor, value: Value, number: f64) -> bool {
    let wanted = || rounded(number, graph.dtype_of(value)?);
    constants::uniform_number(graph, value).is_some_and(|found| Some(found.to_bits()) == wanted().map(f64::to_bits))
}

/// Whether the reader's result has the shape that a scalar there would give it.
fn keeps_shape(graph: &Editor, Site { value, reader, index }: Site) -> bool {
    let (op, fact) = (graph[reader].op(), graph.fact(value));
    let mut others = graph[reader].inputs().iter().enumerate().filter(|&(other, _)| other != index);
    match () {
        () if fact.rank() == Some(0) => true,
        // An operand that may be matched as a number too cannot vouch for this one.
        () if op.is_broadcasting() => others.any(|(_, &other)| {
            shapes::broadcasts_to(graph, value, other) && constants::uniform_number(graph, other).is_none()
        }),
        () if op.is_reduction() || op == Op::ExpandDims => {
            index == 1 && fact.known_shape().is_some_and(|it| it[..] == [1])
        }
        () => index > 0 && (op.is_bias_add() || op == Op::ClipByValue),
    }
}

fn holds_list(graph: &Editor, value: Value, list: &Literal) -> bool {
    let equals = |dtype: DType| Some(Val::from(list).to_tensor(dtype).ok()? == graph.tensor(value).ok()?);
    graph.constant(value).is_ok_and(|constant| constant.count() <= 1 << 16 && equals(constant.dtype()) == Some(true))
}

fn name(graph: &Editor, value: Value) -> String {
    match value.port() {
        0 => format!("{:?}", graph[value.node].name()),
        port => format!("{:?}", format!("{}:{port}", graph[value.node].name())),
    }
}

/// What a tensor is, as a predicate.
fn found(graph: &Editor, value: Value) -> String {
    let short =
        graph.constant(value).ok().filter(|constant| constant.count() <= 8).and_then(|_| graph.tensor(value).ok());
    match (constants::uniform_number(graph, value), short.and_then(|it| Val::elements_of(&it).ok())) {
        (Some(number), _) => format!("is {}", Val::Float(number)),
        (_, Some(elements)) => format!("is {}", Val::List(elements)),
        _ => format!("has the op {}", graph[value.node].op_name()),
    }
}
