//! Reads each kind of layer as a convolution, and decides whether `int8` would be faster.

use grapline_ir::{DType, Graph, Node, NodeId, Op, Tensor, Value};
use grapline_shapes::Shapes;

use crate::{
    builder::{compute, constant_of, float},
    einsum,
    layer::is_lookup,
};

/// With fewer weights, the dozen ops that scale a product cost more than it saves.
const MIN_PRODUCT_WEIGHTS: usize = 1 << 17;
/// Scaling one element of the input or the output costs about as much as `int8` saves on this many multiplications.
const COST_OF_SCALING: usize = 128;
const MIN_TABLE_WEIGHTS: usize = 1 << 16;
/// More terms could overflow the sum's 32 bits.
const MAX_TERMS: usize = 1 << 17;
const NO_FASTER: &str = "int8 would not be faster at its size";

#[derive(Clone)]
pub(crate) struct Form {
    pub kind: Kind,
    /// A table, or else a filter: height, width, inputs and outputs.
    pub weights: Tensor,
}

#[derive(Clone)]
pub(crate) enum Kind {
    /// A product that replaces the last `summed` axes of its input with axes of these `sizes`.
    Rows {
        summed: usize,
        sizes: Vec<i64>,
        is_matmul: bool,
    },
    Convolution(Window),
    Lookup {
        axis: usize,
    },
}

#[derive(Clone)]
pub(crate) struct Window {
    pub strides: Vec<i64>,
    /// Before and after each of the four axes, or `None` for the kernel's own `SAME` padding.
    pub paddings: Option<Vec<i64>>,
    pub is_nonnegative: bool,
    /// The height and width of the result.
    pub sizes: Option<[i64; 2]>,
}

type Checked<T> = Result<T, &'static str>;

fn ensure(holds: bool, refusal: &'static str) -> Checked<()> {
    if holds { Ok(()) } else { Err(refusal) }
}

impl Form {
    pub fn of(graph: &Graph, shapes: &Shapes, id: NodeId, weights: Tensor) -> Checked<Self> {
        let form = match graph[id].op() {
            op if is_lookup(op) => Self::of_lookup(graph, &graph[id], weights),
            Op::Conv2D | Op::_FusedConv2D => Self::of_convolution(graph, shapes, id, weights),
            _ => Self::of_product(&graph[id], weights),
        }?;
        let is_finite = form.weights.elements::<f32>().is_some_and(|all| all.iter().all(|value| value.is_finite()));
        ensure(is_finite, "its weights are not finite").map(|()| form)
    }

    /// That of a table's entries.
    pub fn axis(&self) -> Option<usize> {
        if let Kind::Lookup { axis } = self.kind { Some(axis) } else { None }
    }

    fn of_lookup(graph: &Graph, node: &Node, weights: Tensor) -> Checked<Self> {
        let axis = match node.inputs().get(2) {
            Some(&axis) => constant_of(graph, axis).and_then(|it| it.to_ints()?.first().copied()),
            None => Some(0),
        };
        let is_plain = weights.rank() == 2 && node.int("batch_dims").is_none_or(|count| count == 0);
        let axis = axis.filter(|axis| is_plain && (-2..2).contains(axis)).ok_or("it is not a lookup in a matrix")?;
        let axis = axis.rem_euclid(2) as usize;
        ensure(weights.count() >= MIN_TABLE_WEIGHTS && weights.shape()[1 - axis] >= 16, "its table is small")?;
        let has_fractions = weights.elements::<f32>().is_some_and(|all| all.iter().any(|value| value.fract() != 0.0));
        ensure(has_fractions, "its table holds whole numbers, which may be ids")?;
        Ok(Self { kind: Kind::Lookup { axis }, weights })
    }

