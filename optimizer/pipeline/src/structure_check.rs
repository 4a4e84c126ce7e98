//! Distinguishes structural errors that passes introduced from those that the input already had.

use std::cell::OnceCell;

use grapline_ir::{Fault, FaultKind, Program};
use grapline_model::validate;
use rustc_hash::FxHashSet;

use crate::PipelineError;

/// Identifies a fault by its function, its kind, and either its node's name or its message.
type FaultKey = (Option<String>, FaultKind, String);

#[derive(Default)]
pub(super) struct StructureCheck {
    /// Most models have no fault after the passes, so the input's are not looked for until one turns up.
    old: OnceCell<Option<InputFaults>>,
}

impl StructureCheck {
    /// Describes the first fault that the program did not have when it was read.
    pub fn check(&self, program: &Program) -> Result<(), String> {
        let old = || {
            self.old.get_or_init(|| program.decode_original().ok().map(|program| InputFaults::of(&program))).as_ref()
        };
        let mut new = faults(program).filter(|found| !old().is_some_and(|old| old.has(found.clone())));
        match new.next() {
            None => Ok(()),
            Some((None, fault)) => Err(fault.to_string()),
            Some((Some(function), fault)) => Err(format!("in function {function:?}, {fault}")),
        }
    }
}

/// Rules assume valid types and arity, so they can spread such errors. If the input has one, a broken graph is blamed
/// on it.
pub(super) fn invalid_input(program: &Program) -> Option<PipelineError> {
    validate::first_error(&program.decode_original().ok()?).map(|fault| PipelineError::Damaged { fault })
}

/// The faults of the input.
struct InputFaults {
    keys: FxHashSet<FaultKey>,
    functions: FxHashSet<String>,
}

impl InputFaults {
    /// The key of all added functions. Each is a specialization of an existing one, and inherits its faults.
    const ADDED: &str = "";

    fn of(program: &Program) -> Self {
        let inherited = faults(program).filter_map(|(function, fault)| function.map(|_| (Some(Self::ADDED), fault)));
        let functions = program.functions().iter().map(|function| function.name().to_owned()).collect();
        Self { keys: faults(program).chain(inherited).flat_map(keys).collect(), functions }
    }

    fn has(&self, (function, fault): (Option<&str>, Fault)) -> bool {
        let function = function.map(|name| if self.functions.contains(name) { name } else { Self::ADDED });
        keys((function, fault)).any(|key| self.keys.contains(&key))
    }
}

fn faults(program: &Program) -> impl Iterator<Item = (Option<&str>, Fault)> {
    let bodies = program.functions().iter().filter_map(|f| Some((Some(f.name()), &f.body()?.graph)));
    let graphs = [(None, &program.graph)].into_iter().chain(bodies);
    graphs.flat_map(|(function, graph)| graph.faults().into_iter().map(move |fault| (function, fault)))
}

/// When a node is bypassed, its dangling reference moves to its consumer, and still counts as the same fault.
fn keys((function, fault): (Option<&str>, Fault)) -> impl Iterator<Item = FaultKey> {
    let Fault { node, kind, detail } = fault;
    let may_move = matches!(kind, FaultKind::AbsentInput | FaultKind::NoSuchOutput | FaultKind::Colocation);
    [node].into_iter().chain(may_move.then_some(detail)).map(move |text| (function.map(str::to_owned), kind, text))
}
