use grapline_target::{Cause, ImportProblem};

use super::identity_pool;
use crate::prelude::*;

pub(crate) const RULE: Rule = Rule {
    name: "marked-image",
    summary: "Adds a 1x1 AvgPool after a tensor that OpenCV would not recognize as NHWC. It turns -0.0 into 0.0.",
    numerics: Numerics::Safe,
    action: Action::Graph(run),
};

fn run(graph: &mut Editor, rule: &Rule) {
    let mut seen = FxHashSet::default();
    for ImportProblem { node, cause } in graph.problems() {
        if let Cause::UnmarkedImage(image) | Cause::UnmarkedInput(image) = cause
            && graph.dtype(image) == Ok(DType::F32)
            && seen.insert(image)
        {
            _ = graph.attempt(rule, node, |_| Ok(Patch::interpose(image, "image", identity_pool())));
        }
    }
}
