//! Prints C expressions about the plugin ABI, each with the value that its Rust mirror has.

use std::mem::offset_of;

use grapline_plugin_abi::sys::*;

macro_rules! print_layouts {
    ($($type:ident: $($field:ident)*;)*) => {
        $(println!("sizeof({}) == {}", stringify!($type), size_of::<$type>());
        $(println!("offsetof({}, {}) == {}", stringify!($type), stringify!($field), offset_of!($type, $field));)*)*
    };
}

macro_rules! print_constants {
    ($($name:ident)*) => { $(println!("{} == {}", stringify!($name), $name);)* };
}

fn main() {
    print_layouts! {
        TF_Bool:;
        TF_Code:;
        TF_TriState:;
        TF_Buffer: data length data_deallocator;
        TP_Optimizer: struct_size ext create_func optimize_func destroy_func;
        TP_OptimizerRegistrationParams:
            struct_size ext major_version minor_version patch_version device_type optimizer_configs optimizer;
        TP_OptimizerConfigs:
            struct_size ext disable_model_pruning implementation_selector function_optimization
            common_subgraph_elimination arithmetic_optimization debug_stripper constant_folding shape_optimization
            auto_mixed_precision auto_mixed_precision_onednn_bfloat16 auto_mixed_precision_mkl pin_to_host_optimization
            layout_optimizer remapping loop_optimization dependency_optimization auto_parallel memory_optimization
            scoped_allocator_optimization;
        Grapline_Optimizer: struct_size name device_type optimize_func create_func destroy_func configs;
        Grapline_Registrar: struct_size add;
    }
    print_constants! {
        TF_OK TF_UNKNOWN TF_INVALID_ARGUMENT TF_NOT_FOUND TF_ALREADY_EXISTS TF_PERMISSION_DENIED TF_RESOURCE_EXHAUSTED
        TF_FAILED_PRECONDITION TF_ABORTED TF_INTERNAL TP_OPTIMIZER_CONFIGS_STRUCT_SIZE
    }
    let [major, minor, patch] = VERSION;
    println!("GO_MAJOR == {major} && GO_MINOR == {minor} && GO_PATCH == {patch}");
    println!("TF_TriState_Off == {TF_TRI_STATE_OFF} && TF_TriState_On == {TF_TRI_STATE_ON}");
}
