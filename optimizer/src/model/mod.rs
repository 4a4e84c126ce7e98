//! A model between reading and writing.

mod blocks;
pub mod check;
mod checkpoint;
mod companions;
pub(crate) mod contents;
mod destination;
mod diagnose;
pub mod diff;
mod editing;
pub(crate) mod entries;
mod finish;
mod freeze;
pub mod inspection;
mod interface;
mod likely_outputs;
mod location;
mod mapped;
mod nesting;
pub(crate) mod object_calls;
mod output_file;
mod provenance;
mod read;
mod reread;
pub(crate) mod same;
mod saved;
mod spell;
mod stamps;
pub(crate) mod startup;
mod surgery;
mod table_initializers;
mod warnings;
mod write;

use std::collections::BTreeSet;

use grapline_ir::Program;

pub use checkpoint::table as checkpoint_index;
pub use companions::{files_of_checkpoint, files_of_model, folder_of_model};
pub use destination::{Destination, Format};
pub use finish::{Finish, Finished, WeightFormat};
pub(crate) use freeze::written_variables;
pub use freeze::{FreezeError, FreezeOptions};
pub use interface::{Interface, InterfaceError};
pub use location::{FileError, Location};
pub use output_file::OutputFile;
pub use read::ReadOptions;
pub use saved::folder::FOLDERS as SAVED_MODEL_FOLDERS;
pub use stamps::{Stamps, check_pages};
pub use surgery::{Surgery, SurgeryError};
pub(crate) use warnings::list;
pub use write::{Written, convert};

/// A model in memory.
#[derive(Debug, Clone)]
pub struct Model {
    program: Program,
    source: read::Source,
    memory: editing::Memory,
    /// The outputs as they were named, such as `y:1`.
    fetches: Vec<String>,
    meta: Option<saved::MetaGraph>,
    /// The meta graphs of a SavedModel after its first, each a model of its own.
    others: Vec<Model>,
}

impl Model {
    #[doc(hidden)]
    pub fn new(program: Program) -> Self {
        Self {
            program,
            source: Default::default(),
            memory: Default::default(),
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
        self.memory.forget_graphs();
        &mut self.program
    }

    /// The names of the nodes in the top graph and in functions.
    pub fn node_names(&self) -> impl Iterator<Item = &str> {
        self.program.graphs().flat_map(|graph| graph.nodes()).map(|(_, node)| node.name())
    }

    /// The largest file that unchanged weights lie in, and its map.
    pub(crate) fn mapped_input(&self) -> Option<(std::fs::File, &[u8])> {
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
    pub(crate) fn graphs(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.others)
    }

    fn meta_graphs(&self) -> impl Iterator<Item = &saved::MetaGraph> {
        self.graphs().filter_map(|model| model.meta.as_ref())
    }

    /// The functions that `tf.saved_model.load` takes from this meta graph.
    pub(crate) fn object_functions(&self) -> impl Iterator<Item = &str> {
        let objects = self.meta.iter().flat_map(|meta| &meta.def.object_graph_def);
        objects.flat_map(|objects| objects.concrete_functions.keys()).map(String::as_str)
    }

    /// Runs `edit` on each meta graph, as a model that has no other.
    pub(crate) fn try_each_graph<E>(&mut self, mut edit: impl FnMut(&mut Self) -> Result<(), E>) -> Result<(), E> {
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
    pub(crate) fn mend_colocation(&mut self) {
        self.program.graphs_mut().for_each(grapline_ir::Graph::mend_colocation);
    }
}
