//! Values that are known without a graph.

use crate::{
    DTYPES, Literal, Operator,
    parse::{Kind, Term, is_op_name},
};

const CLASSES: [(&str, &str); 3] = [
    ("floating", "float16 bfloat16 float32 float64"),
    ("integer", "int8 int16 int32 int64 uint8 uint16 uint32 uint64"),
    ("complex", "complex64 complex128"),
];

/// A dtype, a class of dtypes, or a word with a capital, which stands for itself.
pub(super) fn named(name: &str) -> Option<Literal> {
    if let Some((_, dtypes)) = CLASSES.into_iter().find(|&(class, _)| class == name) {
        return dtypes.split(' ').map(named).collect::<Option<_>>().map(Literal::List);
    }
    let dtype = DTYPES.iter().position(|&dtype| dtype == name).map(|at| Literal::DType(at as u8 + 1));
    dtype.or_else(|| is_op_name(name).then(|| Literal::Text(name.to_owned())))
}

pub(super) fn hint(name: &str) -> String {
    let meant = match name {
        "float" => "float32",
        "double" => "float64",
        "half" => "float16",
        other => other,
    };
    grapline_yaml::versioned::hint(meant, DTYPES.into_iter().chain(CLASSES.map(|(class, _)| class)))
}

/// Alternatives become a list.
pub(super) fn literal(term: &Term) -> Option<Literal> {
    match &term.kind {
        Kind::Literal(literal) => Some(literal.clone()),
        Kind::Name(name) => named(name),
        Kind::List(all) | Kind::Either(all) => all.iter().map(literal).collect::<Option<_>>().map(Literal::List),
        Kind::Binary(Operator::Add, both) => match (literal(&both[0])?, literal(&both[1])?) {
            (Literal::List(first), Literal::List(second)) => Some(Literal::List([first, second].concat())),
            _ => None,
        },
        _ => None,
    }
}
