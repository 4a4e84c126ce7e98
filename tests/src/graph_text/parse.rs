//! Text to a binary `GraphDef`.

use std::{collections::BTreeMap, sync::Arc};

use grapline_ir::{AttrValue, Constant, CustomOp, DType, Op, Operation, Signature};
use grapline_proto::pb::{self, op_def::ArgDef};
use prost::Message;

use super::{Result, attrs, cursor::Cursor, literal};

/// A graph, and what its text says about using it.
#[derive(Debug, Default)]
pub struct Parsed {
    pub graph_def: Vec<u8>,
    pub fetches: Vec<String>,
    pub feeds: Vec<String>,
    /// Run once before anything is fetched.
    pub keeps: Vec<String>,
    /// Inputs to try: each is a `GraphDef` of constants that are named after the nodes they feed.
    pub runs: Vec<Vec<u8>>,
}

pub fn parse(text: &str) -> Result<Parsed> {
    let (mut parsed, mut top, mut functions) = (Parsed::default(), Scope::default(), Vec::new());
    let mut open: Option<(&str, Scope)> = None;
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (keyword, rest) = line.split_once(' ').unwrap_or((line, ""));
        let names = rest.split_whitespace().map(str::to_owned);
        let mut read = || {
            match (keyword, &mut open) {
                ("fetch", None) => parsed.fetches.extend(names.clone()),
                ("feed", None) => parsed.feeds.extend(names.clone()),
                ("keep", None) => parsed.keeps.extend(names.clone()),
                ("run", None) => parsed.runs.push(run(Cursor(rest))?),
                ("fn", None) => open = Some((rest, Scope::of_function(Cursor(rest))?)),
                ("return", Some((_, body))) => {
                    functions.push(std::mem::take(body).into_function(Cursor(rest))?);
                    open = None;
                }
                (_, Some((_, body))) => body.node(Cursor(line), &functions)?,
                (_, None) => top.node(Cursor(line), &functions)?,
            }
            Ok(())
        };
        read().map_err(|error: String| format!("{error}, in the line {line:?}"))?;
    }
    let library = (!functions.is_empty()).then(|| pb::FunctionDefLibrary { function: functions, ..Default::default() });
    let versions = Some(pb::VersionDef { producer: 1882, ..Default::default() });
    parsed.graph_def = pb::GraphDef { node: top.nodes, library, versions, ..Default::default() }.encode_to_vec();
    Ok(parsed)
}

fn run(mut cursor: Cursor) -> Result<Vec<u8>> {
    let mut feeds = Scope::default();
    while !cursor.is_done() {
        let name = cursor.word()?;
        cursor.expect("=")?;
        feeds.add(name, Operation::of_constant(literal::constant(&mut cursor)?), Vec::new(), "");
    }
    Ok(pb::GraphDef { node: feeds.nodes, ..Default::default() }.encode_to_vec())
}

/// The top graph, or one function.
#[derive(Default)]
struct Scope {
    function: Option<pb::FunctionDef>,
    nodes: Vec<pb::NodeDef>,
    operations: BTreeMap<String, Operation>,
}

impl Scope {
    /// Reads `name(a: f32, b: i32) {attrs}`.
    fn of_function(mut cursor: Cursor) -> Result<Self> {
        let (mut scope, name) = (Self::default(), cursor.word()?.to_owned());
        cursor.expect("(")?;
        let input_arg = cursor.list(")", |cursor| {
            let name = cursor.word()?;
            cursor.expect(":")?;
            let dtype = literal::dtype(cursor)?;
            scope.operations.insert(name.to_owned(), Operation::new(Op::_Arg).with("T", dtype));
            Ok(arg(name.to_owned(), dtype))
        })?;
        let attr = proto_attrs(&with_attrs(Operation::new(Op::Other), &mut cursor)?);
        let signature = Some(pb::OpDef { name, input_arg, ..Default::default() });
        scope.function = Some(pb::FunctionDef { signature, attr, ..Default::default() });
        Ok(scope)
    }

    /// Reads `y, z ^effect`.
    fn into_function(mut self, mut cursor: Cursor) -> Result<pb::FunctionDef> {
        let mut function = self.function.clone().unwrap_or_default();
        let signature = function.signature.get_or_insert_default();
        while !cursor.is_done() {
            if cursor.eat("^") {
                let node = cursor.word()?.to_owned();
                signature.control_output.push(node.clone());
                function.control_ret.insert(node.clone(), node);
            } else {
                let name = format!("result{}", signature.output_arg.len());
                let (input, dtype) = self.operand(&mut cursor, format!("{name}/value"))?;
                signature.output_arg.push(arg(name.clone(), dtype.ok_or("a result's type is unknown")?));
                function.ret.insert(name, input);
                cursor.eat(",");
            }
        }
        let is_stateful = |operation: &Operation| operation.signature().is_some_and(|it| it.definition().is_stateful);
        signature.is_stateful = self.operations.values().filter(|it| it.op() != Op::_Arg).any(is_stateful);
        function.node_def = self.nodes;
        Ok(function)
    }

