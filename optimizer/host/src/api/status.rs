//! `TF_Status`.

use std::{
    collections::BTreeMap,
    ffi::{CStr, CString, c_char, c_int, c_void},
    io,
};

use grapline_plugin_abi::sys::*;

use super::text;

const CODE_NAMES: &str = "OK CANCELLED UNKNOWN INVALID_ARGUMENT DEADLINE_EXCEEDED NOT_FOUND ALREADY_EXISTS \
    PERMISSION_DENIED RESOURCE_EXHAUSTED FAILED_PRECONDITION ABORTED OUT_OF_RANGE UNIMPLEMENTED INTERNAL UNAVAILABLE \
    DATA_LOSS UNAUTHENTICATED";

/// What a `TF_Status` points to when TensorFlow is not loaded. An OK status has no message and no payloads.
#[derive(Default)]
struct State {
    code: TF_Code,
    message: CString,
    payloads: BTreeMap<CString, CString>,
}

type PayloadVisitor = unsafe extern "C" fn(key: *const c_char, value: *const c_char, capture: *mut c_void);

forward_or_define! {
    fn TF_NewStatus() -> *mut TF_Status {
        Box::into_raw(Box::<State>::default()).cast()
    }

    fn TF_DeleteStatus(status: *mut TF_Status) {
        // SAFETY: it is null or from `TF_NewStatus`.
        drop((!status.is_null()).then(|| unsafe { Box::from_raw(status.cast::<State>()) }));
    }

    fn TF_SetStatus(status: *mut TF_Status, code: TF_Code, message: *const c_char) {
        // SAFETY: a status of ours, and a C string that is copied before the old message is freed.
        unsafe {
            let message = if code == TF_OK || message.is_null() { c"" } else { CStr::from_ptr(message) }.to_owned();
            *status.cast() = State { code, message, ..State::default() };
        }
    }

    fn TF_SetStatusFromIOError(status: *mut TF_Status, number: c_int, context: *const c_char) {
        let error = io::Error::from_raw_os_error(number);
        let code = code_of_errno(number);
        // SAFETY: a status, and a C string.
        unsafe { report::<()>(status, Err((code, format!("{}; {error}", text(context))))) };
    }

    fn TF_SetPayload(status: *mut TF_Status, key: *const c_char, value: *const c_char) {
        // SAFETY: a status of ours, and two C strings.
        let (own, key, value) = unsafe { (&mut *status.cast::<State>(), CStr::from_ptr(key), CStr::from_ptr(value)) };
        if own.code != TF_OK {
            own.payloads.insert(key.to_owned(), value.to_owned());
        }
    }

    fn TF_ForEachPayload(status: *const TF_Status, visit: PayloadVisitor, capture: *mut c_void) {
        // SAFETY: a status of ours. The visitor gets copies, so it may change the status.
        unsafe {
            let payloads = (*status.cast::<State>()).payloads.clone();
            payloads.iter().for_each(|(key, value)| visit(key.as_ptr(), value.as_ptr(), capture));
        }
    }

    fn TF_GetCode(status: *const TF_Status) -> TF_Code {
        // SAFETY: a status of ours.
        unsafe { (*status.cast::<State>()).code }
    }

    fn TF_Message(status: *const TF_Status) -> *const c_char {
        // SAFETY: a status of ours.
        unsafe { (*status.cast::<State>()).message.as_ptr() }
    }
}

/// As TensorFlow maps them, which a conformance test checks.
fn code_of_errno(number: c_int) -> TF_Code {
    use libc::*;
    let name = match number {
        0 => "OK",
        ECANCELED => "CANCELLED",
        E2BIG | EDESTADDRREQ | EDOM | EFAULT | EILSEQ | EINVAL | ENAMETOOLONG | ENOPROTOOPT | ENOSTR | ENOTSOCK
        | ENOTTY | EPROTOTYPE | ESPIPE => "INVALID_ARGUMENT",
        ETIME | ETIMEDOUT => "DEADLINE_EXCEEDED",
        ENODEV | ENOENT | ENXIO | ESRCH => "NOT_FOUND",
        EADDRNOTAVAIL | EALREADY | EEXIST => "ALREADY_EXISTS",
        EACCES | EPERM | EROFS => "PERMISSION_DENIED",
        EDQUOT | EMFILE | EMLINK | ENFILE | ENOBUFS | ENODATA | ENOMEM | ENOSPC | ENOSR | EUSERS => {
            "RESOURCE_EXHAUSTED"
        }
        EADDRINUSE | EBADF | EBUSY | ECHILD | EISCONN | EISDIR | ENOTBLK | ENOTCONN | ENOTDIR | ENOTEMPTY | EPIPE
        | ESHUTDOWN | ETXTBSY => "FAILED_PRECONDITION",
        EDEADLK | ESTALE => "ABORTED",
        EFBIG | EOVERFLOW | ERANGE => "OUT_OF_RANGE",
        EAFNOSUPPORT | ENOSYS | ENOTSUP | EPFNOSUPPORT | EPROTONOSUPPORT | ESOCKTNOSUPPORT | EXDEV => "UNIMPLEMENTED",
        EAGAIN | ECONNABORTED | ECONNREFUSED | ECONNRESET | EHOSTDOWN | EHOSTUNREACH | EINTR | ENETDOWN | ENETRESET
        | ENETUNREACH | ENOLCK | ENOLINK | ENONET => "UNAVAILABLE",
        _ => "UNKNOWN",
    };
    CODE_NAMES.split(' ').position(|known| known == name).map_or(TF_UNKNOWN, |code| code as TF_Code)
}

pub type Outcome<T> = Result<T, (TF_Code, String)>;

/// Sets a caller's status, to OK if there is a value.
pub(super) unsafe fn report<T>(status: *mut TF_Status, outcome: Outcome<T>) -> Option<T> {
    let (code, message) = outcome.as_ref().err().cloned().unwrap_or_default();
    // SAFETY: the caller passes a status, and the message is copied.
    unsafe { TF_SetStatus(status, code, CString::new(message).unwrap_or_default().as_ptr()) };
    outcome.ok()
}

/// An owned status to pass to a plugin.
pub struct Status(*mut TF_Status);

impl Status {
    pub fn new() -> Self {
        // SAFETY: it takes nothing.
        Self(unsafe { TF_NewStatus() })
    }

    pub fn pointer(&self) -> *mut TF_Status {
        self.0
    }

    pub fn code(&self) -> TF_Code {
        // SAFETY: the status lives as long as `self`.
        unsafe { TF_GetCode(self.0) }
    }

    /// An error as `CODE: message`.
    pub fn check(&self) -> Result<(), String> {
        // SAFETY: the status lives as long as `self`.
        let (code, message) = (self.code(), unsafe { text(TF_Message(self.0)) });
        let name = CODE_NAMES.split(' ').nth(code as usize).map_or_else(|| format!("code {code}"), str::to_owned);
        if code == TF_OK { Ok(()) } else { Err(format!("{name}: {message}")) }
    }
}

impl Drop for Status {
    fn drop(&mut self) {
        // SAFETY: nothing else owns the status.
        unsafe { TF_DeleteStatus(self.0) }
    }
}
