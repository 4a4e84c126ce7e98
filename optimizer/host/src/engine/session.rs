//! A TensorFlow session, and tensor conversions.

#![allow(unsafe_code)]

use std::{
    ffi::{CString, OsStr, c_int},
    ptr, slice,
};

use bytes::Bytes;
use grapline_ir::{DType, Tensor};
use grapline_plugin_abi::sys::{TF_Buffer, TF_INVALID_ARGUMENT, TF_OK};
use grapline_verify::run::protocol::{Call, Status};

use super::c_api::{Api, Object, Output, TString};

pub fn invalid(message: String) -> Status {
    Status { code: TF_INVALID_ARGUMENT, message }
}

/// An object, with the function that deletes it.
pub struct Owned(Object, unsafe extern "C" fn(Object));

impl Drop for Owned {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: the object is ours, and this is its deleter.
            unsafe { self.1(self.0) };
        }
    }
}

/// Calls a function that reports through a status.
fn checked<T>(api: &Api, call: impl FnOnce(Object) -> T) -> Result<T, Status> {
    // SAFETY: the status lives through the call, and its message is copied.
    unsafe {
        let status = Owned((api.TF_NewStatus)(), api.TF_DeleteStatus);
        let result = call(status.0);
        match (api.TF_GetCode)(status.0) {
            TF_OK => Ok(result),
            code => Err(Status { code, message: crate::api::text((api.TF_Message)(status.0)).into() }),
        }
    }
}

pub struct Session<'a> {
    api: &'a Api,
    session: Object,
    graph: Owned,
}

impl<'a> Session<'a> {
    pub fn open(api: &'a Api, encoded: &[u8], config: &[u8]) -> Result<Self, Status> {
        let buffer = TF_Buffer { data: encoded.as_ptr().cast(), length: encoded.len(), data_deallocator: None };
        // SAFETY: each object is of the kind that the function takes, and the bytes outlive the calls.
        unsafe {
            let graph = Owned((api.TF_NewGraph)(), api.TF_DeleteGraph);
            let import = Owned((api.TF_NewImportGraphDefOptions)(), api.TF_DeleteImportGraphDefOptions);
            (api.TF_ImportGraphDefOptionsSetValidateColocationConstraints)(import.0, 0);
            checked(api, |status| (api.TF_GraphImportGraphDef)(graph.0, &buffer, import.0, status))?;
            let options = options(api, config)?;
            let session = checked(api, |status| (api.TF_NewSession)(graph.0, options.0, status))?;
            Ok(Self { api, session, graph })
        }
    }

    /// Restores the variables and runs the init op too.
    pub fn load(api: &'a Api, folder: &OsStr, tags: &[String], config: &[u8]) -> Result<Self, Status> {
        let text = |bytes: &[u8]| CString::new(bytes).map_err(|_| invalid("a tag has a NUL character".to_owned()));
        let tags: Vec<_> = tags.iter().map(|tag| text(tag.as_bytes())).collect::<Result<_, _>>()?;
        let (folder, tags) = (text(folder.as_encoded_bytes())?, Vec::from_iter(tags.iter().map(|tag| tag.as_ptr())));
        let (options, count) = (options(api, config)?, tags.len() as c_int);
        // SAFETY: each object is of the kind that the function takes, and the strings outlive the call.
        unsafe {
            let graph = Owned((api.TF_NewGraph)(), api.TF_DeleteGraph);
            let (load, none) = (api.TF_LoadSessionFromSavedModel, ptr::null_mut());
            let session = checked(api, |status| {
                load(options.0, none, folder.as_ptr(), tags.as_ptr(), count, graph.0, none, status)
            })?;
            Ok(Self { api, session, graph })
        }
    }

    pub fn run(&self, call: &Call, fed: &[Tensor]) -> Result<Vec<Tensor>, Status> {
        let (results, _) = self.prepare(call, fed)?.run(None)?;
        let read = |(tensor, (name, _)): (Owned, &(String, usize))| {
            read(self.api, &tensor).ok_or_else(|| invalid(format!("{name:?} is a handle, which cannot be fetched")))
        };
        results.into_iter().zip(&call.fetches).map(read).collect()
    }

    pub fn prepare(&self, call: &Call, fed: &[Tensor]) -> Result<PreparedCall<'_>, Status> {
        let output = |(name, port): &(String, usize)| Ok(Output { operation: self.find(name)?, index: *port as c_int });
        Ok(PreparedCall {
            session: self,
            feeds: call.feeds.iter().map(output).collect::<Result<_, Status>>()?,
            fetches: call.fetches.iter().map(output).collect::<Result<_, Status>>()?,
            targets: call.targets.iter().map(|name| self.find(name)).collect::<Result<_, _>>()?,
            fed: fed.iter().map(|tensor| write(self.api, tensor)).collect::<Result<_, _>>()?,
        })
    }

    fn find(&self, name: &str) -> Result<Object, Status> {
        // SAFETY: a graph, and a C string.
        let found =
            CString::new(name).map(|name| unsafe { (self.api.TF_GraphOperationByName)(self.graph.0, name.as_ptr()) });
        found.ok().filter(|it| !it.is_null()).ok_or_else(|| invalid(format!("the graph has no node {name:?}")))
    }
}

