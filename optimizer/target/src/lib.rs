//! Targets: which ops, attrs and inputs the runtime that will load a model supports.

mod encoding;
mod opencv;
mod profile;
mod refusals;
mod tensorflow_1;

use std::{fmt, path::Path};

use grapline_ir::{AttrValue, DType, Op, Operation};
use grapline_proto::did_you_mean;
use grapline_support::{FileError, Location, contents::Contents};
use rustc_hash::{FxHashMap, FxHashSet};

pub use opencv::{Cause, Encoding, ImportProblem, is_in_fused_subgraph};
pub use refusals::{MetaGraphs, Refusal, is_loaded};

/// The profile of a runtime, or consumer: the ops that it supports, and with which attrs and inputs.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Target {
    name: String,
    ops: FxHashMap<String, Vec<(String, Limit)>>,
    /// The `GraphDef` version of a consumer that checks versions.
    graph_version: Option<i32>,
    /// Whether a constant must store each of its elements.
    dense_constants: bool,
    /// The consumer that the profile describes or extends, if it has quirks that a profile cannot express.
    consumer: Option<Consumer>,
    /// The ops that a user's profile lists. The consumer's built-in checks do not apply to them.
    own_ops: FxHashSet<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Consumer {
    OpenCv,
    TensorFlow1,
    Serving,
}

/// A consumer's constraint on one attr or input.
#[derive(Debug, Clone, PartialEq)]
enum Limit {
    /// It does not know the attr, which must have its default value and be left out.
    Unknown,
    /// The attr must be written out.
    Required,
    /// The attr must be written out, with one of these values, as [`profile::format_value`] gives them.
    OneOf(Vec<String>),
    Constant,
    Computed,
    /// The input has one of these ranks, as far as is known.
    Ranks(Vec<usize>),
}

/// What is known of a node's inputs, by their index. By default, nothing is.
pub trait Inputs {
    fn is_constant(&self, _index: usize) -> Option<bool> {
        None
    }

    /// `None` for a size that is not known.
    fn sizes(&self, _index: usize) -> Option<Vec<Option<i64>>> {
        None
    }

    /// The elements of a short vector of integers.
    fn ints(&self, _index: usize) -> Option<Vec<i64>> {
        None
    }
}

impl Inputs for () {}

/// Why a target does not accept a node.
#[derive(Debug, Clone, Copy)]
enum Objection<'a> {
    Op,
    Limit(&'a str, &'a Limit),
    /// A limitation that a profile cannot express.
    Quirk(&'static str),
    ControlInput,
    SparseConstant,
}

impl Target {
    /// The names of the profiles that need no file.
    #[doc(hidden)]
    pub const BUILT_IN: &[&str] = &["tf2", "serving", "tf1.15", "opencv"];

    /// Loads a built-in profile by name, or else a YAML file by path.
    pub fn load(name_or_path: impl AsRef<Path>) -> Result<Self, FileError> {
        let path = name_or_path.as_ref();
        let (name, location) = (path.to_string_lossy(), Location::Path(path.to_owned()));
        if let Some(target) = Self::built_in(&name) {
            return Ok(target);
        }
        if !path.exists() {
            return Err(location.read_error(format!("there is no such file, {}", Self::built_in_hint(&name))));
        }
        let text = Contents::load(&location)?.bytes;
        let target = profile::parse(&text).map_err(|problem| location.read_error(problem))?;
        Ok(Self { name: name.into_owned(), ..target })
    }

    /// Parses the text of a profile.
    #[doc(hidden)]
    pub fn parse(text: &str) -> Result<Self, String> {
        profile::parse(text.as_bytes())
    }

    fn built_in(name: &str) -> Option<Self> {
        let parse = |text, consumer| {
            let profile = profile::parse(text).expect("a test reads each built-in profile");
            Self { consumer: Some(consumer), own_ops: FxHashSet::default(), ..profile }
        };
        let target = match name {
            "tf2" | "serving" => Self {
                ops: Op::all().iter().map(|op| (op.name().to_owned(), Vec::new())).collect(),
                consumer: (name == "serving").then_some(Consumer::Serving),
                ..Self::default()
            },
            "tf1.15" => parse(include_bytes!("../profiles/tf1.15.yaml"), Consumer::TensorFlow1),
            "opencv" => parse(include_bytes!("../profiles/opencv.yaml"), Consumer::OpenCv),
            _ => return None,
        };
        Some(Self { name: name.to_owned(), ..target })
    }

