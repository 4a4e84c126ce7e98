//! Errors that only TensorFlow's importer rejects. They affect no pass, so they never explain why a pass failed.

use grapline_ir::{AttrValue, Function, Graph, MAX_RANK, Node, OUTPUT_SHAPES, PartialShape, Program};
use grapline_proto::wire::MAX_MESSAGE_SIZE;
use rustc_hash::FxHashMap;

use super::{Finding, Topic};

/// The `GraphDef` version of TensorFlow 2.22.
const GRAPH_VERSION: i32 = 2474;

pub fn in_file(message_size: usize) -> Option<Finding> {
    let fix = "TensorFlow cannot load it, so keep its weights in variables";
    let message = format!("the model has {message_size} bytes in binary, past protobuf's limit of 2 GiB; {fix}");
    (message_size > MAX_MESSAGE_SIZE).then_some(Finding { topic: Topic::Structure, message })
}

pub fn in_program(program: &Program) -> Vec<Finding> {
    let (versions, mut found) = (program.versions(), in_graph(&program.graph, None));
    if versions.producer < 0 || versions.min_consumer > GRAPH_VERSION || versions.bad_consumers.contains(&GRAPH_VERSION)
    {
        let message = format!("the graph's `versions` rule out TensorFlow 2.22, which has the version {GRAPH_VERSION}");
        found.push(Finding { topic: Topic::Structure, message });
    }
    let mut gradients = FxHashMap::default();
    for (function, gradient) in program.gradients().filter_map(|(function, gradient)| Some((function?, gradient))) {
        if let Some(other) = gradients.insert(function, gradient).filter(|&other| other != gradient) {
            let message = format!("{function:?} has two gradients, {other:?} and {gradient:?}");
            found.push(Finding { topic: Topic::Functions, message });
        }
    }
    found
}

pub fn in_function(function: &Function) -> Vec<Finding> {
    function.body().map_or_else(Vec::new, |body| in_graph(&body.graph, Some(function)))
}

fn in_graph(graph: &Graph, function: Option<&Function>) -> Vec<Finding> {
    let own = graph.present_nodes().filter(|(_, node)| function.is_none() || !node.op().is_arg_or_retval());
    let mut found = Vec::new();
    for (_, node) in own {
        let of_name = name_error(node.name(), function.is_some()).map(|error| (Topic::Structure, error));
        let errors = of_name.into_iter().chain(attr_errors(node, function).map(|error| (Topic::Attrs, error)));
        found
            .extend(errors.map(|(topic, error)| Finding { topic, message: format!("node {:?} {error}", node.name()) }));
    }
    found
}

fn name_error(name: &str, is_in_function: bool) -> Option<String> {
    let fits = |(index, c): (usize, char)| {
        c.is_ascii_alphanumeric() || c == '.' || c == '_' && is_in_function || index > 0 && "_/->".contains(c)
    };
    let (_, character) = name.char_indices().find(|&at| !fits(at))?;
    Some(format!("has {character:?} in its name, where TensorFlow does not allow it"))
}

fn attr_errors<'a>(node: &'a Node, function: Option<&'a Function>) -> impl Iterator<Item = String> {
    node.attrs().iter().filter_map(move |attr| {
        let name = attr.name();
        let is_too_few = |count| name == OUTPUT_SHAPES && function.is_none() && node.output_count() > Some(count);
        let problem = match attr.value() {
            AttrValue::Shape(shape) if !is_possible(shape) => "an invalid shape",
            AttrValue::Shapes(shapes) if !name.starts_with('_') && !shapes.iter().all(is_possible) => {
                "an invalid shape"
            }
            AttrValue::Shapes(shapes) if is_too_few(shapes.len()) => "fewer shapes than outputs",
            AttrValue::EmptyList if is_too_few(0) => "fewer shapes than outputs",
            AttrValue::Placeholder(wanted) if function?.signature().attrs().all(|(own, _)| own != wanted) => {
                "a placeholder that the function does not declare"
            }
            _ => return None,
        };
        Some(format!("has {problem} in the attr {name:?}"))
    })
}

fn is_possible(PartialShape(sizes): &PartialShape) -> bool {
    let Some(sizes) = sizes else { return true };
    let has_count =
        sizes.contains(&-1) || sizes.iter().try_fold(1i64, |count, &size| count.checked_mul(size)).is_some();
    sizes.len() <= MAX_RANK && has_count
}
