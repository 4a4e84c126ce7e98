//! Warns of the parts of a model that cannot be optimized.

use grapline_ir::Op;
use grapline_support::human::list;

use crate::Model;

pub(crate) fn warnings(model: &Model) -> Vec<String> {
    let mut warnings = Vec::new();
    for warning in model.graphs().flat_map(warnings_of_graph) {
        warnings.extend(Some(warning).filter(|warning| !warnings.contains(warning)));
    }
    warnings
}

fn warnings_of_graph(model: &Model) -> Vec<String> {
    let program = model.program();
    let unknown: Vec<_> = program.unknown_ops().into_iter().map(|op| format!("{op:?}")).collect();
    let absent = program.graph.nodes_of(|op| op == Op::Other).filter(|(_, node)| node.is_absent() && !node.is_unused());
    let absent: Vec<_> = absent.map(|(_, node)| format!("{:?}", node.name())).collect();
    let opaque = program.functions().iter().filter_map(|f| Some(format!("{:?} ({})", f.name(), f.why_opaque()?)));
    let lines = [
        list(&unknown, 8)
            .map(|ops| format!("unknown ops are left as they are: {ops}; give their signatures with --op-defs")),
        list(&absent, 5).map(|names| {
            format!("inputs name nodes that the graph lacks, so TensorFlow will not import it as it is: {names}")
        }),
        list(&opaque.collect::<Vec<_>>(), 2)
            .map(|functions| format!("function bodies are left as they are: {functions}")),
    ];
    lines.into_iter().flatten().collect()
}
