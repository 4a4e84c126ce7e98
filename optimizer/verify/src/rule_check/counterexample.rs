//! A graph and inputs on which a rule is wrong, as text.

use grapline_ir::{AttrValue, Graph, Op, Tensor, Value};
use grapline_rules::Instance;

use super::compare::Difference;
use crate::run::print::{element_formatter, tensor_text, tensor_type};

/// Of a longer input, only the element at fault is shown.
const MAX_SHOWN: usize = 200;

pub(super) struct Counterexample {
    /// Smaller ones are easier to read.
    pub size: usize,
    pub text: String,
}

impl Counterexample {
    pub fn new(instance: &Instance, inputs: &[Tensor], difference: &Difference) -> Self {
        let (graph, mut lines) =
            (&instance.before.graph, vec![format!("at `{}`, {}", instance.numerics, difference.text)]);
        for (side, program) in [("pattern", &instance.before), ("replacement", &instance.after)] {
            let results = instance
                .outputs
                .iter()
                .map(|output| expression(&program.graph, program.graph[output.node].inputs()[0], 16));
            lines.push(format!("{side}: {}", Vec::from_iter(results).join(", ")));
        }
        for (&(id, ..), tensor) in instance.inputs.iter().zip(inputs) {
            lines.push(
                match difference.at.filter(|_| tensor.count() > MAX_SHOWN && inputs.len() == 1 && tensor.rank() == 1) {
                    Some(at) if at < tensor.count() => {
                        format!("{}[{at}] = {} {}", graph[id].name(), tensor.dtype(), element_formatter(tensor)(at))
                    }
                    _ => format!("{} = {}", graph[id].name(), one_line(tensor)),
                },
            );
        }
        let text = lines.join("\n");
        // One that has an input says more than one of constants alone.
        Self { size: text.len() + if inputs.is_empty() { MAX_SHOWN } else { 0 }, text }
    }
}

fn one_line(tensor: &Tensor) -> String {
    format!(
        "{} {}",
        tensor_type(tensor).trim_end_matches("[]"),
        Vec::from_iter(tensor_text(tensor).split_whitespace()).join(" ")
    )
}

/// In the syntax of a rule file.
fn expression(graph: &Graph, value: Value, depth: usize) -> String {
    let node = &graph[value.node];
    if let Some(tensor) = node.constant().and_then(|constant| constant.to_tensor(1 << 12).ok()) {
        return one_line(&tensor);
    } else if node.op() == Op::Placeholder || depth == 0 {
        return node.name().to_owned();
    }
    let is_notable = |name: &str, value: &AttrValue| {
        let is_implied = matches!(value, AttrValue::Type(_)) && name != "DstT" || name == "N";
        !is_implied && !node.signature().and_then(|it| it.default(name)).is_some_and(|default| default.is_same(value))
    };
    let attrs = node.attrs().iter().filter(|attr| is_notable(attr.name(), attr.value()));
    let attrs = attrs.map(|attr| format!("{}={}", attr.name(), grapline_rules::attr_text(attr.value())));
    let arguments = Vec::from_iter(node.inputs().iter().map(|&input| expression(graph, input, depth - 1)).chain(attrs));
    let port = if node.output_count() > Some(1) { format!("[{}]", value.port()) } else { String::new() };
    format!("{}({}){port}", node.op_name(), arguments.join(", "))
}
