//! Tells the structural faults that passes made from those that the model came with.

use std::cell::OnceCell;

use grapline_ir::{Fault, FaultKind, Program};
use grapline_model::validate;
use rustc_hash::FxHashSet;

use crate::PipelineError;

/// A fault's function, its kind, and either its node's name or what it says.
type Mark = (Option<String>, FaultKind, String);

#[derive(Default)]
pub(super) struct StructureCheck {
    /// Most models have no fault after the passes, so the input's are not looked for until one turns up.
    old: OnceCell<Option<Old>>,
}

impl StructureCheck {
    /// Describes the first fault that the program did not have when it was read.
    pub fn check(&self, program: &Program) -> Result<(), String> {
        let old = || self.old.get_or_init(|| program.as_read().ok().map(|program| Old::of(&program))).as_ref();
        let mut new = faults(program).filter(|found| !old().is_some_and(|old| old.has(found.clone())));
        match new.next() {
            None => Ok(()),
            Some((None, fault)) => Err(fault.to_string()),
            Some((Some(function), fault)) => Err(format!("in function {function:?}, {fault}")),
        }
    }
}

/// Rules trust a node's types and arity, so they can spread a fault of those. Any graph that then breaks is put down
/// to the input.
pub(super) fn damage_in_input(program: &Program) -> Option<PipelineError> {
    validate::first_fault(&program.as_read().ok()?).map(|fault| PipelineError::Damaged { fault })
}

/// The faults of the input.
struct Old {
    marks: FxHashSet<Mark>,
    functions: FxHashSet<String>,
}

impl Old {
    /// Stands for every function that was added. Each is a variant of another, and has that one's faults.
    const ADDED: &str = "";

    fn of(program: &Program) -> Self {
        let inherited = faults(program).filter_map(|(function, fault)| function.map(|_| (Some(Self::ADDED), fault)));
        let functions = program.functions().iter().map(|function| function.name().to_owned()).collect();
        Self { marks: faults(program).chain(inherited).flat_map(marks).collect(), functions }
    }

    fn has(&self, (function, fault): (Option<&str>, Fault)) -> bool {
        let function = function.map(|name| if self.functions.contains(name) { name } else { Self::ADDED });
        marks((function, fault)).any(|mark| self.marks.contains(&mark))
    }
}

fn faults(program: &Program) -> impl Iterator<Item = (Option<&str>, Fault)> {
    let bodies = program.functions().iter().filter_map(|f| Some((Some(f.name()), &f.body()?.graph)));
    let graphs = [(None, &program.graph)].into_iter().chain(bodies);
    graphs.flat_map(|(function, graph)| graph.faults().into_iter().map(move |fault| (function, fault)))
}

/// A reference to something that never existed is the same fault when it passes to the reader of a bypassed node.
fn marks((function, fault): (Option<&str>, Fault)) -> impl Iterator<Item = Mark> {
    let Fault { node, kind, detail } = fault;
    let may_move = matches!(kind, FaultKind::AbsentInput | FaultKind::NoSuchOutput | FaultKind::Colocation);
    [node].into_iter().chain(may_move.then_some(detail)).map(move |text| (function.map(str::to_owned), kind, text))
}
