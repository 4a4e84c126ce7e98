//! Makes matching random ops in two models produce the same numbers, and different ops different numbers.
//!
//! Ops are matched by their seeds if they have any, or else by name. An inlined op has its name from the function,
//! after a prefix.

use std::collections::BTreeSet;

use grapline_ir::{DType, Effect, Graph, Node, NodeId, Op, Operation, Program, Tensor, Value};

use crate::run::numbers::{Random, from_numbers};

/// The length of an op's table of random numbers. A prime, so that the rows of a tensor differ.
const PERIOD: usize = 4099;

#[derive(Default)]
pub(super) struct RandomOps {
    pub count: usize,
    /// Ops without a match, which may give different numbers in two equivalent models.
    pub unpaired: BTreeSet<String>,
    /// Some op keeps its generator's state from run to run.
    pub have_state: bool,
}

/// Node ids do not change. `is_needed` applies to the top graphs.
pub(super) fn make_repeatable(programs: [&mut Program; 2], is_needed: [&[bool]; 2], seed: u64) -> RandomOps {
    let names = |graph: &Graph| {
        Vec::from_iter(graph.nodes().filter(|(_, node)| is_random(node)).map(|(_, node)| node.name().to_owned()))
    };
    let [before, after] = [0, 1].map(|side| BTreeSet::from_iter(names(&programs[side].graph)));
    let in_functions: BTreeSet<_> = programs.iter().flat_map(|it| it.graphs().skip(1)).flat_map(names).collect();
    let key = |node: &Node, is_top: bool| {
        let name = node.name();
        let mut endings = name.rmatch_indices('/').map(|(at, _)| &name[at + 1..]);
        match is_top && before.contains(name) && after.contains(name) {
            _ if node.is_seeded() => format!("{} {:?}", node.op_name(), [node.int("seed"), node.int("seed2")]),
            true => format!("{} {name}", node.op_name()),
            false => format!("{} {}", node.op_name(), endings.find(|it| in_functions.contains(*it)).unwrap_or(name)),
        }
    };
    let (mut random_ops, mut known) = (RandomOps::default(), BTreeSet::new());
    for (side, program) in programs.into_iter().enumerate() {
        for (position, graph) in program.graphs_mut().enumerate() {
            let random =
                graph.nodes().filter(|(id, node)| is_random(node) && (position > 0 || is_needed[side][id.index()]));
            for (id, key) in random.map(|(id, node)| (id, key(node, position == 0))).collect::<Vec<_>>() {
                let (op, mut random) = (graph[id].op_name().to_owned(), Random::new(seed, &key));
                let is_replaced = replace(graph, id, &mut random).is_some();
                if !is_replaced && !graph[id].is_seeded() {
                    let seed = 1 + (random.next() >> 33) as i64;
                    graph.edit_attrs(id, |operation| *operation = operation.clone().with("seed", seed));
                }
                let is_new = known.insert(key);
                // The calls of a function share one generator, and its inlined copies do not.
                random_ops.unpaired.extend((side == 1 && is_new || !is_replaced && position > 0).then_some(op));
                random_ops.have_state |= !is_replaced;
                random_ops.count += usize::from(side == 0);
            }
        }
    }
    random_ops
}

pub(super) fn is_random(node: &Node) -> bool {
    node.effect() > Effect::Pure && node.op() != Op::Other && node.attr("seed2").is_some()
        // A cuDNN RNN draws numbers only for its dropout.
        && node.float("dropout") != Some(0.0)
}

/// Replaces a uniform or normal random op with a lookup in a fixed table of random numbers.
fn replace(graph: &mut Graph, id: NodeId, random: &mut Random) -> Option<()> {
    let (op, inputs, dtype) = (graph[id].op(), graph[id].inputs().to_vec(), graph.dtype_of(id.into())?);
    let index = graph[id].matches_signature().then(|| graph[id].dtype("T"))??;
    let normal = |random: &mut Random| {
        (-2.0 * random.between(0.0, 1.0).ln()).sqrt() * random.between(0.0, std::f64::consts::TAU).cos()
    };
    let draw = |_| match op {
        // Even the least precise dtype must not round it up to 1.
        Op::RandomUniform => Some(random.between(0.0, 0.99)),
        Op::RandomUniformInt => Some(random.below(1 << 30) as f64),
        Op::RandomStandardNormal => Some(normal(random)),
        Op::TruncatedNormal => Some(normal(random) % 2.0),
        _ => None,
    };
    let table = from_numbers(dtype, &[PERIOD], (0..PERIOD).map(draw).collect::<Option<_>>()?)?;
    let [zero, one, period] = [0, 1, PERIOD as i64].map(|number| Tensor::from_ints(index, &[], &[number]));
    let constants = [zero?, one?, period?, table].map(Operation::of_constant);

    let name = format!("{}/fixed", graph[id].name());
    let shape = graph.add(&name, Operation::new(Op::Identity).with("T", index), &inputs[..1]);
    let [zero, one, period, table] = constants.map(|constant| {
        let constant = graph.add(&name, constant, &[]);
        // This keeps it in the loop and the branch of the op.
        graph.add_control(constant, shape);
        Value::from(constant)
    });
    let mut add = |op, types: &[(&str, DType)], inputs: &[Value]| {
        let operation = types.iter().fold(Operation::new(op), |operation, &(name, dtype)| operation.with(name, dtype));
        Value::from(graph.add(&name, operation, inputs))
    };
    let count = add(Op::Prod, &[("T", index), ("Tidx", index)], &[shape.into(), zero]);
    let places = add(Op::Range, &[("Tidx", index)], &[zero, count, one]);
    let places = add(Op::FloorMod, &[("T", index)], &[places, period]);
    let mut drawn =
        add(Op::GatherV2, &[("Tparams", dtype), ("Tindices", index), ("Taxis", index)], &[table, places, zero]);
    if let [_, least, bound] = inputs[..] {
        let width = add(Op::Sub, &[("T", dtype)], &[bound, least]);
        drawn = add(Op::FloorMod, &[("T", dtype)], &[drawn, width]);
        drawn = add(Op::AddV2, &[("T", dtype)], &[drawn, least]);
    }
    graph.set_operation(id, Operation::new(Op::Reshape).with("T", dtype).with("Tshape", index));
    graph.set_inputs(id, &[drawn, shape.into()]);
    Some(())
}
