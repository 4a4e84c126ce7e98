//! `TF_GrapplerItem` and `TF_GraphProperties`. We implement these even when TensorFlow is loaded.

use std::{
    ffi::{c_char, c_int, c_void},
    ptr,
};

use grapline_plugin_abi::sys::*;

use super::{buffer::fill, status::report, text};
use crate::item::{Inference, Item, Port, Side};

macro_rules! name_lists {
    ($($field:ident: $measure:ident, $list:ident;)*) => {
        $(#[unsafe(no_mangle)]
        unsafe extern "C" fn $measure(item: &Item, count: *mut c_int, size: *mut usize, status: *mut TF_Status) {
            // SAFETY: the caller passes two writable pointers and a status.
            unsafe {
                count.write(item.task.$field.len() as c_int);
                size.write(item.task.$field.iter().map(String::len).sum());
                report(status, Ok(()));
            }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $list(
            item: &Item,
            starts: *mut *mut c_char,
            lengths: *mut usize,
            count: c_int,
            storage: *mut c_void,
            size: usize,
            status: *mut TF_Status,
        ) {
            let names = &item.task.$field;
            let names = &names[..names.len().min(count.try_into().unwrap_or(0))];
            // SAFETY: the two arrays have `count` entries, and nothing is written unless it fits in the storage.
            unsafe {
                let fits = names.iter().map(String::len).sum::<usize>() <= size;
                let too_small = (TF_INVALID_ARGUMENT, "the storage is too small for the names".to_owned());
                let mut next = storage.cast::<c_char>();
                for (index, name) in report(status, fits.then_some(names).ok_or(too_small)).into_iter().flatten().enumerate() {
                    ptr::copy_nonoverlapping(name.as_ptr().cast(), next, name.len());
                    starts.add(index).write(next);
                    lengths.add(index).write(name.len());
                    next = next.add(name.len());
                }
            }
        })*
    };
}

name_lists! {
    preserved: TF_GetNodesToPreserveListSize, TF_GetNodesToPreserveList;
    fetches: TF_GetFetchNodesListSize, TF_GetFetchNodesList;
}

/// What a `TF_GraphProperties` points to.
struct Properties<'a> {
    item: &'a Item,
    inference: Option<&'a Inference>,
    /// Indexed by [`Side`].
    has_values: [bool; 2],
}

impl Properties<'_> {
    fn ports(&self, name: &str, side: Side) -> Vec<Port> {
        self.inference.map(|inference| inference.ports(name, side)).unwrap_or_default()
    }
}

#[unsafe(no_mangle)]
extern "C" fn TF_NewGraphProperties(item: &Item) -> Box<Properties<'_>> {
    Box::new(Properties { item, inference: None, has_values: [false; 2] })
}

#[unsafe(no_mangle)]
extern "C" fn TF_DeleteGraphProperties(_: Option<Box<Properties>>) {}

/// Inference has one mode, which is sound, so asking for an aggressive one changes nothing.
#[unsafe(no_mangle)]
unsafe extern "C" fn TF_InferStatically(
    properties: &mut Properties,
    trusts_feeds: TF_Bool,
    _is_aggressive: TF_Bool,
    with_input_values: TF_Bool,
    with_output_values: TF_Bool,
    status: *mut TF_Status,
) {
    let outcome = match properties.inference {
        Some(_) => Err((TF_FAILED_PRECONDITION, "these properties were already inferred; create new ones".to_owned())),
        None => properties.item.inference(trusts_feeds != 0).map_err(|cause| (TF_INTERNAL, cause.clone())),
    };
    // SAFETY: the caller passes a status.
    if let Some(inference) = unsafe { report(status, outcome) } {
        (properties.inference, properties.has_values) =
            (Some(inference), [with_input_values != 0, with_output_values != 0]);
    }
}

macro_rules! property_lists {
    ($($side:ident: $measure:ident, $list:ident;)*) => {
        $(#[unsafe(no_mangle)]
        unsafe extern "C" fn $measure(properties: &Properties, name: *const c_char, count: *mut c_int, status: *mut TF_Status) {
            // SAFETY: the caller passes a C string, a writable pointer and a status.
            unsafe {
                count.write(properties.ports(&text(name), Side::$side).len() as c_int);
                report(status, Ok(()));
            }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $list(
            properties: &Properties,
            name: *const c_char,
            buffers: *mut *mut TF_Buffer,
            count: c_int,
            status: *mut TF_Status,
        ) {
            let with_value = properties.has_values[Side::$side as usize];
            // SAFETY: the caller passes a C string, `count` buffers, and a status.
            unsafe {
                let ports = properties.ports(&text(name), Side::$side).into_iter();
                let encoded = ports.filter_map(|port| Some(properties.inference?.properties(port, with_value)));
                let mut places = (0..count.try_into().unwrap_or(0)).zip(encoded);
                report(status, places.try_for_each(|(index, bytes)| fill(&mut **buffers.add(index), &bytes)));
            }
        })*
    };
}

property_lists! {
    Inputs: TF_GetInputPropertiesListSize, TF_GetInputPropertiesList;
    Outputs: TF_GetOutputPropertiesListSize, TF_GetOutputPropertiesList;
}
