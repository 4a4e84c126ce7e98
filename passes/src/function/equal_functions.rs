use grapline_ir::{Body, Program};
use grapline_rewrite::{CallGraph, CallKind, FunctionPatch, PassContext, ProgramEditor, Site, body_of};

use super::{
    groups::is_stateless_op,
    numbering::{self, Numbering},
    while_loop,
};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "equal-functions",
    summary: "Deduplicates functions that differ only in names.",
    numerics: Numerics::Exact,
    action: Action::Program(run),
};

fn run(editor: &mut ProgramEditor, context: &mut PassContext, rule: &Rule) {
    if editor.functions().len() < 2 || editor.keeps_gradients() {
        return;
    }
    let calls = editor.calls();
    let originals = originals(editor, &calls);
    for site in Site::all(editor, &calls) {
        let Some((kind, functions)) = CallKind::of(&site.graph(editor)[site.node]) else { continue };
        let body = functions.last().and_then(|body| editor.function(&body.name)?.body());
        let must_stay = kind == CallKind::Loop
            && while_loop::must_keep_signature(context)
            && body.is_some_and(while_loop::is_tf_while_loop);
        if !must_stay && functions.iter().any(|function| originals.contains_key(&function.name)) {
            editor.apply(FunctionPatch::Retarget(site, &originals));
            context.count(rule.name, 1);
        }
    }
}

/// Maps the name of each duplicate function to that of the first equal one.
fn originals(program: &Program, calls: &CallGraph) -> FxHashMap<String, String> {
    let mut is_stateless = vec![false; program.functions().len()];
    let mut by_size = FxHashMap::<_, Vec<usize>>::default();
    for &position in calls.callees_first() {
        let function = &program.functions()[position];
        let mut keeps_none = function.operations().all(|it| it.op() == Op::_Arg || is_stateless_op(it));
        function.for_each_function(&mut |name| {
            keeps_none &= program.function_position(name).is_some_and(|it| is_stateless[it])
        });
        is_stateless[position] = keeps_none && function.body().is_some();
        if is_stateless[position] && calls.is_ordinary(program, position) && calls.references(position) > 0 {
            let body = body_of(program, position);
            by_size.entry((body.graph.node_count(), body.args.len())).or_default().push(position);
        }
    }
    // Computing an outline means decoding the function, so only those of equal size get one.
    let mut by_outline = FxHashMap::<_, Vec<usize>>::default();
    for (size, alike) in by_size.into_iter().filter(|(_, alike)| alike.len() > 1) {
        for position in alike {
            let outline = program.functions()[position].outline();
            outline.into_iter().for_each(|outline| by_outline.entry((size, outline)).or_default().push(position));
        }
    }
    let mut originals = FxHashMap::default();
    for mut alike in by_outline.into_values().filter(|alike| alike.len() > 1) {
        alike.sort_unstable();
        let (mut numbering, mut firsts) = (Numbering::default(), FxHashMap::default());
        for position in alike {
            let (body, name) = (body_of(program, position), program.functions()[position].name());
            let first = *firsts.entry(fingerprint(body, &mut numbering)).or_insert(name);
            originals.extend((first != name).then(|| (name.to_owned(), first.to_owned())));
        }
    }
    originals
}

/// The results, the control results, and the preserved nodes, which run even without users.
fn fingerprint<'a>(body: &'a Body, numbering: &mut Numbering<'a>) -> (Vec<numbering::Numbered>, [Vec<usize>; 2]) {
    let numbers = numbering.of(body, &(0..body.args.len()).collect::<Vec<_>>());
    let awaited = body.control_results.iter().map(|(_, id)| numbers[id.index()]).collect();
    let preserved =
        body.graph.nodes().filter(|(_, node)| node.is_preserved()).map(|(id, _)| numbers[id.index()]).collect();
    let mut sets: [Vec<usize>; 2] = [awaited, preserved];
    sets.iter_mut().for_each(|set| set.sort_unstable());
    (numbering::results(body, &numbers), sets)
}
