//! Evaluates the conditions and the replacement of a case that has matched.
//!
//! What is not known, such as a symbolic size, is an error rather than false. So neither a test of it nor the opposite
//! test holds.

mod functions;
mod nodes;

use std::cmp::Ordering;

use grapline_ir::Operation;
use grapline_rewrite::{Editor, Miss, Operand, OrMiss, Patch, ensure};
use grapline_rule_syntax::{Case, Condition, Expr, Operator, Slot};

use crate::{
    matcher::{Attempt, Bindings},
    value::{self, UNKNOWN_SIZE, Val},
};

/// Comprehensions inside each other multiply.
const MAX_STEPS: usize = 1 << 22;
/// The most elements of a list.
const MAX_LENGTH: usize = 1 << 20;

pub(crate) struct Evaluator<'a> {
    attempt: &'a Attempt<'a>,
    graph: &'a Editor<'a>,
    case: &'static Case,
    /// A definition is evaluated when it is first used.
    bindings: Bindings,
    patch: Patch,
    /// Those of the patch's nodes.
    added: Vec<Operation>,
    /// Inside `const`, ops are computed instead of added.
    is_computing: bool,
    steps: usize,
}

impl<'a> Evaluator<'a> {
    pub fn new(attempt: &'a Attempt<'a>, case: &'static Case) -> Self {
        let (graph, bindings) = (attempt.graph, attempt.bindings.clone());
        Self { attempt, graph, case, bindings, patch: Patch::new(), added: Vec::new(), is_computing: false, steps: 0 }
    }

    /// Its position, and why it is not known if it is not false.
    pub fn first_unmet_condition(&mut self) -> Option<(usize, Option<Miss>)> {
        let outcomes = self.case.conditions.iter().map(|condition| self.truth(&condition.test));
        outcomes.enumerate().find(|(_, outcome)| *outcome != Ok(true)).map(|(at, outcome)| (at, outcome.err()))
    }

    pub fn why_unmet(&mut self, Condition { test, text, reason }: &'static Condition, unknown: Option<Miss>) -> String {
        let left = if let Expr::Binary(_, sides) = test { self.value(&sides[0]).ok() } else { None };
        match (reason, unknown, left.filter(|left| !matches!(left, Val::Bool(_) | Val::Tensor(_)))) {
            (Some(reason), ..) => reason.clone(),
            (_, Some(Miss(why)), _) => format!("it matches, but `{text}` is not known to hold: {why}"),
            (.., Some(left)) => format!("it matches, but `{text}` is false: the left side is {left}"),
            _ => format!("it matches, but `{text}` is false"),
        }
    }

    pub fn into_patch(mut self) -> Result<Patch, Miss> {
        let (result, root) = (self.value(&self.case.replacement)?, self.attempt.root);
        let results = match &result {
            Val::List(all) if all.iter().any(|it| matches!(it, Val::Tensor(_) | Val::Computed(_))) => all.to_vec(),
            &Val::Tensor(first @ Operand::New { index, port: 0 }) => {
                let count = self.added[index].output_count().min(self.graph[root].output_count()).unwrap_or(1);
                (0..count).map(|port| Val::Tensor(first.at_port(port))).collect()
            }
            _ => vec![result],
        };
        let mut outputs = Vec::with_capacity(results.len());
        for (port, result) in results.iter().enumerate() {
            let dtype =
                self.graph.dtype(root.output(port)).or_miss("the replacement has more outputs than the root")?;
            ensure(
                self.dtype_of(result).is_none_or(|it| it == dtype),
                "the replacement has another dtype than the root",
            )?;
            outputs.push(Some(self.operand(result, dtype, "value")?));
        }
        let patch = self.patch.with_outputs(outputs);
        ensure(patch.reads().all(|value| value.node != root), "the replacement reads the root that it replaces")?;
        Ok(patch)
    }

    fn truth(&mut self, test: &'static Expr) -> Result<bool, Miss> {
        self.value(test)?.truth()
    }

