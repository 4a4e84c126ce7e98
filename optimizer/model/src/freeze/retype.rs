//! Rewrites the users of a frozen variable to take its value instead of its handle.
//!
//! A weight stays in the top graph, stored once. A function that took its handle gets a specialized copy, or variant,
//! that takes its value.

use std::{collections::BTreeMap, sync::Arc};

use grapline_ir::{
    AttrValue, Body, Bool, CustomOp, DType, FuncRef, Graph, NodeId, OUTPUT_SHAPES, Op, Operation, PartialShape,
    Program, Signature, Tensor, Value,
};
use grapline_proto::pb::{self, attr_value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::usage::{Usages, UseKind, use_kind};

/// The dtype and shape of a frozen variable.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct ValueType {
    pub dtype: DType,
    pub shape: PartialShape,
}

/// By the index of an input, an output, an argument or a result.
type ValueTypes = BTreeMap<usize, ValueType>;

/// Rewrites all the users of `variables`, which may only read or assign them. The caller replaces the variable nodes.
pub(super) fn retype(
    program: &mut Program,
    usages: &Usages,
    variables: FxHashMap<Value, ValueType>,
) -> Result<(), String> {
    // Each function has one variant, or a few if it is called with variables of other shapes.
    let limit = 4096 + 16 * program.functions().len();
    let mut variants =
        Variants { usages, names: FxHashMap::default(), taken: FxHashSet::default(), pending: Vec::new() };
    program.with_graph(|graph, library| variants.retype_graph(graph, library, variables));
    while let Some((position, args, name)) = variants.pending.pop() {
        if variants.names.len() > limit {
            return Err("its functions are called with too many different sets of variables".to_owned());
        }
        let original = &program.functions()[position];
        let mut body = original.body().expect("a variable was followed through it").clone();
        let handles = args.iter().map(|(&index, value_type)| (body.args[index].into(), value_type.clone())).collect();
        variants.retype_graph(&mut body.graph, program, handles);
        args.iter().for_each(|(&index, value_type)| set_type(&mut body.graph, body.args[index], value_type.dtype));
        drop_read_control_outputs(&mut body);
        let (signature, control_results) =
            (variants.signature(program, position, &args, &name), body.control_results.clone());
        let variant = original.variant(body, |header| {
            let control_output = control_results.into_iter().map(|(name, _)| name).collect();
            header.signature = Some(pb::OpDef { control_output, ..signature });
            forget_handles(header, &args);
        });
        program.add_function(variant);
    }
    Ok(())
}

struct Variants<'a> {
    usages: &'a Usages,
    /// By the original's position and the arguments that are values.
    names: FxHashMap<(usize, ValueTypes), String>,
    taken: FxHashSet<String>,
    pending: Vec<(usize, ValueTypes, String)>,
}

