//! A whole `GraphDef`: the top graph, its function library, and its other fields.

use std::collections::BTreeSet;

use bytes::Bytes;
use grapline_proto::pb;
use rustc_hash::FxHashMap;

use crate::{Body, CustomOps, DecodeError, Function, Graph, Op, Opaque, Operation};

#[derive(Debug, Clone)]
pub struct Program {
    pub graph: Graph,
    pub(crate) functions: Vec<Function>,
    pub(crate) function_index: FxHashMap<String, usize>,
    pub(crate) gradients: Vec<Gradient>,
    pub(crate) custom_ops: CustomOps,
    /// The `GraphDef` that it was read from.
    pub(crate) origin: Bytes,
    pub(crate) versions: pb::VersionDef,
    /// The revision of `graph` as it was read. Until it changes, nodes are written in their original order.
    pub(crate) origin_revision: Option<u64>,
    pub(crate) has_library: bool,
    /// Whole fields of the library and of the `GraphDef` that the IR does not model.
    pub(crate) library_rest: Vec<Bytes>,
    pub(crate) rest: Vec<Bytes>,
    pub(crate) keeps_gradients: bool,
    pub(crate) edited_function: Option<usize>,
}

/// An entry of the library that names a gradient function.
#[derive(Debug, Clone)]
pub(crate) struct Gradient {
    /// The function that it is the gradient of; `None` for one registered by op type.
    pub of_function: Option<String>,
    pub function: String,
    pub field: Bytes,
}

impl Program {
    pub fn functions(&self) -> &[Function] {
        &self.functions
    }

    pub fn functions_mut(&mut self) -> &mut [Function] {
        &mut self.functions
    }

    /// The index of a function in [`Self::functions`].
    pub fn function_position(&self, name: &str) -> Option<usize> {
        self.function_index.get(name).copied()
    }

    pub fn function(&self, name: &str) -> Option<&Function> {
        Some(&self.functions[self.function_position(name)?])
    }

    /// Marks a function as [exported](Function::is_exported) and returns it, if it exists.
    pub fn export(&mut self, name: &str) -> Option<&mut Function> {
        let function = &mut self.functions[*self.function_index.get(name)?];
        function.is_exported = true;
        Some(function)
    }

    /// Whether the model will still be trained, so that rewrites must preserve gradients as well as values.
    pub fn keeps_gradients(&self) -> bool {
        self.keeps_gradients
    }

    /// See [`Self::keeps_gradients`].
    pub fn keep_gradients(&mut self) {
        self.keeps_gradients = true;
    }

    /// Adds a function. Panics if its name is taken.
    pub fn add_function(&mut self, function: Function) {
        let earlier = self.function_index.insert(function.name().to_owned(), self.functions.len());
        assert!(earlier.is_none(), "two functions are named {:?}", function.name());
        self.functions.push(function);
    }

    /// Drops the entries that register gradient functions by op type, which only `tf.saved_model.load` reads.
    pub fn forget_registered_gradients(&mut self) {
        self.gradients.retain(|gradient| gradient.of_function.is_some());
    }

    /// Adds a copy of a function that has a body, and returns the copy's name.
    pub fn copy_function(&mut self, position: usize) -> String {
        let mut copy = Function { is_exported: false, ..self.functions[position].clone() };
        let mut names = (self.functions.len()..).map(|number| format!("{}_{number}", copy.name()));
        let is_free = |name: &String| self.function(name).is_none() && self.custom_ops.get(name).is_none();
        let name = names.find(is_free).expect("there are more numbers than functions");
        copy.rename(&name);
        self.add_function(copy);
        name
    }

    /// Drops the functions for which `keep` is false, and their gradient entries.
    pub fn retain_functions(&mut self, keep: impl FnMut(&Function) -> bool) {
        self.functions.retain(keep);
        let before = std::mem::take(&mut self.function_index);
        self.function_index.extend(self.functions.iter().enumerate().map(|(i, f)| (f.name().to_owned(), i)));
        let is_dropped = |name: &String| before.contains_key(name) && !self.function_index.contains_key(name);
        self.gradients.retain(|gradient| !gradient.of_function.iter().chain([&gradient.function]).any(is_dropped));
    }

    /// Pairs of a function and its gradient function. The first is `None` for a gradient registered by op type.
    pub fn gradients(&self) -> impl Iterator<Item = (Option<&str>, &str)> {
        self.gradients.iter().map(|gradient| (gradient.of_function.as_deref(), gradient.function.as_str()))
    }

    /// Replaces the top graph.
    pub fn set_graph(&mut self, graph: Graph) {
        (self.graph, self.origin_revision) = (graph, None);
    }

    /// Calls `edit` with the top graph and the rest of the program, whose own graph is empty during the call.
    pub fn with_graph<R>(&mut self, edit: impl FnOnce(&mut Graph, &Self) -> R) -> R {
        let mut graph = std::mem::take(&mut self.graph);
        let result = edit(&mut graph, self);
        self.graph = graph;
        result
    }

    /// Calls `edit` with a function's body, if it has one, and the rest of the program, where that function is opaque
    /// during the call.
    pub fn with_body<R>(&mut self, position: usize, edit: impl FnOnce(&mut Body, &Self) -> R) -> Option<R> {
        let mut body = std::mem::replace(&mut self.functions[position].body, Err(Opaque::Unsupported(String::new())));
        self.edited_function = Some(position);
        let result = body.as_mut().ok().map(|body| edit(body, self));
        (self.functions[position].body, self.edited_function) = (body, None);
        result
    }

    /// Decodes the original, unedited program again.
    pub fn decode_original(&self) -> Result<Self, DecodeError> {
        Self::decode(&self.origin, &self.custom_ops)
    }

    pub fn versions(&self) -> &pb::VersionDef {
        &self.versions
    }

    /// Inside [`Self::with_body`], the index of the function that is being edited.
    pub fn edited_function(&self) -> Option<usize> {
        self.edited_function
    }

    /// The custom op signatures that it was decoded with.
    pub fn custom_ops(&self) -> &CustomOps {
        &self.custom_ops
    }

    /// Adds signatures for nodes that are read from now on.
    pub fn add_custom_ops(&mut self, list: pb::OpList) {
        self.custom_ops.add(list);
    }

    /// The top graph, then each body that is not opaque.
    pub fn graphs(&self) -> impl Iterator<Item = &Graph> {
        [&self.graph].into_iter().chain(self.functions.iter().filter_map(|function| Some(&function.body()?.graph)))
    }

    pub fn graphs_mut(&mut self) -> impl Iterator<Item = &mut Graph> {
        let bodies = self.functions.iter_mut().filter_map(|function| Some(&mut function.body_mut()?.graph));
        [&mut self.graph].into_iter().chain(bodies)
    }

    /// The ops in use that are not stock ops or functions, and have no custom signature.
    pub fn unknown_ops(&self) -> BTreeSet<&str> {
        let is_custom = |op| op == Op::Other;
        let in_top_graph = self.graph.nodes_of(is_custom).filter(|(_, node)| !node.is_absent());
        let in_functions = self.functions.iter().flat_map(|function| function.operations_of(is_custom));
        let custom = in_top_graph.map(|(_, node)| node.operation()).chain(in_functions).map(Operation::op_name);
        let is_unknown = |name: &&str| self.function(name).is_none() && self.custom_ops.get(name).is_none();
        custom.filter(is_unknown).collect()
    }
}
