//! Extracts hints for the search from a failed attempt.

use grapline_ir::Op;

use super::{Attempt, Inputs, constant_behind, search::FailedAttempt};
use crate::run::{engine::RunFailure, prepared::Feeds};

impl Inputs<'_> {
    pub(super) fn failure(&self, attempt: &Attempt, given: &Feeds) -> FailedAttempt {
        let graph = self.entry.graph();
        let suspects = given.iter().map(Option::is_none).collect();
        let mut failure = FailedAttempt { suspects, ..Default::default() };
        let Attempt::Stopped(RunFailure::Raised(raise)) = attempt else {
            failure.has_run = matches!(attempt, Attempt::AllNan | Attempt::Empty);
            failure.progress.extend(failure.has_run.then_some(usize::MAX));
            return failure;
        };
        failure.error_text = raise.message.replace(|c: char| !c.is_alphabetic(), "");
        let mut sizes: Vec<i64> = raise.message.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse).collect();
        let failed =
            self.entry.model.program().graphs().filter_map(|graph| Some(&graph[graph.find(raise.node.as_ref()?)?]));
        sizes.extend(failed.take(4).filter_map(|node| node.shape("shape")?.0.as_ref()).flatten());
        if let Some(id) = raise.top.as_ref().and_then(|name| graph.find(name)) {
            let position = || Vec::from_iter(graph.topological_order().iter().position(|&other| other == id));
            failure.progress = if raise.progress.is_empty() { position() } else { raise.progress.to_vec() };
            let is_upstream = graph.fan_in([id]);
            for (is_suspect, endpoint) in failure.suspects.iter_mut().zip(&self.entry.inputs) {
                *is_suspect &= is_upstream[endpoint.value.node.index()];
            }
            for &value in graph[id].inputs().iter().take(4) {
                sizes.extend(self.shapes.shape_of(Some(value)).into_iter().flatten());
                // A `Reshape`'s target shape may be assembled from constants and a batch size.
                let source = &graph[value.node];
                let parts = if matches!(source.op(), Op::Pack | Op::ConcatV2) { source.inputs() } else { &[value] };
                let ints = |&part| constant_behind(graph, part)?.to_tensor(64).ok()?.to_ints();
                let numbers: Vec<_> = parts.iter().filter_map(ints).flatten().collect();
                sizes.push(numbers.iter().filter(|&&it| it > 0).fold(1, |product, &it| it.saturating_mul(product)));
                sizes.extend(numbers);
            }
        }
        for size in sizes.into_iter().filter(|size| (1..1 << 20).contains(size)) {
            failure.sizes.extend(Some(size as usize).filter(|size| !failure.sizes.contains(size)));
        }
        failure.sizes.truncate(12);
        failure
    }
}
