//! Builds a graph from a pattern, from its leaves up. Each node is run on sample values, and drawn again if it fails.

use fastrand::Rng;
use grapline_eval::Limits;
use grapline_ir::{AttrValue, DType, Op, Operation, Tensor};
use grapline_rewrite::util::ops;
use grapline_rule_syntax::{AttrPattern, Case, Example, Expr, Literal, NodePattern, Pattern, ROOT, Rest, Slot};

use super::{
    draw::{self, pick},
    placeholder,
};
use crate::{
    link::Linked,
    operation::{arguments, is_implied_by_inputs, is_index, is_list, with_dtypes},
    value::Val,
};

const TRIES_FOR_NODE: usize = 8;
const TRIES_FOR_GRAPH: usize = 256;
const NUMBERS: [f64; 14] = [0.0, 0.0, -0.0, 1.0, 1.0, -1.0, 2.0, 3.0, 6.0, 0.5, 0.25, 0.1, -2.5, 4.0];
const EXTREMES: [f64; 4] = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN, 6e4];

/// The position of a node, and one of its outputs.
type Output = (usize, usize);

pub(super) struct Node {
    pub name: &'static str,
    pub operation: Operation,
    pub inputs: Vec<Output>,
    /// One for each output.
    pub samples: Vec<Tensor>,
}

#[derive(Clone)]
enum Bound {
    Tensors(Vec<Output>),
    Attr(AttrValue),
}

/// What a tensor should be like.
#[derive(Clone)]
struct Wish {
    name: Option<&'static str>,
    /// `None` if any will do.
    dtype: Option<DType>,
    /// Its own, or for an index that of the tensor that it is about.
    shape: Vec<usize>,
    /// For an axis, a shape or the like, the name of the op's argument.
    index: Option<&'static str>,
    value: Option<&'static Literal>,
}

pub(super) struct Generator {
    rule: &'static Linked,
    case: &'static Case,
    random: Rng,
    /// For constants: some usual ones, and those that the case mentions.
    numbers: Vec<f64>,
    usual_dtype: DType,
    nodes: Vec<Node>,
    bindings: Vec<Option<Bound>>,
    tries_left: usize,
}

impl Generator {
    pub fn new(rule: &'static Linked, case: &'static Case, seed: u64) -> Self {
        let literals = case
            .expressions()
            .filter_map(|expr| if let Expr::Literal(it) = expr { Val::from(it).number().ok() } else { None });
        let numbers = literals.filter(|number| (1e-4..1e4).contains(&number.abs())).chain(NUMBERS).collect();
        let (nodes, bindings) = Default::default();
        Self {
            rule,
            case,
            random: Rng::with_seed(seed),
            numbers,
            usual_dtype: DType::F32,
            nodes,
            bindings,
            tries_left: 0,
        }
    }

    /// The nodes, of which the root is the last, and how many of its outputs are read.
    pub fn graph(&mut self) -> Option<(Vec<Node>, usize)> {
        (self.usual_dtype, self.tries_left) = (draw::any_dtype(&mut self.random), TRIES_FOR_GRAPH);
        (self.nodes, self.bindings) = (Vec::new(), vec![None; self.case.variables.len()]);
        let wish = Wish { name: None, dtype: None, shape: draw::shape(&mut self.random), index: None, value: None };
        let (root, _) = self.tensor(&self.case.pattern, wish)?;
        let outputs =
            if self.random.bool() { self.nodes[root].samples.len() } else { self.nodes[root].samples.len().min(1) };
        Some((std::mem::take(&mut self.nodes), outputs))
    }

    fn sample(&self, (node, port): Output) -> &Tensor {
        &self.nodes[node].samples[port]
    }

    fn push(&mut self, name: &'static str, operation: Operation, inputs: Vec<Output>, samples: Vec<Tensor>) -> Output {
        self.nodes.push(Node { name, operation, inputs, samples });
        (self.nodes.len() - 1, 0)
    }

    fn constant(&mut self, wish: &Wish, tensor: Tensor) -> Output {
        self.push(wish.name.unwrap_or("constant"), Operation::of_constant(tensor.clone()), Vec::new(), vec![tensor])
    }

