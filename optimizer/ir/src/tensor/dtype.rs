//! Element types.

use std::fmt;

macro_rules! dtypes {
    ($($variant:ident = $number:literal, $name:literal, $size:expr;)*) => {
        /// An element type, numbered as in TensorFlow's `DataType`. There are no `_REF` types: being a reference is a
        /// property of an edge.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u8)]
        pub enum DType {
            $($variant = $number,)*
        }

        impl DType {
            pub const ALL: &[DType] = &[$(Self::$variant,)*];

            pub fn from_number(number: i32) -> Option<Self> {
                match number {
                    $($number => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The name that TensorFlow's Python API uses.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// Bytes per element, for types whose elements are plain bytes.
            pub fn size(self) -> Option<usize> {
                match self {
                    $(Self::$variant => $size,)*
                }
            }
        }
    };
}

dtypes! {
    F32 = 1, "float32", Some(4);
    F64 = 2, "float64", Some(8);
    I32 = 3, "int32", Some(4);
    U8 = 4, "uint8", Some(1);
    I16 = 5, "int16", Some(2);
    I8 = 6, "int8", Some(1);
    String = 7, "string", None;
    Complex64 = 8, "complex64", Some(8);
    I64 = 9, "int64", Some(8);
    Bool = 10, "bool", Some(1);
    QI8 = 11, "qint8", Some(1);
    QU8 = 12, "quint8", Some(1);
    QI32 = 13, "qint32", Some(4);
    BF16 = 14, "bfloat16", Some(2);
    QI16 = 15, "qint16", Some(2);
    QU16 = 16, "quint16", Some(2);
    U16 = 17, "uint16", Some(2);
    Complex128 = 18, "complex128", Some(16);
    F16 = 19, "float16", Some(2);
    Resource = 20, "resource", None;
    Variant = 21, "variant", None;
    U32 = 22, "uint32", Some(4);
    U64 = 23, "uint64", Some(8);
    F8E5M2 = 24, "float8_e5m2", Some(1);
    F8E4M3Fn = 25, "float8_e4m3fn", Some(1);
    F8E4M3Fnuz = 26, "float8_e4m3fnuz", Some(1);
    F8E4M3B11Fnuz = 27, "float8_e4m3b11fnuz", Some(1);
    F8E5M2Fnuz = 28, "float8_e5m2fnuz", Some(1);
    I4 = 29, "int4", Some(1);
    U4 = 30, "uint4", Some(1);
    I2 = 31, "int2", Some(1);
    U2 = 32, "uint2", Some(1);
    F4E2M1Fn = 33, "float4_e2m1fn", Some(1);
}

impl DType {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|dtype| dtype.name() == name)
    }

    pub fn number(self) -> i32 {
        self as i32
    }

    /// A real float that kernels compute with, so not an 8-bit or 4-bit one.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    pub fn is_complex(self) -> bool {
        matches!(self, Self::Complex64 | Self::Complex128)
    }

    /// A plain integer of 8 to 64 bits.
    pub fn is_integer(self) -> bool {
        self.is_signed_integer() || matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }

    pub fn is_signed_integer(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub fn is_quantized(self) -> bool {
        matches!(self, Self::QI8 | Self::QU8 | Self::QI16 | Self::QU16 | Self::QI32)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
