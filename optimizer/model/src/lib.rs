//! Reads, edits and writes TensorFlow models.
//!
//! [`Model`] holds the data and lists the API. Each method delegates to the module for its job.

pub mod analysis;
pub mod checkpoint;
pub mod display;
pub mod files;
mod finish;
pub mod freeze;
pub mod graph_def;
mod interface;
mod model;
mod read;
pub mod same;
pub mod saved;
mod surgery;
pub mod validate;
pub mod warm_up;
mod write;

pub use self::{
    analysis::OpCounts,
    checkpoint::table as checkpoint_index,
    files::{InputWatch, Places, files_of_checkpoint, folder_of_model},
    finish::{Finish, Finished, WeightFormat},
    freeze::{FreezeError, FreezeOptions},
    interface::{Interface, InterfaceError},
    model::Model,
    read::ReadOptions,
    surgery::{Edits, Surgery, SurgeryError},
    write::{Container, Destination, FolderFile, Format, Written, convert},
};
