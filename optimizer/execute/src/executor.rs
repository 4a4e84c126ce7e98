//! Executes a plan. Kernels are multithreaded, but steps run one at a time, so the order is deterministic.

use grapline_ir::{Node, Op, Operation, Tensor};

use crate::{
    Observer, Session, Work,
    datum::Datum,
    error::{Result, over_limit, raised, unsupported},
    ops::{self, Task},
    plan::{Loop, NodeStep, Plan, Read, Step},
};

/// The minimum work charged per step, so that the work limit also ends an endless run of small steps.
const STEP_WORK: u64 = 1 << 10;

type Slots = [Option<Datum>];

/// One run.
pub(crate) struct Executor<'r, 'p> {
    pub session: &'r mut Session<'p>,
    /// The call stack, outermost first.
    pub callers: Vec<&'p Node>,
    pub observer: &'r mut dyn Observer,
    work_left: u64,
    work_saved: u64,
    iterations: u64,
}

impl<'r, 'p> Executor<'r, 'p> {
    pub fn new(session: &'r mut Session<'p>, observer: &'r mut dyn Observer) -> Self {
        Self {
            work_left: session.limits.max_work,
            session,
            callers: Vec::new(),
            observer,
            work_saved: 0,
            iterations: 0,
        }
    }

    pub fn work(&self) -> Work {
        Work { done: self.session.limits.max_work - self.work_left, saved: self.work_saved }
    }

    pub fn execute(&mut self, plan: &Plan<'p>, feeds: Vec<Datum>) -> Result<Vec<Datum>> {
        let mut slots = vec![None; plan.slot_count];
        plan.feeds.iter().zip(feeds).for_each(|(&slot, feed)| slots[slot] = Some(feed));
        let mut next = 0;
        while let Some(step) = plan.steps.get(next) {
            next += 1;
            match step {
                Step::Node(step) => self.step(step, &mut slots).map_err(|error| error.at(step.node).in_step(next))?,
                Step::LoopEnd(end) => next = self.repeat(end, &mut slots)?.unwrap_or(next),
            }
        }
        let result = |&(from, node): &(Read, &Node)| {
            let datum = read(&mut slots, from).ok_or_else(|| raised("it has no value, since its branch was not taken"));
            datum.and_then(|datum| self.dereferenced(datum)).map_err(|error| error.at(node))
        };
        plan.results.iter().map(result).collect()
    }

    /// The step to jump back to, if the loop continues.
    fn repeat(&mut self, end: &Loop, slots: &mut Slots) -> Result<Option<usize>> {
        let Some((_, node)) = end.back_edges.iter().find(|(slot, _)| slots[*slot].is_some()) else {
            end.invariant.iter().for_each(|&slot| slots[slot] = None);
            return Ok(None);
        };
        self.count_iteration().map_err(|error| error.at(node))?;
        Ok(Some(end.first_step))
    }

    fn step(&mut self, step: &NodeStep<'p>, slots: &mut Slots) -> Result<()> {
        self.charge(STEP_WORK)?;
        let op = step.operation.op();
        let mut inputs = Vec::with_capacity(step.inputs.len());
        let mut first_alive = None;
        for (index, &from) in step.inputs.iter().enumerate() {
            if let Some(datum) = read(slots, from) {
                first_alive.get_or_insert(index);
                inputs.push((index, datum));
            }
        }
        let dead_controls = step.controls.iter().filter(|&&from| read(slots, from).is_none()).count();
        let is_alive = match op {
            Op::ControlTrigger => true,
            _ if op.is_merge() => first_alive.is_some(),
            _ => dead_controls == 0 && inputs.len() == step.inputs.len(),
        };
        if !is_alive {
            return Ok(());
        }
        let deref_if_needed = |(index, datum)| match datum {
            Datum::Ref(_) if step.operation.input_arg(index).is_some_and(|(arg, _)| arg.is_ref) => Ok(datum),
            _ => self.dereferenced(datum),
        };
        let mut inputs = inputs.into_iter().map(deref_if_needed).collect::<Result<Vec<_>>>()?;
        let mut outputs = if op.is_merge() {
            let index = Tensor::scalar(first_alive.unwrap_or(0) as i32);
            vec![Some(inputs.swap_remove(0)), Some(index.into())]
        } else if op.is_switch() {
            let selector = inputs.get(1).and_then(|input| input.tensor().ok()).cloned();
            let outputs = ops::switch(Task::new(self, step, inputs)?)?;
            if let Some((selector, branch)) = selector.zip(outputs.iter().position(Option::is_some)) {
                self.observer.branched(step.at, &selector, branch);
            }
            outputs
        } else {
            self.compute(step, inputs)?.into_iter().map(Some).collect()
        };
        if self.callers.is_empty() {
            for (port, output) in outputs.iter().enumerate() {
                if let Some(Datum::Tensor(tensor)) = output {
                    self.observer.produced(step.at.node.output(port), tensor);
                }
            }
        }
        for &(port, slot) in &step.outputs {
            slots[slot] = outputs.get_mut(port).ok_or_else(|| raised(format!("it has no output {port}")))?.take();
        }
        if let Some(slot) = step.done {
            slots[slot] = Some(Datum::Token);
        }
        Ok(())
    }

