//! The functions that `export_optimizers!` calls. They catch every panic.

#![allow(unsafe_code)]

use std::{
    ffi::{CString, c_void},
    panic::{AssertUnwindSafe, catch_unwind},
    ptr,
};

use super::{Attr, Graph, Item, Optimizer, Parameters, Result, host::TF_SetStatus, wire};
use crate::sys::*;

const PARAMETER_MAP: u64 = 2;

/// # Safety
/// The arguments are those of `TF_InitGraph`.
pub unsafe fn init_graph<O: Optimizer>(params: *mut TP_OptimizerRegistrationParams, status: *mut TF_Status) {
    // SAFETY: the host provides the three structs, and a status.
    unsafe {
        report(status, || {
            let params = &mut *params;
            params.struct_size = size_of::<TP_OptimizerRegistrationParams>();
            params.device_type = CString::new(O::DEVICE_TYPE)?.into_raw();
            *params.optimizer_configs = configs::<O>()?;
            // TensorFlow's `create_func` cannot report an error, so the optimizer is created in `optimize` instead.
            let (struct_size, optimize_func) = (size_of::<TP_Optimizer>(), Some(optimize::<O> as OptimizeFn));
            *params.optimizer = TP_Optimizer { struct_size, optimize_func, ..Default::default() };
            Ok(())
        });
    }
}

/// # Safety
/// The arguments are those of `Grapline_InitPlugin_v1`.
pub unsafe fn add<O: Optimizer>(registrar: *mut Grapline_Registrar, status: *mut TF_Status) {
    let add = || {
        let (name, device_type, configs) = (CString::new(O::NAME)?, CString::new(O::DEVICE_TYPE)?, configs::<O>()?);
        let optimizer = Grapline_Optimizer {
            struct_size: size_of::<Grapline_Optimizer>(),
            name: name.as_ptr(),
            device_type: device_type.as_ptr(),
            optimize_func: Some(optimize::<O>),
            create_func: Some(create::<O>),
            destroy_func: Some(destroy::<O>),
            configs: &configs,
        };
        // SAFETY: the host copies what it needs during the call.
        unsafe { ((*registrar).add)(registrar, &optimizer) };
        Ok(())
    };
    // SAFETY: the status is the host's.
    unsafe { report(status, add) };
}

fn configs<O: Optimizer>() -> Result<TP_OptimizerConfigs> {
    let mut configs = TP_OptimizerConfigs { struct_size: TP_OPTIMIZER_CONFIGS_STRUCT_SIZE, ..Default::default() };
    for &vetoed in O::VETOES {
        let found = configs.tri_states().find(|&(pass, ..)| pass == vetoed);
        let (_, veto, state) = found.ok_or_else(|| format!("VETOES has {vetoed:?}, which is not a Grappler pass"))?;
        *state = veto;
    }
    Ok(configs)
}

unsafe extern "C" fn create<O: Optimizer>(parameters: *const TF_Buffer, status: *mut TF_Status) -> *mut c_void {
    // SAFETY: the host passes a filled buffer and a status.
    let made = unsafe {
        report(status, || {
            O::new(&wire::all((*parameters).as_slice(), PARAMETER_MAP).map(Attr::entry).collect::<Result<_>>()?)
        })
    };
    made.map_or(ptr::null_mut(), |optimizer| Box::into_raw(Box::new(optimizer)).cast())
}

unsafe extern "C" fn destroy<O>(optimizer: *mut c_void) {
    // SAFETY: this is the box of a `create` that succeeded.
    let optimizer = unsafe { Box::from_raw(optimizer.cast::<O>()) };
    // There is no status to report to, and the panic hook has printed the message.
    let _ = catch_unwind(AssertUnwindSafe(|| drop(optimizer)));
}

unsafe extern "C" fn optimize<O: Optimizer>(
    optimizer: *mut c_void,
    graph: *const TF_Buffer,
    item: *const TF_GrapplerItem,
    result: *mut TF_Buffer,
    status: *mut TF_Status,
) {
    // SAFETY: `optimizer` is null or from `create`, and the host keeps the others valid during the call.
    unsafe {
        report(status, || {
            let mut graph = Graph::decode((*graph).as_slice())?;
            match optimizer.cast::<O>().as_mut() {
                Some(optimizer) => optimizer.optimize(&mut graph, &Item(item))?,
                None => O::new(&Parameters::new())?.optimize(&mut graph, &Item(item))?,
            }
            *result = graph.encode().into();
            Ok(())
        });
    }
}

/// Runs `work`, and puts its error or its panic in the host's `status`.
unsafe fn report<T>(status: *mut TF_Status, work: impl FnOnce() -> Result<T>) -> Option<T> {
    let (code, message) = match catch_unwind(AssertUnwindSafe(|| work().map_err(|error| error.to_string()))) {
        Ok(Ok(value)) => return Some(value),
        Ok(Err(message)) => (TF_UNKNOWN, message),
        Err(panic) => {
            let text = panic.downcast_ref::<&str>().copied().or_else(|| Some(panic.downcast_ref::<String>()?));
            (TF_INTERNAL, format!("panicked: {}", text.unwrap_or("no message")))
        }
    };
    let message = CString::new(message.replace('\0', "\\0")).unwrap_or_default();
    // SAFETY: the caller's status, and a C string that the host copies.
    unsafe { TF_SetStatus(status, code, message.as_ptr()) };
    None
}
