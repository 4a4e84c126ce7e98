//! Lets a job's caller refuse the output before it is written.

use std::path::Path;

use grapline_support::Scratch;

use crate::{Destination, Failure, Format, Model};

/// Is shown a temporary copy of the output. An error keeps the output from being written.
pub type Gate<'a> = &'a mut (dyn FnMut(&Path) -> Result<(), Failure> + Send);

pub(super) fn ask(gate: Option<Gate>, model: &Model, format: Format) -> Result<(), Failure> {
    let Some(gate) = gate else { return Ok(()) };
    let scratch = Scratch::new()?;
    let copy = scratch.path().join("model");
    model.write(&Destination::new(copy.clone().into(), Some(format))?)?;
    gate(&copy)
}
