//! Attrs: those that are written as `{axis=1 padding="SAME"}`, and those that follow from a node's inputs.

use grapline_ir::{AttrValue, DType, FuncRef, Operation};
use grapline_proto::pb;

use super::{Result, cursor::Cursor, literal};

/// Reads a value; `declared` is the attr's type in the op's signature.
pub(super) fn value(cursor: &mut Cursor, declared: Option<&str>) -> Result<AttrValue> {
    let function = |cursor: &mut Cursor| Ok(FuncRef { name: cursor.word()?.to_owned(), attrs: Vec::new() });
    let string = |cursor: &mut Cursor| Ok(cursor.quoted()?.to_owned().into());
    let guessed = match () {
        _ if cursor.sees("\"") => "string",
        _ if cursor.sees("[\"") => "list(string)",
        _ if cursor.sees("[[") => "list(shape)",
        _ if cursor.sees("true") || cursor.sees("false") => "bool",
        _ => "int",
    };
    let kind = declared.unwrap_or(guessed);
    if kind.starts_with("list") {
        cursor.expect("[")?;
    }
    Ok(match kind {
        "string" => AttrValue::String(string(cursor)?),
        "int" => AttrValue::Int(cursor.number()?),
        "float" => AttrValue::Float(cursor.number()?),
        "bool" => AttrValue::Bool(cursor.number()?),
        "type" => literal::dtype(cursor)?.into(),
        "shape" => literal::shape(cursor)?.into(),
        "func" => function(cursor)?.into(),
        "list(string)" => cursor.list("]", string)?.into(),
        "list(int)" => cursor.list("]", Cursor::number::<i64>)?.into(),
        "list(float)" => AttrValue::Floats(cursor.list("]", Cursor::number::<f32>)?),
        "list(type)" => cursor.list("]", literal::dtype)?.into(),
        "list(shape)" => cursor.list("]", literal::shape)?.into(),
        "list(func)" => AttrValue::Funcs(cursor.list("]", function)?),
        _ => return Err(format!("attrs of type {kind} cannot be written")),
    })
}

pub(super) fn value_text(value: &AttrValue) -> String {
    fn list<T>(items: &[T], text: impl Fn(&T) -> String) -> String {
        format!("[{}]", items.iter().map(text).collect::<Vec<_>>().join(","))
    }
    let string = |bytes: &[u8]| format!("{:?}", String::from_utf8_lossy(bytes));
    match value {
        AttrValue::String(value) => string(value),
        AttrValue::Int(value) => value.to_string(),
        AttrValue::Float(value) => format!("{value:?}"),
        AttrValue::Bool(value) => value.to_string(),
        AttrValue::Type(dtype) => literal::dtype_text(*dtype),
        AttrValue::Shape(shape) => literal::shape_text(shape),
        AttrValue::Func(function) => function.name.clone(),
        AttrValue::EmptyList => "[]".to_owned(),
        AttrValue::Strings(values) => list(values, |value| string(value)),
        AttrValue::Ints(values) => list(values, i64::to_string),
        AttrValue::Floats(values) => list(values, |value| format!("{value:?}")),
        AttrValue::Types(dtypes) => list(dtypes, |&dtype| literal::dtype_text(dtype)),
        AttrValue::Shapes(shapes) => list(shapes, literal::shape_text),
        AttrValue::Funcs(functions) => list(functions, |function| function.name.clone()),
        other => format!("{other:?}"),
    }
}

/// Whether [`infer`] gives this attr, so that it need not be written.
pub(super) fn is_inferred(operation: &Operation, name: &str) -> bool {
    let names_it =
        |arg: &pb::op_def::ArgDef| [&arg.type_attr, &arg.number_attr, &arg.type_list_attr].contains(&&name.to_owned());
    operation.op().is_call() && name == "Tout"
        || operation.signature().is_some_and(|signature| signature.definition().input_arg.iter().any(names_it))
}

/// Adds the type and length attrs that follow from the inputs' types, where those are known.
pub(super) fn infer(mut operation: Operation, mut inputs: &[Option<DType>]) -> Operation {
    let args = operation.signature().map(|signature| signature.definition().input_arg.clone()).unwrap_or_default();
    let is_list = |arg: &pb::op_def::ArgDef| !arg.number_attr.is_empty() || !arg.type_list_attr.is_empty();
    let lists = args.iter().filter(|arg| is_list(arg)).count();
    let list_length = (inputs.len() + lists).saturating_sub(args.len()) / lists.max(1);
    for arg in &args {
        let given_length = operation.explicit_attr(&arg.number_attr).and(operation.int(&arg.number_attr));
        let length = given_length.map_or(if is_list(arg) { list_length } else { 1 }, |length| length as usize);
        let known: Vec<DType> =
            inputs.split_off(..length.min(inputs.len())).into_iter().flatten().flatten().copied().collect();
        let values = [
            (&arg.number_attr, Some(AttrValue::Int(length as i64))),
            (&arg.type_attr, known.first().map(|&dtype| dtype.into())),
            (&arg.type_list_attr, Some(known.into())),
        ];
        for (name, value) in values {
            if let Some(value) = value.filter(|_| !name.is_empty() && operation.explicit_attr(name).is_none()) {
                operation = operation.with(name, value);
            }
        }
    }
    operation
}
