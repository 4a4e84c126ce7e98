//! An unrolled RNN takes its input apart, and multiplies each step's piece by the same weights.

use grapline_eval::geometry::SliceEntry;

use super::can_rewrite;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "unrolled-inputs",
    summary: "Multiplies all the steps of an unrolled RNN's input by the weights in one MatMul. A cell that multiplies a Concat of its input and its state gets a product for each. TensorFlow may then sum in another order.",
    numerics: Numerics::Safe,
    action: Action::Graph(run),
};

const MIN_STEPS: usize = 4;

type Path = SmallVec<[Value; 2]>;

/// A product of one piece of the `whole`, whose last axis is intact.
struct Step {
    product: NodeId,
    /// The ops that take the piece out, each with the port that is read. The first reads the whole.
    path: Path,
    /// Which of how many equal pieces it is.
    place: [usize; 2],
    /// The tensor that the piece is concatenated with.
    state: Option<Value>,
}

/// What the steps of one RNN have in common.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Shared {
    whole: Value,
    weights: Value,
    is_state_first: Option<bool>,
}

fn run(graph: &mut Editor, rule: &Rule) {
    if graph.keeps_gradients() || graph.nodes_of(|op| op == Op::MatMul).nth(MIN_STEPS - 1).is_none() {
        return;
    }
    let mut groups = std::collections::BTreeMap::<Shared, Vec<Step>>::new();
    for (shared, step) in graph.nodes_of(|op| op == Op::MatMul).filter_map(|(id, _)| step_of(graph, id).ok()) {
        groups.entry(shared).or_default().push(step);
    }
    for (shared, steps) in groups {
        // A step that nothing reads would be computed for nothing.
        let (read, count) = (FxHashSet::from_iter(steps.iter().map(|step| step.place)).len(), steps[0].place[1]);
        if read >= MIN_STEPS && 8 * read >= 7 * count {
            rewrite(graph, rule, shared, &steps);
        }
    }
}

fn step_of(graph: &Editor, product: NodeId) -> Result<(Shared, Step), Miss> {
    let [input, weights] = graph.operands(product)?;
    let candidates = match graph.producer(input, &[Op::ConcatV2]) {
        Ok(concat) => {
            let (&[first, second], 1 | -1) = ops::joined_inputs(graph, concat)? else {
                return Err(Miss("it does not join two matrices side by side"));
            };
            ensure(graph[concat].controls().len() == 0, "its input has control inputs")?;
            [Some((first, Some((second, false)))), Some((second, Some((first, true))))]
        }
        Err(_) => [Some((input, None)), None],
    };
    let found = candidates.into_iter().flatten().find_map(|(piece, state)| Some((piece_of(graph, piece).ok()?, state)));
    let ((whole, path, place), state) = found.or_miss("its input is not a piece of a tensor")?;
    let ([rows, columns], width) = (products::large_matrix(graph, weights)?, products::width_of(graph, whole)?);
    let fits = if state.is_some() { width < rows } else { width == rows };
    ensure(fits && width * columns >= products::MIN_WEIGHTS, "its input's part of the weights is small")?;
    let is_plain = graph[product].transposes() == Some([false; 2]) && graph[product].controls().len() == 0;
    ensure(is_plain && can_rewrite(graph, product), "it cannot be rewritten")?;
    products::check_dtype(graph, product)?;
    let shared = Shared { whole, weights, is_state_first: state.map(|(_, is_first)| is_first) };
    Ok((shared, Step { product, path, place, state: state.map(|(state, _)| state) }))
}

/// The whole, and the `path` and `place` of a [`Step`].
fn piece_of(graph: &Editor, piece: Value) -> Result<(Value, Path, [usize; 2]), Miss> {
    let mut path: Path = [piece].into_iter().collect();
    if let Ok(squeeze) = graph.producer(piece, &[Op::Squeeze]) {
        path.insert(0, graph[squeeze].inputs()[0]);
        // It must keep the last axis of the product too, whatever its size.
        ensure(
            products::width_of(graph, path[0])? > 1 && graph[squeeze].ints("squeeze_dims") != Some(&[]),
            "it may drop any axis",
        )?;
    }
    let cut = graph.producer(path[0], &[Op::Unpack, Op::Split, Op::StridedSlice])?;
    ensure(path.iter().all(|step| graph[step.node].controls().len() == 0), "a piece has control inputs")?;
    let (whole, axis, place) = if graph[cut].op() == Op::StridedSlice {
        let (whole, slice) = (graph[cut].inputs()[0], ops::slice_of(graph, cut)?);
        let mut cuts = slice.entries.iter().enumerate().filter(|(_, entry)| !ops::takes_whole_axis(entry));
        let (Some((axis, &SliceEntry::Index(index))), None) = (cuts.next(), cuts.next()) else {
            return Err(Miss("it does not take one step"));
        };
        let count =
            graph.dims(whole)?[axis].known().filter(|&count| count > 0).or_miss("the number of steps is unknown")?;
        (whole, axis, [index.rem_euclid(count) as usize, count as usize])
    } else {
        let (whole, axis) = ops::split_input(graph, cut)?;
        (whole, shapes::axis_of(graph, whole, axis)?, [path[0].port(), graph[cut].output_count().unwrap_or(0)])
    };
    ensure(axis + 1 < graph.dims(whole)?.len() && graph.dims(piece)?.len() == 2, "it cuts the rows apart")?;
    Ok((whole, path, place))
}

