//! Runs an [`Editor`] on each graph of a program, and caches analyses between passes.

mod call_edits;
pub(crate) mod call_group;
pub(crate) mod hoist;
pub(crate) mod patch;
pub(crate) mod precompute;

use std::{ops::Deref, sync::Arc};

use grapline_ir::{Body, Function, Graph, Program};
use grapline_shapes::{Arguments, CallSites};
use rustc_hash::FxHashMap;

use crate::{CallGraph, Editor, FunctionPatch, PassContext, PassError, checks::growth::Budget, editor::Inferred};

/// The analyses of a program, cached between passes.
#[derive(Debug, Clone, Default)]
pub struct Analyses {
    top_graph: Inferred,
    functions: FxHashMap<String, Inferred>,
    /// Valid until a graph changes.
    calls: Option<Arc<CallGraph>>,
    budget: Option<Budget>,
}

impl Analyses {
    /// True if there were any shapes to forget. The budget stays as it is.
    pub fn invalidate(&mut self) -> bool {
        let had_any = !self.functions.is_empty() || self.top_graph.has_shapes();
        *self = Self { budget: self.budget.take(), ..Self::default() };
        had_any
    }

    /// From now on, rewrites may add only as many bytes of constants as they free.
    pub fn forbid_growth(&mut self) {
        self.budget = Some(Budget::without_growth());
    }
}

/// A whole program being rewritten. It dereferences to a [`Program`].
pub struct ProgramEditor<'a> {
    program: &'a mut Program,
    analyses: &'a mut Analyses,
}

impl Deref for ProgramEditor<'_> {
    type Target = Program;

    fn deref(&self) -> &Program {
        self.program
    }
}

impl<'a> ProgramEditor<'a> {
    pub fn new(program: &'a mut Program, analyses: &'a mut Analyses) -> Self {
        Self { program, analyses }
    }

    /// The call graph as it is now.
    pub fn calls(&mut self) -> Arc<CallGraph> {
        self.analyses.calls.get_or_insert_with(|| CallGraph::of(self.program).into()).clone()
    }

    /// Runs `edit` on each function body that may be rewritten, callees first, and then on the top graph.
    pub fn edit_graphs(
        &mut self,
        context: &mut PassContext,
        mut edit: impl FnMut(&mut Editor) -> Result<(), PassError>,
    ) -> Result<(), PassError> {
        let Self { program, analyses: Analyses { top_graph, functions, calls: known_calls, budget } } = self;
        let budget = budget.get_or_insert_with(|| Budget::of(program));
        let calls = known_calls.take().unwrap_or_else(|| CallGraph::of(program).into());
        let feeds = if context.has_fixed_batch { Arguments::default() } else { Arguments::with_unknown_batch() };
        top_graph.set_arguments(feeds.clone());
        if program.functions().iter().any(|function| !functions.contains_key(function.name())) {
            let mut sites = call_sites(program, &feeds);
            top_graph.adopt(sites.take_shapes(None));
            functions.clear();
            for (position, function) in program.functions().iter().enumerate() {
                let inferred = Inferred::given(sites.arguments(position).clone());
                inferred.adopt(sites.take_shapes(Some(position)));
                functions.insert(function.name().into(), inferred);
            }
        }
        let mut has_changed = false;
        let mut edit_graph = |graph: &mut Graph, library: &Program, inferred: &mut Inferred| {
            context.check_deadline()?;
            if graph.node_count() < context.min_graph_nodes() {
                return Ok(());
            }
            let revision = graph.revision();
            edit(&mut Editor::new(graph, (library, &calls), inferred, budget, context))?;
            has_changed |= graph.revision() != revision;
            Ok(())
        };
        for &position in calls.callees_first() {
            let function = &program.functions()[position];
            if !function.is_generic() && !calls.is_differentiated(position) {
                let inferred = functions.get_mut(function.name()).expect("every function was just listed");
                let edit_body = |body: &mut Body, library: &Program| {
                    body.release_pure_nodes();
                    calls.preserve_unused_checks(library, &mut body.graph);
                    edit_graph(&mut body.graph, library, inferred)
                };
                program.with_body(position, edit_body).transpose()?;
            }
        }
        program.with_graph(|graph, library| edit_graph(graph, library, top_graph))?;
        if budget.is_out_of_work() {
            context
                .warn("folding reached its limit of work for one model, so large constant ops are left to TensorFlow");
        }
        *known_calls = (!has_changed).then_some(calls);
        Ok(())
    }

    pub fn apply(&mut self, patch: FunctionPatch) {
        let keeps_shapes = matches!(patch, FunctionPatch::RetainFunctions(_));
        patch.apply(self.program);
        if keeps_shapes {
            self.analyses.calls = None;
            self.analyses.functions.retain(|name, _| self.program.function(name).is_some());
        } else {
            self.analyses.invalidate();
        }
    }
}

/// The argument facts that hold at every call of each function. An exported function may be called with anything.
pub fn call_sites(program: &Program, feeds: &Arguments) -> CallSites {
    CallSites::given(program, feeds, |name| program.function(name).is_some_and(Function::is_exported))
}
