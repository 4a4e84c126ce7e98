//! Looks up a rule's ops, and checks its operands and attrs against their signatures.

use std::sync::Arc;

use grapline_ir::{AttrValue, CustomOp, CustomOps, NodeId, Op, Operation, Signature};
use grapline_proto::did_you_mean;
use grapline_rewrite::{Editor, Matcher, Miss, Numerics, Patch};
use grapline_rule_syntax::{AttrPattern, Callee, Case, Error, Expr, Level, Literal, Named, OpId, Place, Rule};
use grapline_support::{human::counted, versioned::hint};

use crate::{
    index::Index,
    matcher::{Attempt, Mode},
    operation::{as_pure, is_list},
    value::Val,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    BuiltIn,
    User,
}

/// A rule that is ready to run.
#[derive(Debug)]
pub struct Linked {
    pub(crate) rule: Rule,
    /// For each of the rule's ops, without attrs.
    pub(crate) ops: Vec<Operation>,
    pub(crate) origin: Origin,
    /// Of its cases.
    index: Index,
}

pub(crate) fn numerics_of(level: Level) -> Numerics {
    match level {
        Level::Exact => Numerics::Exact,
        Level::Safe => Numerics::Safe,
        Level::Fast => Numerics::Fast,
    }
}

impl Matcher for Linked {
    #[inline]
    fn may_match(&self, graph: &Editor, root: NodeId) -> bool {
        !self.index.find(graph, root).is_empty()
    }

    fn propose(&'static self, graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
        let mut attempt = Attempt::new(self, graph, root, Mode::Optimizing);
        let cases = if graph.is_explained(root) {
            (0..self.rule.cases.len() as u32).collect()
        } else {
            self.index.find(graph, root)
        };
        let patch = cases.into_iter().find_map(|at| attempt.case(&self.rule.cases[at as usize]));
        patch.ok_or_else(|| attempt.reason())
    }
}

impl Linked {
    pub(crate) fn new(rule: Rule, custom_ops: &CustomOps, origin: Origin) -> Self {
        let operation = |name: &String| match Op::from_name(name) {
            Some(op) => Operation::new(op),
            None => {
                // It takes the place of pure ops, so it has no effect either.
                let signature = custom_ops.get(name).map(|signature| as_pure(signature.definition().clone()));
                Operation::custom(Arc::new(CustomOp { name: name.clone(), signature }))
            }
        };
        let ops = Vec::from_iter(rule.ops.iter().map(operation));
        let index = Index::of(rule.cases.iter().zip(0..).map(|(case, at)| (at, &case.pattern, &ops[..])));
        Self { rule, ops, origin, index }
    }

    pub fn name(&self) -> &str {
        &self.rule.name
    }

    pub fn case_count(&self) -> usize {
        self.rule.cases.len()
    }

    /// The ops that a case adds, and that stock TensorFlow lacks.
    pub(crate) fn vendor_ops<'a>(&'a self, case: &'a Case) -> impl Iterator<Item = &'a Operation> {
        let ids = case.new_nodes().flat_map(|node| if let Callee::Ops(ids) = &node.callee { &ids[..] } else { &[] });
        ids.map(|&id| &self.ops[id]).filter(|operation| operation.op() == Op::Other)
    }

