//! The ops that need more than input tensors: state, functions, resources or variants.

mod arrays;
mod basic;
mod calls;
mod elements;
mod lists;
mod optimizers;
mod ragged;
mod random;
mod tables;
mod task;
mod variables;
mod variants;

pub(crate) use basic::switch;
pub(crate) use calls::{FunctionPlans, callees};
pub(crate) use elements::Elements;
use grapline_ir::Op;
pub(crate) use task::Task;
pub(crate) use variants::variant_handler;

use crate::{datum::Datum, error::Result};

/// The state that a session keeps between runs.
#[derive(Default)]
pub(crate) struct State {
    pub variables: variables::Variables,
    pub tables: tables::Tables,
    /// Cleared after each run.
    pub arrays: Vec<arrays::TensorArray>,
    pub streams: random::Streams,
}

type Outputs = Result<Vec<Datum>>;

fn one(output: impl Into<Datum>) -> Outputs {
    Ok(vec![output.into()])
}

macro_rules! handlers {
    ($($($op:ident)+ => $handler:path;)*) => {
        pub(crate) fn handler(op: Op) -> Option<fn(Task) -> Outputs> {
            match op {
                $($(Op::$op)|+ => Some($handler),)*
                _ => None,
            }
        }
    };
}

handlers! {
    Const HostConst => basic::constant;
    Placeholder PlaceholderV2 => basic::placeholder;
    Identity IdentityN RefIdentity StopGradient PreventGradient PlaceholderWithDefault GuaranteeConst DeepCopy NoOp
        DebugGradientIdentity XlaSharding
        Enter RefEnter Exit RefExit NextIteration RefNextIteration LoopCond ControlTrigger => basic::forward;
    Print => basic::first_input;
    PrintV2 => basic::nothing;
    Assert => basic::assert;
    FakeParam => basic::unreadable;
    StringFormat => basic::format;
    OptionalFromValue OptionalNone OptionalHasValue OptionalGetValue => basic::optional;

    Other PartitionedCall StatefulPartitionedCall => calls::call;
    If StatelessIf Case StatelessCase => calls::branch;
    While StatelessWhile => calls::while_loop;
    ToBool => calls::to_bool;

    Variable VariableV2 VarHandleOp => variables::handle;
    ReadVariableOp => variables::read;
    VariableShape => variables::shape;
    IsVariableInitialized VarIsInitializedOp => variables::is_initialized;
    ResourceGather ResourceGatherNd => variables::gather;
    Assign AssignVariableOp => variables::assign;
    AssignAdd AssignSub AssignAddVariableOp AssignSubVariableOp ApplyGradientDescent ResourceApplyGradientDescent
        => variables::update;
    ScatterUpdate ScatterAdd ScatterSub ResourceScatterUpdate ResourceScatterAdd ResourceScatterSub ScatterMul
        ScatterDiv ScatterMin ScatterMax ResourceScatterMul ResourceScatterDiv ResourceScatterMin ResourceScatterMax
        => variables::scatter;
    ScatterNdUpdate ScatterNdAdd ScatterNdSub ScatterNdMin ScatterNdMax ResourceScatterNdUpdate ResourceScatterNdAdd
        ResourceScatterNdSub ResourceScatterNdMin ResourceScatterNdMax StridedSliceAssign ResourceStridedSliceAssign
        => variables::write_slices;
    CountUpTo ResourceCountUpTo => variables::count_up;
    DestroyResourceOp => variables::destroy;
    ApplyMomentum ApplyAdagrad ApplyAdagradV2 ApplyRMSProp ApplyAdam ResourceApplyMomentum ResourceApplyKerasMomentum
        ResourceApplyAdagrad ResourceApplyAdagradV2 ResourceApplyRMSProp ResourceApplyAdam => optimizers::apply;
    DisableCopyOnRead => basic::nothing;
    RestoreV2 => variables::restore;

    HashTable HashTableV2 MutableHashTable MutableHashTableV2 MutableHashTableOfTensors MutableHashTableOfTensorsV2
        MutableDenseHashTableV2 AnonymousHashTable AnonymousMutableHashTable
        AnonymousMutableHashTableOfTensors AnonymousMutableDenseHashTable => tables::handle;
    LookupTableRemoveV2 => tables::remove;
    InitializeTable InitializeTableV2 LookupTableImport LookupTableImportV2 LookupTableInsert LookupTableInsertV2
        => tables::fill;
    InitializeTableFromTextFile InitializeTableFromTextFileV2 => tables::fill_from_file;
    LookupTableFind LookupTableFindV2 => tables::find;
    LookupTableExport LookupTableExportV2 => tables::export;
    LookupTableSize LookupTableSizeV2 => tables::size;

    TensorArrayV2 TensorArrayV3 => arrays::create;
    TensorArrayWriteV2 TensorArrayWriteV3 TensorArrayScatterV2 TensorArrayScatterV3 TensorArraySplitV2
        TensorArraySplitV3 => arrays::write;
    TensorArrayReadV2 TensorArrayReadV3 => arrays::read;
    TensorArrayGatherV2 TensorArrayGatherV3 => arrays::gather;
    TensorArrayConcatV2 TensorArrayConcatV3 => arrays::concat;
    TensorArraySizeV2 TensorArraySizeV3 => arrays::size;
    TensorArrayCloseV2 TensorArrayCloseV3 StackCloseV2 => basic::nothing;
    TensorArrayGradV3 => arrays::gradient;
    StackV2 => arrays::create_stack;
    StackPushV2 => arrays::push;
    StackPopV2 => arrays::pop;

    EmptyTensorList TensorListReserve => lists::reserve;
    TensorListFromTensor TensorListSplit => lists::from_tensor;
    TensorListScatter TensorListScatterV2 TensorListScatterIntoExistingList => lists::scatter;
    TensorListSetItem => lists::set_item;
    TensorListPushBack => lists::push_back;
    TensorListPopBack => lists::pop_back;
    TensorListResize => lists::resize;
    TensorListGetItem => lists::get_item;
    TensorListStack TensorListGather => lists::stack;
    TensorListConcat TensorListConcatV2 => lists::concat;
    TensorListLength => lists::length;
    TensorListElementShape => lists::element_shape;

    RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal => random::draw;
    RandomShuffle => random::shuffle;
    Multinomial => random::multinomial;
    RngReadAndSkip => random::read_and_skip;

    RaggedTensorToVariant => ragged::to_variant;
    RaggedTensorFromVariant => ragged::from_variant;
}
