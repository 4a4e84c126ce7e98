//! Parses the one syntax of patterns, conditions and replacements, which is close to Python's.

use crate::{
    Error, Literal, Operator, Place,
    lexer::{Token, tokens},
};

/// These bound the recursion of everything that walks a term.
const MAX_DEPTH: usize = 32;
const MAX_TOKENS: usize = 1024;

const KEYWORDS: [&str; 7] = ["and", "else", "for", "if", "in", "not", "or"];

#[derive(Debug, Clone)]
pub(crate) struct Term {
    pub place: Place,
    pub kind: Kind,
}

#[derive(Debug, Clone)]
pub(crate) enum Kind {
    Literal(Literal),
    Name(String),
    List(Vec<Term>),
    Splat(Box<Term>),
    Comprehension {
        element: Box<Term>,
        variable: String,
        source: Box<Term>,
        filter: Option<Box<Term>>,
    },
    Call(Call),
    Index(Box<[Term; 2]>),
    Slice(Box<Term>, [Option<Box<Term>>; 2]),
    Field(Box<Term>, String),
    Not(Box<Term>),
    Negate(Box<Term>),
    Binary(Operator, Box<[Term; 2]>),
    Choose(Box<[Term; 3]>),
    /// `name @ term`.
    Bind(String, Box<Term>),
    Either(Vec<Term>),
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Call {
    /// Several only if they are ops.
    pub callees: Vec<(Place, String)>,
    pub operands: Vec<Term>,
    pub attrs: Vec<(Place, String, Term)>,
    /// `**`, and the name after it.
    pub other_attrs: Option<Option<(Place, String)>>,
}

/// Ops start with a capital, after any underscores.
pub(crate) fn is_op_name(name: &str) -> bool {
    name.trim_start_matches('_').starts_with(|it: char| it.is_ascii_uppercase())
}

pub(crate) fn term(text: &str, ordinal: usize) -> Result<Term, Error> {
    let mut parser = Parser::new(text, ordinal)?;
    let term = parser.term()?;
    parser.end().map(|()| term)
}

/// A test, its text, and the reason after a comma.
pub(crate) fn condition(text: &str, ordinal: usize) -> Result<(Term, &str, Option<String>), Error> {
    let mut parser = Parser::new(text, ordinal)?;
    let (test, end) = (parser.term()?, parser.place().offset.unwrap_or_default());
    let reason = match parser.take(",").then(|| parser.next()) {
        Some((Token::Text(reason), _)) => Some(reason.to_owned()),
        Some((_, place)) => return place.error("expected a reason in quotes; join conditions with and"),
        None => None,
    };
    parser.end().map(|()| (test, text[..end].trim(), reason))
}

struct Parser<'a> {
    tokens: Vec<(Token<'a>, Place)>,
    at: usize,
    depth: usize,
}

type Parsed = Result<Term, Error>;

impl<'a> Parser<'a> {
    fn new(text: &'a str, ordinal: usize) -> Result<Self, Error> {
        let tokens = tokens(text, ordinal)?;
        match tokens.get(MAX_TOKENS) {
            Some((_, place)) => {
                place.error(format!("it is past the limit of {MAX_TOKENS} tokens; name its parts with let"))
            }
            None => Ok(Self { tokens, at: 0, depth: 0 }),
        }
    }

    fn peek(&self, ahead: usize) -> Token<'a> {
        self.tokens.get(self.at + ahead).map_or(Token::End, |&(token, _)| token)
    }

    fn place(&self) -> Place {
        self.tokens[self.at].1
    }

    fn next(&mut self) -> (Token<'a>, Place) {
        let next = self.tokens[self.at];
        self.at += usize::from(next.0 != Token::End);
        next
    }

    fn sees(&self, wanted: &str) -> bool {
        matches!(self.peek(0), Token::Word(text) | Token::Symbol(text) if text == wanted)
    }

    fn take(&mut self, wanted: &str) -> bool {
        let is_there = self.sees(wanted);
        self.at += usize::from(is_there);
        is_there
    }

    fn unexpected<T>(&self, expected: &str) -> Result<T, Error> {
        let found = match self.peek(0) {
            Token::Word(text) | Token::Symbol(text) => format!("{text:?}"),
            Token::Int(_) | Token::Float(_) => "a number".to_owned(),
            Token::Text(_) => "a string".to_owned(),
            Token::End => "the end; inside { } or [ ], YAML needs quotes around a text with commas".to_owned(),
        };
        self.place().error(format!("expected {expected}, but found {found}"))
    }

