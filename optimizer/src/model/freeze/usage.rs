//! Follows a variable to all that is done with it, through calls, branches and loops.

use grapline_ir::{DType, Graph, Node, NodeId, Op, Program, Use, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::rewrite::Calls;

/// What a node does with a variable that it is given.
pub(super) enum Step {
    /// Takes the value of a reference like that of any tensor.
    Dereferences,
    /// Has a counterpart that takes the value in place of the variable.
    Reads,
    /// Hands the variable on at these outputs.
    Passes(std::ops::Range<usize>),
    /// Hands it to its functions, as this argument.
    Calls(usize),
    Returns(usize),
    /// Writes it, or may.
    Holds,
}

pub(super) fn step(graph: &Graph, used: Use) -> Step {
    use Op::*;
    let (node, index, value) = (&graph[used.node], used.index(), graph.value_read_by(used));
    if graph.dtype_of(value) != Some(DType::Resource) {
        return match node.op() {
            _ if !node.fits_signature() => Step::Holds,
            _ if node.input_arg(index).is_some_and(|(arg, _)| !arg.is_ref) => Step::Dereferences,
            RefSwitch => Step::Passes(0..2),
            RefEnter | RefIdentity => Step::Passes(0..1),
            IsVariableInitialized => Step::Reads,
            _ => Step::Holds,
        };
    }
    match node.op() {
        _ if !node.fits_signature() || node.input_type(index) != Some(DType::Resource) => Step::Holds,
        ReadVariableOp | ResourceGatherNd | VariableShape | VarIsInitializedOp => Step::Reads,
        ResourceGather if node.int("batch_dims") >= Some(0) => Step::Reads,
        Identity | IdentityN | Enter => Step::Passes(index..index + 1),
        Switch => Step::Passes(0..2),
        If | StatelessIf | Case | StatelessCase => index.checked_sub(1).map_or(Step::Holds, Step::Calls),
        PartitionedCall | StatefulPartitionedCall | While | StatelessWhile | Other => Step::Calls(index),
        _Retval => node.int("index").and_then(|index| index.try_into().ok()).map_or(Step::Holds, Step::Returns),
        _ => Step::Holds,
    }
}

pub(super) fn is_loop(node: &Node) -> bool {
    matches!(node.op(), Op::While | Op::StatelessWhile)
}

/// A node that needs the variable to stay one.
#[derive(Debug, Clone)]
pub(super) struct Obstacle {
    pub node: NodeId,
    /// Its op, or for a call, the one inside.
    pub op: String,
}

#[derive(Debug, Default)]
pub(super) struct Usage {
    pub obstacles: Vec<Obstacle>,
    /// The results of its function that are the variable, in order.
    pub results: Vec<usize>,
}

/// What each function does with each resource that it takes, by its position and the argument's.
pub(super) struct Usages(FxHashMap<(usize, usize), Usage>);

impl Usages {
    pub fn of(program: &Program) -> Self {
        let mut usages = Self(FxHashMap::default());
        for &position in Calls::of(program).callees_first() {
            let function = &program.functions()[position];
            let Some(body) = function.body().filter(|_| !function.is_generic()) else { continue };
            for (index, &arg) in body.args.iter().enumerate() {
                if body.graph.dtype_of(arg.into()) == Some(DType::Resource) {
                    let usage = usages.follow(program, &body.graph, arg.into(), |_| true);
                    usages.0.insert((position, index), usage);
                }
            }
        }
        usages
    }

    /// What the nodes that `counts` accepts do with `variable`.
    pub fn follow(&self, program: &Program, graph: &Graph, variable: Value, counts: impl Fn(NodeId) -> bool) -> Usage {
        let (mut usage, mut pending, mut seen) = (Usage::default(), vec![variable], FxHashSet::default());
        while let Some(value) = pending.pop() {
            for used in graph.uses_of(value).filter(|&used| counts(used.node) && seen.insert(used)) {
                let node = &graph[used.node];
                let mut hold = |op: &str| usage.obstacles.push(Obstacle { node: used.node, op: op.to_owned() });
                match step(graph, used) {
                    Step::Dereferences | Step::Reads => {}
                    Step::Passes(ports) => pending.extend(ports.map(|port| used.node.output(port))),
                    Step::Calls(arg) => match self.outputs_of_call(program, node, arg) {
                        Ok(ports) => pending.extend(ports.iter().map(|&port| used.node.output(port))),
                        Err(op) => hold(op),
                    },
                    Step::Returns(result) => usage.results.push(result),
                    Step::Holds => hold(node.op_name()),
                }
            }
        }
        usage.results.sort_unstable();
        usage
    }

    /// The results of a function that are its argument `arg`, or else the op that needs a variable there.
    pub fn results_of(&self, function: usize, arg: usize) -> Option<Result<&[usize], &str>> {
        let usage = self.0.get(&(function, arg))?;
        Some(usage.obstacles.first().map_or(Ok(&usage.results), |obstacle| Err(&obstacle.op)))
    }

    /// The same for a call. Its outputs must be that variable whichever branch runs, and however often a body does.
    pub fn outputs_of_call<'a>(
        &'a self,
        program: &Program,
        call: &'a Node,
        arg: usize,
    ) -> Result<&'a [usize], &'a str> {
        let results = |name: &str| {
            program.function_position(name).and_then(|at| self.results_of(at, arg)).unwrap_or(Err(call.op_name()))
        };
        if is_loop(call) {
            let of_attr = |attr| results(&call.func(attr).ok_or(call.op_name())?.name);
            let (in_condition, in_body) = (of_attr("cond")?, of_attr("body")?);
            return if in_condition.is_empty() && in_body == [arg] { Ok(in_body) } else { Err(call.op_name()) };
        }
        let mut names = Vec::new();
        call.for_each_function(&mut |name| names.push(name));
        let all = names.into_iter().map(results).collect::<Result<Vec<_>, _>>()?;
        all.first().copied().filter(|first| all.iter().all(|other| other == first)).ok_or(call.op_name())
    }
}
