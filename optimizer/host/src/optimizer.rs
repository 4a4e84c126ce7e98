//! Calls into a plugin: its registration, and its optimizers.
//!
//! Calling third-party code cannot be made safe. The safety comments cover our side of the ABI; a plugin that violates
//! its side crashes only this process.

#![allow(unsafe_code)]

use std::{
    ffi::{c_char, c_void},
    mem::offset_of,
    path::Path,
    ptr,
};

use grapline_pipeline::plugin::protocol::{Greeting, INIT_GRAPH, INIT_PLUGIN, OptimizerInfo};
use grapline_plugin_abi::sys::*;
use grapline_proto::wire::MAX_MESSAGE_SIZE;
use libloading::os::unix::Library;

use crate::{
    api::{self, status::Status},
    device,
    item::Item,
    load,
};

pub struct Optimizer {
    pub info: OptimizerInfo,
    create: Create,
    optimize: OptimizeFn,
    destroy: Option<unsafe extern "C" fn(*mut c_void)>,
}

enum Create {
    Plain(Option<unsafe extern "C" fn() -> *mut c_void>),
    WithParameters(unsafe extern "C" fn(*const TF_Buffer, *mut TF_Status) -> *mut c_void),
}

/// Calls the entry points in TensorFlow's order: those of the device, the kernels and the graph.
pub fn register(library: &Library, path: &Path) -> Result<Vec<Optimizer>, Greeting> {
    device::init(library).map_err(Greeting::Failed)?;
    // SAFETY: the header gives the entry points these types.
    let entries = unsafe { (library.get(INIT_PLUGIN), library.get(INIT_GRAPH), library.get(load::INIT_KERNEL)) };
    if let (Ok(init_kernel), false) = (entries.2, load::lacks_kernel_functions()) {
        let init_kernel: unsafe extern "C" fn() = *init_kernel;
        // SAFETY: it takes nothing, and every function that the library imports is there.
        unsafe { init_kernel() };
    }
    let optimizers = match (entries.0, entries.1) {
        (Ok(init), _) => init_plugin(*init),
        (_, Ok(init)) => init_graph(*init, path).map(|optimizer| vec![optimizer]),
        // It may hold only ops and kernels, which the parent can tell.
        _ => Ok(Vec::new()),
    };
    optimizers.map_err(Greeting::Failed)
}

/// Allocates `value` with zeroed space after it, for fields that a newer plugin writes. It is leaked, as in TensorFlow.
pub(crate) fn leak_padded<T>(value: T) -> *mut T {
    #[repr(C)]
    struct Padded<T>(T, [u64; 512]);
    Box::into_raw(Box::new(Padded(value, [0; 512]))).cast()
}

fn init_graph(
    init: unsafe extern "C" fn(*mut TP_OptimizerRegistrationParams, *mut TF_Status),
    path: &Path,
) -> Result<Optimizer, String> {
    let [major_version, minor_version, patch_version] = VERSION;
    let configs = TP_OptimizerConfigs { struct_size: TP_OPTIMIZER_CONFIGS_STRUCT_SIZE, ..Default::default() };
    let params = leak_padded(TP_OptimizerRegistrationParams {
        struct_size: size_of::<TP_OptimizerRegistrationParams>(),
        major_version,
        minor_version,
        patch_version,
        optimizer_configs: leak_padded(configs),
        optimizer: leak_padded(TP_Optimizer { struct_size: size_of::<TP_Optimizer>(), ..Default::default() }),
        ..Default::default()
    });
    let status = Status::new();
    // SAFETY: the structs are as the header says. The plugin may point to structs of its own in place of ours.
    let (params, optimizer, configs) = unsafe {
        init(params, status.pointer());
        status.check().map_err(|error| format!("{INIT_GRAPH} reported {error}"))?;
        let params =
            read_versioned(params, size_of::<TP_OptimizerRegistrationParams>(), "TP_OptimizerRegistrationParams")?;
        let optimizer = read_versioned(params.optimizer, offset_of!(TP_Optimizer, destroy_func), "TP_Optimizer")?;
        (params, optimizer, read_configs(params.optimizer_configs)?)
    };
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let stem = file.split('.').find(|part| !part.is_empty()).unwrap_or("plugin");
    let name = stem.strip_prefix("lib").filter(|rest| !rest.is_empty()).unwrap_or(stem);
    let name = name.replace(|character| !is_name_character(character), "_");
    let TP_Optimizer { create_func, optimize_func, destroy_func, .. } = optimizer;
    // SAFETY: `device_type` is null or a C string.
    unsafe {
        Optimizer::new(name, params.device_type, configs, Create::Plain(create_func), optimize_func, destroy_func)
    }
}

