//! What a try that did not work tells the search.

use grapline_ir::Op;

use super::{Attempt, Inputs, constant_behind, search::Setback};
use crate::run::{engine::Stop, prepared::Feeds};

impl Inputs<'_> {
    pub(super) fn setback(&self, attempt: &Attempt, given: &Feeds) -> Setback {
        let graph = self.entry.graph();
        let mut setback = Setback {
            progress: 0,
            complaint: String::new(),
            suspects: given.iter().map(Option::is_none).collect(),
            sizes: Vec::new(),
        };
        let Attempt::Stopped(Stop::Raised(raise)) = attempt else {
            return Setback {
                progress: if matches!(attempt, Attempt::AllNan | Attempt::Empty) { usize::MAX } else { 0 },
                ..setback
            };
        };
        setback.complaint = raise.message.replace(|c: char| !c.is_alphabetic(), "");
        let mut sizes: Vec<i64> = raise.message.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse).collect();
        if let Some(id) = raise.top.as_ref().and_then(|name| graph.find(name)) {
            setback.progress = graph.topological_order().iter().position(|&other| other == id).unwrap_or(0);
            let is_upstream = graph.fan_in([id]);
            for (is_suspect, end) in setback.suspects.iter_mut().zip(&self.entry.inputs) {
                *is_suspect &= is_upstream[end.value.node.index()];
            }
            for &value in graph[id].inputs().iter().take(4) {
                sizes.extend(self.survey.shape_of(Some(value)).into_iter().flatten());
                // The target of a reshape, which may be put together from constants and a batch size.
                let source = &graph[value.node];
                let parts = if matches!(source.op(), Op::Pack | Op::ConcatV2) { source.inputs() } else { &[value] };
                let ints = |&part| constant_behind(graph, part)?.to_tensor(64).ok()?.to_ints();
                let numbers: Vec<_> = parts.iter().filter_map(ints).flatten().collect();
                sizes.push(numbers.iter().filter(|&&it| it > 0).fold(1, |product, &it| it.saturating_mul(product)));
                sizes.extend(numbers);
            }
        }
        for size in sizes.into_iter().filter(|size| (1..1 << 20).contains(size)) {
            setback.sizes.extend(Some(size as usize).filter(|size| !setback.sizes.contains(size)));
        }
        setback.sizes.truncate(12);
        setback
    }
}
