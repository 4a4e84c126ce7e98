//! Hides static shapes that would make TensorFlow's graph import reject the model.
//!
//! Rewrites make sizes static. A node in a branch that is never taken may not fit them, and neither does a convolution
//! with an empty result. The model ran, but it would no longer load.

use grapline_ir::{Graph, Op, Operation};
use grapline_shapes::{Import, Obstacle};

use super::insert_before;

pub(super) fn clear_obstacles(graph: &mut Graph, import: &Import) {
    for obstacle in import.obstacles() {
        match *obstacle {
            Obstacle::RecordedShapes(id) => graph.edit_attrs(id, Operation::forget_shapes),
            Obstacle::Input(id, index, ref shape) => {
                let input = graph[id].inputs()[index];
                let Some(dtype) = graph.dtype_of(input) else { continue };
                // It runs as an `Identity`, but TensorFlow infers neither shapes nor values through it.
                let barrier =
                    Operation::new(Op::PlaceholderWithDefault).with("dtype", dtype).with("shape", shape.clone());
                insert_before(graph, id, index, "dynamic_input", barrier);
            }
        }
    }
}
