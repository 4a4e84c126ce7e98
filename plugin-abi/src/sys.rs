//! The types of `include/grapline_plugin.h`, under the same names.

#![allow(non_camel_case_types)]

use std::{
    ffi::{c_char, c_int, c_void},
    mem::offset_of,
};

/// A number rather than an enum, since the other side may write any value.
pub type TF_Code = c_int;
pub const TF_OK: TF_Code = 0;
pub const TF_UNKNOWN: TF_Code = 2;
pub const TF_INVALID_ARGUMENT: TF_Code = 3;
pub const TF_NOT_FOUND: TF_Code = 5;
pub const TF_ALREADY_EXISTS: TF_Code = 6;
pub const TF_PERMISSION_DENIED: TF_Code = 7;
pub const TF_RESOURCE_EXHAUSTED: TF_Code = 8;
pub const TF_FAILED_PRECONDITION: TF_Code = 9;
pub const TF_ABORTED: TF_Code = 10;
pub const TF_INTERNAL: TF_Code = 13;

pub type TF_Bool = u8;

pub type TF_TriState = c_int;
pub const TF_TRI_STATE_OFF: TF_TriState = 1;
pub const TF_TRI_STATE_ON: TF_TriState = 2;

/// `GO_MAJOR`, `GO_MINOR` and `GO_PATCH`.
pub const VERSION: [i32; 3] = [0, 0, 1];

macro_rules! opaque {
    ($($name:ident),*) => {
        $(#[repr(C)]
        pub struct $name([u8; 0]);)*
    };
}

opaque!(TF_Status, TF_GrapplerItem, TF_GraphProperties);

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct TF_Buffer {
    pub data: *const c_void,
    pub length: usize,
    pub data_deallocator: Option<unsafe extern "C" fn(data: *mut c_void, length: usize)>,
}

#[allow(unsafe_code)]
impl TF_Buffer {
    /// # Safety
    /// Unless `data` is null, it points to `length` bytes that stay as they are while the result is in use.
    pub unsafe fn as_slice(&self) -> &[u8] {
        // SAFETY: guaranteed by the caller.
        if self.data.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(self.data.cast(), self.length) } }
    }
}

#[allow(unsafe_code)]
impl From<Vec<u8>> for TF_Buffer {
    /// The buffer owns the bytes until its deallocator is called.
    fn from(bytes: Vec<u8>) -> Self {
        unsafe extern "C" fn free(data: *mut c_void, length: usize) {
            // SAFETY: these are the parts of the box below.
            drop(unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(data.cast::<u8>(), length)) });
        }
        let bytes = Box::into_raw(bytes.into_boxed_slice());
        Self { data: bytes.cast(), length: bytes.len(), data_deallocator: Some(free) }
    }
}

macro_rules! configs {
    ($($field:ident: $pass:literal,)*) => {
        #[repr(C)]
        #[derive(Clone, Copy, Default)]
        pub struct TP_OptimizerConfigs {
            pub struct_size: usize,
            pub ext: *mut c_void,
            $(pub $field: TF_TriState,)*
        }

        impl TP_OptimizerConfigs {
            /// For each tri-state: its pass's name in `optimizers`, the value that vetoes the pass, and the field.
            #[doc(hidden)]
            pub fn tri_states(&mut self) -> impl Iterator<Item = (&'static str, TF_TriState, &mut TF_TriState)> {
                let veto = |pass| if pass == "pruning" { TF_TRI_STATE_ON } else { TF_TRI_STATE_OFF };
                [$(($pass, veto($pass), &mut self.$field)),*].into_iter()
            }
        }
    };
}

configs! {
    disable_model_pruning: "pruning",
    implementation_selector: "implementation_selector",
    function_optimization: "function",
    common_subgraph_elimination: "common_subgraph_elimination",
    arithmetic_optimization: "arithmetic",
    debug_stripper: "debug_stripper",
    constant_folding: "constfold",
    shape_optimization: "shape",
    auto_mixed_precision: "auto_mixed_precision",
    auto_mixed_precision_onednn_bfloat16: "auto_mixed_precision_onednn_bfloat16",
    auto_mixed_precision_mkl: "auto_mixed_precision_mkl",
    pin_to_host_optimization: "pin_to_host",
    layout_optimizer: "layout",
    remapping: "remap",
    loop_optimization: "loop",
    dependency_optimization: "dependency",
    auto_parallel: "autoparallel",
    memory_optimization: "memory",
    scoped_allocator_optimization: "scoped_allocator",
}

/// Less than the struct's size, which has padding at its end.
pub const TP_OPTIMIZER_CONFIGS_STRUCT_SIZE: usize =
    offset_of!(TP_OptimizerConfigs, scoped_allocator_optimization) + size_of::<TF_TriState>();

pub type OptimizeFn = unsafe extern "C" fn(
    optimizer: *mut c_void,
    graph: *const TF_Buffer,
    item: *const TF_GrapplerItem,
    result: *mut TF_Buffer,
    status: *mut TF_Status,
);

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct TP_Optimizer {
    pub struct_size: usize,
    pub ext: *mut c_void,
    pub create_func: Option<unsafe extern "C" fn() -> *mut c_void>,
    pub optimize_func: Option<OptimizeFn>,
    pub destroy_func: Option<unsafe extern "C" fn(*mut c_void)>,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct TP_OptimizerRegistrationParams {
    pub struct_size: usize,
    pub ext: *mut c_void,
    pub major_version: i32,
    pub minor_version: i32,
    pub patch_version: i32,
    pub device_type: *const c_char,
    pub optimizer_configs: *mut TP_OptimizerConfigs,
    pub optimizer: *mut TP_Optimizer,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Grapline_Optimizer {
    pub struct_size: usize,
    pub name: *const c_char,
    pub device_type: *const c_char,
    pub optimize_func: Option<OptimizeFn>,
    pub create_func: Option<unsafe extern "C" fn(parameters: *const TF_Buffer, *mut TF_Status) -> *mut c_void>,
    pub destroy_func: Option<unsafe extern "C" fn(*mut c_void)>,
    pub configs: *const TP_OptimizerConfigs,
}

#[repr(C)]
pub struct Grapline_Registrar {
    pub struct_size: usize,
    pub add: unsafe extern "C" fn(*mut Grapline_Registrar, *const Grapline_Optimizer),
}
