//! The call graph, and the side effects of each function.

use std::sync::Arc;

use grapline_ir::{Attr, AttrValue, Effect, Function, Graph, Op, Operation, Program, Value};
use petgraph::{
    algo::kosaraju_scc,
    graph::{DiGraph, NodeIndex},
    visit::Dfs,
};

use crate::{
    Miss,
    analysis::aliasing::AcrossCalls,
    checks::{inline_budget::InlineBudget, rounding::Discontinuities},
    ensure,
};

/// The call graph of a program, by each function's index in the library.
#[derive(Debug, Clone)]
pub struct CallGraph {
    graph: DiGraph<(), ()>,
    effects: Vec<Effect>,
    is_recursive: Vec<bool>,
    may_return_dead_results: Vec<bool>,
    is_seeded: Vec<bool>,
    references: Vec<usize>,
    callees_first: Vec<usize>,
    is_differentiated: Vec<bool>,
    pub(crate) aliasing: AcrossCalls,
    pub(crate) inline_budget: InlineBudget,
    has_gradient: Vec<bool>,
    relays_effects: Vec<bool>,
    is_compiled: Vec<bool>,
    pub(crate) discontinuities: Discontinuities,
}

impl CallGraph {
    pub fn of(program: &Program) -> Self {
        let functions = program.functions();
        let mut graph = DiGraph::with_capacity(functions.len(), 0);
        functions.iter().for_each(|_| _ = graph.add_node(()));
        let mut references: Vec<_> = functions.iter().map(|function| usize::from(function.is_exported())).collect();
        let mut refer = |name: &str| program.function_position(name).inspect(|&callee| references[callee] += 1);
        if !functions.is_empty() {
            let nodes = program.graph.nodes_naming_functions();
            nodes.for_each(|(_, node)| node.for_each_function(&mut |name| _ = refer(name)));
            program.gradients().for_each(|(_, gradient)| _ = refer(gradient));
        }
        for (caller, function) in functions.iter().enumerate() {
            function.for_each_function(&mut |name| {
                if let Some(callee) = refer(name) {
                    graph.add_edge(NodeIndex::new(caller), NodeIndex::new(callee), ());
                }
            });
        }
        let count = functions.len();
        let mut calls = Self {
            graph,
            effects: vec![Effect::Writes; count],
            is_recursive: vec![true; count],
            may_return_dead_results: vec![true; count],
            is_seeded: vec![true; count],
            references,
            callees_first: Vec::with_capacity(count),
            is_differentiated: Vec::new(),
            aliasing: AcrossCalls::of(program),
            inline_budget: InlineBudget::default(),
            has_gradient: vec![false; count],
            relays_effects: Vec::new(),
            is_compiled: Vec::new(),
            discontinuities: Discontinuities::of(program),
        };
        for function in program.gradients().filter_map(|(function, _)| program.function_position(function?)) {
            calls.has_gradient[function] = true;
        }
        for component in kosaraju_scc(&calls.graph) {
            calls.callees_first.extend(component.iter().map(|function| function.index()));
            if let [only] = component[..]
                && !calls.graph.contains_edge(only, only)
            {
                let function = &functions[only.index()];
                calls.may_return_dead_results[only.index()] = function.operations_of(Op::is_switch).next().is_some()
                    || calls.graph.neighbors(only).any(|callee| calls.may_return_dead_results[callee.index()]);
                calls.is_recursive[only.index()] = false;
                calls.effects[only.index()] = calls.effect_of_body(program, function);
                calls.is_seeded[only.index()] =
                    calls.graph.neighbors(only).any(|callee| calls.is_seeded[callee.index()])
                        || calls.effects[only.index()] == Effect::Writes
                            && function.operations().any(Operation::is_seeded);
            }
        }
        calls.is_differentiated = calls.reached_from(differentiated(program));
        calls.relays_effects = calls.reached_from(calls.relaying_effects(program));
        calls.is_compiled = calls.reached_from(compiled(program));
        calls.inline_budget = InlineBudget::of(program, &calls);
        calls
    }

    /// Every function, each after those that it calls, recursion aside.
    pub fn callees_first(&self) -> &[usize] {
        &self.callees_first
    }

    pub(crate) fn callees(&self, function: usize) -> impl Iterator<Item = usize> {
        self.graph.neighbors(NodeIndex::new(function)).map(NodeIndex::index)
    }

    pub fn is_recursive(&self, function: usize) -> bool {
        self.is_recursive[function]
    }

    /// How many references to the function the program has. Being exported counts as one.
    pub fn references(&self, function: usize) -> usize {
        self.references[function]
    }

    /// Fails if several callers share the function's seeded random generator. Which of them do depends on their call
    /// ops.
    pub fn check_no_shared_generator(&self, function: usize) -> Result<(), Miss> {
        let is_shared = self.is_seeded[function] && self.references[function] > 1;
        ensure(!is_shared, "its callers share a seeded random generator")
    }

    pub(crate) fn may_return_dead_results(&self, function: usize) -> bool {
        self.may_return_dead_results[function]
    }

    /// Whether TensorFlow differentiates the body at run time (`SymbolicGradient`), so that its structure matters too.
    pub fn is_differentiated(&self, function: usize) -> bool {
        self.is_differentiated[function]
    }

    /// Whether a change in the rounding of this tensor of the function could flip an integer.
    pub fn is_discontinuous_in(&self, function: usize, value: Value) -> bool {
        self.discontinuities.is_reached_by(Some(function), value)
    }

