//! A graph optimizer for grapline and TensorFlow.
//!
//! ```sh
//! cargo build --release
//! grapline plugin check target/release/libPLUGIN_NAME.so
//! grapline optimize model.pb -o out.pb --plugin target/release/libPLUGIN_NAME.so --plugin-option PLUGIN_NAME.min_rank=2
//! ```

use grapline_plugin_abi::{DType, Graph, Item, Optimizer, Parameters, Result, export_optimizers};

/// Rewrites `x * x` as `Square(x)`, for floats of at least some rank.
struct Squares {
    min_rank: usize,
}

impl Optimizer for Squares {
    const NAME: &str = "PLUGIN_NAME";
    const DEVICE_TYPE: &str = "CPU";

    fn new(parameters: &Parameters) -> Result<Self> {
        let min_rank = match parameters.get("min_rank") {
            Some(value) => value.int().and_then(|rank| rank.try_into().ok()).ok_or("min_rank must be 0 or more")?,
            None => 0,
        };
        Ok(Self { min_rank })
    }

    fn optimize(&mut self, graph: &mut Graph, item: &Item) -> Result<()> {
        let shapes = item.shapes(true)?;
        for node in &mut graph.nodes {
            if node.op == "Mul"
                && matches!(&node.inputs[..], [left, right, ..] if left == right)
                && let [x, _] = &shapes.inputs(&node.name)?[..]
                && x.dtype == DType::FLOAT
                && x.dims.as_ref().map_or(0, Vec::len) >= self.min_rank
            {
                node.op = "Square".into();
                node.inputs.remove(1);
            }
        }
        Ok(())
    }
}

export_optimizers!(Squares);
