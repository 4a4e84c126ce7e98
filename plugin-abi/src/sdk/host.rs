//! Calls from a plugin to its host.
//!
//! The host's functions are looked up at run time. TensorFlow keeps its symbols local, so a library that merely
//! declared them would have to be linked against TensorFlow to load there.

#![allow(unsafe_code)]

use std::{
    ffi::{CStr, CString, c_char, c_int, c_void},
    marker::PhantomData,
    ptr,
    sync::LazyLock,
};

use super::{Result, TensorInfo};
use crate::sys::*;

unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// Searches the executable first, and then the TensorFlow libraries that are already loaded.
fn find(function: &str) -> *mut c_void {
    const LAZY_IF_LOADED: c_int = 1 | if cfg!(target_vendor = "apple") { 0x10 } else { 4 };
    let name = CString::new(function).expect("an identifier has no NUL");
    let libraries = [ptr::null(), c"libtensorflow_cc.so.2".as_ptr(), c"libtensorflow.so.2".as_ptr()];
    // SAFETY: the names are C strings, and the flags let no code be loaded.
    let open = libraries.into_iter().map(|library| unsafe { dlopen(library, LAZY_IF_LOADED) });
    // SAFETY: each handle is from `dlopen`.
    let mut found = open.filter(|library| !library.is_null()).map(|library| unsafe { dlsym(library, name.as_ptr()) });
    found.find(|address| !address.is_null()).unwrap_or_else(|| panic!("the host has no function {function}"))
}

macro_rules! host_functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        $(#[allow(non_upper_case_globals)]
        pub(super) static $name: LazyLock<unsafe extern "C" fn($($argument),*) $(-> $result)?> = LazyLock::new(|| {
            // SAFETY: the header declares the function with this type.
            unsafe { std::mem::transmute_copy(&find(stringify!($name))) }
        });)*
    };
}

type Status = *mut TF_Status;
type ItemPointer = *const TF_GrapplerItem;
type Properties = *mut TF_GraphProperties;

host_functions! {
    TF_NewStatus() -> Status;
    TF_DeleteStatus(Status);
    TF_SetStatus(Status, TF_Code, *const c_char);
    TF_GetCode(Status) -> TF_Code;
    TF_Message(Status) -> *const c_char;
    TF_NewBuffer() -> *mut TF_Buffer;
    TF_DeleteBuffer(*mut TF_Buffer);
    TF_OpIsStateful(*const c_char, Status) -> c_int;
    TF_GetNodesToPreserveListSize(ItemPointer, *mut c_int, *mut usize, Status);
    TF_GetNodesToPreserveList(ItemPointer, *mut *mut c_char, *mut usize, c_int, *mut c_void, usize, Status);
    TF_GetFetchNodesListSize(ItemPointer, *mut c_int, *mut usize, Status);
    TF_GetFetchNodesList(ItemPointer, *mut *mut c_char, *mut usize, c_int, *mut c_void, usize, Status);
    TF_NewGraphProperties(ItemPointer) -> Properties;
    TF_DeleteGraphProperties(Properties);
    TF_InferStatically(Properties, TF_Bool, TF_Bool, TF_Bool, TF_Bool, Status);
    TF_GetInputPropertiesListSize(Properties, *const c_char, *mut c_int, Status);
    TF_GetOutputPropertiesListSize(Properties, *const c_char, *mut c_int, Status);
    TF_GetInputPropertiesList(Properties, *const c_char, *mut *mut TF_Buffer, c_int, Status);
    TF_GetOutputPropertiesList(Properties, *const c_char, *mut *mut TF_Buffer, c_int, Status);
}

/// Runs `call` with a new status, and converts that to a `Result`.
fn checked<T>(call: impl FnOnce(Status) -> T) -> Result<T> {
    // SAFETY: the status lives from the first call to the last, and the message is copied before that.
    unsafe {
        let status = TF_NewStatus();
        let value = call(status);
        let error = (TF_GetCode(status) != TF_OK).then(|| CStr::from_ptr(TF_Message(status)).to_string_lossy().into());
        TF_DeleteStatus(status);
        error.map_or(Ok(value), Err)
    }
}

/// Information from the host about the input graph. It does not reflect the optimizer's edits.
pub struct Item(pub(super) ItemPointer);

