//! Models the shape inference that TensorFlow runs when it imports a graph.
//!
//! The import trusts recorded shapes, follows plain calls but not branches or loops, and knows nothing about loop
//! variables. It runs every node's shape function, and one failure stops the whole model from loading. These facts must
//! not be used to justify a rewrite.

use grapline_ir::{DType, Graph, Node, NodeId, Op, PartialShape, Program, Value};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::{
    Dim, Fact, Handle,
    algebra::Symbols,
    handle::{Contents, Kind},
    ops,
    table::{Outputs, Table},
};

/// Something that would make the import fail, and how to avoid it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Obstacle {
    /// The node's `_output_shapes` must be removed.
    RecordedShapes(NodeId),
    /// The input at this index must have its values hidden, and its static shape relaxed to this one.
    Input(NodeId, usize, PartialShape),
}

/// The maximum call depth, and the budget of node visits in callees per node of the program.
const MAX_DEPTH: usize = 16;
const VISITS_PER_NODE: usize = 8;

/// Cached results of called functions. They stay valid across graphs if callees are imported first.
#[derive(Debug)]
pub struct Callees {
    /// By function index and arguments; `None` where the import would reject those arguments.
    results: FxHashMap<(usize, Vec<Fact>), Option<Outputs>>,
    visits_left: usize,
    depth: usize,
}

impl Callees {
    pub fn of(library: &Program) -> Self {
        let nodes: usize = library.graphs().map(Graph::node_count).sum();
        Self { results: FxHashMap::default(), visits_left: VISITS_PER_NODE * nodes, depth: 0 }
    }

    fn call(&mut self, library: &Program, name: &str, inputs: &[&Fact]) -> Option<Outputs> {
        let body = library.function_position(name).and_then(|at| Some((at, library.functions()[at].body()?)));
        let Some((position, body)) = body else { return Some(Outputs::new()) };
        let key = (position, inputs.iter().map(|fact| fact.without_symbols()).collect::<Vec<_>>());
        if let Some(results) = self.results.get(&key) {
            return results.clone();
        } else if self.depth == MAX_DEPTH || self.visits_left < body.graph.node_count() {
            return Some(Outputs::new());
        }
        (self.visits_left, self.depth) = (self.visits_left - body.graph.node_count(), self.depth + 1);
        let inside = Import::given(&body.graph, library, &key.1, self);
        self.depth -= 1;
        let result =
            |&id| body.graph[id].inputs().first().map(|&it| inside.fact(it).without_symbols()).unwrap_or_default();
        let is_rejected = inside.obstacles.iter().any(|obstacle| matches!(obstacle, Obstacle::Input(..)));
        let results = (!is_rejected).then(|| body.results.iter().map(result).collect());
        self.results.entry(key).or_insert(results).clone()
    }
}

#[derive(Debug, Default)]
pub struct Import {
    table: Table,
    symbols: Symbols,
    obstacles: Vec<Obstacle>,
    rejected: Vec<NodeId>,
}

impl Import {
    /// For a function body, `arguments` are the static shapes of its arguments.
    pub fn of(graph: &Graph, library: &Program, arguments: &[PartialShape], callees: &mut Callees) -> Self {
        Self::given(graph, library, &arguments.iter().map(Fact::declared).collect::<Vec<_>>(), callees)
    }

    fn given(graph: &Graph, library: &Program, arguments: &[Fact], callees: &mut Callees) -> Self {
        let mut import = Self { table: Table::with_capacity(graph.id_bound()), ..Self::default() };
        for id in graph.topological_order() {
            let mut outputs =
                import.inferred(graph, id, arguments, &mut |name, inputs| callees.call(library, name, inputs));
            if !merge_recorded(&mut outputs, &graph[id]) {
                import.obstacles.push(Obstacle::RecordedShapes(id));
            }
            outputs.iter_mut().for_each(|fact| fact.complete(&mut import.symbols));
            *import.table.outputs_mut(id) = outputs;
        }
        import
    }

    /// What the import knows of a tensor once the obstacles are removed.
    pub fn fact(&self, value: Value) -> &Fact {
        self.table.of(value)
    }

    pub fn obstacles(&self) -> &[Obstacle] {
        &self.obstacles
    }

    /// The nodes whose shape functions fail, whether or not hiding their inputs would help.
    pub fn rejected(&self) -> &[NodeId] {
        &self.rejected
    }

