//! An entry of a table of kernels.

use std::cell::Cell;

use grapline_ir::{DType, Operation, Tensor};

use crate::{
    Call, Limits, Mode,
    error::Result,
    signature::{self, DTypes},
    strings,
};

pub(crate) struct Kernel {
    pub body: Body,
    /// The values of the attr `T`, if the op has one.
    pub dtypes: DTypes,
    pub exactness: Exactness,
    /// Whether it receives strings directly, instead of interned ids.
    pub reads_strings: bool,
}

pub(crate) enum Body {
    One(fn(&Call) -> Result<Tensor>),
    Many(fn(&Call) -> Result<Vec<Tensor>>),
}

#[derive(Clone, Copy)]
pub(crate) enum Exactness {
    Always,
    ForReals,
    ForIntegers,
    ForIntegersOrTwoInputs,
    Never,
}

impl Kernel {
    /// Checks the inputs and runs the kernel. The cost is subtracted from `limits`, even on failure.
    pub fn evaluate(
        &self,
        operation: &Operation,
        inputs: &[Tensor],
        limits: &mut Limits,
        mode: Mode,
    ) -> Result<Vec<Tensor>> {
        signature::check(operation, inputs, self.dtypes)?;
        let call = Call { operation, inputs, mode, limits: Cell::from_mut(limits) };
        let uses_string_ids = !self.reads_strings && inputs.iter().any(|input| input.dtype() == DType::String);
        if uses_string_ids { strings::evaluate(&call, self) } else { self.run(&call) }
    }

    pub fn run(&self, call: &Call) -> Result<Vec<Tensor>> {
        match self.body {
            Body::One(body) => Ok(vec![body(call)?]),
            Body::Many(body) => body(call),
        }
    }

    pub fn is_exact(&self, inputs: &[Tensor]) -> bool {
        let are_integers = || inputs.iter().all(|input| input.dtype().is_integer());
        match self.exactness {
            Exactness::Always => true,
            Exactness::ForReals => !inputs.iter().any(|input| input.dtype().is_complex()),
            Exactness::ForIntegers => are_integers(),
            Exactness::ForIntegersOrTwoInputs => inputs.len() <= 2 || are_integers(),
            Exactness::Never => false,
        }
    }
}

/// Defines a function from an op to its kernel. Exactness defaults to `Never`.
macro_rules! kernels {
    ($visibility:vis fn $name:ident; $($($op:ident)+ => $outputs:ident($body:path), $dtypes:expr $(, $exactness:ident)?;)*) => {
        $visibility fn $name(op: grapline_ir::Op) -> Option<$crate::table::Kernel> {
            use $crate::table::kernel::{Body, Exactness};
            let (body, dtypes, exactness) = match op {
                $($(grapline_ir::Op::$op)|+ => {
                    (Body::$outputs($body), const { $dtypes }, [$(Exactness::$exactness,)? Exactness::Never][0])
                })*
                _ => return None,
            };
            Some($crate::table::Kernel { body, dtypes, exactness, reads_strings: false })
        }
    };
}
pub(super) use kernels;
