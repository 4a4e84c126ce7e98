//! A graph that a plugin is optimizing, and its inferred shapes.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use grapline_ir::{Constant, CustomOps, DType, Graph, NodeId, Op, Operation, PartialShape, Program, Tensor, Value};
use grapline_pipeline::plugin::protocol::Task;
use grapline_proto::{pb, wire};
use grapline_shapes::{Dim, Shapes};
use prost::Message;

/// The offset from a `DataType` to its `_REF` variant.
const REFERENCE: i32 = 100;
const PROPERTIES_VALUE: u32 = 3;

/// The model's functions and custom ops. Nothing is decoded unless the plugin asks for shapes.
pub struct ModelContext {
    functions: Bytes,
    ops: Bytes,
    decoded: OnceLock<Result<Program, String>>,
}

impl ModelContext {
    pub fn new(functions: Bytes, ops: Bytes) -> Self {
        Self { functions, ops, decoded: OnceLock::new() }
    }

    fn program(&self) -> Result<&Program, &String> {
        let decode = || {
            let mut custom_ops = CustomOps::default();
            custom_ops.add(pb::OpList::decode(self.ops.clone()).map_err(|error| error.to_string())?);
            Program::decode(&self.functions, &custom_ops).map_err(|error| error.to_string())
        };
        self.decoded.get_or_init(decode).as_ref()
    }
}

/// What a `TF_GrapplerItem` points to.
pub struct Item {
    pub graph: Bytes,
    pub task: Task,
    context: Arc<ModelContext>,
    /// Cached, without and with `assume_valid_feeds`. Plugins ask repeatedly.
    inferences: [OnceLock<Result<Inference, String>>; 2],
}

impl Item {
    pub fn new(graph: Bytes, task: Task, context: Arc<ModelContext>) -> Self {
        Self { graph, task, context, inferences: Default::default() }
    }

    pub fn inference(&self, trusts_feeds: bool) -> Result<&Inference, &String> {
        self.inferences[usize::from(trusts_feeds)].get_or_init(|| self.infer(trusts_feeds)).as_ref()
    }

    fn infer(&self, trusts_feeds: bool) -> Result<Inference, String> {
        let library = self.context.program()?;
        let mut graph = library.decode_nodes(&self.graph).map_err(|error| error.to_string())?;
        for (name, sizes) in &self.task.argument_shapes {
            if let Some((id, dtype)) = graph.find(name).and_then(|id| Some((id, graph[id].dtype("T")?))) {
                let placeholder = Operation::new(Op::Placeholder).with("dtype", dtype);
                graph.set_operation(id, placeholder.with("shape", PartialShape(Some(sizes.clone()))));
            }
        }
        for name in &self.task.feeds {
            let Some(id) = graph.find(name) else { continue };
            graph.mark_fed(id);
            if !trusts_feeds && graph[id].op().is_placeholder() {
                graph.set_operation(id, graph[id].operation().clone().with("shape", PartialShape(None)));
            }
        }
        Ok(Inference { shapes: Shapes::infer(&graph, library), graph })
    }
}

#[derive(Clone, Copy)]
pub enum Side {
    Inputs,
    Outputs,
}

/// An input or an output of a node.
pub struct Port {
    value: Value,
    /// According to that node's own signature: most ops read a variable by value.
    is_reference: bool,
}

pub struct Inference {
    graph: Graph,
    shapes: Shapes,
}

impl Inference {
    /// A node's data inputs or outputs. Empty for an unknown name.
    pub fn ports(&self, name: &str, side: Side) -> Vec<Port> {
        let Some(id) = self.graph.find_present(name) else { return Vec::new() };
        let node = &self.graph[id];
        let port = |value, arg: Option<(&pb::op_def::ArgDef, _)>| Port {
            value,
            is_reference: arg.is_some_and(|it| it.0.is_ref),
        };
        match side {
            Side::Inputs => {
                node.inputs().iter().enumerate().map(|(at, &value)| port(value, node.input_arg(at))).collect()
            }
            Side::Outputs => (0..self.output_count(id)).map(|at| port(id.output(at), node.output_arg(at))).collect(),
        }
    }

    /// An unknown op has at least the outputs that are read.
    fn output_count(&self, id: NodeId) -> usize {
        let read = self.graph[id].uses().iter().map(|&used| self.graph.value_read_by(used).port() + 1);
        self.graph[id].output_count().or_else(|| read.max().map(|count| count.min(1 << 16))).unwrap_or(0)
    }

    /// An `OpInfo.TensorProperties`.
    pub fn properties(&self, Port { value, is_reference }: Port, with_value: bool) -> Vec<u8> {
        let dtype = self.graph.dtype_of(value).map_or(0, |dtype| dtype.number() + i32::from(is_reference) * REFERENCE);
        let size = |dim: &Dim| dim.known().or(dim.symbol().map(|symbol| -2 - i64::from(symbol))).unwrap_or(-1);
        let shape = PartialShape(self.shapes.of(value).dims().map(|dims| dims.iter().map(size).collect()));
        let mut encoded =
            pb::op_info::TensorProperties { dtype, shape: Some((&shape).into()), value: None }.encode_to_vec();
        if let Some((head, payload)) = with_value.then(|| self.constant(value)).flatten().map(|it| it.encode()) {
            wire::put_header(&mut encoded, PROPERTIES_VALUE, head.len() + payload.len());
            encoded.extend_from_slice(&head);
            encoded.extend_from_slice(&payload);
        }
        encoded
    }

    fn constant(&self, value: Value) -> Option<Constant> {
        self.graph[value.node].constant().cloned().or_else(|| {
            let (fact, dtype) = (self.shapes.of(value), self.graph.dtype_of(value)?);
            let (shape, elements) = (fact.known_shape()?, fact.known_elements()?);
            let tensor = match dtype {
                DType::Bool => Tensor::from_bytes(dtype, &shape, elements.iter().map(|&it| it as u8).collect()).ok(),
                _ => Tensor::from_ints(dtype, &shape, &elements),
            };
            tensor.map(Into::into)
        })
    }
}
