//! Tells the structural faults that passes made from those that the model came with.

use std::cell::OnceCell;

use grapline_ir::{Fault, FaultKind, Program};
use rustc_hash::FxHashSet;

/// A fault's function, its kind, and either its node's name or what it says.
type Mark = (Option<String>, FaultKind, String);

#[derive(Default)]
pub(super) struct Verifier {
    /// Most models have no fault after the passes, so the input's are not looked for until one turns up.
    old: OnceCell<FxHashSet<Mark>>,
}

impl Verifier {
    /// Describes the first fault that the program did not have when it was read.
    pub fn check(&self, program: &Program) -> Result<(), String> {
        let old = || self.old.get_or_init(|| program.as_read().iter().flat_map(faults).flat_map(marks).collect());
        let mut new = faults(program).filter(|found| !marks(found.clone()).any(|mark| old().contains(&mark)));
        match new.next() {
            None => Ok(()),
            Some((None, fault)) => Err(fault.to_string()),
            Some((Some(function), fault)) => Err(format!("in function {function:?}, {fault}")),
        }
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
