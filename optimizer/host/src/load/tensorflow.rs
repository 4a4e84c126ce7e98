//! TensorFlow's own libraries, for plugins that need more of it than the graph functions.

use std::{
    collections::BTreeSet,
    ffi::{c_char, c_int, c_void},
    path::{self, Path, PathBuf},
    ptr,
    sync::{
        OnceLock,
        atomic::{AtomicPtr, Ordering},
    },
};

use libloading::os::unix::{Library, RTLD_LAZY};

use super::python;

/// The first has statuses and buffers. The second has the rest of the C API in a Python package, and the third in
/// the C distribution.
const CORE: [&str; 3] = ["libtensorflow_framework.so.2", "libtensorflow_cc.so.2", "libtensorflow.so.2"];

/// Set before the first is opened, since their initializers call our functions.
static LIBRARIES: OnceLock<Vec<PathBuf>> = OnceLock::new();

pub fn is_library(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name);
    CORE.iter().any(|core| core.split('.').next() == Some(stem)) || is_python_extension(name)
}

fn is_python_extension(name: &str) -> bool {
    name.contains("_pywrap_tensorflow")
}

pub fn is_loaded() -> bool {
    LIBRARIES.get().is_some()
}

pub fn version() -> Option<String> {
    // SAFETY: the C API declares it so, and its result is a C string.
    unsafe { Some(crate::api::text(Function::new("TF_Version").get::<extern "C" fn() -> *const c_char>()?()).into()) }
}

pub fn load(given: &Path, needs: &BTreeSet<String>, visibility: c_int) -> Result<(), String> {
    let folder = path::absolute(given).map_err(|error| format!("--tensorflow names no folder: {error}"))?;
    let has_core = |folder: &PathBuf| CORE.iter().any(|name| folder.join(name).is_file());
    let folder = [folder.clone(), folder.join("tensorflow"), folder.join("lib")]
        .into_iter()
        .find(has_core)
        .ok_or_else(|| {
            format!("{} has no {}; give --tensorflow the folder of the tensorflow package", given.display(), CORE[0])
        })?;
    let find = |name: &str| [folder.join(name), folder.join("python").join(name)].into_iter().find(|it| it.is_file());
    let mut paths: Vec<_> = CORE.iter().filter_map(|name| find(name)).collect();
    for name in needs {
        let path = find(name).ok_or_else(|| {
            format!("it needs {name}, which {} lacks: that TensorFlow does not match the plugin's", folder.display())
        })?;
        paths.extend((!paths.contains(&path)).then_some(path));
    }
    if needs.iter().any(|name| is_python_extension(name)) {
        python::load(&folder)?;
    }
    for path in LIBRARIES.get_or_init(|| paths) {
        super::load(path, visibility)
            .map_err(|error| format!("TensorFlow's {} does not load: {error}", path.display()))?;
    }
    Ok(())
}

/// A function in TensorFlow's libraries, bypassing the one of the same name that this executable exports.
pub struct Function {
    name: &'static str,
    address: AtomicPtr<c_void>,
}

impl Function {
    pub const fn new(name: &'static str) -> Self {
        Self { name, address: AtomicPtr::new(ptr::null_mut()) }
    }

    /// # Safety
    /// `F` is the type of a pointer to the function.
    pub unsafe fn get<F>(&self) -> Option<F> {
        let mut address = self.address.load(Ordering::Relaxed);
        if address.is_null() {
            // SAFETY: no code is loaded or run. The library may be in the middle of its initializers.
            address = LIBRARIES.get()?.iter().find_map(|path| unsafe {
                let library = Library::open(Some(path), RTLD_LAZY | libc::RTLD_NOLOAD).ok()?;
                Some(library.get::<*mut c_void>(self.name).ok()?.into_raw())
            })?;
            self.address.store(address, Ordering::Relaxed);
        }
        // SAFETY: guaranteed by the caller.
        Some(unsafe { std::mem::transmute_copy(&address) })
    }
}
