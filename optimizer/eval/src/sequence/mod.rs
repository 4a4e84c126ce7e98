//! Losses, decoders and distances for sequences of labels.

pub(crate) mod ctc_decoder;
pub(crate) mod ctc_loss;
pub(crate) mod edit_distance;

use crate::{
    Call,
    call::index,
    error::{BAD_SHAPES, Result, require},
    reduce::log_sum_exp::log_add,
};

/// The inputs of a CTC op: logits of shape `[time, batch, classes]`, and the length of each sequence.
struct Logits {
    values: Vec<f64>,
    classes: usize,
    lengths: Vec<usize>,
}

impl Logits {
    fn read(call: &Call, lengths: usize) -> Result<Self> {
        let &[time, batch, classes] = call.inputs[0].shape() else { return Err(BAD_SHAPES) };
        require(call.inputs[0].count() > 0, "the logits are empty")?;
        let lengths = call.ints_shaped(lengths, &[batch])?.into_iter().map(|length| index(length, time + 1));
        Ok(Self { values: call.floats(0)?, classes, lengths: lengths.collect::<Result<_>>()? })
    }

    /// The flat index of the first class.
    fn start(&self, step: usize, member: usize) -> usize {
        (step * self.lengths.len() + member) * self.classes
    }

    fn row(&self, step: usize, member: usize) -> &[f64] {
        &self.values[self.start(step, member)..][..self.classes]
    }

    fn log_softmax(&self, step: usize, member: usize) -> Vec<f64> {
        let row = self.row(step, member);
        let total = row.iter().copied().fold(f64::NEG_INFINITY, log_add);
        row.iter().map(|logit| logit - total).collect()
    }
}
