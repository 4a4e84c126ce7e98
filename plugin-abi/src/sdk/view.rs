//! Follows a graph's edges in both directions, and edits it without losing control dependencies.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Graph, Node, Tensor};

/// How far [`View::replace`] looks between a node and its new inputs.
const MAX_REPLACED_NODES: usize = 256;

/// A [`Graph`] with an index of its edges. A tensor is named as in [`Node::inputs`].
///
/// ```
/// # use grapline_plugin_abi::{Graph, Item, Node, Result, View};
/// # fn optimize(graph: &mut Graph, item: &Item) -> Result<()> {
/// let mut view = View::new(graph, item.preserved()?);
/// view.rewrite("Cosh", |view, cosh| {
///     let neg = view.source(&cosh.inputs[0], "Neg")?;
///     Some(Node::new("", "Cosh").with_inputs([&neg.inputs[0]]).with_attr("T", cosh.attrs["T"].clone()))
/// });
/// view.clean_up();
/// # Ok(())
/// # }
/// ```
pub struct View<'g, 'a> {
    graph: &'g mut Graph<'a>,
    positions: HashMap<String, usize>,
    /// For each node, those with a data or control edge from it.
    readers: Vec<BTreeSet<usize>>,
    preserved: HashSet<String>,
    /// The nodes that have lost a reader.
    released: Vec<usize>,
}

/// The node and the output that an input names. A control input has no output.
fn split(input: &str) -> (&str, Option<usize>) {
    let with_port = input.rsplit_once(':').and_then(|(node, port)| Some((node, Some(port.parse().ok()?))));
    input.strip_prefix('^').map(|node| (node, None)).or(with_port).unwrap_or((input, Some(0)))
}

impl<'g, 'a> View<'g, 'a> {
    /// The `preserved` nodes, as from [`Item::preserved`](super::Item::preserved), may be fed or fetched. They are never
    /// removed, and no query looks into one.
    pub fn new(graph: &'g mut Graph<'a>, preserved: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let positions = graph.nodes.iter().enumerate().map(|(at, node)| (node.name.clone(), at)).collect();
        let (count, preserved) = (graph.nodes.len(), preserved.into_iter().map(Into::into).collect());
        let mut view =
            Self { graph, positions, readers: vec![BTreeSet::new(); count], preserved, released: Vec::new() };
        (0..count).for_each(|at| view.link(at));
        view
    }

    pub fn nodes(&self) -> &[Node<'a>] {
        &self.graph.nodes
    }

