use grapline_ir::Padding;

use super::check_refused;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "undilated-convolution",
    summary: "Turns a dilated convolution of a known height and width into a plain one between SpaceToBatchND and BatchToSpaceND. TensorFlow may then sum in another order.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Ops(&[Op::Conv2D, Op::DepthwiseConv2dNative]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    check_refused(graph, root)?;
    let (node, [data, filter]) = (&graph[root], graph.operands(root)?);
    let plain = node.operation().clone().with("dilations", vec![1; 4]).with("padding", "VALID");
    let (Some(&[1, rows, columns, 1]), Some("NHWC")) = (node.dilations(), node.text("data_format")) else {
        return Err(Miss("its channels are not last"));
    };
    let is_dilated = rows.min(columns) >= 1 && (2..1 << 16).contains(&rows.max(columns));
    ensure(is_dilated && target_allows(graph, &plain, &[data, filter]), "it is rejected for another reason")?;
    ensure(node.strides() == Some(&[1; 4]), "it has a stride")?;
    ensure(node.text("padding") != Some("EXPLICIT"), "its padding is explicit")?;

    let size = |value, axis: usize| {
        let size = graph.dims(value)?.get(axis).and_then(|dim| dim.known()).filter(|size| (1..1 << 31).contains(size));
        size.or_miss("its height and width are not known")
    };
    // Converters that fuse these ops again assume symmetric padding, so any odd remainder goes into a `Pad` first.
    let (mut odd, mut paddings, mut crops) = (vec![0; 8], Vec::new(), Vec::new());
    for (axis, rate) in [rows, columns].into_iter().enumerate() {
        let margin = if node.padding() == Some(Padding::Same) { (size(filter, axis)? - 1) * rate } else { 0 };
        let excess = (-size(data, axis + 1)? - margin).rem_euclid(rate);
        odd[2 * axis + 3] = margin % 2;
        paddings.extend([margin / 2, margin / 2 + excess]);
        crops.extend([0, excess]);
    }

    let (mut patch, dtype) = (Patch::new(), graph.dtype(data)?);
    let typed = |op| Operation::new(op).with("T", dtype);
    let pairs = |patch: &mut Patch, role, values: &[i64]| -> Result<Operand, Miss> {
        let pairs =
            constants::int_vector(values)?.reshaped(&[values.len() / 2, 2]).or_miss("a size is out of range")?;
        Ok(patch.constant(role, pairs))
    };
    let mut data = data.into();
    if odd.contains(&1) {
        let odd = pairs(&mut patch, "margins", &odd)?;
        data = patch.add("padded", typed(Op::Pad), [data, odd]);
    }
    let block = patch.constant("block", constants::int_vector(&[rows, columns])?);
    let (paddings, crops) = (pairs(&mut patch, "paddings", &paddings)?, pairs(&mut patch, "crops", &crops)?);
    let blocks = patch.add("blocks", typed(Op::SpaceToBatchND), [data, block, paddings]);
    let convolution = patch.add("product", plain, [blocks, filter.into()]);
    Ok(patch.replace_root(typed(Op::BatchToSpaceND), [convolution, block, crops]))
}
