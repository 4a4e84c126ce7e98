//! An example plugin with three optimizers. TensorFlow runs the first only.

mod dense_gelu;

use std::collections::HashSet;

use grapline_plugin_abi::{DType, Graph, Item, Node, Optimizer, Parameters, Result, Tensor, export_optimizers};

export_optimizers!(TransposeToReshape, SwapOp, dense_gelu::DenseGelu);

/// Turns a `Transpose` that moves only axes of size 1 into a `Reshape`, which copies nothing.
struct TransposeToReshape {
    /// Tensors of a lower rank are left alone.
    min_rank: i64,
}

impl Optimizer for TransposeToReshape {
    const NAME: &str = "transpose_to_reshape";

    fn new(parameters: &Parameters) -> Result<Self> {
        let min_rank = parameters.get("min_rank").map_or(Some(0), |value| value.int());
        Ok(Self { min_rank: min_rank.ok_or("min_rank must be a whole number")? })
    }

    fn optimize(&mut self, graph: &mut Graph, item: &Item) -> Result<()> {
        let shapes = item.shapes(true)?;
        let names: HashSet<_> = graph.nodes.iter().map(|node| node.name.clone()).collect();
        let mut constants = Vec::new();
        for node in graph.nodes.iter_mut().filter(|node| node.op == "Transpose") {
            let name = format!("{}/shape", node.name);
            if let [x, permutation] = &shapes.inputs(&node.name)?[..]
                && let Some(dims) = x.dims.as_ref().filter(|dims| dims.len() as i64 >= self.min_rank)
                && let Some(permutation) = permutation.value.as_ref().and_then(Tensor::ints)
                && let Some(target) = reshape_target(dims, &permutation)
                && !names.contains(&name)
            {
                // Waiting for the permutation keeps the constant in the same loop and branch.
                let permutation = std::mem::replace(&mut node.inputs[1], name.clone());
                let mut constant = int64_vector(name, &target);
                constant.inputs.push(format!("^{}", permutation.split(':').next().unwrap_or_default()));
                constant.device = node.device.clone();
                constants.push(constant);

                node.op = "Reshape".into();
                node.attrs.remove("Tperm");
                node.attrs.insert("Tshape".into(), DType::INT64.into());
            }
        }
        graph.nodes.extend(constants);
        Ok(())
    }
}

/// The shape of the result, if the elements keep their order and a `Reshape` can work out what is unknown.
fn reshape_target(dims: &[i64], permutation: &[i64]) -> Option<Vec<i64>> {
    let is_permutation =
        permutation.len() == dims.len() && (0..dims.len() as i64).all(|axis| permutation.contains(&axis));
    let target: Vec<_> =
        is_permutation.then(|| permutation.iter().map(|&axis| dims[axis as usize].max(-1)).collect())?;
    let keeps_order = permutation.iter().filter(|&&axis| dims[axis as usize] != 1).is_sorted();
    (keeps_order && target.iter().filter(|&&size| size < 1).count() <= 1).then_some(target)
}

fn int64_vector(name: String, values: &[i64]) -> Node<'static> {
    let content: Vec<_> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    Node::constant(name, Tensor::new(DType::INT64, &[values.len() as i64], &content))
}

/// Puts the op `to` in place of the op `from`, as one does to bring in a kernel of one's own. Idle without `from`.
struct SwapOp(Option<(String, String)>);

impl Optimizer for SwapOp {
    const NAME: &str = "swap_op";
    // A fusion would hide the op.
    const VETOES: &[&str] = &["remap"];

    fn new(parameters: &Parameters) -> Result<Self> {
        let text = |key: &str| Some(parameters.get(key)?.text()?.to_owned());
        match (text("from"), text("to")) {
            (Some(from), Some(to)) => Ok(Self(Some((from, to)))),
            _ if parameters.is_empty() => Ok(Self(None)),
            _ => Err("from and to must both be names of ops".into()),
        }
    }

    fn optimize(&mut self, graph: &mut Graph, item: &Item) -> Result<()> {
        let Some((from, to)) = &self.0 else { return Ok(()) };
        if item.is_stateful(from)? {
            return Err(format!("{from} has state, which another op would not share").into());
        }
        graph.nodes.iter_mut().filter(|node| node.op == *from).for_each(|node| node.op = to.clone());
        Ok(())
    }
}
