//! The fetches, feeds and kept nodes that must survive optimization.

use grapline_ir::{Graph, NodeId, split_tensor_name};
use grapline_proto::did_you_mean;
use wildmatch::WildMatch;

use crate::{Model, analysis::table_initializers, freeze::calls_that_need_objects, saved::TABLE_INITIALIZERS};

/// Names in the top graph, each `y` or `y:1`, or several separated by commas.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Interface {
    fetches: Vec<String>,
    feeds: Vec<String>,
    keeps: Vec<String>,
}

impl Interface {
    /// Adds outputs. Without these or a signature, every node that nothing reads is an output.
    pub fn fetch(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.fetches.extend(names.into_iter().map(Into::into));
        self
    }

    /// Adds nodes that may be fed, so that nothing is assumed about their values. Placeholders always may be.
    pub fn feed(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.feeds.extend(names.into_iter().map(Into::into));
        self
    }

    /// Adds nodes to keep although no output needs them. `*` matches any text, and `?` one character.
    pub fn keep(mut self, patterns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.keeps.extend(patterns.into_iter().map(Into::into));
        self
    }

    /// Replaces each name for which `rename` returns a new one. `graph` decides how comma-separated lists split.
    pub(super) fn rename(&mut self, graph: &Graph, rename: impl Fn(&str) -> Option<String>) {
        for arguments in [&mut self.fetches, &mut self.feeds, &mut self.keeps] {
            let names = arguments.iter().flat_map(|argument| names_in(graph, argument));
            *arguments = names.map(|name| rename(name).unwrap_or_else(|| name.to_owned())).collect();
        }
    }

    #[doc(hidden)]
    pub fn has_fetches(&self) -> bool {
        !self.fetches.is_empty()
    }

    #[doc(hidden)]
    pub fn resolve(&self, graph: &Graph) -> Result<Resolved<'_>, InterfaceError> {
        let ids = |found: Vec<(NodeId, &str)>| found.into_iter().map(|(id, _)| id).collect();
        Ok(Resolved {
            fetches: resolve(graph, "fetch", &self.fetches, find_tensor)?,
            feeds: ids(resolve(graph, "feed", &self.feeds, find_tensor)?),
            kept: ids(resolve(graph, "keep", &self.keeps, find_matches)?),
        })
    }
}

/// A name in an [`Interface`] that the model does not have.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cannot {verb} {name:?}: {problem}")]
pub struct InterfaceError {
    verb: &'static str,
    name: String,
    problem: String,
}

impl InterfaceError {
    /// For a name that was given for another purpose, such as an op to `run`.
    #[doc(hidden)]
    pub fn with_verb(self, verb: &'static str) -> Self {
        Self { verb, ..self }
    }
}

/// The nodes of an [`Interface`].
pub struct Resolved<'a> {
    /// Each node, with the name as it was given.
    pub fetches: Vec<(NodeId, &'a str)>,
    pub feeds: Vec<NodeId>,
    pub kept: Vec<NodeId>,
}

impl Resolved<'_> {
    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.fetches.iter().map(|(id, _)| id).chain(&self.feeds).chain(&self.kept).copied()
    }
}

pub(crate) fn preserve(model: &mut Model, interface: &Interface) -> Result<Vec<String>, InterfaceError> {
    let mut names = Vec::new();
    model.try_each_graph(|model| preserve_in_graph(model, interface).map(|own| names = own))?;
    Ok(names)
}

/// Resolves `interface`. If the model has no init op, the initializers of the tables that its outputs use are kept too.
pub(crate) fn resolve_with_initializers<'a>(
    model: &Model,
    interface: &'a Interface,
) -> Result<Resolved<'a>, InterfaceError> {
    let graph = &model.program.graph;
    let mut given = interface.resolve(graph)?;
    let mut metas = model.meta.iter();
    let has_init = metas.any(|meta| meta.init_op().is_some() || !meta.node_list(TABLE_INITIALIZERS).is_empty());
    if !has_init && !given.fetches.is_empty() {
        let roots = given.fetches.iter().map(|(id, _)| id).chain(&given.kept).copied();
        given.kept.extend(table_initializers(graph, roots));
    }
    Ok(given)
}

