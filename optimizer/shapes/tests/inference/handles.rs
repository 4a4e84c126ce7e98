use grapline_ir::{DType, Op, Operation, Program, Value};
use grapline_shapes::{Dim, Shapes};

use crate::builder::{Builder, body, dims, library, shape};

fn variable(b: &mut Builder, name: &str) -> Value {
    b.with(Op::VarHandleOp, &[], &[("shape", shape(&[-1, 3])), ("shared_name", name.into())])
}

/// Whether the variables `a` and `b` keep their declared shapes once `edit` has added nodes that use the handle of `a`.
fn trusted(program: &Program, edit: impl FnOnce(&mut Builder, Value) -> Value) -> [bool; 2] {
    let mut b = Builder::new();
    let handles = ["a", "b"].map(|name| variable(&mut b, name));
    let reads = handles.map(|handle| b.op(Op::ReadVariableOp, &[handle]));
    edit(&mut b, handles[0]);
    let shapes = Shapes::infer(&b.graph, program);
    reads.map(|read| shapes.of(read).rank() == Some(2))
}

fn assign(b: &mut Builder, handle: Value, sizes: &[i64]) -> Value {
    let value = b.input(sizes);
    b.op(Op::AssignVariableOp, &[handle, value])
}

#[test]
fn a_variable_keeps_its_shape_while_all_that_is_assigned_fits() {
    let program = &library(Vec::new());
    assert_eq!(trusted(program, |b, a| assign(b, a, &[5, 3])), [true, true]);
    assert_eq!(trusted(program, |b, a| assign(b, a, &[5, -1])), [false, true]);
    let through_a_twin = |b: &mut Builder, _| {
        let twin = variable(b, "a");
        assign(b, twin, &[2])
    };
    assert_eq!(trusted(program, through_a_twin), [false, true]);
    let through_a_fed_handle = |b: &mut Builder, _| {
        let any = b.with(Op::Placeholder, &[], &[("dtype", DType::Resource.into())]);
        assign(b, any, &[5, 3])
    };
    assert_eq!(trusted(program, through_a_fed_handle), [false, false]);
    let through_either = |b: &mut Builder, a| {
        let other = b.with(Op::VarHandleOp, &[], &[("shape", shape(&[-1, 4]))]);
        let either = b.op(Op::Merge, &[a, other]);
        assign(b, either, &[5, 4])
    };
    assert_eq!(trusted(program, through_either), [false, false]);
    let restore = |b: &mut Builder, a| {
        let names = b.input(&[1]);
        let restored = b.op(Op::RestoreV2, &[names; 3]);
        let value = b.op(Op::Identity, &[restored]);
        b.op(Op::AssignVariableOp, &[a, value])
    };
    assert_eq!(trusted(program, restore), [true, true]);
}

#[test]
fn distrust_follows_handles_into_functions_and_spreads_through_values() {
    let assigns = body(|b, [handle, value]| {
        b.op(Op::AssignVariableOp, &[handle, value]);
        vec![value]
    });
    let program = &library(vec![("assigns", assigns)]);
    let call = |name, sizes: &'static [i64]| {
        move |b: &mut Builder, a| {
            let value = b.input(sizes);
            b.call(name, &[a, value])
        }
    };
    assert_eq!(trusted(program, call("assigns", &[1, 3])), [true, true]);
    assert_eq!(trusted(program, call("assigns", &[3])), [false, true]);
    assert_eq!(trusted(program, call("missing", &[1, 3])), [false, true]);
    assert_eq!(trusted(program, |b, a| b.graph.add("custom", Operation::new(Op::Other), &[a]).into()), [false, true]);
    let copy = |b: &mut Builder, a| {
        let (other, value) = (variable(b, "b"), b.op(Op::ReadVariableOp, &[a]));
        b.op(Op::AssignVariableOp, &[other, value]);
        assign(b, a, &[2])
    };
    assert_eq!(trusted(program, copy), [false, false]);
}

#[test]
fn each_read_has_its_own_unknown_sizes() {
    let mut b = Builder::new();
    let handle = variable(&mut b, "a");
    let reads = [(); 2].map(|()| b.op(Op::ReadVariableOp, &[handle]));
    let shapes = b.infer();
    assert_ne!(dims(&shapes, reads[0]), dims(&shapes, reads[1]));
    let behind = shapes.of(handle).handle().unwrap();
    assert_eq!((behind.dtype(), behind.dims()), (DType::I32, Some(vec![None, Some(Dim::of(3))])));
}

#[test]
fn a_reference_variable_is_distrusted_after_any_unchecked_assign() {
    let mut b = Builder::new();
    let [checked, unchecked] = [true, false].map(|validates| {
        let (variable, x) = (b.with(Op::VariableV2, &[], &[("shape", shape(&[2]))]), b.input(&[-1]));
        let switched = b.op(Op::RefSwitch, &[variable, x]);
        b.with(Op::Assign, &[switched, x], &[("validate_shape", validates.into())]);
        variable
    });
    let old = b.with(Op::Variable, &[], &[("shape", shape(&[]))]);
    let shapes = b.infer();
    assert_eq!([checked, unchecked, old].map(|value| shapes.of(value).rank()), [Some(1), None, None]);
}

#[test]
fn a_list_that_a_loop_fills_takes_only_sizes_that_do_not_change() {
    let fill = body(|b, [list, item]| vec![b.op(Op::TensorListSetItem, &[list, item, item]), b.concat(item, item)]);
    let program = library(vec![("cond", body(|_, [x, _]| vec![x])), ("body", fill)]);
    let mut b = Builder::new();
    let (x, open) = (b.input(&[-1, -1]), b.ints(&[-1, -1]));
    let length = b.size_of(x, 0);
    let list = b.op(Op::TensorListReserve, &[open, length]);
    let filled = b.while_loop(&[list, x]);
    let stacked = b.op(Op::TensorListStack, &[filled, open]);
    let shapes = Shapes::infer(&b.graph, &program);
    let [x, last, stacked] = [x, filled.node.output(1), stacked].map(|value| dims(&shapes, value));
    assert!(stacked[0] == x[0] && stacked[2] == x[1] && stacked[1] != x[0] && stacked[1] != last[0]);
}
