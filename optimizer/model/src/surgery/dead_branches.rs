//! Hides new input shapes from the TF1 cond branches that they make dead.
//!
//! A dead branch stays in a trainable model. TensorFlow checks its shapes on import, and rejects code that was written
//! for another rank.

use grapline_ir::{NodeId, Op, Operation, Value};
use grapline_shapes::Shapes;

use super::editor::Editor;

impl Editor<'_> {
    pub(super) fn hide_shapes_from_dead_branches(&mut self) {
        let graph = &self.program.graph;
        let mut switches = graph.fan_out(self.replacements.iter().map(|it| it.new));
        switches.retain(|&id| graph[id].op() == Op::Switch && graph[id].matches_signature());
        if switches.is_empty() {
            return;
        }
        let shapes = Shapes::infer(graph, self.program);
        let switches: Vec<_> = switches.into_iter().map(|id| (id, [0, 1].map(|at| graph[id].inputs()[at]))).collect();
        switches.into_iter().for_each(|(switch, inputs)| _ = self.hide_shape(switch, inputs, &shapes));
    }

    /// Makes the dead branch see the shape that its input had before the edit.
    fn hide_shape(&mut self, switch: NodeId, [data, predicate]: [Value; 2], shapes: &Shapes) -> Option<()> {
        let taken = usize::from(*shapes.of(predicate).known_elements()?.first()? != 0);
        let (live, dead) = (switch.output(taken), switch.output(1 - taken));
        let was = self.shapes_before().of(self.before[switch].inputs()[0]).static_shape();
        let (is, graph) = (shapes.of(data).static_shape(), &mut self.program.graph);
        let readers: Vec<_> = graph.uses_of(dead).collect();
        if data == predicate || readers.is_empty() || is == was || !is.is_within(&was) {
            return None;
        }
        let name = format!("{}/former_shape", graph[switch].name());
        let barrier =
            Operation::new(Op::PlaceholderWithDefault).with("dtype", graph.dtype_of(data)?).with("shape", was);
        // Before the `Switch` if possible: `tf.gradients` needs a branch to hold only the nodes that its context lists.
        if graph.uses_of(live).next().is_none() {
            let barrier = graph.add(&name, barrier, &[data]);
            graph.set_input(switch, 0, barrier.into());
        } else {
            let barrier = graph.add(&name, barrier, &[dead]);
            readers.into_iter().for_each(|used| graph.set_input(used.node, used.index(), barrier.into()));
        }
        Some(())
    }
}
