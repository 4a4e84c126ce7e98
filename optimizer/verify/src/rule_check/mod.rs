//! Tests the rules of rule files on graphs that are built from their patterns.

mod compare;
mod counterexample;
mod feeds;

use std::collections::BTreeSet;

use grapline_ir::{DType, Op, Program, Tensor};
use grapline_rules::{Instance, Instances, Linked, Rules};
use rayon::prelude::*;

use self::{counterexample::Counterexample, feeds::Style};
use crate::{
    RunError, RunOptions,
    run::{Engine, RunFailure, Step, numbers::Random, protocol::Settings},
    vendor_ops::has_kernels,
};

/// For each case. A session in TensorFlow costs far more than one in the built-in engine.
const GRAPHS: usize = 200;
const GRAPHS_IN_TENSORFLOW: usize = 60;
const MAX_TRIES: usize = 30_000;
const MAX_ELEMENTS: usize = 1 << 23;

/// What the check found for one rule.
#[derive(Debug, Clone, Default)]
pub struct RuleCheck {
    pub rule: &'static str,
    pub graphs: usize,
    /// The dtypes of which every value was tried as the one input.
    pub exhausted: BTreeSet<DType>,
    /// The vendors' ops that were taken to compute the pattern.
    pub assumed: BTreeSet<&'static str>,
    pub counterexample: Option<String>,
    /// Why a case could not be tested.
    pub obstacle: Option<String>,
}

/// One for each rule, in order.
pub fn check_rules(rules: &'static Rules, options: &RunOptions) -> Result<Vec<RuleCheck>, RunError> {
    let engine =
        Engine::start(options, Settings::NoRewrites)?.map_err(|stop| RunError::Unrunnable(stop.to_string()))?;
    let check = |rule: &'static Linked, engine: &Engine| {
        let mut check = RuleCheck { rule: rule.name(), ..RuleCheck::default() };
        for case in 0..rule.case_count() {
            let mut tester = Tester {
                rules,
                engine,
                options,
                check: &mut check,
                random: Random::new(options.seed, rule.name()),
                results: (0, 0.0),
            };
            let (found, place) =
                (tester.case(Instances::new(rule, case, options.seed)), format!("case {}: ", case + 1));
            let place = if rule.case_count() > 1 { &place } else { "" };
            match found {
                Ok(None) => {}
                Ok(Some(found)) => {
                    return RuleCheck { counterexample: Some(format!("{place}{}", found.text)), ..check };
                }
                Err(obstacle) => _ = check.obstacle.get_or_insert(format!("{place}{obstacle}")),
            }
        }
        check
    };
    Ok(match engine.is_tensorflow() {
        true => rules.linked().iter().map(|rule| check(rule, &engine)).collect(),
        false => rules.linked().par_iter().map(|rule| check(rule, &Engine::built_in())).collect(),
    })
}

struct Tester<'a> {
    rules: &'static Rules,
    engine: &'a Engine,
    options: &'a RunOptions,
    check: &'a mut RuleCheck,
    random: Random,
    /// The number of runs of the pattern, and their largest result.
    results: (usize, f64),
}

