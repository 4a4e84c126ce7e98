//! Adds the nodes of a replacement, or computes them inside `const`.

use grapline_ir::{AttrValue, DType, Node, Op, Operation, Tensor, Value};
use grapline_rewrite::{Miss, Operand, OrMiss, ensure, target_allows, util::constants};
use grapline_rule_syntax::{Callee, Expr, Level, NewNode};
use smallvec::SmallVec;

use super::Evaluator;
use crate::{
    link::Origin,
    matcher::Mode,
    operation::{
        arguments, check_complete, is_implied_by_inputs, is_index, non_default_attrs, with_assumed_signature,
        with_attrs_of, with_dtypes,
    },
    value::Val,
};

impl Evaluator<'_> {
    /// `None` for a plain number or list, which takes the dtype that its place needs.
    pub(super) fn dtype_of(&self, value: &Val) -> Option<DType> {
        match value {
            &Val::Tensor(Operand::Existing(value)) => self.graph.dtype_of(value),
            &Val::Tensor(Operand::New { index, port }) => self.added[index].output_type(port),
            Val::Computed(tensor) => Some(tensor.dtype()),
            _ => None,
        }
    }

    pub(super) fn tensor(&self, value: &Val, dtype: Option<DType>) -> Result<Tensor, Miss> {
        match (value, dtype) {
            (Val::Computed(tensor), _) => Ok((**tensor).clone()),
            (Val::Tensor(_), _) | (_, None) => self.graph.tensor(value.matched()?),
            (_, Some(dtype)) => value.to_tensor(dtype),
        }
    }

    pub(super) fn operand(&mut self, value: &Val, dtype: DType, role: &'static str) -> Result<Operand, Miss> {
        match value {
            Val::Tensor(tensor) => Ok(*tensor),
            _ => Ok(self.add(role, Operation::of_constant(self.tensor(value, Some(dtype))?), &[])),
        }
    }

    fn add(&mut self, role: &'static str, operation: Operation, inputs: &[Operand]) -> Operand {
        self.added.push(operation.clone());
        self.patch.add(role, operation, inputs.iter().copied())
    }

    /// `name` is what `let` calls it.
    pub(super) fn node(&mut self, node: &'static NewNode, name: Option<&'static str>) -> Result<Val, Miss> {
        let operands = self.values(&node.operands)?;
        let attrs = node.attrs.iter().map(|attr| Ok((attr.name.as_str(), self.value(&attr.value)?)));
        let attrs = attrs.collect::<Result<Vec<_>, Miss>>()?;
        let mut choices: SmallVec<[&Operation; 2]> = match &node.callee {
            Callee::Ops(ids) => ids.iter().map(|&id| &self.attempt.rule.ops[id]).collect(),
            Callee::Copy(slot) => [self.graph[self.variable(*slot)?.matched()?.node].operation()].into_iter().collect(),
        };
        if let (Mode::Checking(choice), count) = (self.attempt.mode, choices.len()) {
            choices.rotate_left(choice % count);
        }
        let source = node.attrs_from.map(|slot| self.variable(slot)?.matched()).transpose()?;
        let existing: SmallVec<[Value; 4]> =
            operands.iter().map(Val::matched).collect::<Result<_, _>>().unwrap_or_default();
        let mut outcome = Err(Miss("it names no op"));
        for base in choices {
            let base =
                source.into_iter().fold(base.clone(), |base, source| with_attrs_of(base, &self.graph[source.node]));
            outcome = self.complete(base, &attrs, &operands);
            if outcome
                .as_ref()
                .is_ok_and(|(operation, _)| self.is_computing || target_allows(self.graph, operation, &existing))
            {
                break;
            }
        }
        let (operation, dtypes) = outcome?;
        for slot in node.copied_nodes() {
            let copied = self.variable(slot)?.matched()?.node;
            self.check_keeps_attrs(&self.graph[copied], node, &operation)?;
        }
        if self.is_computing {
            return self.compute(&operation, &operands, &dtypes);
        }
        let mut inputs = SmallVec::<[Operand; 4]>::new();
        for (at, (operand, dtype)) in operands.iter().zip(dtypes).enumerate() {
            let arg = operation.op().signature().and_then(|signature| signature.definition().input_arg.get(at));
            inputs.push(self.operand(operand, dtype, arg.map_or("operand", |arg| &arg.name))?);
        }
        let op = Some(operation.op().name()).filter(|name| !name.is_empty());
        Ok(Val::Tensor(self.add(name.or(op).unwrap_or("custom"), operation, &inputs)))
    }

    fn compute(&self, operation: &Operation, operands: &[Val], dtypes: &[DType]) -> Result<Val, Miss> {
        let inputs = operands.iter().zip(dtypes).map(|(operand, &dtype)| self.tensor(operand, Some(dtype)));
        let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
        let result = constants::compute(operation, &inputs)?;
        let may_round = self.case.numerics > Level::Exact && result.dtype().is_float();
        ensure(
            may_round || grapline_eval::is_exact(operation, &inputs),
            "TensorFlow may compute a constant in another way",
        )?;
        Ok(Val::Computed(result.into()))
    }

    /// The operation with all its attrs, and the dtype of each operand.
    fn complete(
        &self,
        mut operation: Operation,
        attrs: &[(&str, Val)],
        operands: &[Val],
    ) -> Result<(Operation, Vec<DType>), Miss> {
        let of_root = || self.graph.dtype(self.attempt.root.into());
        let given = |attr: &str| attrs.iter().find(|(name, _)| *name == attr).and_then(|(_, value)| value.dtype().ok());
        let known = Vec::from_iter(operands.iter().map(|operand| self.dtype_of(operand)));
        let is_typed = |(operand, dtype): (&Val, &Option<DType>)| dtype.is_some() || !matches!(operand, Val::Tensor(_));
        ensure(operands.iter().zip(&known).all(is_typed), "a dtype is unknown")?;
        if operation.signature().is_none() {
            let is_in_function = self.graph.library().edited_function().is_some();
            ensure(!is_in_function, "in a function, a custom op needs its signature from --op-defs or --plugin")?;
            let result = given("T").map_or_else(of_root, Ok)?;
            let plain = |operand: &Val| {
                if operand.to_attr(Some("int")).or(operand.to_attr(Some("list(int)"))).is_ok() {
                    DType::I32
                } else {
                    result
                }
            };
            let dtypes = Vec::from_iter(
                operands.iter().zip(&known).map(|(operand, dtype)| dtype.unwrap_or_else(|| plain(operand))),
            );
            operation = with_assumed_signature(&operation, &dtypes, result);
        }
        let base = operation.clone();
        let signature = base.signature().or_miss("a new op has no signature")?;
        for (name, value) in attrs {
            let declared = signature.definition().attr.iter().find(|attr| attr.name == *name);
            ensure(declared.is_some() || name.starts_with('_') || base.op() == Op::Other, "a new op has no such attr")?;
            operation = operation.with(name, value.to_attr(declared.map(|attr| attr.r#type.as_str()))?);
        }
        let args = arguments(&mut operation, signature, operands.len())?;
        let dtype_at = |at: usize| {
            let (arg, mut typed) =
                (args[at], args.iter().zip(&known).filter_map(|(arg, dtype)| Some((arg, (*dtype)?))));
            let mut of_sibling =
                || typed.find(|(other, _)| !arg.type_attr.is_empty() && other.type_attr == arg.type_attr);
            let dtype = known[at]
                .or(DType::from_number(arg.r#type))
                .or_else(|| Some(of_sibling()?.1))
                .or_else(|| given(&arg.type_attr));
            dtype.or_else(|| is_index(signature, arg).then_some(DType::I32)).map_or_else(of_root, Ok)
        };
        let dtypes = (0..operands.len()).map(dtype_at).collect::<Result<Vec<_>, _>>()?;
        operation = with_dtypes(operation, &args, &dtypes)?;
        let is_kept = |(name, value): &(&str, Val)| {
            !is_implied_by_inputs(signature, name)
                || operation.attr(name).is_some_and(|it| value.equals(&it.into()) == Ok(true))
        };
        ensure(attrs.iter().all(is_kept), "a new op's attr contradicts its operands")?;
        for (name, _) in signature.attrs().filter(|(_, default)| default.is_none()) {
            if operation.explicit_attr(name).is_none()
                && let Some(value) = self.inherited(&base, name)?
            {
                operation = operation.with(name, value.clone());
            }
        }
        check_complete(&operation).map(|()| (operation, dtypes))
    }

    /// A required attr's value in the matched nodes of the same op, or else in those that have it.
    fn inherited(&self, new: &Operation, name: &str) -> Result<Option<&AttrValue>, Miss> {
        let matched = self.attempt.nodes.iter().map(|&id| &self.graph[id]);
        let has_same_op = matched.clone().any(|node| node.op_name() == new.op_name());
        let mut values =
            matched.filter(|node| !has_same_op || node.op_name() == new.op_name()).filter_map(|node| node.attr(name));
        let first = values.next();
        let agree = values.all(|value| first.is_some_and(|first| first.is_same(value)));
        ensure(agree, "the matched nodes disagree on an attr that a new node needs; give it in the replacement")?;
        Ok(first)
    }

    /// A node that is copied matches with any attrs, so none of them may get lost unless the rule has thought of it.
    fn check_keeps_attrs(&self, source: &Node, written: &NewNode, new: &Operation) -> Result<(), Miss> {
        if self.attempt.rule.origin != Origin::User {
            return Ok(());
        }
        let is_mentioned = |name: &str| {
            self.case.nodes().flat_map(|node| &node.attrs).any(|attr| attr.name == name)
                || self.case.expressions().any(|expr| matches!(expr, Expr::Field(_, field) if field == name))
        };
        let is_kept = |name: &str| new.attr(name).is_some() && written.attrs.iter().all(|given| given.name != name);
        let is_lost = non_default_attrs(source).any(|name| !is_kept(name) && !is_mentioned(name));
        ensure(
            !is_lost || self.attempt.mode == Mode::Reversing,
            "the replacement would drop or override an attr that is not its default; name it in the pattern",
        )
    }
}
