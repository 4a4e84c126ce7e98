//! What an edge carries.

use std::sync::Arc;

use grapline_ir::Tensor;

use crate::{
    error::{Result, unsupported},
    ops::Elements,
};

/// Each number is a place in the session's [`State`](crate::ops::State).
#[derive(Clone)]
pub(crate) enum Datum {
    Tensor(Tensor),
    /// A reference variable, which is read when the node that takes it runs.
    Ref(usize),
    Variable(usize),
    Table(usize),
    Array(usize),
    /// The last reader of a list gets the only pointer to it, and so changes it in place.
    List(Arc<Elements>),
    Optional(Option<Arc<[Datum]>>),
    /// What a control edge carries, and the stand-in for a value that nothing may read.
    Token,
}

impl From<Tensor> for Datum {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

const NO_TENSOR: &str = "a resource, a variant or a formatted message stands where a plain tensor is needed";

impl Datum {
    pub fn tensor(&self) -> Result<&Tensor> {
        match self {
            Self::Tensor(tensor) => Ok(tensor),
            _ => Err(unsupported(NO_TENSOR)),
        }
    }
}
