//! The YAML form of a target.

use grapline_ir::{AttrValue, DType, Op};
use grapline_proto::did_you_mean;
use grapline_support::{
    versioned::{ItemError, Versioned, hint, text},
    yaml::{Data, Item},
};

use crate::{Limit, Target};

const FORMAT: Versioned = Versioned {
    noun: "target profile",
    version: 1,
    keys: &["version", "extends", "ops", "without", "graph_version", "dense_constants"],
};
/// Rewrites need these, and every consumer supports them.
const ALWAYS_ACCEPTED: [Op; 3] = [Op::Const, Op::Identity, Op::Placeholder];

pub(super) fn parse(bytes: &[u8]) -> Result<Target, String> {
    FORMAT.parse(bytes, read)
}

fn read<'a>(root: &'a Item, entries: &[(&'a str, &'a Item)]) -> Result<Target, ItemError<'a>> {
    let value_of = |name: &str| entries.iter().find(|(key, _)| *key == name).map(|&(_, value)| value);
    let mut target = match (value_of("extends"), value_of("ops")) {
        (Some(base), _) => {
            let name = text(base)?;
            Target::built_in(name).ok_or((base, format!("it extends {name:?}, {}", Target::built_in_hint(name))))?
        }
        (None, Some(_)) => Target::default(),
        (None, None) => return Err((root, "it has neither `ops` nor `extends`".to_owned())),
    };
    let mut removed = Vec::new();
    for &(key, value) in entries {
        match (key, &value.data) {
            ("ops", Data::List(ops)) => ops.iter().try_for_each(|op| add_op(&mut target, op))?,
            ("without", Data::List(ops)) => removed.extend(ops),
            ("graph_version", &Data::Int(version @ 0..=0x7fff_ffff)) => target.graph_version = Some(version as i32),
            ("dense_constants", &Data::Bool(is_dense)) => target.dense_constants = is_dense,
            (name @ ("ops" | "without"), other) => return Err((value, format!("{name} takes a list, not {other}"))),
            ("graph_version", other) => {
                return Err((value, format!("graph_version takes an integer, not {other}")));
            }
            ("dense_constants", other) => {
                return Err((value, format!("dense_constants is true or false, not {other}")));
            }
            _ => {}
        }
    }
    for op in removed {
        let name = text(op)?;
        if ALWAYS_ACCEPTED.iter().any(|op| op.name() == name) {
            return Err((op, format!("every target accepts {name}")));
        } else if target.ops.remove(name).is_none() {
            return Err((op, format!("{name:?} is not among its ops{}", did_you_mean(name, target.ops.keys()))));
        }
    }
    ALWAYS_ACCEPTED.iter().for_each(|op| _ = target.ops.entry(op.name().to_owned()).or_default());
    Ok(target)
}

/// `Relu`, or `MatMul: {transpose_a: [false]}`.
fn add_op<'a>(target: &mut Target, entry: &'a Item) -> Result<(), ItemError<'a>> {
    let (op, limits) = match &entry.data {
        Data::Map(pairs) => match &pairs[..] {
            [(op, Item { data: Data::Map(limits), .. })] => (text(op)?, &limits[..]),
            _ => return Err((entry, "write an op with limits as `- MatMul: {transpose_a: [false]}`".to_owned())),
        },
        _ => (text(entry)?, &[][..]),
    };
    let limits = limits.iter().map(|(key, value)| Ok((text(key)?.to_owned(), limit(op, key, value)?)));
    target.ops.insert(op.to_owned(), limits.collect::<Result<_, _>>()?);
    target.own_ops.insert(op.to_owned());
    Ok(())
}

