//! Finds the conditions that a call's inputs can influence, and the sides that each has.

use std::{borrow::Cow, cell::LazyCell, cmp::Ordering};

use grapline_execute::NodeRef;
use grapline_ir::{Effect, Graph, Node, NodeId, Op, Program};
use grapline_rewrite::CallGraph;

use crate::run::{Entry, inputs::ProgramShapes};

/// What must hold for one element, or one execution, of a node.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Test {
    /// Its first input has this order to the operand.
    Order(Operand, Ordering),
    /// Its first input is between the two.
    Between(Operand, Operand),
    Output(bool),
    Condition(bool),
    Branch(usize),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Operand {
    Input(usize),
    Number(f64),
}

/// A test without a name is not reported. Inputs are still steered to it, since `<` and `<=` differ only in a tie.
pub(super) type NamedTest = (Option<Cow<'static, str>>, Test);

pub(crate) fn is_condition(op: Op) -> bool {
    use Op::*;
    op.is_comparison()
        || op.is_switch()
        || op.is_if_or_case()
        || matches!(op, Select | SelectV2 | Minimum | Maximum | ClipByValue | Relu6 | Sign | IsNan | IsInf | IsFinite)
}

pub(super) fn tests_of(node: &Node) -> Vec<NamedTest> {
    use Ordering::*;
    let named = |name: &'static str, test| (Some(name.into()), test);
    let truths = |test: fn(bool) -> Test| vec![named("true", test(true)), named("false", test(false))];
    let order = |ordering| Test::Order(Operand::Input(1), ordering);
    let clip = |low, high| {
        let (below, above) = (Test::Order(low, Less), Test::Order(high, Greater));
        let within = named("within the range", Test::Between(low, high));
        vec![named("below the range", below), within, named("above the range", above), (None, Test::Order(low, Equal))]
    };
    let branches =
        |count: usize| Vec::from_iter((0..count).map(|at| (Some(format!("branch {at}").into()), Test::Branch(at))));
    match node.op() {
        Op::Equal | Op::NotEqual => [truths(Test::Output), vec![(None, order(Equal))]].concat(),
        op if op.is_ordering() => {
            [truths(Test::Output), [Less, Equal, Greater].map(|it| (None, order(it))).into()].concat()
        }
        Op::Minimum => vec![named("first operand", order(Less)), named("second operand", order(Greater))],
        Op::Maximum => vec![named("first operand", order(Greater)), named("second operand", order(Less))],
        Op::ClipByValue => clip(Operand::Input(1), Operand::Input(2)),
        Op::Relu6 => clip(Operand::Number(0.0), Operand::Number(6.0)),
        Op::Sign => [Less, Equal, Greater].map(|it| (None, Test::Order(Operand::Number(0.0), it))).into(),
        Op::Select | Op::SelectV2 => truths(Test::Condition),
        Op::_SwitchN => branches(node.output_count().unwrap_or(0)),
        op if op.is_case() => branches(node.funcs("branches").map_or(0, <[_]>::len)),
        op if op.is_switch() || op.is_if() => truths(|truth| Test::Branch(truth.into())),
        _ => truths(Test::Output),
    }
}

/// The conditions that the entry runs, and whose operands depend on its inputs or, if it `has_state`, on that state.
pub(super) fn find(entry: &Entry, has_state: bool) -> Vec<NodeRef> {
    let program = entry.model.program();
    if !program.graphs().any(|graph| graph.nodes().any(|(_, node)| is_condition(node.op()))) {
        return Vec::new();
    }
    let shapes = LazyCell::new(|| ProgramShapes::of(program));
    let mut search = Search { program, has_state, arguments: vec![None; program.functions().len()], found: Vec::new() };
    let is_known = |function, id: NodeId| shapes.scope(function).1.of(id.into()).known_elements().is_some();
    let (inputs, is_needed) = (entry.input_values(), entry.needed(&entry.input_values()));
    search.visit(None, &program.graph, inputs.iter().map(|value| value.node), |id| is_needed[id.index()], &is_known);
    for &position in CallGraph::of(program).callees_first().iter().rev() {
        if let Some((varies, body)) = search.arguments[position].take().zip(program.functions()[position].body()) {
            let sources = body.args.iter().zip(varies).filter(|&(_, varies)| varies).map(|(&id, _)| id);
            search.visit(Some(position), &body.graph, sources, |_| true, &is_known);
        }
    }
    search.found
}

struct Search<'a> {
    program: &'a Program,
    has_state: bool,
    /// For each function that is called, which of its arguments vary.
    arguments: Vec<Option<Vec<bool>>>,
    found: Vec<NodeRef>,
}

impl Search<'_> {
    fn visit(
        &mut self,
        function: Option<usize>,
        graph: &Graph,
        sources: impl Iterator<Item = NodeId>,
        is_needed: impl Fn(NodeId) -> bool,
        is_known: &dyn Fn(Option<usize>, NodeId) -> bool,
    ) {
        let nodes = || graph.nodes().filter(|&(id, _)| is_needed(id));
        let state = nodes().filter(|(_, node)| self.has_state && node.effect() != Effect::Pure).map(|(id, _)| id);
        let (mut pending, mut varies) = (Vec::from_iter(sources.chain(state)), vec![false; graph.id_bound()]);
        while let Some(id) = pending.pop() {
            let op = graph[id].op();
            let may_be_known = op.reads_only_shape() && op != Op::ShapeN
                || op == Op::StridedSlice
                    && graph[id].inputs().first().is_some_and(|it| graph[it.node].op() == Op::Shape);
            if !(varies[id.index()] || may_be_known && is_known(function, id)) {
                varies[id.index()] = true;
                pending.extend(graph[id].uses().iter().map(|used| used.node).filter(|&id| is_needed(id)));
            }
        }
        let mut predicates = rustc_hash::FxHashSet::default();
        for (id, node) in nodes().filter(|(_, node)| is_condition(node.op()) || node.names_functions()) {
            let inputs = Vec::from_iter(node.inputs().iter().map(|input| varies[input.node.index()]));
            let is_open = match node.op() {
                // A TF1 cond or loop has a `Switch` for each tensor, all on one predicate.
                op if op.is_switch() => inputs.get(1) == Some(&true) && predicates.insert(node.inputs()[1]),
                op if op.is_if_or_case() || matches!(op, Op::Select | Op::SelectV2) => inputs.first() == Some(&true),
                op => is_condition(op) && inputs.contains(&true),
            };
            self.found.extend(is_open.then_some(NodeRef { function, node: id }));
            node.for_each_function(&mut |name| self.pass_arguments(node.op(), name, &inputs));
        }
    }

    fn pass_arguments(&mut self, op: Op, callee: &str, inputs: &[bool]) {
        let Some(position) = self.program.function_position(callee) else { return };
        let passed = match op {
            _ if op.is_if_or_case() => inputs.get(1..).unwrap_or_default().to_vec(),
            _ if op.is_while() => vec![inputs.contains(&true); inputs.len()],
            _ => inputs.to_vec(),
        };
        let known = self.arguments[position].get_or_insert_with(|| passed.clone());
        known.iter_mut().zip(passed).for_each(|(known, passed)| *known |= passed);
    }
}