    fn value(&mut self, expr: &'static Expr) -> Result<Val, Miss> {
        self.steps += 1;
        ensure(self.steps < MAX_STEPS, "it takes too many steps")?;
        Ok(match expr {
            Expr::Literal(literal) => literal.into(),
            Expr::Variable(slot) => self.variable(*slot)?,
            Expr::List(elements) => Val::List(self.values(elements)?.into()),
            Expr::Splat(_) => return Err(Miss("a * belongs in a list, or among operands")),
            Expr::Comprehension { element, variable, source, filter } => {
                let mut elements = Vec::new();
                for value in self.value(source)?.list()? {
                    self.bindings[*variable] = Some(value.clone());
                    if filter.as_ref().map_or(Ok(true), |filter| self.truth(filter))? {
                        elements.push(self.value(element)?);
                    }
                }
                Val::List(elements.into())
            }
            Expr::Index(both) => match (self.value(&both[0])?, self.value(&both[1])?.int()?) {
                (Val::Tensor(tensor), port @ 0..0x10_0000) => {
                    let output = Val::Tensor(tensor.at_port(port as usize));
                    self.dtype_of(&output).map(|_| output).or_miss("a node has no such output")?
                }
                (list, index) => {
                    let list = list.list()?;
                    let index = usize::try_from(if index < 0 { index + list.len() as i64 } else { index }).ok();
                    index.and_then(|index| list.get(index)).or_miss("an index is out of range")?.clone()
                }
            },
            Expr::Slice(list, [start, end]) => {
                let whole = self.value(list)?;
                let (list, length) = (whole.list()?, whole.list()?.len() as i64);
                let mut bound = |given: &'static Option<Box<Expr>>, default: i64| {
                    let bound = given.as_ref().map_or(Ok(default), |given| self.value(given)?.int())?;
                    Ok::<_, Miss>(if bound < 0 { (bound + length).max(0) } else { bound.min(length) } as usize)
                };
                Val::List(list.get(bound(start, 0)?..bound(end, length)?).unwrap_or_default().into())
            }
            Expr::Field(node, name) => {
                let node = &self.graph[self.value(node)?.matched()?.node];
                match name.as_str() {
                    "op" if node.op().name().is_empty() => Val::Text(node.op_name().to_owned().into()),
                    "op" => Val::Text(node.op().name().into()),
                    _ => node.attr(name).or_miss("a node has no such attr")?.into(),
                }
            }
            Expr::Not(test) => Val::Bool(!self.truth(test)?),
            Expr::Negate(number) => arithmetic(Operator::Multiply, &self.value(number)?, &Val::Int(-1))?,
            Expr::Binary(Operator::And, both) => Val::Bool(value::all(both.iter().map(|test| self.truth(test)))?),
            Expr::Binary(Operator::Or, both) => Val::Bool(value::any(both.iter().map(|test| self.truth(test)))?),
            Expr::Binary(operator, both) => {
                let (left, right) = (self.value(&both[0])?, self.value(&both[1])?);
                self.binary(*operator, &left, &right)?
            }
            Expr::Choose(three) => {
                let is_true = self.truth(&three[0])?;
                self.value(&three[if is_true { 1 } else { 2 }])?
            }
            Expr::Function(function, arguments) => self.function(*function, arguments)?,
            Expr::Node(node) => self.node(node, None)?,
        })
    }

    fn values(&mut self, exprs: &'static [Expr]) -> Result<Vec<Val>, Miss> {
        let mut values = Vec::with_capacity(exprs.len());
        for expr in exprs {
            match expr {
                Expr::Splat(list) => values.extend_from_slice(self.value(list)?.list()?),
                _ => values.push(self.value(expr)?),
            }
            ensure(values.len() <= MAX_LENGTH, "a list is too long")?;
        }
        Ok(values)
    }

    fn variable(&mut self, slot: Slot) -> Result<Val, Miss> {
        if let Some(value) = &self.bindings[slot] {
            return Ok(value.clone());
        }
        let definition =
            self.case.definitions[slot].as_ref().or_miss("it uses a name that only another alternative binds")?;
        let was_computing = std::mem::take(&mut self.is_computing);
        let value = match definition {
            Expr::Node(node) => self.node(node, Some(&self.case.variables[slot])),
            _ => self.value(definition),
        };
        self.is_computing = was_computing;
        Ok(self.bindings[slot].insert(value?).clone())
    }

    fn binary(&self, operator: Operator, left: &Val, right: &Val) -> Result<Val, Miss> {
        let is = |wanted: fn(Ordering) -> bool| {
            Ok(match (left, right) {
                (Val::Int(a), Val::Int(b)) => wanted(a.cmp(b)),
                // A symbolic size may be known to be positive.
                (&Val::Symbol(size), &Val::Int(bound)) => {
                    let least = i64::from(self.graph.shapes().is_positive(size));
                    let is_settled = wanted(least.cmp(&bound)) == wanted(Ordering::Greater) && bound <= least;
                    is_settled.then_some(wanted(Ordering::Greater)).ok_or(UNKNOWN_SIZE)?
                }
                _ => left.number()?.partial_cmp(&right.number()?).is_some_and(wanted),
            })
        };
        Ok(Val::Bool(match operator {
            Operator::Equal => left.equals(right)?,
            Operator::NotEqual => !left.equals(right)?,
            Operator::Less => is(Ordering::is_lt)?,
            Operator::LessEqual => is(Ordering::is_le)?,
            Operator::Greater => is(Ordering::is_gt)?,
            Operator::GreaterEqual => is(Ordering::is_ge)?,
            Operator::In => value::any(right.list()?.iter().map(|element| left.equals(element)))?,
            _ => return arithmetic(operator, left, right),
        }))
    }
}

fn arithmetic(operator: Operator, left: &Val, right: &Val) -> Result<Val, Miss> {
    use Operator::*;
    if let (Add, Val::List(a), Val::List(b)) = (operator, left, right) {
        return ensure(a.len() + b.len() <= MAX_LENGTH, "a list is too long")
            .map(|()| a.iter().chain(&**b).cloned().collect());
    } else if let (Val::Tensor(_), _) | (_, Val::Tensor(_)) = (left, right) {
        return Err(Miss("+ and * are for numbers; write AddV2(a, b) and Mul(a, b) for tensors"));
    } else if matches!(operator, FloorDivide | Modulo) || operator != Divide && left.int().and(right.int()).is_ok() {
        let (a, b) = (left.int()?, right.int()?);
        let result = match operator {
            Add => a.checked_add(b),
            Subtract => a.checked_sub(b),
            Multiply => a.checked_mul(b),
            FloorDivide => (b > 0).then(|| a.div_euclid(b)),
            _ => (b > 0).then(|| a.rem_euclid(b)),
        };
        return result.map(Val::Int).or_miss("an integer overflows, or a divisor is not positive");
    }
    let (a, b) = (left.number()?, right.number()?);
    Ok(Val::Float(match operator {
        Add => a + b,
        Subtract => a - b,
        Multiply => a * b,
        _ => a / b,
    }))
}
