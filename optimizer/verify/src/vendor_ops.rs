//! Lets a model run without the kernels of the ops that rule files added.

use std::{borrow::Cow, convert::Infallible};

use grapline_model::Model;

use crate::{RunOptions, Verification, VerifyOptions};

/// Whether the engine has a vendor's kernels.
pub(super) fn has_kernels(options: &RunOptions) -> bool {
    options.hosting.as_ref().is_some_and(|it| it.tensorflow.is_some()) && !options.plugins.is_empty()
}

pub(super) fn runnable<'m>(
    model: &'m Model,
    options: &VerifyOptions,
    verification: &mut Verification,
) -> Cow<'m, Model> {
    let Some(rules) = options.rules.filter(|_| !has_kernels(&options.run)) else { return Cow::Borrowed(model) };
    let mut model = model.clone();
    let Ok(()) = model.try_each_graph(|graph| {
        for (op, rule) in rules.restore_patterns(graph.program_mut()) {
            verification.note(format!(
                "it is assumed that {op} computes what the rule {rule:?} matches; --tensorflow with --plugin runs its kernel"
            ));
        }
        Ok::<_, Infallible>(())
    });
    Cow::Owned(model)
}