impl Item {
    /// The names of the nodes that must be preserved, such as fetches and feeds.
    pub fn preserved(&self) -> Result<Vec<String>> {
        self.names(*TF_GetNodesToPreserveListSize, *TF_GetNodesToPreserveList)
    }

    /// The outputs, each `y` or `y:1`.
    pub fn fetches(&self) -> Result<Vec<String>> {
        self.names(*TF_GetFetchNodesListSize, *TF_GetFetchNodesList)
    }

    /// Fails for an op that the host does not know.
    pub fn is_stateful(&self, op: &str) -> Result<bool> {
        let op = CString::new(op)?;
        // SAFETY: `op` is a C string.
        checked(|status| unsafe { TF_OpIsStateful(op.as_ptr(), status) } != 0)
    }

    /// Infers shapes and values. Unless `trust_feeds`, a fed node has an unknown rank, whatever it declares.
    pub fn shapes(&self, trust_feeds: bool) -> Result<Shapes<'_>> {
        // SAFETY: the item outlives the properties, which borrow it.
        let shapes = Shapes(unsafe { TF_NewGraphProperties(self.0) }, PhantomData);
        // SAFETY: the properties are new, so this is their only inference.
        checked(|status| unsafe { TF_InferStatically(shapes.0, trust_feeds.into(), 0, 1, 1, status) })?;
        Ok(shapes)
    }

    fn names(
        &self,
        measure: unsafe extern "C" fn(ItemPointer, *mut c_int, *mut usize, Status),
        fill: unsafe extern "C" fn(ItemPointer, *mut *mut c_char, *mut usize, c_int, *mut c_void, usize, Status),
    ) -> Result<Vec<String>> {
        let (mut count, mut size) = (0, 0);
        // SAFETY: the item is valid for as long as `self` is.
        checked(|status| unsafe { measure(self.0, &mut count, &mut size, status) })?;
        let mut starts = vec![ptr::null_mut(); count.try_into()?];
        let (mut lengths, mut storage) = (vec![0; starts.len()], vec![0u8; size]);
        // SAFETY: the three arrays have the sizes that the host asked for.
        checked(|status| unsafe {
            fill(self.0, starts.as_mut_ptr(), lengths.as_mut_ptr(), count, storage.as_mut_ptr().cast(), size, status);
        })?;
        let offsets = starts.iter().map(|start| start.addr() - storage.as_ptr().addr());
        offsets.zip(lengths).map(|(offset, length)| Ok(str::from_utf8(&storage[offset..][..length])?.into())).collect()
    }
}

/// The result of [`Item::shapes`]. A node that was not in the graph has no inputs and no outputs.
pub struct Shapes<'a>(Properties, PhantomData<&'a Item>);

impl Shapes<'_> {
    /// One for each data input.
    pub fn inputs(&self, node: &str) -> Result<Vec<TensorInfo>> {
        self.tensors(node, *TF_GetInputPropertiesListSize, *TF_GetInputPropertiesList)
    }

    pub fn outputs(&self, node: &str) -> Result<Vec<TensorInfo>> {
        self.tensors(node, *TF_GetOutputPropertiesListSize, *TF_GetOutputPropertiesList)
    }

    fn tensors(
        &self,
        node: &str,
        measure: unsafe extern "C" fn(Properties, *const c_char, *mut c_int, Status),
        fill: unsafe extern "C" fn(Properties, *const c_char, *mut *mut TF_Buffer, c_int, Status),
    ) -> Result<Vec<TensorInfo>> {
        let (node, mut count) = (CString::new(node)?, 0);
        // SAFETY: the properties live as long as `self`. Each buffer is new, and is read before it is deleted.
        unsafe {
            checked(|status| measure(self.0, node.as_ptr(), &mut count, status))?;
            let mut buffers: Vec<_> = (0..count).map(|_| TF_NewBuffer()).collect();
            let filled = checked(|status| fill(self.0, node.as_ptr(), buffers.as_mut_ptr(), count, status));
            let tensors = buffers.iter().map(|&buffer| TensorInfo::decode((*buffer).as_slice())).collect();
            buffers.into_iter().for_each(|buffer| TF_DeleteBuffer(buffer));
            filled.map(|()| tensors)
        }
    }
}

impl Drop for Shapes<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing else owns the properties.
        unsafe { TF_DeleteGraphProperties(self.0) }
    }
}
