//! Finds every use of a variable, through calls, branches and loops.

use grapline_ir::{DType, Effect, Graph, Node, NodeId, Op, Program, Use, Value};
use grapline_rewrite::CallGraph;
use rustc_hash::{FxHashMap, FxHashSet};

/// What a node does with a variable that it takes as an input.
pub(super) enum UseKind {
    /// Reads a ref variable like any other tensor.
    Dereferences,
    /// Reads it, with an op that has a counterpart which takes the value.
    Reads,
    /// Forwards it to these outputs.
    Forwards(std::ops::Range<usize>),
    /// Passes it to its functions, as this argument.
    CallGraph(usize),
    Returns(usize),
    /// Writes it, and does nothing else.
    Assigns,
    /// May write it in another way, or needs it to be a variable.
    NeedsVariable,
}

pub(super) fn use_kind(graph: &Graph, used: Use) -> UseKind {
    use Op::*;
    let (node, index, value) = (&graph[used.node], used.index(), graph.value_read_by(used));
    if graph.dtype_of(value) != Some(DType::Resource) {
        return match node.op() {
            _ if !node.matches_signature() => UseKind::NeedsVariable,
            _ if node.input_arg(index).is_some_and(|(arg, _)| !arg.is_ref) => UseKind::Dereferences,
            RefSwitch => UseKind::Forwards(0..2),
            RefEnter | RefIdentity => UseKind::Forwards(0..1),
            IsVariableInitialized => UseKind::Reads,
            Assign | AssignAdd | AssignSub if node.uses().is_empty() => UseKind::Assigns,
            _ => UseKind::NeedsVariable,
        };
    }
    match node.op() {
        _ if !node.matches_signature() || node.input_type(index) != Some(DType::Resource) => UseKind::NeedsVariable,
        ReadVariableOp | ResourceGatherNd | VariableShape | VarIsInitializedOp => UseKind::Reads,
        ResourceGather if node.int("batch_dims") >= Some(0) => UseKind::Reads,
        AssignVariableOp | AssignAddVariableOp | AssignSubVariableOp if index == 0 => UseKind::Assigns,
        Identity | IdentityN | Enter => UseKind::Forwards(index..index + 1),
        Switch => UseKind::Forwards(0..2),
        op if op.is_if_or_case() => index.checked_sub(1).map_or(UseKind::NeedsVariable, UseKind::CallGraph),
        op if op.is_call() || op == Other => UseKind::CallGraph(index),
        _Retval => {
            node.int("index").and_then(|index| index.try_into().ok()).map_or(UseKind::NeedsVariable, UseKind::Returns)
        }
        _ => UseKind::NeedsVariable,
    }
}

/// A node that prevents freezing the variable.
#[derive(Debug, Clone)]
pub(super) struct Obstacle {
    pub node: NodeId,
    /// Its op, or for a call, the one inside.
    pub op: String,
}

#[derive(Debug, Default)]
pub(super) struct Usage {
    pub obstacles: Vec<Obstacle>,
    /// The op of the first obstacle that does more than assign.
    blocking_op: Option<String>,
    /// The nodes that take its value.
    readers: Vec<NodeId>,
    /// The nodes that forward it, other than calls.
    forwarders: Vec<NodeId>,
    /// Its value is observable inside a function that it is passed to.
    is_observable_inside: bool,
    /// The indices of the function results that return the variable, in order.
    pub results: Vec<usize>,
}

impl Usage {
    /// Whether dropping its writes could change an output or another side effect. `is_endpoint` accepts the outputs.
    pub fn is_observable(
        &self,
        graph: &Graph,
        counts: impl Fn(NodeId) -> bool,
        is_endpoint: impl Fn(NodeId) -> bool,
    ) -> bool {
        let writes: FxHashSet<_> = self.obstacles.iter().map(|it| it.node).collect();
        let is_call = |id: NodeId| graph[id].op().is_call() || graph[id].op() == Op::Other;
        let is_asked_for = writes.iter().chain(&self.forwarders).any(|&id| !is_call(id) && is_endpoint(id));
        if self.blocking_op.is_some() || self.is_observable_inside || is_asked_for {
            return true;
        }
        let (mut pending, mut seen) = (self.readers.clone(), FxHashSet::default());
        while let Some(id) = pending.pop() {
            let node = &graph[id];
            if !counts(id) || !seen.insert(id) || writes.contains(&id) && !is_call(id) {
                continue;
            }
            // A `Switch` also acts through control edges.
            let decides = node.op().is_control_flow() || node.op() == Op::_Retval;
            if decides || is_call(id) || is_endpoint(id) || node.effect() > Effect::Reads {
                return true;
            }
            pending.extend(node.uses().iter().map(|used| used.node));
        }
        false
    }

