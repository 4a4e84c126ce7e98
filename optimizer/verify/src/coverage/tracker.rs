//! Watches runs in the built-in engine for the sides that they take, and for how near they come to the others.

use std::{cmp::Ordering, ops::Range};

use grapline_eval::geometry::broadcast_shapes;
use grapline_execute::{NodeRef, Observer};
use grapline_ir::{DType, Node, Operation, Program, Tensor};
use rustc_hash::FxHashMap;

use super::{
    Coverage, Side,
    conditions::{self, NamedTest, Operand, Test, is_condition},
};
use crate::{pair::Pair, run::numbers::number_at, tables::Tables};

/// A tie is looked for among this many elements only, since in a large float tensor there is hardly ever one.
const MAX_SCANNED_FOR_TIES: usize = 1 << 10;
const WORK_PER_ELEMENT: u64 = 8;

/// Goals are numbered from 0.
#[derive(Default)]
pub(crate) struct Tracker {
    goals: Vec<Goal>,
    /// For each model, the goals of each condition.
    by_node: [FxHashMap<NodeRef, Range<usize>>; 2],
    /// The model that is running.
    model: usize,
    /// A goal, and the only element whose approach is recorded for it.
    pub focus: Option<(usize, usize)>,
    /// Of the current run.
    approaches: FxHashMap<usize, Approach>,
    newly_reached: usize,
    /// What watching has cost so far, in the units of the engine's work.
    pub work: u64,
    pub tables: [Tables; 2],
}

struct Goal {
    model: usize,
    at: NodeRef,
    test: NamedTest,
    is_reached: bool,
}

/// The element of a run that came nearest to a goal.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Approach {
    pub operands: [f64; 2],
    /// The order that the goal wants of them.
    pub wanted: Ordering,
    pub element: usize,
    pub is_integer: bool,
}

impl Approach {
    pub fn gap(&self) -> f64 {
        self.operands[0] - self.operands[1]
    }
}

impl Tracker {
    pub fn new(pair: &Pair) -> Self {
        let mut tracker = Self::default();
        for (model, side) in pair.sides.iter().enumerate() {
            for at in conditions::find(&side.entry, pair.has_state()) {
                let (first, tests) =
                    (tracker.goals.len(), conditions::tests_of(node_at(side.entry.model.program(), at)));
                tracker.goals.extend(tests.into_iter().map(|test| Goal { model, at, test, is_reached: false }));
                tracker.by_node[model].insert(at, first..tracker.goals.len());
            }
        }
        tracker
    }

    pub fn of_model(&mut self, model: usize) -> &mut Self {
        self.model = model;
        self
    }

    pub fn condition_count(&self) -> usize {
        self.by_node[0].len().max(self.by_node[1].len())
    }

    pub fn is_reached(&self, goal: usize) -> bool {
        self.goals[goal].is_reached
    }

    /// A large model has many, and most saturate only on inputs that are hard to find.
    pub fn is_activation(&self, goal: usize) -> bool {
        matches!(self.goals[goal].test.1, Test::Order(Operand::Number(_), _))
    }

    /// Whether the goal's condition has a side that would be reported as never reached, and is no activation.
    pub fn is_missed(&self, goal: usize) -> bool {
        let Goal { model, at, .. } = &self.goals[goal];
        !self.is_activation(goal)
            && self.goals[self.by_node[*model][at].clone()].iter().any(|goal| !goal.is_reached && goal.test.0.is_some())
    }

    /// Whether the run reached a new goal, and how near it came to the others.
    pub fn finish_run(&mut self) -> (bool, FxHashMap<usize, Approach>) {
        self.tables.iter_mut().for_each(Tables::finish_run);
        (std::mem::take(&mut self.newly_reached) > 0, std::mem::take(&mut self.approaches))
    }

    pub fn coverage(&self, pair: &Pair) -> Coverage {
        let side = |goal: &Goal| {
            let (name, program) = (goal.test.0.as_ref()?, pair.sides[goal.model].entry.model.program());
            let (node, function) =
                (node_at(program, goal.at), goal.at.function.map(|at| program.functions()[at].name()));
            let (function, op) = (function.map(str::to_owned), node.op_name().to_owned());
            let side = Side {
                model: goal.model as u8 + 1,
                function,
                node: node.name().to_owned(),
                op,
                side: name.to_string(),
            };
            Some((side, goal.is_reached))
        };
        Coverage { sides: self.goals.iter().filter_map(side).collect(), ..Coverage::default() }
    }

    fn record(&mut self, at: NodeRef, mut examine: impl FnMut(&mut Self, usize, Test) -> bool) {
        for goal in self.by_node[self.model].get(&at).cloned().unwrap_or_default() {
            if !self.goals[goal].is_reached && examine(self, goal, self.goals[goal].test.1) {
                (self.goals[goal].is_reached, self.newly_reached) = (true, self.newly_reached + 1);
            }
        }
    }

    fn approach(&mut self, goal: usize, new: Approach) {
        if new.gap().is_finite() && self.approaches.get(&goal).is_none_or(|old| new.gap().abs() < old.gap().abs()) {
            self.approaches.insert(goal, new);
        }
    }

