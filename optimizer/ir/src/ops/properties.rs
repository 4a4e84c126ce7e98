//! What kind of op each op is. Each property is declared once, here, and `test_op_properties.py` checks it against
//! TensorFlow. What depends on a node's attrs or dtype is for its user to check.

use super::Op;

/// Each entry is a method of [`Op`]. It holds for the ops listed, for those whose names have a `prefix`, and for those
/// with a property that it `includes`.
macro_rules! properties {
    ($(
        $(#[$doc:meta])*
        $name:ident $(includes($($other:ident),+))? $(prefix($($prefix:literal),+))? { $($op:ident)* }
    )*) => {
        impl Op {
            /// Every property, by name.
            pub const PROPERTIES: &[(&str, fn(Op) -> bool)] = &[$((stringify!($name), Self::$name)),*];

            $(
                $(#[$doc])*
                #[inline]
                pub fn $name(self) -> bool {
                    (match self {
                        $(Self::$op => true,)*
                        _ => false,
                    }) $($(|| self.$other())+)? $($(|| self.name().starts_with($prefix))+)?
                }
            )*
        }
    };
}

properties! {
    // Sources and sinks

    is_const { Const HostConst }
    is_placeholder { Placeholder PlaceholderV2 PlaceholderWithDefault }
    /// Stands for an argument or a result in a function's body.
    is_arg_or_retval { _Arg _Retval }
    /// Its output is dead if the sender's input was.
    is_recv { Recv _Recv _HostRecv }
    /// Takes the next element from an iterator or a queue.
    reads_input_pipeline prefix("IteratorGetNext", "QueueDequeue") {}

    // TF1 control flow

    /// Sends its input to one output, and leaves the others dead.
    is_switch { Switch RefSwitch _SwitchN }
    /// Runs when any one data input is alive.
    is_merge { Merge RefMerge _XlaMerge }
    is_enter { Enter RefEnter }
    is_exit { Exit RefExit }
    is_next_iteration { NextIteration RefNextIteration }
    /// Part of TF1 control flow: it decides where, how often or whether its readers run.
    is_control_flow includes(is_switch, is_merge, is_enter, is_exit, is_next_iteration) { LoopCond ControlTrigger }

    // Calls and functional control flow

    is_partitioned_call { PartitionedCall StatefulPartitionedCall }
    is_if { If StatelessIf }
    is_case { Case StatelessCase }
    is_if_or_case includes(is_if, is_case) {}
    is_while { While StatelessWhile }
    /// Does nothing but run the functions that its attrs name.
    is_call includes(is_partitioned_call, is_if_or_case, is_while) {}
    is_xla prefix("Xla") {}

    // State

    /// Declares a reference variable or a resource variable.
    is_variable { Variable VariableV2 VarHandleOp }
    is_restore { Restore RestoreV2 RestoreSlice }
    is_save { Save SaveV2 SaveSlices }
    /// Creates a lookup table.
    is_table prefix("HashTable", "MutableHashTable", "MutableDenseHashTable") {
        AnonymousHashTable AnonymousMutableHashTable AnonymousMutableHashTableOfTensors AnonymousMutableDenseHashTable
    }
    initializes_table prefix("InitializeTable", "LookupTableImport") {}
    is_tensor_array prefix("TensorArray") {}
    is_tensor_list prefix("TensorList") { EmptyTensorList }
    /// Overwrites the buffer of its first input, though that is not a reference.
    writes_in_place { InplaceAdd InplaceSub InplaceUpdate _ParallelConcatUpdate }

    // Elementwise ops

    /// Gives its one input unchanged.
    is_identity { Identity Snapshot StopGradient PreventGradient DeepCopy GuaranteeConst }
    /// Has one input, and each element of its output depends only on that element of the input.
    is_unary_elementwise includes(is_identity, is_idempotent, is_involution) {
        Acos Acosh Asin Asinh Atan Atanh Cos Cosh Sin Sinh Tan Tanh
        Exp Expm1 Log Log1p Inv Reciprocal Rsqrt Sqrt Square
        Elu LeakyRelu Selu Sigmoid Softplus Softsign
        BesselI0 BesselI0e BesselI1 BesselI1e BesselJ0 BesselJ1 BesselK0 BesselK0e BesselK1 BesselK1e BesselY0 BesselY1
        Dawsn Digamma Erf Erfc Erfinv Expint FresnelCos FresnelSin Lgamma Ndtri Spence
        Angle ComplexAbs Imag Real
        Cast IsFinite IsInf IsNan PopulationCount Bucketize FakeQuantWithMinMaxArgs
        AsString DecodeBase64 EncodeBase64 StaticRegexFullMatch StaticRegexReplace StringLength StringLower StringStrip
        StringToHashBucket StringToHashBucketFast StringToHashBucketStrong StringToNumber StringUpper UnicodeScript
    }
    /// Elementwise on inputs that it broadcasts against each other.
    is_broadcasting includes(is_commutative, is_comparison) {
        Sub Div RealDiv DivNoNan MulNoNan FloorDiv TruncateDiv Mod FloorMod TruncateMod Pow Atan2 Xdivy Xlogy Xlog1py
        Igamma Igammac Polygamma Zeta NextAfter Complex LeftShift RightShift SelectV2
    }
    /// Each element of its one output depends only on that element of each input. An input may be broadcast.
    is_elementwise includes(is_unary_elementwise, is_broadcasting) {
        AddN ClipByValue FakeQuantWithMinMaxVars
        EluGrad LeakyReluGrad Relu6Grad ReluGrad SeluGrad SoftplusGrad SoftsignGrad
        InvGrad ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad TanhGrad
    }
    is_add { Add AddV2 }
    is_bias_add { BiasAdd BiasAddV1 }
    /// `f(a, b) == f(b, a)` for integers, booleans and real floats, apart from [the sign of a zero](Self::picks_either_zero).
    is_commutative includes(is_add) {
        Mul SquaredDifference Maximum Minimum Equal NotEqual LogicalAnd LogicalOr BitwiseAnd BitwiseOr BitwiseXor
    }
    /// A comparison that is false for NaN.
    is_ordering { Less LessEqual Greater GreaterEqual }
    is_comparison includes(is_ordering) { Equal NotEqual }
    rounds_to_integer { Floor Ceil Round Rint }
    /// `f(f(x)) == f(x)` for real numbers.
    is_idempotent includes(rounds_to_integer) { Relu Relu6 Abs Sign ZerosLike OnesLike }
    /// `f(f(x)) == x`.
    is_involution { Neg LogicalNot Invert Conj }
    /// An elementwise op that gives a real element the same bits wherever it lies in its tensor. The other kernels
    /// compute the last few elements with scalar code that rounds differently from their vector code.
    is_position_independent includes(is_identity, is_involution, rounds_to_integer, is_comparison, is_add) {
        Sub Mul RealDiv SquaredDifference Abs Square Sign LeakyRelu Cast SelectV2 ZerosLike OnesLike
        IsFinite IsInf IsNan LogicalAnd LogicalOr BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift PopulationCount
    }
    /// Between 0.0 and -0.0, its choice depends on the width of the CPU's vectors and on the size of the tensor.
    picks_either_zero { Relu Relu6 Maximum Minimum }
    /// A tiny change to a float input can change its result by a whole step.
    is_discontinuous includes(rounds_to_integer, is_comparison, is_fake_quantization) {
        Cast Bitcast Sign DivNoNan FloorDiv FloorMod Mod TruncateDiv TruncateMod
        Range Where Bucketize HistogramFixedWidth LowerBound UpperBound AsString
        Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2 ListDiff QuantizeV2 UniformQuantize
    }
    /// Rounds floats to the levels of a quantized type, or is the gradient of that.
    is_fake_quantization prefix("FakeQuant", "QuantizeAndDequantize") {}

    // Array ops

    /// Changes the shape, and leaves each element where it is in memory.
    only_reshapes { Reshape Squeeze ExpandDims }
    is_transpose { Transpose ConjugateTranspose }
    is_pad { Pad PadV2 MirrorPad }
    is_concat { Concat ConcatV2 }
    /// Takes a tensor apart along one axis.
    is_split { Split SplitV Unpack }
    /// Each real element of its outputs is a copy of one in its inputs, or is zero.
    moves_data includes(is_identity, only_reshapes, is_transpose, is_pad, is_concat, is_split)
        prefix("MatrixDiag", "MatrixSetDiag", "SpaceTo", "BatchToSpace")
    {
        IdentityN Slice StridedSlice Pack Tile BroadcastTo Fill Select SelectV2 Reverse ReverseV2 ReverseSequence Roll
        Gather GatherV2 GatherNd TensorScatterUpdate TensorStridedSliceUpdate
        DynamicPartition DynamicStitch ParallelDynamicStitch OneHot SparseToDense RaggedTensorToTensor
        Diag DiagPart MatrixBandPart DepthToSpace ExtractImagePatches ExtractVolumePatches ResizeNearestNeighbor
    }
    /// Its result depends on the shapes of its inputs, and not on their elements.
    reads_only_shape { Shape ShapeN Size Rank }
    /// Its kernel may return an input's buffer, or a part of it, at least where the op turns out to be a no-op.
    may_forward_input includes(
        is_control_flow, is_call, writes_in_place, only_reshapes, is_transpose, is_pad, is_concat, is_split, is_reduction
    ) {
        Other Identity IdentityN StopGradient PreventGradient GuaranteeConst PlaceholderWithDefault
        EnsureShape CheckNumerics CheckNumericsV2 Print DebugGradientIdentity DebugIdentityV2
        Bitcast Cast Conj BroadcastTo Slice StridedSlice Pack AddN Tile Roll Reverse ReverseV2 RandomShuffle Einsum
        SpaceToBatchND BatchToSpaceND MatrixBandPart Select SelectV2 TopKV2
    }

    // Reductions and layers

    /// Reduces the axes in its second input, and has the attr `keep_dims`.
    is_reduction { Sum Mean Prod Max Min All Any }
    is_batch_matmul { BatchMatMul BatchMatMulV2 BatchMatMulV3 }
    is_matmul includes(is_batch_matmul) { MatMul }
    /// Takes an image and a filter.
    is_convolution { Conv2D Conv3D DepthwiseConv2dNative }
    /// The gradient of a convolution for its input, which is a transposed convolution.
    is_conv_backprop_input { Conv2DBackpropInput Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput }
    is_conv_backprop_filter { Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter }
    is_batch_norm { FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3 }
    is_batch_norm_grad { FusedBatchNormGrad FusedBatchNormGradV2 FusedBatchNormGradV3 }

    // Gradients

    /// TensorFlow's gradient of it is the true derivative wherever the op is defined. That leaves out dilated
    /// convolutions, which have no gradient kernel on a CPU, and batch norms that are training.
    is_smooth includes(
        is_call, is_add, is_matmul, is_convolution, is_batch_norm, only_reshapes, is_transpose, is_concat, is_split
    ) {
        Identity IdentityN Snapshot EnsureShape CheckNumerics CheckNumericsV2 Cast Conj
        AddN BiasAdd Sub Neg Mul Div RealDiv Reciprocal Square SquaredDifference
        Sqrt Rsqrt Pow Exp Expm1 Log Log1p Sigmoid Tanh Erf Softmax LogSoftmax Softplus
        Einsum Sum Mean AvgPool Conv2DBackpropInput BroadcastTo Fill Tile ReverseV2 Slice StridedSlice Pack Pad MirrorPad
        Select SelectV2 SpaceToBatchND BatchToSpaceND SpaceToDepth DepthToSpace
    }
}
