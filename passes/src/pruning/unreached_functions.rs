use grapline_ir::{Function, Program};
use grapline_rewrite::{FunctionPatch, PassContext, ProgramEditor};

use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "unreached-functions",
    summary: "Removes each function that is not exported, and is not reachable from a node or a registered gradient.",
    numerics: Numerics::Exact,
    action: Action::Program(run),
};

fn run(editor: &mut ProgramEditor, context: &mut PassContext, rule: &Rule) {
    if editor.functions().is_empty() {
        return;
    }
    let is_reached = reached(editor);
    let unreached = is_reached.iter().filter(|&&is_reached| !is_reached).count();
    if unreached > 0 {
        editor.apply(FunctionPatch::RetainFunctions(is_reached));
        context.count(rule.name, unreached as u64);
    }
}

fn reached(program: &Program) -> Vec<bool> {
    let mut pending: Vec<_> = program.functions().iter().filter(|it| it.is_exported()).map(Function::name).collect();
    program.graph.nodes().for_each(|(_, node)| push_references(node, &mut pending));
    let mut gradients: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
    for (of_function, gradient) in program.gradients() {
        match of_function.filter(|name| program.function(name).is_some()) {
            Some(function) => gradients.entry(function).or_default().push(gradient),
            None => pending.push(gradient),
        }
    }
    // TensorFlow may run any function with the same interface in place of the one that is called.
    let mut alternatives: FxHashMap<&[u8], Vec<&str>> = FxHashMap::default();
    for function in program.functions() {
        interface(function).into_iter().for_each(|name| alternatives.entry(name).or_default().push(function.name()));
    }

    let mut is_reached = vec![false; program.functions().len()];
    while let Some(name) = pending.pop() {
        let Some(position) = program.function_position(name).filter(|&position| !is_reached[position]) else {
            continue;
        };
        is_reached[position] = true;
        let function = &program.functions()[position];
        function.for_each_function(&mut |name| pending.push(name));
        function.operations().for_each(|operation| push_references(operation, &mut pending));
        pending.extend(function.attrs().iter().filter_map(|attr| as_name(attr.value())));
        pending.extend(gradients.remove(name).unwrap_or_default());
        pending.extend(interface(function).and_then(|name| alternatives.remove(name)).unwrap_or_default());
    }
    is_reached
}

/// Some ops, such as `TRTEngineOp`, name their function in a plain string.
fn push_references<'a>(operation: &'a Operation, names: &mut Vec<&'a str>) {
    operation.for_each_function(&mut |name| names.push(name));
    names.extend(operation.attrs().iter().filter_map(|attr| as_name(attr.value())));
}

fn as_name(value: &AttrValue) -> Option<&str> {
    const MAX_LENGTH: usize = 4096;
    match value {
        AttrValue::String(text) if text.len() <= MAX_LENGTH => str::from_utf8(text).ok(),
        _ => None,
    }
}

fn interface(function: &Function) -> Option<&[u8]> {
    match function.attr("api_implements")? {
        AttrValue::String(name) => Some(name),
        _ => None,
    }
}
