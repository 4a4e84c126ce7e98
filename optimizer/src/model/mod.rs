//! A model between reading and writing.

use grapline_ir::Program;

/// A model in memory.
#[derive(Debug, Clone)]
pub struct Model {
    program: Program,
}

impl Model {
    #[doc(hidden)]
    pub fn new(program: Program) -> Self {
        Self { program }
    }

    #[doc(hidden)]
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// For edits of any kind: all that was inferred about the model is forgotten.
    #[doc(hidden)]
    pub fn program_mut(&mut self) -> &mut Program {
        &mut self.program
    }
}
