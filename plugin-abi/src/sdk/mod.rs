//! The safe side of the ABI. It has no dependencies, so a plugin builds anywhere that Rust does.

mod attr;
mod elements;
#[doc(hidden)]
pub mod entry;
mod graph;
mod host;
mod tensor;
mod view;
mod wire;

pub use attr::{Attr, Parameters};
pub use graph::{Graph, Node};
pub use host::{Item, Shapes};
pub use tensor::{DType, Tensor, TensorInfo};
pub use view::View;

/// Any error, whose text becomes the message of the plugin's status. `"text".into()` makes one.
pub type Error = Box<dyn std::error::Error>;
pub type Result<T> = std::result::Result<T, Error>;

/// A graph optimizer. One instance is created for each graph and each function body. A panic is reported like an error.
pub trait Optimizer: Sized {
    /// Its name in configs and flags: letters, digits, `_` and `-`.
    const NAME: &str;
    /// It runs on graphs that have a node on a device of this type.
    const DEVICE_TYPE: &str = "CPU";
    /// The host's passes that must not run, by their names in `optimizers`, such as `"remap"`.
    const VETOES: &[&str] = &[];

    /// Under TensorFlow, `parameters` is always empty.
    fn new(parameters: &Parameters) -> Result<Self>;

    /// Every node in [`Item::preserved`] must keep its name and its outputs.
    fn optimize(&mut self, graph: &mut Graph, item: &Item) -> Result<()>;
}

/// Defines a library's entry points. grapline runs all these [`Optimizer`]s; TensorFlow runs the first.
#[macro_export]
macro_rules! export_optimizers {
    ($first:ty $(, $other:ty)* $(,)?) => {
        const _: () = {
            use $crate::{entry, sys};

            #[unsafe(no_mangle)]
            unsafe extern "C" fn TF_InitGraph(
                params: *mut sys::TP_OptimizerRegistrationParams,
                status: *mut sys::TF_Status,
            ) {
                // SAFETY: the host passes what the header describes.
                unsafe { entry::init_graph::<$first>(params, status) }
            }

            #[unsafe(no_mangle)]
            unsafe extern "C" fn Grapline_InitPlugin_v1(
                registrar: *mut sys::Grapline_Registrar,
                status: *mut sys::TF_Status,
            ) {
                // SAFETY: the host passes what the header describes.
                unsafe {
                    entry::add::<$first>(registrar, status);
                    $(entry::add::<$other>(registrar, status);)*
                }
            }
        };
    };
}
