//! Shape functions that are written as text, such as `"bhwc,#yx->byxc"`.
//!
//! Operands are separated by commas, and each character of one is an axis. Inputs beyond the last are ignored.
//!
//! | In an operand | Means |
//! | --- | --- |
//! | a letter | a size. Among inputs it may be repeated only if the kernel checks that; if no input has it, it is new |
//! | a digit | that size |
//! | `?` | any size |
//! | `*` | any number of axes, the same wherever it stands |
//! | `_` alone | an input that is ignored, or an output that is unknown |
//! | `#` first | the rest is matched with the input's values instead of its shape |

use super::context::{Context, Shape, unify, unify_all};
use crate::{Dim, Fact};

struct Bindings {
    letters: [Option<Dim>; 26],
    star: Option<Shape>,
}

pub(super) fn apply(c: &mut Context, pattern: &str) -> Option<()> {
    let (inputs, outputs) = pattern.split_once("->")?;
    let mut bindings = Bindings { letters: [None; 26], star: None };
    for (index, operand) in inputs.split(',').enumerate().filter(|(_, operand)| !matches!(*operand, "" | "_")) {
        match operand.strip_prefix('#') {
            Some("*") => bindings.star = c.values(index),
            Some(letters) => bindings.bind(letters, &c.values_counted(index, letters.len())?)?,
            None => c.dims(index).map_or(Some(()), |dims| bindings.bind(operand, dims))?,
        }
    }
    outputs.split(',').try_for_each(|operand| {
        let fact = bindings.shape(c, operand).map_or_else(Fact::unknown, |dims| Fact::of_dims(&dims));
        c.emit_fact(fact)
    })
}

/// Whether the inputs may have these shapes. An empty operand is a scalar here.
pub(super) fn fits(c: &Context, operands: &str) -> bool {
    let mut bindings = Bindings { letters: [None; 26], star: None };
    let given = operands.split(',').enumerate().filter(|(_, operand)| *operand != "_");
    given.filter_map(|(index, operand)| Some((operand, c.dims(index)?))).all(|(operand, dims)| {
        let earlier = bindings.star.take();
        let is_bound = bindings.bind(operand, dims).is_some();
        let star_agrees = earlier.as_ref().zip(bindings.star.as_ref()).is_none_or(|(a, b)| unify_all(a, b).is_some());
        bindings.star = bindings.star.take().or(earlier);
        is_bound && star_agrees
    })
}

impl Bindings {
    fn bind(&mut self, operand: &str, dims: &[Dim]) -> Option<()> {
        if let Some((before, after)) = operand.split_once('*') {
            let (head, rest) = dims.split_at_checked(before.len())?;
            let (middle, tail) = rest.split_at(rest.len().checked_sub(after.len())?);
            self.star = Some(middle.into());
            return self.bind(before, head).and_then(|()| self.bind(after, tail));
        }
        (operand.len() == dims.len()).then_some(())?;
        for (axis, &size) in operand.bytes().zip(dims) {
            if axis.is_ascii_digit() {
                unify(Dim::of((axis - b'0').into()), size)?;
            } else if axis.is_ascii_lowercase() {
                let bound = &mut self.letters[usize::from(axis - b'a')];
                *bound = Some(unify(bound.unwrap_or(size), size)?);
            }
        }
        Some(())
    }

    fn shape(&mut self, c: &mut Context, operand: &str) -> Option<Shape> {
        let mut dims = Shape::new();
        for axis in operand.bytes() {
            match axis {
                b'a'..=b'z' => dims.push(*self.letters[usize::from(axis - b'a')].get_or_insert_with(|| c.size())),
                b'0'..=b'9' => dims.push(Dim::of((axis - b'0').into())),
                b'*' => dims.extend_from_slice(self.star.as_ref()?),
                b'?' => dims.push(Dim::HOLE),
                _ => return None,
            }
        }
        Some(dims)
    }
}
