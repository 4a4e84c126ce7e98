//! Checks the nodes of a model's top graph and of its functions.

use std::collections::{BTreeMap, BTreeSet};

use grapline_ir::{Function, Op, Opaque, Operation, Program};
use grapline_model::{
    Model,
    analysis::{operations_in, reached_functions},
    validate::{attrs, in_function, in_graph, loading, shape_errors},
};
use grapline_proto::did_you_mean;
use grapline_support::human::{self, list};
use rustc_hash::FxHashSet;

use super::{Check, Policy, Topic};

impl Check {
    pub(super) fn graphs(&mut self, model: &Model, policy: &Policy) {
        let program = model.program();
        self.findings.extend(in_graph(program, &program.graph, false));
        self.findings.extend(loading::in_program(program));
        self.findings.extend(shape_errors(model));
        let reached: FxHashSet<_> = reached_functions(model).map(Function::name).collect();
        let (mut harmless, mut unchecked) = (Vec::new(), Vec::new());
        for function in program.functions() {
            let found = in_function(program, function).into_iter().chain(loading::in_function(function));
            let found = found.map(|finding| finding.inside(function));
            match reached.contains(function.name()) {
                true => self.findings.extend(found),
                false => harmless.extend(found.map(|finding| finding.message)),
            }
            if let Some(Opaque::Unsupported(reason)) = function.why_opaque() {
                unchecked.push(format!("{:?} ({reason})", function.name()));
            }
        }
        self.warnings
            .extend(list(&harmless, 2).map(|errors| format!("functions that nothing calls have errors: {errors}")));
        self.warnings
            .extend(list(&unchecked, 2).map(|names| format!("edges are not checked in the functions {names}")));

        let top = program.graph.present_nodes();
        let top = top.map(|(_, node)| (node.operation(), ("", node.name())));
        let bodies = program.functions().iter().filter(|function| reached.contains(function.name()));
        let inner =
            bodies.flat_map(|it| operations_in(it).map(|operation| (operation, ("in the function ", it.name()))));
        self.ops(program, top.chain(inner), policy);
    }

    /// Each op once, however many nodes have it.
    fn ops<'a>(
        &mut self,
        program: &Program,
        operations: impl Iterator<Item = (&'a Operation, (&'a str, &'a str))>,
        policy: &Policy,
    ) {
        let (mut unknown, mut custom, mut undeclared) = (BTreeMap::new(), BTreeSet::new(), BTreeSet::new());
        for (operation, place) in operations {
            let op = operation.op_name();
            undeclared.extend(attrs::undeclared(operation).map(|attr| (op, attr)));
            if operation.op() != Op::Other || program.function(op).is_some() {
                continue;
            }
            match (operation.signature(), policy.target.as_ref().is_some_and(|target| target.accepts(op))) {
                (_, true) => {}
                (Some(_), _) => _ = custom.insert(op),
                (None, _) => unknown.entry(op).or_insert((0, place)).0 += 1,
            }
        }
        for (index, (op, (count, (place, name)))) in unknown.into_iter().enumerate() {
            /// Searching for a similar name is slow, and a file that is not a model may have very many unknown ops.
            const HINTS: usize = 20;
            let functions = program.functions().iter().map(Function::name).filter(|name| !name.starts_with(op));
            let names = Op::all().iter().map(|op| op.name()).chain(functions);
            let hint = Some(did_you_mean(op, names.take_while(|_| index < HINTS))).filter(|hint| !hint.is_empty());
            let hint = hint.as_deref().unwrap_or("; if it is a custom op, give its signature with --op-defs");
            let nodes = human::counted(count, "node");
            self.find(Topic::Ops, format!("there is no op or function {op:?} ({nodes}, first {place}{name:?}){hint}"));
        }
        let custom: Vec<_> = custom.into_iter().map(|op| format!("{op:?}")).collect();
        self.warnings
            .extend(list(&custom, 8).map(|ops| format!("it loads only with a library for the custom ops {ops}")));
        let undeclared: Vec<_> = undeclared.into_iter().map(|(op, attr)| format!("{attr:?} of {op}")).collect();
        self.warnings.extend(
            list(&undeclared, 5).map(|attrs| format!("TensorFlow ignores attrs that it does not know: {attrs}")),
        );
    }
}