    fn expect(&mut self, wanted: &str) -> Result<(), Error> {
        if self.take(wanted) { Ok(()) } else { self.unexpected(&format!("{wanted:?}")) }
    }

    fn end(&self) -> Result<(), Error> {
        if self.peek(0) == Token::End { Ok(()) } else { self.unexpected("the end") }
    }

    fn name(&mut self) -> Result<(Place, String), Error> {
        match self.peek(0) {
            Token::Word(name) if !KEYWORDS.contains(&name) => Ok((self.next().1, name.to_owned())),
            _ => self.unexpected("a name"),
        }
    }

    fn nested(&mut self, parse: fn(&mut Self) -> Parsed) -> Parsed {
        if self.depth == MAX_DEPTH {
            return self.place().error(format!("it nests past the limit of {MAX_DEPTH} levels"));
        }
        self.depth += 1;
        parse(self).inspect(|_| self.depth -= 1)
    }

    fn term(&mut self) -> Parsed {
        self.nested(|parser| {
            let first = parser.disjunction()?;
            if !parser.take("if") {
                return Ok(first);
            }
            let test = parser.disjunction()?;
            parser.expect("else")?;
            Ok(Term { place: first.place, kind: Kind::Choose([test, first, parser.term()?].into()) })
        })
    }

    /// Operators of one precedence, which group to the left.
    fn chain(&mut self, operators: &[(&str, Operator)], operand: fn(&mut Self) -> Parsed) -> Parsed {
        let mut left = operand(self)?;
        while let Some(&(_, operator)) = operators.iter().find(|(text, _)| self.take(text)) {
            left = binary(operator, left, operand(self)?);
        }
        Ok(left)
    }

    fn disjunction(&mut self) -> Parsed {
        self.chain(&[("or", Operator::Or)], |parser| parser.chain(&[("and", Operator::And)], Self::negation))
    }

    fn negation(&mut self) -> Parsed {
        let place = self.place();
        if self.take("not") {
            Ok(Term { place, kind: Kind::Not(self.nested(Self::negation)?.into()) })
        } else {
            self.comparison()
        }
    }

    /// `a < b < c` is `a < b and b < c`.
    fn comparison(&mut self) -> Parsed {
        use Operator::*;
        const ALL: [(&str, Operator); 7] = [
            ("==", Equal),
            ("!=", NotEqual),
            ("<", Less),
            ("<=", LessEqual),
            (">", Greater),
            (">=", GreaterEqual),
            ("in", In),
        ];
        let (mut left, mut tests) = (self.alternatives()?, Vec::new());
        while tests.len() < 2 {
            let is_negated = self.peek(1) == Token::Word("in") && self.take("not");
            let Some((_, operator)) = ALL.into_iter().find(|(text, _)| self.take(text)) else { break };
            let right = self.alternatives()?;
            let test = binary(operator, std::mem::replace(&mut left, right.clone()), right);
            tests.push(if is_negated { Term { place: test.place, kind: Kind::Not(test.into()) } } else { test });
        }
        Ok(tests.into_iter().reduce(|a, b| binary(And, a, b)).unwrap_or(left))
    }

    fn alternatives(&mut self) -> Parsed {
        let place = self.place();
        if self.peek(1) == Token::Symbol("@") {
            let (_, name) = self.name()?;
            self.next();
            return Ok(Term { place, kind: Kind::Bind(name, self.nested(Self::alternatives)?.into()) });
        }
        let mut all = vec![self.sum()?];
        while self.take("|") {
            all.push(self.sum()?);
        }
        Ok(if all.len() == 1 { all.remove(0) } else { Term { place, kind: Kind::Either(all) } })
    }

    fn sum(&mut self) -> Parsed {
        use Operator::*;
        self.chain(&[("+", Add), ("-", Subtract)], |parser| {
            parser.chain(&[("*", Multiply), ("/", Divide), ("//", FloorDivide), ("%", Modulo)], Self::signed)
        })
    }

    fn signed(&mut self) -> Parsed {
        let place = self.place();
        if !self.take("-") {
            return self.postfix();
        }
        let operand = self.nested(Self::signed)?;
        let kind = match operand.kind {
            Kind::Literal(Literal::Int(number)) => Kind::Literal(Literal::Int(-number)),
            Kind::Literal(Literal::Float(number)) => Kind::Literal(Literal::Float(-number)),
            _ => Kind::Negate(operand.into()),
        };
        Ok(Term { place, kind })
    }

