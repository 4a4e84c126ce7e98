//! Shape inference with symbolic sizes and partly known values.
//!
//! A fact holds on every run in which its node executes and the model does not raise. It follows only from the node and
//! its inputs, never from a consumer, which may not run. `docs/shapes.md` lists what is trusted.

mod algebra;
mod fact;
mod flow;
mod handle;
mod import;
mod ops;
mod shapes;
mod table;

pub use algebra::Dim;
pub use fact::Fact;
pub use flow::{Arguments, CallSites};
pub use handle::Handle;
pub use import::{Callees, Import, Obstacle};
pub use ops::has_shape_function;
pub use shapes::Shapes;
