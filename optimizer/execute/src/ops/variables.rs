//! Reference and resource variables. A write replaces the tensor, so values that were read earlier never change.

use grapline_ir::{Bool, DType, Node, Op, Operation, Tensor};
use rustc_hash::FxHashMap;

use super::{Outputs, Task, one};
use crate::{
    datum::Datum,
    error::{Result, raised, require, unsupported},
};

/// The `shared_name` that makes each run of the op create a new resource.
const ANONYMOUS: &str = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";

/// Assigns indices to the resources of one kind, by container and name.
#[derive(Default)]
pub(super) struct Registry {
    numbers: FxHashMap<(String, String), usize>,
    pub names: Vec<String>,
}

impl Registry {
    /// A resource that no other op can look up.
    pub fn anonymous(&mut self, node: &Node) -> usize {
        self.names.push(node.name().to_owned());
        self.names.len() - 1
    }

    pub fn number(&mut self, node: &Node) -> usize {
        let name = node.text("shared_name").filter(|name| !name.is_empty()).unwrap_or(node.name());
        let (key, next) = ((node.text("container").unwrap_or_default().to_owned(), name.to_owned()), self.names.len());
        let number = if name == ANONYMOUS { next } else { *self.numbers.entry(key).or_insert(next) };
        if number == next {
            self.names.push(if name == ANONYMOUS { node.name() } else { name }.to_owned());
        }
        number
    }
}

#[derive(Default)]
pub(crate) struct Variables {
    registry: Registry,
    values: FxHashMap<usize, Tensor>,
    /// The shape that the first assignment to a reference variable must have.
    declared_shapes: FxHashMap<usize, Vec<i64>>,
}

impl Variables {
    pub fn value(&self, variable: usize) -> Result<&Tensor> {
        let unset = || raised(format!("the variable {:?} has no value", self.registry.names[variable]));
        self.values.get(&variable).ok_or_else(unset)
    }
}

impl Task<'_, '_, '_> {
    fn variable_at(&self, input: usize) -> Result<usize> {
        match self.inputs[input] {
            Datum::Ref(variable) | Datum::Variable(variable) => Ok(variable),
            _ => Err(raised("its input is not a variable")),
        }
    }

    fn variable(&self) -> Result<usize> {
        self.variable_at(0)
    }

    pub(super) fn value_of(&self, input: usize) -> Result<Tensor> {
        self.executor.session.state.variables.value(self.variable_at(input)?).cloned()
    }

    pub(super) fn set_value_of(&mut self, input: usize, value: Tensor) -> Result<()> {
        let variable = self.variable_at(input)?;
        self.executor.session.state.variables.values.insert(variable, value);
        Ok(())
    }

    /// An op on a reference variable outputs the reference.
    pub(super) fn into_reference(mut self) -> Vec<Datum> {
        self.inputs.truncate(matches!(self.inputs[0], Datum::Ref(_)).into());
        self.inputs
    }

    fn store(mut self, value: Tensor) -> Outputs {
        self.set_value_of(0, value).map(|()| self.into_reference())
    }
}

pub(super) fn handle(task: Task) -> Outputs {
    let (op, variables) = (task.op(), &mut task.executor.session.state.variables);
    let variable = variables.registry.number(task.step.node);
    // The legacy `Variable` op encodes an unknown shape as a scalar shape.
    if let Some(sizes) = task.operation.shape("shape").and_then(|shape| shape.0.as_ref())
        && (op == Op::VariableV2 || op == Op::Variable && !sizes.is_empty())
        && sizes.iter().all(|&size| size >= 0)
    {
        variables.declared_shapes.entry(variable).or_insert_with(|| sizes.clone());
    }
    one(if op == Op::VarHandleOp { Datum::Variable(variable) } else { Datum::Ref(variable) })
}

pub(super) fn read(task: Task) -> Outputs {
    let value = task.value_of(0)?;
    require(value.dtype() == task.dtype("dtype")?, "the variable has a different dtype")?;
    one(value)
}