    fn tensor(&mut self, pattern: &'static Pattern, mut wish: Wish) -> Option<Output> {
        let dtype = wish.dtype.unwrap_or(self.usual_dtype);
        let tensor = match pattern {
            Pattern::Bind(slot, inner) => return self.variable(*slot, inner, wish),
            Pattern::Either(all) => {
                let chosen = &all[self.random.usize(..all.len())];
                return self.tensor(chosen, wish);
            }
            Pattern::Node(node, port) => {
                let (at, _) = (0..TRIES_FOR_NODE).find_map(|_| self.node_or_undo(node, &mut wish))?;
                return (*port < self.nodes[at].samples.len()).then_some((at, *port));
            }
            Pattern::List(list) => Val::from(list).to_tensor(dtype).ok()?,
            &Pattern::Number(number) if wish.index.is_some() => Val::Float(number).to_tensor(dtype).ok()?,
            &Pattern::Number(number) => numbers(dtype, &wish.shape, || number)?,
            _ if let Some(value) = wish.value => Val::from(value).to_tensor(dtype).ok()?,
            _ if let Some(name) = wish.index => draw::index(&mut self.random, name, dtype, &wish.shape)?,
            Pattern::Any if self.random.u8(..5) > 0 => {
                let sample = numbers(dtype, &wish.shape, || 1.0)?;
                return Some(self.push(
                    wish.name.unwrap_or("input"),
                    placeholder(dtype, &wish.shape),
                    Vec::new(),
                    vec![sample],
                ));
            }
            Pattern::Any | Pattern::Constant | Pattern::Filled => {
                let is_filled = matches!(pattern, Pattern::Filled) || self.random.bool();
                let first = self.number(dtype);
                numbers(dtype, &wish.shape, || if is_filled { first } else { self.number(dtype) })?
            }
        };
        if wish.index.is_some() && matches!(pattern, Pattern::Any) && self.random.u8(..6) == 0 {
            // It is no constant, but its value is known.
            let constant = self.constant(&Wish { name: None, ..wish.clone() }, tensor.clone());
            return Some(self.push(
                wish.name.unwrap_or("index"),
                Operation::new(Op::Identity).with("T", dtype),
                vec![constant],
                vec![tensor],
            ));
        }
        Some(self.constant(&wish, tensor))
    }

    fn number(&mut self, dtype: DType) -> f64 {
        match dtype {
            _ if dtype.is_float() && self.random.u8(..16) == 0 => pick(&mut self.random, &EXTREMES),
            _ if dtype.is_float() || dtype.is_complex() => pick(&mut self.random, &self.numbers),
            _ if dtype.is_signed_integer() => pick(&mut self.random, &self.numbers).trunc(),
            _ => pick(&mut self.random, &self.numbers).trunc().abs(),
        }
    }

    fn variable(&mut self, slot: Slot, inner: &'static Pattern, mut wish: Wish) -> Option<Output> {
        if let Some(Bound::Tensors(bound)) = &self.bindings[slot] {
            return bound.first().copied();
        }
        wish.name =
            Some(&self.case.variables[slot]).filter(|_| slot != ROOT || wish.name.is_none()).map(String::as_str);
        for (_, example) in self.case.examples.iter().filter(|(of, _)| *of == slot) {
            match example {
                Example::Shape(shape) => wish.shape.clone_from(shape),
                Example::Value(value) => wish.value = Some(value),
            }
        }
        self.tensor(inner, wish).inspect(|&output| self.bindings[slot] = Some(Bound::Tensors(vec![output])))
    }

    fn node_or_undo(&mut self, pattern: &'static NodePattern, wish: &mut Wish) -> Option<Output> {
        self.tries_left = self.tries_left.checked_sub(1)?;
        let (count, bindings) = (self.nodes.len(), self.bindings.clone());
        self.node(pattern, wish).or_else(|| {
            self.nodes.truncate(count);
            self.bindings = bindings;
            wish.shape =
                if self.random.u8(..3) == 0 { draw::shape(&mut self.random) } else { std::mem::take(&mut wish.shape) };
            None
        })
    }

