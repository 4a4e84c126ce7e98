use grapline_ir::Padding;

use super::chain;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "dilated-convolution",
    summary: "Turns a Conv2D between SpaceToBatchND and BatchToSpaceND into a dilated one. TensorFlow's CPU kernels cannot dilate depthwise or 3-D convolutions, so those stay.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Ops(&[Op::BatchToSpaceND]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [result, block, crops] = graph.operands(root)?;
    // A one-dimensional layer wraps the convolution in ExpandDims and Squeeze.
    let squeeze = graph.sole_producer(result, &[Op::Squeeze]).ok();
    let after = squeeze.unwrap_or(root);
    let bias = graph.sole_producer(graph[after].inputs()[0], &[Op::BiasAdd]).ok();
    let convolution = graph.sole_producer(graph[bias.unwrap_or(after)].inputs()[0], &[Op::Conv2D])?;
    let [data, filter] = graph.operands(convolution)?;
    let expansion = squeeze.map(|_| graph.sole_producer(data, &[Op::ExpandDims])).transpose()?;
    let split = graph.producer(graph[expansion.unwrap_or(convolution)].inputs()[0], &[Op::SpaceToBatchND])?;
    let [source, first_block, paddings] = graph.operands(split)?;
    chain::check_device(graph, convolution, root)?;

    let node = &graph[convolution];
    let is_plain =
        node.padding() == Some(Padding::Valid) && [node.strides(), node.dilations()] == [Some(&[1; 4][..]); 2];
    ensure(is_plain && graph.dtype(source)?.is_float(), "the convolution is padded, strided, dilated or of integers")?;
    let is_per_channel = |bias: NodeId| graph[bias].text("data_format") == node.text("data_format");
    ensure(bias.is_none_or(is_per_channel), "a bias is added along another axis")?;
    let block = graph.ints(block)?;
    ensure(block == graph.ints(first_block)?, "the block shapes differ")?;

    let rank = if squeeze.is_some() { 3 } else { 4 };
    ensure(block.len() < rank && block.iter().all(|size| (1..1 << 31).contains(size)), "the block shape does not fit")?;
    let mut dilations = [&[1], &block[..]].concat();
    dilations.resize(rank, 1);
    let mut margins = [vec![0, 0], margins(graph, paddings, crops, block.len())?].concat();
    margins.resize(2 * rank, 0);
    if let Some((squeeze, expansion)) = squeeze.zip(expansion) {
        dilations.insert(added_axis(graph, expansion, squeeze)?, 1);
    }
    let channel = if node.is_channels_first() { 1 } else { 3 };
    let first_channel = if channel == 1 { 1 } else { rank - 1 };
    let is_cropped =
        |axis: usize| graph.fact(crops).known_elements().is_none_or(|all| all[2 * axis - 2..2 * axis] != [0, 0]);
    ensure(
        dilations[channel] == 1 && (first_channel > block.len() || !is_cropped(first_channel)),
        "the channels are split or cropped too",
    )?;

    let mut patch = Patch::new();
    let mut data = source.into();
    if margins.iter().any(|&margin| margin > 0) {
        let margins = constants::int_vector(&margins)?.reshaped(&[rank, 2]).or_miss("the block shape does not fit")?;
        let margins = patch.constant("paddings", margins);
        let pad = Operation::new(Op::Pad).with("T", graph.dtype(source)?).with("Tpaddings", DType::I32);
        data = patch.add("padded", pad, [data, margins]);
    }
    let data = expansion.map_or(data, |expansion| patch.add_like("view", &graph[expansion], data));
    let result = patch.add("product", node.operation().clone().with("dilations", dilations), [data, filter.into()]);
    let result = bias.map_or(result, |bias| patch.add_like("biased", &graph[bias], result));
    let result = squeeze.map_or(result, |squeeze| patch.add_like("view", &graph[squeeze], result));
    Ok(patch.with_output(result))
}

/// The padding that is not cropped again, before and after each blocked axis.
fn margins(graph: &Editor, paddings: Value, crops: Value, axes: usize) -> Result<Vec<i64>, Miss> {
    let elements = |value| graph.fact(value).elements().filter(|elements| elements.len() == 2 * axes);
    let pairs = elements(paddings).zip(elements(crops)).map(|(paddings, crops)| paddings.iter().zip(crops));
    let margins = pairs.and_then(|pairs| pairs.map(|(&pad, &crop)| graph.shapes().difference(pad, crop)).collect());
    let margins: Vec<i64> = margins.or_miss("the difference between the paddings and the crops is unknown")?;
    ensure(margins.iter().all(|&margin| margin >= 0), "more is cropped than was padded")?;
    Ok(margins)
}

/// The spatial axis that `expansion` adds and `squeeze` takes away.
fn added_axis(graph: &Editor, expansion: NodeId, squeeze: NodeId) -> Result<usize, Miss> {
    let convolved = graph[squeeze].inputs()[0];
    let axis = shapes::axis_of(graph, convolved, graph.int(graph[expansion].inputs()[1])?)?;
    let is_undone = matches!(graph[squeeze].ints("squeeze_dims"), Some(&[only]) if shapes::axis_of(graph, convolved, only) == Ok(axis));
    let format = graph[convolved.node].text("data_format").unwrap_or_default().as_bytes();
    ensure(
        is_undone && matches!(format.get(axis), Some(b'H' | b'W')),
        "the ExpandDims and Squeeze do not add and remove one spatial axis",
    )?;
    Ok(axis)
}