pub(super) fn shape(mut task: Task) -> Outputs {
    let value = task.value_of(0)?;
    let operation = Operation::new(Op::Shape).with("T", value.dtype()).with("out_type", task.dtype("out_type")?);
    one(task.kernel(&operation, &[value])?)
}

pub(super) fn is_initialized(task: Task) -> Outputs {
    one(Tensor::scalar(Bool::from(task.executor.session.state.variables.values.contains_key(&task.variable()?))))
}

pub(super) fn gather(mut task: Task) -> Outputs {
    let mut inputs = vec![task.value_of(0)?, task.tensor(1)?.clone()];
    let mut operation = task.operation.clone().with_op(Op::GatherNd).with("Tparams", task.dtype("dtype")?);
    if task.op() == Op::ResourceGather {
        let batch_dims = task.operation.int("batch_dims").unwrap_or(0);
        inputs.push(Tensor::scalar(if batch_dims < 0 { batch_dims + inputs[1].rank() as i64 } else { batch_dims }));
        operation = operation.with_op(Op::GatherV2).with("Taxis", DType::I64);
    }
    one(task.kernel(&operation, &inputs)?)
}

pub(super) fn assign(task: Task) -> Outputs {
    let (variable, value) = (task.variable()?, task.tensor(1)?.clone());
    let variables = &task.executor.session.state.variables;
    let old = variables.values.get(&variable);
    require(old.is_none_or(|old| old.dtype() == value.dtype()), "the variable has a different dtype")?;
    let fits = match (old, variables.declared_shapes.get(&variable)) {
        (Some(old), _) => old.shape() == value.shape(),
        (_, Some(sizes)) => sizes.iter().map(|&size| size as usize).eq(value.shape().iter().copied()),
        _ => true,
    };
    require(fits || !task.is_set("validate_shape"), "the variable has a different shape")?;
    task.store(value)
}

pub(super) fn update(mut task: Task) -> Outputs {
    let (old, mut change) = (task.value_of(0)?, task.tensor(task.inputs.len() - 1)?.clone());
    require(old.shape() == change.shape(), "the variable has a different shape")?;
    let arithmetic = |op| Operation::new(op).with("T", old.dtype());
    if matches!(task.op(), Op::ApplyGradientDescent | Op::ResourceApplyGradientDescent) {
        let rate = task.tensor(1)?.clone();
        require(rate.rank() == 0, "the learning rate is not a scalar")?;
        change = task.kernel(&arithmetic(Op::Mul), &[change, rate])?;
    }
    let op = if matches!(task.op(), Op::AssignAdd | Op::AssignAddVariableOp) { Op::AddV2 } else { Op::Sub };
    let new = task.kernel(&arithmetic(op), &[old.clone(), change])?;
    task.store(new)
}

/// Updates the indexed rows, in order.
pub(super) fn scatter(mut task: Task) -> Outputs {
    let (old, indices, mut rows) = (task.value_of(0)?, task.tensor(1)?.clone(), task.tensor(2)?.clone());
    require(old.rank() > 0, "a scalar has no rows")?;
    let shape = [&[indices.count()], &old.shape()[1..]].concat();
    if rows.rank() == 0 {
        let sizes = Tensor::vector(shape.iter().map(|&size| size as i64).collect());
        rows = task
            .kernel(&Operation::new(Op::Fill).with("T", rows.dtype()).with("index_type", DType::I64), &[sizes, rows])?;
    } else {
        require(rows.shape() == [indices.shape(), &shape[1..]].concat(), "the rows have the wrong shape")?;
    }
    let op = match task.op() {
        Op::ScatterAdd | Op::ResourceScatterAdd => Op::TensorScatterAdd,
        Op::ScatterSub | Op::ResourceScatterSub => Op::TensorScatterSub,
        Op::ScatterMin | Op::ResourceScatterMin => Op::TensorScatterMin,
        Op::ScatterMax | Op::ResourceScatterMax => Op::TensorScatterMax,
        Op::ScatterMul | Op::ResourceScatterMul => return scale_rows(task, Op::Mul, rows.reshaped(&shape)?),
        Op::ScatterDiv | Op::ResourceScatterDiv => return scale_rows(task, Op::Div, rows.reshaped(&shape)?),
        _ => Op::TensorScatterUpdate,
    };
    let operation = Operation::new(op).with("T", old.dtype()).with("Tindices", indices.dtype());
    let new = task.kernel(&operation, &[old, indices.reshaped(&[indices.count(), 1])?, rows.reshaped(&shape)?])?;
    task.store(new)
}