    fn node(&mut self, pattern: &'static NodePattern, wish: &Wish) -> Option<Output> {
        let base = &self.rule.ops[pick(&mut self.random, &pattern.ops)];
        let (signature, mut operation) = (base.signature()?, self.with_attrs(base, pattern, wish)?);
        let declared = &signature.definition().input_arg;
        let mut operands = Vec::from_iter(pattern.operands.iter().map(|operand| (operand, None)));
        if let Some((rest, start)) = &pattern.rest {
            let needed = declared.iter().filter(|arg| !is_list(arg)).count().saturating_sub(operands.len());
            let spare = if declared.iter().any(is_list) { self.random.usize(1..4) } else { 0 };
            let others = match rest {
                Rest::OutputsOf(split) => {
                    let (at, _) = self.tensor(split, Wish { name: None, ..wish.clone() })?;
                    Vec::from_iter((0..self.nodes[at].samples.len()).map(|port| Some((at, port))))
                }
                _ => vec![None; needed + spare],
            };
            operands.splice(start..start, others.into_iter().map(|output| (&Pattern::Any, output)));
        }
        let args = arguments(&mut operation, signature, operands.len()).ok()?;
        // An axis or a shape is drawn to fit the data.
        let mut order = Vec::from_iter(0..operands.len());
        order.sort_by_key(|&at| is_index(signature, args[at]));
        let mut first = None::<Vec<usize>>;
        for at in order {
            let (arg, (operand, output)) = (args[at], operands[at]);
            let index = is_index(signature, arg).then_some(arg.name.as_str());
            let shape = match &first {
                Some(first) if index.is_none() && !(is_list(arg) && self.random.bool()) => {
                    draw::partner(&mut self.random, base.op(), first)
                }
                _ => first.as_ref().unwrap_or(&wish.shape).clone(),
            };
            let dtype = DType::from_number(arg.r#type).or(operation.dtype(&arg.type_attr)).or(operation.dtype("T"));
            let output =
                output.or_else(|| self.tensor(operand, Wish { name: None, dtype, shape, index, value: None }))?;
            first = first.or_else(|| Some(self.sample(output).shape().to_vec()).filter(|_| index.is_none()));
            operands[at].1 = Some(output);
        }
        let mut inputs = Vec::from_iter(operands.into_iter().filter_map(|(_, output)| output));
        if let Some((Rest::Bind(slot), start)) = pattern.rest {
            let count = inputs.len() - pattern.operands.len();
            self.bindings[slot] = Some(Bound::Tensors(inputs[start..][..count].to_vec()));
        } else if base.op().is_commutative() && self.random.bool() {
            inputs.reverse();
        }
        let samples = Vec::from_iter(inputs.iter().map(|&input| self.sample(input).clone()));
        let operation = with_dtypes(operation, &args, &Vec::from_iter(samples.iter().map(Tensor::dtype))).ok()?;
        let results = if base.op() == Op::IdentityN { samples } else { run(&operation, &samples)? };
        Some(self.push(wish.name.unwrap_or_else(|| base.op_name()), operation, inputs, results))
    }

    fn with_attrs(&mut self, base: &Operation, pattern: &NodePattern, wish: &Wish) -> Option<Operation> {
        let (signature, mut operation) = (base.signature()?, base.clone());
        let of_result = signature.definition().output_arg.first().map(|arg| arg.type_attr.as_str());
        for declared in &signature.definition().attr {
            let (name, kind) = (declared.name.as_str(), declared.r#type.as_str());
            let named = pattern.attrs.iter().rev().find(|attr| attr.name == name).map(|attr| &attr.value);
            let is_implied = is_implied_by_inputs(signature, name);
            let is_free = declared.default_value.is_none()
                || is_implied
                || (named.is_some() || pattern.has_any_attrs) && self.random.bool();
            let value = match (named, wish.dtype) {
                (Some(AttrPattern::Is(Literal::List(all))), _) if !kind.starts_with("list") && kind != "shape" => {
                    let wished =
                        all.iter().find(|it| of_result == Some(name) && Val::from(*it).dtype().ok() == wish.dtype);
                    Val::from(wished.or(self.random.choice(all))?).to_attr(Some(kind)).ok()
                }
                (Some(AttrPattern::Is(literal)), _) => Val::from(literal).to_attr(Some(kind)).ok(),
                (Some(&AttrPattern::Bind(slot)), _) if let Some(Bound::Attr(value)) = &self.bindings[slot] => {
                    Some(value.clone())
                }
                (_, Some(dtype)) if of_result == Some(name) => Some(dtype.into()),
                _ if !is_free || is_implied && kind != "type" => None,
                _ if kind == "type" => {
                    draw::dtype(&mut self.random, signature, name, self.usual_dtype).map(AttrValue::from)
                }
                _ => draw::attr(&mut self.random, declared),
            };
            operation = value.into_iter().fold(operation, |operation, value| operation.with(name, value));
            if let Some(&AttrPattern::Bind(slot)) = named {
                self.bindings[slot] = operation.attr(name).cloned().map(Bound::Attr);
            }
        }
        Some(operation)
    }
}

fn run(operation: &Operation, inputs: &[Tensor]) -> Option<Vec<Tensor>> {
    grapline_eval::run(operation, inputs, &mut Limits { max_bytes: 1 << 28, max_work: 1 << 32 }).ok()
}

fn numbers(dtype: DType, shape: &[usize], next: impl FnMut() -> f64) -> Option<Tensor> {
    let count = grapline_ir::element_count(shape).filter(|&count| count <= 1 << 24)?;
    let wide = Tensor::new(shape, std::iter::repeat_with(next).take(count).collect());
    run(&ops::cast(DType::F64, dtype), &[wide])?.pop()
}
