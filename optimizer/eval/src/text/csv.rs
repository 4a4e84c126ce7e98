//! `DecodeCSV`.

use bytes::Bytes;
use grapline_ir::{DType, Op, Operation, Tensor};

use crate::{
    Call, EvalError,
    error::{Result, require, require_shapes},
};

const BAD_QUOTE: &str = "a quote or a line break is misplaced";

fn fields(mut rest: &[u8], delimiter: u8, has_quotes: bool) -> Result<Vec<Bytes>> {
    let (mut fields, ends_empty) = (Vec::new(), rest.last() == Some(&delimiter));
    while let [first, tail @ ..] = rest {
        if matches!(first, b'\n' | b'\r') {
            rest = tail;
            continue;
        }
        let mut field = Vec::new();
        if has_quotes && *first == b'"' {
            // Each turn reads from one quote to the next, so a doubled quote adds one.
            while let [b'"', tail @ ..] = rest {
                let end = tail.iter().position(|&byte| byte == b'"').ok_or(EvalError::Invalid(BAD_QUOTE))?;
                rest = &tail[end + 1..];
                field.extend(&tail[..end + usize::from(rest.first() == Some(&b'"'))]);
            }
            require(rest.first().is_none_or(|&next| next == delimiter), BAD_QUOTE)?;
        } else {
            field.extend(rest.iter().take_while(|&&byte| byte != delimiter));
            require(!field.iter().any(|&it| matches!(it, b'\n' | b'\r') || has_quotes && it == b'"'), BAD_QUOTE)?;
            rest = &rest[field.len()..];
        }
        fields.push(field.into());
        rest = rest.get(1..).unwrap_or_default();
    }
    fields.extend(ends_empty.then(Bytes::new));
    Ok(fields)
}

pub(crate) fn decode(call: &Call) -> Result<Vec<Tensor>> {
    let &[delimiter] = call.bytes("field_delim")? else { return Err(EvalError::Invalid("field_delim is invalid")) };
    let (defaults, selected, missing) = (&call.inputs[1..], call.int_list("select_cols")?, call.bytes("na_value")?);
    require_shapes(defaults.iter().all(|default| default.rank() <= 1 && default.count() <= 1))?;
    require(selected.is_sorted_by(|a, b| a < b), "select_cols is not sorted")?;
    call.reserve(call.inputs[0].byte_size() + call.inputs[0].count() * defaults.len(), size_of::<Bytes>())?;
    let mut rows = Vec::new();
    for record in call.strings(0)? {
        let all = (0..).zip(fields(record, delimiter, call.flag("use_quote_delim")?)?);
        let row: Vec<_> = all.filter(|(at, _)| selected.is_empty() || selected.contains(at)).map(|it| it.1).collect();
        require(row.len() == defaults.len(), "a record has the wrong number of fields")?;
        rows.push(row);
    }
    let column = |(at, default): (usize, &Tensor)| {
        // A default is written out with all its digits, so that one parser reads the whole column.
        let text = match default.dtype() {
            DType::String => default.strings().and_then(|it| it.first().cloned()),
            DType::F32 | DType::F64 => default.to_floats().and_then(|it| Some(it.first()?.to_string().into())),
            _ => default.to_ints().and_then(|it| Some(it.first()?.to_string().into())),
        };
        let field = |row: &Vec<Bytes>| match &row[at] {
            field if field.is_empty() || field == missing => text.clone(),
            field => Some(field.clone()),
        };
        let fields =
            rows.iter().map(|row| field(row).ok_or(EvalError::Invalid("a field is missing, and has no default")));
        let fields = call.string_tensor(call.inputs[0].shape(), fields)?;
        match default.dtype() {
            DType::String => Ok(fields),
            dtype => call.nested(&Operation::new(Op::StringToNumber).with("out_type", dtype), &[fields]),
        }
    };
    defaults.iter().enumerate().map(column).collect()
}
