//! An editable `GraphDef`. Weights are borrowed from the host, and fields that are not exposed here are preserved.

use std::{borrow::Cow, collections::BTreeMap};

use super::{Attr, Result, Tensor, wire};

const GRAPH_NODE: u64 = 1;
const NAME: u64 = 1;
const OP: u64 = 2;
const INPUT: u64 = 3;
const DEVICE: u64 = 4;
const ATTR: u64 = 5;

/// A model's top graph, or a function's body between `_Arg` and `_Retval` nodes.
#[derive(Debug, Clone, Default)]
pub struct Graph<'a> {
    /// In any order.
    pub nodes: Vec<Node<'a>>,
    rest: Vec<&'a [u8]>,
}

#[derive(Debug, Clone, Default)]
pub struct Node<'a> {
    pub name: String,
    pub op: String,
    /// `node` or `node:1` for each data input, then `^node` for each control input.
    pub inputs: Vec<String>,
    pub device: String,
    pub attrs: BTreeMap<String, Attr<'a>>,
    rest: Vec<&'a [u8]>,
}

impl<'a> Graph<'a> {
    pub fn decode(graph_def: &'a [u8]) -> Result<Self> {
        let mut graph = Self::default();
        for field in wire::split(graph_def)? {
            match field.number {
                GRAPH_NODE => graph.nodes.push(Node::decode(field.payload)?),
                _ => graph.rest.push(field.whole),
            }
        }
        Ok(graph)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut pieces = Vec::new();
        for own in self.nodes.iter().map(Node::pieces) {
            pieces.push(wire::header(GRAPH_NODE, own.iter().map(|piece| piece.len()).sum()).into());
            pieces.extend(own);
        }
        pieces.extend(self.rest.iter().map(|&field| field.into()));
        pieces.concat()
    }
}

impl<'a> Node<'a> {
    pub fn new(name: impl Into<String>, op: impl Into<String>) -> Self {
        Self { name: name.into(), op: op.into(), ..Self::default() }
    }

    /// A `Const` that holds the tensor.
    pub fn constant(name: impl Into<String>, value: Tensor) -> Self {
        Self::new(name, "Const").with_attr("dtype", value.dtype()).with_attr("value", value)
    }

    #[must_use]
    pub fn with_inputs(mut self, inputs: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.inputs.extend(inputs.into_iter().map(|input| input.as_ref().to_owned()));
        self
    }

    #[must_use]
    pub fn with_attr(mut self, name: &str, value: impl Into<Attr<'a>>) -> Self {
        self.attrs.insert(name.to_owned(), value.into());
        self
    }

    /// The data inputs.
    pub fn operands(&self) -> &[String] {
        &self.inputs[..self.inputs.iter().take_while(|input| !input.starts_with('^')).count()]
    }

    /// Whether it has this attr, with the value true.
    pub fn is_set(&self, attr: &str) -> bool {
        self.attrs.get(attr).and_then(Attr::bool) == Some(true)
    }

    /// Both orders of the operands, if there are two.
    pub fn in_either_order(&self) -> impl Iterator<Item = [&str; 2]> {
        let both = <&[String; 2]>::try_from(self.operands()).into_iter();
        both.flat_map(|[a, b]| [[a, b], [b, a]]).map(|order| order.map(String::as_str))
    }

    fn decode(node_def: &'a [u8]) -> Result<Self> {
        let mut node = Self::default();
        for field in wire::split(node_def)? {
            match field.number {
                NAME => node.name = field.text()?,
                OP => node.op = field.text()?,
                INPUT => node.inputs.push(field.text()?),
                DEVICE => node.device = field.text()?,
                ATTR => node.attrs.extend([Attr::entry(field.payload)?]),
                _ => node.rest.push(field.whole),
            }
        }
        Ok(node)
    }

    /// The `NodeDef`, with no attr's value copied.
    fn pieces(&self) -> Vec<Cow<'_, [u8]>> {
        let inputs = self.inputs.iter().map(|input| (INPUT, input));
        let texts = [(NAME, &self.name), (OP, &self.op)].into_iter().chain(inputs).chain([(DEVICE, &self.device)]);
        let mut pieces: Vec<_> =
            texts.map(|(number, text)| wire::bytes_field(number, text.as_bytes()).into()).collect();
        for (name, value) in &self.attrs {
            let value = value.encoded();
            let head = [wire::bytes_field(1, name.as_bytes()), wire::header(2, value.len())].concat();
            pieces.extend([wire::header(ATTR, head.len() + value.len()).into(), head.into(), value.into()]);
        }
        pieces.extend(self.rest.iter().map(|&field| field.into()));
        pieces
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_from_a_newer_tensorflow_are_written_back() {
        let bytes = b"\x0a\x15\x0a\x01y\x12\x01N\x22\x01d\x2a\x07\x0a\x01k\x12\x02\x18\x07\xf8\x01\x05\xf8\x01\x06";
        let graph = Graph::decode(bytes).unwrap();
        assert_eq!(graph.nodes[0].attrs["k"].int(), Some(7));
        assert_eq!(graph.encode(), bytes);
        assert!(Graph::decode(&bytes[..9]).is_err());
    }
}