    /// Whether an argument of some function may share its buffer with a reference variable.
    pub fn may_pass_variables(&self) -> bool {
        self.aliasing.passes_variable
    }

    /// Whether the function's arguments may carry a dependency on a check or a write. Its results must keep theirs.
    pub(crate) fn relays_effects(&self, function: usize) -> bool {
        self.relays_effects[function]
    }

    /// Whether XLA compiles the function, or one that calls it.
    pub fn is_compiled(&self, function: usize) -> bool {
        self.is_compiled[function]
    }

    /// Whether the body may not be inlined, nor its calls changed: it is differentiated, or its dependencies on its
    /// arguments decide which side effects run.
    pub(crate) fn must_keep_body(&self, function: usize) -> bool {
        self.is_differentiated[function] || self.relays_effects[function]
    }

    /// Whether a call just runs the body: the function is not recursive or generic, and no gradient or attr relies on
    /// its structure or signature.
    pub fn is_ordinary(&self, program: &Program, position: usize) -> bool {
        const SPECIAL_ATTRS: [&str; 4] =
            ["api_implements", "_implements", "forward_function_name", "backward_function_name"];
        let function = &program.functions()[position];
        let is_fixed = self.must_keep_body(position) || self.has_gradient[position];
        !(self.is_recursive[position] || is_fixed || function.is_generic())
            && function.can_change_signature()
            && SPECIAL_ATTRS.iter().all(|name| function.attr(name).is_none())
    }

    pub fn effect(&self, function: usize) -> Effect {
        self.effects[function]
    }

    /// The effect of an operation. A call has the strongest effect of its callees.
    #[inline]
    pub fn effect_of(&self, program: &Program, operation: &Operation) -> Effect {
        let of_function = |name: &str| program.function_position(name).map_or(Effect::Writes, |at| self.effects[at]);
        if operation.op() == Op::Other {
            return program.function_position(operation.op_name()).map_or(operation.effect(), |at| self.effects[at]);
        }
        if !operation.op().is_call() {
            return operation.effect();
        }
        let effects = operation.attrs().iter().filter_map(|attr| match attr.value() {
            AttrValue::Func(function) => Some(of_function(&function.name)),
            AttrValue::Funcs(functions) => functions.iter().map(|function| of_function(&function.name)).max(),
            AttrValue::Placeholder(_) | AttrValue::Opaque(_) => Some(Effect::Writes),
            _ => None,
        });
        effects.max().unwrap_or(Effect::Writes)
    }

    fn effect_of_body(&self, program: &Program, function: &Function) -> Effect {
        let mut effects = function.operations().map(|operation| match operation.op() {
            Op::_Retval => Effect::Pure,
            // A result could be dead.
            op if op.is_control_flow() => Effect::Writes,
            // All callers share one generator, so their order is observable.
            _ if operation.is_seeded() => Effect::Writes,
            _ => self.effect_of(program, operation),
        });
        let strongest = |most: Effect, next| (next < Effect::Writes).then(|| most.max(next));
        function.body().and_then(|_| effects.try_fold(Effect::Pure, strongest)).unwrap_or(Effect::Writes)
    }

    /// By function index: whether it is one of `functions`, or is called from one, directly or not.
    pub fn reached_from(&self, functions: Vec<usize>) -> Vec<bool> {
        let mut reached = vec![false; self.effects.len()];
        let mut search = Dfs::empty(&self.graph);
        search.stack.extend(functions.into_iter().map(NodeIndex::new));
        while let Some(function) = search.next(&self.graph) {
            reached[function.index()] = true;
        }
        reached
    }
}

/// Whether a node or a function with these attrs asks for XLA.
pub fn asks_for_xla(attrs: &[Arc<Attr>]) -> bool {
    attrs.iter().any(|attr| match attr.name() {
        "_XlaMustCompile" | "_XlaCompile" => *attr.value() == AttrValue::Bool(true),
        "_xla_compile_id" | "_tpu_replicate" => *attr.value() != AttrValue::from(""),
        _ => false,
    })
}

fn compiled(program: &Program) -> Vec<usize> {
    let functions = program.functions();
    let mut found: Vec<_> =
        (0..functions.len()).filter(|&position| asks_for_xla(functions[position].attrs())).collect();
    for (_, call) in program.graphs().filter(|_| !functions.is_empty()).flat_map(Graph::nodes_naming_functions) {
        if call.op().is_xla() || call.has_internal_attrs() && asks_for_xla(call.attrs()) {
            found.extend(callees_of(program, call));
        }
    }
    found
}

fn differentiated(program: &Program) -> Vec<usize> {
    let mut found = Vec::new();
    if !program.functions().is_empty() {
        let in_top_graph = program.graph.nodes_naming_functions().map(|(_, node)| node.operation());
        for operation in in_top_graph.chain(program.functions().iter().flat_map(Function::operations_naming_functions))
        {
            let mut names = Vec::new();
            operation.for_each_function(&mut |name| names.push(name));
            if operation.op() == Op::SymbolicGradient || names.contains(&Op::SymbolicGradient.name()) {
                found.extend(names.into_iter().filter_map(|name| program.function_position(name)));
            }
        }
    }
    found
}

/// The library indices of the functions that a node names.
pub(crate) fn callees_of<'a>(program: &'a Program, call: &'a Operation) -> impl Iterator<Item = usize> {
    let mut names = Vec::new();
    call.for_each_function(&mut |name| names.push(name));
    names.into_iter().filter_map(|name| program.function_position(name))
}
