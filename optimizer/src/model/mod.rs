//! A model between reading and writing.

mod editing;
mod interface;
mod location;
mod read;
mod write;

use grapline_ir::Program;

pub use interface::{Interface, InterfaceError};
pub use location::{FileError, Location};
pub use read::ReadOptions;
pub use write::{Destination, Format, Written};

/// A model in memory.
#[derive(Debug, Clone)]
pub struct Model {
    program: Program,
    source: read::Source,
    memory: editing::Memory,
}

impl Model {
    #[doc(hidden)]
    pub fn new(program: Program) -> Self {
        Self { program, source: Default::default(), memory: Default::default() }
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

    /// Repairs colocation with nodes that are gone. No value or shape changes, so what was inferred still holds.
    pub(crate) fn mend_colocation(&mut self) {
        self.program.graphs_mut().for_each(grapline_ir::Graph::mend_colocation);
    }
}
