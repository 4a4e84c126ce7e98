//! Loads a plugin, after the TensorFlow libraries that it links against, or stubs of them.

#![allow(unsafe_code)]

mod python;
mod stub;
pub mod tensorflow;

use std::{
    collections::BTreeSet,
    env,
    error::Error,
    ffi::{OsStr, c_int},
    path::{self, Path, PathBuf},
};

use grapline_pipeline::plugin::package_beside;
use grapline_support::os::{SharedObject, may_export};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_LOCAL, RTLD_NOW};

pub use self::stub::lacks_kernel_functions;
use crate::device::INIT_DEVICE;

pub const INIT_KERNEL: &str = "TF_InitKernel";

/// The error is a message for the user.
pub fn open(library: &Path, tensorflow: Option<&Path>) -> Result<&'static Library, String> {
    // The loader would search for a bare name. Symlinks are not resolved, since they identify the installation.
    let library = path::absolute(library).map_err(|error| error.to_string())?;
    let needs = needs_of(&library)?;
    let folder = tensorflow.map(Path::to_owned).or_else(|| package_beside(&library));
    match &folder {
        Some(folder) => tensorflow::load(folder, &needs, RTLD_LOCAL)?,
        None => needs.iter().try_for_each(|name| stub::load(name, &library))?,
    }
    let mut opened = load(&library, RTLD_LOCAL);
    if folder.is_none() && may_export(&library, &[INIT_KERNEL, INIT_DEVICE]) {
        // Its kernels are neither registered nor run, so the functions that they import need only exist.
        while let Some(symbol) = opened.as_ref().err().and_then(|error| missing_symbol(error))
            && symbol.starts_with("TF_")
            && stub::define(symbol, &library)?
        {
            opened = load(&library, RTLD_LOCAL);
        }
    }
    let opened = match (opened, &folder) {
        // A plugin that was not linked against TensorFlow sees its functions only if they are global.
        (Err(error), Some(folder)) if needs.is_empty() && missing_symbol(&error).is_some() => {
            tensorflow::load(folder, &needs, RTLD_GLOBAL)?;
            load(&library, RTLD_LOCAL)
        }
        (opened, _) => opened,
    };
    opened.map_err(|error| explain(&error, folder.as_deref(), !needs.is_empty()))
}

/// Binds every symbol now, so that none is found missing halfway through a graph. The library is never closed.
fn load(path: impl AsRef<OsStr>, visibility: c_int) -> Result<&'static Library, String> {
    // SAFETY: this runs the library's initializers, which is what the process is for.
    let opened = unsafe { Library::open(Some(path.as_ref()), RTLD_NOW | visibility) };
    opened.map(|library| &*Box::leak(Box::new(library))).map_err(|error| error.source().unwrap_or(&error).to_string())
}

/// The TensorFlow libraries that the plugin links against, directly or through its own libraries.
fn needs_of(library: &Path) -> Result<BTreeSet<String>, String> {
    let by_environment: Vec<PathBuf> = env::var_os("LD_LIBRARY_PATH").iter().flat_map(env::split_paths).collect();
    let (mut pending, mut seen) = (vec![SharedObject::read(library)?], BTreeSet::new());
    while let Some(SharedObject { needs, search_path }) = pending.pop() {
        for name in needs.into_iter().filter(|name| seen.insert(name.clone()) && !tensorflow::is_library(name)) {
            let mut paths = by_environment.iter().chain(&search_path).map(|folder| folder.join(&name));
            pending.extend(paths.find_map(|path| SharedObject::read(&path).ok()));
        }
    }
    seen.retain(|name| tensorflow::is_library(name));
    Ok(seen)
}

fn missing_symbol(error: &str) -> Option<&str> {
    error.split_once("undefined symbol: ")?.1.split(',').next()
}

fn missing_library(name: &str) -> String {
    format!("it needs the library {name}, which is missing; install it, or add its folder to LD_LIBRARY_PATH")
}

fn explain(error: &str, tensorflow: Option<&Path>, links_tensorflow: bool) -> String {
    if let Some((name, _)) = error.split_once(": cannot open shared object file") {
        return missing_library(name);
    }
    let Some(symbol) = missing_symbol(error) else { return error.to_owned() };
    let version = tensorflow::version().map(|version| format!(" {version}")).unwrap_or_default();
    let advice = match tensorflow {
        _ if !links_tensorflow && !symbol.starts_with("TF_") => "which none of its libraries defines".to_owned(),
        Some(folder) => format!(
            "which TensorFlow{version} in {} lacks: that version does not match the plugin's. Give the TensorFlow that \
             it was built for with --tensorflow",
            folder.display()
        ),
        None => "which only TensorFlow has; give the TensorFlow that it was built for with --tensorflow".to_owned(),
    };
    format!("it needs the symbol {symbol}, {advice}")
}