impl Variants<'_> {
    fn retype_graph(&mut self, graph: &mut Graph, library: &Program, mut frozen: FxHashMap<Value, ValueType>) {
        // Plan before editing, since classifying a use depends on the current dtypes.
        let mut plan: BTreeMap<NodeId, Vec<(usize, UseKind, ValueType)>> = BTreeMap::new();
        let mut pending: Vec<Value> = frozen.keys().copied().collect();
        while let Some(value) = pending.pop() {
            let value_type = frozen[&value].clone();
            for used in graph.uses_of(value) {
                let use_kind = use_kind(graph, used);
                let ports = match &use_kind {
                    UseKind::Forwards(ports) => ports.clone().collect(),
                    UseKind::CallGraph(arg) => self.outputs(library, graph, used.node, *arg).to_vec(),
                    UseKind::Reads | UseKind::Assigns | UseKind::Returns(_) => Vec::new(),
                    UseKind::Dereferences | UseKind::NeedsVariable => continue,
                };
                let outputs = ports.into_iter().map(|port| used.node.output(port));
                pending.extend(outputs.filter(|&output| frozen.insert(output, value_type.clone()).is_none()));
                plan.entry(used.node).or_default().push((used.index(), use_kind, value_type.clone()));
            }
        }
        for (id, uses) in plan {
            let inputs: ValueTypes = uses.iter().map(|(index, _, value_type)| (*index, value_type.clone())).collect();
            match &uses[0] {
                (_, UseKind::Reads, value_type) => read_value(graph, id, value_type.dtype),
                (_, UseKind::Assigns, value_type) => drop_write(graph, id, value_type.dtype),
                (index, UseKind::CallGraph(arg), _) => self.retype_call(graph, library, id, &inputs, index - arg),
                _ if graph[id].op() == Op::IdentityN => {
                    graph.set_operation(id, with_types(graph[id].operation().clone(), "T", &inputs));
                }
                (.., value_type) => set_type(graph, id, value_type.dtype),
            }
        }
    }

    fn outputs<'a>(&'a self, library: &Program, graph: &'a Graph, call: NodeId, arg: usize) -> &'a [usize] {
        self.usages.outputs_of_call(library, &graph[call], arg).unwrap_or_default()
    }

    /// `skipped` inputs come before the functions' arguments.
    fn retype_call(&mut self, graph: &mut Graph, library: &Program, call: NodeId, inputs: &ValueTypes, skipped: usize) {
        let args: ValueTypes = inputs.iter().map(|(index, value_type)| (index - skipped, value_type.clone())).collect();
        let mut outputs = ValueTypes::new();
        for (&arg, value_type) in &args {
            outputs.extend(self.outputs(library, graph, call, arg).iter().map(|&port| (port, value_type.clone())));
        }
        let node = &graph[call];
        let mut operation = node.operation().clone();
        if let (Op::Other, Some(position)) = (node.op(), library.function_position(node.op_name())) {
            let name = self.name(library, position, &args);
            let signature = Some(Arc::new(Signature::new(self.signature(library, position, &args, &name))));
            operation = Operation::custom(Arc::new(CustomOp { name, signature }));
            node.attrs().iter().for_each(|attr| operation.set_attr(attr.clone()));
        } else if node.op().is_while() {
            operation = with_types(operation, "T", &args);
        } else {
            operation = with_types(with_types(operation, "Tin", &args), "Tout", &outputs);
        }
        let mut variant = |function: &FuncRef| match library.function_position(&function.name) {
            Some(position) => FuncRef { name: self.name(library, position, &args), attrs: function.attrs.clone() },
            None => function.clone(),
        };
        for attr in node.attrs() {
            let value = match (attr.name(), attr.value()) {
                (_, AttrValue::Func(function)) => variant(function).into(),
                (_, AttrValue::Funcs(functions)) => AttrValue::Funcs(functions.iter().map(&mut variant).collect()),
                ("output_shapes" | OUTPUT_SHAPES, AttrValue::Shapes(shapes)) => {
                    replaced(shapes, &outputs, |value_type| value_type.shape.clone()).into()
                }
                ("_read_only_resource_inputs", AttrValue::Ints(indices)) => {
                    let is_resource = |index: &i64| !inputs.contains_key(&(*index as usize));
                    Vec::from_iter(indices.iter().copied().filter(is_resource)).into()
                }
                _ => continue,
            };
            operation = operation.with(attr.name(), value);
        }
        graph.set_operation(call, operation);
    }

    fn name(&mut self, library: &Program, position: usize, args: &ValueTypes) -> String {
        let name = self.names.entry((position, args.clone())).or_insert_with(|| {
            let base = format!("{}_frozen", library.functions()[position].name());
            let mut numbered = [base.clone()].into_iter().chain((self.taken.len()..).map(|n| format!("{base}_{n}")));
            let name = numbered.find(|name| library.function(name).is_none() && self.taken.insert(name.clone()));
            let name = name.expect("numbers do not run out");
            self.pending.push((position, args.clone(), name.clone()));
            name
        });
        name.clone()
    }

    fn signature(&self, library: &Program, position: usize, args: &ValueTypes, name: &str) -> pb::OpDef {
        let mut signature = library.functions()[position].signature().definition().clone();
        signature.name = name.to_owned();
        let retype = |arg: &mut pb::op_def::ArgDef, value_type: &ValueType| {
            *arg =
                pb::op_def::ArgDef { name: arg.name.clone(), r#type: value_type.dtype.number(), ..Default::default() };
        };
        for (&index, value_type) in args {
            retype(&mut signature.input_arg[index], value_type);
            let results = self.usages.results_of(position, index).and_then(Result::ok).unwrap_or_default();
            results.iter().for_each(|&result| retype(&mut signature.output_arg[result], value_type));
        }
        signature
    }
}

fn replaced<T: Clone>(list: &[T], places: &ValueTypes, of: impl Fn(&ValueType) -> T) -> Vec<T> {
    list.iter().enumerate().map(|(index, old)| places.get(&index).map_or_else(|| old.clone(), &of)).collect()
}