    fn block(&mut self, node: NodeId, op: &str) {
        self.obstacles.push(Obstacle { node, op: op.to_owned() });
        self.blocking_op.get_or_insert_with(|| op.to_owned());
    }
}

/// How each function uses each resource argument, by function position and argument index.
pub(super) struct Usages(FxHashMap<(usize, usize), Usage>);

impl Usages {
    pub fn of(program: &Program) -> Self {
        let mut usages = Self(FxHashMap::default());
        for &position in CallGraph::of(program).callees_first() {
            let function = &program.functions()[position];
            let Some(body) = function.body().filter(|_| !function.is_generic()) else { continue };
            for (index, &arg) in body.args.iter().enumerate() {
                if body.graph.dtype_of(arg.into()) == Some(DType::Resource) {
                    let mut usage = usages.follow(program, &body.graph, arg.into(), |_| true);
                    usage.is_observable_inside = usage.is_observable(&body.graph, |_| true, |_| false);
                    usages.0.insert((position, index), usage);
                }
            }
        }
        usages
    }

    /// How the nodes that `counts` accepts use `variable`.
    pub fn follow(&self, program: &Program, graph: &Graph, variable: Value, counts: impl Fn(NodeId) -> bool) -> Usage {
        let (mut usage, mut pending, mut seen) = (Usage::default(), vec![variable], FxHashSet::default());
        while let Some(value) = pending.pop() {
            for used in graph.uses_of(value).filter(|&used| counts(used.node) && seen.insert(used)) {
                let node = &graph[used.node];
                let obstacle = |op: &str| Obstacle { node: used.node, op: op.to_owned() };
                match use_kind(graph, used) {
                    UseKind::Dereferences | UseKind::Reads => usage.readers.push(used.node),
                    UseKind::Forwards(ports) => {
                        pending.extend(ports.map(|port| used.node.output(port)));
                        usage.forwarders.push(used.node);
                    }
                    UseKind::CallGraph(arg) => match self.outputs_of_call(program, node, arg) {
                        Ok(ports) => {
                            pending.extend(ports.iter().map(|&port| used.node.output(port)));
                            let inner = self.inside(program, node, arg);
                            let first = inner.iter().find_map(|it| it.obstacles.first());
                            usage.obstacles.extend(first.map(|it| obstacle(&it.op)));
                            usage.is_observable_inside |= inner.iter().any(|it| it.is_observable_inside);
                        }
                        Err(op) => usage.block(used.node, op),
                    },
                    UseKind::Returns(result) => usage.results.push(result),
                    UseKind::Assigns => usage.obstacles.push(obstacle(node.op_name())),
                    UseKind::NeedsVariable => usage.block(used.node, node.op_name()),
                }
            }
        }
        usage.results.sort_unstable();
        usage
    }

    /// What the functions of `call` do with their argument `arg`.
    fn inside(&self, program: &Program, call: &Node, arg: usize) -> Vec<&Usage> {
        let mut usages = Vec::new();
        call.for_each_function(&mut |name| {
            usages.extend(program.function_position(name).and_then(|at| self.0.get(&(at, arg))));
        });
        usages
    }

    /// The results of a function that return its argument `arg`. The error is an op that needs it to be a variable.
    pub fn results_of(&self, function: usize, arg: usize) -> Option<Result<&[usize], &str>> {
        let usage = self.0.get(&(function, arg))?;
        Some(usage.blocking_op.as_deref().map_or(Ok(&usage.results), Err))
    }

    /// The same for a call. Its outputs must be that variable whichever branch runs, and for any number of iterations.
    pub fn outputs_of_call<'a>(
        &'a self,
        program: &Program,
        call: &'a Node,
        arg: usize,
    ) -> Result<&'a [usize], &'a str> {
        let results = |name: &str| {
            program.function_position(name).and_then(|at| self.results_of(at, arg)).unwrap_or(Err(call.op_name()))
        };
        if call.op().is_while() {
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