    /// Reads `name = Op(operands) {attrs} ^control @"device"`, with a type or a constant in place of the call.
    fn node(&mut self, mut cursor: Cursor, functions: &[pb::FunctionDef]) -> Result<()> {
        let name = cursor.word()?;
        cursor.expect("=")?;
        let (mut inputs, mut dtypes) = (Vec::new(), Vec::new());
        let mut operation = if literal::starts_here(cursor) {
            Operation::of_constant(literal::constant(&mut cursor)?)
        } else {
            operation_named(cursor.word()?, functions)
        };
        if literal::dtype(&mut cursor.clone()).is_ok() {
            operation =
                operation.with("dtype", literal::dtype(&mut cursor)?).with("shape", literal::shape(&mut cursor)?);
        }
        if cursor.eat("(") {
            cursor.list(")", |cursor| {
                let (input, dtype) = self.operand(cursor, format!("{name}/{}", inputs.len()))?;
                inputs.push(input);
                dtypes.push(dtype);
                Ok(())
            })?;
        }
        operation = with_results(attrs::infer(with_attrs(operation, &mut cursor)?, &dtypes), functions);
        while cursor.eat("^") {
            inputs.push(format!("^{}", cursor.word()?));
        }
        let device = if cursor.eat("@") { cursor.quoted()? } else { "" };
        self.add(name, operation, inputs, device);
        if cursor.is_done() { Ok(()) } else { Err(format!("{:?} is left over", cursor.0)) }
    }

    /// The input's name in a `NodeDef`, and its dtype. A constant is added under `constant_name`.
    fn operand(&mut self, cursor: &mut Cursor, constant_name: String) -> Result<(String, Option<DType>)> {
        let (name, port) = if literal::starts_here(*cursor) {
            let value: Constant = literal::constant(cursor)?;
            self.add(&constant_name, Operation::of_constant(value), Vec::new(), "");
            (constant_name, 0)
        } else {
            (cursor.word()?.to_owned(), if cursor.eat(":") { cursor.number()? } else { 0 })
        };
        let source = self.operations.get(&name);
        let spelled = match source.filter(|source| self.function.is_some() && source.op() != Op::_Arg) {
            Some(source) => {
                let (arg, index) = source.output_arg(port).ok_or("there is no such output")?;
                format!("{name}:{}:{index}", arg.name)
            }
            None if port > 0 => format!("{name}:{port}"),
            None => name,
        };
        Ok((spelled, source.and_then(|source| source.output_type(port))))
    }

    fn add(&mut self, name: &str, operation: Operation, input: Vec<String>, device: &str) {
        let (op, attr) = (operation.op_name().to_owned(), proto_attrs(&operation));
        self.nodes.push(pb::NodeDef {
            name: name.into(),
            op,
            input,
            device: device.into(),
            attr,
            ..Default::default()
        });
        self.operations.insert(name.to_owned(), operation);
    }
}

fn arg(name: String, dtype: DType) -> ArgDef {
    ArgDef { name, r#type: dtype.number(), ..Default::default() }
}

fn proto_attrs(operation: &Operation) -> BTreeMap<String, pb::AttrValue> {
    operation.attrs().iter().map(|attr| (attr.name().to_owned(), attr.value().to_proto())).collect()
}

fn signature_of<'a>(name: &str, functions: &'a [pb::FunctionDef]) -> Option<&'a pb::OpDef> {
    functions.iter().filter_map(|function| function.signature.as_ref()).find(|signature| signature.name == name)
}

fn operation_named(name: &str, functions: &[pb::FunctionDef]) -> Operation {
    let signature = signature_of(name, functions).map(|definition| Arc::new(Signature::new(definition.clone())));
    let custom = || Operation::custom(Arc::new(CustomOp { name: name.to_owned(), signature }));
    Op::from_name(name).map_or_else(custom, Operation::new)
}

fn with_attrs(mut operation: Operation, cursor: &mut Cursor) -> Result<Operation> {
    if cursor.eat("{") {
        let declared = operation.signature().map(|signature| signature.definition().attr.clone()).unwrap_or_default();
        for (name, value) in cursor.list("}", |cursor| {
            let name = cursor.word()?;
            cursor.expect("=")?;
            Ok((name, attrs::value(cursor, declared.iter().find(|attr| attr.name == name).map(|attr| &*attr.r#type))?))
        })? {
            operation = operation.with(name, value);
        }
    }
    Ok(operation)
}

/// Gives a call the result types of its function.
fn with_results(operation: Operation, functions: &[pb::FunctionDef]) -> Operation {
    let mut callee = None;
    operation.for_each_function(&mut |name| callee = signature_of(name, functions));
    match callee.filter(|_| operation.op().is_call() && operation.missing_attr() == Some("Tout")) {
        Some(callee) => {
            let dtypes: Vec<_> = callee.output_arg.iter().filter_map(|arg| DType::from_number(arg.r#type)).collect();
            operation.with("Tout", AttrValue::from(dtypes))
        }
        None => operation,
    }
}
