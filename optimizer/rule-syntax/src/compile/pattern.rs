//! Terms as patterns.

use std::collections::BTreeSet;

use super::{Compiler, is_variable_name, literal::literal};
use crate::{
    AttrPattern, Error, Literal, Named, NodePattern, Pattern, Place, ROOT, Rest, Slot,
    parse::{Call, Kind, Term, is_op_name},
};

impl<'a> Compiler<'a> {
    pub(super) fn root_pattern(&mut self, term: &'a Term) -> Result<Pattern, Error> {
        let pattern = self.pattern(term)?;
        if !is_node(&pattern) {
            return term.place.error("a pattern starts with an op, as in Relu(x)");
        }
        Ok(Pattern::Bind(ROOT, pattern.into()))
    }

    fn pattern(&mut self, term: &'a Term) -> Result<Pattern, Error> {
        let place = term.place;
        self.bounded(place, |compiler| match &term.kind {
            Kind::Name(name) if name == "_" => Ok(Pattern::Any),
            Kind::Name(name) => {
                let inner = match compiler.definition_of(name) {
                    Some((name, term)) => compiler.inside(name, place, |compiler| compiler.pattern(term))?,
                    None => Pattern::Any,
                };
                Ok(Pattern::Bind(compiler.bind(name, place)?, inner.into()))
            }
            Kind::Bind(name, inner) => Ok(Pattern::Bind(compiler.bind(name, place)?, compiler.pattern(inner)?.into())),
            Kind::Either(all) => {
                all.iter().map(|term| compiler.pattern(term)).collect::<Result<_, _>>().map(Pattern::Either)
            }
            Kind::Call(call) => compiler.call_pattern(call, place),
            Kind::Index(both) => match (compiler.pattern(&both[0])?, literal(&both[1])) {
                (Pattern::Node(node, 0), Some(Literal::Int(port @ 0..))) => Ok(Pattern::Node(node, port as usize)),
                _ => place.error("in a pattern, an index picks an output of an op, as in Split(0, x)[1]"),
            },
            _ => match literal(term) {
                Some(Literal::Int(number)) => Ok(Pattern::Number(number as f64)),
                Some(Literal::Float(number)) => Ok(Pattern::Number(number)),
                Some(Literal::Bool(truth)) => Ok(Pattern::Number(truth.into())),
                Some(list @ Literal::List(_)) => Ok(Pattern::List(list)),
                _ => place
                    .error("a pattern has only ops, names and numbers; write Mul(a, b) for a * b, and tests under if"),
            },
        })
    }

    fn bind(&mut self, name: &str, place: Place) -> Result<Slot, Error> {
        match name {
            _ if is_variable_name(name) => Ok(self.find(name).unwrap_or_else(|| self.declare(name, None))),
            _ if is_op_name(name) => {
                place.error(format!("write {name}(...) for an op, or a name in lower case for any tensor"))
            }
            _ => place.error(format!("{name:?} is taken; choose another name")),
        }
    }

    fn call_pattern(&mut self, call: &'a Call, place: Place) -> Result<Pattern, Error> {
        let is_bare = call.callees.len() == 1 && call.operands.is_empty() && call.attrs.is_empty();
        match call.callees[0].1.as_str() {
            "Const" if is_bare => return Ok(Pattern::Constant),
            "filled" if is_bare => return Ok(Pattern::Filled),
            name if !is_op_name(name) => {
                return place.error(format!("{name:?} is not an op, which starts with a capital"));
            }
            _ => {}
        }
        if let (Some(Some((place, _))), None) = (&call.other_attrs, &self.reversed) {
            return place.error("in a pattern, ** takes no name");
        }
        let mut node = NodePattern {
            ops: self.op_ids(&call.callees),
            operands: Vec::new(),
            rest: None,
            attrs: Vec::new(),
            has_any_attrs: call.other_attrs.is_some(),
            places: call.callees.iter().map(|&(place, _)| place).collect(),
        };
        for operand in &call.operands {
            let Kind::Splat(inner) = &operand.kind else {
                node.operands.push(self.pattern(operand)?);
                continue;
            };
            let rest = match self.pattern(inner)? {
                _ if node.rest.is_some() => return operand.place.error("an op has only one operand with a *"),
                Pattern::Any => Rest::Any,
                Pattern::Bind(slot, inner) if matches!(*inner, Pattern::Any) => Rest::Bind(slot),
                split if is_node(&split) => Rest::OutputsOf(split),
                _ => return operand.place.error("a * comes before a name, or before an op with several outputs"),
            };
            node.rest = Some((rest, node.operands.len()));
        }
        for (place, name, value) in &call.attrs {
            let value = match &value.kind {
                Kind::Name(name) if name == "_" => AttrPattern::Any,
                Kind::Name(name) if let Some((_, defined)) = self.definition_of(name) => {
                    AttrPattern::Is(self.required_literal(defined)?)
                }
                Kind::Name(name) if is_variable_name(name) => AttrPattern::Bind(self.bind(name, value.place)?),
                _ => AttrPattern::Is(self.required_literal(value)?),
            };
            node.attrs.push(Named { name: name.clone(), value, place: *place });
        }
        Ok(Pattern::Node(node.into(), 0))
    }
}

/// Whether each alternative is the first output of a node.
fn is_node(pattern: &Pattern) -> bool {
    match pattern {
        Pattern::Node(_, port) => *port == 0,
        Pattern::Bind(_, inner) => is_node(inner),
        Pattern::Either(all) => all.iter().all(is_node),
        _ => false,
    }
}

pub(super) fn for_top_nodes(pattern: &mut Pattern, edit: &mut dyn FnMut(&mut NodePattern)) {
    match pattern {
        Pattern::Node(node, _) => edit(node),
        Pattern::Bind(_, inner) => for_top_nodes(inner, edit),
        Pattern::Either(all) => all.iter_mut().for_each(|pattern| for_top_nodes(pattern, edit)),
        _ => {}
    }
}

/// Lets the nodes that these variables stand for have any attrs.
pub(super) fn free_attrs(pattern: &mut Pattern, slots: &BTreeSet<Slot>) {
    match pattern {
        Pattern::Bind(slot, inner) => {
            for_top_nodes(inner, &mut |node| node.has_any_attrs |= slots.contains(slot));
            free_attrs(inner, slots);
        }
        Pattern::Either(all) => all.iter_mut().for_each(|pattern| free_attrs(pattern, slots)),
        Pattern::Node(node, _) => {
            node.operands.iter_mut().for_each(|operand| free_attrs(operand, slots));
            if let Some((Rest::OutputsOf(split), _)) = &mut node.rest {
                free_attrs(split, slots);
            }
        }
        _ => {}
    }
}
