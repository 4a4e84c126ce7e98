use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "transposed-einsum",
    summary: "Folds a Transpose before or after an Einsum into its equation. TensorFlow may then sum in another order.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Ops(&[Op::Einsum, Op::Transpose]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    if graph[root].op() == Op::Transpose {
        let einsum = graph.sole_producer(graph[root].inputs()[0], &[Op::Einsum])?;
        let mut terms = terms_of(graph, einsum)?;
        let output = terms.last_mut().expect("an equation has an output");
        let order = order_for(graph, root, output)?;
        *output = order.iter().map(|&axis| output[axis]).collect();
        return Ok(with_terms(graph, einsum, &terms, graph[einsum].inputs()));
    }
    let mut operands = graph[root].inputs().to_vec();
    let is_transposed = |&operand: &Value| graph.sole_producer(operand, &[Op::Transpose]).is_ok();
    let index = operands.iter().position(is_transposed).or_miss("no operand is a Transpose that only it reads")?;
    let (mut terms, transpose) = (terms_of(graph, root)?, operands[index].node);
    let labels = terms[index].clone();
    for (&axis, label) in order_for(graph, transpose, &labels)?.iter().zip(labels.iter()) {
        terms[index][axis] = *label;
    }
    operands[index] = graph[transpose].inputs()[0];
    Ok(with_terms(graph, root, &terms, &operands))
}

/// The labels of each operand, and last those of the output.
fn terms_of(graph: &Editor, einsum: NodeId) -> Result<Vec<Vec<char>>, Miss> {
    let is_wide = matches!(graph.dtype(einsum.into())?, DType::F32 | DType::F64);
    ensure(is_wide, "in its dtype, another order of summation could change the result too much")?;
    let (inputs, output) =
        graph[einsum].text("equation").and_then(|it| it.split_once("->")).or_miss("it has no equation")?;
    let terms: Vec<Vec<_>> = inputs.split(',').chain([output]).map(|term| term.chars().collect()).collect();
    let names_every_axis =
        terms.len() == graph[einsum].inputs().len() + 1 && terms.iter().flatten().all(char::is_ascii_alphabetic);
    ensure(names_every_axis, "its equation does not name every axis")?;
    Ok(terms)
}

fn order_for(graph: &Editor, transpose: NodeId, labels: &[char]) -> Result<Vec<usize>, Miss> {
    let order = perm::of_transpose(graph, transpose)?;
    ensure(order.len() == labels.len(), "the Transpose does not fit the equation")?;
    Ok(order.to_vec())
}

fn with_terms(graph: &Editor, einsum: NodeId, terms: &[Vec<char>], operands: &[Value]) -> Patch {
    let mut words: Vec<String> = terms.iter().map(|term| term.iter().collect()).collect();
    let output = words.pop().unwrap_or_default();
    let equation = format!("{}->{output}", words.join(","));
    Patch::new()
        .replace_root(graph[einsum].operation().clone().with("equation", equation.as_str()), operands.iter().copied())
}
