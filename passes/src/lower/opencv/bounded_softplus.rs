use grapline_target::Cause;

use super::{at_misreadings, typed};
use crate::prelude::*;

pub(crate) const RULE: Rule = Rule {
    name: "bounded-softplus",
    summary: "Clips the input of a Softplus at 16, above which it is the identity, and adds the excess, since OpenCV's would overflow. Values above 2^28 may round.",
    numerics: Numerics::Safe,
    action: Action::Graph(|graph, rule| at_misreadings(graph, rule, |_, cause| cause == Cause::Overflow, propose)),
};

const BOUND: f32 = 16.0;

fn propose(graph: &Editor, root: NodeId, _: Cause) -> Result<Patch, Miss> {
    let (mut patch, [x]) = (Patch::new(), graph.operands(root)?);
    let [low, high] = [f32::NEG_INFINITY, BOUND].map(|end| patch.constant("bound", Tensor::scalar(end)));
    let bounded = patch.add("bounded", typed(Op::ClipByValue), [x.into(), low, high]);
    let curve = patch.add("curve", typed(Op::Softplus), [bounded]);
    let excess = patch.add("excess", typed(Op::Sub), [x.into(), high]);
    let rest = patch.add("rest", typed(Op::Relu), [excess]);
    Ok(patch.replace_root(typed(Op::AddV2), [curve, rest]))
}
