//! `TF_Buffer`.

use std::ffi::c_void;

use grapline_plugin_abi::sys::*;

use super::status::Outcome;

forward_or_define! {
    fn TF_NewBuffer() -> *mut TF_Buffer {
        Box::into_raw(Box::default())
    }

    fn TF_NewBufferFromString(data: *const c_void, length: usize) -> *mut TF_Buffer {
        let given = TF_Buffer { data, length, data_deallocator: None };
        // SAFETY: the caller passes this many bytes.
        new_buffer(unsafe { given.as_slice() })
    }

    fn TF_DeleteBuffer(buffer: *mut TF_Buffer) {
        if !buffer.is_null() {
            // SAFETY: it is from `TF_NewBuffer`, and its deallocator matches its data.
            unsafe {
                let buffer = Box::from_raw(buffer);
                buffer.data_deallocator.inspect(|free| free(buffer.data.cast_mut(), buffer.length));
            }
        }
    }

    fn TF_GetBuffer(buffer: *mut TF_Buffer) -> TF_Buffer {
        // SAFETY: the caller passes a buffer.
        unsafe { *buffer }
    }
}

pub(super) fn new_buffer(bytes: &[u8]) -> *mut TF_Buffer {
    // SAFETY: a new buffer is empty, and ours to fill.
    unsafe {
        let buffer = TF_NewBuffer();
        *buffer = copy_of(bytes);
        buffer
    }
}

/// Fills the caller's buffer, which must be empty.
pub(super) fn fill(buffer: &mut TF_Buffer, bytes: &[u8]) -> Outcome<()> {
    if !buffer.data.is_null() {
        return Err((TF_INVALID_ARGUMENT, "the buffer to fill is not empty".to_owned()));
    }
    *buffer = copy_of(bytes);
    Ok(())
}

/// The bytes come from `malloc`, as TensorFlow's do, since a plugin may pair them with a deallocator of its own.
fn copy_of(bytes: &[u8]) -> TF_Buffer {
    unsafe extern "C" fn free(data: *mut c_void, _: usize) {
        // SAFETY: the data is from the `malloc` below.
        unsafe { libc::free(data) }
    }
    // SAFETY: the allocation is checked, and has room for the bytes.
    let data = unsafe {
        let data = libc::malloc(bytes.len().max(1));
        assert!(!data.is_null(), "there is no memory for {} bytes", bytes.len());
        libc::memcpy(data, bytes.as_ptr().cast(), bytes.len())
    };
    TF_Buffer { data, length: bytes.len(), data_deallocator: Some(free) }
}
