//! Builds matrix products of tensors of any rank, and says which forms of them are slow.

use crate::prelude::*;

/// With fewer elements in its weights, a product costs about as much as any other op.
pub(crate) const MIN_WEIGHTS: usize = 4096;

/// Whether the product's dtype is one in which the order of summation matters little.
pub(crate) fn check_dtype(graph: &Editor, product: NodeId) -> Result<DType, Miss> {
    let dtype = graph.dtype(product.into())?;
    let is_uniform = graph[product].inputs().iter().all(|&input| graph.dtype_of(input) == Some(dtype));
    ensure(matches!(dtype, DType::F32 | DType::F64) && is_uniform, "its dtype is not float32 or float64")?;
    Ok(dtype)
}

/// The rows and columns of a matrix that is large enough for its product's form to matter.
pub(crate) fn large_matrix(graph: &Editor, weights: Value) -> Result<[usize; 2], Miss> {
    let sizes = graph.fact(weights).known_shape().and_then(|sizes| <[usize; 2]>::try_from(&sizes[..]).ok());
    let is_large = |[rows, columns]: &[usize; 2]| rows.saturating_mul(*columns) >= MIN_WEIGHTS;
    sizes.filter(is_large).or_miss("its weights are small, or of an unknown shape")
}

/// The size of the last axis.
pub(crate) fn width_of(graph: &Editor, tensor: Value) -> Result<usize, Miss> {
    let width = graph.dims(tensor)?.last().and_then(|size| usize::try_from(size.known()?).ok());
    width.filter(|&width| width > 0).or_miss("the length of its rows is not known")
}

pub(crate) fn matmul(dtype: DType) -> Operation {
    Operation::new(Op::MatMul).with("T", dtype)
}

/// Reshapes a tensor, whose last axis has this positive size, to a matrix.
pub(crate) fn flatten(patch: &mut Patch, dtype: DType, tensor: Operand, width: usize) -> Result<Operand, Miss> {
    let shape = patch.constant("rows_shape", constants::int_vector(&[-1, width as i64])?);
    Ok(patch.add("rows", ops::reshape(dtype), [tensor, shape]))
}

pub(crate) fn shape_of(patch: &mut Patch, dtype: DType, tensor: Operand) -> Operand {
    patch.add("shape", Operation::new(Op::Shape).with("T", dtype).with("out_type", DType::I32), [tensor])
}

/// Reshapes a matrix of this width to `shape`, an `int32` vector whose last size is ignored.
pub(crate) fn unflatten(
    patch: &mut Patch,
    dtype: DType,
    [matrix, shape]: [Operand; 2],
    width: usize,
) -> Result<Operand, Miss> {
    let mut bounds = vec![shape];
    for (role, bound) in [("begin", 0), ("end", -1), ("strides", 1)] {
        bounds.push(patch.constant(role, constants::int_vector(&[bound])?));
    }
    let batch = patch.add("batch", ops::strided_slice(DType::I32), bounds);
    let width = patch.constant("width", constants::int_vector(&[width as i64])?);
    let axis = patch.constant("axis", Tensor::scalar(0i32));
    let concat = Operation::new(Op::ConcatV2).with("T", DType::I32).with("N", 2).with("Tidx", DType::I32);
    let shape = patch.add("result_shape", concat, [batch, width, axis]);
    Ok(patch.add("reshaped", ops::reshape(dtype), [matrix, shape]))
}

/// Multiplies the last axis of `tensor` by the weights, in one `matmul`. `sizes` are that axis's, before and after.
pub(crate) fn project(
    patch: &mut Patch,
    (matmul, dtype): (Operation, DType),
    [tensor, weights]: [Operand; 2],
    sizes: [usize; 2],
) -> Result<Operand, Miss> {
    let rows = flatten(patch, dtype, tensor, sizes[0])?;
    let product = patch.add("product", matmul, [rows, weights]);
    let shape = shape_of(patch, dtype, tensor);
    unflatten(patch, dtype, [product, shape], sizes[1])
}
