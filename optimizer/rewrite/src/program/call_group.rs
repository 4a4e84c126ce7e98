//! Groups of calls and the functions that only they run. Such a function's signature can change, at all calls at once.

use grapline_ir::{AttrValue, Body, Constant, FuncRef, Graph, NodeId, Op, Operation, Program, Value};
use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use crate::{
    CallGraph, needed_nodes,
    program::call_edits::{can_change, retain_call_signature},
};

/// How a call passes its inputs to its functions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CallKind {
    Plain,
    /// The first input picks a function, which gets the others.
    Branch,
    /// A condition and a body get the inputs, and then the body's results.
    Loop,
}

impl CallKind {
    /// The kind of a call, and its functions in the order of the branches; for a loop, the condition first.
    pub fn of(operation: &Operation) -> Option<(Self, Vec<&FuncRef>)> {
        let function = |name| operation.func(name);
        Some(match operation.op() {
            op if op.is_partitioned_call() => (Self::Plain, vec![function("f")?]),
            op if op.is_if() => (Self::Branch, vec![function("else_branch")?, function("then_branch")?]),
            op if op.is_case() => (Self::Branch, operation.funcs("branches")?.iter().collect()),
            op if op.is_while() => (Self::Loop, vec![function("cond")?, function("body")?]),
            _ => return None,
        })
    }

    /// The number of inputs before the arguments.
    pub fn skipped(self) -> usize {
        usize::from(self == Self::Branch)
    }
}

/// A call site: a node in the function with index `caller`, or else in the top graph.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Site {
    pub caller: Option<usize>,
    pub node: NodeId,
}

impl Site {
    /// The calls in the graphs that may be rewritten.
    pub fn all(program: &Program, calls: &CallGraph) -> Vec<Self> {
        let is_editable = |&at: &usize| !program.functions()[at].is_generic() && !calls.must_keep_body(at);
        let bodies = calls.callees_first().iter().rev().copied().filter(is_editable);
        let bodies = bodies.filter_map(|at| Some((Some(at), &program.functions()[at].body()?.graph)));
        let graphs = [(None, &program.graph)].into_iter().chain(bodies);
        let nodes =
            graphs.flat_map(|(caller, graph)| graph.nodes_of(Op::is_call).map(move |(node, _)| Self { caller, node }));
        nodes.collect()
    }

    pub fn graph(self, program: &Program) -> &Graph {
        self.caller.map_or(&program.graph, |caller| &body_of(program, caller).graph)
    }

    pub(super) fn graph_mut(self, program: &mut Program) -> &mut Graph {
        match self.caller {
            Some(caller) => &mut body_mut(program, caller).graph,
            None => &mut program.graph,
        }
    }

    /// Whether each output may be fetched, whatever the graph reads. A body preserves a call only for its effects.
    pub fn is_fetched(self, program: &Program) -> bool {
        let node = &self.graph(program)[self.node];
        let is_visible = self.caller.is_none_or(|caller| program.functions()[caller].is_exported());
        node.is_preserved() && (is_visible || node.is_marked_do_not_remove())
    }

    /// Makes the call run other functions, of the same signatures.
    pub(super) fn rename_functions(self, program: &mut Program, names: &FxHashMap<String, String>) {
        let renamed = |it: &FuncRef| FuncRef { name: names.get(&it.name).unwrap_or(&it.name).clone(), ..it.clone() };
        self.graph_mut(program).edit_attrs(self.node, |operation| {
            for attr in operation.attrs().to_vec() {
                let value = match attr.value() {
                    AttrValue::Func(function) => AttrValue::Func(renamed(function)),
                    AttrValue::Funcs(functions) => AttrValue::Funcs(functions.iter().map(renamed).collect()),
                    _ => continue,
                };
                operation.set_attr(grapline_ir::Attr::new(attr.name(), value));
            }
        });
    }
}