fn init_plugin(init: unsafe extern "C" fn(*mut Grapline_Registrar, *mut TF_Status)) -> Result<Vec<Optimizer>, String> {
    #[repr(C)]
    struct Registrar(Grapline_Registrar, Vec<Result<Optimizer, String>>);

    unsafe extern "C" fn add(registrar: *mut Grapline_Registrar, given: *const Grapline_Optimizer) {
        // SAFETY: the registrar is the one below, and `given` and its strings are valid during the call.
        unsafe {
            let required = offset_of!(Grapline_Optimizer, create_func);
            let optimizer = read_versioned(given, required, "Grapline_Optimizer").and_then(|given| {
                let name = api::text(given.name).into_owned();
                if name.is_empty() || !name.chars().all(is_name_character) {
                    return Err(format!("it gave an optimizer the name {name:?}; use letters, digits, _ and -"));
                }
                let configs = if given.configs.is_null() { Default::default() } else { read_configs(given.configs)? };
                let create = given.create_func.map_or(Create::Plain(None), Create::WithParameters);
                Optimizer::new(name, given.device_type, configs, create, given.optimize_func, given.destroy_func)
            });
            (*registrar.cast::<Registrar>()).1.push(optimizer);
        }
    }

    let mut registrar = Registrar(Grapline_Registrar { struct_size: size_of::<Grapline_Registrar>(), add }, Vec::new());
    let status = Status::new();
    // SAFETY: both arguments outlive the call.
    unsafe { init((&raw mut registrar).cast(), status.pointer()) };
    status.check().map_err(|error| format!("{INIT_PLUGIN} reported {error}"))?;
    let optimizers = registrar.1.into_iter().collect::<Result<Vec<_>, _>>()?;
    let names: Vec<_> = optimizers.iter().map(|optimizer| &optimizer.info.name).collect();
    match names.iter().enumerate().find(|&(index, name)| names[..index].contains(name)) {
        Some((_, name)) => Err(format!("it registered two optimizers named {name:?}")),
        None if names.is_empty() => Err("it registered no optimizer".to_owned()),
        None => Ok(optimizers),
    }
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '-')
}

/// Copies a struct that starts with its `struct_size`. Fields that an older plugin lacks are zero, and a newer plugin's
/// extra fields are ignored. A nonzero size below `required` matches no version, so it is ignored, as in TensorFlow.
///
/// # Safety
/// `T` is valid for any bytes, and `given` is null or points to `struct_size` bytes.
unsafe fn read_versioned<T: Default>(given: *const T, required: usize, name: &str) -> Result<T, String> {
    let mut copy = T::default();
    // SAFETY: guaranteed by the caller. Whole fields are copied: none is smaller than 4 bytes, and pointers have 8.
    unsafe {
        let size = match given.cast::<usize>().as_ref().copied() {
            None | Some(0) => return Err(format!("it did not set the struct_size of {name}")),
            Some(size) if size < required => size_of::<T>(),
            Some(size) => size.min(size_of::<T>()) & !3,
        };
        ptr::copy_nonoverlapping(given.cast::<u8>(), (&raw mut copy).cast(), size);
    }
    Ok(copy)
}

