use std::collections::BTreeMap;

use grapline_ir::{FuncRef, Function, OUTPUT_SHAPES, Program};
use grapline_rewrite::{FunctionPatch, NewCall, PassContext, ProgramEditor, Site};

use super::may_run_on;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "preferred-function",
    summary: "Among functions with the same `api_implements`, calls those that prefer the `--device`, and removes the attr so that they can be inlined.",
    numerics: Numerics::Exact,
    action: Action::Program(run),
};

const INTERFACE: &str = "api_implements";
const DEVICE: &str = "api_preferred_device";
/// A forward function names its backward one, and the other way round.
const PARTNERS: [&str; 2] = ["backward_function_name", "forward_function_name"];
const SPECIAL_ATTRS: [&str; 4] = [INTERFACE, DEVICE, PARTNERS[0], PARTNERS[1]];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Inference,
    /// Returns the results of inference, and then what its backward function needs.
    Forward,
    Backward,
}

fn run(editor: &mut ProgramEditor, context: &mut PassContext, rule: &Rule) {
    let Some(device) = context.device().map(str::to_owned) else { return };
    let (calls, program) = (editor.calls(), &**editor);
    let mut interfaces = BTreeMap::<_, (Vec<usize>, Vec<(Site, usize)>)>::new();
    for (position, function) in program.functions().iter().enumerate() {
        text(function, INTERFACE).into_iter().for_each(|name| interfaces.entry(name).or_default().0.push(position));
    }
    for site in Site::all(program, &calls) {
        let callee = site.graph(program)[site.node].func("f").and_then(|it| program.function_position(&it.name));
        if let Some((callee, name)) = callee.and_then(|it| Some((it, text(&program.functions()[it], INTERFACE)?))) {
            interfaces.entry(name).or_default().1.push((site, callee));
        }
    }
    let plans = interfaces.into_values().filter_map(|(functions, sites)| {
        let is_editable = |&it: &usize| program.functions()[it].body().is_some() && !calls.is_differentiated(it);
        // A use that stays as it is still leaves the choice to TensorFlow, which needs the attrs for that.
        let references: usize = functions.iter().map(|&function| calls.references(function)).sum();
        (references == sites.len() && !sites.is_empty() && functions.iter().all(is_editable)).then_some(())?;
        Some((Interface { program, functions: &functions, device: &device }.choose(&sites)?, functions))
    });
    for (calls, functions) in plans.collect::<Vec<_>>() {
        editor.apply(FunctionPatch::ReplaceCalls { calls, functions, removed_attrs: &SPECIAL_ATTRS });
        context.count(rule.name, 1);
    }
}

struct Interface<'a> {
    program: &'a Program,
    functions: &'a [usize],
    device: &'a str,
}

impl Interface<'_> {
    /// `None` unless every call can be changed, since a forward and a backward call only work as a pair.
    fn choose(&self, sites: &[(Site, usize)]) -> Option<Vec<NewCall>> {
        sites.iter().map(|&(site, callee)| self.choice(site, &self.program.functions()[callee], sites)).collect()
    }

    fn preferred(&self, wanted: Role) -> Option<&Function> {
        let prefers =
            |function: &&Function| text(function, DEVICE).is_some_and(|it| it.eq_ignore_ascii_case(self.device));
        self.functions.iter().map(|&it| &self.program.functions()[it]).filter(prefers).find(|it| role(it) == wanted)
    }

    /// How many results of a forward function are real outputs, not intermediates for the backward one.
    fn own_results(&self) -> Option<usize> {
        Some(self.preferred(Role::Inference)?.signature().definition().output_arg.len())
    }

    fn choice(&self, site: Site, callee: &Function, sites: &[(Site, usize)]) -> Option<NewCall> {
        let (graph, chosen) = (site.graph(self.program), self.preferred(role(callee))?);
        let (call, ([arguments, results], [old_arguments, old_results])) =
            (&graph[site.node], (types(chosen)?, types(callee)?));
        (may_run_on(call, self.device) && call.matches_signature() && !call.is_fed()).then_some(())?;
        let mut inputs = call.inputs().to_vec();
        let mut passed = old_arguments;
        let mut common_results = old_results.len().max(results.len());
        if chosen.name() != callee.name() && role(callee) == Role::Forward {
            common_results = self.own_results()?;
            let is_backward = |node| {
                let consumer = Site { node, ..site };
                sites
                    .iter()
                    .any(|&(it, callee)| it == consumer && role(&self.program.functions()[callee]) == Role::Backward)
            };
            let mut inner_uses = call.uses().iter().filter(|&&used| graph.value_read_by(used).port() >= common_results);
            (inner_uses.all(|used| is_backward(used.node)) && !site.is_fetched(self.program)).then_some(())?;
        } else if chosen.name() != callee.name() && role(callee) == Role::Backward {
            // Its last inputs are the intermediate results of the forward call, in their order.
            let (own, forward) = (self.own_results()?, inputs.last()?.node);
            let forward_site = Site { node: forward, ..site };
            sites.iter().find(|&&(it, callee)| {
                it == forward_site && role(&self.program.functions()[callee]) == Role::Forward
            })?;
            let intermediates = |count| (own..count).map(|port| forward.output(port)).collect::<Vec<_>>();
            let [_, forward_results] = types(self.preferred(Role::Forward)?)?;
            inputs = inputs.strip_suffix(&intermediates(graph[forward].output_count()?)[..])?.to_vec();
            inputs.iter().all(|input| input.node != forward || input.port() < own).then_some(())?;
            passed = [passed.get(..inputs.len())?, forward_results.get(own..)?].concat();
            inputs.extend(intermediates(forward_results.len()));
        }
        (passed == arguments && results.get(..common_results)? == old_results.get(..common_results)?).then_some(())?;
        let mut operation = call.operation().clone();
        let is_stale =
            |name| [OUTPUT_SHAPES, "_read_only_resource_inputs"].contains(&name) && chosen.name() != callee.name();
        let stale: Vec<_> =
            call.attrs().iter().map(|it| it.name()).filter(|&it| is_stale(it) || SPECIAL_ATTRS.contains(&it)).collect();
        operation.retain_attrs(|attr| !stale.contains(&attr.name()));
        let function = FuncRef { name: chosen.name().to_owned(), attrs: Vec::new() };
        let op = if chosen.signature().definition().is_stateful { Op::StatefulPartitionedCall } else { call.op() };
        let operation = operation.with_op(op).with("f", function).with("Tin", arguments).with("Tout", results);
        Some(NewCall { site, operation, inputs })
    }
}

fn role(function: &Function) -> Role {
    match PARTNERS.map(|name| function.attr(name).is_some()) {
        [true, _] => Role::Forward,
        [_, true] => Role::Backward,
        _ => Role::Inference,
    }
}

/// The dtypes of the arguments, and of the results.
fn types(function: &Function) -> Option<[Vec<DType>; 2]> {
    let definition = Some(function.signature().definition()).filter(|_| !function.is_generic())?;
    let [arguments, results] = [&definition.input_arg, &definition.output_arg]
        .map(|args| args.iter().map(|it| DType::from_number(it.r#type)).collect::<Option<_>>());
    Some([arguments?, results?])
}

fn text<'f>(function: &'f Function, attr: &str) -> Option<&'f str> {
    let AttrValue::String(text) = function.attr(attr)? else { return None };
    str::from_utf8(text).ok()
}
