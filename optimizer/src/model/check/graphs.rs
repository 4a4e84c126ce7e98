//! Checks the nodes of a model's top graph and of its functions.

use std::collections::BTreeMap;

use grapline_ir::{DeviceName, FaultKind, Function, Graph, Node, Op, Operation, Program};
use grapline_proto::did_you_mean;
use rustc_hash::FxHashSet;

use super::{Check, Finding, Policy, Topic, attrs, calls, loading};
use crate::{
    Model, human,
    model::{inspection::operations_in, warnings::list},
    target::reached_functions,
};

impl Check {
    /// The first fault of a node's edges, attrs, types or calls, in any graph of the program.
    pub(crate) fn first_fault(program: &Program) -> Option<String> {
        let first = |found: Vec<Finding>| found.into_iter().find(|it| it.topic != Topic::Ops).map(|it| it.message);
        // Real files have stale colocation, which a body is not checked for and no rewrite trips over.
        first(in_graph(program, &program.graph, true)).or_else(|| {
            program.functions().iter().find_map(|function| {
                Some(format!("in the function {:?}, {}", function.name(), first(in_function(program, function))?))
            })
        })
    }

    pub(super) fn graphs(&mut self, model: &Model, policy: &Policy) {
        let program = model.program();
        self.findings.extend(in_graph(program, &program.graph, false));
        self.findings.extend(loading::in_program(program));
        let reached: FxHashSet<_> = reached_functions(model).map(Function::name).collect();
        let (mut harmless, mut unchecked) = (Vec::new(), Vec::new());
        for function in program.functions() {
            let found = in_function(program, function).into_iter().chain(loading::in_function(function));
            let found = found.map(|Finding { topic, message }| Finding {
                topic,
                message: format!("in the function {:?}, {message}", function.name()),
            });
            match reached.contains(function.name()) {
                true => self.findings.extend(found),
                false => harmless.extend(found.map(|finding| finding.message)),
            }
            let limit = function.why_opaque().filter(|reason| !is_fault(reason));
            unchecked.extend(limit.map(|reason| format!("{:?} ({reason})", function.name())));
        }
        self.warnings
            .extend(list(&harmless, 2).map(|faults| format!("functions that nothing calls have faults: {faults}")));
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
        let (mut unknown, mut custom, mut strays) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
        for (operation, place) in operations {
            let op = operation.op_name();
            strays.extend(attrs::undeclared(operation).map(|attr| ((op, attr), ())));
            if operation.op() != Op::Other || program.function(op).is_some() {
                continue;
            }
            match (operation.signature(), policy.target.as_ref().is_some_and(|target| target.accepts(op))) {
                (_, true) => {}
                (Some(_), _) => _ = custom.insert(op, ()),
                (None, _) => unknown.entry(op).or_insert((0, place)).0 += 1,
            }
        }
        for (index, (op, (count, (place, name)))) in unknown.into_iter().enumerate() {
            /// A search for near misses is slow, and a file that is no model has no end of unknown ops.
            const HINTS: usize = 20;
            let functions = program.functions().iter().map(Function::name).filter(|name| !name.starts_with(op));
            let names = Op::all().iter().map(|op| op.name()).chain(functions);
            let hint = Some(did_you_mean(op, names.take_while(|_| index < HINTS))).filter(|hint| !hint.is_empty());
            let hint = hint.as_deref().unwrap_or("; if it is a custom op, give its signature with --op-defs");
            let nodes = human::counted(count, "node");
            self.find(Topic::Ops, format!("there is no op or function {op:?} ({nodes}, first {place}{name:?}){hint}"));
        }
        let custom: Vec<_> = custom.into_keys().map(|op| format!("{op:?}")).collect();
        self.warnings
            .extend(list(&custom, 8).map(|ops| format!("it loads only with a library for the custom ops {ops}")));
        let strays: Vec<_> = strays.into_keys().map(|(op, attr)| format!("{attr:?} of {op}")).collect();
        self.warnings
            .extend(list(&strays, 5).map(|attrs| format!("TensorFlow ignores attrs that it does not know: {attrs}")));
    }
}

/// Whether a body is opaque because it is wrong, rather than beyond the IR.
fn is_fault(why_opaque: &str) -> bool {
    ["it names a node", "nothing gives", "its arguments or results"].iter().any(|start| why_opaque.starts_with(start))
}

fn in_function(program: &Program, function: &Function) -> Vec<Finding> {
    if let Some(body) = function.body() {
        return in_graph(program, &body.graph, true);
    }
    let mut found = Vec::new();
    for operation in function.operations() {
        let lacks = operation.missing_attr().map(|attr| (Topic::Attrs, format!("lacks the attr {attr:?}")));
        let faults = lacks.into_iter().chain(of_operation(program, operation, true));
        found.extend(
            faults.map(|(topic, fault)| Finding { topic, message: format!("a {} {fault}", operation.op_name()) }),
        );
    }
    // In a generic function, the callers decide how many outputs a node has.
    let names_no_output =
        |reason: &str| reason.ends_with("one output") && reason.matches(':').count() != 1 && !function.is_generic();
    let fault = function.why_opaque().filter(|reason| is_fault(reason) || names_no_output(reason));
    found.extend(fault.map(|reason| Finding { topic: Topic::Structure, message: reason.to_owned() }));
    found
}

fn in_graph(program: &Program, graph: &Graph, is_body: bool) -> Vec<Finding> {
    let mut found = Vec::new();
    for fault in graph.faults() {
        let topic = match fault.kind {
            // Only the top graph is imported, and a function may name its caller's nodes.
            FaultKind::Colocation if is_body => continue,
            FaultKind::MissingAttr => Topic::Attrs,
            FaultKind::InputType => Topic::Types,
            _ => Topic::Structure,
        };
        found.push(Finding { topic, message: fault.to_string() });
    }
    for (_, node) in graph.present_nodes() {
        let faults = of_node(graph, node).into_iter().chain(of_operation(program, node, is_body));
        found
            .extend(faults.map(|(topic, fault)| Finding { topic, message: format!("node {:?} {fault}", node.name()) }));
    }
    found
}

fn of_operation(program: &Program, operation: &Operation, is_body: bool) -> Vec<(Topic, String)> {
    let mut faults: Vec<_> = attrs::faults(operation, is_body).into_iter().map(|it| (Topic::Attrs, it)).collect();
    faults.extend(calls::faults(program, operation).into_iter().map(|fault| (Topic::Functions, fault)));
    let deprecation = operation.signature().and_then(|signature| signature.definition().deprecation.as_ref());
    if let Some(version) = deprecation.map(|it| it.version).filter(|&version| program.versions().producer >= version) {
        faults
            .push((Topic::Ops, format!("is a {}, which was removed in graph version {version}", operation.op_name())));
    }
    faults
}

fn of_node(graph: &Graph, node: &Node) -> Vec<(Topic, String)> {
    let mut faults = Vec::new();
    if let Some(device) = node.device().filter(|device| DeviceName::parse(device).is_none()) {
        faults.push((Topic::Structure, format!("asks for the device {device:?}, which is no device's name")));
    }
    for (index, input) in node.inputs().iter().enumerate() {
        let source = &graph[input.node];
        if node.input_arg(index).is_some_and(|(arg, _)| arg.is_ref) && !source.may_output_ref(input.port()) {
            faults.push((
                Topic::Types,
                format!("wants a reference as input {index}, but {:?} gives a value", source.name()),
            ));
        }
    }
    faults
}
