//! A pair of Reshapes or Transposes cancels around every elementwise op, and a pure custom op is merged like any other.

use grapline_ir::{CustomOps, DType, Op, Program};
use grapline_optimizer::{Config, Interface, Model, Pipeline};
use grapline_proto::{pb, text};
use grapline_tests::graph_text::parse;
use prost::Message;

/// The ops that are left with default settings.
fn optimized(text: &str, custom_ops: &CustomOps) -> Vec<String> {
    let graph = parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let mut model = Model::new(Program::decode(&graph.graph_def.into(), custom_ops).unwrap());
    model.preserve(&Interface::default().fetch(["y"])).unwrap();
    Pipeline::new(&grapline_passes::registry(), &Config::default()).unwrap().run(&mut model).unwrap();
    model.program().graph.nodes().map(|(_, node)| node.op_name().to_owned()).collect()
}

/// A graph in which `op` reads `inner` of each operand, and `y` is `outer` of that.
fn graph_around(op: Op, inner: &str, outer: &str) -> String {
    let signature = op.signature().unwrap();
    let dtypes = [
        (DType::F32, "f32"),
        (DType::I32, "i32"),
        (DType::Bool, "bool"),
        (DType::Complex64, "complex64"),
        (DType::String, "string"),
    ];
    let (mut text, mut operands) = (String::new(), Vec::new());
    for (index, arg) in signature.definition().input_arg.iter().enumerate() {
        let fits = |dtype: DType| arg.r#type == dtype.number() || signature.allows(&arg.type_attr, dtype);
        let (_, dtype) = dtypes.into_iter().find(|&(dtype, _)| fits(dtype)).unwrap();
        let source = match index {
            0 => format!("Placeholder {dtype}[?,2,6]"),
            _ => format!("Cast(x0) {{DstT={dtype}}}"),
        };
        text += &match (op, index) {
            (Op::FakeQuantWithMinMaxVars, 1..) => format!("a{index} = Placeholder f32[]\n"),
            _ => format!("x{index} = {source}\na{index} = {}\n", inner.replace('_', &format!("x{index}"))),
        };
        operands.push(format!("a{index}"));
    }
    let attrs = match op {
        Op::Cast => "{DstT=f64}",
        Op::Bucketize => "{boundaries=[0.5]}",
        Op::StaticRegexFullMatch => "{pattern=\"a\"}",
        Op::StaticRegexReplace => "{pattern=\"a\", rewrite=\"b\"}",
        Op::StringToHashBucket | Op::StringToHashBucketFast => "{num_buckets=3}",
        Op::StringToHashBucketStrong => "{num_buckets=3, key=[1,2]}",
        _ => "",
    };
    format!("{text}f = {}({}) {attrs}\ny = {outer}", op.name(), operands.join(", "))
}

#[test]
fn a_pair_cancels_around_every_elementwise_op() {
    // `Identity` would leave OpenCV no layer to read, and nothing is moved past the other two, which are stateful.
    let is_left_out = |op: Op| matches!(op, Op::Identity | Op::DeepCopy | Op::GuaranteeConst);
    let ops = Op::all().iter().filter(|&&op| op.is_elementwise() && !is_left_out(op));
    let pairs = [
        ("Reshape", "Reshape(_, [-1,4,3])", "Reshape(f, [-1,2,6])"),
        ("Transpose", "Transpose(_, [1,2,0])", "Transpose(f, [2,0,1])"),
    ];
    let mut missed = Vec::new();
    for (&op, (kind, inner, outer)) in ops.flat_map(|op| pairs.map(|pair| (op, pair))) {
        if optimized(&graph_around(op, inner, outer), &CustomOps::default()).contains(&kind.to_owned()) {
            missed.push(format!("{kind} around {}", op.name()));
        }
    }
    assert_eq!(missed, [""; 0]);
}

#[test]
fn only_a_custom_op_that_is_declared_pure_is_merged() {
    let count_with = |more: &str| {
        let args = "input_arg { name: 'x' type: DT_FLOAT } output_arg { name: 'y' type: DT_FLOAT }";
        let list = text::parse("OpList", format!("op {{ name: 'Acme' {args} {more} }}").as_bytes()).unwrap();
        let mut custom_ops = CustomOps::default();
        custom_ops.add(pb::OpList::decode(&*list).unwrap());
        let graph = "x = Placeholder f32[2]\na = Acme(x)\nb = Acme(x)\ny = Atan2(a, b){T=f32}";
        optimized(graph, &custom_ops).iter().filter(|op| *op == "Acme").count()
    };
    let pure = "attr { name: '_pure' type: 'bool' default_value { b: true } }";
    assert_eq!([count_with(""), count_with(pure), count_with(&format!("{pure} is_stateful: true"))], [2, 1, 2]);
}