    fn of_product(node: &Node, weights: Tensor) -> Checked<Self> {
        let (order, summed) = match (node.op(), node.transposes()) {
            (Op::Einsum, _) => node.text("equation").and_then(einsum::order),
            (_, Some([false, is_transposed])) => Some((if is_transposed { vec![1, 0] } else { vec![0, 1] }, 1)),
            _ => None,
        }
        .filter(|(order, _)| order.len() == weights.rank())
        .ok_or("it does not multiply its input's last axes by one matrix")?;
        let sizes = Vec::from_iter(order.iter().map(|&axis| weights.shape()[axis as usize]));
        let [inputs, outputs] = [&sizes[..summed], &sizes[summed..]].map(|sizes| sizes.iter().product::<usize>());
        ensure(weights.count() >= MIN_PRODUCT_WEIGHTS.max(COST_OF_SCALING / 2 * (inputs + outputs)), NO_FASTER)?;
        ensure(inputs <= MAX_TERMS, "its sums could overflow")?;
        let transpose = float(Op::Transpose).with("Tperm", DType::I32);
        let ordered =
            if order.is_sorted() { Some(weights) } else { compute(&transpose, &[weights, Tensor::vector(order)]) };
        let weights =
            ordered.and_then(|it| it.reshaped(&[1, 1, inputs, outputs]).ok()).ok_or("its weights are damaged")?;
        let (sizes, is_matmul) = (
            sizes[summed..].iter().map(|&size| size as i64).collect(),
            matches!(node.op(), Op::MatMul | Op::_FusedMatMul),
        );
        Ok(Self { kind: Kind::Rows { summed, sizes, is_matmul }, weights })
    }

    fn of_convolution(graph: &Graph, shapes: &Shapes, id: NodeId, weights: Tensor) -> Checked<Self> {
        let (node, input) = (&graph[id], graph[id].inputs()[0]);
        let size_of = |value: Value, axis: usize| shapes.of(value).dims()?.get(axis)?.known();
        let (&[height, width, inputs, outputs], Some(&[1, down, across, 1])) = (weights.shape(), node.strides()) else {
            return Err("its filter or its strides are not valid");
        };
        ensure(down > 0 && across > 0, "its filter or its strides are not valid")?;
        ensure(node.is_channels_last() && !node.is_dilated(), "it is dilated, or has its channels first")?;
        ensure(size_of(input, 3) == Some(inputs as i64), "it may have groups")?;
        let scaled = inputs.saturating_mul(down.saturating_mul(across) as usize).saturating_add(outputs);
        ensure(weights.count() / COST_OF_SCALING >= scaled && inputs >= 16, NO_FASTER)?;
        ensure(height * width * inputs <= MAX_TERMS, "its sums could overflow")?;

        let is_nonnegative = is_nonnegative(graph, input, 8);
        let same = |axis: usize, taps: usize, stride: i64| {
            let remainder = if stride == 1 || taps == 1 { 0 } else { (size_of(input, axis)? - 1).rem_euclid(stride) };
            let total = (taps as i64 - 1 - remainder).max(0);
            Some([total / 2, total - total / 2])
        };
        let paddings = match node.text("padding") {
            Some("VALID") => Some(vec![0; 8]),
            // The kernel pads with the level 0, which stands for 0 only where no value is negative.
            Some("SAME") if is_nonnegative => None,
            Some("SAME") => {
                let both = same(1, height, down).zip(same(2, width, across));
                let (rows, columns) = both.ok_or("its padding depends on a size that is not known")?;
                Some([[0; 2], rows, columns, [0; 2]].concat())
            }
            _ => Some(
                node.ints("explicit_paddings").filter(|it| it.len() == 8).ok_or("its padding is not valid")?.to_vec(),
            ),
        };
        let sizes = size_of(id.into(), 1).zip(size_of(id.into(), 2)).map(<[i64; 2]>::from);
        let window = Window { strides: vec![1, down, across, 1], paddings, is_nonnegative, sizes };
        Ok(Self { kind: Kind::Convolution(window), weights })
    }
}

fn is_nonnegative(graph: &Graph, value: Value, depth: usize) -> bool {
    let node = &graph[value.node];
    let holds_for = |inputs: &[Value]| depth > 0 && inputs.iter().all(|&input| is_nonnegative(graph, input, depth / 2));
    match node.op() {
        _ if node.is_fed() || !node.matches_signature() => false,
        Op::Relu | Op::Relu6 => true,
        Op::_FusedConv2D => matches!(crate::unfuse::parts(node), Some((_, Some(Op::Relu | Op::Relu6)))),
        Op::Identity | Op::MaxPool | Op::AvgPool | Op::Pad => holds_for(&node.inputs()[..1]),
        Op::ConcatV2 => node.inputs().len() <= 9 && holds_for(&node.inputs()[..node.inputs().len() - 1]),
        _ => false,
    }
}
