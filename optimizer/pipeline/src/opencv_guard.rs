//! Holds back rewrites that would break OpenCV's import of a graph that it imported correctly before.
//!
//! OpenCV's import bugs depend on distant nodes, and an intermediate graph may trigger one that the final graph does
//! not. So rules ignore OpenCV: the final result is checked, and the offending rewrites are found by bisection.

use std::mem::discriminant;

use grapline_model::Model;
use grapline_rewrite::{HeldBack, Rewrite};
use grapline_shapes::Shapes;
use grapline_target::{Cause, Encoding, Target};

use crate::{PipelineError, Report};

/// Divided by the node count: at how many individual nodes a rule is held back before it is held back everywhere.
const PER_NODE_BUDGET: usize = 2048;

/// Runs the passes on a model, up to a number of rewrites.
type Trial<'a> = dyn FnMut(&mut Model, &HeldBack, Option<u64>) -> Result<Report, PipelineError> + 'a;

/// An input model that OpenCV is not known to import incorrectly.
pub(super) struct OpenCvGuard<'a> {
    pub model: Model,
    target: &'a Target,
    /// The problems that OpenCV may have with the input.
    possible_causes: Vec<Cause>,
    /// How the result is going to be written.
    encoding: Encoding,
}

impl<'a> OpenCvGuard<'a> {
    /// A quick test that rules out most models.
    pub fn may_apply(model: &Model, target: Option<&Target>) -> bool {
        let program = model.program();
        target.is_none_or(Target::is_opencv)
            && !program.keeps_gradients()
            && program.graph.nodes_naming_functions().next().is_none()
    }

    pub fn of(model: Model, target: Option<&'a Target>) -> Option<Self> {
        let encoding = if target.is_some() { Encoding::Finished } else { Encoding::AsWritten };
        let target = target.unwrap_or_else(|| Target::opencv());
        if !target.may_import(&model.program().graph) {
            return None;
        }
        let possible_causes = causes(target, &model, Encoding::AsWritten);
        (!possible_causes.iter().any(|cause| cause.is_certain())).then_some(Self {
            model,
            target,
            possible_causes,
            encoding,
        })
    }

    /// Whether `result` has no more problems of any kind than the input.
    pub fn accepts(&self, result: &Model) -> bool {
        let count = |causes: &[Cause], kind| causes.iter().filter(|&cause| discriminant(cause) == kind).count();
        let causes = causes(self.target, result, self.encoding);
        let kinds = rustc_hash::FxHashSet::from_iter(causes.iter().map(discriminant));
        kinds.into_iter().all(|kind| count(&causes, kind) <= count(&self.possible_causes, kind))
    }

    /// A minimal set of rewrites to hold back so that OpenCV still imports the result.
    pub fn rewrites_to_hold_back(&self, run: &mut Trial) -> Result<HeldBack, PipelineError> {
        let mut try_out = |held: &HeldBack, limit| {
            let mut result = self.model.clone();
            run(&mut result, held, limit).map(|report| (self.accepts(&result), report))
        };
        let max_per_node = (PER_NODE_BUDGET / self.model.program().graph.node_count().max(1)).max(1);
        let mut held = HeldBack::default();
        while let (false, Report { rewrites, .. }) = try_out(&held, None)? {
            let (mut harmless, mut harmful) = (0, rewrites);
            while harmful - harmless > 1 {
                let middle = harmless.midpoint(harmful);
                *(if try_out(&held, Some(middle))?.0 { &mut harmless } else { &mut harmful }) = middle;
            }
            let Some(Rewrite { rule: Some(rule), node, .. }) = try_out(&held, Some(harmful))?.1.last_rewrite else {
                break;
            };
            let is_frequent = held.0.iter().filter(|(own, _)| *own == rule).count() >= max_per_node;
            if !held.0.insert((rule, node.filter(|_| !is_frequent))) {
                break;
            }
        }
        // Bisection may have blamed a rewrite whose harm a later one undoes.
        for entry in held.0.clone() {
            held.0.remove(&entry);
            if !try_out(&held, None)?.0 {
                held.0.insert(entry);
            }
        }
        Ok(held)
    }
}

fn causes(target: &Target, model: &Model, encoding: Encoding) -> Vec<Cause> {
    let (program, graph) = (model.program(), &model.program().graph);
    let reading = target.simulate_opencv_import(graph, &Shapes::infer(graph, program), encoding);
    reading.problems.into_iter().map(|problem| problem.cause).collect()
}