    fn compute(&mut self, step: &NodeStep<'p>, inputs: Vec<Datum>) -> Result<Vec<Datum>> {
        if step.node.is_absent() {
            return Err(raised("an input names it, but the graph does not have it"));
        }
        if let Some(handler) = ops::handler(step.operation.op()).or_else(|| ops::variant_handler(&step.operation)) {
            return handler(Task::new(self, step, inputs)?);
        }
        let mut inputs = inputs.iter().map(|input| input.tensor().cloned()).collect::<Result<Vec<_>>>()?;
        self.observer.before_kernel(&step.operation, &mut inputs);
        let mut outputs = self.evaluate(&step.operation, &inputs).map_err(|error| error.with_inputs(&inputs))?;
        self.observer.after_kernel(step.at, &step.operation, &inputs, &mut outputs);
        Ok(outputs.into_iter().map(Datum::from).collect())
    }

    /// Runs a stateless op as a part of a stateful one.
    pub fn kernel(&mut self, operation: &Operation, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let mut inputs = inputs.to_vec();
        self.observer.before_kernel(operation, &mut inputs);
        self.evaluate(operation, &inputs)
    }

    fn evaluate(&mut self, operation: &Operation, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        if !grapline_eval::can_run(operation.op()) {
            return Err(unsupported("no kernel for this op"));
        }
        let cache = self.session.cache;
        let cache = || cache.and_then(|cache| cache.lock().ok());
        if let Some((outputs, work)) = cache().and_then(|mut cache| cache.get(operation, inputs)) {
            self.work_saved += work;
            // Its inputs were compared, and its outputs are likely to be.
            return self.charge(outputs.iter().map(Tensor::count).sum::<usize>() as u64 / 16).map(|()| outputs);
        }
        let mut left = grapline_eval::Limits { max_bytes: self.session.limits.max_bytes, max_work: self.work_left };
        let outputs = grapline_eval::run(operation, inputs, &mut left);
        let work = std::mem::replace(&mut self.work_left, left.max_work) - left.max_work;
        let outputs = outputs?;
        cache().into_iter().for_each(|mut cache| cache.insert(operation, inputs, &outputs, work));
        Ok(outputs)
    }

    pub fn charge(&mut self, work: u64) -> Result<()> {
        let left = self.work_left.checked_sub(work);
        self.work_left = left.ok_or_else(|| over_limit("the run has exceeded its work limit"))?;
        Ok(())
    }

    pub fn count_iteration(&mut self) -> Result<()> {
        let max = self.session.limits.max_iterations;
        self.iterations += 1;
        if self.iterations > max {
            return Err(over_limit(format!("loops have run {max} iterations, so this one may never end")));
        }
        Ok(())
    }

    fn dereferenced(&self, datum: Datum) -> Result<Datum> {
        match datum {
            Datum::Ref(variable) => Ok(self.session.state.variables.value(variable)?.clone().into()),
            _ => Ok(datum),
        }
    }
}

fn read(slots: &mut Slots, from: Read) -> Option<Datum> {
    if from.is_last { slots[from.slot].take() } else { slots[from.slot].clone() }
}
