//! A model between reading and writing.

mod blocks;
pub mod checkpoint;
mod companions;
pub mod destination;
mod diagnose;
pub mod entries;
mod finish;
pub mod freeze;
pub mod graph_def;
mod interface;
pub mod likely_outputs;
mod nesting;
pub mod object_calls;
mod op_counts;
mod places;
mod provenance;
mod read;
mod reread;
pub mod same;
pub mod saved;
pub mod spell;
pub mod startup;
mod surgery;
mod table_initializers;
pub mod validate;
mod warnings;
mod watch;
mod write;

use std::collections::BTreeSet;

use grapline_ir::{Function, Program};
use grapline_rewrite::{Analyses, ProgramEditor};
use grapline_target::MetaGraphs;

pub use checkpoint::table as checkpoint_index;
pub use companions::{files_of_checkpoint, files_of_model, folder_of_model};
pub use destination::{Destination, Format};
pub use finish::{Finish, Finished, WeightFormat};
pub use freeze::written_variables;
pub use freeze::{FreezeError, FreezeOptions};
pub use interface::{Interface, InterfaceError};
pub use op_counts::{OpCounts, operations, operations_in};
pub use places::Places;
pub use read::ReadOptions;
pub use saved::folder::FOLDERS as SAVED_MODEL_FOLDERS;
pub use surgery::{Surgery, SurgeryError};
pub use watch::InputWatch;
pub use write::{Written, convert};

/// A model in memory.
#[derive(Debug, Clone)]
pub struct Model {
    program: Program,
    #[doc(hidden)]
    pub source: read::Source,
    analyses: Analyses,
    /// The outputs as they were named, such as `y:1`.
    fetches: Vec<String>,
    #[doc(hidden)]
    pub meta: Option<saved::MetaGraph>,
    /// The meta graphs of a SavedModel after its first, each a model of its own.
    #[doc(hidden)]
    pub others: Vec<Model>,
}

impl Model {
    #[doc(hidden)]
    pub fn new(program: Program) -> Self {
        Self {
            program,
            source: Default::default(),
            analyses: Default::default(),
            fetches: Vec::new(),
            meta: None,
            others: Vec::new(),
        }
    }

    #[doc(hidden)]
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// For edits of any kind: all that was inferred about the model is forgotten.
    #[doc(hidden)]
    pub fn program_mut(&mut self) -> &mut Program {
        self.analyses.invalidate();
        &mut self.program
    }

    #[doc(hidden)]
    pub fn editor(&mut self) -> ProgramEditor<'_> {
        ProgramEditor::new(&mut self.program, &mut self.analyses)
    }

    #[doc(hidden)]
    pub fn analyses_mut(&mut self) -> &mut Analyses {
        &mut self.analyses
    }

    /// The names of the nodes in the top graph and in functions.
    pub fn node_names(&self) -> impl Iterator<Item = &str> {
        self.program.graphs().flat_map(|graph| graph.nodes()).map(|(_, node)| node.name())
    }

    /// The largest file that unchanged weights lie in, and its map.
    #[doc(hidden)]
    pub fn mapped_input(&self) -> Option<(std::fs::File, &[u8])> {
        self.source
            .mapped
            .iter()
            .max_by_key(|mapped| mapped.bytes().len())
            .and_then(|mapped| Some((mapped.file().ok()?, &mapped.bytes()[..])))
    }

    /// The keys of the signatures that its users call, each once.
    #[doc(hidden)]
    pub fn signature_keys(&self) -> Vec<&str> {
        Vec::from_iter(BTreeSet::from_iter(self.meta_graphs().flat_map(saved::MetaGraph::signature_keys)))
    }

    /// A model for each meta graph.
    #[doc(hidden)]
    pub fn graphs(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.others)
    }

    #[doc(hidden)]
    pub fn meta_graphs(&self) -> impl Iterator<Item = &saved::MetaGraph> {
        self.graphs().filter_map(|model| model.meta.as_ref())
    }

    /// The functions that `tf.saved_model.load` takes from this meta graph.
    pub(crate) fn object_functions(&self) -> impl Iterator<Item = &str> {
        let objects = self.meta.iter().flat_map(|meta| &meta.def.object_graph_def);
        objects.flat_map(|objects| objects.concrete_functions.keys()).map(String::as_str)
    }

    /// Runs `edit` on each meta graph, as a model that has no other.
    #[doc(hidden)]
    pub fn try_each_graph<E>(&mut self, mut edit: impl FnMut(&mut Self) -> Result<(), E>) -> Result<(), E> {
        let mut others = std::mem::take(&mut self.others);
        let outcome = edit(self).and_then(|()| others.iter_mut().try_for_each(edit));
        self.others = others;
        outcome
    }

    pub(crate) fn for_each_graph(&mut self, mut edit: impl FnMut(&mut Self)) {
        let Ok(()) = self.try_each_graph(|model| -> Result<(), std::convert::Infallible> {
            edit(model);
            Ok(())
        });
    }

    /// Repairs colocation with nodes that are gone. No value or shape changes, so what was inferred still holds.
    #[doc(hidden)]
    pub fn mend_colocation(&mut self) {
        self.program.graphs_mut().for_each(grapline_ir::Graph::mend_colocation);
    }
}

impl MetaGraphs for Model {
    fn reachable(&self) -> impl Iterator<Item = (&Program, impl Iterator<Item = &Function>)> {
        self.graphs().map(|model| (&model.program, reached_functions(model)))
    }
}

/// In the order of the library.
pub fn reached_functions(model: &Model) -> impl Iterator<Item = &Function> {
    let program = model.program();
    let mut pending: Vec<&str> = model.object_functions().collect();
    program.graph.nodes().for_each(|(_, node)| node.for_each_function(&mut |name| pending.push(name)));
    let mut is_reached = vec![false; program.functions().len()];
    while let Some(name) = pending.pop() {
        if let Some(position) = program.function_position(name).filter(|&position| !is_reached[position]) {
            is_reached[position] = true;
            program.functions()[position].for_each_function(&mut |name| pending.push(name));
        }
    }
    program.functions().iter().zip(is_reached).filter_map(|(function, is_reached)| is_reached.then_some(function))
}
