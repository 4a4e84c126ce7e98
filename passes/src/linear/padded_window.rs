use grapline_ir::Padding;

use super::weights;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "padded-window",
    summary: "Folds a zero Pad into a convolution with finite constant weights, or a max pool of unsigned integers, if `SAME` padding is equivalent. At `fast`, also with any weights, and a max pool after a Relu or Relu6.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Where(|op| op.is_convolution() || matches!(op, Op::MaxPool | Op::MaxPool3D)), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let node = &graph[root];
    // A one-dimensional layer is padded before it gets its second axis.
    let expansion = graph.sole_producer(node.inputs()[0], &[Op::ExpandDims]).ok();
    let pad = graph.producer(graph[expansion.unwrap_or(root)].inputs()[0], &[Op::Pad, Op::PadV2])?;
    ensure(node.padding() == Some(Padding::Valid), "it has padding of its own")?;
    let is_zero = |&fill: &Value| constants::uniform_number(graph, fill).is_some_and(|fill| fill.to_bits() == 0);
    ensure(graph[pad].inputs().get(2).is_none_or(is_zero), "the padding is not zero")?;

    let (source, window_sizes) =
        (graph[pad].inputs()[0], window_sizes(graph, root).or_miss("its window is not known")?);
    let margins = graph.ints(graph[pad].inputs()[1])?;
    let size = |axis: usize| graph.fact(source).dims()?.get(axis)?.known();
    let mut axes: Vec<_> = margins.as_chunks().0.iter().enumerate().map(|(axis, &pair)| (size(axis), pair)).collect();
    if let Some(expansion) = expansion {
        let axis = shapes::axis_of(graph, expansion.into(), graph.int(graph[expansion].inputs()[1])?)?;
        axes.insert(axis.min(axes.len()), (Some(1), [0, 0]));
    }
    let strides = node.strides().unwrap_or_default();
    let is_same = axes.len() == window_sizes.len()
        && strides.len() == window_sizes.len()
        && (0..axes.len()).all(|at| equals_same(axes[at].0, axes[at].1, window_sizes[at], strides[at]) == Some(true));
    ensure(is_same, "SAME may pad it in another way")?;
    // Where the windows end two or more short of the input, the 3-D kernels shift them by a negative padding.
    let ends_short = |at: usize| axes[at].0.is_some_and(|size| (size - 1) % strides[at] > window_sizes[at]);
    ensure(axes.len() < 5 || !(0..axes.len()).any(ends_short), "SAME would shift its windows")?;
    // tf2onnx leaves the padding of unknown sizes to ONNX Runtime, which cannot compute it for a dilated window.
    let is_portable = !node.is_dilated() || axes[1..].iter().all(|(size, _)| size.is_some());
    let is_for_tensorflow = graph.context().target().is_some_and(|target| target.is_tensorflow());
    ensure(is_portable || is_for_tensorflow, "tf2onnx needs known sizes to pad a dilated convolution")?;
    check_zeros_have_no_effect(graph, root, source)?;

    let mut patch = Patch::new();
    let data = expansion.map_or(source.into(), |expansion| patch.add_like("view", &graph[expansion], source));
    let inputs = std::iter::once(data).chain(node.inputs()[1..].iter().map(|&input| input.into()));
    Ok(patch.replace_root(node.operation().clone().with("padding", "SAME"), inputs))
}

/// How many elements the window spans on each axis of the input.
fn window_sizes(graph: &Editor, id: NodeId) -> Option<Vec<i64>> {
    let (node, format) = (&graph[id], graph[id].text("data_format")?);
    let channel = format.find('C').filter(|_| format.len() <= 5)?;
    let Some(&filter) = node.inputs().get(1) else {
        return node.ints("ksize").filter(|sizes| sizes.get(channel) == Some(&1)).map(<[i64]>::to_vec);
    };
    let (mut sizes, dilations) = (graph.fact(filter).dims()?.iter(), node.dilations()?);
    // Some depthwise kernels obey dilations and others ignore them.
    if node.op() == Op::DepthwiseConv2dNative && node.is_dilated() {
        return None;
    }
    let window = |(axis, &dilation): (usize, &i64)| match axis == 0 || axis == channel {
        true => Some(1),
        false => (sizes.next()?.known()? - 1).checked_mul(dilation)?.checked_add(1),
    };
    dilations.iter().enumerate().map(window).collect()
}

/// Whether this padding results in the same first window, and as many windows, as `SAME`.
fn equals_same(size: Option<i64>, [before, after]: [i64; 2], window: i64, stride: i64) -> Option<bool> {
    // With a stride of 1, every size is padded equally.
    let size = size.or((stride == 1).then_some(1))?;
    let [size, before, after, window, stride] = [size, before, after, window, stride].map(i128::from);
    if size < 1 || window < 1 || stride < 1 || after < 0 {
        return None;
    }
    let (last_start, room) = ((size - 1) / stride * stride, size + before + after - window);
    Some(before == (last_start + window - size).max(0) / 2 && room >= 0 && room / stride * stride == last_start)
}

/// Kernels may skip their own padding, so the zeros must have made no difference.
fn check_zeros_have_no_effect(graph: &Editor, root: NodeId, source: Value) -> Result<(), Miss> {
    let is_fast = graph.allows(Numerics::Fast);
    if let Some(&filter) = graph[root].inputs().get(1) {
        return ensure(
            is_fast || weights::are_finite(graph, filter),
            "a weight may be NaN or infinite, so zero padding matters",
        );
    }
    // For a window of only NaN, the result is the padded zero, or without it the lowest float.
    let is_rectified = is_fast && graph.producer(source, &[Op::Relu, Op::Relu6]).is_ok();
    ensure(is_rectified || matches!(graph.dtype(source)?, DType::U8 | DType::U16), "a zero may be a window's maximum")
}
