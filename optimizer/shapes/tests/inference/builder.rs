//! Helpers that build small graphs and libraries.

use grapline_ir::{
    AttrValue, Body, CustomOps, DType, FuncRef, Graph, Op, Operation, PartialShape, Program, Tensor, Value,
};
use grapline_proto::pb;
use grapline_shapes::{Dim, Shapes};
use prost::Message;

pub type Attrs<'a> = &'a [(&'a str, AttrValue)];

pub struct Builder {
    pub graph: Graph,
}

pub fn shape(sizes: &[i64]) -> AttrValue {
    PartialShape(Some(sizes.to_vec())).into()
}

pub fn function(name: &str) -> AttrValue {
    FuncRef { name: name.to_owned(), attrs: Vec::new() }.into()
}

pub fn types(count: usize) -> AttrValue {
    vec![DType::I32; count].into()
}

pub fn dims(shapes: &Shapes, value: Value) -> Vec<Dim> {
    shapes.of(value).dims().expect("the rank is known").to_vec()
}

impl Builder {
    pub fn new() -> Self {
        Self { graph: Graph::new(1000) }
    }

    /// Missing required attrs are filled in: types are `int32`, and lists take all the inputs.
    pub fn with(&mut self, op: Op, inputs: &[Value], attrs: Attrs) -> Value {
        let mut operation = attrs.iter().fold(Operation::new(op), |all, (name, value)| all.with(name, value.clone()));
        let definition = op.signature().unwrap().definition();
        let listed = (inputs.len() + 1).saturating_sub(definition.input_arg.len());
        for attr in &definition.attr {
            let value = match attr.r#type.as_str() {
                _ if operation.attr(&attr.name).is_some() => continue,
                "type" => DType::I32.into(),
                "list(type)" => types(listed),
                "int" => (listed as i64).into(),
                "string" => "".into(),
                _ => continue,
            };
            operation = operation.with(&attr.name, value);
        }
        self.graph.add(op.name(), operation, inputs).into()
    }

    pub fn op(&mut self, op: Op, inputs: &[Value]) -> Value {
        self.with(op, inputs, &[])
    }

    pub fn input(&mut self, sizes: &[i64]) -> Value {
        self.with(Op::Placeholder, &[], &[("shape", shape(sizes))])
    }

    pub fn constant(&mut self, tensor: Tensor) -> Value {
        self.graph.add("constant", Operation::of_constant(tensor), &[]).into()
    }

    pub fn int(&mut self, value: i32) -> Value {
        self.constant(Tensor::scalar(value))
    }

    pub fn ints(&mut self, values: &[i32]) -> Value {
        self.constant(Tensor::vector(values.to_vec()))
    }

    /// `shape(tensor)[axis]`
    pub fn size_of(&mut self, tensor: Value, axis: i32) -> Value {
        let inputs = [self.op(Op::Shape, &[tensor]), self.ints(&[axis]), self.ints(&[axis + 1]), self.ints(&[1])];
        self.with(Op::StridedSlice, &inputs, &[("shrink_axis_mask", 1.into())])
    }

    pub fn reshape(&mut self, tensor: Value, sizes: &[Value]) -> Value {
        let target = self.op(Op::Pack, sizes);
        self.op(Op::Reshape, &[tensor, target])
    }

    pub fn concat(&mut self, a: Value, b: Value) -> Value {
        let axis = self.int(0);
        self.op(Op::ConcatV2, &[a, b, axis])
    }

    pub fn call(&mut self, name: &str, arguments: &[Value]) -> Value {
        self.with(Op::PartitionedCall, arguments, &[("f", function(name)), ("Tout", types(1))])
    }

    /// A `While` whose functions are named `cond` and `body`.
    pub fn while_loop(&mut self, state: &[Value]) -> Value {
        self.with(Op::While, state, &[("cond", function("cond")), ("body", function("body"))])
    }

    pub fn infer(&self) -> Shapes {
        Shapes::infer(&self.graph, &library(Vec::new()))
    }
}

pub fn body<const N: usize>(build: impl FnOnce(&mut Builder, [Value; N]) -> Vec<Value>) -> Body {
    let mut builder = Builder::new();
    let args = std::array::from_fn(|index| builder.with(Op::_Arg, &[], &[("index", (index as i64).into())]));
    let results = build(&mut builder, args).into_iter().map(|value| builder.op(Op::_Retval, &[value]).node).collect();
    Body { graph: builder.graph, args: args.map(|arg| arg.node).into(), results, control_results: Vec::new() }
}

/// Each function has an attr named `bound`, which is 0 by default.
pub fn library(functions: Vec<(&str, Body)>) -> Program {
    let args = |prefix: &str, count| -> Vec<_> {
        let arg = |index| pb::op_def::ArgDef { name: format!("{prefix}{index}"), r#type: 3, ..Default::default() };
        (0..count).map(arg).collect()
    };
    let default_value = Some(AttrValue::Int(0).to_proto());
    let attr = pb::op_def::AttrDef { name: "bound".into(), r#type: "int".into(), default_value, ..Default::default() };
    let definitions = functions.iter().map(|(name, body)| {
        let (input_arg, output_arg) = (args("in", body.args.len()), args("out", body.results.len()));
        let signature =
            pb::OpDef { name: (*name).into(), input_arg, output_arg, attr: vec![attr.clone()], ..Default::default() };
        pb::FunctionDef { signature: Some(signature), ..Default::default() }
    });
    let library = pb::FunctionDefLibrary { function: definitions.collect(), ..Default::default() };
    let file = pb::GraphDef { library: Some(library), ..Default::default() }.encode_to_vec();
    let mut program = Program::decode(&file.into(), &CustomOps::default()).unwrap();
    program.functions_mut().iter_mut().zip(functions).for_each(|(function, (_, body))| function.set_body(body));
    program
}
