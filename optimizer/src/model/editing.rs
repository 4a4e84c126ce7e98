//! Hands each graph of a model to an [`Editor`], and keeps what was inferred between passes.

use grapline_ir::{Function, Graph, Program};
use rustc_hash::FxHashMap;

use super::Model;
use crate::{
    PassContext, PassError,
    rewrite::{Budget, Calls, Editor, Inferred},
};

#[derive(Debug, Clone, Default)]
pub(super) struct Memory {
    top_graph: Inferred,
    functions: FxHashMap<String, Inferred>,
    budget: Option<Budget>,
}

impl Memory {
    pub fn forget_graphs(&mut self) {
        *self = Self { budget: self.budget.take(), ..Self::default() };
    }
}

impl Model {
    /// Runs `edit` on each function body that may be rewritten, callees first, and then on the top graph.
    #[doc(hidden)]
    pub fn edit_graphs(
        &mut self,
        context: &mut PassContext,
        mut edit: impl FnMut(&mut Editor) -> Result<(), PassError>,
    ) -> Result<(), PassError> {
        let Self { program, memory: Memory { top_graph, functions, budget }, .. } = self;
        let budget = budget.get_or_insert_with(|| Budget::of(program));
        let calls = Calls::of(program);
        let mut edit_graph = |graph: &mut Graph, library: &Program, inferred: &mut Inferred| {
            context.check_deadline()?;
            if graph.node_count() < context.min_graph_nodes() {
                return Ok(());
            }
            edit(&mut Editor::new(graph, (library, &calls), inferred, budget, context))
        };
        for &position in calls.callees_first() {
            let function = &program.functions()[position];
            if !function.is_generic() && !calls.is_differentiated(position) {
                let inferred = functions.entry(function.name().to_owned()).or_default();
                program
                    .with_body(position, |body, library| edit_graph(&mut body.graph, library, inferred))
                    .transpose()?;
            }
        }
        program.with_graph(|graph, library| edit_graph(graph, library, top_graph))
    }

    /// Drops functions that nothing refers to.
    #[doc(hidden)]
    pub fn retain_functions(&mut self, keep: impl FnMut(&Function) -> bool) {
        self.program.retain_functions(keep);
        self.memory.functions.retain(|name, _| self.program.function(name).is_some());
    }
}
