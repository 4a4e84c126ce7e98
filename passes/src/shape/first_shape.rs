//! A dynamic size such as the batch is often read from many tensors. This reads each from the first tensor with that
//! size, so that common subgraph elimination can merge the `Shape` ops.
//!
//! Only a tensor that the node depends on will do: any other might need an input that is not fed.

use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "first-shape",
    summary: "Reads a dynamic size from the first tensor that has it, so that equal sizes are computed once.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

/// How many outputs, or consumers, of one node to look at.
const MAX_OUTPUTS: usize = 64;

/// The tensors from which a symbolic size in a node's shapes or values can be read.
#[derive(Clone, Copy)]
struct Source {
    symbol: Dim,
    /// The first tensor with that size.
    origin: Value,
    /// The first such tensor that a `Shape` reads.
    measured: Option<Value>,
}

type Sources = SmallVec<[Source; 2]>;

fn run(graph: &mut Editor, rule: &Rule) {
    if graph.nodes_of(|op| op == Op::Shape).nth(1).is_none() {
        return;
    }
    let order = graph.order();
    let sources = find_sources(graph, &order);
    let mut measurements: FxHashMap<Dim, usize> = FxHashMap::default();
    for &id in order.iter().filter(|&&id| is_free_shape(graph, id)) {
        sources[id.index()].iter().for_each(|source| *measurements.entry(source.symbol).or_default() += 1);
    }
    // In reverse order, so that a `Shape` has lost its consumers before it is visited.
    for &id in order.iter().rev() {
        let Some(sizes) = graph.fact(id.into()).elements().filter(|_| !graph[id].is_removed()) else { continue };
        let first_symbol = sizes.iter().find(|size| size.known().is_none());
        let source = sources[id.index()].iter().find(|source| Some(&source.symbol) == first_symbol);
        if let Some(&source) = source.filter(|source| measurements.get(&source.symbol) > Some(&1)) {
            _ = graph.attempt(rule, id, |graph| {
                let tensors = [Some(source.origin), source.measured].into_iter().flatten();
                let (tensor, start) = find_run(graph, id, tensors)?;
                propose(graph, id, tensor, start)
            });
        }
    }
}

fn find_sources(graph: &Editor, order: &[NodeId]) -> Vec<Sources> {
    let mut position = vec![0; graph.id_bound()];
    order.iter().enumerate().for_each(|(index, id)| position[id.index()] = index);
    let index = |value: &Value| position[value.node.index()];
    let mut sources = vec![Sources::new(); graph.id_bound()];
    for &id in order.iter().filter(|&&id| graph.is_trivial_dep(id)) {
        let (node, mut own) = (&graph[id], Sources::new());
        let mut offer = |new: Source| match own.iter_mut().find(|old| old.symbol == new.symbol) {
            Some(old) => {
                old.origin = std::cmp::min_by_key(old.origin, new.origin, index);
                old.measured = old.measured.into_iter().chain(new.measured).min_by_key(index);
            }
            None => own.push(new),
        };
        let outputs = (0..node.output_count().unwrap_or(0).min(MAX_OUTPUTS)).map(|port| id.output(port));
        let has = |symbol: &Dim| {
            let lists = |output| [graph.fact(output).dims(), graph.fact(output).elements()];
            outputs.clone().flat_map(lists).flatten().any(|sizes| sizes.contains(symbol))
        };
        let inherited = node.inputs().iter().filter(|_| !node.is_fed()).flat_map(|input| &sources[input.node.index()]);
        inherited.filter(|source| has(&source.symbol)).copied().for_each(&mut offer);
        for output in outputs.clone().filter(|&output| !graph.is_volatile(output)) {
            let mut symbols =
                graph.fact(output).dims().unwrap_or_default().iter().filter(|size| size.known().is_none()).peekable();
            let measured = symbols.peek().and(shape_of(graph, output, None)).map(|_| output);
            symbols.for_each(|&symbol| offer(Source { symbol, origin: output, measured }));
        }
        sources[id.index()] = own;
    }
    sources
}

fn is_free_shape(graph: &Editor, id: NodeId) -> bool {
    graph[id].op() == Op::Shape && graph.is_pure(id) && graph.is_trivial_dep(id) && graph[id].controls().len() == 0
}

/// A `Shape` of `tensor` among its first and last few consumers; one that was just added is the last.
fn shape_of(graph: &Editor, tensor: Value, dtype: Option<DType>) -> Option<NodeId> {
    let uses = graph[tensor.node].uses();
    let consumers = uses.iter().take(MAX_OUTPUTS).chain(uses.iter().rev().take(MAX_OUTPUTS)).map(|used| used.node);
    let fits = |id: NodeId| graph[id].inputs() == [tensor] && dtype.is_none_or(|_| graph.dtype_of(id.into()) == dtype);
    consumers.filter(|&id| is_free_shape(graph, id) && fits(id)).min()
}

/// The first of `tensors` whose shape has the root's sizes in a row, and the axis at which they start.
fn find_run(graph: &Editor, root: NodeId, tensors: impl Iterator<Item = Value>) -> Result<(Value, usize), Miss> {
    let wanted = graph.fact(root.into()).elements().unwrap_or_default();
    let start_in = |tensor: Value| graph.fact(tensor).dims()?.windows(wanted.len()).position(|run| run == wanted);
    let mut tensors = tensors.filter(|tensor| tensor.node != root && !graph[tensor.node].is_removed());
    tensors.find_map(|tensor| Some((tensor, start_in(tensor)?))).or_miss("no earlier tensor has all these sizes")
}

fn propose(graph: &Editor, root: NodeId, tensor: Value, start: usize) -> Result<Patch, Miss> {
    let (dtype, rank) = (graph.dtype(root.into())?, graph.dims(root.into())?.len());
    let is_sizes = rank <= 1 && graph[root].output_count() == Some(1) && matches!(dtype, DType::I32 | DType::I64);
    ensure(is_sizes, "it is not one size or one list of sizes")?;
    // Merging duplicates leaves an Identity for a fetched one, and would do so again.
    ensure(graph[root].op() != Op::Identity, "it is an Identity")?;
    let is_its_shape = |id: NodeId| graph[id].op() == Op::Shape && graph[id].inputs() == [tensor];
    let is_there = is_its_shape(root) || graph[root].inputs().first().is_some_and(|input| is_its_shape(input.node));
    ensure(!is_there, "it already reads the sizes from the first tensor")?;
    let count = graph.fact(root.into()).elements().map_or(0, <[Dim]>::len);
    let is_whole = rank == 1 && count == graph.dims(tensor)?.len();
    ensure(is_whole || graph[root].op() != Op::Shape, "a slice of another Shape would be one more op")?;

    let mut patch = Patch::new();
    let shape = match shape_of(graph, tensor, Some(dtype)) {
        Some(shape) => shape.into(),
        None => patch.add("shape", ops::typed(graph, Op::Shape, tensor)?.with("out_type", dtype), [tensor]),
    };
    if is_whole {
        return Ok(patch.with_output(shape));
    }
    let mut operands = vec![shape];
    for (role, bound) in [("begin", start), ("end", start + count), ("strides", 1)] {
        operands.push(patch.constant(role, constants::int_vector(&[bound as i64])?));
    }
    let slice = Operation::new(Op::StridedSlice).with("T", dtype).with("Index", DType::I32);
    Ok(patch.replace_root(if rank == 0 { slice.with("shrink_axis_mask", 1) } else { slice }, operands))
}
