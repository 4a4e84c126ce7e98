//! Function calls and functional control flow. A callee is inferred again for each distinct list of argument facts.

use grapline_ir::{AttrValue, FuncRef, Graph, Op, Operation};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Inference, Scope,
    loops::{MAX_ROUNDS, join_with_later_iteration},
};
use crate::{Dim, Fact, algebra::Epoch, table::Outputs};

const MAX_DEPTH: usize = 24;
/// Each body is also inferred on its own, so nested functions cost this many times their total size.
const MAX_DEPTH_FROM_BODY: usize = 4;
/// The budget of visits to nodes in callees: a base amount, plus an amount for each node that is reached.
const BASE_BUDGET: usize = 50_000;
const BUDGET_PER_NODE: usize = 32;

#[derive(Default)]
pub(super) struct Calls {
    budget: usize,
    max_depth: usize,
    /// The functions that have already added to the budget; `None` if it may not grow.
    counted: Option<FxHashSet<usize>>,
    /// The indices of the functions that are being inferred.
    active: Vec<usize>,
    finished: FxHashMap<(usize, Vec<Fact>), Finished>,
}

struct Finished {
    bindings: Vec<(String, AttrValue)>,
    started: Epoch,
    results: Outputs,
}

impl Calls {
    pub fn is_inside_one(&self) -> bool {
        !self.active.is_empty()
    }
}

/// How a node runs functions.
pub(super) enum Call<'a> {
    /// The op is the function's name.
    Direct,
    /// One of the functions runs, on the inputs after the first `skipped`.
    OneOf {
        functions: Vec<&'a FuncRef>,
        skipped: usize,
    },
    While {
        condition: &'a FuncRef,
        body: &'a FuncRef,
    },
}

impl<'a> Call<'a> {
    pub fn of(operation: &'a Operation) -> Option<Self> {
        let function = |name| operation.func(name);
        Some(match operation.op() {
            Op::Other => Self::Direct,
            op if op.is_partitioned_call() => Self::OneOf { functions: vec![function("f")?], skipped: 0 },
            op if op.is_if() => {
                Self::OneOf { functions: vec![function("then_branch")?, function("else_branch")?], skipped: 1 }
            }
            op if op.is_case() => Self::OneOf { functions: operation.funcs("branches")?.iter().collect(), skipped: 1 },
            op if op.is_while() => Self::While { condition: function("cond")?, body: function("body")? },
            _ => return None,
        })
    }
}

impl Inference<'_> {
    pub fn allow_one_call(&mut self, graph: &Graph) {
        let is_body = self.library.edited_function().is_some() || graph.may_have(Op::is_arg_or_retval);
        (self.calls.budget, self.calls.max_depth) =
            (BASE_BUDGET, if is_body { MAX_DEPTH_FROM_BODY } else { MAX_DEPTH });
    }

    pub fn allow_calls_from(&mut self, graph: &Graph) {
        self.allow_one_call(graph);
        self.calls.budget += BUDGET_PER_NODE * graph.node_count();
        self.calls.counted = Some(FxHashSet::default());
    }

    /// `None` unless every function that may run was inferred.
    pub(super) fn call(&mut self, operation: &Operation, inputs: &[&Fact]) -> Option<Outputs> {
        (self.calls.budget > 0).then_some(())?;
        let inputs: Vec<Fact> = inputs.iter().map(|&fact| fact.clone()).collect();
        let outputs = match Call::of(operation)? {
            Call::Direct => self.function(operation.op_name(), |name| operation.explicit_attr(name), &inputs)?,
            Call::OneOf { functions, skipped } => {
                let mut results = functions.into_iter().map(|function| self.reference(function, &inputs[skipped..]));
                let first = results.next()??;
                results.try_fold(first, |a, b| Some(a.iter().zip(&b?).map(|(a, b)| a.join(b)).collect()))?
            }
            Call::While { condition, body } => self.while_loop(condition, body, inputs)?,
        };
        (operation.output_count() == Some(outputs.len())).then_some(outputs)
    }

    /// The facts that hold of a loop's variables before, between and after its iterations.
    fn while_loop(&mut self, condition: &FuncRef, body: &FuncRef, mut assumed: Vec<Fact>) -> Option<Outputs> {
        let started = self.symbols.now();
        for _ in 0..MAX_ROUNDS {
            let mut state = assumed.clone();
            state.iter_mut().for_each(|fact| fact.complete(self.symbols));
            let results = self.reference(body, &state).filter(|results| results.len() == state.len())?;
            let is_invariant = |dim| self.symbols.predates(dim, started);
            let widened = assumed.iter().zip(&results).map(|(a, b)| join_with_later_iteration(a, b, is_invariant));
            let widened: Vec<_> = widened.collect();
            if widened == assumed {
                // The condition may assign to variables, so it is visited too.
                self.reference(condition, &state)?;
                return Some(state.into());
            }
            assumed = widened;
        }
        None
    }

    fn reference(&mut self, function: &FuncRef, arguments: &[Fact]) -> Option<Outputs> {
        let given = |wanted: &str| function.attrs.iter().find(|(name, _)| name == wanted).map(|(_, value)| value);
        self.function(&function.name, given, arguments)
    }

    fn function<'v>(
        &mut self,
        name: &str,
        given: impl Fn(&str) -> Option<&'v AttrValue>,
        arguments: &[Fact],
    ) -> Option<Outputs> {
        let position = self.library.function_position(name)?;
        let function = &self.library.functions()[position];
        let body = function.body().filter(|body| body.args.len() == arguments.len())?;
        // TensorFlow may run any other function that implements the same interface in its place.
        function.attr("api_implements").is_none().then_some(())?;
        let bindings = function.signature().attrs().filter_map(|(name, default)| {
            Some((name.to_owned(), given(name).or(default).filter(|value| value.is_bindable())?.clone()))
        });
        let (bindings, key): (Vec<_>, _) = (bindings.collect(), (position, arguments.to_vec()));
        if let Some(finished) = self.calls.finished.get(&key).filter(|finished| finished.bindings == bindings) {
            // Symbols created inside the cached call are unrelated to this call, so they are replaced.
            let mut renamed = FxHashMap::<Dim, Dim>::default();
            let mut rename = |dim, _| match self.symbols.predates(dim, finished.started) {
                true => dim,
                false => *renamed.entry(dim).or_insert_with(|| self.symbols.fresh(self.symbols.bounds(dim))),
            };
            return Some(finished.results.iter().map(|fact| fact.map(&mut rename)).collect());
        }
        (self.calls.active.len() < self.calls.max_depth && !self.calls.active.contains(&position)).then_some(())?;
        if self.calls.counted.as_mut().is_some_and(|counted| counted.insert(position)) {
            self.calls.budget += BUDGET_PER_NODE * body.graph.node_count();
        }
        self.calls.budget = self.calls.budget.checked_sub(body.graph.node_count() + 1)?;

        let started = self.symbols.now();
        self.calls.active.push(position);
        let table = self.graph(&Scope { graph: &body.graph, arguments, bindings: &bindings });
        self.calls.active.pop();
        let result = |&id| body.graph[id].inputs().first().map_or_else(Fact::unknown, |&input| table.of(input).clone());
        let results: Outputs = body.results.iter().map(result).collect();
        self.calls.finished.insert(key, Finished { bindings, started, results: results.clone() });
        Some(results)
    }
}
