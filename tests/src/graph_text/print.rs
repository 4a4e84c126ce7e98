//! The IR as text.

use std::fmt::Write;

use grapline_ir::{Attr, Graph, Node, Op, Program, Value};

use super::{attrs, literal};

/// Functions, then the top graph. A plain constant is shown where it is read, without its name.
pub fn print(program: &Program) -> String {
    let mut text = String::new();
    for function in program.functions() {
        let Some(body) = function.body() else {
            _ = writeln!(text, "fn {} is opaque", function.name());
            continue;
        };
        let graph = &body.graph;
        let dtype = |arg: &_| graph.dtype_of(Value::from(*arg)).map(literal::dtype_text).unwrap_or_default();
        let args: Vec<_> = body.args.iter().map(|arg| format!("{}: {}", graph[*arg].name(), dtype(arg))).collect();
        _ = writeln!(text, "fn {}({})", function.name(), args.join(", "));
        print_nodes(&mut text, graph, "  ");
        let results: Vec<_> = body.results.iter().map(|&result| operand(graph, graph[result].inputs()[0])).collect();
        let controls: String = body.control_results.iter().map(|(_, id)| format!(" ^{}", graph[*id].name())).collect();
        _ = writeln!(text, "  {}{controls}", format!("return {}", results.join(", ")).trim_end());
    }
    print_nodes(&mut text, &program.graph, "");
    text
}

fn print_nodes(text: &mut String, graph: &Graph, indent: &str) {
    for node in graph.topological_order().into_iter().map(|id| &graph[id]) {
        if !(node.op().is_arg_or_retval() || node.is_absent() || is_inline(node)) {
            _ = writeln!(text, "{indent}{} = {}", node.name(), definition(graph, node));
        }
    }
}

fn is_inline(node: &Node) -> bool {
    let has_control_edges = node.controls().len() + node.control_users().len() > 0;
    node.constant().is_some()
        && node.uses().len() == 1
        && node.attrs().len() == 2
        && !has_control_edges
        && !node.is_preserved()
}

fn operand(graph: &Graph, value: Value) -> String {
    let node = &graph[value.node];
    match node.constant() {
        Some(constant) if is_inline(node) => literal::constant_text(constant),
        _ if value.port() > 0 => format!("{}:{}", node.name(), value.port()),
        _ => node.name().to_owned(),
    }
}

fn definition(graph: &Graph, node: &Node) -> String {
    let (mut text, shown): (String, &[&str]) = match (node.tensor("value"), node.dtype("dtype"), node.shape("shape")) {
        (Some(constant), ..) if node.op() == Op::Const => (literal::constant_text(constant), &["dtype", "value"]),
        (_, Some(dtype), Some(shape)) => (
            format!("{} {}{}", node.op_name(), literal::dtype_text(dtype), literal::shape_text(shape)),
            &["dtype", "shape"],
        ),
        _ => (node.op_name().to_owned(), &[]),
    };
    if !node.inputs().is_empty() {
        let operands: Vec<_> = node.inputs().iter().map(|&input| operand(graph, input)).collect();
        _ = write!(text, "({})", operands.join(", "));
    }
    let is_default = |attr: &Attr| node.signature().and_then(|it| it.default(attr.name())) == Some(attr.value());
    let is_implied =
        |attr: &Attr| shown.contains(&attr.name()) || is_default(attr) || attrs::is_inferred(node, attr.name());
    let written = node.attrs().iter().filter(|attr| !is_implied(attr));
    let mut written: Vec<_> =
        written.map(|attr| format!("{}={}", attr.name(), attrs::value_text(attr.value()))).collect();
    written.sort();
    if !written.is_empty() {
        _ = write!(text, " {{{}}}", written.join(" "));
    }
    let mut controls: Vec<_> = node.controls().map(|source| format!(" ^{}", graph[source].name())).collect();
    controls.sort();
    text.extend(controls);
    text.extend(node.device().map(|device| format!(" @{device:?}")));
    text
}
