//! Runs kernels for the conformance suite.
//!
//! With `--list`, it prints the supported ops. Otherwise it reads a `GraphDef` whose nodes hold their encoded input
//! tensors in the attr `_inputs`, and writes one whose nodes hold either `outputs` and `exact`, or `error`.

use std::{
    env,
    error::Error,
    io::{self, Read, Write},
};

use grapline_eval::{EvalError, Limits, evaluate, is_exact, supported_ops};
use grapline_ir::{AttrValue, Constant, Op, Operation, Tensor};
use grapline_proto::pb;
use prost::{Message, bytes::Bytes};

const LIMITS: Limits = Limits { max_bytes: 1 << 28, max_work: 1 << 32 };

fn main() -> Result<(), Box<dyn Error>> {
    if env::args().any(|argument| argument == "--list") {
        supported_ops().for_each(|op| println!("{}", op.name()));
        return Ok(());
    }
    let mut request = Vec::new();
    io::stdin().read_to_end(&mut request)?;
    let mut graph = pb::GraphDef::decode(Bytes::from(request))?;
    for node in &mut graph.node {
        let attrs = answer(node).unwrap_or_else(|error| vec![("error", format!("{error:?}").as_str().into())]);
        node.attr = attrs.into_iter().map(|(name, value)| (name.to_owned(), value.to_proto())).collect();
    }
    Ok(io::stdout().write_all(&graph.encode_to_vec())?)
}

fn answer(node: &pb::NodeDef) -> Result<Vec<(&'static str, AttrValue)>, EvalError> {
    let bare = Operation::new(Op::from_name(&node.op).unwrap_or(Op::Other));
    let operation = node.attr.iter().fold(bare, |operation, (name, value)| operation.with(name, value.clone()));
    let inputs: Vec<_> =
        operation.strings("_inputs").unwrap_or_default().iter().map(decode).collect::<Result<_, _>>()?;
    let outputs: Vec<_> = evaluate(&operation, &inputs, LIMITS)?.into_iter().map(encode).collect();
    Ok(vec![("outputs", outputs.into()), ("exact", is_exact(&operation, &inputs).into())])
}

fn decode(proto: &Bytes) -> Result<Tensor, EvalError> {
    let constant = Constant::parse(proto.clone()).ok_or(EvalError::Invalid("the tensor's header is damaged"))?;
    Ok(constant.to_tensor(LIMITS.max_bytes)?)
}

fn encode(tensor: Tensor) -> Bytes {
    let (head, payload) = Constant::from(tensor).encode();
    [&head[..], &payload].concat().into()
}