    fn postfix(&mut self) -> Parsed {
        let mut term = self.primary()?;
        loop {
            let place = term.place;
            let kind = if self.take(".") {
                Kind::Field(term.into(), self.name()?.1)
            } else if self.take("[") {
                let first = (!self.sees(":")).then(|| self.term()).transpose()?;
                let kind = match (first, self.take(":")) {
                    (Some(index), false) => Kind::Index([term, index].into()),
                    (first, _) => {
                        let end = (!self.sees("]")).then(|| self.term()).transpose()?;
                        Kind::Slice(term.into(), [first, end].map(|bound| bound.map(Box::new)))
                    }
                };
                self.expect("]").map(|()| kind)?
            } else {
                return Ok(term);
            };
            term = Term { place, kind };
        }
    }

    fn primary(&mut self) -> Parsed {
        let place = self.place();
        let literal = match self.peek(0) {
            Token::Int(number) => Literal::Int(number),
            Token::Float(number) => Literal::Float(number),
            Token::Text(text) => Literal::Text(text.to_owned()),
            Token::Word("true" | "True") => Literal::Bool(true),
            Token::Word("false" | "False") => Literal::Bool(false),
            Token::Word("inf") => Literal::Float(f64::INFINITY),
            Token::Word(name) if !KEYWORDS.contains(&name) => return Ok(Term { place, kind: self.name_or_call()? }),
            Token::Symbol("(") => {
                self.next();
                let inside = self.term()?;
                return self.expect(")").map(|()| inside);
            }
            Token::Symbol("[") => return Ok(Term { place, kind: self.list()? }),
            _ => return self.unexpected("an op, a name or a number"),
        };
        self.next();
        Ok(Term { place, kind: Kind::Literal(literal) })
    }

    fn list(&mut self) -> Result<Kind, Error> {
        self.next();
        let mut elements = Vec::new();
        while !self.take("]") {
            let element = self.element()?;
            if elements.is_empty() && self.sees("for") {
                let comprehension = self.comprehension(element)?;
                return self.expect("]").map(|()| comprehension.kind);
            }
            elements.push(element);
            self.separator("]")?;
        }
        Ok(Kind::List(elements))
    }

    fn element(&mut self) -> Parsed {
        let place = self.place();
        if self.take("*") { Ok(Term { place, kind: Kind::Splat(self.term()?.into()) }) } else { self.term() }
    }

    fn separator(&mut self, closing: &str) -> Result<(), Error> {
        if self.sees(closing) || self.take(",") { Ok(()) } else { self.unexpected(&format!("\",\" or {closing:?}")) }
    }

    fn comprehension(&mut self, element: Term) -> Parsed {
        self.next();
        let (place, (_, variable)) = (element.place, self.name()?);
        self.expect("in")?;
        let source = self.nested(Self::disjunction)?.into();
        let filter = self.take("if").then(|| self.nested(Self::disjunction).map(Box::new)).transpose()?;
        Ok(Term { place, kind: Kind::Comprehension { element: element.into(), variable, source, filter } })
    }

    /// In `Add|AddV2(a, b)`, both ops have these operands.
    fn name_or_call(&mut self) -> Result<Kind, Error> {
        let is_op = |ahead| matches!(self.peek(ahead), Token::Word(name) if is_op_name(name));
        let more = (0..)
            .take_while(|&n| is_op(2 * n) && self.peek(2 * n + 1) == Token::Symbol("|") && is_op(2 * n + 2))
            .count();
        if self.peek(2 * more + 1) != Token::Symbol("(") {
            return Ok(Kind::Name(self.name()?.1));
        }
        let mut call = Call::default();
        for _ in 0..=more {
            call.callees.push(self.name()?);
            self.next();
        }
        while !self.take(")") {
            if self.take("**") {
                call.other_attrs = Some(matches!(self.peek(0), Token::Word(_)).then(|| self.name()).transpose()?);
            } else if self.peek(1) == Token::Symbol("=") {
                let (place, name) = self.name()?;
                if call.attrs.iter().any(|(_, other, _)| *other == name) {
                    return place.error(format!("{name} is given twice"));
                }
                self.next();
                call.attrs.push((place, name, self.term()?));
            } else {
                let element = self.element()?;
                call.operands.push(if self.sees("for") { self.comprehension(element)? } else { element });
            }
            self.separator(")")?;
        }
        Ok(Kind::Call(call))
    }
}

fn binary(operator: Operator, left: Term, right: Term) -> Term {
    Term { place: left.place, kind: Kind::Binary(operator, [left, right].into()) }
}
