//! Signatures of ops and functions: TensorFlow's registry or else our table, and the model's custom ops.

use std::{
    collections::BTreeMap,
    ffi::{c_char, c_int},
    sync::{Mutex, OnceLock, PoisonError},
};

use grapline_ir::{
    Op,
    field::{function, graph, library},
};
use grapline_plugin_abi::sys::*;
use grapline_proto::{
    pb,
    wire::{self, WireError},
};
use prost::Message;

use super::{
    buffer::{TF_DeleteBuffer, fill, new_buffer},
    status::{Outcome, report},
    text,
};
use crate::load::tensorflow;

const LIST_OP: u32 = 1;
const OP_NAME: u32 = 1;

/// Encoded `OpDef`s by name.
type Definitions = BTreeMap<String, Vec<u8>>;

/// TensorFlow's registry, once the plugin has added to it.
static REGISTERED: OnceLock<Definitions> = OnceLock::new();
static CUSTOM: Mutex<Definitions> = Mutex::new(Definitions::new());

/// If TensorFlow is loaded, caches its op registry and returns the `OpList`.
pub fn cache_registry() -> Option<Vec<u8>> {
    let list = registered_list()?;
    REGISTERED.get_or_init(|| definitions_in(&list));
    Some(list)
}

pub fn set_custom(list: &[u8]) {
    *CUSTOM.lock().unwrap_or_else(PoisonError::into_inner) = definitions_in(list);
}

fn registered_list() -> Option<Vec<u8>> {
    // SAFETY: the buffer is ours, and is copied before it is deleted.
    tensorflow::is_loaded().then(|| unsafe {
        let buffer = TF_GetAllOpList();
        let list = (*buffer).as_slice().to_vec();
        TF_DeleteBuffer(buffer);
        list
    })
}

fn definitions_in(list: &[u8]) -> Definitions {
    at_path(list, &[LIST_OP]).and_then(by_name).unwrap_or_default()
}

/// The messages that a path of field numbers leads to.
fn at_path<'a>(message: &'a [u8], path: &[u32]) -> Result<Vec<&'a [u8]>, WireError> {
    path.iter().try_fold(vec![message], |messages, &number| {
        let fields = messages.into_iter().flat_map(wire::fields);
        fields.filter(|field| field.map_or(true, |field| field.number == number)).map(|field| field?.bytes()).collect()
    })
}

fn by_name(definitions: Vec<&[u8]>) -> Result<Definitions, WireError> {
    let name = |definition| Ok(String::from_utf8_lossy(at_path(definition, &[OP_NAME])?.pop().unwrap_or_default()));
    definitions.into_iter().map(|definition| Ok((name(definition)?.into_owned(), definition.to_vec()))).collect()
}

fn look_up(name: &str) -> Outcome<Vec<u8>> {
    let registered = match REGISTERED.get() {
        Some(registered) => registered.get(name).cloned(),
        None => match registered_list() {
            Some(list) => definitions_in(&list).remove(name),
            None => Op::from_name(name).and_then(Op::definition).map(<[u8]>::to_vec),
        },
    };
    let found = registered.or_else(|| CUSTOM.lock().unwrap_or_else(PoisonError::into_inner).get(name).cloned());
    found.ok_or_else(|| (TF_NOT_FOUND, format!("Op type not registered '{name}'")))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TF_NewFunctionLibraryDefinition(
    graph: &TF_Buffer,
    status: *mut TF_Status,
) -> Option<Box<Definitions>> {
    // SAFETY: the caller passes a filled buffer, and a status.
    unsafe {
        let signatures = at_path(graph.as_slice(), &[graph::LIBRARY, library::FUNCTION, function::SIGNATURE]);
        let unparsable = |error| (TF_INVALID_ARGUMENT, format!("the buffer is not a GraphDef: {error}"));
        report(status, signatures.and_then(by_name).map(Box::new).map_err(unparsable))
    }
}

#[unsafe(no_mangle)]
extern "C" fn TF_DeleteFunctionLibraryDefinition(_: Option<Box<Definitions>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn TF_LookUpOpDef(
    functions: &Definitions,
    name: *const c_char,
    buffer: &mut TF_Buffer,
    status: *mut TF_Status,
) {
    // SAFETY: the caller passes a C string, and a status.
    unsafe {
        let name = text(name);
        let definition = functions.get(&*name).cloned().map_or_else(|| look_up(&name), Ok);
        report(status, definition.and_then(|definition| fill(buffer, &definition)));
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn TF_OpIsStateful(op: *const c_char, status: *mut TF_Status) -> c_int {
    // SAFETY: the caller passes a C string, and a status.
    let definition = unsafe { report(status, look_up(&text(op))) };
    definition.is_some_and(|definition| pb::OpDef::decode(&definition[..]).is_ok_and(|op| op.is_stateful)).into()
}

forward_or_define! {
    fn TF_GetAllOpList() -> *mut TF_Buffer {
        let (mut list, custom) = (Vec::new(), CUSTOM.lock().unwrap_or_else(PoisonError::into_inner));
        let definitions = Op::all().iter().filter_map(|op| op.definition()).chain(custom.values().map(|it| &it[..]));
        definitions.for_each(|definition| wire::put_delimited(&mut list, LIST_OP, definition));
        new_buffer(&list)
    }

    fn TF_GetRegisteredKernelsForOp(_op: *const c_char, status: *mut TF_Status) -> *mut TF_Buffer {
        // SAFETY: the caller passes a status.
        unsafe { report(status, Ok(())) };
        new_buffer(&[])
    }

    fn TF_Version() -> *const c_char {
        Op::TENSORFLOW_VERSION.as_ptr()
    }
}
