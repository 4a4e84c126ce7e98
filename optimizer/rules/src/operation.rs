//! Works out the attrs of a new node from its operands.

use std::sync::Arc;

use grapline_ir::{AttrValue, CustomOp, DType, Operation, Signature};
use grapline_proto::pb::{self, op_def::ArgDef};
use grapline_rewrite::{Miss, OrMiss, ensure};

pub(crate) fn is_list(arg: &ArgDef) -> bool {
    !arg.number_attr.is_empty() || !arg.type_list_attr.is_empty()
}

pub(crate) fn is_implied_by_inputs(signature: &Signature, attr: &str) -> bool {
    let names_it =
        |arg: &ArgDef| [&arg.type_attr, &arg.number_attr, &arg.type_list_attr].iter().any(|name| *name == attr);
    signature.definition().input_arg.iter().any(names_it)
}

/// Whether the operand is an axis, a shape or the like, rather than data.
pub(crate) fn is_index(signature: &Signature, arg: &ArgDef) -> bool {
    match DType::from_number(arg.r#type) {
        Some(dtype) => matches!(dtype, DType::I32 | DType::I64),
        None => {
            arg.type_attr != "T"
                && signature.allows(&arg.type_attr, DType::I32)
                && !signature.allows(&arg.type_attr, DType::F32)
        }
    }
}

pub(crate) fn as_pure(mut definition: pb::OpDef) -> Arc<Signature> {
    let default_value = Some(AttrValue::Bool(true).to_proto());
    definition.attr.push(pb::op_def::AttrDef { name: "_pure".into(), default_value, ..Default::default() });
    Signature::new(definition).into()
}

/// For an op without a signature, the usual one: its one result, and the operands of that dtype, have the type `T`.
pub(crate) fn with_assumed_signature(operation: &Operation, operands: &[DType], result: DType) -> Operation {
    let arg = |name: String, dtype: DType| match dtype == result {
        true => ArgDef { name, type_attr: "T".into(), ..ArgDef::default() },
        false => ArgDef { name, r#type: dtype.number(), ..ArgDef::default() },
    };
    let definition = pb::OpDef {
        name: operation.op_name().to_owned(),
        input_arg: operands.iter().enumerate().map(|(at, &dtype)| arg(format!("input_{at}"), dtype)).collect(),
        output_arg: vec![arg("output".into(), result)],
        attr: vec![pb::op_def::AttrDef { name: "T".into(), r#type: "type".into(), ..Default::default() }],
        ..Default::default()
    };
    let op = CustomOp { name: definition.name.clone(), signature: Some(as_pure(definition)) };
    let mut assumed = Operation::custom(op.into());
    assumed.set_attrs(operation.attrs());
    assumed.with("T", result)
}

/// Gives the operation those of the source's attrs that it declares.
pub(crate) fn with_attrs_of(mut operation: Operation, source: &Operation) -> Operation {
    let names: Vec<String> = match operation.signature() {
        Some(signature) => signature.attrs().map(|(name, _)| name.to_owned()).collect(),
        None => {
            source.attrs().iter().map(|attr| attr.name().to_owned()).filter(|name| !name.starts_with('_')).collect()
        }
    };
    for (name, value) in names.iter().filter_map(|name| Some((name, source.attr(name)?))) {
        if source.explicit_attr(name).is_some() || operation.attr(name).is_none_or(|default| !default.is_same(value)) {
            operation = operation.with(name, value.clone());
        }
    }
    operation
}

/// For each of so many operands, the argument that it belongs to. The lengths of lists are set in the operation.
pub(crate) fn arguments<'s>(
    operation: &mut Operation,
    signature: &'s Signature,
    count: usize,
) -> Result<Vec<&'s ArgDef>, Miss> {
    let (args, fits) = (&signature.definition().input_arg, operation.input_count() == Some(count));
    let known = |arg: &ArgDef| match (operation.int(&arg.number_attr), operation.dtypes(&arg.type_list_attr)) {
        _ if !is_list(arg) => Some(1),
        _ if !fits && signature.default(&arg.number_attr).is_none() => None,
        (length, dtypes) => length.map(|length| length as usize).or(dtypes.map(<[_]>::len)),
    };
    let lengths = Vec::from_iter(args.iter().map(known));
    let spare = count.saturating_sub(lengths.iter().flatten().sum());
    let each = spare / lengths.iter().filter(|length| length.is_none()).count().max(1);
    let mut all = Vec::with_capacity(count);
    for (arg, known) in args.iter().zip(lengths) {
        if known.is_none() && !arg.number_attr.is_empty() {
            *operation = operation.clone().with(&arg.number_attr, each as i64);
        }
        all.extend(std::iter::repeat_n(arg, known.unwrap_or(each).min(count + 1)));
    }
    ensure(all.len() == count, "a new op has the wrong number of operands").map(|()| all)
}

/// Sets the attrs that name the operands' dtypes.
pub(crate) fn with_dtypes(mut operation: Operation, args: &[&ArgDef], dtypes: &[DType]) -> Result<Operation, Miss> {
    let operands = || args.iter().zip(dtypes);
    for (at, (arg, &dtype)) in operands().enumerate() {
        if !arg.type_attr.is_empty() && operation.explicit_attr(&arg.type_attr) != Some(&dtype.into()) {
            operation = operation.with(&arg.type_attr, dtype);
        } else if !arg.type_list_attr.is_empty() && (at == 0 || !std::ptr::eq(args[at - 1], *arg)) {
            let list = operands().filter(|(other, _)| std::ptr::eq(**other, *arg)).map(|(_, &dtype)| dtype);
            operation = operation.with(&arg.type_list_attr, Vec::from_iter(list));
        }
    }
    let agree = operands().all(|(arg, &dtype)| {
        DType::from_number(arg.r#type).or(operation.dtype(&arg.type_attr)).is_none_or(|it| it == dtype)
    });
    ensure(agree, "a new op's operands have the wrong dtypes").map(|()| operation)
}

pub(crate) fn check_complete(operation: &Operation) -> Result<(), Miss> {
    ensure(operation.missing_attr().is_none(), "a new op lacks an attr that has no default")?;
    let signature = operation.signature().or_miss("a new op has no signature")?;
    let is_allowed = |(name, _)| operation.dtype(name).is_none_or(|dtype| signature.allows(name, dtype));
    ensure(signature.attrs().all(is_allowed), "a new op does not support the dtype")
}

/// The attrs that differ from their default, other than those that the operands imply.
pub(crate) fn non_default_attrs(operation: &Operation) -> impl Iterator<Item = &str> {
    operation.signature().into_iter().flat_map(|signature| {
        let differing = operation
            .attrs()
            .iter()
            .filter(|attr| signature.default(attr.name()).is_some_and(|it| !it.is_same(attr.value())));
        differing.map(|attr| attr.name()).filter(|name| !is_implied_by_inputs(signature, name))
    })
}
