//! Terms as conditions and replacements.

use grapline_yaml::did_you_mean;

use super::{Compiler, literal::literal};
use crate::{
    Callee, Error, Expr, Function, Named, NewNode, Place, ROOT,
    parse::{Call, Kind, Term, is_op_name},
};

impl<'a> Compiler<'a> {
    pub(super) fn expression(&mut self, term: &'a Term) -> Result<Expr, Error> {
        self.bounded(term.place, |compiler| compiler.unbounded_expression(term))
    }

    fn unbounded_expression(&mut self, term: &'a Term) -> Result<Expr, Error> {
        Ok(match &term.kind {
            Kind::Either(all) if self.reversed.is_some() => self.expression(&all[0])?,
            Kind::Bind(name, inner) if self.reversed.is_some() => self.variable(name, Some(inner), term.place)?,
            Kind::Either(_) | Kind::Bind(..) => {
                return term
                    .place
                    .error("| and @ belong in a pattern; write or in a condition, and cases for alternatives");
            }
            _ if let Some(literal) = literal(term) => Expr::Literal(literal),
            Kind::Literal(literal) => Expr::Literal(literal.clone()),
            Kind::Name(name) => self.variable(name, self.definition_of(name).map(|(_, term)| term), term.place)?,
            Kind::List(elements) => Expr::List(self.expressions(elements)?),
            Kind::Splat(list) => Expr::Splat(self.boxed(list)?),
            Kind::Comprehension { element, variable, source, filter } => {
                let (source, variable) = (self.boxed(source)?, self.declare(variable, None));
                self.locals.push(variable);
                let (element, filter) = (self.boxed(element)?, filter.as_ref().map(|it| self.boxed(it)).transpose()?);
                self.locals.pop();
                self.visible.retain(|&slot| slot != variable);
                Expr::Comprehension { element, variable, source, filter }
            }
            Kind::Call(call) => self.call(call, term.place)?,
            Kind::Index(both) => Expr::Index(self.pair(both)?),
            Kind::Slice(list, bounds) => {
                let list = self.boxed(list)?;
                let [start, end] = bounds.each_ref().map(|bound| bound.as_ref().map(|it| self.boxed(it)).transpose());
                Expr::Slice(list, [start?, end?])
            }
            Kind::Field(node, name) => Expr::Field(self.boxed(node)?, name.clone()),
            Kind::Not(test) => Expr::Not(self.boxed(test)?),
            Kind::Negate(number) => Expr::Negate(self.boxed(number)?),
            Kind::Binary(operator, both) => Expr::Binary(*operator, self.pair(both)?),
            Kind::Choose(three) => {
                let [test, first, second] = three.each_ref().map(|term| self.expression(term));
                Expr::Choose([test?, first?, second?].into())
            }
        })
    }

    fn boxed(&mut self, term: &'a Term) -> Result<Box<Expr>, Error> {
        self.expression(term).map(Box::new)
    }

    fn pair(&mut self, [first, second]: &'a [Term; 2]) -> Result<Box<[Expr; 2]>, Error> {
        Ok([self.expression(first)?, self.expression(second)?].into())
    }

    fn expressions(&mut self, terms: &'a [Term]) -> Result<Vec<Expr>, Error> {
        terms.iter().map(|term| self.expression(term)).collect()
    }

    fn variable(&mut self, name: &'a str, definition: Option<&'a Term>, place: Place) -> Result<Expr, Error> {
        if let Some(slot) = self.find(name) {
            return Ok(Expr::Variable(slot));
        }
        let Some(term) = definition else {
            return place.error(format!("neither the pattern nor let defines {name:?}{}", self.hint(name)));
        };
        // A definition is evaluated once, so it must not see the variables of a comprehension that uses it.
        let locals = std::mem::take(&mut self.locals);
        self.visible.retain(|slot| !locals.contains(slot));
        let mut value = self.inside(name, place, |compiler| compiler.expression(term))?;
        if let (Expr::Node(node), Some(copied)) = (&mut value, &self.reversed) {
            node.attrs_from = node.attrs_from.or(copied.contains(name).then_some(ROOT));
        }
        let slot = self.declare(name, Some(value));
        self.visible.extend(&locals);
        self.locals = locals;
        Ok(Expr::Variable(slot))
    }

    fn call(&mut self, call: &'a Call, place: Place) -> Result<Expr, Error> {
        let name = call.callees[0].1.as_str();
        let callee = match Function::ALL.iter().find(|&&(_, known, _)| known == name) {
            _ if is_op_name(name) => Callee::Ops(self.op_ids(&call.callees)),
            Some(&(function, _, arity)) => {
                if call.operands.len() != arity || !call.attrs.is_empty() || call.other_attrs.is_some() {
                    return place.error(format!("{name} takes {arity} argument{}", if arity == 1 { "" } else { "s" }));
                }
                return Ok(Expr::Function(function, self.expressions(&call.operands)?));
            }
            None if self.find(name).is_some() => Callee::Copy(self.matched(name, place)?),
            None => {
                let hint = did_you_mean(name, Function::ALL.iter().map(|&(_, name, _)| name));
                let hint = if hint.is_empty() { "; an op starts with a capital" } else { &hint };
                return place.error(format!("there is no function {name:?}{hint}"));
            }
        };
        let attrs_from = match &call.other_attrs {
            Some(Some((place, name))) => Some(self.matched(name, *place)?),
            Some(None) => Some(ROOT),
            None => None,
        };
        let mut attrs = Vec::new();
        for (place, name, value) in &call.attrs {
            attrs.push(Named { name: name.clone(), value: self.expression(value)?, place: *place });
        }
        let (operands, places) =
            (self.expressions(&call.operands)?, call.callees.iter().map(|&(place, _)| place).collect());
        Ok(Expr::Node(NewNode { callee, operands, attrs, attrs_from, places }.into()))
    }
}
