//! The functions that conditions and replacements may call.

use serde::{Deserialize, Serialize};

macro_rules! functions {
    ($($variant:ident $name:literal $arity:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Function {
            $($variant,)*
        }

        impl Function {
            /// Each with its name, and the number of its arguments.
            pub const ALL: &[(Self, &str, usize)] = &[$((Self::$variant, $name, $arity),)*];
        }
    };
}

functions! {
    DType "dtype" 1,
    Rank "rank" 1,
    Shape "shape" 1,
    Size "size" 1,
    SameShape "same_shape" 2,
    BroadcastsTo "broadcasts_to" 2,
    AxisOf "axis_of" 2,
    SameAxis "same_axis" 3,
    ReshapeTarget "reshape_target" 1,
    IsTall "is_tall" 1,

    Const "const" 1,
    IsConstant "is_constant" 1,
    Value "value" 1,
    Values "values" 1,
    FillValue "fill_value" 1,
    Permutation "permutation" 1,
    HasNoNegativeZero "has_no_negative_zero" 1,
    HidesZeroSign "hides_zero_sign" 1,

    Inputs "inputs" 1,
    Users "users" 1,
    HasControlEdges "has_control_edges" 1,
    Device "device" 1,
    DeviceType "device_type" 1,
    CrossesDevices "crosses_devices" 2,
    IsOnCpu "is_on_cpu" 1,
    IsCompiled "is_compiled" 1,

    IsFast "is_fast" 0,
    Target "target" 0,
    HasPlugin "has_plugin" 0,
    IsRemappingSet "is_remapping_set" 0,
    ProducerVersion "producer_version" 0,

    IsKnown "is_known" 1,
    Len "len" 1,
    Range "range" 1,
    All "all" 1,
    Any "any" 1,
    Min "min" 2,
    Max "max" 2,
    Abs "abs" 1,
    IsPowerOfTwo "is_power_of_two" 1,
    CanRepresent "can_represent" 2,
}
