//! TensorFlow turns a marked `If`, `Case` or `While` into `Switch` and `Merge` nodes as it loads a model, and then runs
//! only the part that a fetch needs. A rewrite that takes such a call as a whole must not make other effects run.

use grapline_ir::{AttrValue, Effect, Graph, NodeId, Program, Value};
use rustc_hash::FxHashSet;

use super::{Calls, Editor, Miss, ensure};

const SEARCH_LIMIT: usize = 4096;

impl Calls {
    /// Whether a check or a write before `inputs` may run or not, depending on what a lowered call does with them.
    pub fn may_skip_effect(
        &self,
        program: &Program,
        graph: &Graph,
        call: NodeId,
        inputs: &[Value],
        in_body: bool,
    ) -> bool {
        let mut pending: Vec<_> = inputs.iter().filter(|_| is_lowered(graph, call)).map(|input| input.node).collect();
        // What it has a control edge from runs in any case, and so does what a function preserves.
        let mut seen: FxHashSet<_> = graph[call].controls().collect();
        while let Some(id) = pending.pop() {
            if !(in_body && graph[id].is_preserved()) && seen.insert(id) {
                let has_effect = self.effect_of(program, &graph[id]) > Effect::Reads;
                if has_effect || seen.len() > SEARCH_LIMIT {
                    return true;
                }
                pending.extend(graph[id].predecessors());
            }
        }
        false
    }
}

impl Editor<'_> {
    /// Checks that no more effects run once all of a call's readers wait for all its `arguments`, and for functions
    /// of this `effect`.
    pub fn check_runs_whole(&self, call: NodeId, arguments: &[Value], effect: Effect) -> Result<(), Miss> {
        let reason = "TensorFlow may run only a part of it, and leave out an effect";
        let is_awaited = self[call].control_users().len() > 0 || self[call].is_preserved();
        ensure(effect <= Effect::Reads || is_awaited || !is_lowered(self, call), reason)?;
        let arguments: Vec<_> = arguments.iter().copied().filter(|input| !self.is_inert(input.node)).collect();
        let in_body = !arguments.is_empty() && self.library().is_lending_body();
        ensure(!self.calls().may_skip_effect(self.library(), self, call, &arguments, in_body), reason)
    }
}

pub(super) fn is_lowered(graph: &Graph, call: NodeId) -> bool {
    graph[call].given_attr("_lower_using_switch_merge") == Some(&AttrValue::Bool(true))
}
