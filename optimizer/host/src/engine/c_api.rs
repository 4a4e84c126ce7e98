//! The part of TensorFlow's C API that is needed to run a graph.

#![allow(unsafe_code, non_snake_case)]

use std::{
    collections::BTreeSet,
    env,
    ffi::{c_char, c_int, c_void},
    path::{Path, PathBuf},
};

use grapline_plugin_abi::sys::TF_Buffer;
use grapline_verify::run::protocol::Settings;
use libloading::os::unix::RTLD_LOCAL;

use crate::load::{self, tensorflow};

/// Any of TensorFlow's opaque objects.
pub type Object = *mut c_void;

/// `TF_Output`.
#[repr(C)]
pub struct Output {
    pub operation: Object,
    pub index: c_int,
}

/// `TF_TString`, an element of a tensor of strings.
#[repr(C)]
pub struct TString([u64; 3]);

macro_rules! api {
    ($(fn $name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Api {
            /// The error is the name of a missing function.
            fn find() -> Result<Self, &'static str> {
                // SAFETY: the C API declares each with this type.
                unsafe {
                    Ok(Self { $($name: tensorflow::Function::new(stringify!($name)).get().ok_or(stringify!($name))?,)* })
                }
            }
        }
    };
}

api! {
    fn TF_NewStatus() -> Object;
    fn TF_DeleteStatus(Object);
    fn TF_GetCode(Object) -> c_int;
    fn TF_Message(Object) -> *const c_char;
    fn TF_NewGraph() -> Object;
    fn TF_DeleteGraph(Object);
    fn TF_NewImportGraphDefOptions() -> Object;
    fn TF_DeleteImportGraphDefOptions(Object);
    fn TF_ImportGraphDefOptionsSetValidateColocationConstraints(Object, u8);
    fn TF_GraphImportGraphDef(Object, *const TF_Buffer, Object, Object);
    fn TF_GraphOperationByName(Object, *const c_char) -> Object;
    fn TF_NewSessionOptions() -> Object;
    fn TF_DeleteSessionOptions(Object);
    fn TF_SetConfig(Object, *const u8, usize, Object);
    fn TF_NewSession(Object, Object, Object) -> Object;
    fn TF_LoadSessionFromSavedModel(
        Object, *const TF_Buffer, *const c_char, *const *const c_char, c_int, Object, *mut TF_Buffer, Object
    ) -> Object;
    fn TF_NewBuffer() -> Object;
    fn TF_DeleteBuffer(Object);
    fn TF_DeleteSession(Object, Object);
    fn TF_SessionRun(
        Object, *const TF_Buffer, *const Output, *const Object, c_int, *const Output, *mut Object, c_int,
        *const Object, c_int, *mut TF_Buffer, Object
    );
    fn TF_AllocateTensor(c_int, *const i64, c_int, usize) -> Object;
    fn TF_DeleteTensor(Object);
    fn TF_TensorType(Object) -> c_int;
    fn TF_NumDims(Object) -> c_int;
    fn TF_Dim(Object, c_int) -> i64;
    fn TF_TensorByteSize(Object) -> usize;
    fn TF_TensorData(Object) -> *mut u8;
    fn TF_StringInit(*mut TString);
    fn TF_StringCopy(*mut TString, *const u8, usize);
    fn TF_StringGetDataPointer(*const TString) -> *const u8;
    fn TF_StringGetSize(*const TString) -> usize;
}

/// Only the environment disables oneDNN, which rewrites graphs too. Call this while the process has one thread.
pub fn set_environment(settings: Settings) {
    let one_dnn = (settings == Settings::NoRewrites).then_some(("TF_ENABLE_ONEDNN_OPTS", "0"));
    for (name, value) in [("TF_CPP_MIN_LOG_LEVEL", "3")].into_iter().chain(one_dnn) {
        if env::var_os(name).is_none() {
            // SAFETY: no other thread is there to read the environment.
            unsafe { env::set_var(name, value) };
        }
    }
}

impl Api {
    /// Registers the plugins' ops and kernels, and none of their optimizers.
    pub fn load(folder: &Path, plugins: &[PathBuf]) -> Result<Self, String> {
        // Plugins load first, since they determine which of TensorFlow's libraries are needed, and in what order.
        for path in plugins {
            let library = load::open(path, Some(folder))
                .map_err(|cause| format!("cannot load the plugin {}: {cause}", path.display()))?;
            // SAFETY: the header gives it this type, and the TensorFlow that it registers with is there.
            unsafe { library.get::<unsafe extern "C" fn()>("TF_InitKernel").iter().for_each(|init| init()) };
        }
        tensorflow::load(folder, &BTreeSet::new(), RTLD_LOCAL)?;
        Self::find().map_err(|name| format!("the TensorFlow in {} lacks {name}; give a newer one", folder.display()))
    }
}
