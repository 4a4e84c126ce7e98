//! Resources without a name. `tf.saved_model.load` makes each once, and the top graph makes a new one in every run.

use grapline_ir::{Graph, NodeId, Op, Operation, Program, Value};
use rustc_hash::FxHashMap;

use crate::saved::MetaGraph;

/// The `shared_name` that stands for one which is made up when the node runs.
pub(super) const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

/// A node, after the position of its function if it is not in the top graph.
type Place = (Option<usize>, NodeId);

/// The nodes of the top graph whose resources may not outlast a run.
#[derive(Default)]
pub(super) struct Unnamed {
    pub surely: Vec<NodeId>,
    /// Those of custom ops that take no name.
    pub perhaps: Vec<NodeId>,
}

/// Gives a name to each anonymous resource that stands for an object. Gives those that can have none.
pub(super) fn name_resources(program: &mut Program, meta: &MetaGraph) -> Unnamed {
    let (mut unnamed, mut owners) = (Unnamed::default(), FxHashMap::default());
    let made = meta.captures(&program.graph).filter_map(|(id, object)| {
        let (place, operation) = creator(program, id)?;
        Some((id, object, place, operation.clone()))
    });
    for (id, object, (function, node), operation) in made.collect::<Vec<_>>() {
        if !is_anonymous(&operation) {
            let is_nameless = operation.op() == Op::Other && operation.signature().is_some() && !takes_name(&operation);
            unnamed.perhaps.extend(is_nameless.then_some(id));
            continue;
        }
        let name = format!("object_{object}/{}", operation.op_name());
        // One name in a function cannot serve two objects.
        match with_name(operation, &name).filter(|_| *owners.entry((function, node)).or_insert(object) == object) {
            Some(named) => match function.and_then(|at| program.functions_mut()[at].body_mut()) {
                Some(body) => body.graph.set_operation(node, named),
                None => program.graph.set_operation(node, named),
            },
            None => unnamed.surely.push(id),
        }
    }
    unnamed
}

pub(super) fn gives_anonymous_resource(program: &Program, id: NodeId) -> bool {
    creator(program, id).is_some_and(|(_, operation)| is_anonymous(operation))
}

fn is_anonymous(operation: &Operation) -> bool {
    operation.op().name().starts_with("Anonymous") || operation.text("shared_name") == Some(ANONYMOUS)
}

fn takes_name(operation: &Operation) -> bool {
    operation.signature().is_some_and(|signature| signature.attrs().any(|(name, _)| name == "shared_name"))
}

fn with_name(operation: Operation, name: &str) -> Option<Operation> {
    let operation = match operation.op() {
        Op::AnonymousHashTable => operation.with_op(Op::HashTableV2),
        Op::AnonymousMutableHashTable => operation.with_op(Op::MutableHashTableV2),
        Op::AnonymousMutableHashTableOfTensors => operation.with_op(Op::MutableHashTableOfTensorsV2),
        Op::AnonymousMutableDenseHashTable => operation.with_op(Op::MutableDenseHashTableV2),
        _ => operation,
    };
    (takes_name(&operation) || operation.attr("shared_name").is_some()).then(|| operation.with("shared_name", name))
}

/// The node that makes the resource of `id`. A model that was loaded and saved again makes it inside calls.
fn creator(program: &Program, id: NodeId) -> Option<(Place, &Operation)> {
    /// Each saving adds two calls. This also ends a function that calls itself.
    const MOST_STEPS: usize = 256;
    let (mut function, mut graph, mut value): (_, &Graph, _) = (None, &program.graph, Value::from(id));
    for _ in 0..MOST_STEPS {
        let node = &graph[value.node];
        value = match node.op() {
            Op::Identity | Op::IdentityN | Op::_Retval => *node.inputs().get(value.port())?,
            op if op.is_partitioned_call() => {
                function = program.function_position(&node.func("f")?.name);
                let body = program.functions()[function?].body()?;
                graph = &body.graph;
                (*body.results.get(value.port())?).into()
            }
            _ => return Some(((function, value.node), node.operation())),
        };
    }
    None
}