impl Tester<'_> {
    /// The smallest counterexample. An error if no graph could be tested.
    fn case(&mut self, mut instances: Instances) -> Result<Option<Counterexample>, String> {
        let wanted = if self.engine.is_tensorflow() { GRAPHS_IN_TENSORFLOW } else { GRAPHS };
        let (mut drawn, mut tested, mut elements, mut obstacle) = (0, 0, 0, None);
        let (mut exhausted, mut found) = (BTreeSet::new(), Vec::new());
        for _ in 0..MAX_TRIES {
            let Some(instance) = instances.draw() else { continue };
            let mut outcomes =
                vec![self.instance(
                    &instance,
                    &[Style::Ordinary, Style::Ordinary, Style::Edges, Style::Edges, Style::Edges],
                )];
            if let Some((dtype, count)) = feeds::small_domain(&instance)
                && let Some(wide) = instances
                    .with_length(&instance, count)
                    .filter(|_| !exhausted.contains(&(dtype, ops_of(&instance.before))))
            {
                exhausted.insert((dtype, ops_of(&instance.before)));
                outcomes
                    .push(self.instance(&wide, &[Style::Every]).inspect(|_| _ = self.check.exhausted.insert(dtype)));
            }
            tested += usize::from(outcomes[0].is_ok());
            for outcome in outcomes {
                match outcome {
                    Ok(counterexample) => found.extend(counterexample),
                    Err(stop) => obstacle = obstacle.or(Some(stop)),
                }
            }
            (drawn, elements) =
                (drawn + 1, elements + instance.inputs.iter().map(|it| it.2.iter().product::<usize>()).sum::<usize>());
            if tested == wanted || drawn == 4 * wanted || elements > MAX_ELEMENTS {
                break;
            }
        }
        self.check.graphs += tested;
        match (found.into_iter().min_by_key(|it| it.size), obstacle, instances.last_reason) {
            (found, ..) if found.is_some() || tested > 0 => Ok(found),
            (_, Some(obstacle), _) => Err(obstacle),
            (.., Some(reason)) => Err(format!("it applies to no graph that was built from its pattern ({reason}); `example` gives shapes and values to try")),
            _ => Err("no graph that was built from its pattern runs in the built-in engine; `example` gives shapes and values to try".into()),
        }
    }

    /// The size of the terms that a result is computed from: 1, unless the inputs or all the results are smaller.
    fn scale(&mut self, inputs: &[Tensor], results: &[Tensor]) -> f64 {
        const TYPICAL_RUNS: usize = 50;
        let has_floats = inputs.iter().any(|input| input.dtype().is_float() && input.count() > 0);
        let (of_inputs, own) =
            (if has_floats { compare::largest_magnitude(inputs) } else { 1.0 }, compare::largest_magnitude(results));
        // Edge values would hide that the results are small.
        let largest = if of_inputs <= feeds::ORDINARY { self.results.1.max(own) } else { self.results.1 };
        self.results = (self.results.0 + 1, largest);
        if self.results.0 > TYPICAL_RUNS { of_inputs.min(largest).min(1.0) } else { 1.0 }
    }

    /// An error if the two sides could not be compared on any inputs.
    fn instance(&mut self, instance: &Instance, styles: &[Style]) -> Result<Option<Counterexample>, String> {
        let mut after = instance.after.clone();
        if !has_kernels(self.options) {
            self.check.assumed.extend(self.rules.restore_patterns(&mut after).into_iter().map(|(op, _)| op));
            if let Some((_, node)) = after.graph.nodes_of(|op| op == Op::Other).next() {
                return Err(format!(
                    "the pattern cannot be built from the operands of {}; give its kernel with --tensorflow and --plugin",
                    node.op_name()
                ));
            }
        }
        let mut outcome = Err("no input is valid for it".to_owned());
        let styles = styles.iter().filter(|style| style.suits(instance));
        for inputs in Vec::from_iter(styles.filter_map(|&style| feeds::draw(instance, style, &mut self.random))) {
            let want = match self.run(&instance.before, instance, &inputs) {
                Ok(want) => want,
                Err(stop) => {
                    outcome = outcome.map_err(|_| stop.to_string());
                    continue;
                }
            };
            let scale = self.scale(&inputs, &want);
            let difference = match self.run(&after, instance, &inputs) {
                Ok(got) => compare::difference(instance, scale, &want, &got),
                // A kernel that TensorFlow lacks would be missing in a deployed model too.
                Err(stop) if self.engine.is_tensorflow() || matches!(stop, RunFailure::Raised(_)) => {
                    Some(compare::Difference { at: None, text: format!("the replacement does not run: {stop}") })
                }
                Err(stop) => {
                    outcome = outcome.map_err(|_| stop.to_string());
                    continue;
                }
            };
            match difference {
                Some(difference) => return Ok(Some(Counterexample::new(instance, &inputs, &difference))),
                None => outcome = Ok(None),
            }
        }
        outcome
    }

    fn run(&self, program: &Program, instance: &Instance, inputs: &[Tensor]) -> Result<Vec<Tensor>, RunFailure> {
        let feeds = instance.inputs.iter().zip(inputs).map(|(&(id, ..), tensor)| (id.into(), tensor.clone())).collect();
        let startup = Default::default();
        let mut session = self.engine.open(program, &startup)?;
        Ok(session.run(&Step { feeds, targets: Vec::new() }, &instance.outputs, &[])?.outputs)
    }
}

fn ops_of(program: &Program) -> BTreeSet<&'static str> {
    program.graph.nodes().map(|(_, node)| node.op().name()).collect()
}
