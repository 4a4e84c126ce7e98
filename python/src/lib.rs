//! `grapline._native`. The package's Python code gives it paths and JSON.

use std::{ffi::OsString, panic, path::PathBuf};

use grapline_cli::api::{self, Answer};
use pyo3::prelude::*;

/// The command's JSON, its warnings, and the exit code and message of its failure.
type Outcome = (Option<String>, Vec<String>, Option<(u8, String)>);

#[pyfunction]
fn call(python: Python, command: &str, operands: Vec<OsString>, options: &str) -> Outcome {
    /// Rust's usual exit code for a panic.
    const PANICKED: u8 = 101;
    match python.detach(|| panic::catch_unwind(|| api::call(command, &operands, options))) {
        Ok(Answer { json, warnings, failure }) => (json, warnings, failure.map(|it| (it.exit_code(), it.to_string()))),
        Err(_) => (None, Vec::new(), Some((PANICKED, "grapline panicked; standard error has the cause".to_owned()))),
    }
}

#[pyfunction]
fn set_plugin_host(executable: PathBuf) {
    api::set_plugin_host(executable);
}

#[pymodule(name = "_native")]
fn native(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(call, module)?)?;
    module.add_function(wrap_pyfunction!(set_plugin_host, module)?)
}
