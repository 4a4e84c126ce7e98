//! Resolves the names in a case, and checks that each term can stand where it does.

mod expression;
mod literal;
mod pattern;

use std::collections::BTreeSet;

use self::literal::literal;
use crate::{
    Case, Condition, Error, Example, Expr, Level, Literal, Named, OpId, Pattern, Place, ROOT, Slot,
    parse::{Kind, Term, is_op_name},
};

/// Definitions that use each other can multiply a pattern's size and depth.
const MAX_TERMS: usize = 4096;
const MAX_DEPTH: usize = 96;

/// The keys of a case, parsed.
#[derive(Clone, Default)]
pub(crate) struct Source {
    pub numerics: Option<Level>,
    pub is_shared: bool,
    pub pattern: Option<Term>,
    pub replacement: Option<Term>,
    /// Of two with one name, the later counts.
    pub definitions: Vec<(Place, String, Term)>,
    pub root_attrs: Vec<(Place, String, Term)>,
    pub conditions: Vec<(Term, String, Option<String>)>,
    pub examples: Vec<[Term; 2]>,
}

struct Compiler<'a> {
    ops: &'a mut Vec<String>,
    /// What `let` defines.
    lets: Vec<(&'a str, &'a Term)>,
    variables: Vec<String>,
    definitions: Vec<Option<Expr>>,
    /// The variables that a name can refer to.
    visible: Vec<Slot>,
    /// Those among them that belong to a comprehension.
    locals: Vec<Slot>,
    /// The definitions that are being compiled.
    open: Vec<&'a str>,
    /// Set while a pattern is compiled as a replacement: the variables whose attrs went to the new nodes.
    reversed: Option<BTreeSet<String>>,
    terms: usize,
    depth: usize,
}

pub(crate) fn case(source: &Source, [pattern, replacement]: [&Term; 2], ops: &mut Vec<String>) -> Result<Case, Error> {
    if let Some((place, name, _)) = source.definitions.iter().find(|(_, name, _)| !is_variable_name(name)) {
        return place.error(format!("{name:?} is taken, or starts with a capital as ops do; choose another name"));
    }
    let lets = Vec::from_iter(source.definitions.iter().rev().map(|(_, name, term)| (name.as_str(), term)));
    let mut compiler = Compiler::new(ops, lets.clone());
    let mut compiled = compiler.root_pattern(pattern)?;
    let matched = compiler.variables.clone();
    for (place, name, value) in &source.root_attrs {
        let value = crate::AttrPattern::Is(compiler.required_literal(value)?);
        pattern::for_top_nodes(&mut compiled, &mut |node| {
            node.attrs.push(Named { name: name.clone(), value: value.clone(), place: *place });
        });
    }
    let mut conditions = Vec::new();
    for (test, text, reason) in &source.conditions {
        conditions.push(Condition { test: compiler.expression(test)?, text: text.clone(), reason: reason.clone() });
    }
    let examples = source.examples.iter().map(|example| compiler.example(example)).collect::<Result<_, _>>()?;
    let mut case = Case { conditions, examples, ..compiler.finish(source, compiled, replacement)? };
    let copied = free_copied_attrs(&mut case);

    let mut compiler = Compiler::new(ops, lets.clone());
    compiler.lets.retain(|(name, _)| matched.iter().all(|matched| matched != name));
    compiler.reversed = Some(copied);
    case.reversed = compiler.reverse(source, [replacement, pattern], lets).ok().map(Box::new);
    Ok(case)
}

/// A node whose attrs the replacement takes may have any. Returns the names of those nodes.
fn free_copied_attrs(case: &mut Case) -> BTreeSet<String> {
    let copied = BTreeSet::from_iter(case.new_nodes().flat_map(|node| node.copied_nodes()));
    pattern::free_attrs(&mut case.pattern, &copied);
    copied.into_iter().map(|slot| case.variables[slot].clone()).collect()
}

fn is_variable_name(name: &str) -> bool {
    !is_op_name(name) && !["_", "root"].contains(&name) && literal::named(name).is_none()
}

impl<'a> Compiler<'a> {
    fn new(ops: &'a mut Vec<String>, lets: Vec<(&'a str, &'a Term)>) -> Self {
        let (variables, definitions, visible) = (vec!["root".to_owned()], vec![None], vec![ROOT]);
        Self {
            ops,
            lets,
            variables,
            definitions,
            visible,
            locals: Vec::new(),
            open: Vec::new(),
            reversed: None,
            terms: 0,
            depth: 0,
        }
    }

    fn finish(mut self, source: &Source, pattern: Pattern, replacement: &'a Term) -> Result<Case, Error> {
        Ok(Case {
            numerics: source.numerics.unwrap_or(Level::Safe),
            is_shared: source.is_shared,
            replacement: self.expression(replacement)?,
            variables: self.variables,
            definitions: self.definitions,
            pattern,
            conditions: Vec::new(),
            examples: Vec::new(),
            reversed: None,
        })
    }