/// Multiplies or divides each row by the product of its updates.
fn scale_rows(mut task: Task, op: Op, rows: Tensor) -> Outputs {
    let (old, ids) = (task.value_of(0)?, task.ints(1)?);
    require(ids.iter().all(|&id| id >= 0), "an index is out of range")?;
    let product = Operation::new(Op::UnsortedSegmentProd).with("T", old.dtype()).with("Tindices", DType::I64);
    let inputs = [rows, Tensor::vector(ids), Tensor::scalar(old.shape()[0] as i64)];
    let factors = task.kernel(&product.with("Tnumsegments", DType::I64), &inputs)?;
    let new = task.kernel(&Operation::new(op).with("T", old.dtype()), &[old, factors])?;
    task.store(new)
}

/// The `ScatterNd` and `StridedSliceAssign` ops, each through the op that does the same to a tensor.
pub(super) fn write_slices(mut task: Task) -> Outputs {
    let op = match task.op() {
        Op::ScatterNdUpdate | Op::ResourceScatterNdUpdate => Op::TensorScatterUpdate,
        Op::ScatterNdAdd | Op::ResourceScatterNdAdd => Op::TensorScatterAdd,
        Op::ScatterNdSub | Op::ResourceScatterNdSub => Op::TensorScatterSub,
        Op::ScatterNdMin | Op::ResourceScatterNdMin => Op::TensorScatterMin,
        Op::ScatterNdMax | Op::ResourceScatterNdMax => Op::TensorScatterMax,
        _ => Op::TensorStridedSliceUpdate,
    };
    let others = task.inputs[1..].iter().map(|input| input.tensor().cloned());
    let inputs = [task.value_of(0)].into_iter().chain(others).collect::<Result<Vec<_>>>()?;
    let new = task.kernel(&task.operation.clone().with_op(op), &inputs)?;
    task.store(new)
}

/// Returns the count before the increment.
pub(super) fn count_up(mut task: Task) -> Outputs {
    let old = task.value_of(0)?;
    let count =
        old.to_ints().filter(|_| old.rank() == 0).ok_or_else(|| raised("the variable is not an integer scalar"))?[0];
    require(Some(count) < task.operation.int("limit"), "the count has reached its limit")?;
    let new = Tensor::from_ints(old.dtype(), &[], &[count + 1]).ok_or_else(|| raised("the count overflows"))?;
    task.set_value_of(0, new)?;
    one(old)
}

pub(super) fn destroy(task: Task) -> Outputs {
    let Datum::Variable(variable) = task.inputs[0] else { return Err(unsupported("its input is not a variable")) };
    let existed = task.executor.session.state.variables.values.remove(&variable).is_some();
    require(existed || task.is_set("ignore_lookup_error"), "the variable has no value").map(|()| Vec::new())
}

/// The file name is ignored: a session has one checkpoint.
pub(super) fn restore(task: Task) -> Outputs {
    let files = task.executor.session.files.ok_or_else(|| unsupported("it reads a checkpoint, and none was given"))?;
    let (keys, slices, dtypes) = (task.strings(1)?, task.strings(2)?, task.operation.dtypes("dtypes").unwrap_or(&[]));
    require(keys.len() == dtypes.len() && slices.len() == dtypes.len(), "its names and dtypes differ in number")?;
    let read = |index: usize| {
        let tensor = files.saved_tensor(&keys[index], &String::from_utf8_lossy(&slices[index])).map_err(raised)?;
        if tensor.dtype() != dtypes[index] {
            let key = String::from_utf8_lossy(&keys[index]);
            return Err(raised(format!("the checkpoint's {key:?} is {}, not {}", tensor.dtype(), dtypes[index])));
        }
        Ok(task.executor.session.intern(tensor).into())
    };
    (0..dtypes.len()).map(read).collect()
}