fn limit<'a>(op: &str, key: &'a Item, value: &'a Item) -> Result<Limit, ItemError<'a>> {
    let limit = match &value.data {
        Data::Text(word) if word == "unknown" => Limit::Unknown,
        Data::Text(word) if word == "required" => Limit::Required,
        Data::Text(word) if word == "constant" => Limit::Constant,
        Data::Text(word) if word == "computed" => Limit::Computed,
        Data::List(values) => Limit::OneOf(values.iter().map(format_item).collect::<Result<_, _>>()?),
        Data::Map(entries) if let Some(ranks) = ranks(entries) => Limit::Ranks(ranks),
        other => {
            let forms = "an attr takes unknown, required or a list of values, and an input constant, computed or {rank: [1, 2]}";
            return Err((value, format!("{other} is not a valid limit: {forms}")));
        }
    };
    let Some(signature) = Op::from_name(op).and_then(Op::signature) else { return Ok(limit) };
    let (name, definition) = (text(key)?, signature.definition());
    let (kind, known): (_, Vec<&str>) = match limit {
        Limit::Constant | Limit::Computed | Limit::Ranks(_) => {
            ("input", definition.input_arg.iter().map(|it| &*it.name).collect())
        }
        _ => ("attr", definition.attr.iter().map(|it| &*it.name).collect()),
    };
    if !known.contains(&name) {
        return Err((key, format!("{op} has no {kind} {name:?}{}", hint(name, known.into_iter()))));
    }
    if let (Limit::OneOf(values), true) =
        (&limit, definition.attr.iter().any(|it| it.name == name && it.r#type == "type"))
        && let Some(wrong) = values.iter().find(|value| DType::from_name(value).is_none())
    {
        return Err((value, format!("{wrong:?} is not a dtype{}", hint(wrong, DType::ALL.iter().map(|it| it.name())))));
    }
    Ok(limit)
}

fn ranks(entries: &[(Item, Item)]) -> Option<Vec<usize>> {
    let [(key, Item { data: Data::List(ranks), .. })] = entries else { return None };
    let rank = |item: &Item| if let Data::Int(rank) = item.data { usize::try_from(rank).ok() } else { None };
    ranks.iter().map(rank).collect::<Option<_>>().filter(|_| text(key).ok() == Some("rank"))
}

fn format_item(item: &Item) -> Result<String, ItemError<'_>> {
    match &item.data {
        Data::Text(text) => Ok(text.clone()),
        Data::Bool(_) | Data::Int(_) => Ok(item.data.to_string()),
        Data::Float(value) => Ok((*value as f32).to_string()),
        Data::List(items) => {
            Ok(format!("[{}]", items.iter().map(format_item).collect::<Result<Vec<_>, _>>()?.join(", ")))
        }
        other => Err((item, format!("{other} is not a valid attr value"))),
    }
}

/// An attr's value as a profile would list it.
pub(super) fn format_value(value: &AttrValue) -> String {
    match value {
        AttrValue::String(text) => String::from_utf8_lossy(text).into_owned(),
        AttrValue::Int(value) => value.to_string(),
        AttrValue::Float(value) => value.to_string(),
        AttrValue::Bool(value) => value.to_string(),
        AttrValue::Type(dtype) => dtype.to_string(),
        AttrValue::EmptyList => "[]".to_owned(),
        AttrValue::Ints(values) => format!("{values:?}"),
        AttrValue::Types(dtypes) => format!("[{}]", Vec::from_iter(dtypes.iter().map(|it| it.name())).join(", ")),
        AttrValue::Strings(texts) => {
            format!("[{}]", Vec::from_iter(texts.iter().map(|text| String::from_utf8_lossy(text))).join(", "))
        }
        _ => "this value".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_built_in_profile_reads_and_has_its_consumers_ops() {
        let accepted = |name: &str| {
            let target = Target::load(name).unwrap();
            ["Conv2D", "SelectV2", "BatchMatMulV3", "MyOp"].map(|op| target.accepts(op))
        };
        let expected = [
            [true, true, true, false],
            [true, true, true, false],
            [true, true, false, false],
            [true, false, false, false],
        ];
        assert_eq!(Vec::from_iter(Target::BUILT_IN.iter().map(|name| accepted(name))), expected);
    }

    #[test]
    fn a_profile_adds_to_and_takes_from_the_one_that_it_extends() {
        let target = parse(b"version: 1\nextends: opencv\nwithout: [Relu6]\nops: [MyOp]").unwrap();
        assert_eq!(["Relu", "Relu6", "MyOp"].map(|op| target.accepts(op)), [true, false, true]);
        assert!(target.dense_constants);
    }

    #[test]
    fn an_error_is_named_with_its_line() {
        for (text, expected) in [
            ("", "a target profile is a map"),
            ("ops: [Relu]", "line 1: it has no version"),
            ("version: 2\nnew: 1", "line 1: this grapline reads version 1, not 2"),
            ("version: 1", "it has neither `ops` nor `extends`"),
            ("version: 1\nops: []\nops: []", "line 3: ops is given twice"),
            ("version: 1\nops: Relu", "line 2: ops takes a list, not \"Relu\""),
            ("version: 1\nops: []\nwithou: []", "line 3: there is no key \"withou\"; did you mean \"without\"?"),
            ("version: 1\nextends: tf1", "line 2: it extends \"tf1\", and the built-in targets are tf2, serving"),
            ("version: 1\nextends: tf2\nwithout: [Rellu]", "line 3: \"Rellu\" is not among its ops; did you mean"),
            ("version: 1\nextends: tf2\nwithout: [Const]", "every target accepts Const"),
            ("version: 1\nops:\n- MatMul: {transpose: [false]}", "line 3: MatMul has no attr \"transpose\"; did you"),
            ("version: 1\nops:\n- MatMul: {T: constant}", "MatMul has no input \"T\""),
            ("version: 1\nops:\n- MatMul: {T: [float]}", "\"float\" is not a dtype"),
            ("version: 1\nops:\n- MatMul: {transpose_a: false}", "false is not a valid limit"),
            ("version: 1\nops:\n- MatMul: 3", "write an op with limits as"),
        ] {
            let error = parse(text.as_bytes()).unwrap_err();
            assert!(error.contains(expected), "{text:?}: {error}");
        }
    }
}
