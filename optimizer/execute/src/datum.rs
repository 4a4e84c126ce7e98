//! The values that flow along edges.

use std::sync::Arc;

use grapline_ir::Tensor;

use crate::{
    error::{Result, unsupported},
    ops::Elements,
};

/// Each `usize` is an index into the session's [`State`](crate::ops::State).
#[derive(Clone)]
pub(crate) enum Datum {
    Tensor(Tensor),
    /// A reference variable, which is read when its consumer runs.
    Ref(usize),
    Variable(usize),
    Table(usize),
    Array(usize),
    /// The last consumer of a list holds the only reference, and so can modify it in place.
    List(Arc<Elements>),
    Optional(Option<Arc<[Datum]>>),
    /// The value of a control edge, and a placeholder for outputs that no kernel may read.
    Token,
}

impl From<Tensor> for Datum {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

const NO_TENSOR: &str = "a plain tensor is required, but the value is a resource, a variant or a formatted string";

impl Datum {
    pub fn tensor(&self) -> Result<&Tensor> {
        match self {
            Self::Tensor(tensor) => Ok(tensor),
            _ => Err(unsupported(NO_TENSOR)),
        }
    }
}