    fn built_in_hint(name: &str) -> String {
        format!("and the built-in targets are {}{}", Self::BUILT_IN.join(", "), did_you_mean(name, Self::BUILT_IN))
    }

    /// The built-in name, or the file's path.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the consumer is TensorFlow itself, rather than a converter that matches the patterns TensorFlow emits.
    pub fn is_tensorflow(&self) -> bool {
        matches!(self.name.as_str(), "tf2" | "tf1.15") || self.is_serving()
    }

    /// Whether the consumer is TensorFlow on a CPU with Grappler turned off, so that ops are fused ahead of time.
    pub fn is_serving(&self) -> bool {
        self.consumer == Some(Consumer::Serving)
    }

    /// Whether the consumer has the op at all. It may still refuse a node for its attrs or inputs.
    pub fn accepts(&self, op: &str) -> bool {
        self.ops.contains_key(op)
    }

    #[doc(hidden)]
    pub fn is_opencv(&self) -> bool {
        self.consumer == Some(Consumer::OpenCv)
    }

    /// Whether a node with this operation will be accepted once `Model::finish` has adjusted its attrs.
    #[doc(hidden)]
    pub fn allows(&self, operation: &Operation, inputs: &impl Inputs) -> bool {
        self.objection(operation, inputs).is_none()
    }

    fn limits(&self, operation: &Operation) -> &[(String, Limit)] {
        self.ops.get(operation.op_name()).map_or(&[], Vec::as_slice)
    }

    fn objection(&self, operation: &Operation, inputs: &impl Inputs) -> Option<Objection<'_>> {
        let Some(limits) = self.ops.get(operation.op_name()) else { return Some(Objection::Op) };
        let each_input = |name: &str, fits: &dyn Fn(usize) -> bool| {
            let is_named = |index: &usize| operation.input_arg(*index).is_some_and(|(arg, _)| arg.name == name);
            (0..operation.input_count().unwrap_or(0)).filter(is_named).all(fits)
        };
        let is_met = |name: &str, limit: &Limit| match (limit, operation.attr(name)) {
            (Limit::Constant, _) => each_input(name, &|index| inputs.is_constant(index) != Some(false)),
            (Limit::Computed, _) => each_input(name, &|index| inputs.is_constant(index) != Some(true)),
            (Limit::Ranks(ranks), _) => {
                each_input(name, &|index| inputs.sizes(index).is_none_or(|it| ranks.contains(&it.len())))
            }
            (Limit::Unknown, Some(value)) => is_default(operation, name, value) || is_hint(name),
            // An attr placeholder gets its value from the function's caller.
            (_, None | Some(AttrValue::Placeholder(_))) | (Limit::Required, _) => true,
            (Limit::OneOf(values), Some(AttrValue::Types(dtypes))) => {
                dtypes.iter().all(|dtype| values.iter().any(|value| value == dtype.name()))
            }
            (Limit::OneOf(values), Some(AttrValue::EmptyList))
                if values.iter().all(|it| DType::from_name(it).is_some()) =>
            {
                true
            }
            (Limit::OneOf(values), Some(value)) => values.contains(&profile::format_value(value)),
        };
        let unmet = limits.iter().find(|(name, limit)| !is_met(name, limit));
        let is_tensorflow_1 =
            self.consumer == Some(Consumer::TensorFlow1) && !self.own_ops.contains(operation.op_name());
        let quirk = || is_tensorflow_1.then(|| tensorflow_1::quirk(operation, inputs))?.map(Objection::Quirk);
        unmet.map(|(name, limit)| Objection::Limit(name, limit)).or_else(quirk)
    }
}

pub fn is_default(operation: &Operation, attr: &str, value: &AttrValue) -> bool {
    operation.signature().and_then(|signature| signature.default(attr)).is_some_and(|default| default.is_same(value))
}

/// Attrs that no result depends on, so that a consumer which does not know them can do without.
fn is_hint(attr: &str) -> bool {
    matches!(attr, "debug_name" | "grad_a" | "grad_b" | "grad_x" | "grad_y")
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}
