//! The nodes of a model that its users touch, and that must therefore survive.

use grapline_ir::{AttrValue, Graph, Node, NodeId, split_tensor_name};
use grapline_proto::did_you_mean;
use wildmatch::WildMatch;

use super::Model;

/// Names in the top graph, each `y` or `y:1`, or several separated by commas.
#[derive(Debug, Clone, Default)]
pub struct Interface {
    fetches: Vec<String>,
    feeds: Vec<String>,
    keeps: Vec<String>,
}

impl Interface {
    /// Adds outputs. Without any, every node that nothing reads is one.
    pub fn fetch(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.fetches.extend(names.into_iter().map(Into::into));
        self
    }

    /// Adds nodes that may be fed, so that nothing is assumed of their values. Placeholders always may.
    pub fn feed(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.feeds.extend(names.into_iter().map(Into::into));
        self
    }

    /// Adds nodes that stay although no output needs them. `*` stands for any text, and `?` for one character.
    pub fn keep(mut self, patterns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.keeps.extend(patterns.into_iter().map(Into::into));
        self
    }
}

/// A name of an [`Interface`] that the model lacks.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cannot {verb} {name:?}: {problem}")]
pub struct InterfaceError {
    verb: &'static str,
    name: String,
    problem: String,
}

impl Model {
    /// Protects `interface` from the passes, and gives the names of the outputs.
    pub fn preserve(&mut self, interface: &Interface) -> Result<Vec<String>, InterfaceError> {
        let graph = &self.program().graph;
        let mut outputs = resolve(graph, "fetch", &interface.fetches, find_tensor)?;
        let feeds = resolve(graph, "feed", &interface.feeds, find_tensor)?;
        let kept = resolve(graph, "keep", &interface.keeps, find_matches)?;
        if outputs.is_empty() {
            outputs = present(graph).filter(|(_, node)| node.is_unused()).map(|(id, node)| (id, node.name())).collect();
        }
        let names: Vec<_> = outputs.iter().map(|&(_, name)| name.to_owned()).collect();
        let preserved: Vec<_> = outputs.iter().chain(&kept).map(|&(id, _)| id).collect();
        let fed: Vec<_> = feeds.iter().map(|&(id, _)| id).collect();

        let program = self.program_mut();
        preserved.into_iter().for_each(|id| program.graph.preserve(id));
        fed.into_iter().for_each(|id| program.graph.mark_fed(id));
        for graph in program.graphs_mut() {
            let is_pinned =
                |node: &Node| matches!(node.given_attr("_grappler_do_not_remove"), Some(AttrValue::Bool(true)));
            let pinned: Vec<_> = graph.nodes().filter(|(_, node)| is_pinned(node)).map(|(id, _)| id).collect();
            pinned.into_iter().for_each(|id| graph.preserve(id));
        }
        self.fetches.extend(names.iter().map(|name| name.trim_start_matches('^').to_owned()));
        Ok(names)
    }

    pub(crate) fn fetches(&self) -> &[String] {
        &self.fetches
    }

    pub(crate) fn preserve_by_default(&mut self) {
        self.preserve(&Interface::default()).expect("an interface without names has no wrong one");
    }
}

/// Each node that `arguments` name, with the text that names it.
fn resolve<'a>(
    graph: &Graph,
    verb: &'static str,
    arguments: &'a [String],
    find: fn(&Graph, &str) -> Result<Vec<NodeId>, String>,
) -> Result<Vec<(NodeId, &'a str)>, InterfaceError> {
    let mut found = Vec::new();
    for argument in arguments {
        let mut names: Vec<_> = argument.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
        // An empty argument is more likely an unset shell variable than a wish for the default.
        if names.is_empty() || find_node(graph, split_tensor_name(argument).0).is_some() {
            names = vec![argument];
        }
        for name in names {
            let ids = find(graph, name).map_err(|problem| InterfaceError { verb, name: name.to_owned(), problem })?;
            found.extend(ids.into_iter().map(|id| (id, name)));
        }
    }
    Ok(found)
}

fn find_tensor(graph: &Graph, name: &str) -> Result<Vec<NodeId>, String> {
    let (node, port) = split_tensor_name(name.strip_prefix('^').unwrap_or(name));
    let Some(id) = find_node(graph, node) else {
        let hint = did_you_mean(node, present(graph).map(|(_, node)| node.name()));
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
    let ids: Vec<_> = present(graph).filter(|(_, node)| glob.matches(node.name())).map(|(id, _)| id).collect();
    if ids.is_empty() {
        let hint = did_you_mean(pattern.trim_matches(['*', '?', '/']), present(graph).map(|(_, node)| node.name()));
        return Err(format!("no node's whole name matches{hint}"));
    }
    Ok(ids)
}

fn find_node(graph: &Graph, name: &str) -> Option<NodeId> {
    graph.find(name).filter(|&id| !graph[id].is_absent())
}

fn present(graph: &Graph) -> impl Iterator<Item = (NodeId, &Node)> {
    graph.nodes().filter(|(_, node)| !node.is_absent())
}
