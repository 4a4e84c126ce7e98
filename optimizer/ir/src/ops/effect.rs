//! The side effects of ops. TensorFlow's `is_stateful` misses too many to rely on.

use grapline_proto::pb;

use super::Op;
use crate::DType;

/// Ordered: each level rules out every rewrite that the earlier levels do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    /// The outputs depend on the inputs and attrs alone.
    Pure,
    /// The outputs depend on when it runs (a variable, a file, a random generator), but running it is not observable.
    Reads,
    /// Its purpose is to raise an error on some inputs.
    Checks,
    /// It may have any side effect.
    Writes,
}

pub(super) fn of_stock_op(op: Op, definition: &pb::OpDef) -> Effect {
    use Op::*;
    match op {
        _Arg => Effect::Pure,
        Assert | CheckNumerics | CheckNumericsV2 | EnsureShape => Effect::Checks,
        ReadVariableOp
        | ResourceGather
        | ResourceGatherNd
        | VariableShape
        | VarIsInitializedOp
        | VarHandleOp
        | Variable
        | VariableV2
        | IsVariableInitialized
        | LookupTableFind
        | LookupTableFindV2
        | LookupTableSize
        | LookupTableSizeV2
        | ReadFile
        | MatchingFiles
        | ImmutableConst
        | GenerateVocabRemapping => Effect::Reads,
        RandomUniform
        | RandomUniformInt
        | RandomStandardNormal
        | TruncatedNormal
        | RandomShuffle
        | RandomGamma
        | RandomPoisson
        | RandomPoissonV2
        | Multinomial
        | ParameterizedTruncatedNormal
        | FractionalAvgPool
        | FractionalMaxPool => Effect::Reads,
        Abort
        | Batch
        | Unbatch
        | UnbatchGrad
        | CheckPinned
        | Copy
        | CopyHost
        | CustomAggregator
        | FakeParam
        | MakeUnique
        | MlirPassthroughOp
        | ParallelConcat
        | PyFuncStateless
        | GetTpuTaskId
        | InfeedEnqueuePrelinearizedBuffer
        | CopyToMesh
        | CopyToMeshGrad
        | Relayout
        | RelayoutLike => Effect::Writes,
        _ if op.writes_in_place() || may_have_side_effects(definition) => Effect::Writes,
        _ => Effect::Pure,
    }
}

/// Covers op families that are not marked stateful, yet hold state, communicate with other devices or call functions.
fn may_have_side_effects(definition: &pb::OpDef) -> bool {
    const FAMILIES: [&str; 8] = ["Dataset", "Debug", "DTensor", "TPU", "Xla", "Queue", "Stack", "TensorArray"];
    let name = definition.name.as_str();
    let in_family = FAMILIES.iter().any(|family| name.contains(family)) && name != "TensorListStack";
    let mut args = definition.input_arg.iter().chain(&definition.output_arg);
    in_family
        || definition.is_stateful
        || definition.is_distributed_communication
        || args.any(|arg| arg.is_ref || arg.r#type == DType::Resource.number())
        || definition.attr.iter().any(|attr| attr.r#type.contains("func"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Operation;

    #[test]
    fn ops_that_tensorflow_calls_stateless_may_have_effects() {
        let effect = |op| Operation::new(op).effect();
        assert_eq!(effect(Op::EnsureShape), Effect::Checks);
        assert_eq!(effect(Op::FractionalMaxPool), Effect::Reads);
        for op in [Op::Assign, Op::InplaceAdd, Op::TensorArrayWriteV2, Op::ShuffleDataset, Op::Other] {
            assert_eq!(effect(op), Effect::Writes, "{op:?}");
        }
        for op in [Op::Conv2D, Op::StatelessRandomUniform, Op::TensorListStack, Op::Switch] {
            assert_eq!(effect(op), Effect::Pure, "{op:?}");
        }
    }
}
