//! Finds the nodes on which the shape inference of TensorFlow's import fails.

use grapline_ir::{Graph, NodeId, PartialShape, Program};
use grapline_shapes::{Callees, Import, Obstacle};

use super::{Finding, Topic};
use crate::{Model, display};

/// A session imports only the top graph, and `tf.saved_model.load` every function of a model with an object graph.
pub fn shape_errors(model: &Model) -> Vec<Finding> {
    let program = model.program();
    let mut callees = Callees::of(program);
    let mut errors = Vec::from_iter(first_error(&program.graph, program, &[], &mut callees));
    for function in program.functions().iter().filter(|it| model.object_graph().is_some() && !it.is_generic()) {
        let error =
            function.body().and_then(|it| first_error(&it.graph, program, &function.argument_shapes(), &mut callees));
        errors.extend(error.map(|error| format!("in the function {:?}, {error}", function.name())));
    }
    errors.into_iter().map(|message| Finding { topic: Topic::Shapes, message }).collect()
}

/// Later errors may only follow from the first.
fn first_error(graph: &Graph, program: &Program, arguments: &[PartialShape], callees: &mut Callees) -> Option<String> {
    let import = Import::of(graph, program, arguments, callees);
    let stale =
        import.obstacles().iter().find_map(|it| if let Obstacle::RecordedShapes(id) = it { Some(*id) } else { None });
    let shape = |value| display::shape(import.fact(value).static_shape().0.as_deref());
    let rejection = |&id: &NodeId| {
        let (node, shapes) = (&graph[id], Vec::from_iter(graph[id].inputs().iter().take(8).map(|&input| shape(input))));
        format!(
            "the {} {:?} does not accept its inputs, whose static shapes are {}",
            node.op_name(),
            node.name(),
            shapes.join(", ")
        )
    };
    import.rejected().first().map(rejection).or_else(|| {
        let node = &graph[stale?];
        let recorded = Vec::from_iter(node.recorded_shapes().iter().map(|it| display::shape(it.0.as_deref())));
        let actual = Vec::from_iter((0..recorded.len()).filter_map(|port| Some(shape(stale?.output(port)))));
        Some(format!(
            "the {} {:?} has the `_output_shapes` {}, but gives {}",
            node.op_name(),
            node.name(),
            recorded.join(", "),
            actual.join(", ")
        ))
    })
}
