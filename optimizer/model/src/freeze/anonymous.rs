//! Anonymous resources. `tf.saved_model.load` creates each once, but the top graph creates a new one in every run.

use grapline_ir::{Graph, NodeId, Op, Operation, Program, Value};
use rustc_hash::FxHashMap;

use crate::saved::MetaGraph;

/// The `shared_name` that tells TensorFlow to generate a unique name at run time.
pub(super) const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

/// A node, with the position of its function if it is not in the top graph.
type Place = (Option<usize>, NodeId);

/// The nodes of the top graph whose resources cannot be named, and so may not outlive a run.
#[derive(Default)]
pub(super) struct Unnamed {
    pub anonymous: Vec<NodeId>,
    /// Custom ops that have no `shared_name` attr.
    pub maybe_anonymous: Vec<NodeId>,
}

/// Sets a `shared_name` on each anonymous resource of the object graph. Returns those that cannot have one.
pub(super) fn name_resources(program: &mut Program, meta: &MetaGraph) -> Unnamed {
    let (mut unnamed, mut owners) = (Unnamed::default(), FxHashMap::default());
    let made = meta.captures(&program.graph).filter_map(|(id, object)| {
        let (place, operation) = creator(program, id)?;
        Some((id, object, place, operation.clone()))
    });
    for (id, object, (function, node), operation) in made.collect::<Vec<_>>() {
        if !is_anonymous(&operation) {
            let is_nameless = operation.op() == Op::Other && operation.signature().is_some() && !takes_name(&operation);
            unnamed.maybe_anonymous.extend(is_nameless.then_some(id));
            continue;
        }
        let name = format!("object_{object}/{}", operation.op_name());
        // A node in a function cannot be named for two objects.
        match with_name(operation, &name).filter(|_| *owners.entry((function, node)).or_insert(object) == object) {
            Some(named) => match function.and_then(|at| program.functions_mut()[at].body_mut()) {
                Some(body) => body.graph.set_operation(node, named),
                None => program.graph.set_operation(node, named),
            },
            None => unnamed.anonymous.push(id),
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

/// The node that creates the resource of `id`. In a model that was loaded and saved again, it is inside calls.
fn creator(program: &Program, id: NodeId) -> Option<(Place, &Operation)> {
    /// Each save adds two levels of calls. The limit also stops at a recursive function.
    const MAX_STEPS: usize = 256;
    let (mut function, mut graph, mut value): (_, &Graph, _) = (None, &program.graph, Value::from(id));
    for _ in 0..MAX_STEPS {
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
