//! One entry point of two models, prepared for comparison.

use std::collections::BTreeSet;

use grapline_ir::{Op, Operation, Program, Tensor, Value};
use grapline_model::freeze::written_variables;
use grapline_rewrite::Numerics;
use rustc_hash::FxHashSet;

use crate::{
    OutputError, VerifyOptions,
    distance::Distance,
    interface::same_tensor,
    random_ops::{self, RandomOps},
    run::{Engine, Entry, Prepared, state::writes_state},
    tolerance::Tolerances,
};

/// In each array of two, index 0 is for the first model and index 1 for the second.
pub(super) struct Pair<'a> {
    pub sides: [Prepared<'a>; 2],
    /// The intermediate tensors that have the same name in both, in the order of the first graph.
    pub common: [Vec<Value>; 2],
    /// The variables that a call may write, as their names and the tensors that read them.
    pub variables: Vec<(String, [Value; 2])>,
    pub random_ops: RandomOps,
    /// A call may write a variable, a table or another resource.
    pub writes_state: bool,
    pub tolerances: Tolerances<'a>,
    pub options: &'a VerifyOptions,
    pub engine: &'a Engine,
}

impl<'a> Pair<'a> {
    pub fn new(entries: [Entry<'a>; 2], engine: &'a Engine, options: &'a VerifyOptions) -> Result<Self, String> {
        let original = entries[0].model;
        let [before, after] = entries.map(|entry| Prepared::new(entry, original, &options.run, &engine.restored));
        let (mut before, mut after) = (before?, after?);
        let theirs: FxHashSet<_> = after.inner_tensors().into_iter().collect();
        let paired = before.inner_tensors().into_iter().filter_map(|value| {
            let other = same_tensor(&before.entry, value, &after.entry).filter(|other| theirs.contains(other))?;
            (before.entry.graph().dtype_of(value) == after.entry.graph().dtype_of(other)).then_some((value, other))
        });
        let common = <(Vec<_>, Vec<_>)>::from_iter(paired).into();

        let written = |side: &Prepared| {
            let ids = written_variables(side.entry.model.program(), side.entry.roots());
            Vec::from_iter(ids.into_iter().map(|id| side.entry.graph()[id].name().to_owned()))
        };
        let names = BTreeSet::from_iter([written(&before), written(&after)].concat());
        let read = |name: String| {
            Some((name.clone(), [reader(&mut before.program, &name)?, reader(&mut after.program, &name)?]))
        };
        let variables = names.into_iter().filter_map(read).collect();

        let is_needed = [&before, &after].map(|side| {
            let first = side.startup.steps.iter().flat_map(|step| step.targets.iter().copied());
            side.program.graph.fan_in(first.chain(side.entry.roots()))
        });
        let programs = [&mut before.program, &mut after.program];
        let random_ops = random_ops::make_repeatable(programs, [&is_needed[0], &is_needed[1]], options.run.seed);
        let tolerances = Tolerances::of(original.program(), options);
        let writes_state = [&before, &after].iter().any(|it| writes_state(it.entry.model.program(), it.entry.roots()));
        Ok(Self { sides: [before, after], common, variables, random_ops, writes_state, tolerances, options, engine })
    }

    /// Whether a run may affect the next one.
    pub fn has_state(&self) -> bool {
        self.writes_state || !self.variables.is_empty() || self.random_ops.have_state
    }

    /// Whether a difference may be put down to rounding that the model magnifies.
    pub fn may_round(&self) -> bool {
        self.tolerances.is_default() && self.options.numerics != Numerics::Exact
    }

    pub fn error_of(&self, name: &str, value: Value, tensor: &Tensor, distance: &Distance) -> OutputError {
        let tolerance = self.tolerances.of_output(value, tensor.dtype());
        OutputError {
            name: name.to_owned(),
            signature: self.sides[0].entry.signature.map(str::to_owned),
            dtype: tensor.dtype().to_string(),
            absolute_error: distance.error,
            relative_error: distance.relative(),
            absolute_tolerance: tolerance.absolute,
            relative_tolerance: tolerance.relative,
            passed: tolerance.allows(distance),
        }
    }
}

/// A tensor with the value of the variable of this name.
fn reader(program: &mut Program, name: &str) -> Option<Value> {
    let graph = &mut program.graph;
    let id = graph.find(name)?;
    let operation = match graph[id].op() {
        Op::VarHandleOp => Operation::new(Op::ReadVariableOp).with("dtype", graph[id].dtype("dtype")?),
        Op::Variable | Op::VariableV2 => return Some(id.into()),
        _ => return None,
    };
    Some(graph.add(&format!("{name}/value"), operation, &[id.into()]).into())
}
