//! An Einsum that is a dense layer: it multiplies its input's last axes by one matrix.

use grapline_ir::{DType, Graph, NodeId, Op, Tensor};

use crate::builder::{Builder, compute, constant_of, float, reshape};

/// For an equation such as `abc,cde->abde`: the weights' axes with the summed ones first, and how many those are.
pub(crate) fn order(equation: &str) -> Option<(Vec<i32>, usize)> {
    let (terms, output) = equation.split_once("->")?;
    let (input, weights) = terms.split_once(',')?;
    let (batch, summed) = input.split_at(input.find(|label| weights.contains(label))?);
    let labels = format!("{summed}{}", output.strip_prefix(batch)?);
    let all = format!("{}{labels}", batch.replacen("...", "", 1));
    let are_distinct = all.chars().all(|label| label.is_ascii_alphabetic() && all.matches(label).count() == 1);
    let order = labels.chars().map(|label| Some(weights.find(label)? as i32)).collect::<Option<Vec<_>>>()?;
    (are_distinct && order.len() == weights.len()).then_some((order, summed.len()))
}

/// Replaces such an Einsum with a MatMul, which is returned. In a narrow type, only a MatMul sums in `float32`.
pub(crate) fn to_matmul(graph: &mut Graph, root: NodeId, weight_shape: &[usize]) -> Option<NodeId> {
    let (order, summed) = order(graph[root].text("equation")?)?;
    let &[input, weights] = graph[root].inputs() else { return None };
    let sizes = Vec::from_iter(order.iter().map(|&axis| weight_shape[axis as usize] as i64));
    let matrix = [&sizes[..summed], &sizes[summed..]].map(|sizes| sizes.iter().product::<i64>());
    let (transpose, order) = (float(Op::Transpose).with("Tperm", DType::I32), Tensor::vector(order));
    let stored = constant_of(graph, weights).and_then(|it| compute(&transpose, &[it, order.clone()]));
    let mut builder = Builder { graph, root };
    let weights = match stored.and_then(|it| it.reshaped(&matrix.map(|size| size as usize)).ok()) {
        Some(stored) => builder.constant_for(weights.node, "matrix", stored),
        None => {
            let order = builder.constant("perm", order);
            let transposed = builder.add("transposed", transpose, &[weights, order]);
            builder.reshape("matrix", DType::F32, transposed, &matrix)
        }
    };
    let rows = builder.reshape("rows", DType::F32, input, &[-1, matrix[0]]);
    let product = builder.add("product", float(Op::MatMul), &[rows, weights]);
    let shape = builder.shape_ending_in((input, DType::F32), summed, &sizes[summed..]);
    builder.finish(reshape(DType::F32), &[product, shape]);
    Some(product.node)
}

#[cfg(test)]
mod tests {
    use super::order;

    #[test]
    fn an_einsum_is_a_dense_layer_if_it_sums_over_its_last_axes() {
        assert_eq!(order("abc,cde->abde"), Some((vec![0, 1, 2], 1)));
        assert_eq!(order("abcd,edc->abe"), Some((vec![2, 1, 0], 2)));
        assert_eq!(order("...c,dc->...d"), Some((vec![1, 0], 1)));
        for other in ["abc,bd->adc", "abc,cd->bad", "abc,acd->abd", "aac,cd->aad", "ac,cd->a", "ac,c...->a..."] {
            assert_eq!(order(other), None, "{other}");
        }
    }
}