/// The nodes that the first step's patch adds for all the steps.
#[derive(Default)]
struct Added {
    projected: Option<Value>,
    state_weights: Option<Value>,
    /// For each op that cuts the whole, its copy that cuts the projected one.
    cuts: FxHashMap<NodeId, NodeId>,
}

fn rewrite(graph: &mut Editor, rule: &Rule, shared: Shared, steps: &[Step]) {
    let mut added = Added::default();
    for step in steps {
        // An earlier patch may have changed this step too.
        let is_current = step_of(graph, step.product)
            .is_ok_and(|(now, it)| now == shared && it.state == step.state && it.path == step.path);
        if !is_current || graph.attempt(rule, step.product, |graph| propose(graph, shared, step, &added)).is_err() {
            return;
        }
        let inputs = graph[step.product].inputs();
        added.state_weights = step.state.map(|_| graph[inputs[1].node].inputs()[1]);
        let cut = if step.path.len() == 1 { inputs[0].node } else { graph[inputs[0].node].inputs()[0].node };
        added.cuts.insert(step.path[0].node, cut);
        added.projected = Some(graph[cut].inputs()[data_index(&graph[cut])]);
    }
}

fn data_index(cut: &Node) -> usize {
    usize::from(cut.op() == Op::Split)
}

/// The product becomes an `Identity` of its projected piece, or the sum of that and the state's product.
fn propose(graph: &Editor, shared: Shared, step: &Step, added: &Added) -> Result<Patch, Miss> {
    let (mut patch, dtype) = (Patch::new().inexact(), graph.dtype(shared.weights)?);
    let (projected, state_weights) = match added.projected {
        Some(projected) => (projected.into(), added.state_weights.map(Operand::from)),
        None => project(graph, shared, &mut patch)?,
    };
    let (cut, port) = (&graph[step.path[0].node], step.path[0].port());
    let mut piece = added
        .cuts
        .get(&step.path[0].node)
        .map_or_else(
            || {
                let mut inputs = Vec::from_iter(cut.inputs().iter().map(|&input| Operand::from(input)));
                inputs[data_index(cut)] = projected;
                patch.add("steps", ops::bare(cut), inputs)
            },
            |&copy| copy.into(),
        )
        .at_port(port);
    if let Some(squeezed) = step.path.get(1) {
        piece = patch.add("step", ops::bare(&graph[squeezed.node]), [piece]);
    }
    Ok(match step.state.zip(state_weights) {
        Some((state, weights)) => {
            let recurrent = patch.add("state", products::matmul(dtype), [state.into(), weights]);
            let add = if graph.check_target_has(Op::AddV2).is_ok() { Op::AddV2 } else { Op::Add };
            patch.replace_root(Operation::new(add).with("T", dtype), [piece, recurrent])
        }
        None => patch.replace_root(Operation::new(Op::Identity).with("T", dtype), [piece]),
    })
}

/// The product of the whole, and the rows of the weights that are left for the state.
fn project(graph: &Editor, shared: Shared, patch: &mut Patch) -> Result<(Operand, Option<Operand>), Miss> {
    let ([rows, columns], width) =
        (products::large_matrix(graph, shared.weights)?, products::width_of(graph, shared.whole)?);
    let (dtype, mut weights, mut state_weights) = (graph.dtype(shared.weights)?, Operand::from(shared.weights), None);
    if let Some(is_state_first) = shared.is_state_first {
        let own = usize::from(is_state_first);
        let mut sizes = [(rows - width) as i64; 2];
        sizes[own] = width as i64;
        let (sizes, axis) =
            (patch.constant("sizes", constants::int_vector(&sizes)?), patch.constant("axis", Tensor::scalar(0i32)));
        let split = Operation::new(Op::SplitV).with("T", dtype).with("Tlen", DType::I32).with("num_split", 2);
        let parts = patch.add("weights", split, [weights, sizes, axis]);
        (weights, state_weights) = (parts.at_port(own), Some(parts.at_port(1 - own)));
    }
    let operands = [shared.whole.into(), weights];
    Ok((products::project(patch, (products::matmul(dtype), dtype), operands, [width, columns])?, state_weights))
}
