//! Per-argument metadata is renumbered with the arguments, and unknown fields are kept.

use grapline_ir::{AttrValue, CustomOps, DType, PartialShape, Program};
use grapline_proto::{pb, wire};
use prost::Message;

const UNKNOWN_FIELD: &[u8] = b"\xfa\x07\x03new";

fn shapes(sizes: &[i64]) -> AttrValue {
    sizes.iter().map(|&size| PartialShape(Some(vec![size]))).collect::<Vec<_>>().into()
}

/// `f(a, b, c)` returns `a` and `c`. Its signature has an unknown field, and `more` is appended to the function.
fn program(more: &[u8]) -> Program {
    let arg = |name: &str| pb::op_def::ArgDef { name: name.into(), r#type: DType::F32.number(), ..Default::default() };
    let (input_arg, output_arg) = (["a", "b", "c"].map(arg).into(), ["x", "y"].map(arg).into());
    let signature = pb::OpDef { name: "f".into(), input_arg, output_arg, ..Default::default() };
    let note =
        |size| pb::function_def::ArgAttrs { attr: [("_output_shapes".into(), shapes(&[size]).to_proto())].into() };
    let mut function = pb::FunctionDef {
        attr: [("_input_shapes".into(), shapes(&[1, 2, 3]).to_proto())].into(),
        arg_attr: [(0, note(1)), (2, note(3))].into(),
        resource_arg_unique_id: [(0, 7), (1, 8), (2, 9)].into(),
        ret: [("x".into(), "a".into()), ("y".into(), "c".into())].into(),
        ..Default::default()
    }
    .encode_to_vec();
    wire::put_delimited(&mut function, 1, &[&signature.encode_to_vec(), UNKNOWN_FIELD].concat());
    let (mut library, mut graph) = (Vec::new(), Vec::new());
    wire::put_delimited(&mut library, 1, &[&function, more].concat());
    wire::put_delimited(&mut graph, 2, &library);
    Program::decode(&graph.into(), &CustomOps::default()).unwrap()
}

#[test]
fn argument_metadata_is_renumbered() {
    let mut program = program(&[]);
    assert_eq!(program.copy_function(0), "f_1");
    let function = &mut program.functions_mut()[1];
    assert!(function.can_change_signature());
    function.retain_args_and_results(&[false, true, true], &[false, true]);

    let bytes = function.encode().into_bytes();
    assert!(bytes.windows(UNKNOWN_FIELD.len()).any(|window| window == UNKNOWN_FIELD));
    let written = pb::FunctionDef::decode(bytes).unwrap();
    let signature = written.signature.unwrap();
    let names: Vec<_> = signature.input_arg.iter().chain(&signature.output_arg).map(|arg| &arg.name).collect();
    assert_eq!(signature.name, "f_1");
    assert_eq!(names, ["b", "c", "y"]);
    assert_eq!(written.ret, [("y".into(), "c".into())].into());
    assert_eq!(written.attr["_input_shapes"], shapes(&[2, 3]).to_proto());
    assert_eq!(written.arg_attr.len(), 1);
    assert_eq!(written.arg_attr[&1].attr["_output_shapes"], shapes(&[3]).to_proto());
    assert_eq!(written.resource_arg_unique_id, [(0, 8), (1, 9)].into());
}

#[test]
fn an_unknown_field_of_a_function_may_be_about_its_arguments() {
    assert!(!program(UNKNOWN_FIELD).functions()[0].can_change_signature());
}