    /// Finds the faults that would keep the rule from ever applying.
    pub(crate) fn validate(&self, custom_ops: &CustomOps) -> Result<(), Error> {
        let near_ops = |name: &str| {
            let custom = custom_ops.iter().map(|signature| signature.definition().name.as_str());
            did_you_mean(name, Op::all().iter().map(|op| op.name()).chain(custom))
        };
        for case in &self.rule.cases {
            for node in case.nodes() {
                for (&id, &place) in node.ops.iter().zip(&node.places) {
                    let (name, Some(signature)) = (&self.rule.ops[id], self.ops[id].signature()) else {
                        let name = &self.rule.ops[id];
                        return place.error(format!("there is no op {name:?}{}", or_declare(near_ops(name))));
                    };
                    check_operand_count(name, signature, node.operands.len(), node.rest.is_some(), place)?;
                }
                for attr in &node.attrs {
                    let literal = if let AttrPattern::Is(literal) = &attr.value { Some(literal) } else { None };
                    self.check_attr(&node.ops, attr, literal)?;
                }
            }
            for node in case.new_nodes() {
                let Callee::Ops(ids) = &node.callee else { continue };
                let splats = node.operands.iter().filter(|operand| matches!(operand, Expr::Splat(_))).count();
                for (&id, &place) in ids.iter().zip(&node.places) {
                    let name = &self.rule.ops[id];
                    match self.ops[id].signature() {
                        Some(signature) => {
                            check_operand_count(name, signature, node.operands.len() - splats, splats > 0, place)?
                        }
                        None if near_ops(name).is_empty() => {}
                        None => return place.error(format!("there is no op {name:?}{}", or_declare(near_ops(name)))),
                    }
                }
                for attr in &node.attrs {
                    self.check_attr(
                        ids,
                        attr,
                        if let Expr::Literal(literal) = &attr.value { Some(literal) } else { None },
                    )?;
                }
            }
        }
        Ok(())
    }

    fn check_attr<T>(
        &self,
        ops: &[OpId],
        Named { name, place, .. }: &Named<T>,
        literal: Option<&Literal>,
    ) -> Result<(), Error> {
        for definition in ops.iter().filter_map(|&id| Some(self.ops[id].signature()?.definition())) {
            let (op, declared) = (&definition.name, definition.attr.iter().find(|attr| attr.name == *name));
            let Some(declared) = declared else {
                let names = definition.attr.iter().map(|attr| attr.name.as_str());
                let hint = if definition.attr.is_empty() { ", nor any other".to_owned() } else { hint(name, names) };
                match name.starts_with('_') {
                    true => continue,
                    false => return place.error(format!("{op} has no attr {name:?}{hint}")),
                }
            };
            let takes_list = declared.r#type.starts_with("list") || declared.r#type == "shape";
            let choices =
                Vec::from_iter(literal.into_iter().flat_map(|it| if takes_list { vec![it] } else { alternatives(it) }));
            if let Some(AttrValue::Strings(allowed)) = declared.allowed_values.clone().map(AttrValue::from) {
                let allowed = Vec::from_iter(allowed.iter().filter_map(|text| str::from_utf8(text).ok()));
                let mut texts =
                    choices.iter().filter_map(|it| if let Literal::Text(text) = it { Some(text) } else { None });
                if let Some(wrong) = texts.find(|text| !allowed.contains(&text.as_str())) {
                    return place.error(format!(
                        "the attr {name} of {op} cannot be {wrong:?}{}",
                        hint(wrong, allowed.iter().copied())
                    ));
                }
            }
            if let Some(wrong) =
                choices.into_iter().map(Val::from).find(|value| value.to_attr(Some(&declared.r#type)).is_err())
            {
                let example = if declared.r#type == "type" { ", such as float32" } else { "" };
                return place
                    .error(format!("the attr {name} of {op} takes a {}{example}, not {wrong}", declared.r#type));
            }
        }
        Ok(())
    }
}

fn alternatives(literal: &Literal) -> Vec<&Literal> {
    if let Literal::List(all) = literal { all.iter().flat_map(alternatives).collect() } else { vec![literal] }
}

fn or_declare(near_ops: String) -> String {
    let advice = "--op-defs or --plugin declares a custom op";
    if near_ops.is_empty() { format!("; {advice}") } else { format!("{near_ops} If not, {advice}") }
}

fn check_operand_count(
    op: &str,
    signature: &Signature,
    given: usize,
    may_have_more: bool,
    place: Place,
) -> Result<(), Error> {
    let args = &signature.definition().input_arg;
    let singles = args.iter().filter(|arg| !is_list(arg)).count();
    if (given >= singles || may_have_more) && (given <= singles || singles < args.len()) {
        return Ok(());
    }
    let names = Vec::from_iter(args.iter().map(|arg| format!("{}{}", if is_list(arg) { "*" } else { "" }, arg.name)));
    place.error(format!("{op}({}) cannot have {}", names.join(", "), counted(given as u64, "operand")))
}