fn options(api: &Api, config: &[u8]) -> Result<Owned, Status> {
    // SAFETY: the object is of the kind that the function takes, which copies the bytes.
    unsafe {
        let options = Owned((api.TF_NewSessionOptions)(), api.TF_DeleteSessionOptions);
        checked(api, |status| (api.TF_SetConfig)(options.0, config.as_ptr(), config.len(), status))?;
        Ok(options)
    }
}

/// A call with its feeds in TensorFlow's form, which can be made many times.
pub struct PreparedCall<'a> {
    session: &'a Session<'a>,
    feeds: Vec<Output>,
    /// One for each feed.
    fed: Vec<Owned>,
    fetches: Vec<Output>,
    targets: Vec<Object>,
}

impl PreparedCall<'_> {
    /// Returns the fetched tensors, and the `RunMetadata` that the `RunOptions` ask for. Both messages are encoded.
    pub fn run(&self, options: Option<&[u8]>) -> Result<(Vec<Owned>, Vec<u8>), Status> {
        let Self { session: Session { api, session, .. }, feeds, fed, fetches, targets } = self;
        let options =
            options.map(|it| TF_Buffer { data: it.as_ptr().cast(), length: it.len(), data_deallocator: None });
        let values: Vec<_> = fed.iter().map(|fed| fed.0).collect();
        let mut results = vec![ptr::null_mut(); fetches.len()];
        // SAFETY: each array is as long as its count says, and so is the buffer. The results are ours to delete.
        unsafe {
            let metadata = Owned((api.TF_NewBuffer)(), api.TF_DeleteBuffer);
            let outcome = checked(api, |status| {
                (api.TF_SessionRun)(
                    *session,
                    options.as_ref().map_or(ptr::null(), ptr::from_ref),
                    feeds.as_ptr(),
                    values.as_ptr(),
                    feeds.len() as c_int,
                    fetches.as_ptr(),
                    results.as_mut_ptr(),
                    fetches.len() as c_int,
                    targets.as_ptr(),
                    targets.len() as c_int,
                    if options.is_some() { metadata.0.cast() } else { ptr::null_mut() },
                    status,
                )
            });
            let results = results.into_iter().map(|tensor| Owned(tensor, api.TF_DeleteTensor)).collect();
            let &TF_Buffer { data, length, .. } = &*metadata.0.cast::<TF_Buffer>();
            let metadata = if length == 0 { Vec::new() } else { slice::from_raw_parts(data.cast(), length).to_vec() };
            outcome.map(|()| (results, metadata))
        }
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        // SAFETY: the session is ours, and its graph is still there.
        let _ = checked(self.api, |status| unsafe { (self.api.TF_DeleteSession)(self.session, status) });
    }
}

/// The tensor's strings are never freed, since a variable or a table may still share the buffer.
fn write(api: &Api, tensor: &Tensor) -> Result<Owned, Status> {
    let dims: Vec<_> = tensor.shape().iter().map(|&size| size as i64).collect();
    let size = tensor.bytes().map_or(tensor.count() * size_of::<TString>(), Bytes::len);
    // SAFETY: the buffer has `size` bytes, which is room for the data or for a `TString` for each string.
    unsafe {
        let new = (api.TF_AllocateTensor)(tensor.dtype().number(), dims.as_ptr(), dims.len() as c_int, size);
        if new.is_null() {
            return Err(invalid(format!("TensorFlow cannot make a tensor of {}", tensor.dtype())));
        }
        let data = (api.TF_TensorData)(new);
        if let Some(bytes) = tensor.bytes().filter(|bytes| !bytes.is_empty()) {
            ptr::copy_nonoverlapping(bytes.as_ptr(), data, size);
        }
        for (index, string) in tensor.strings().unwrap_or_default().iter().enumerate() {
            let text = data.cast::<TString>().add(index);
            (api.TF_StringInit)(text);
            (api.TF_StringCopy)(text, string.as_ptr(), string.len());
        }
        Ok(Owned(new, api.TF_DeleteTensor))
    }
}

fn read(api: &Api, &Owned(tensor, _): &Owned) -> Option<Tensor> {
    // SAFETY: it is a tensor, whose buffer has the size that it reports, and holds a `TString` for each string.
    unsafe {
        let copy = |data: *const u8, size| match size {
            0 => Bytes::new(),
            _ => Bytes::copy_from_slice(slice::from_raw_parts(data, size)),
        };
        let dtype = DType::from_number((api.TF_TensorType)((!tensor.is_null()).then_some(tensor)?))?;
        let shape: Vec<_> = (0..(api.TF_NumDims)(tensor)).map(|axis| (api.TF_Dim)(tensor, axis) as usize).collect();
        let (data, size) = ((api.TF_TensorData)(tensor), (api.TF_TensorByteSize)(tensor));
        if dtype != DType::String {
            return Tensor::from_bytes(dtype, &shape, copy(data, size)).ok();
        }
        let texts = (0..size / size_of::<TString>()).map(|index| data.cast::<TString>().add(index));
        let strings = texts.map(|text| copy((api.TF_StringGetDataPointer)(text), (api.TF_StringGetSize)(text)));
        Tensor::from_strings(&shape, strings.collect()).ok()
    }
}
