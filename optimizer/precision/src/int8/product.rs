//! The nodes of a quantized product or convolution.

use grapline_ir::{DType, Graph, NodeId, Op, Operation, Tensor, Value};
use rustc_hash::FxHashMap;

use super::{
    activations::{InputRange, SYMMETRIC},
    form::{Kind, Window},
    kernel,
    weights::Filter,
};
use crate::builder::{Builder, cast, float, reshape};

/// Keeps the scale of a row of zeros from being 0.
const MIN_SCALE: f32 = 1e-30;

/// An input as `uint8`, and the value of one level in each row or image.
#[derive(Clone, Copy)]
struct Levels {
    levels: Value,
    scale: Value,
}

/// A product's node, what it computes, and its weights.
pub(super) struct Product<'a> {
    pub root: NodeId,
    pub kind: &'a Kind,
    pub filter: &'a Filter,
}

/// What several layers of one graph need.
#[derive(Default)]
pub(super) struct Shared {
    /// By the input and the length of its rows, which is 0 for images.
    inputs: FxHashMap<(Value, usize), Levels>,
    /// By the addresses of the filters that are joined.
    filters: FxHashMap<Vec<*const Filter>, Weights>,
    ranges: Option<[Value; 4]>,
}

/// The constants of a [`Filter`].
#[derive(Clone, Copy)]
struct Weights {
    levels: Value,
    bias: Value,
    scales: Value,
    offset: Option<Value>,
}

impl Shared {
    /// The kernel's inputs after the first, and all the constants of the joined filters.
    fn constants(&mut self, builder: &mut Builder, filters: &[&Filter]) -> (Vec<Value>, Weights) {
        let original = builder.graph[builder.root].inputs()[1].node;
        let weights =
            *self.filters.entry(filters.iter().copied().map(std::ptr::from_ref).collect()).or_insert_with(|| {
                let filter = Filter::join(filters);
                Weights {
                    levels: builder.constant_for(original, "weights", filter.levels),
                    bias: builder.constant("zero_point_bias", filter.bias),
                    scales: builder.constant("weight_scales", filter.scales),
                    offset: filter.offset.map(|offset| builder.constant("offset", offset)),
                }
            });
        // In these ranges, one level is worth 1.
        let bounds = [("min_input", 0.0), ("max_input", 255.0), ("min_filter", -127.0), ("max_filter", 127f32)];
        let ranges =
            self.ranges.get_or_insert_with(|| bounds.map(|(role, it)| builder.constant(role, Tensor::scalar(it))));
        ([weights.levels, weights.bias].into_iter().chain(*ranges).collect(), weights)
    }
}

/// Rewrites a convolution, or the matrix products of one input. These become one, since the kernel's call is costly.
pub(super) fn rewrite(graph: &mut Graph, products: &[Product], range: &InputRange, shared: &mut Shared) {
    let (first, filters) = (&products[0], Vec::from_iter(products.iter().map(|product| product.filter)));
    let (input, width) = (graph[first.root].inputs()[0], first.filter.levels.shape()[2]);
    let mut builder = Builder { graph, root: first.root };
    let (constants, weights) = shared.constants(&mut builder, &filters);
    let outputs = Vec::from_iter(filters.iter().map(|filter| filter.scales.count() as i64));
    let is_matrix = match first.kind {
        Kind::Rows { is_matmul, .. } => *is_matmul,
        Kind::Convolution(window) => {
            let images =
                *shared.inputs.entry((input, 0)).or_insert_with(|| quantized(&mut builder, input, &[1, 2, 3], range));
            let sums =
                convolved_images(&mut builder, window, images.levels, (&constants, outputs[0]), range.zero_point);
            let widened = builder.add("widened", cast(DType::I32, DType::F32), &[sums]);
            let scales = builder.add("scales", float(Op::Mul), &[images.scale, weights.scales]);
            return builder.finish(float(Op::Mul), &[widened, scales]);
        }
        Kind::Lookup { .. } => unreachable!("a lookup has no filter"),
    };
    let rows = *shared.inputs.entry((input, width)).or_insert_with(|| {
        let matrix = if is_matrix { input } else { builder.reshape("rows", DType::F32, input, &[-1, width as i64]) };
        let Levels { levels, scale } = quantized(&mut builder, matrix, &[1], range);
        // As one image, the rows share each load of the weights.
        let image = builder.reshape("image", DType::U8, levels, &[1, 1, -1, width as i64]);
        Levels { levels: as_quint8(&mut builder, image), scale }
    });
    let sums = convolved(&mut builder, kernel(), rows.levels, &constants);
    let sums = builder.reshape("matrix", DType::I32, sums, &[-1, outputs.iter().sum()]);
    let widened = builder.add("widened", cast(DType::I32, DType::F32), &[sums]);
    let by_column = builder.add("by_column", float(Op::Mul), &[widened, weights.scales]);
    let (mut last, mut operands) = (Op::Mul, [by_column, rows.scale]);
    if let Some(offset) = weights.offset {
        (last, operands) = (Op::BiasAdd, [builder.add("by_row", float(last), &operands), offset]);
    }
    if is_matrix && products.len() == 1 {
        return builder.finish(float(last), &operands);
    }
    let mut result = builder.add("product", float(last), &operands);
    if products.len() > 1 {
        let inputs = [result, builder.ints("widths", &outputs), builder.constant("split_axis", Tensor::scalar(1i32))];
        let split = float(Op::SplitV).with("Tlen", DType::I32).with("num_split", products.len() as i64);
        result = builder.add("split", split, &inputs);
    }
    for (port, product) in products.iter().enumerate() {
        let (mut builder, part) = (Builder { graph, root: product.root }, result.node.output(port));
        if let Kind::Rows { summed, sizes, is_matmul: false } = product.kind {
            let shape = builder.shape_ending_in((input, DType::F32), *summed, sizes);
            builder.finish(reshape(DType::F32), &[part, shape]);
        } else {
            builder.finish(float(Op::Identity), &[part]);
        }
    }
}

