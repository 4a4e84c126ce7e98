//! Finds the nodes whose edges, attrs, types or calls TensorFlow would reject.

pub mod attrs;
mod calls;
pub mod loading;
mod static_shapes;

use grapline_ir::{DeviceName, FaultKind, Function, Graph, Node, Opaque, Operation, Program};

use crate::{Model, analysis::reached_functions};

pub use self::static_shapes::shape_errors;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Finding {
    pub topic: Topic,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Topic {
    Structure,
    Ops,
    Attrs,
    Types,
    Shapes,
    Functions,
    Signatures,
    Checkpoint,
    WarmUp,
    Compatibility,
    Target,
    Policy,
}

impl Topic {
    pub fn title(self) -> String {
        if self == Self::WarmUp { "Warm-up".to_owned() } else { format!("{self:?}") }
    }
}

/// The first error in a node's edges, attrs, types or calls, in any graph of the program.
pub fn first_error(program: &Program) -> Option<String> {
    let first = |found: Vec<Finding>| found.into_iter().find(|it| it.topic != Topic::Ops).map(|it| it.message);
    // Checked as a function body, to skip colocation: real files have stale entries, and they affect no rewrite.
    first(in_graph(program, &program.graph, true)).or_else(|| {
        program.functions().iter().find_map(|function| {
            Some(format!("in the function {:?}, {}", function.name(), first(in_function(program, function))?))
        })
    })
}

/// What would keep TensorFlow from importing the graphs of one meta graph.
pub fn loading_errors(model: &Model) -> Vec<Finding> {
    let program = model.program();
    // Colocation is skipped, as in `first_error`.
    let mut found = [in_graph(program, &program.graph, true), loading::in_program(program)].concat();
    for function in reached_functions(model) {
        let errors = in_function(program, function).into_iter().chain(loading::in_function(function));
        found.extend(errors.map(|it| it.inside(function)));
    }
    found.extend(shape_errors(model));
    found
}

impl Finding {
    pub fn inside(self, function: &Function) -> Self {
        Self { message: format!("in the function {:?}, {}", function.name(), self.message), ..self }
    }
}

pub fn in_function(program: &Program, function: &Function) -> Vec<Finding> {
    if let Some(body) = function.body() {
        return in_graph(program, &body.graph, true);
    }
    let mut found = Vec::new();
    for operation in function.operations() {
        let lacks = operation.missing_attr().map(|attr| (Topic::Attrs, format!("lacks the attr {attr:?}")));
        let errors = lacks.into_iter().chain(of_operation(program, operation, true));
        found.extend(
            errors.map(|(topic, error)| Finding { topic, message: format!("a {} {error}", operation.op_name()) }),
        );
    }
    if let Some(Opaque::Invalid(reason)) = function.why_opaque() {
        found.push(Finding { topic: Topic::Structure, message: reason.clone() });
    }
    found
}

pub fn in_graph(program: &Program, graph: &Graph, is_body: bool) -> Vec<Finding> {
    let mut found = Vec::new();
    for error in graph.faults() {
        let topic = match error.kind {
            // Only the top graph is imported, and a function may name its caller's nodes.
            FaultKind::Colocation if is_body => continue,
            FaultKind::MissingAttr => Topic::Attrs,
            FaultKind::InputType => Topic::Types,
            _ => Topic::Structure,
        };
        found.push(Finding { topic, message: error.to_string() });
    }
    for (_, node) in graph.present_nodes() {
        let errors = of_node(graph, node).into_iter().chain(of_operation(program, node, is_body));
        found
            .extend(errors.map(|(topic, error)| Finding { topic, message: format!("node {:?} {error}", node.name()) }));
    }
    found
}

fn of_operation(program: &Program, operation: &Operation, is_body: bool) -> Vec<(Topic, String)> {
    let mut errors: Vec<_> = attrs::errors(operation, is_body).into_iter().map(|it| (Topic::Attrs, it)).collect();
    errors.extend(calls::errors(program, operation).into_iter().map(|error| (Topic::Functions, error)));
    let deprecation = operation.signature().and_then(|signature| signature.definition().deprecation.as_ref());
    if let Some(version) = deprecation.map(|it| it.version).filter(|&version| program.versions().producer >= version) {
        errors
            .push((Topic::Ops, format!("is a {}, which was removed in graph version {version}", operation.op_name())));
    }
    errors
}

fn of_node(graph: &Graph, node: &Node) -> Vec<(Topic, String)> {
    let mut errors = Vec::new();
    if let Some(device) = node.device().filter(|device| DeviceName::parse(device).is_none()) {
        errors.push((Topic::Structure, format!("asks for the device {device:?}, which is not a valid device name")));
    }
    for (index, input) in node.inputs().iter().enumerate() {
        let source = &graph[input.node];
        if node.input_arg(index).is_some_and(|(arg, _)| arg.is_ref) && !source.may_output_ref(input.port()) {
            let error = format!("wants a reference as input {index}, but {:?} gives a value", source.name());
            errors.push((Topic::Types, error));
        }
    }
    errors
}
