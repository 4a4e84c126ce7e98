//! `function`: inlining and interprocedural optimization.

mod constant_arguments;
mod control_results;
mod equal_arguments;
mod equal_functions;
mod groups;
mod inline;
mod numbering;
mod unused_ends;
mod while_loop;

use grapline_pipeline::RulePass;

pub(crate) const PASS: RulePass = RulePass {
    name: "function",
    summary: "Inlines calls, and removes unused arguments and results from the remaining functions. For those of a `tf.while_loop`, that needs a TensorFlow `--target`.",
    rules: &[
        inline::RULE,
        control_results::RULE,
        equal_functions::RULE,
        equal_arguments::RULE,
        constant_arguments::RULE,
        unused_ends::RULE,
    ],
};
