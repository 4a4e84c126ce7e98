//! How the conformance suite talks to a probe: each node of a `GraphDef` is a request, and then its answer.

use std::{
    error::Error,
    io::{self, Read, Write},
};

use grapline_eval::EvalError;
use grapline_ir::{AttrValue, Constant, Op, Operation, Tensor};
use grapline_proto::pb;
use prost::{Message, bytes::Bytes};

pub type Answer = Vec<(&'static str, AttrValue)>;

/// Reads requests from standard input, and writes them with other attrs: those of the answer, or `error`.
pub fn serve(answer_all: impl FnOnce(Vec<Operation>) -> Vec<Result<Answer, String>>) -> Result<(), Box<dyn Error>> {
    let mut input = Vec::new();
    io::stdin().read_to_end(&mut input)?;
    let mut graph = pb::GraphDef::decode(Bytes::from(input))?;
    let request = |node: &pb::NodeDef| {
        let bare = Operation::new(Op::from_name(&node.op).unwrap_or(Op::Other));
        node.attr.iter().fold(bare, |operation, (name, value)| operation.with(name, value.clone()))
    };
    let answers = answer_all(graph.node.iter().map(request).collect());
    for (node, answer) in graph.node.iter_mut().zip(answers) {
        let attrs = answer.unwrap_or_else(|error| vec![("error", error.as_str().into())]);
        node.attr = attrs.into_iter().map(|(name, value)| (name.to_owned(), value.to_proto())).collect();
    }
    Ok(io::stdout().write_all(&graph.encode_to_vec())?)
}

/// The encoded tensors in the attr `_inputs`.
pub fn inputs(request: &Operation) -> Result<Vec<Tensor>, EvalError> {
    let decode = |proto: &Bytes| {
        let constant = Constant::parse(proto.clone()).ok_or(EvalError::Invalid("the tensor's header is damaged"))?;
        Ok(constant.to_tensor(1 << 28)?)
    };
    request.strings("_inputs").unwrap_or_default().iter().map(decode).collect()
}

pub fn outputs(tensors: Vec<Tensor>) -> Answer {
    let encode = |tensor: Tensor| {
        let (head, payload) = Constant::from(tensor).encode();
        Bytes::from([&head[..], &payload].concat())
    };
    vec![("outputs", tensors.into_iter().map(encode).collect::<Vec<_>>().into())]
}
