//! Constant folding has one work budget for the whole model.

use grapline_ir::{CustomOps, Op, Program};
use grapline_optimizer::{Config, GraphOptimizer, Model, Pass, PassContext, PassError, Pipeline};
use grapline_tests::graph_text::parse;

/// Spends all but this much of the budget, since real folds would take too long for a test.
struct Leave(u64);

impl GraphOptimizer for Leave {
    fn optimize(&mut self, model: &mut Model, context: &mut PassContext) -> Result<(), PassError> {
        model.editor().edit_graphs(context, |graph| {
            graph.spend_work(graph.work_left().saturating_sub(self.0));
            Ok(())
        })
    }
}

/// How many of ten MatMuls of 64,000 multiplications are not folded, and the warnings.
fn fold_with(work: u64) -> (usize, Vec<String>) {
    let matmuls = String::from_iter((0..10).map(|number| format!("y{number} = MatMul(a, a)\n")));
    let text = format!("a = f32[40,40]:~\n{matmuls}small = AddV2(1, 2)");
    let mut model =
        Model::new(Program::decode(&parse(&text).unwrap().graph_def.into(), &CustomOps::default()).unwrap());
    let (mut registry, mut config) = (grapline_passes::registry(), Config::default());
    registry.register(Pass::new("leave", "", move || Leave(work)));
    config.set_passes(&["leave", "constfold"], &registry).unwrap();
    let report = Pipeline::new(&registry, &config).unwrap().run(&mut model).unwrap();
    let count = |op| model.program().graph.nodes().filter(|(_, node)| node.op() == op).count();
    assert_eq!(count(Op::AddV2), 0);
    (count(Op::MatMul), report.warnings)
}

#[test]
fn past_the_limit_only_small_ops_fold_and_a_warning_says_so() {
    assert_eq!(fold_with(u64::MAX), (0, Vec::new()));
    let (left, warnings) = fold_with(400_000);
    assert!((1..10).contains(&left), "{left}");
    assert!(matches!(&warnings[..], [only] if only.contains("limit of work")), "{warnings:?}");
}
