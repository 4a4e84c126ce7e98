//! Library functions.

use std::{collections::BTreeSet, sync::Arc};

use bytes::Bytes;

use crate::{Attr, AttrValue, Effect, Graph, Node, NodeId, Op, Operation, Signature};

/// A function of a model's library, cheap to write back for as long as its body is unchanged.
#[derive(Debug, Clone)]
pub struct Function {
    pub(crate) signature: Arc<Signature>,
    pub(crate) attrs: Vec<Arc<Attr>>,
    /// The body, or the reason why it is opaque.
    pub(crate) body: Result<Body, Opaque>,
    /// The ops and attrs of an opaque body's nodes, which are known even when its edges are not.
    pub(crate) opaque_operations: Vec<Operation>,
    /// The `FunctionDef` that it was read from.
    pub(crate) origin: Bytes,
    /// The revision of the body's graph that `origin` describes.
    pub(crate) origin_revision: Option<u64>,
    pub(crate) is_exported: bool,
}

/// Why a function's body is not a graph.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Opaque {
    /// TensorFlow would reject it too.
    #[error("{0}")]
    Invalid(String),
    /// It may be valid, but the IR cannot represent it.
    #[error("{0}")]
    Unsupported(String),
}

/// A function body as a graph. Arguments, results, control outputs and nodes with side effects are preserved.
#[derive(Debug, Clone)]
pub struct Body {
    pub graph: Graph,
    /// An `_Arg` node for each argument, named after it.
    pub args: Vec<NodeId>,
    /// A `_Retval` node for each result.
    pub results: Vec<NodeId>,
    /// The control outputs: nodes that must run before a call finishes, each with its name in the signature.
    pub control_results: Vec<(String, NodeId)>,
}

impl Body {
    /// Stops preserving assertions and calls that were rewritten to pure ops, unless they are control outputs.
    pub fn release_pure_nodes(&mut self) {
        let is_now_pure = |node: &Node| {
            node.is_preserved()
                && node.is_retyped()
                && !node.op().is_arg_or_retval()
                && node.effect() == Effect::Pure
                && !node.is_marked_do_not_remove()
        };
        let mut pure_nodes: BTreeSet<_> =
            self.graph.nodes().filter(|(_, node)| is_now_pure(node)).map(|(id, _)| id).collect();
        self.control_results.iter().for_each(|(_, id)| _ = pure_nodes.remove(id));
        pure_nodes.into_iter().for_each(|id| self.graph.release(id));
    }

    /// Whether a call may run the node for its side effects, even though no result needs it.
    pub fn runs_for_side_effects(node: &Node) -> bool {
        node.effect() >= Effect::Checks
            && node.signature().is_none_or(|signature| signature.definition().is_stateful || node.op() == Op::Other)
            || node.op_name().contains("Dataset")
    }
}

impl Function {
    pub fn name(&self) -> &str {
        &self.signature.definition().name
    }

    pub fn signature(&self) -> &Arc<Signature> {
        &self.signature
    }

    /// Attrs of the function itself, such as `_noinline`.
    pub fn attrs(&self) -> &[Arc<Attr>] {
        &self.attrs
    }

    pub fn attr(&self, name: &str) -> Option<&AttrValue> {
        self.attrs.iter().rfind(|attr| attr.name() == name).map(|attr| attr.value())
    }

    /// Whether a SavedModel lets its users call the function, with any arguments. Its name and signature must stay.
    pub fn is_exported(&self) -> bool {
        self.is_exported
    }

    /// Whether the function has attr parameters, such as type parameters, that each caller binds.
    pub fn is_generic(&self) -> bool {
        !self.signature.definition().attr.is_empty()
    }

    /// `None` if the body could not be converted to a graph. It is then opaque, and written back unchanged.
    pub fn body(&self) -> Option<&Body> {
        self.body.as_ref().ok()
    }

    pub fn body_mut(&mut self) -> Option<&mut Body> {
        self.body.as_mut().ok()
    }

    /// Replaces the body with one that has the same arguments and results.
    pub fn set_body(&mut self, body: Body) {
        (self.body, self.origin_revision) = (Ok(body), None);
    }

    /// Whether the body is no longer the one that was read.
    pub fn is_edited(&self) -> bool {
        self.body().is_some_and(|body| self.origin_revision != Some(body.graph.revision()))
    }

    /// Why there is no [`Self::body`].
    pub fn why_opaque(&self) -> Option<&Opaque> {
        self.body.as_ref().err()
    }

    /// Calls `visit` with each name that may refer to a function, in the body and in the function's own attrs.
    pub fn for_each_function<'a>(&'a self, visit: &mut dyn FnMut(&'a str)) {
        self.attrs.iter().for_each(|attr| attr.value().for_each_function(visit));
        self.signature.attrs().filter_map(|(_, default)| default).for_each(|value| value.for_each_function(visit));
        self.operations_naming_functions().for_each(|operation| operation.for_each_function(visit));
    }

    /// The [`Self::operations`] that may refer to a function.
    pub fn operations_naming_functions(&self) -> impl Iterator<Item = &Operation> {
        let nodes = self.body().into_iter().flat_map(|body| body.graph.nodes_naming_functions());
        nodes.map(|(_, node)| node.operation()).chain(&self.opaque_operations)
    }

    /// The [`Self::operations`] whose op satisfies `is_wanted`.
    pub fn operations_of(&self, is_wanted: fn(Op) -> bool) -> impl Iterator<Item = &Operation> {
        let nodes = self.body().into_iter().flat_map(move |body| body.graph.nodes_of(is_wanted));
        let opaque = self.opaque_operations.iter().filter(move |operation| is_wanted(operation.op()));
        nodes.map(|(_, node)| node.operation()).chain(opaque)
    }

    /// The operation of each node in the body, opaque or not.
    pub fn operations(&self) -> impl Iterator<Item = &Operation> {
        let nodes = self.body().into_iter().flat_map(|body| body.graph.nodes());
        nodes.map(|(_, node)| node.operation()).chain(&self.opaque_operations)
    }
}
