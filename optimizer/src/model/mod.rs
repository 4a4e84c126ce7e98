//! A model between reading and writing.

pub(crate) mod contents;
mod destination;
mod diagnose;
mod editing;
pub mod inspection;
mod interface;
mod likely_outputs;
mod location;
mod mapped;
mod output_file;
mod read;
mod warnings;
mod write;

use grapline_ir::Program;

pub use destination::{Destination, Format};
pub use interface::{Interface, InterfaceError};
pub use location::{FileError, Location};
pub use read::ReadOptions;
pub use write::{Written, convert};

/// A model in memory.
#[derive(Debug, Clone)]
pub struct Model {
    program: Program,
    source: read::Source,
    memory: editing::Memory,
    /// The outputs as they were named, such as `y:1`.
    fetches: Vec<String>,
}

impl Model {
    #[doc(hidden)]
    pub fn new(program: Program) -> Self {
        Self { program, source: Default::default(), memory: Default::default(), fetches: Vec::new() }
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

    /// The file that unchanged weights lie in, and its map.
    pub(crate) fn mapped_input(&self) -> Option<(std::fs::File, &[u8])> {
        self.source.mapped.as_ref().and_then(|mapped| Some((mapped.file().ok()?, &mapped.bytes()[..])))
    }

    /// Repairs colocation with nodes that are gone. No value or shape changes, so what was inferred still holds.
    pub(crate) fn mend_colocation(&mut self) {
        self.program.graphs_mut().for_each(grapline_ir::Graph::mend_colocation);
    }
}
