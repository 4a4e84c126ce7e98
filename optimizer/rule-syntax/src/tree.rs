//! A compiled rule.

use serde::{Deserialize, Serialize};

use crate::Function;

/// An index into [`Case::variables`].
pub type Slot = usize;
/// An index into [`Rule::ops`].
pub type OpId = usize;

/// The variable that stands for the node at which a rule matches.
pub const ROOT: Slot = 0;

/// In the order of their numbers in TensorFlow, from 1.
pub const DTYPES: [&str; 25] = [
    "float32",
    "float64",
    "int32",
    "uint8",
    "int16",
    "int8",
    "string",
    "complex64",
    "int64",
    "bool",
    "qint8",
    "quint8",
    "qint32",
    "bfloat16",
    "qint16",
    "quint16",
    "uint16",
    "complex128",
    "float16",
    "resource",
    "variant",
    "uint32",
    "uint64",
    "float8_e5m2",
    "float8_e4m3fn",
];

/// An item of the YAML file, and a byte of its text.
#[derive(Debug, Clone, Copy, Default)]
pub struct Place {
    pub ordinal: usize,
    pub offset: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    Exact,
    Safe,
    Fast,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Rule {
    pub name: String,
    pub summary: String,
    /// It applies only where the target rejects the root, and accepts the replacement.
    pub lowers: bool,
    /// The names of the ops that its cases use.
    pub ops: Vec<String>,
    /// At least one.
    pub cases: Vec<Case>,
    #[serde(skip)]
    pub place: Place,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Case {
    pub numerics: Level,
    /// The matched nodes may have other users.
    pub is_shared: bool,
    pub variables: Vec<String>,
    /// For each variable that `let` defines and the pattern does not bind.
    pub definitions: Vec<Option<Expr>>,
    pub pattern: Pattern,
    pub conditions: Vec<Condition>,
    pub replacement: Expr,
    #[serde(skip)]
    pub examples: Vec<(Slot, Example)>,
    /// The case with its sides exchanged, if the replacement has all that the pattern needs.
    #[serde(skip)]
    pub reversed: Option<Box<Case>>,
}

/// What `rules check` should try for a variable.
#[derive(Debug)]
pub enum Example {
    Shape(Vec<usize>),
    Value(Literal),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Condition {
    pub test: Expr,
    pub text: String,
    pub reason: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Literal {
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    /// By its number in TensorFlow.
    DType(u8),
    List(Vec<Literal>),
}

/// Matches one tensor.
#[derive(Debug, Serialize, Deserialize)]
pub enum Pattern {
    Any,
    /// A variable that is bound already matches only its own tensor.
    Bind(Slot, Box<Pattern>),
    Number(f64),
    /// A list of numbers, which may be nested.
    List(Literal),
    Constant,
    /// A tensor whose elements are all one known value.
    Filled,
    /// One output of a node.
    Node(Box<NodePattern>, usize),
    Either(Vec<Pattern>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NodePattern {
    pub ops: Vec<OpId>,
    pub operands: Vec<Pattern>,
    /// What matches the other operands, and how many of `operands` come before those.
    pub rest: Option<(Rest, usize)>,
    pub attrs: Vec<Named<AttrPattern>>,
    /// Otherwise the attrs that are not named must have their defaults.
    pub has_any_attrs: bool,
    /// For each op.
    #[serde(skip)]
    pub places: Vec<Place>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Rest {
    Any,
    Bind(Slot),
    /// All the outputs of one node, in order.
    OutputsOf(Pattern),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum AttrPattern {
    Any,
    Bind(Slot),
    /// For an attr that is no list, a list stands for any of its elements.
    Is(Literal),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Named<T> {
    pub name: String,
    pub value: T,
    #[serde(skip)]
    pub place: Place,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Expr {
    Literal(Literal),
    Variable(Slot),
    List(Vec<Expr>),
    /// In a list or among operands: each element of a list.
    Splat(Box<Expr>),
    Comprehension {
        element: Box<Expr>,
        variable: Slot,
        source: Box<Expr>,
        filter: Option<Box<Expr>>,
    },
    Index(Box<[Expr; 2]>),
    /// A list, and the bounds.
    Slice(Box<Expr>, [Option<Box<Expr>>; 2]),
    /// A node's attr, or its `op`.
    Field(Box<Expr>, String),
    Not(Box<Expr>),
    Negate(Box<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
    /// The condition, and the values for true and false.
    Choose(Box<[Expr; 3]>),
    Function(Function, Vec<Expr>),
    Node(Box<NewNode>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NewNode {
    pub callee: Callee,
    pub operands: Vec<Expr>,
    pub attrs: Vec<Named<Expr>>,
    /// A matched node, whose attrs it takes if it has them too.
    pub attrs_from: Option<Slot>,
    /// For each op.
    #[serde(skip)]
    pub places: Vec<Place>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Callee {
    /// The first that the target accepts.
    Ops(Vec<OpId>),
    /// A matched node's op and attrs.
    Copy(Slot),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    In,
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Modulo,
}

impl Rule {
    /// The lowest level at which a case runs.
    pub fn numerics(&self) -> Level {
        self.cases.iter().map(|case| case.numerics).min().unwrap_or(Level::Safe)
    }

    /// The ops at which it may match, in order.
    pub fn roots(&self) -> Vec<OpId> {
        let tops = self.cases.iter().flat_map(|case| case.pattern.top_nodes());
        Vec::from_iter(std::collections::BTreeSet::from_iter(tops.flat_map(|node| node.ops.iter().copied())))
    }
}

impl Pattern {
    /// The outermost node of each alternative.
    pub fn top_nodes(&self) -> Vec<&NodePattern> {
        match self {
            Self::Node(node, _) => vec![node],
            Self::Bind(_, inner) => inner.top_nodes(),
            Self::Either(all) => all.iter().flat_map(Self::top_nodes).collect(),
            _ => Vec::new(),
        }
    }
}

impl NodePattern {
    pub fn children(&self) -> impl Iterator<Item = &Pattern> {
        let split = if let Some((Rest::OutputsOf(split), _)) = &self.rest { Some(split) } else { None };
        self.operands.iter().chain(split)
    }
}

impl Expr {
    pub fn children(&self) -> Vec<&Self> {
        match self {
            Self::Literal(_) | Self::Variable(_) => Vec::new(),
            Self::List(all) | Self::Function(_, all) => all.iter().collect(),
            Self::Splat(only) | Self::Field(only, _) | Self::Not(only) | Self::Negate(only) => vec![only],
            Self::Comprehension { element, source, filter, .. } => {
                [element, source].into_iter().chain(filter).map(|it| &**it).collect()
            }
            Self::Index(both) | Self::Binary(_, both) => both.iter().collect(),
            Self::Slice(list, bounds) => [list].into_iter().chain(bounds.iter().flatten()).map(|it| &**it).collect(),
            Self::Choose(three) => three.iter().collect(),
            Self::Node(node) => node.operands.iter().chain(node.attrs.iter().map(|attr| &attr.value)).collect(),
        }
    }
}

impl NewNode {
    /// The matched nodes whose attrs it takes.
    pub fn copied_nodes(&self) -> impl Iterator<Item = Slot> {
        self.attrs_from.into_iter().chain(if let Callee::Copy(slot) = self.callee { Some(slot) } else { None })
    }
}

impl Case {
    /// Every expression of the definitions, the conditions and the replacement, with those inside it.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let tests = self.conditions.iter().map(|condition| &condition.test);
        let mut pending = Vec::from_iter(self.definitions.iter().flatten().chain(tests).chain([&self.replacement]));
        std::iter::from_fn(move || pending.pop().inspect(|expr| pending.extend(expr.children())))
    }

    pub fn is_for_plugin(&self) -> bool {
        self.conditions.iter().any(|condition| matches!(condition.test, Expr::Function(Function::HasPlugin, _)))
    }

    /// Every node of the pattern.
    pub fn nodes(&self) -> impl Iterator<Item = &NodePattern> {
        let mut pending = self.pattern.top_nodes();
        std::iter::from_fn(move || {
            pending.pop().inspect(|node| pending.extend(node.children().flat_map(Pattern::top_nodes)))
        })
    }

    pub fn new_nodes(&self) -> impl Iterator<Item = &NewNode> {
        self.expressions().filter_map(|expr| if let Expr::Node(node) = expr { Some(&**node) } else { None })
    }
}