    /// The node that outputs a tensor, or that has this name.
    pub fn producer(&self, tensor: &str) -> Option<&Node<'a>> {
        Some(&self.graph.nodes[self.position(tensor)?])
    }

    /// The nodes with a data or a control edge from the node of this name.
    pub fn readers(&self, node: &str) -> impl Iterator<Item = &Node<'a>> {
        self.position(node).into_iter().flat_map(|at| &self.readers[at]).map(|&at| &self.graph.nodes[at])
    }

    /// The producer, if it has this op, is not preserved, and the tensor is its first output.
    pub fn source(&self, tensor: &str, op: &str) -> Option<&Node<'a>> {
        self.producer(tensor)
            .filter(|node| node.op == op && split(tensor).1 == Some(0) && !self.preserved.contains(&node.name))
    }

    /// For a node with two operands in either order: the [source](Self::source) of one, and the other operand.
    pub fn either_source<'n>(&self, node: &'n Node, op: &str) -> Option<(&Node<'a>, &'n str)> {
        node.in_either_order().find_map(|[operand, other]| Some((self.source(operand, op)?, other)))
    }

    pub fn constant(&self, tensor: &str) -> Option<Tensor<'_>> {
        self.source(tensor, "Const")?.attrs.get("value")?.tensor()
    }

    /// For a node with two operands of which one is a scalar constant with this value, in its dtype: the other.
    pub fn operand_beside<'n>(&self, node: &'n Node, number: f64) -> Option<&'n str> {
        let is_it = |constant: Tensor| {
            let wanted = Tensor::from_numbers(constant.dtype(), &[], &[number]).and_then(|it| it.numbers());
            constant.dims().is_empty() && wanted.is_some() && constant.numbers() == wanted
        };
        node.in_either_order().find_map(|[operand, other]| self.constant(operand).is_some_and(is_it).then_some(other))
    }

    /// Returns its name, which has a suffix if the one that it came with is taken.
    pub fn add(&mut self, mut node: Node<'a>) -> String {
        let names = [node.name.clone()].into_iter().chain((1..).map(|number| format!("{}_{number}", node.name)));
        node.name =
            { names }.find(|name| !self.positions.contains_key(name)).expect("there are more numbers than nodes");
        let (name, at) = (node.name.clone(), self.graph.nodes.len());
        self.positions.insert(name.clone(), at);
        self.graph.nodes.push(node);
        self.readers.push(BTreeSet::new());
        self.link(at);
        name
    }

    /// Gives the node of this name the op, inputs and attrs of `new`. It keeps its name, device and `_` attrs, and takes
    /// the control inputs of the nodes that it now bypasses. Does nothing if there is no such node.
    pub fn replace(&mut self, name: &str, mut new: Node<'a>) {
        let Some(at) = self.position(name) else { return };
        let controls = self
            .bypassed(at, &new)
            .into_iter()
            .flat_map(|at| &self.graph.nodes[at].inputs)
            .filter(|it| it.starts_with('^'));
        for control in Vec::from_iter(controls.cloned()) {
            new.inputs.extend((!new.inputs.contains(&control)).then_some(control));
        }
        self.unlink(at);
        let node = &mut self.graph.nodes[at];
        node.attrs.retain(|name, _| name.starts_with('_'));
        node.attrs.extend(new.attrs);
        (node.op, node.inputs) = (new.op, new.inputs);
        self.link(at);
    }

    /// Makes the readers of the tensor `old` read `new`, except for the producer of `new` itself.
    pub fn replace_uses(&mut self, old: &str, new: &str) {
        let readers = Vec::from_iter(self.position(old).into_iter().flat_map(|at| self.readers[at].iter().copied()));
        for at in readers {
            self.unlink(at);
            let node = &mut self.graph.nodes[at];
            let inputs = node.inputs.iter_mut().filter(|input| node.name != split(new).0 && split(input) == split(old));
            inputs.for_each(|input| new.clone_into(input));
            self.link(at);
        }
    }

    /// [Replaces](Self::replace) each node with this op for which `replacement` returns one. Returns how many.
    pub fn rewrite(&mut self, op: &str, mut replacement: impl FnMut(&Self, &Node<'a>) -> Option<Node<'a>>) -> usize {
        let mut count = 0;
        for at in 0..self.graph.nodes.len() {
            let node = &self.graph.nodes[at];
            if let Some(new) = (node.op == op).then(|| replacement(self, node)).flatten() {
                self.replace(&node.name.clone(), new);
                count += 1;
            }
        }
        count
    }

    /// Removes the nodes that the edits left without readers.
    pub fn clean_up(mut self) {
        let mut is_kept = vec![true; self.graph.nodes.len()];
        while let Some(at) = self.released.pop() {
            let node = &self.graph.nodes[at];
            let is_needed = !self.readers[at].is_empty() || self.preserved.contains(&node.name) || node.op == "_Arg";
            if !is_needed && std::mem::take(&mut is_kept[at]) {
                self.unlink(at);
            }
        }
        let mut is_kept = is_kept.into_iter();
        self.graph.nodes.retain(|_| is_kept.next() == Some(true));
    }

    fn position(&self, input: &str) -> Option<usize> {
        self.positions.get(split(input).0).copied()
    }

    fn sources(&self, inputs: &[String]) -> Vec<usize> {
        inputs.iter().filter_map(|input| self.position(input)).collect()
    }

    fn link(&mut self, at: usize) {
        self.sources(&self.graph.nodes[at].inputs).into_iter().for_each(|source| _ = self.readers[source].insert(at));
    }

    fn unlink(&mut self, at: usize) {
        for source in self.sources(&self.graph.nodes[at].inputs) {
            self.readers[source].remove(&at);
            self.released.push(source);
        }
    }

    /// The root, and the nodes on a data path to it from an input of `new`.
    fn bypassed(&self, root: usize, new: &Node) -> BTreeSet<usize> {
        let data_sources = |at: usize| self.sources(self.graph.nodes[at].operands());
        let (mut reached, mut upstream) = (self.sources(new.operands()), vec![root]);
        for next in 0..MAX_REPLACED_NODES {
            for source in upstream.get(next).map(|&at| data_sources(at)).unwrap_or_default() {
                upstream.extend((!reached.contains(&source) && !upstream.contains(&source)).then_some(source));
            }
        }
        let mut bypassed = BTreeSet::from([root]);
        while let Some(at) = reached.pop() {
            reached.extend(self.readers[at].iter().filter(|&&reader| {
                upstream.contains(&reader) && data_sources(reader).contains(&at) && bypassed.insert(reader)
            }));
        }
        bypassed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn graph(lines: &str) -> Graph<'static> {
        let mut graph = Graph::default();
        for words in lines.split(';').map(|line| Vec::from_iter(line.split_whitespace())) {
            graph.nodes.push(Node::new(words[0], words[1]).with_inputs(&words[2..]));
        }
        graph
    }

    fn text(graph: &Graph) -> String {
        Vec::from_iter(
            graph.nodes.iter().map(|node| [&[node.name.clone(), node.op.clone()], &node.inputs[..]].concat().join(" ")),
        )
        .join("; ")
    }

    fn without_neg(lines: &str, preserved: &[&str]) -> String {
        let mut graph = graph(lines);
        let mut view = View::new(&mut graph, preserved.iter().copied());
        view.rewrite("Cosh", |view, cosh| {
            Some(Node::new("", "Cosh").with_inputs(view.source(&cosh.inputs[0], "Neg")?.operands()))
        });
        view.clean_up();
        text(&graph)
    }

    #[test]
    fn a_replacement_keeps_control_inputs_and_what_others_need() {
        let lines = "x In; ready NoOp; n Neg x ^ready; y Cosh n:0";
        assert_eq!(without_neg(lines, &["y"]), "x In; ready NoOp; y Cosh x ^ready");
        assert_eq!(without_neg(lines, &["y", "n"]), lines);
        assert_eq!(without_neg("x In; n Neg x; y Cosh n; z NoOp ^n", &["y"]), "x In; n Neg x; y Cosh x; z NoOp ^n");
    }

    #[test]
    fn a_node_can_be_put_between_a_tensor_and_its_readers() {
        let mut graph = graph("x In; a Neg x; b Abs x:1; c NoOp ^x");
        let mut view = View::new(&mut graph, ["x"]);
        let name = view.add(Node::new("x", "Copy").with_inputs(["x"]));
        view.replace_uses("x:0", &name);
        assert_eq!(Vec::from_iter(view.readers("x").map(|node| node.name.as_str())), ["b", "c", "x_1"]);
        view.clean_up();
        assert_eq!(text(&graph), "x In; a Neg x_1; b Abs x:1; c NoOp ^x; x_1 Copy x");
    }
}
