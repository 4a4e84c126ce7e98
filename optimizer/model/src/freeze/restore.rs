//! Traces a saver's restore op to find which checkpoint tensor goes to which resource. Names alone are not enough.

use std::sync::Arc;

use bytes::Bytes;
use grapline_ir::{Constant, DType, Effect, Graph, Node, NodeId, Op, Operation, Program, Value};
use rustc_hash::FxHashMap;

/// A tensor of a checkpoint, or a part of one.
#[derive(Debug, Clone)]
pub(super) struct Saved {
    pub key: Bytes,
    /// A saver's slice spec; empty for the whole tensor.
    pub slice: String,
    /// The dtype after `widening`.
    pub dtype: DType,
    /// The ops that the saver applies to a weight that is stored in fewer bits, each with its other operand.
    pub widening: Vec<(Operation, Option<Constant>)>,
}

impl Saved {
    pub fn whole(key: Bytes, dtype: DType) -> Self {
        Self { key, slice: String::new(), dtype, widening: Vec::new() }
    }
}

/// Where an input of a restoring op comes from.
#[derive(Debug, Clone)]
pub(super) enum Source {
    TopGraph(Value),
    Saved(Saved),
    Constant(Constant),
    Unknown,
}

/// An op that restores the saved state of a variable, a table or another resource.
#[derive(Debug, Clone)]
pub(super) struct Restoration {
    /// The resource's node in the top graph.
    pub target: NodeId,
    pub operation: Operation,
    pub inputs: Arc<[Source]>,
}

impl Restoration {
    /// The tensor, if this is a plain assignment of one.
    pub fn assigned(&self) -> Option<&Saved> {
        match (self.operation.op(), &self.inputs[..]) {
            (Op::Assign | Op::AssignVariableOp, [_, Source::Saved(saved)]) => Some(saved),
            _ => None,
        }
    }

    pub fn saved(&self) -> impl Iterator<Item = &Saved> {
        self.inputs.iter().filter_map(|input| if let Source::Saved(saved) = input { Some(saved) } else { None })
    }

    pub fn is_understood(&self) -> bool {
        !self.inputs.iter().any(|input| matches!(input, Source::Unknown))
    }
}

/// Everything that `restore_op` restores, or without one, that any node does. `None` if calls recurse without end.
pub(super) fn restorations(program: &Program, restore_op: Option<NodeId>) -> Option<Vec<Restoration>> {
    let top = &program.graph;
    let runs = restore_op.map(|op| top.fan_in([op]));
    let mut order = top.topological_order();
    order.retain(|id| runs.as_ref().is_none_or(|runs| runs[id.index()]));
    let mut search = Search { program, found: Vec::new(), calls: Vec::new() };
    // An op that takes the checkpoint's path, or any other fed value, cannot be replayed from constants.
    let fed = order.iter().filter(|&&id| restore_op.is_some() && top[id].op().is_placeholder());
    let fed = fed.map(|&id| (id.into(), Source::Unknown)).collect();
    search.visit(top, order, fed);
    let mut work_left = (1 << 20) + 16 * program.graphs().map(Graph::node_count).sum::<usize>();
    while let Some((position, args)) = search.calls.pop() {
        if let Some(body) = program.functions()[position].body() {
            work_left = work_left.checked_sub(1 + body.graph.node_count())?;
            let known = body.args.iter().map(|&arg| Value::from(arg)).zip(args).collect();
            search.visit(&body.graph, body.graph.topological_order(), known);
        }
    }
    Some(search.found)
}

struct Search<'a> {
    program: &'a Program,
    found: Vec<Restoration>,
    /// Functions that are yet to be visited, with their arguments.
    calls: Vec<(usize, Vec<Source>)>,
}

