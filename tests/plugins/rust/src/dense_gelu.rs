//! Fuses Keras 3's Dense layer and its GELU into a vendor's op.

use grapline_plugin_abi::{DType, Graph, Item, Node, Optimizer, Parameters, Result, View};

pub struct DenseGelu;

impl Optimizer for DenseGelu {
    const NAME: &str = "dense_gelu";

    fn new(_: &Parameters) -> Result<Self> {
        Ok(Self)
    }

    fn optimize(&mut self, graph: &mut Graph, item: &Item) -> Result<()> {
        let mut view = View::new(graph, item.preserved()?);
        view.rewrite("Mul", fused);
        view.clean_up();
        Ok(())
    }
}

/// `0.5 * h * erfc(-h * sqrt(0.5))`, where `h = x @ w + b`.
fn fused<'a>(view: &View<'_, 'a>, root: &Node<'a>) -> Option<Node<'a>> {
    let (erfc, half) = view.either_source(root, "Erfc")?;
    let h = view.operand_beside(view.source(half, "Mul")?, 0.5)?;
    let negated = view.operand_beside(view.source(&erfc.inputs[0], "Mul")?, 0.5f64.sqrt())?;
    let bias = view.source(h, "BiasAdd").filter(|_| view.source(negated, "Neg").is_some_and(|it| it.inputs[0] == h))?;
    let product = view.source(&bias.inputs[0], "MatMul")?;
    let is_plain = !product.is_set("transpose_a") && !product.is_set("transpose_b");
    let inputs = [&product.inputs[0], &product.inputs[1], &bias.inputs[1]];
    let fused = Node::new("", "AcmeDenseGelu").with_inputs(inputs).with_attr("T", DType::FLOAT);
    (is_plain && root.attrs.get("T")?.dtype() == Some(DType::FLOAT)).then_some(fused)
}
