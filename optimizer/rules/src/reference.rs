//! Puts the pattern of a rule back in the place of the vendor's op that replaced it, so that a model runs without the
//! vendor's kernel. The pattern is built from the rule's text, so a wrong match still shows.

use std::collections::BTreeSet;

use grapline_ir::{Graph, Op, Operation, Program};
use grapline_rewrite::{Analyses, Miss, Numerics, PassContext, ProgramEditor};

use crate::{
    Rules,
    matcher::{Attempt, Mode},
    operation::with_assumed_signature,
};

impl Rules {
    /// Returns the ops that were replaced, each with its rule. One whose rule cannot be reversed stays.
    pub fn restore_patterns(&'static self, program: &mut Program) -> BTreeSet<(&'static str, &'static str)> {
        let cases = self
            .linked
            .iter()
            .zip(self.rules())
            .flat_map(|(it, rule)| it.rule.cases.iter().map(move |case| (it, rule, case)));
        let cases = cases.filter_map(|(linked, rule, case)| {
            Some((linked, rule, case.reversed.as_deref()?, linked.vendor_ops(case).next()?, case))
        });
        let (cases, mut restored) = (Vec::from_iter(cases), BTreeSet::new());
        let ops = Vec::from_iter(cases.iter().flat_map(|(linked, .., case)| linked.vendor_ops(case)));
        let is_used = |graph: &Graph| {
            graph.nodes_of(|op| op == Op::Other).any(|(_, node)| ops.iter().any(|op| op.op_name() == node.op_name()))
        };
        if !program.graphs().any(is_used) {
            return restored;
        }
        program.graphs_mut().for_each(|graph| declare_pure(graph, &ops));
        let mut context = PassContext { numerics: Numerics::Fast, ..PassContext::default() };
        let outcome = ProgramEditor::new(program, &mut Analyses::default()).edit_graphs(&mut context, |graph| {
            for id in graph.order() {
                for &(linked, rule, reversed, op, _) in &cases {
                    let is_candidate = !graph[id].is_removed()
                        && reversed
                            .pattern
                            .top_nodes()
                            .iter()
                            .flat_map(|it| &it.ops)
                            .any(|&it| linked.ops[it].op_name() == graph[id].op_name());
                    let propose = |graph: &_| {
                        Attempt::new(linked, graph, id, Mode::Reversing).case(reversed).ok_or(Miss("it does not match"))
                    };
                    if is_candidate
                        && graph.attempt(rule, id, |graph| Ok(propose(graph)?.keeps_gradients().allow_growth())).is_ok()
                    {
                        restored.insert((op.op_name(), rule.name));
                    }
                }
            }
            Ok(())
        });
        outcome.expect("there is no deadline");
        restored
    }
}

/// A model that was read from a file does not know that these ops have no effect.
fn declare_pure(graph: &mut Graph, ops: &[&Operation]) {
    for id in graph.topological_order() {
        let node = &graph[id];
        let Some(&declared) = ops.iter().find(|op| node.op() == Op::Other && op.op_name() == node.op_name()) else {
            continue;
        };
        let mut operation = declared.clone();
        operation.set_attrs(node.attrs());
        let inputs = node.inputs().iter().map(|&input| graph.dtype_of(input)).collect::<Option<Vec<_>>>();
        if let (None, Some(inputs), Some(result)) = (operation.signature(), inputs, node.dtype("T")) {
            operation = with_assumed_signature(&operation, &inputs, result);
        }
        graph.set_operation(id, operation);
    }
}
