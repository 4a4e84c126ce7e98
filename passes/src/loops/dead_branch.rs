use grapline_ir::FrameId;
use grapline_rewrite::{Deadness, Dependencies, Dependency, Rewiring};

use super::{at_each, search_budget};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "dead-branch",
    summary: "Removes a TF1 branch that is dead because its predicate is known, or is decided by an outer Switch, with its Switch and Merge nodes.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

fn run(graph: &mut Editor, rule: &Rule) {
    let Some(deadness) = Deadness::of(graph) else { return };
    let mut work = search_budget(graph);
    at_each(graph, rule, &[Op::Merge, Op::RefMerge], |graph, id| cut_dead_inputs(graph, &deadness, id, &mut work));
    // These renumber outputs, which `deadness` does not follow, so they come last.
    at_each(graph, rule, &[Op::Switch, Op::RefSwitch], |graph, id| resolve_switch(graph, &deadness, id));
}

/// Removes the dead inputs of a `Merge`, which becomes an `Identity` if it can. `work` is how many more nodes may be
/// searched for effects.
fn cut_dead_inputs(graph: &Editor, deadness: &Deadness, merge: NodeId, work: &mut usize) -> Result<Patch, Miss> {
    let node = &graph[merge];
    check_plain_merge(graph, deadness, merge)?;
    let is_dead = |&input: &Value| deadness.is_dead_output(input);
    let first = node.inputs().iter().position(|input| !is_dead(input)).or_miss("it is dead itself")?;
    let inputs: SmallVec<[Value; 2]> = node.inputs().iter().copied().filter(|it| !is_dead(it)).collect();
    let only = (inputs.len() == 1).then_some(inputs[0]);
    let dtype = graph.dtype(merge.into())?;
    // A fetched `value_index` must not change, so a free dummy input, which is dead, replaces each one that is removed.
    let needs_dummy_inputs = node.is_preserved() && only.is_some() && first > 0;
    if needs_dummy_inputs {
        ensure(node.op() == Op::Merge && graph.frame(merge) == FrameId::ROOT, "its value_index may be fetched")?;
    } else if only.is_none() && (node.is_preserved() || graph.uses_of(merge.output(1)).next().is_some()) {
        ensure(node.inputs().starts_with(&inputs), "its value_index would change")?;
    }
    let is_dummy_input = |input: &Value| needs_dummy_inputs && is_dummy_input(graph, *input, inputs[0]);
    let cut = node.inputs().iter().filter(|it| is_dead(it) && !is_dummy_input(it)).map(|&it| graph.dependency_on(it));
    let cut: Vec<_> = cut.chain(node.controls().filter(|&it| deadness.is_dead(it)).map(Dependency::Node)).collect();
    let is_cut = !cut.is_empty();
    let mut deps = upstream_effects(graph, deadness, merge, cut, work)?;
    deps.extend(node.controls().filter(|&source| !deadness.is_dead(source)).map(Dependency::Node));
    // Unlike a `Merge`, an `Identity` is dead when a control input is.
    let is_implied = |input| deps.iter().all(|&dep| deadness.when_output(input).implies(&deadness.when(dep)));
    let becomes_identity = !node.is_preserved() && only.is_some_and(is_implied);
    ensure(is_cut || becomes_identity, "no input is known to be dead")?;

    let mut rewiring = Rewiring::default();
    let controls = rewiring.control_sources(&deps, merge);
    let mut inputs = Vec::from_iter(inputs.into_iter().map(Operand::from));
    if needs_dummy_inputs {
        let dummy = add_dead_input(graph, &mut rewiring, merge, dtype, inputs[0]);
        inputs.splice(..0, vec![dummy; first]);
    } else if only.is_some() && graph.uses_of(merge.output(1)).next().is_some() {
        let (name, index) = (format!("{}/value_index", node.name()), Tensor::scalar(first as i32));
        let index = rewiring.add(merge, name, Operation::of_constant(index), &[], &[merge.into()]);
        rewiring.redirect_consumers(merge, &[None, Some(index)]);
    }
    let operation = match becomes_identity {
        true => Operation::new(identity_for(node.op())),
        false => Operation::new(node.op()).with("N", inputs.len() as i64),
    };
    rewiring.replace(merge, operation.with("T", dtype), &inputs, &controls);
    Ok(rewiring.into())
}

