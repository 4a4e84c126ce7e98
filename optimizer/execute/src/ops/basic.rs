//! Constants, placeholders, assertions, optionals, and ops that forward their inputs.

use grapline_ir::{Bool, Op, Tensor};

use super::{Outputs, Task, one, task::missing};
use crate::{
    datum::Datum,
    error::{ErrorKind, Result, raised, require, unsupported},
};

/// A larger constant that does not share the file's bytes is not worth the memory to cache.
const MAX_CACHED_BYTES: usize = 1 << 16;

pub(super) fn constant(task: Task) -> Outputs {
    if let Some(tensor) = task.step.constant.get() {
        return one(tensor.clone());
    }
    let constant = task.operation.tensor("value").ok_or_else(|| missing("value"))?;
    let mut tensor = constant.to_tensor(task.max_bytes())?;
    require(tensor.dtype() == task.dtype("dtype")?, "its value does not match its dtype attr")?;
    if constant.has_raw_bytes() {
        tensor = task.executor.session.intern(tensor);
    } else {
        task.executor.charge(tensor.count() as u64 / 16)?;
    }
    if constant.has_raw_bytes() || tensor.byte_size() <= MAX_CACHED_BYTES {
        task.step.constant.get_or_init(|| tensor.clone());
    }
    one(tensor)
}

pub(super) fn placeholder(_: Task) -> Outputs {
    Err(raised("it needs a value, and none was fed"))
}

pub(super) fn forward(task: Task) -> Outputs {
    Ok(task.inputs)
}

pub(super) fn first_input(mut task: Task) -> Outputs {
    one(task.take(0))
}

pub(super) fn nothing(_: Task) -> Outputs {
    Ok(Vec::new())
}

/// For a value that is only forwarded or printed. A kernel that reads it fails as unsupported.
pub(super) fn unreadable(_: Task) -> Outputs {
    one(Datum::Token)
}

/// A message that cannot be formatted is usually only printed, so that is no reason to stop.
pub(super) fn format(mut task: Task) -> Outputs {
    let Ok(inputs) = task.inputs.iter().map(|input| input.tensor().cloned()).collect::<Result<Vec<_>>>() else {
        return unreadable(task);
    };
    match task.kernel(task.operation, &inputs) {
        Err(error) if error.kind == ErrorKind::Unsupported => unreadable(task),
        text => one(text?),
    }
}

fn predicate(tensor: &Tensor) -> Result<bool> {
    match tensor.elements::<Bool>().as_deref() {
        Some([value]) if tensor.rank() == 0 => Ok(value.get()),
        _ => Err(raised("its condition is not a scalar of bool")),
    }
}

/// All outputs but one are dead.
pub(crate) fn switch(mut task: Task) -> Result<Vec<Option<Datum>>> {
    let count = task.operation.output_count().filter(|&count| count > 0).ok_or_else(|| missing("num_outs"))?;
    let port = match task.op() {
        Op::_SwitchN => branch_index(task.int(1)?, count),
        _ => predicate(task.tensor(1)?)?.into(),
    };
    let mut outputs = vec![None; count];
    outputs[port] = Some(task.take(0));
    Ok(outputs)
}

/// An index that is out of range selects the last branch.
pub(super) fn branch_index(index: i64, count: usize) -> usize {
    usize::try_from(index).unwrap_or(usize::MAX).min(count.saturating_sub(1))
}

pub(super) fn assert(task: Task) -> Outputs {
    if predicate(task.tensor(0)?)? {
        return Ok(Vec::new());
    }
    let texts = task.inputs[1..].iter().filter_map(|input| input.tensor().ok()?.strings()?.first());
    let message: Vec<_> = texts.map(|text| String::from_utf8_lossy(&text[..text.len().min(200)])).collect();
    Err(raised(match message.is_empty() {
        true => "the assertion does not hold".to_owned(),
        false => format!("the assertion does not hold: {:?}", message.join(" ")),
    }))
}

pub(super) fn optional(task: Task) -> Outputs {
    match (task.op(), &task.inputs[..]) {
        (Op::OptionalNone, _) => one(Datum::Optional(None)),
        // Dropping nested optionals recurses, so deep nesting could overflow the stack.
        (Op::OptionalFromValue, parts) if parts.iter().any(holds_optional) => {
            Err(unsupported("deeply nested optionals"))
        }
        (Op::OptionalFromValue, parts) => one(Datum::Optional(Some(parts.into()))),
        (Op::OptionalHasValue, [Datum::Optional(parts)]) => one(Tensor::scalar(Bool::from(parts.is_some()))),
        (_, [Datum::Optional(Some(parts))]) => Ok(parts.to_vec()),
        _ => Err(raised("its input holds no value")),
    }
}

fn holds_optional(datum: &Datum) -> bool {
    matches!(datum, Datum::Optional(Some(parts)) if parts.iter().any(|part| matches!(part, Datum::Optional(_))))
}
