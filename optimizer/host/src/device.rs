//! Calls a PluggableDevice's `SE_InitPlugin`, on which its other entry points may rely. No device is created.

#![allow(unsafe_code)]

use std::ffi::c_void;

use grapline_plugin_abi::sys::TF_Status;
use libloading::os::unix::Library;

use crate::{api::status::Status, optimizer::leak_padded};

pub(crate) const INIT_DEVICE: &str = "SE_InitPlugin";

/// `SP_PLATFORM_STRUCT_SIZE` and `SP_PLATFORM_FNS_STRUCT_SIZE`.
const PLATFORM_SIZE: usize = 35;
const PLATFORM_FUNCTIONS_SIZE: usize = 88;

/// `SE_PlatformRegistrationParams`. Each of the two structs that the plugin fills in starts with its size.
#[repr(C)]
struct Registration {
    struct_size: usize,
    ext: *mut c_void,
    version: [i32; 3],
    platform: *mut usize,
    platform_functions: *mut usize,
    destructors: [*mut c_void; 2],
}

pub(crate) fn init(library: &Library) -> Result<(), String> {
    // SAFETY: TensorFlow's header gives it this type.
    let init = unsafe { library.get::<unsafe extern "C" fn(*mut Registration, *mut TF_Status)>(INIT_DEVICE) };
    let Ok(init) = init else { return Ok(()) };
    let registration = leak_padded(Registration {
        struct_size: size_of::<Registration>(),
        ext: std::ptr::null_mut(),
        version: [0, 0, 1],
        platform: leak_padded(PLATFORM_SIZE),
        platform_functions: leak_padded(PLATFORM_FUNCTIONS_SIZE),
        destructors: Default::default(),
    });
    let status = Status::new();
    // SAFETY: the structs are zeroed but for their sizes, have room for all their fields, and are never freed.
    unsafe { init(registration, status.pointer()) };
    status.check().map_err(|error| format!("{INIT_DEVICE} reported {error}"))
}
