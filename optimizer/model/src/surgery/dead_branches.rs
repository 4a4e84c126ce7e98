//! Keeps new shapes out of the first-generation branches that they rule out.
//!
//! Such a branch stays in a model that is still to be trained. TensorFlow checks its shapes as it loads the graph, and
//! what was written for another rank does not pass.

use grapline_ir::{self as ir, NodeId, Op, Value};
use grapline_shapes::Shapes;

use super::operation::Operation;

impl Operation<'_> {
    pub(super) fn shield_dead_branches(&mut self) {
        let graph = &self.program.graph;
        let mut switches = graph.fan_out(self.replacements.iter().map(|it| it.new));
        switches.retain(|&id| graph[id].op() == Op::Switch && graph[id].fits_signature());
        if switches.is_empty() {
            return;
        }
        let shapes = Shapes::infer(graph, self.program);
        let switches: Vec<_> = switches.into_iter().map(|id| (id, [0, 1].map(|at| graph[id].inputs()[at]))).collect();
        switches.into_iter().for_each(|(switch, inputs)| _ = self.shield(switch, inputs, &shapes));
    }

    /// Has the side that is never taken see the shape that it saw before.
    fn shield(&mut self, switch: NodeId, [data, predicate]: [Value; 2], shapes: &Shapes) -> Option<()> {
        let taken = usize::from(*shapes.of(predicate).known_elements()?.first()? != 0);
        let (live, dead) = (switch.output(taken), switch.output(1 - taken));
        let was = self.shapes_before().of(self.before[switch].inputs()[0]).static_shape();
        let (is, graph) = (shapes.of(data).static_shape(), &mut self.program.graph);
        let readers: Vec<_> = graph.uses_of(dead).collect();
        if data == predicate || readers.is_empty() || is == was || !is.is_within(&was) {
            return None;
        }
        let name = format!("{}/former_shape", graph[switch].name());
        let veil =
            ir::Operation::new(Op::PlaceholderWithDefault).with("dtype", graph.dtype_of(data)?).with("shape", was);
        // Before the `Switch` if it can be, since `tf.gradients` wants a branch to hold just what its context lists.
        if graph.uses_of(live).next().is_none() {
            let veil = graph.add(&name, veil, &[data]);
            graph.set_input(switch, 0, veil.into());
        } else {
            let veil = graph.add(&name, veil, &[dead]);
            readers.into_iter().for_each(|used| graph.set_input(used.node, used.index(), veil.into()));
        }
        Some(())
    }
}