    fn reverse(
        mut self,
        source: &Source,
        [pattern, replacement]: [&'a Term; 2],
        lets: Vec<(&'a str, &'a Term)>,
    ) -> Result<Case, Error> {
        let (pattern, takes_root_attrs) =
            (self.root_pattern(pattern)?, self.reversed.as_ref().is_some_and(|it| it.contains("root")));
        let mut root_attrs = Vec::new();
        for (place, name, value) in &source.root_attrs {
            // Operands imply dtypes, and a list may be a choice.
            let value =
                Some(self.required_literal(value)?).filter(|it| !matches!(it, Literal::DType(_) | Literal::List(_)));
            root_attrs.extend(value.map(|it| Named { name: name.clone(), value: Expr::Literal(it), place: *place }));
        }
        self.lets = lets;
        let mut case = Case { is_shared: true, ..self.finish(source, pattern, replacement)? };
        if let Expr::Node(node) = &mut case.replacement {
            node.attrs.extend(root_attrs);
            node.attrs_from = node.attrs_from.or(takes_root_attrs.then_some(ROOT));
        }
        Ok(case)
    }

    fn example(&self, [key, value]: &[Term; 2]) -> Result<(Slot, Example), Error> {
        let sizes = |literal: Literal| {
            let Literal::List(sizes) = literal else { return None };
            sizes
                .iter()
                .map(|size| if let &Literal::Int(size @ 0..) = size { Some(size as usize) } else { None })
                .collect()
        };
        if let Kind::Call(call) = &key.kind
            && let [Term { kind: Kind::Name(name), place }] = &call.operands[..]
        {
            let (slot, literal) = (self.matched(name, *place)?, self.required_literal(value)?);
            match call.callees[0].1.as_str() {
                "value" => return Ok((slot, Example::Value(literal))),
                "shape" if let Some(sizes) = sizes(literal) => return Ok((slot, Example::Shape(sizes))),
                _ => {}
            }
        }
        key.place.error("an example is shape(x): [2, 3] or value(x): 0.5")
    }

    fn required_literal(&self, term: &Term) -> Result<Literal, Error> {
        match (literal(term), &term.kind) {
            (Some(literal), _) => Ok(literal),
            (None, Kind::Name(name)) => term.place.error(format!("there is no dtype {name:?}{}", literal::hint(name))),
            (None, Kind::List(all) | Kind::Either(all)) => {
                all.iter().try_for_each(|term| self.required_literal(term).map(drop))?;
                term.place.error("expected a value")
            }
            _ => term.place.error("expected a number, a string, a dtype or a list of them; test the rest under if"),
        }
    }

    fn find(&self, name: &str) -> Option<Slot> {
        self.visible.iter().rev().copied().find(|&slot| self.variables[slot] == name)
    }

    /// A variable that the pattern binds.
    fn matched(&self, name: &str, place: Place) -> Result<Slot, Error> {
        let slot = self.find(name).filter(|&slot| self.definitions[slot].is_none());
        slot.map_or_else(|| place.error(format!("the pattern binds no {name:?}{}", self.hint(name))), Ok)
    }

    fn hint(&self, name: &str) -> String {
        let variables = self.visible.iter().map(|&slot| self.variables[slot].as_str());
        grapline_yaml::versioned::hint(name, variables.chain(self.lets.iter().map(|&(name, _)| name)))
    }

    fn declare(&mut self, name: &str, definition: Option<Expr>) -> Slot {
        self.variables.push(name.to_owned());
        self.definitions.push(definition);
        self.visible.push(self.variables.len() - 1);
        self.variables.len() - 1
    }

    fn op_ids(&mut self, callees: &[(Place, String)]) -> Vec<OpId> {
        let id = |(_, name): &(_, String)| {
            self.ops.iter().position(|op| op == name).unwrap_or_else(|| {
                self.ops.push(name.clone());
                self.ops.len() - 1
            })
        };
        callees.iter().map(id).collect()
    }

    fn definition_of(&self, name: &str) -> Option<(&'a str, &'a Term)> {
        self.lets.iter().copied().find(|&(defined, _)| defined == name)
    }

    /// Compiles what `let` defines for a name.
    fn inside<T>(
        &mut self,
        name: &'a str,
        place: Place,
        compile: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.open.contains(&name) {
            return place.error(format!("{name} is defined in terms of itself"));
        }
        self.open.push(name);
        compile(self).inspect(|_| _ = self.open.pop())
    }

    fn bounded<T>(&mut self, place: Place, compile: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        (self.terms, self.depth) = (self.terms + 1, self.depth + 1);
        if self.terms > MAX_TERMS || self.depth > MAX_DEPTH {
            return place.error(format!(
                "with its definitions, it is past the limit of {MAX_TERMS} terms or {MAX_DEPTH} levels"
            ));
        }
        compile(self).inspect(|_| self.depth -= 1)
    }
}
