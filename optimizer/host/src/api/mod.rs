//! The functions that plugins call. The executable exports them, so they take precedence over TensorFlow's.
//!
//! The safety contract of each is that it receives the pointers that `grapline_plugin.h` describes.

#![allow(unsafe_code, non_snake_case)]

/// Defines functions that forward to TensorFlow once it is loaded, since only it can read its own objects.
macro_rules! forward_or_define {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)? $own:block)*) => {
        $(#[unsafe(no_mangle)]
        pub unsafe extern "C" fn $name($($argument: $type),*) $(-> $result)? {
            static REAL: crate::load::tensorflow::Function = crate::load::tensorflow::Function::new(stringify!($name));
            // SAFETY: TensorFlow's function of this name has this type, and the same contract.
            if let Some(real) = unsafe { REAL.get::<unsafe extern "C" fn($($type),*) $(-> $result)?>() } {
                // SAFETY: as above.
                return unsafe { real($($argument),*) };
            }
            $own
        })*
    };
}

mod buffer;
mod item;
pub mod ops;
pub mod status;

use std::{
    borrow::Cow,
    ffi::{CStr, c_char},
};

/// Empty for null.
pub unsafe fn text<'a>(string: *const c_char) -> Cow<'a, str> {
    // SAFETY: the caller passes null or a C string.
    if string.is_null() { "".into() } else { unsafe { CStr::from_ptr(string) }.to_string_lossy() }
}