    fn inferred(&mut self, graph: &Graph, id: NodeId, arguments: &[Fact], call: Call) -> Outputs {
        let node = &graph[id];
        let mut inputs: SmallVec<[&Fact; 6]> = node.inputs().iter().map(|&input| self.table.of(input)).collect();
        let declared = || node.shape("shape").map(Fact::declared).unwrap_or_default();
        match node.op() {
            _ if !node.matches_signature() => Outputs::new(),
            Op::_Arg => {
                let fact = node.int("index").and_then(|index| arguments.get(usize::try_from(index).ok()?));
                fact.cloned().into_iter().collect()
            }
            Op::VarHandleOp => {
                let (kind, contents) = (Kind::Variable(None), Contents::fixed(&declared()));
                let handle = node.dtype("dtype").map(|dtype| Handle { dtype, kind, contents, length: Dim::HOLE });
                smallvec![handle.into_iter().fold(Fact::of_dims(&[]), Fact::with_handle)]
            }
            // The legacy `Variable` op cannot tell a scalar from an unknown shape.
            Op::Variable if declared().rank() == Some(0) => Outputs::new(),
            Op::Variable | Op::VariableV2 => smallvec![declared()],
            op if op.is_enter() && !node.is_constant_enter() => Outputs::new(),
            // A back edge has no fact yet.
            op if op.is_merge() => {
                inputs.drain(..).map(Fact::shape_only).reduce(|a, b| a.join(&b)).into_iter().collect()
            }
            op if op.is_exit() || op.is_next_iteration() => smallvec![inputs[0].shape_only()],
            op => {
                let callee = match op {
                    _ if node.explicit_attr("_disable_call_shape_inference") == Some(&true.into()) => None,
                    _ if op.is_partitioned_call() => node.func("f").map(|it| it.name.as_str()),
                    _ => (op == Op::Other).then(|| node.op_name()),
                };
                let mut infer = |symbols: &mut Symbols, inputs: &[&Fact]| match callee {
                    Some(name) => call(name, inputs),
                    None => ops::infer_as_imported(symbols, node, inputs, graph.producer_version()),
                };
                infer(&mut self.symbols, &inputs).unwrap_or_else(|| {
                    let (outputs, obstacles) = hide_inputs(&mut self.symbols, graph, id, &inputs, infer);
                    self.obstacles.extend(obstacles);
                    self.rejected.push(id);
                    outputs
                })
            }
        }
    }
}

/// Infers a function, by its name, for these arguments.
type Call<'a> = &'a mut dyn FnMut(&str, &[&Fact]) -> Option<Outputs>;

/// Hides the inputs' values and sizes. Ranks are hidden only if that is not enough, since some gradients need them.
fn hide_inputs(
    symbols: &mut Symbols,
    graph: &Graph,
    id: NodeId,
    inputs: &[&Fact],
    mut infer: impl FnMut(&mut Symbols, &[&Fact]) -> Option<Outputs>,
) -> (Outputs, Vec<Obstacle>) {
    let node = &graph[id];
    let without_sizes = |fact: &Fact| PartialShape(fact.rank().map(|rank| vec![-1; rank]));
    let views: [fn(&Fact) -> PartialShape; 2] = [without_sizes, |_| PartialShape(None)];
    for view in views {
        let mut obstacles = Vec::new();
        let mut hide = |(index, (&fact, &input)): (usize, (&&Fact, &Value))| {
            let is_tensor = graph.dtype_of(input).is_some_and(|it| !matches!(it, DType::Resource | DType::Variant));
            let is_updated = node.input_arg(index).is_some_and(|(arg, _)| arg.is_ref);
            let has_values = fact.elements().is_some_and(|all| all.iter().any(|it| it.known().is_some()));
            let needs_length = index == 1 && matches!(node.op(), Op::SpaceToBatchND | Op::BatchToSpaceND);
            let shape = if needs_length { fact.static_shape() } else { view(fact) };
            if !is_tensor || is_updated || !has_values && shape == fact.static_shape() {
                return fact.clone();
            }
            let mut hidden = Fact::declared(&shape);
            hidden.complete(symbols);
            obstacles.push(Obstacle::Input(id, index, shape));
            hidden
        };
        let hidden: Vec<Fact> = inputs.iter().zip(node.inputs()).enumerate().map(&mut hide).collect();
        let hidden: Vec<&Fact> = hidden.iter().collect();
        if let Some(outputs) = infer(symbols, &hidden) {
            // Its shape function gives the wrong rank when it does not know the sizes.
            obstacles.extend((node.op() == Op::ExtractVolumePatches).then_some(Obstacle::RecordedShapes(id)));
            return (outputs, obstacles);
        }
    }
    // The node itself is invalid, so the original model did not load either.
    Default::default()
}

/// Merges the node's recorded shapes into `outputs`. False, with no change, if they are incompatible.
fn merge_recorded(outputs: &mut Outputs, node: &Node) -> bool {
    let recorded = || (0..node.output_count().unwrap_or(0)).map_while(|port| node.recorded_shape(port));
    if outputs.iter().zip(recorded()).any(|(fact, recorded)| fact.static_shape().merged(recorded).is_none()) {
        return false;
    }
    for (port, shape) in recorded().enumerate() {
        outputs.resize(outputs.len().max(port + 1), Fact::unknown());
        outputs[port].refine(Fact::declared(shape));
    }
    true
}