fn check_plain_merge(graph: &Editor, deadness: &Deadness, merge: NodeId) -> Result<(), Miss> {
    let node = &graph[merge];
    deadness.check_frame(graph, merge)?;
    ensure(!node.is_fed() && node.matches_signature(), "it may be fed, or does not fit its op's signature")?;
    let is_entered = node.inputs().len() > 1 && node.inputs().iter().any(|input| graph[input.node].op().is_enter());
    ensure(!is_entered, "it belongs to a loop")
}

fn add_dead_input(graph: &Editor, rewiring: &mut Rewiring, merge: NodeId, dtype: DType, live: Operand) -> Operand {
    let (name, never) = (graph[merge].name(), Operation::of_constant(Tensor::scalar(Bool::from(false))));
    let never = rewiring.add(merge, format!("{name}/never"), never, &[], &[]);
    let switch = Operation::new(Op::Switch).with("T", dtype);
    rewiring.add(merge, format!("{name}/dead"), switch, &[live, never], &[]).at_port(1)
}

/// Whether a dead input is as cheap as one from [`add_dead_input`], which other rules may have rewritten since.
fn is_dummy_input(graph: &Editor, dead: Value, live: Value) -> bool {
    let is_free = |&input: &Value| input == live || graph[input.node].constant().is_some();
    graph[dead.node].op() == Op::Switch && graph[dead.node].inputs().iter().all(is_free)
}

/// The live nodes upstream of `cut` that the `Merge` must depend on, so that each check and write still runs.
fn upstream_effects(
    graph: &Editor,
    deadness: &Deadness,
    merge: NodeId,
    mut cut: Vec<Dependency>,
    work: &mut usize,
) -> Result<Dependencies, Miss> {
    let (mut found, mut seen) = (Dependencies::new(), FxHashSet::default());
    while let Some(dep) = cut.pop() {
        let (id, node) = (dep.node(), &graph[dep.node()]);
        let dep = if node.is_fed() { dep } else { Dependency::Node(id) };
        if deadness.effect_before(id) < Effect::Checks || !seen.insert(dep) {
            continue;
        }
        *work = work.checked_sub(1).or_miss("too many nodes are upstream of its dead inputs")?;
        let is_passed = deadness.is_dead(id) || node.op().is_switch() || graph.frame(id) != graph.frame(merge);
        if is_passed && !node.is_fed() {
            ensure(deadness.effect_at(graph, id) < Effect::Checks, "a dead input has a side effect in another frame")?;
            cut.extend(graph.dependencies_of(id));
        } else {
            let is_each_iteration = !node.op().is_next_iteration() && node.flag("is_constant") != Some(false);
            ensure(is_each_iteration && graph.frame(id) == graph.frame(merge), "a dead input needs another frame")?;
            found.push(dep);
        }
    }
    Ok(found)
}

/// Turns a `Switch` into an `Identity` if one output is dead and unused.
fn resolve_switch(graph: &Editor, deadness: &Deadness, switch: NodeId) -> Result<Patch, Miss> {
    let [data, _] = graph.operands(switch)?;
    ensure(!graph[switch].is_preserved(), "it is fetched, fed or kept")?;
    let is_dead = [0, 1].map(|port| deadness.is_dead_output(switch.output(port)));
    ensure(is_dead[0] != is_dead[1], "its predicate is not known")?;
    ensure(graph.uses_of(switch.output(is_dead[1].into())).next().is_none(), "its dead output is still needed")?;
    let (dtype, deps) =
        (graph.dtype(switch.into())?, graph.lost_dependencies(switch, &[data], &graph.removed_with(switch, &[])));
    let (mut rewiring, identity) = (Rewiring::default(), Operation::new(identity_for(graph[switch].op())));
    let controls = rewiring.control_sources(&deps, switch);
    rewiring.redirect_consumers(switch, &[None, Some(switch.into())]);
    rewiring.replace(switch, identity.with("T", dtype), &[data.into()], &controls);
    Ok(rewiring.into())
}

fn identity_for(op: Op) -> Op {
    if matches!(op, Op::RefSwitch | Op::RefMerge) { Op::RefIdentity } else { Op::Identity }
}