fn preserve_in_graph(model: &mut Model, interface: &Interface) -> Result<Vec<String>, InterfaceError> {
    let graph = &model.program().graph;
    let Resolved { fetches: mut outputs, feeds, kept } = resolve_with_initializers(model, interface)?;
    if outputs.is_empty() && model.signature_keys().is_empty() {
        let unused = graph.present_nodes().filter(|(_, node)| node.is_unused());
        outputs = unused.map(|(id, node)| (id, node.name())).collect();
    }
    let names: Vec<_> = outputs.iter().map(|&(_, name)| name.to_owned()).collect();
    let preserved: Vec<_> = outputs.iter().map(|&(id, _)| id).chain(kept).collect();

    let program = model.program_mut();
    preserved.into_iter().for_each(|id| program.graph.preserve(id));
    feeds.into_iter().for_each(|id| program.graph.mark_fed(id));
    for graph in program.graphs_mut() {
        let pinned: Vec<_> =
            graph.nodes().filter(|(_, node)| node.is_marked_do_not_remove()).map(|(id, _)| id).collect();
        pinned.into_iter().for_each(|id| graph.preserve(id));
    }
    if let Some(meta) = &model.meta {
        let calls = calls_that_need_objects(&model.program, meta);
        calls.into_iter().for_each(|id| model.program.graph.mark_fed(id));
        meta.preserve(&mut model.program);

        model.fetches.extend(meta.output_parts().map(|part| part.tensor.to_owned()));
    }
    model.fetches.extend(names.iter().map(|name| name.trim_start_matches('^').to_owned()));
    Ok(names)
}

/// Each node that `arguments` name, with the name as it was given.
fn resolve<'a>(
    graph: &Graph,
    verb: &'static str,
    arguments: &'a [String],
    find: fn(&Graph, &str) -> Result<Vec<NodeId>, String>,
) -> Result<Vec<(NodeId, &'a str)>, InterfaceError> {
    let mut found = Vec::new();
    for argument in arguments {
        for name in names_in(graph, argument) {
            let ids = find(graph, name).map_err(|problem| InterfaceError { verb, name: name.to_owned(), problem })?;
            found.extend(ids.into_iter().map(|id| (id, name)));
        }
    }
    Ok(found)
}

fn names_in<'a>(graph: &Graph, argument: &'a str) -> Vec<&'a str> {
    let mut names: Vec<_> = argument.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
    // An empty argument is probably an unset shell variable, so it is an error rather than the default.
    if names.is_empty() || graph.find_present(split_tensor_name(argument).0).is_some() {
        names = vec![argument];
    }
    names
}

pub(super) fn find_tensor(graph: &Graph, name: &str) -> Result<Vec<NodeId>, String> {
    let (node, port) = split_tensor_name(name.strip_prefix('^').unwrap_or(name));
    let Some(id) = graph.find_present(node) else {
        let hint = did_you_mean(node, graph.present_nodes().map(|(_, node)| node.name()));
        let hint = if hint.is_empty() { "; `grapline inspect` lists the inputs and likely outputs" } else { &hint };
        return Err(format!("the graph has no node of this name{hint}"));
    };
    let op = graph[id].op_name();
    match (port, graph[id].output_count()) {
        (Some(_), Some(0)) => Err(format!("this {op} has no outputs; write {node:?}")),
        (Some(1..), Some(1)) => Err(format!("this {op} has only output 0")),
        (Some(port), Some(count)) if port as usize >= count => Err(format!("this {op} has outputs 0 to {}", count - 1)),
        _ => Ok(vec![id]),
    }
}

fn find_matches(graph: &Graph, pattern: &str) -> Result<Vec<NodeId>, String> {
    if !pattern.contains(['*', '?']) {
        return find_tensor(graph, pattern);
    }
    let glob = WildMatch::new(split_tensor_name(pattern).0);
    let ids: Vec<_> = graph.present_nodes().filter(|(_, node)| glob.matches(node.name())).map(|(id, _)| id).collect();
    if ids.is_empty() {
        let hint =
            did_you_mean(pattern.trim_matches(['*', '?', '/']), graph.present_nodes().map(|(_, node)| node.name()));
        return Err(format!("no node's full name matches{hint}"));
    }
    Ok(ids)
}