unsafe fn read_configs(given: *const TP_OptimizerConfigs) -> Result<TP_OptimizerConfigs, String> {
    // TensorFlow 2.10 added a field in the middle.
    const ADDED: &str = "auto_mixed_precision_onednn_bfloat16";
    const SIZE_WITHOUT: usize = TP_OPTIMIZER_CONFIGS_STRUCT_SIZE - size_of::<TF_TriState>();
    let required = offset_of!(TP_OptimizerConfigs, disable_model_pruning);
    // SAFETY: the caller passes a plugin's struct, which has only numbers and a pointer that is never followed.
    let mut configs = unsafe { read_versioned(given, required, "TP_OptimizerConfigs") }?;
    if configs.struct_size == SIZE_WITHOUT {
        let moved = configs.tri_states().skip_while(|&(pass, ..)| pass != ADDED);
        moved.fold(0, |earlier, (.., state)| std::mem::replace(state, earlier));
    }
    Ok(configs)
}

impl Optimizer {
    unsafe fn new(
        name: String,
        device_type: *const c_char,
        mut configs: TP_OptimizerConfigs,
        create: Create,
        optimize: Option<OptimizeFn>,
        destroy: Option<unsafe extern "C" fn(*mut c_void)>,
    ) -> Result<Self, String> {
        let mut info = OptimizerInfo::default();
        // SAFETY: the caller passes null or a C string.
        info.device_type = unsafe { api::text(device_type) }.into_owned();
        if info.device_type.is_empty() {
            return Err(format!("it set no device_type for {name:?}"));
        }
        let optimize = optimize.ok_or_else(|| format!("it set no optimize_func for {name:?}"))?;
        info.vetoes
            .extend(configs.tri_states().filter(|(_, veto, state)| **state == *veto).map(|(pass, ..)| pass.into()));
        info.takes_parameters = matches!(create, Create::WithParameters(_));
        info.lacks_destroy = destroy.is_none() && !matches!(create, Create::Plain(None));
        info.name = name;
        Ok(Self { info, create, optimize, destroy })
    }

    /// Calls `read` with the optimized graph, or with `None` if the plugin had nothing to do.
    pub fn run<T>(&self, graph: &mut [u8], item: &Item, read: impl FnOnce(Option<&[u8]>) -> T) -> Result<T, String> {
        let borrow = |data: *const u8, length| TF_Buffer { data: data.cast(), length, data_deallocator: None };
        let parameters = borrow(item.task.parameters.as_ptr(), item.task.parameters.len());
        let (input, mut result, status) =
            (borrow(graph.as_mut_ptr(), graph.len()), TF_Buffer::default(), Status::new());
        // SAFETY: the calls follow the header's order, and their arguments outlive the last call.
        unsafe {
            let state = match self.create {
                Create::Plain(create) => create.map_or(ptr::null_mut(), |create| create()),
                Create::WithParameters(create) => create(&parameters, status.pointer()),
            };
            status.check().map_err(|error| format!("it rejects its parameters with {error}"))?;
            (self.optimize)(state, &input, ptr::from_ref(item).cast(), &mut result, status.pointer());
            let outcome = match status.check() {
                Err(_) if status.code() == TF_ABORTED => Ok(read(None)),
                Err(error) => Err(format!("it reported {error}")),
                Ok(()) if result.data.is_null() || result.length == 0 => {
                    Err("it returned nothing, and no error".into())
                }
                Ok(()) if result.length > MAX_MESSAGE_SIZE => {
                    Err(format!("it returned no valid graph: {} bytes are past protobuf's limit", result.length))
                }
                Ok(()) => Ok(read(Some(result.as_slice()))),
            };
            result.data_deallocator.inspect(|free| free(result.data.cast_mut(), result.length));
            self.destroy.inspect(|destroy| destroy(state));
            outcome
        }
    }
}