/// Calls that share functions. All are loops or none is, and each fits the signatures.
#[derive(Debug, Clone)]
pub struct CallGroup {
    pub sites: Vec<Site>,
    pub is_loop: bool,
    /// Library indices of the functions that compute the calls' outputs, and of the loop conditions.
    pub bodies: Vec<usize>,
    pub conditions: Vec<usize>,
    pub argument_count: usize,
    pub result_count: usize,
}

impl CallGroup {
    /// Each call that could be changed, on its own. Others may use its functions too.
    pub fn singles(program: &Program, calls: &CallGraph) -> Vec<Self> {
        // TensorFlow derives the gradient of a loop or a branch from the indices of its inputs and outputs. And where
        // an op writes to its input, it matters which tensors share a buffer.
        let sites =
            if program.keeps_gradients() || calls.aliasing.overwrites { Vec::new() } else { Site::all(program, calls) };
        sites.into_iter().filter_map(|site| Self::of_site(program, calls, site)).collect()
    }

    /// Joins calls that share a function, and keeps the groups whose functions nothing else refers to.
    pub fn owning(program: &Program, calls: &CallGraph) -> Vec<Self> {
        let singles = Self::singles(program, calls);
        let mut sets = UnionFind::new(program.functions().len());
        let mut mentions = vec![0; program.functions().len()];
        for (single, function) in singles.iter().flat_map(|single| single.functions().map(move |it| (single, it))) {
            sets.union(single.bodies[0], function);
            mentions[function] += 1;
        }
        let (mut groups, mut group_indices) = (Vec::<Option<Self>>::new(), FxHashMap::default());
        for single in singles {
            let index = *group_indices.entry(sets.find_mut(single.bodies[0])).or_insert(groups.len());
            match groups.get_mut(index) {
                Some(group) => *group = group.take().and_then(|group| group.joined(single)),
                None => groups.push(Some(single)),
            }
        }
        let finish = |mut group: Self| {
            for functions in [&mut group.bodies, &mut group.conditions] {
                functions.sort_unstable();
                functions.dedup();
            }
            let has_two_roles = group.conditions.iter().any(|it| group.bodies.binary_search(it).is_ok());
            let is_owned = group.functions().all(|function| mentions[function] == calls.references(function));
            (is_owned && !has_two_roles).then_some(group)
        };
        groups.into_iter().flatten().filter_map(finish).collect()
    }

    fn joined(mut self, other: Self) -> Option<Self> {
        self.sites.extend(other.sites);
        self.bodies.extend(other.bodies);
        self.conditions.extend(other.conditions);
        (self.is_loop == other.is_loop && self.result_count == other.result_count).then_some(self)
    }

    fn of_site(program: &Program, calls: &CallGraph, site: Site) -> Option<Self> {
        let node = &site.graph(program)[site.node];
        let (kind, functions) = CallKind::of(node).filter(|_| can_change(node))?;
        let positions = functions.iter().map(|function| program.function_position(&function.name));
        let mut bodies = positions.collect::<Option<Vec<_>>>().filter(|bodies| !bodies.is_empty())?;
        let conditions = bodies.drain(..usize::from(kind == CallKind::Loop)).collect();
        let (argument_count, result_count) = (node.inputs().len() - kind.skipped(), node.output_count()?);
        let is_loop = kind == CallKind::Loop;
        let group = Self { sites: vec![site], is_loop, bodies, conditions, argument_count, result_count };
        let fits = |function: usize, body: &Body| {
            let arguments = body.args.iter().map(|&arg| body.graph[arg].dtype("T"));
            arguments.eq((kind.skipped()..node.inputs().len()).map(|index| node.input_type(index)))
                && body.results.len() == if group.conditions.contains(&function) { 1 } else { result_count }
        };
        let is_editable = |function| calls.is_ordinary(program, function) && fits(function, body_of(program, function));
        let are_editable = group.functions().all(is_editable);
        let reads_outputs = node.uses().iter().all(|&it| site.graph(program).value_read_by(it).port() < result_count);
        (are_editable && reads_outputs).then_some(group)
    }

