//! Lists what a target does not accept in a model.

use std::{cell::LazyCell, fmt};

use grapline_ir::{Function, Graph, Node, NodeId, Op, Operation, Program};
use grapline_shapes::Shapes;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Encoding, Inputs, Limit, Objection, Target, profile::format_value};

/// A node that a target does not accept, or a graph whose version it does not.
#[derive(Debug, Clone, PartialEq, Eq, Hash, serde::Serialize)]
#[non_exhaustive]
pub struct Refusal {
    /// `None` in the top graph.
    pub function: Option<String>,
    /// `None` for the graph as a whole, and in a function whose body cannot be read.
    pub node: Option<String>,
    /// `None` for the graph as a whole.
    pub op: Option<String>,
    /// Such as `the target has no such op`.
    pub reason: String,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.node, &self.op) {
            (Some(node), Some(op)) => write!(f, "{node:?} ({op})")?,
            (_, Some(op)) => write!(f, "a node ({op})")?,
            _ => f.write_str("the graph")?,
        }
        self.function.iter().try_for_each(|function| write!(f, " in the function {function:?}"))?;
        write!(f, ": {}", self.reason)
    }
}

/// The part of `Model` that a target needs. `Model` is defined in a crate that depends on this one.
pub trait MetaGraphs {
    /// The program of each meta graph, with the functions that its graph or its objects reach.
    fn reachable(&self) -> impl Iterator<Item = (&Program, impl Iterator<Item = &Function>)>;
}

impl Target {
    /// What it does not accept in the model's graphs, and in the functions that those or a SavedModel's objects reach.
    pub fn refusals(&self, model: &impl MetaGraphs) -> Vec<Refusal> {
        let mut refusals = Vec::new();
        for (program, functions) in model.reachable() {
            let whole = |reason| Refusal { function: None, node: None, op: None, reason };
            refusals.extend(self.version_objection(program).map(whole));
            refusals.extend(self.refusals_in(program, &program.graph, None));
            for function in functions {
                match function.body() {
                    Some(body) => refusals.extend(self.refusals_in(program, &body.graph, Some(function))),
                    None => refusals.extend(function.operations().filter_map(|operation| {
                        let objection = self.objection_as_written(program, operation, &())?;
                        Some(refusal(Some(function), None, operation, objection))
                    })),
                }
            }
        }
        let mut seen = FxHashSet::default();
        refusals.retain(|refusal| seen.insert(refusal.clone()));
        refusals
    }

    fn version_objection(&self, program: &Program) -> Option<String> {
        let (own, versions) = (self.graph_version?, program.versions());
        if versions.min_consumer > own {
            return Some(format!(
                "it needs graph version {} or later, and the target has {own}",
                versions.min_consumer
            ));
        }
        versions.bad_consumers.contains(&own).then(|| format!("it rules out graph version {own}, which the target has"))
    }

    fn refusals_in(&self, program: &Program, graph: &Graph, function: Option<&Function>) -> Vec<Refusal> {
        let is_in_file = |node: &Node| !(node.is_absent() || function.is_some() && node.op().is_arg_or_retval());
        let shapes = LazyCell::new(|| Shapes::infer(graph, program));
        let is_imported = self.is_opencv() && function.is_none();
        let reading = is_imported.then(|| self.simulate_opencv_import(graph, &shapes, Encoding::AsWritten));
        let (problems, in_subgraphs) = reading.map(|it| (it.problems, it.in_subgraphs)).unwrap_or_default();
        let causes = FxHashMap::from_iter(problems.into_iter().rev().map(|it| (it.node, it.cause)));
        let refused = |(id, node): (NodeId, &Node)| {
            let inputs = InputsOf { graph, node, shapes: &|| &shapes };
            let waits = node.controls().len() > 0 && !self.accepts(Op::NoOp.name());
            let objection = self.objection_as_written(program, node, &inputs).filter(|_| !in_subgraphs.contains(&id));
            let misread = causes.get(&id).map(|cause| Objection::Quirk(cause.reason()));
            let objection = objection.or(waits.then_some(Objection::ControlInput)).or(misread)?;
            Some(refusal(function, Some(node), node, objection))
        };
        graph.nodes().filter(|(_, node)| is_in_file(node)).filter_map(refused).collect()
    }

    fn objection_as_written(
        &self,
        program: &Program,
        operation: &Operation,
        inputs: &impl Inputs,
    ) -> Option<Objection<'_>> {
        if operation.op() == Op::Other && program.function(operation.op_name()).is_some() {
            return (!self.accepts(Op::PartitionedCall.name())).then_some(Objection::Op);
        }
        self.objection(operation, inputs).or_else(|| self.encoding_objection(operation))
    }
}

pub(super) struct InputsOf<'a> {
    pub graph: &'a Graph,
    pub node: &'a Node,
    pub shapes: &'a dyn Fn() -> &'a Shapes,
}

impl Inputs for InputsOf<'_> {
    fn is_constant(&self, index: usize) -> Option<bool> {
        Some(is_loaded(self.graph, self.node.inputs().get(index)?.node))
    }

    fn sizes(&self, index: usize) -> Option<Vec<Option<i64>>> {
        Some((self.shapes)().of(*self.node.inputs().get(index)?).dims()?.iter().map(|dim| dim.known()).collect())
    }

    fn ints(&self, index: usize) -> Option<Vec<i64>> {
        (self.shapes)().of(*self.node.inputs().get(index)?).known_elements()
    }
}

/// Whether the node's value is a constant at load time.
pub fn is_loaded(graph: &Graph, id: NodeId) -> bool {
    const MAX_STEPS: usize = 16;
    let mut node = &graph[id];
    for _ in 0..MAX_STEPS {
        match (node.op(), node.inputs().first()) {
            (Op::Identity | Op::Dequantize, Some(input)) => node = &graph[input.node],
            _ => break,
        }
    }
    node.op() == Op::Const
}

fn refusal(function: Option<&Function>, node: Option<&Node>, operation: &Operation, objection: Objection) -> Refusal {
    let reason = match objection {
        Objection::Op => "the target has no such op".to_owned(),
        Objection::Quirk(reason) => reason.to_owned(),
        Objection::ControlInput => "the target takes no control inputs".to_owned(),
        Objection::SparseConstant => "the target needs each element of a constant stored".to_owned(),
        Objection::Limit(name, Limit::Constant) => format!("the target needs a constant for its input {name}"),
        Objection::Limit(name, Limit::Computed) => format!("the target takes no constant for its input {name}"),
        Objection::Limit(name, Limit::Ranks(ranks)) => {
            format!("the target takes only the ranks {ranks:?} for its input {name}")
        }
        Objection::Limit(name, Limit::Unknown) => format!("the target does not know the attr {name}"),
        Objection::Limit(name, limit) => match (limit, operation.attr(name).map(format_value)) {
            (Limit::OneOf(values), Some(value)) if !values.contains(&value) => {
                format!("{name} is {value}, and the target takes only {}", values.join(", "))
            }
            _ => format!("the target needs the attr {name} written out"),
        },
    };
    Refusal {
        function: function.map(|function| function.name().to_owned()),
        node: node.map(|node| node.name().to_owned()),
        op: Some(operation.op_name().to_owned()),
        reason,
    }
}