    /// Whether some element of `x` has the `wanted` order to its operand.
    fn has_order(&mut self, goal: usize, x: &Tensor, operand: &Tensor, wanted: Ordering) -> bool {
        let Some(shape) = broadcast_shapes(x.shape(), operand.shape()) else { return false };
        if x.dtype().is_complex() || x.dtype() == DType::String {
            return false;
        }
        let count = shape.iter().product::<usize>();
        let scanned = match x.elements::<f32>().filter(|_| operand.count() == 1 && wanted.is_ne()) {
            Some(floats) => extreme_of(&floats, wanted).map_or(0..0, |element| element..element + 1),
            None => 0..count.min(if wanted.is_eq() { MAX_SCANNED_FOR_TIES } else { usize::MAX }),
        };
        let at = |element| {
            let operands = [x, operand].map(|it| number_at(it, source_of(element, &shape, it)));
            Approach { operands, wanted, element, is_integer: !x.dtype().is_float() }
        };
        let mut nearest = None::<Approach>;
        for approach in scanned.map(at) {
            self.work += WORK_PER_ELEMENT;
            if approach.operands[0].partial_cmp(&approach.operands[1]) == Some(wanted) {
                return true;
            } else if nearest.is_none_or(|it| approach.gap().abs() < it.gap().abs() || it.gap().is_nan()) {
                nearest = Some(approach);
            }
        }
        let focus = self.focus.filter(|&(focused, _)| focused == goal && count > 0);
        focus.map(|(_, element)| at(element % count)).or(nearest).into_iter().for_each(|it| self.approach(goal, it));
        false
    }
}

impl Observer for Tracker {
    fn before_kernel(&mut self, operation: &Operation, inputs: &mut [Tensor]) {
        self.tables[self.model].observe(operation, inputs);
    }

    fn after_kernel(&mut self, at: NodeRef, operation: &Operation, inputs: &[Tensor], outputs: &mut [Tensor]) {
        if !is_condition(operation.op()) {
            return;
        }
        let tensor = |operand| match operand {
            Operand::Input(index) => inputs[index].clone(),
            Operand::Number(number) => Tensor::scalar(number),
        };
        let has = |tensor: &Tensor, truth| tensor.bytes().is_some_and(|all| all.iter().any(|&it| (it != 0) == truth));
        self.work += inputs[0].count() as u64 / 4;
        self.record(at, |tracker, goal, test| match test {
            Test::Order(operand, wanted) => tracker.has_order(goal, &inputs[0], &tensor(operand), wanted),
            Test::Between(low, high) => {
                let (x, low, high) = (&inputs[0], tensor(low), tensor(high));
                let bound = |it: &Tensor, element: usize| number_at(it, element % it.count());
                (0..x.count()).any(|at| (bound(&low, at)..=bound(&high, at)).contains(&number_at(x, at)))
            }
            Test::Output(truth) => has(&outputs[0], truth),
            Test::Condition(truth) => outputs[0].count() > 0 && has(&inputs[0], truth),
            Test::Branch(_) => false,
        });
    }

    fn branched(&mut self, at: NodeRef, selector: &Tensor, branch: usize) {
        self.record(at, |tracker, goal, test| {
            if let (Test::Branch(wanted), DType::I32, 1) = (test, selector.dtype(), selector.count()) {
                let operands = [number_at(selector, 0), wanted as f64];
                tracker.approach(goal, Approach { operands, wanted: Ordering::Equal, element: 0, is_integer: true });
            }
            test == Test::Branch(branch)
        });
    }
}

/// The index of the least element for `Less`, and of the greatest for `Greater`.
fn extreme_of(floats: &[f32], wanted: Ordering) -> Option<usize> {
    const LANES: usize = 16;
    let sign = f32::from(wanted as i8);
    let larger = |peak: f32, new: f32| if new > peak { new } else { peak };
    // The chunks are small enough to search again, and large enough to vectorize.
    let peak_of = |chunk: &[f32]| {
        let mut peaks = [f32::NEG_INFINITY; LANES];
        chunk
            .chunks(LANES)
            .for_each(|group| peaks.iter_mut().zip(group).for_each(|(peak, it)| *peak = larger(*peak, sign * it)));
        peaks.into_iter().fold(f32::NEG_INFINITY, larger)
    };
    let peaks = floats.chunks(64 * LANES).map(peak_of).enumerate();
    let (number, peak) = peaks.max_by(|a, b| a.1.total_cmp(&b.1))?;
    floats[number * 64 * LANES..].iter().position(|it| sign * it == peak).map(|at| number * 64 * LANES + at)
}

fn node_at(program: &Program, at: NodeRef) -> &Node {
    let body = at.function.and_then(|position| program.functions()[position].body());
    &body.map_or(&program.graph, |body| &body.graph)[at.node]
}

/// The element of `tensor` that broadcasting to `shape` puts at this index.
fn source_of(mut element: usize, shape: &[usize], tensor: &Tensor) -> usize {
    if tensor.count() == 1 || tensor.shape() == shape {
        return element.min(tensor.count() - 1);
    }
    let (mut source, mut stride) = (0, 1);
    for (&whole, &own) in shape.iter().rev().zip(tensor.shape().iter().rev()) {
        source += element % whole % own * stride;
        (element, stride) = (element / whole, stride * own);
    }
    source
}
