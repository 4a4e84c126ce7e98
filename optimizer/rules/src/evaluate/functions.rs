//! The functions of conditions and replacements.

use std::rc::Rc;

use grapline_eval::geometry;
use grapline_ir::{DType, DeviceName};
use grapline_rewrite::{
    Miss, Numerics, OrMiss, ensure,
    util::{constants, ops, shapes, zero_sign},
};
use grapline_rule_syntax::{Expr, Function};
use smallvec::SmallVec;

use super::{Evaluator, MAX_LENGTH};
use crate::{
    matcher::Mode,
    value::{self, Val},
};

/// The most elements of a constant that become a list.
const MAX_VALUES: usize = 1 << 16;

impl Evaluator<'_> {
    pub(super) fn function(&mut self, function: Function, arguments: &'static [Expr]) -> Result<Val, Miss> {
        use Function::*;
        let was_computing = self.is_computing;
        self.is_computing |= function == Const;
        let arguments = arguments.iter().map(|argument| self.value(argument)).collect::<Result<SmallVec<[_; 3]>, _>>();
        self.is_computing = was_computing;
        if function == IsKnown && arguments.is_err() {
            return Ok(Val::Bool(false));
        }
        let (graph, arguments) = (self.graph, arguments?);
        let tensor = |at: usize| arguments[at].matched();
        let node = |at: usize| Ok::<_, Miss>(&graph[tensor(at)?.node]);
        let tests = || Ok::<_, Miss>(arguments[0].list()?.iter().map(Val::truth));
        let count = |count: usize| Val::Int(count as i64);
        Ok(match function {
            DType => Val::DType(self.dtype_of(&arguments[0]).or_miss("a dtype is unknown")?),
            Rank => count(self.shape(&arguments[0])?.len()),
            Shape => Val::List(self.shape(&arguments[0])?),
            Size => {
                let product = |count: i64, size: &Val| Ok(count.saturating_mul(size.int()?));
                Val::Int(self.shape(&arguments[0])?.iter().try_fold(1, product)?)
            }
            SameShape => Val::Bool(shapes::have_same_shape(graph, tensor(0)?, tensor(1)?)),
            BroadcastsTo => Val::Bool(shapes::broadcasts_to(graph, tensor(0)?, tensor(1)?)),
            AxisOf => count(shapes::axis_of(graph, tensor(0)?, arguments[1].int()?)?),
            SameAxis => Val::Bool(shapes::is_same_axis(graph, tensor(0)?, arguments[1].int()?, arguments[2].int()?)),
            ReshapeTarget => Val::Computed(shapes::reshape_target(graph.dims(tensor(0)?)?)?.into()),
            IsTall => Val::Bool(shapes::is_tall(graph, tensor(0)?)),

            Const => Val::Computed(self.tensor(&arguments[0], None)?.into()),
            IsConstant => Val::Bool(graph.constant(tensor(0)?).is_ok()),
            Value => match &*self.elements(&arguments[0])? {
                [only] => only.clone(),
                _ => return Err(Miss("a constant does not have exactly one element")),
            },
            Values => Val::List(self.elements(&arguments[0])?),
            FillValue => {
                let element =
                    constants::uniform(graph, tensor(0)?).or_miss("a tensor is not filled with one known value")?;
                Val::elements_of(&element)?[0].clone()
            }
            Permutation => {
                ensure(graph.constant(tensor(0)?)?.shape().len() == 1, "perm is not a vector")?;
                let order =
                    geometry::permutation(&graph.ints(tensor(0)?)?).or_miss("perm is not a valid permutation")?;
                order.iter().copied().map(count).collect()
            }
            HasNoNegativeZero => Val::Bool(zero_sign::is_never_negative(graph, tensor(0)?)),
            HidesZeroSign => Val::Bool(zero_sign::is_unobservable(graph, tensor(0)?.node)),

            Inputs => node(0)?.inputs().iter().copied().map(Val::from).collect(),
            Users => count(
                node(0)?.uses().len() + usize::from(node(0)?.is_preserved() && tensor(0)?.node != self.attempt.root),
            ),
            HasControlEdges => Val::Bool(node(0)?.controls().len() + node(0)?.control_users().len() > 0),
            Device => Val::Text(node(0)?.device().map(|name| name.to_string()).unwrap_or_default().into()),
            DeviceType => {
                let name =
                    node(0)?.device().map(|name| DeviceName::parse(name).or_miss("a device's name is not valid"));
                Val::Text(name.transpose()?.and_then(|name| name.kind).unwrap_or_default().to_string().into())
            }
            CrossesDevices => {
                let both = node(0)?.device().zip(node(1)?.device());
                Val::Bool(both.is_some_and(|(from, to)| from != to && DeviceName::parse(from) != DeviceName::parse(to)))
            }
            IsOnCpu => Val::Bool(ops::is_on_cpu(graph, tensor(0)?.node)),
            IsCompiled => Val::Bool(graph.is_compiled(tensor(0)?.node)),

            IsFast => Val::Bool(graph.allows(Numerics::Fast)),
            Target => Val::Text(
                match graph.context().target() {
                    None => "none",
                    Some(target) if target.is_serving() => "serving",
                    Some(target) if target.is_tensorflow() => "tensorflow",
                    Some(_) => "other",
                }
                .into(),
            ),
            HasPlugin => Val::Bool(graph.context().has_plugin || matches!(self.attempt.mode, Mode::Checking(_))),
            IsRemappingSet => Val::Bool(graph.context().rewriter_config().remapping != 0),
            ProducerVersion => Val::Int(graph.producer_version().into()),

            IsKnown => Val::Bool(arguments[0].is_known()),
            Len => count(arguments[0].list()?.len()),
            Range => {
                let end = arguments[0].int()?;
                ensure(end <= MAX_LENGTH as i64, "a list is too long")?;
                self.steps += end.max(0) as usize;
                (0..end).map(Val::Int).collect()
            }
            All => Val::Bool(value::all(tests()?)?),
            Any => Val::Bool(value::any(tests()?)?),
            Min | Max => {
                arguments[usize::from((arguments[1].number()? < arguments[0].number()?) == (function == Min))].clone()
            }
            Abs => match arguments[0] {
                Val::Int(number) => Val::Int(number.checked_abs().or_miss("an integer overflows")?),
                _ => Val::Float(arguments[0].number()?.abs()),
            },
            IsPowerOfTwo => {
                let number = arguments[0].number()?;
                Val::Bool(
                    number.is_normal() && number > 0.0 && number.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1,
                )
            }
            CanRepresent => Val::Bool(holds_every_value(arguments[0].dtype()?, arguments[1].dtype()?)),
        })
    }

    fn shape(&self, tensor: &Val) -> Result<Rc<[Val]>, Miss> {
        Ok(match tensor {
            Val::Computed(tensor) => tensor.shape().iter().map(|&size| Val::Int(size as i64)).collect(),
            _ => self.graph.dims(tensor.matched()?)?.iter().copied().map(Val::from).collect(),
        })
    }

    fn elements(&self, constant: &Val) -> Result<Rc<[Val]>, Miss> {
        let count = if let Val::Computed(tensor) = constant {
            tensor.count()
        } else {
            self.graph.constant(constant.matched()?)?.count()
        };
        ensure(count <= MAX_VALUES, "a constant is too long")?;
        Val::elements_of(&self.tensor(constant, None)?)
    }
}

fn holds_every_value(wide: DType, narrow: DType) -> bool {
    use DType::*;
    match narrow {
        _ if wide == narrow => true,
        Bool => wide.is_integer() || wide.is_float(),
        F16 | BF16 => matches!(wide, F32 | F64),
        F32 => wide == F64,
        _ if narrow.is_integer() && wide.is_integer() => {
            wide.size() > narrow.size() && (wide.is_signed_integer() || !narrow.is_signed_integer())
        }
        I8 | U8 => wide.is_float(),
        I16 | U16 => matches!(wide, F32 | F64),
        I32 | U32 => wide == F64,
        _ => false,
    }
}