/// Scales each slice over `axes` so that it just fits in `uint8`. A NaN or an infinity makes its scale one too.
fn quantized(builder: &mut Builder, mut tensor: Value, axes: &[i64], range: &InputRange) -> Levels {
    if let Some(center) = &range.center {
        let negated = builder.constant("center", Tensor::vector(center.iter().map(|mean| -mean).collect()));
        tensor = builder.add("centered", float(Op::BiasAdd), &[tensor, negated]);
    }
    if let Some(divisors) = &range.smoothing {
        let factors = builder.constant("smoothing", Tensor::vector(divisors.iter().map(|it| it.recip()).collect()));
        tensor = builder.add("smoothed", float(Op::Mul), &[tensor, factors]);
    }
    let (axes, zero) = (builder.ints("axes", axes), f32::from(range.zero_point));
    let step = |builder: &mut Builder, role: &str, op: Op, source: Value, level: f32| {
        let extreme = builder.add(role, float(op).with("Tidx", DType::I32).with("keep_dims", true), &[source, axes]);
        builder.with_number(&format!("{role}/step"), Op::Mul, extreme, level.recip())
    };
    let scale = match range.zero_point {
        0 => step(builder, "max", Op::Max, tensor, 255.0),
        SYMMETRIC => {
            let magnitudes = builder.add("abs", float(Op::Abs), &[tensor]);
            step(builder, "max", Op::Max, magnitudes, 127.0)
        }
        _ => {
            let steps =
                [step(builder, "max", Op::Max, tensor, 255.0 - zero), step(builder, "min", Op::Min, tensor, -zero)];
            builder.add("step", float(Op::Maximum), &steps)
        }
    };
    let scale = builder.with_number("scale", Op::AddV2, scale, MIN_SCALE);
    let scaled = builder.add("scaled", float(Op::RealDiv), &[tensor, scale]);
    // The Cast truncates.
    let shifted = builder.with_number("shifted", Op::AddV2, scaled, zero + 0.5);
    Levels { levels: builder.add("levels", cast(DType::F32, DType::U8), &[shifted]), scale }
}

fn bitcast(from: DType, to: DType) -> Operation {
    Operation::new(Op::Bitcast).with("T", from).with("type", to)
}

fn as_quint8(builder: &mut Builder, levels: Value) -> Value {
    builder.add("quint8", bitcast(DType::U8, DType::QU8), &[levels])
}

/// The sums, as `int32`.
fn convolved(builder: &mut Builder, kernel: Operation, levels: Value, constants: &[Value]) -> Value {
    let sums = builder.add("int8", kernel, &[&[levels], constants].concat());
    builder.add("sums", bitcast(DType::QI32, DType::I32), &[sums])
}

fn convolved_images(
    builder: &mut Builder,
    window: &Window,
    mut levels: Value,
    (constants, outputs): (&[Value], i64),
    zero_point: u8,
) -> Value {
    if let Some(paddings) = window.paddings.as_ref().filter(|all| all.iter().any(|&size| size != 0)) {
        let paddings = Tensor::new(&[4, 2], paddings.iter().map(|&size| size as i32).collect());
        let inputs = [
            levels,
            builder.constant("paddings", paddings),
            builder.constant("zero_point", Tensor::scalar(zero_point)),
        ];
        levels = builder.add(
            "padded",
            Operation::new(Op::PadV2).with("T", DType::U8).with("Tpaddings", DType::I32),
            &inputs,
        );
    }
    let padding = if window.paddings.is_some() { "VALID" } else { "SAME" };
    let levels = as_quint8(builder, levels);
    let sums = convolved(
        builder,
        kernel().with("strides", window.strides.clone()).with("padding", padding),
        levels,
        constants,
    );
    // For an empty batch, the kernel returns the shape of its input.
    let shape = match window.sizes {
        Some([height, width]) => builder.ints("result_shape", &[-1, height, width, outputs]),
        None => builder.shape_ending_in((sums, DType::I32), 1, &[outputs]),
    };
    builder.add("images", reshape(DType::I32), &[sums, shape])
}
