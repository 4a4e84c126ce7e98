//! The equation of `Einsum`.

use grapline_ir::MAX_RANK;
use smallvec::SmallVec;

pub type Labels = SmallVec<[Label; 6]>;

/// An equation such as `...ij,...jk->...ik`, with one or two inputs.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Einsum {
    inputs: SmallVec<[Subscripts; 2]>,
    output: Subscripts,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Subscripts {
    letters: SmallVec<[u8; 16]>,
    /// How many letters come before the ellipsis.
    ellipsis: Option<usize>,
}

/// The name of an axis.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Label {
    /// Axes with the same letter have the same size.
    Letter(u8),
    /// An axis of the ellipsis, counted from its last. These broadcast.
    Broadcast(usize),
}

/// A label for every axis. A repeated label means a diagonal, and one that is not in the output is summed over.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EinsumAxes {
    pub inputs: SmallVec<[Labels; 2]>,
    pub output: Labels,
}

impl Einsum {
    /// `None` if the equation is invalid, or has labels other than ASCII letters and digits.
    pub fn parse(equation: &str) -> Option<Self> {
        let (inputs, output) = equation.split_once('-')?;
        let output = output.strip_prefix('>')?;
        let inputs: SmallVec<[_; 2]> = inputs.split(',').map(Subscripts::parse).collect::<Option<_>>()?;
        let output = Subscripts::parse(output)?;
        let is_given = |letter| inputs.iter().any(|input| input.letters.contains(letter));
        (inputs.len() <= 2 && output.letters.iter().all(is_given)).then_some(Self { inputs, output })
    }

    /// The rank of an input, unless it has an ellipsis.
    pub fn input_rank(&self, index: usize) -> Option<usize> {
        self.inputs.get(index)?.rank()
    }

    /// The rank of the output, unless it has an ellipsis.
    pub fn output_rank(&self) -> Option<usize> {
        self.output.rank()
    }

    /// Labels the axes of inputs of these ranks.
    pub fn axes(&self, ranks: &[usize]) -> Option<EinsumAxes> {
        if ranks.len() != self.inputs.len() {
            return None;
        }
        let (mut inputs, mut widest) = (SmallVec::new(), 0);
        for (input, rank) in self.inputs.iter().zip(ranks) {
            let spare = rank.checked_sub(input.letters.len())?;
            widest = widest.max(spare);
            inputs.push(input.labels(spare)?);
        }
        Some(EinsumAxes { inputs, output: self.output.labels(widest)? })
    }
}

impl Subscripts {
    fn parse(text: &str) -> Option<Self> {
        let ellipsis = text.bytes().position(|byte| byte == b'.');
        let (before, rest) = text.as_bytes().split_at(ellipsis.unwrap_or(text.len()));
        let mut letters = SmallVec::from_slice(before);
        letters.extend_from_slice(if ellipsis.is_some() { rest.strip_prefix(b"...")? } else { rest });
        (letters.len() <= MAX_RANK && letters.iter().all(u8::is_ascii_alphanumeric))
            .then_some(Self { letters, ellipsis })
    }

    fn rank(&self) -> Option<usize> {
        self.ellipsis.is_none().then_some(self.letters.len())
    }

    fn labels(&self, ellipsis_rank: usize) -> Option<Labels> {
        let mut labels: Labels = self.letters.iter().copied().map(Label::Letter).collect();
        if ellipsis_rank > 0 {
            let at = self.ellipsis?;
            labels.insert_many(at, (0..ellipsis_rank).rev().map(Label::Broadcast));
        }
        Some(labels)
    }
}

#[cfg(test)]
mod tests {
    use super::{Label::*, *};

    #[test]
    fn ellipses_line_up_from_the_right() {
        let axes = Einsum::parse("a...,...b->...ba").unwrap().axes(&[3, 2]).unwrap();
        assert_eq!(axes.inputs[0][..], [Letter(b'a'), Broadcast(1), Broadcast(0)]);
        assert_eq!(axes.inputs[1][..], [Broadcast(0), Letter(b'b')]);
        assert_eq!(axes.output[..], [Broadcast(1), Broadcast(0), Letter(b'b'), Letter(b'a')]);
    }

    #[test]
    fn bad_equations_and_ranks_are_rejected() {
        for equation in ["ab", "a->b", "a,a,a->a", "a..->a", "...a...->a", "a->a->a"] {
            assert_eq!(Einsum::parse(equation), None, "{equation}");
        }
        let summed = Einsum::parse("...a->a").unwrap();
        assert!(summed.axes(&[1]).is_some());
        assert!(summed.axes(&[2]).is_none() && summed.axes(&[0]).is_none() && summed.axes(&[1, 1]).is_none());
    }
}
