//! Function calls and functional control flow: `If`, `Case` and `While`.

use std::sync::Arc;

use grapline_ir::{AttrValue, Bool, DType, FuncRef, Op, Operation, Tensor};
use rustc_hash::FxHashMap;

use super::{Outputs, Task, basic::branch_index, one, task::missing};
use crate::{
    datum::Datum,
    error::{Result, over_limit, raised, require, unsupported},
    plan::Plan,
    schedule::with_request_of,
};

/// Calls recurse here, and must fit in a thread's 2 MiB stack in a debug build.
const MAX_DEPTH: usize = 100;

type Bindings = Vec<(String, AttrValue)>;

/// For each function index, a plan for each set of attr values that it has been called with.
pub(crate) type FunctionPlans<'p> = FxHashMap<usize, Vec<(Bindings, Arc<Plan<'p>>)>>;

/// The names of the functions that a node may run.
pub(crate) fn callees(operation: &Operation) -> Vec<&str> {
    match operation.op() {
        Op::Other => vec![operation.op_name()],
        _ => functions(operation).unwrap_or_default().into_iter().map(|function| &*function.name).collect(),
    }
}

fn functions(operation: &Operation) -> Result<Vec<&FuncRef>> {
    let attrs: &[_] = match operation.op() {
        op if op.is_partitioned_call() => &["f"],
        op if op.is_if() => &["else_branch", "then_branch"],
        op if op.is_while() => &["cond", "body"],
        op if op.is_case() => {
            let branches = operation.funcs("branches").filter(|branches| !branches.is_empty());
            return Ok(branches.ok_or_else(|| missing("branches"))?.iter().collect());
        }
        _ => &[],
    };
    attrs.iter().map(|attr| operation.func(attr).ok_or_else(|| missing(attr))).collect()
}

pub(super) fn call(mut task: Task) -> Outputs {
    let plan = match task.op() {
        Op::Other if task.executor.session.program.function(task.operation.op_name()).is_none() => {
            return Err(unsupported("no kernel for this op"));
        }
        Op::Other => {
            let attrs = task.operation.attrs().iter().map(|attr| (attr.name().to_owned(), attr.value().clone()));
            let function = FuncRef { name: task.operation.op_name().to_owned(), attrs: attrs.collect() };
            task.plan(&function)?
        }
        _ => task.plan(functions(task.operation)?[0])?,
    };
    let arguments = std::mem::take(&mut task.inputs);
    task.invoke(&plan, arguments)
}

pub(super) fn branch(mut task: Task) -> Outputs {
    let branches = functions(task.operation)?;
    let taken =
        if task.op().is_if() { is_true(task.tensor(0)?)?.into() } else { branch_index(task.int(0)?, branches.len()) };
    task.executor.observer.branched(task.step.at, task.inputs[0].tensor()?, taken);
    let (plan, arguments) = (task.plan(branches[taken])?, task.inputs.split_off(1));
    task.invoke(&plan, arguments)
}

pub(super) fn while_loop(mut task: Task) -> Outputs {
    let parts = functions(task.operation)?;
    let (condition, body) = (task.plan(parts[0])?, task.plan(parts[1])?);
    let mut state = std::mem::take(&mut task.inputs);
    loop {
        let result = task.invoke(&condition, state.clone())?;
        require(result.len() == 1, "its condition does not return exactly one result")?;
        if !is_true(result[0].tensor()?)? {
            return Ok(state);
        }
        task.executor.count_iteration()?;
        state = task.invoke(&body, state)?;
    }
}

pub(super) fn to_bool(task: Task) -> Outputs {
    one(Tensor::scalar(Bool::from(is_true(task.tensor(0)?)?)))
}

/// A scalar is true unless it is zero or an empty string, and any other tensor unless it is empty.
fn is_true(tensor: &Tensor) -> Result<bool> {
    match (tensor.dtype(), tensor.strings(), tensor.bytes()) {
        _ if tensor.rank() > 0 => Ok(tensor.count() > 0),
        (_, Some(strings), _) => Ok(!strings[0].is_empty()),
        (dtype, ..) if dtype.is_float() => Ok(tensor.to_floats() != Some(vec![0.0])),
        (dtype, _, Some(bytes)) if dtype.is_integer() || dtype == DType::Bool => Ok(bytes.iter().any(|&it| it != 0)),
        _ => Err(raised("its condition is neither true nor false")),
    }
}

impl<'p> Task<'_, '_, 'p> {
    fn plan(&mut self, callee: &FuncRef) -> Result<Arc<Plan<'p>>> {
        let (program, name) = (self.executor.session.program, &callee.name);
        let position =
            program.function_position(name).ok_or_else(|| raised(format!("there is no function {name:?}")))?;
        let function = &program.functions()[position];
        let why_opaque = || {
            format!(
                "the function {name:?} is opaque, because {}",
                function.why_opaque().map(ToString::to_string).unwrap_or_default()
            )
        };
        let body = function.body().ok_or_else(|| unsupported(why_opaque()))?;
        let mut bindings = Bindings::new();
        for (attr, default) in function.signature().attrs() {
            let given = callee.attrs.iter().find(|(name, _)| name == attr).map(|(_, value)| value);
            let value = given.or(default).ok_or_else(|| missing(attr))?;
            if !value.is_bindable() {
                return Err(unsupported("it binds an attr to a function that has attrs of its own"));
            }
            bindings.push((attr.to_owned(), value.clone()));
        }
        let plans = self.executor.session.function_plans.entry(position).or_default();
        let is_same = |known: &Bindings| known.iter().zip(&bindings).all(|(a, b)| a.1.is_same(&b.1));
        if let Some((_, plan)) = plans.iter().find(|(known, _)| is_same(known)) {
            return Ok(plan.clone());
        }
        let plan =
            Arc::new(with_request_of(body, |request| Plan::new(&body.graph, Some(position), request, &bindings))?);
        plans.push((bindings, plan.clone()));
        Ok(plan)
    }

    fn invoke(&mut self, plan: &Plan<'p>, arguments: Vec<Datum>) -> Outputs {
        require(arguments.len() == plan.feeds.len(), "its function takes a different number of arguments")?;
        if self.executor.callers.len() == MAX_DEPTH {
            return Err(over_limit(format!("calls are nested {MAX_DEPTH} deep")));
        }
        self.executor.callers.push(self.step.node);
        let results = self.executor.execute(plan, arguments);
        self.executor.callers.pop();
        results
    }
}
