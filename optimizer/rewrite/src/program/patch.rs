//! What a rule about functions returns.

use grapline_ir::{Constant, NodeId, Operation, Program, Value};
use rustc_hash::FxHashMap;

use super::{
    call_group::{CallGroup, Site},
    hoist::Hoisted,
    precompute::Precomputed,
};

/// A change to functions and their calls. A function is given by its index in the library.
pub enum FunctionPatch<'a> {
    /// Removes the functions whose flag is false. Nothing may refer to them.
    RetainFunctions(Vec<bool>),
    /// Points a call at other functions with the same signatures. The map goes from old name to new.
    Retarget(Site, &'a FxHashMap<String, String>),
    /// Gives a call its own copy of each of these functions.
    CopyFunctions(Site, Vec<usize>),
    /// `released` are the former control results that need no longer be preserved.
    SetControlResults { function: usize, results: Vec<NodeId>, released: Vec<NodeId> },
    /// Replaces the uses of each argument with a constant.
    BindArguments(&'a CallGroup, Vec<(usize, Constant)>),
    /// Replaces the uses of the first argument of each pair with the second, which always equals it.
    MergeArguments(&'a CallGroup, Vec<(usize, usize)>),
    /// Removes the arguments and results whose flag is false. Nothing may use them.
    RetainSignature { group: &'a CallGroup, arguments: Vec<bool>, results: Vec<bool> },
    /// Computes nodes before each call, and passes their values as new arguments.
    Hoist(&'a CallGroup, Hoisted),
    /// Passes a loop a value that its body computed piece by piece. The group is kept up to date.
    Precompute(&'a mut CallGroup, Precomputed<'a>),
    /// Replaces calls, and removes the attrs of these names from `functions`.
    ReplaceCalls { calls: Vec<NewCall>, functions: Vec<usize>, removed_attrs: &'a [&'a str] },
}

pub struct NewCall {
    pub site: Site,
    pub operation: Operation,
    pub inputs: Vec<Value>,
}

impl FunctionPatch<'_> {
    pub(super) fn apply(self, program: &mut Program) {
        match self {
            Self::RetainFunctions(is_kept) => {
                let mut is_kept = is_kept.into_iter();
                program.retain_functions(|_| is_kept.next() == Some(true));
            }
            Self::Retarget(site, names) => site.rename_functions(program, names),
            Self::CopyFunctions(site, functions) => {
                let mut names = FxHashMap::default();
                for function in functions {
                    let name = program.functions()[function].name().to_owned();
                    names.entry(name).or_insert_with(|| program.copy_function(function));
                }
                site.rename_functions(program, &names);
            }
            Self::SetControlResults { function, results, released } => {
                let function = &mut program.functions_mut()[function];
                function.set_control_results(&results);
                function.body_mut().into_iter().for_each(|body| released.iter().for_each(|&id| body.graph.release(id)));
            }
            Self::BindArguments(group, constants) => {
                constants.into_iter().for_each(|(argument, value)| group.bind(program, argument, &value));
            }
            Self::MergeArguments(group, pairs) => {
                pairs.into_iter().for_each(|(argument, original)| group.substitute(program, argument, original));
            }
            Self::RetainSignature { group, arguments, results } => group.retain(program, &arguments, &results),
            Self::Hoist(group, hoisted) => group.replace_with_arguments(program, &hoisted),
            Self::Precompute(group, precomputed) => group.precompute(program, precomputed),
            Self::ReplaceCalls { calls, functions, removed_attrs } => {
                for NewCall { site, operation, inputs } in calls {
                    site.graph_mut(program).set_inputs(site.node, &inputs);
                    site.graph_mut(program).set_operation(site.node, operation);
                }
                for function in functions {
                    removed_attrs.iter().for_each(|name| program.functions_mut()[function].set_attr(name, None));
                }
            }
        }
    }
}