fn with_types(mut operation: Operation, attr: &str, places: &ValueTypes) -> Operation {
    let dtypes = replaced(operation.dtypes(attr).unwrap_or_default(), places, |value_type| value_type.dtype);
    operation.forget_shapes();
    operation.with(attr, dtypes)
}

/// For a node that forwards its input.
fn set_type(graph: &mut Graph, id: NodeId, dtype: DType) {
    let op = match graph[id].op() {
        Op::RefSwitch => Op::Switch,
        Op::RefEnter => Op::Enter,
        Op::RefIdentity => Op::Identity,
        op => op,
    };
    let mut operation = graph[id].operation().clone().with_op(op).with("T", dtype);
    operation.forget_shapes();
    graph.set_operation(id, operation);
}

/// Turns an op that reads a variable into the one that does the same with its value.
fn read_value(graph: &mut Graph, id: NodeId, dtype: DType) {
    let read = graph[id].operation().clone();
    let mut operation = match read.op() {
        Op::ReadVariableOp => Operation::new(Op::Identity).with("T", dtype),
        Op::VariableShape => Operation::new(Op::Shape).with("T", dtype),
        Op::ResourceGatherNd => Operation::new(Op::GatherNd).with("Tparams", dtype),
        Op::ResourceGather => {
            let axis = Tensor::scalar(read.int("batch_dims").unwrap_or(0) as i32);
            let axis = graph.add(&format!("{}/axis", graph[id].name()), Operation::of_constant(axis), &[]);
            wait_for_variable(graph, axis, id, dtype);
            graph.push_input(id, axis.into());
            Operation::new(Op::GatherV2).with("Tparams", dtype).with("Taxis", DType::I32)
        }
        _ => {
            wait_for_variable(graph, id, id, dtype);
            graph.set_inputs(id, &[]);
            Operation::of_constant(Tensor::scalar(Bool::from(true)))
        }
    };
    for attr in read.attrs().iter().filter(|attr| attr.name() != "dtype") {
        let is_declared = operation.signature().is_some_and(|it| it.attrs().any(|(name, _)| name == attr.name()));
        if is_declared || attr.name().starts_with('_') {
            operation.set_attr(attr.clone());
        }
    }
    graph.set_operation(id, operation);
}

/// An `IdentityN` of the same inputs stays in the same TF1 branch and loop, so its control edges remain valid.
fn drop_write(graph: &mut Graph, id: NodeId, dtype: DType) {
    graph.set_operation(id, Operation::new(Op::IdentityN).with("T", vec![dtype; 2]));
}

/// Puts `constant` in the branch and the loop where `reader` gets its variable.
fn wait_for_variable(graph: &mut Graph, constant: NodeId, reader: NodeId, dtype: DType) {
    let variable = graph[reader].inputs()[0];
    if graph[variable.node].op() != Op::_Arg && !graph[variable.node].op().is_variable() {
        let name = format!("{}/variable", graph[reader].name());
        let anchor = graph.add(&name, Operation::new(Op::Identity).with("T", dtype), &[variable]);
        graph.add_control(constant, anchor);
    }
}

/// Reads are control outputs so that they come before later writes. A constant is never written.
fn drop_read_control_outputs(body: &mut Body) {
    let graph = &body.graph;
    let is_former_read = |id: NodeId| {
        matches!(graph[id].op(), Op::Identity | Op::GatherV2 | Op::GatherNd | Op::Shape)
            && !graph[id].uses().is_empty()
            && graph[id].controls().len() == 0
            && graph[id].inputs().iter().all(|input| matches!(graph[input.node].op(), Op::_Arg | Op::Const))
    };
    body.control_results.retain(|(_, id)| !is_former_read(*id));
}

/// Drops a function's metadata about handles that are now values, and about its alternative implementations.
fn forget_handles(header: &mut pb::FunctionDef, args: &ValueTypes) {
    header.arg_attr.retain(|&index, _| !args.contains_key(&(index as usize)));
    header.resource_arg_unique_id.retain(|&index, _| !args.contains_key(&(index as usize)));
    for name in ["api_implements", "api_preferred_device", "forward_function_name", "backward_function_name"] {
        header.attr.remove(name);
    }
    if let Some(attr_value::Value::List(list)) = header.attr.get_mut("_input_shapes").and_then(|it| it.value.as_mut()) {
        list.shape = replaced(&list.shape, args, |value_type| (&value_type.shape).into());
    }
}