    pub fn functions(&self) -> impl Iterator<Item = usize> + Clone {
        self.bodies.iter().chain(&self.conditions).copied()
    }

    /// Forgets the calls that an edit to another group has removed. False if none is left.
    pub fn refresh(&mut self, program: &Program) -> bool {
        self.sites.retain(|site| !site.graph(program)[site.node].is_removed());
        !self.sites.is_empty()
    }

    /// What each call passes for an argument.
    pub fn passed<'p>(&self, program: &'p Program, argument: usize) -> impl Iterator<Item = (&'p Graph, Value)> {
        self.sites.iter().map(move |site| {
            let (graph, inputs) = (site.graph(program), site.graph(program)[site.node].inputs());
            (graph, inputs[inputs.len() - self.argument_count + argument])
        })
    }

    /// The uses of an argument in one function, except the result through which a loop body forwards it unchanged.
    pub fn consumers(&self, program: &Program, function: usize, argument: usize) -> Vec<grapline_ir::Use> {
        let body = body_of(program, function);
        let own_result = body.results.get(argument).filter(|_| self.is_loop && !self.conditions.contains(&function));
        body.graph[body.args[argument]].uses().iter().copied().filter(|it| Some(&it.node) != own_result).collect()
    }

    /// Replaces the uses of an argument with a constant.
    pub(super) fn bind(&self, program: &mut Program, argument: usize, value: &Constant) {
        for function in self.functions() {
            let consumers = self.consumers(program, function, argument);
            let Body { graph, args, .. } = body_mut(program, function);
            if !consumers.is_empty() {
                let name = format!("{}/value", graph[args[argument]].name());
                let constant = graph.add(&name, Operation::of_constant(value.clone()), &[]);
                consumers.into_iter().for_each(|used| graph.set_input(used.node, used.index(), constant.into()));
            }
        }
    }

    /// Replaces the uses of an argument with another that always equals it. For a loop, the same goes for its output.
    pub(super) fn substitute(&self, program: &mut Program, argument: usize, original: usize) {
        fn redirect(graph: &mut Graph, from: Value, to: Value) {
            let consumers: Vec<_> = graph.uses_of(from).collect();
            consumers.into_iter().for_each(|used| graph.set_input(used.node, used.index(), to));
        }
        for function in self.functions() {
            let Body { graph, args, .. } = body_mut(program, function);
            redirect(graph, args[argument].into(), args[original].into());
        }
        for site in self.sites.iter().filter(|_| self.is_loop) {
            redirect(site.graph_mut(program), site.node.output(argument), site.node.output(original));
        }
    }

    /// Drops the arguments and results whose flag is false, and the nodes that only those results need. Nothing else
    /// may use them.
    pub(super) fn retain(&self, program: &mut Program, arguments: &[bool], results: &[bool]) {
        for site in &self.sites {
            retain_call_signature(site.graph_mut(program), site.node, arguments, results);
        }
        for function in self.functions() {
            let results = if self.conditions.contains(&function) { &[true] } else { results };
            let Body { graph, results: retvals, .. } = body_mut(program, function);
            retvals
                .iter()
                .zip(results)
                .filter(|(_, is_kept)| !**is_kept)
                .for_each(|(&id, _)| graph.set_inputs(id, &[]));
            let is_needed = needed_nodes(graph);
            let unneeded: Vec<_> = graph.nodes().map(|(id, _)| id).filter(|id| !is_needed[id.index()]).collect();
            graph.remove_all(&unneeded);
            program.functions_mut()[function].retain_args_and_results(arguments, results);
        }
    }
}

/// The body of a function that is known to have one, as those of a [`CallGroup`] and the callers of a [`Site`] are.
pub fn body_of(program: &Program, function: usize) -> &Body {
    program.functions()[function].body().expect("it was chosen for having a body")
}

pub(super) fn body_mut(program: &mut Program, function: usize) -> &mut Body {
    program.functions_mut()[function].body_mut().expect("it was chosen for having a body")
}
