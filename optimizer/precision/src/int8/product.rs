//! The nodes of a quantized product or convolution.

use grapline_ir::{DType, Op, Operation, Tensor, Value};
use rustc_hash::FxHashMap;

use super::{
    activations::{InputRange, SYMMETRIC},
    form::{Kind, Window},
    kernel,
    lookup::SharedTables,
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

/// What several layers of one graph need.
#[derive(Default)]
pub(crate) struct Shared {
    /// By the input and the length of its rows, which is 0 for images.
    inputs: FxHashMap<(Value, usize), Levels>,
    /// By the filter's address: the kernel's constant inputs, and the weights' scales.
    filters: FxHashMap<*const Filter, [Value; 3]>,
    ranges: Option<[Value; 4]>,
    pub(super) tables: SharedTables,
}

impl Shared {
    /// The kernel's inputs after the first, and the weights' scales.
    fn constants(&mut self, builder: &mut Builder, filter: &Filter) -> (Vec<Value>, Value) {
        let original = builder.graph[builder.root].inputs()[1].node;
        let [weights, bias, scales] = *self.filters.entry(filter).or_insert_with(|| {
            let weights = builder.constant_for(original, "weights", filter.levels.clone());
            let bias = builder.constant("zero_point_bias", filter.bias.clone());
            [weights, bias, builder.constant("weight_scales", filter.scales.clone())]
        });
        // In these ranges, one level is worth 1.
        let bounds = [("min_input", 0.0), ("max_input", 255.0), ("min_filter", -127.0), ("max_filter", 127f32)];
        let ranges =
            self.ranges.get_or_insert_with(|| bounds.map(|(role, it)| builder.constant(role, Tensor::scalar(it))));
        ([weights, bias].into_iter().chain(*ranges).collect(), scales)
    }
}

pub(super) fn rewrite(mut builder: Builder, kind: &Kind, filter: &Filter, range: &InputRange, shared: &mut Shared) {
    let input = builder.graph[builder.root].inputs()[0];
    let [width, outputs] = [2, 3].map(|axis| filter.levels.shape()[axis]);
    let (constants, scales) = shared.constants(&mut builder, filter);
    match kind {
        Kind::Rows { summed, sizes, is_matmul } => {
            let rows = *shared.inputs.entry((input, width)).or_insert_with(|| {
                let matrix =
                    if *is_matmul { input } else { builder.reshape("rows", DType::F32, input, &[-1, width as i64]) };
                let Levels { levels, scale } = quantized(&mut builder, matrix, &[1], range);
                // As one image, the rows share each load of the weights.
                let image = builder.reshape("image", DType::U8, levels, &[1, 1, -1, width as i64]);
                Levels { levels: as_quint8(&mut builder, image), scale }
            });
            let sums = convolved(&mut builder, kernel(), rows.levels, &constants);
            let sums = builder.reshape("matrix", DType::I32, sums, &[-1, outputs as i64]);
            let widened = builder.add("widened", cast(DType::I32, DType::F32), &[sums]);
            let by_column = builder.add("by_column", float(Op::Mul), &[widened, scales]);
            let (mut last, mut operands) = (Op::Mul, [by_column, rows.scale]);
            if let Some(offset) = &filter.offset {
                operands = [builder.add("by_row", float(last), &operands), builder.constant("offset", offset.clone())];
                last = Op::BiasAdd;
            }
            if *is_matmul {
                return builder.finish(float(last), &operands);
            }
            let product = builder.add("product", float(last), &operands);
            let shape = builder.shape_ending_in((input, DType::F32), *summed, sizes);
            builder.finish(reshape(DType::F32), &[product, shape]);
        }
        Kind::Convolution(window) => {
            let images =
                *shared.inputs.entry((input, 0)).or_insert_with(|| quantized(&mut builder, input, &[1, 2, 3], range));
            let sums = convolved_images(&mut builder, window, images.levels, (&constants, outputs), range.zero_point);
            let widened = builder.add("widened", cast(DType::I32, DType::F32), &[sums]);
            let scales = builder.add("scales", float(Op::Mul), &[images.scale, scales]);
            builder.finish(float(Op::Mul), &[widened, scales]);
        }
        Kind::Lookup { .. } => unreachable!("a lookup has no filter"),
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
    (constants, outputs): (&[Value], usize),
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
    let (levels, outputs) = (as_quint8(builder, levels), outputs as i64);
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
