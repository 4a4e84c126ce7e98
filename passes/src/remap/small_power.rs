//! TensorFlow's Pow takes about 25 times as long as two multiplications.

use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "small-power",
    summary: "Turns a Pow by 2 or 3, as in the tanh form of GELU, into multiplications. The last bit may differ.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Ops(&[Op::Pow]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let [base, exponent] = graph.operands(root)?;
    ensure(matches!(graph.dtype(base)?, DType::F32 | DType::F64), "its dtype is not float32 or float64")?;
    ensure(shapes::broadcasts_to(graph, exponent, base), "its exponent may broadcast its base")?;
    let (mut patch, square) = (Patch::new(), ops::typed(graph, Op::Square, base)?);
    match constants::uniform_number(graph, exponent) {
        Some(2.0) => Ok(patch.replace_root(square, [base])),
        Some(3.0) => {
            let squared = patch.add("square", square, [base]);
            Ok(patch.replace_root(ops::typed(graph, Op::Mul, base)?, [squared, base.into()]))
        }
        _ => Err(Miss("its exponent is not 2 or 3")),
    }
}