impl Search<'_> {
    fn visit(&mut self, graph: &Graph, order: Vec<NodeId>, mut known: FxHashMap<Value, Source>) {
        let is_top = std::ptr::eq(graph, &self.program.graph);
        for id in order {
            let node = &graph[id];
            let source = |value: &Value| match (known.get(value), graph[value.node].constant()) {
                (Some(source), _) => source.clone(),
                (None, _) if is_top => Source::TopGraph(*value),
                (None, constant) => constant.cloned().map_or(Source::Unknown, Source::Constant),
            };
            let inputs: Vec<_> = node.inputs().iter().map(source).collect();
            let is_derived = inputs.iter().any(|input| matches!(input, Source::Saved(_) | Source::Unknown));
            let outputs = match node.op() {
                Op::Identity | Op::IdentityN => inputs,
                // An earlier run may have put one here, to hide a static shape from TensorFlow's import.
                Op::PlaceholderWithDefault if is_derived => inputs,
                Op::RestoreV2 => self.restored(node, &inputs).unwrap_or_else(|| unknown(node)),
                Op::Cast | Op::Mul if let Some(saved) = self.widened(node, &inputs) => vec![Source::Saved(saved)],
                _ => {
                    let is_call = self.note(node, inputs, is_derived);
                    if is_derived || is_call && !is_top { unknown(node) } else { Vec::new() }
                }
            };
            known.extend(outputs.into_iter().enumerate().map(|(port, source)| (id.output(port), source)));
        }
    }

    /// Records a call or a restoration. Returns true for a call.
    fn note(&mut self, node: &Node, inputs: Vec<Source>, is_derived: bool) -> bool {
        let name = match node.op() {
            op if op.is_partitioned_call() => node.func("f").map_or("", |function| &function.name),
            _ => node.op_name(),
        };
        let top = &self.program.graph;
        let is_resource = |value: &Value| {
            top.dtype_of(*value) == Some(DType::Resource) || top[value.node].may_output_ref(value.port())
        };
        let mut targets = inputs.iter().filter_map(|input| match input {
            Source::TopGraph(value) if is_resource(value) => Some(value.node),
            _ => None,
        });
        let function = self.program.function_position(name).filter(|&at| self.program.functions()[at].body().is_some());
        match function {
            Some(position) if targets.next().is_some() => self.calls.push((position, inputs)),
            None if is_derived && node.effect() == Effect::Writes => {
                let (operation, shared) = (node.operation(), Arc::<[_]>::from(&inputs[..]));
                let restoration = |target| Restoration { target, operation: operation.clone(), inputs: shared.clone() };
                // A reference that is not the first input is only read.
                let is_written =
                    |(at, id): &(usize, NodeId)| *at == 0 || top.dtype_of((*id).into()) == Some(DType::Resource);
                self.found.extend(targets.enumerate().filter(is_written).map(|(_, id)| restoration(id)));
            }
            _ => {}
        }
        function.is_some()
    }

    /// A `Cast` of a saved tensor, and then a product with a constant.
    fn widened(&self, node: &Node, inputs: &[Source]) -> Option<Saved> {
        let (saved, operand) = match inputs {
            [Source::Saved(saved)] if saved.widening.is_empty() => (saved, None),
            [Source::Saved(saved), Source::TopGraph(scale)] | [Source::TopGraph(scale), Source::Saved(saved)]
                if saved.widening.len() == 1 =>
            {
                (saved, Some(self.program.graph[scale.node].constant()?.clone()))
            }
            _ => return None,
        };
        let widening = [&saved.widening[..], &[(node.operation().clone(), operand)]].concat();
        Some(Saved { dtype: node.output_type(0).filter(|&it| it == DType::F32)?, widening, ..saved.clone() })
    }

    fn restored(&self, node: &Node, inputs: &[Source]) -> Option<Vec<Source>> {
        let dtypes = node.dtypes("dtypes")?;
        let strings = |index: usize| {
            let constant = match inputs.get(index)? {
                Source::TopGraph(value) => self.program.graph[value.node].constant()?,
                Source::Constant(constant) => constant,
                _ => return None,
            };
            (constant.count() == dtypes.len()).then_some(())?;
            Some(constant.to_tensor(usize::MAX).ok()?.strings()?.to_vec())
        };
        let saved = strings(1)?.into_iter().zip(strings(2)?).zip(dtypes).map(|((key, slice), &dtype)| {
            Source::Saved(Saved { slice: String::from_utf8_lossy(&slice).into_owned(), ..Saved::whole(key, dtype) })
        });
        Some(saved.collect())
    }
}

fn unknown(node: &Node) -> Vec<Source> {
    vec![Source::Unknown; node.output_count().unwrap_or(1)]
}
