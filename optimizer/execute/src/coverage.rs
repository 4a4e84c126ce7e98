//! Finds the ops that the engine has no kernel for, without running anything.

use std::collections::BTreeMap;

use grapline_ir::{Graph, Op, Program};

use crate::{
    ops,
    schedule::{Needed, Request, with_request_of},
};

#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct MissingKernel {
    /// The name of an op, or of an opaque function.
    pub op: String,
    /// The first node that needs it, and the function that the node is in.
    pub node: String,
    pub function: Option<String>,
    /// How many nodes need it.
    pub count: usize,
}

/// Whether the engine runs the op, for at least one dtype.
pub fn supports(op: Op) -> bool {
    op != Op::Other && (op.is_merge() || op.is_switch() || ops::handler(op).is_some() || grapline_eval::can_run(op))
}

pub(crate) fn missing_kernels(program: &Program, request: &Request) -> Vec<MissingKernel> {
    let is_reached = vec![false; program.functions().len()];
    let mut search = Search { program, missing: BTreeMap::new(), is_reached, pending: Vec::new() };
    search.visit(&program.graph, request, None);
    while let Some(position) = search.pending.pop() {
        let function = &program.functions()[position];
        if let Some(body) = function.body() {
            with_request_of(body, |request| search.visit(&body.graph, request, Some(function.name())));
        }
    }
    search.missing.into_values().collect()
}

struct Search<'p> {
    program: &'p Program,
    missing: BTreeMap<&'p str, MissingKernel>,
    is_reached: Vec<bool>,
    pending: Vec<usize>,
}

impl<'p> Search<'p> {
    fn visit(&mut self, graph: &'p Graph, request: &Request, function: Option<&str>) {
        for node in Needed::of(graph, request).nodes().map(|id| &graph[id]).filter(|node| !node.is_absent()) {
            let mut unsupported = Vec::new();
            if supports(node.op()) || node.op() == Op::Other && self.program.function(node.op_name()).is_some() {
                for name in ops::callees(node) {
                    match self.program.function_position(name) {
                        Some(position) if self.program.functions()[position].body().is_some() => self.reach(position),
                        Some(position) => unsupported.extend(self.opaque_causes(position)),
                        None => unsupported.push(name),
                    }
                }
            } else {
                unsupported.push(node.op_name());
            }
            for op in unsupported {
                let first = || MissingKernel {
                    op: op.to_owned(),
                    node: node.name().to_owned(),
                    function: function.map(str::to_owned),
                    count: 0,
                };
                self.missing.entry(op).or_insert_with(first).count += 1;
            }
        }
    }

    fn reach(&mut self, position: usize) {
        if !std::mem::replace(&mut self.is_reached[position], true) {
            self.pending.push(position);
        }
    }

    /// The unknown ops that make a function opaque; or else the function itself.
    fn opaque_causes(&self, position: usize) -> Vec<&'p str> {
        let function = &self.program.functions()[position];
        let unknown = function.operations().filter(|operation| operation.signature().is_none());
        let names: Vec<_> = unknown.map(|operation| operation.op_name()).collect();
        if names.is_empty() { vec![function.name()] } else { names }
    }
}
