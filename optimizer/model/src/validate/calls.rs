//! Checks that the functions which a node names exist, and fit the call.

use grapline_ir::{AttrValue, DType, FuncRef, Op, Operation, Program};
use grapline_proto::pb::op_def::ArgDef;

use crate::display;

/// Each error is a phrase that follows the node's name.
pub(super) fn errors(program: &Program, operation: &Operation) -> Vec<String> {
    let mut errors = Vec::new();
    // An attr that starts with `_` is a hint.
    for attr in operation.attrs().iter().filter(|attr| !attr.name().starts_with('_')) {
        let callees = match attr.value() {
            AttrValue::Func(callee) => std::slice::from_ref(callee),
            AttrValue::Funcs(callees) => callees,
            _ => continue,
        };
        errors.extend(callees.iter().filter_map(|callee| error(program, operation, attr.name(), callee)));
    }
    errors
}

fn error(program: &Program, operation: &Operation, attr: &str, FuncRef { name, .. }: &FuncRef) -> Option<String> {
    let Some(function) = program.function(name) else {
        let is_op = Op::from_name(name).is_some() || program.custom_ops().get(name).is_some();
        let is_optional = name.is_empty() && !operation.op().is_call();
        return (!is_op && !is_optional).then(|| format!("calls {name:?}, which is not in the function library"));
    };
    let (arguments, results) = match operation.op() {
        op if op.is_while() => (operation.dtypes("T"), operation.dtypes("T").filter(|_| attr == "body")),
        op if op.is_call() => (operation.dtypes("Tin"), operation.dtypes("Tout")),
        _ => return None,
    };
    let definition = function.signature().definition();
    let mismatch = |role: &str, given: Option<&[DType]>, declared: &[ArgDef]| {
        let fixed = |arg: &ArgDef| DType::from_number(arg.r#type).filter(|_| arg.number_attr.is_empty());
        let (given, declared) = (given?, declared.iter().map(fixed).collect::<Option<Vec<_>>>()?);
        let formatted = |dtypes: &[DType]| display::list(dtypes, 12, DType::to_string);
        (given != declared).then(|| {
            format!("calls {name:?} with the {role} {}, but it has {}", formatted(given), formatted(&declared))
        })
    };
    mismatch("arguments", arguments, &definition.input_arg)
        .or_else(|| mismatch("results", results, &definition.output_arg))
}
