//! A size such as the batch's is measured again and again, on tensor after tensor. This sends every measurement back
//! to the first `Shape` on its way, after which equal ones are duplicates.
//!
//! Only a `Shape` of a tensor that the node depends on will do: any other might need an input that is not fed.

use grapline_optimizer::shapes::Dim;
use smallvec::SmallVec;

use crate::{constants, prelude::*};

pub(super) const RULE: Rule = Rule {
    name: "first-shape",
    summary: "Takes a size from the first Shape op that has it, so that equal sizes are computed once.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

/// The `Shape` nodes that come first, for each symbol in a node's shapes and values.
type Sources = SmallVec<[(Dim, NodeId); 2]>;

fn run(graph: &mut Editor, rule: &Rule) {
    if graph.nodes().filter(|(_, node)| node.op() == Op::Shape).nth(1).is_none() {
        return;
    }
    let order = graph.order();
    let sources = find_sources(graph, &order);
    // From the end, so that a Shape has no readers left by the time its own turn would come.
    for &id in order.iter().rev().filter(|id| !sources[id.index()].is_empty()) {
        if !graph[id].is_removed() && graph.fact(id.into()).elements().is_some() {
            _ = graph.attempt(rule, id, |graph| graph.apply(id, propose(graph, id, &sources[id.index()])?));
        }
    }
}

fn find_sources(graph: &Editor, order: &[NodeId]) -> Vec<Sources> {
    let mut position = vec![0; graph.id_bound()];
    order.iter().enumerate().for_each(|(place, id)| position[id.index()] = place);
    let mut sources = vec![Sources::new(); graph.id_bound()];
    for &id in order.iter().filter(|&&id| graph.is_inert(id)) {
        let (node, mut own) = (&graph[id], Sources::new());
        let mut offer = |(symbol, shape): (Dim, NodeId)| match own.iter_mut().find(|(known, _)| *known == symbol) {
            Some((_, first)) if position[shape.index()] < position[first.index()] => *first = shape,
            Some(_) => {}
            None => own.push((symbol, shape)),
        };
        let facts = (0..node.output_count().unwrap_or(0)).map(|port| graph.fact(id.output(port)));
        let has = |symbol: &Dim| {
            facts
                .clone()
                .flat_map(|fact| fact.dims().into_iter().chain(fact.elements()))
                .any(|dims| dims.contains(symbol))
        };
        let inherited = node.inputs().iter().filter(|_| !node.is_fed()).flat_map(|input| &sources[input.node.index()]);
        inherited.filter(|(symbol, _)| has(symbol)).copied().for_each(&mut offer);
        for shape in node.uses().iter().map(|used| used.node).filter(|&reader| is_free_shape(graph, reader)) {
            for &symbol in graph.fact(shape.into()).elements().unwrap_or_default() {
                if symbol.known().is_none() && !own.iter().any(|(known, _)| *known == symbol) {
                    own.push((symbol, shape));
                }
            }
        }
        sources[id.index()] = own;
    }
    sources
}

fn is_free_shape(graph: &Editor, id: NodeId) -> bool {
    graph[id].op() == Op::Shape && graph.is_plain(id) && graph.is_inert(id) && graph[id].controls().len() == 0
}

fn propose(graph: &Editor, root: NodeId, sources: &Sources) -> Result<Patch, Miss> {
    let (fact, dtype) = (graph.fact(root.into()), graph.dtype(root.into())?);
    let (wanted, rank) = (fact.elements().or_miss("nothing is known of its value")?, graph.dims(root.into())?.len());
    ensure(rank <= 1 && graph[root].output_count() == Some(1), "it is not one size or one list of sizes")?;
    let first_symbol = wanted.iter().find(|size| size.known().is_none());
    let &(_, shape) =
        sources.iter().find(|(symbol, _)| Some(symbol) == first_symbol).or_miss("no Shape has its size")?;
    ensure(
        shape != root && !graph[shape].is_removed() && graph[shape].op() == Op::Shape,
        "it is the first to have it",
    )?;
    ensure(graph.dtype(shape.into())? == dtype, "the first Shape has another type")?;
    let sizes = graph.fact(shape.into()).elements().unwrap_or_default();
    let start = sizes.windows(wanted.len()).position(|run| run == wanted).or_miss("the first Shape lacks the rest")?;
    if rank == 1 && wanted.len() == sizes.len() {
        return Ok(Patch::forward(shape.into()));
    }

    let bounds = [start as i64, (start + wanted.len()) as i64, 1];
    let slice = Operation::new(Op::StridedSlice).with("T", dtype).with("Index", DType::I32);
    let slice = if rank == 0 { slice.with("shrink_axis_mask", 1) } else { slice };
    ensure(graph[root].inputs().first() != Some(&shape.into()), "it reads the first Shape already")?;
    let mut patch = Patch::new();
    let mut operands = vec![Operand::from(shape)];
    for (role, bound) in ["begin", "end", "strides"].into_iter().zip(bounds) {
        operands.push(patch.constant(role, constants::int_vector(&[bound])?));
    }
    Ok(patch.becoming(slice, operands))
}
