//! Grappler's remapper fuses a MatMul with the BiasAdd after it. With oneDNN, the fused kernel can take twice as long as
//! the two ops. So a pair that only our rewrites brought together must stay apart.

use grapline_ir::{
    Attr, DO_NOT_REMOVE, DType, DeviceName, Graph, Node, NodeId, Op, Operation, Program, Tensor, UNFUSED,
};
use rustc_hash::{FxHashMap, FxHashSet};

/// For each name of a MatMul in a model, before it is rewritten, whether Grappler would fuse all those of that name.
#[derive(Debug, Clone, Default)]
pub struct FusedMatMuls(FxHashMap<String, bool>);

impl FusedMatMuls {
    pub fn add(&mut self, program: &Program) {
        for graph in program.graphs() {
            let fused = FxHashSet::from_iter(fusable(graph).map(|[matmul, _]| matmul));
            for (id, node) in graph.nodes_of(|op| op == Op::MatMul) {
                *self.0.entry(node.name().to_owned()).or_insert(true) &= fused.contains(&id);
            }
        }
    }

    /// An inlined node has its name from the function, after a prefix.
    fn contains(&self, name: &str) -> bool {
        let mut endings = [name].into_iter().chain(name.match_indices('/').map(|(at, _)| &name[at + 1..]));
        endings.find_map(|ending| self.0.get(ending)) == Some(&true)
    }

    /// Grappler fuses no node that it must keep. But it then optimizes that node's inputs for every other fetch too,
    /// such as a restore op. So where the model `has_saver`, a reshaping op comes between the two instead.
    pub fn prevent_others(&self, program: &mut Program, has_saver: bool) {
        for graph in program.graphs_mut().filter(|graph| graph.is_edited()) {
            let pairs = Vec::from_iter(fusable(graph).filter(|&[id, _]| !self.contains(graph[id].name())));
            let mut axis = None;
            for [matmul, bias_add] in pairs {
                if has_saver {
                    separate(graph, bias_add, &mut axis);
                } else {
                    let marks = [DO_NOT_REMOVE, UNFUSED].map(|name| Attr::new(name, true.into()));
                    graph.edit_attrs(matmul, |operation| marks.into_iter().for_each(|mark| operation.set_attr(mark)));
                }
            }
        }
    }
}

/// Adds the bias between an `ExpandDims` and a `Squeeze`, which keeps the node's name. They copy nothing.
fn separate(graph: &mut Graph, bias_add: NodeId, shared_axis: &mut Option<NodeId>) {
    let (node, float) = (graph[bias_add].clone(), |op: Op| Operation::new(op).with("T", DType::F32));
    let &[product, bias] = node.inputs() else { return };
    let add = |graph: &mut Graph, role: &str, operation: Operation, inputs: &[_]| {
        let id = graph.add(&format!("{}/{role}", node.name()), operation, inputs);
        graph.set_device(id, node.device().cloned());
        id
    };
    let axis = shared_axis.unwrap_or_else(|| add(graph, "axis", Operation::of_constant(Tensor::scalar(0i32)), &[]));
    // In a TF1 loop, a constant needs a control input to be in its consumer's frame.
    if graph.may_have(Op::is_enter) {
        graph.add_control(axis, product.node);
    } else {
        *shared_axis = Some(axis);
    }
    let expanded = add(graph, "unfused", float(Op::ExpandDims).with("Tdim", DType::I32), &[product, axis.into()]);
    let biased = add(graph, "biased", float(Op::BiasAdd), &[expanded.into(), bias]);
    // The bias may be a reference variable, which must be read after the writes that the node waits for.
    node.controls().for_each(|source| graph.add_control(biased, source));
    let mut squeeze = float(Op::Squeeze).with("squeeze_dims", vec![0i64]);
    node.attrs().iter().filter(|attr| attr.name().starts_with('_')).for_each(|attr| squeeze.set_attr(attr.clone()));
    graph.set_operation(bias_add, squeeze);
    graph.set_inputs(bias_add, &[biased.into()]);
}

/// Each MatMul with its BiasAdd.
fn fusable(graph: &Graph) -> impl Iterator<Item = [NodeId; 2]> {
    let consumer_of = move |id: NodeId| match graph[id].uses() {
        [only] if only.index() == 0 && graph[id].control_users().len() == 0 => Some(only.node),
        _ => None,
    };
    let is_on_cpu = |name: &str| DeviceName::parse(name).is_some_and(|name| name.kind.is_none_or(|kind| kind == "CPU"));
    let is_plain = move |node: &Node| {
        node.matches_signature()
            && node.dtype("T") == Some(DType::F32)
            && [DO_NOT_REMOVE, "_gradient_op_type"].iter().all(|name| node.explicit_attr(name).is_none())
            && node.device().is_none_or(|name| is_on_cpu(name))
    };
    graph.nodes_of(|op| op == Op::MatMul).filter_map(move |(matmul, node)| {
        let mut consumers = std::iter::successors(consumer_of(matmul), |&id| consumer_of(id)).take(graph.node_count());
        let bias_add = consumers.find(|&id| graph[id].op() != Op::Identity)?;
        (graph[bias_add].op() == Op::BiasAdd && is_plain(node) && is_plain(&graph[bias_add]))
            .then_some([matmul, bias_add])
    })
}
