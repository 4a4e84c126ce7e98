//! `CTCLoss`, by the forward-backward algorithm of Graves et al.

use grapline_ir::Tensor;

use super::Logits;
use crate::{
    Call,
    call::{index, size},
    error::{Result, require, require_shapes},
    reduce::log_sum_exp::log_add,
};

const NEVER: f64 = f64::NEG_INFINITY;

/// The labels of each member of the batch.
fn labels(call: &Call, batch: usize) -> Result<Vec<Vec<usize>>> {
    let values = call.vector(2)?;
    require_shapes(call.inputs[1].shape() == [values.len(), 2])?;
    let (indices, mut labels) = (call.ints(1)?, vec![Vec::new(); batch]);
    require(indices.chunks(2).is_sorted_by(|a, b| a < b), "indices are out of order")?;
    for (pair, value) in indices.chunks(2).zip(values) {
        size(pair[1])?;
        labels[index(pair[0], batch)?].push(size(value)?);
    }
    Ok(labels)
}

/// For each step and state, the log probability of arriving there, without the step's own label.
fn arrivals(states: &[usize], log_probs: &[Vec<f64>], merges: bool) -> Vec<Vec<f64>> {
    let mut table = vec![(0..states.len()).map(|state| if state < 2 { 0.0 } else { NEVER }).collect::<Vec<_>>()];
    for (step, log_probs) in log_probs[..log_probs.len() - 1].iter().enumerate() {
        let from = |state: usize| table[step][state] + log_probs[states[state]];
        let arrival = |state: usize| {
            let is_blank = state.is_multiple_of(2);
            let skips = !is_blank && state > 1 && !(merges && states[state] == states[state - 2]);
            let moves = [merges || is_blank, state > 0, skips];
            (0..3).filter(|&back| moves[back]).map(|back| from(state - back)).fold(NEVER, log_add)
        };
        table.push((0..states.len()).map(arrival).collect());
    }
    table
}

/// The loss of each sequence, and its gradient. The blank is the last class.
pub(crate) fn loss(call: &Call) -> Result<Vec<Tensor>> {
    let (x, logits, merges) = (&call.inputs[0], Logits::read(call, 3)?, call.flag("ctc_merge_repeated")?);
    let blank = logits.classes - 1;
    let is_label = |label: &usize| *label < blank;
    let (mut losses, mut gradient) = (vec![0.0; logits.lengths.len()], call.zeroed::<f64>(x.shape())?);
    for (member, mut labels) in labels(call, losses.len())?.into_iter().enumerate() {
        let (length, given) = (logits.lengths[member], labels.len());
        require(given > 0, "a sequence has no labels")?;
        if call.flag("preprocess_collapse_repeated")? {
            labels.dedup();
        }
        require(labels.is_sorted_by_key(|label| !is_label(label)), "a label follows the end of its sequence")?;
        labels.retain(is_label);
        if given > length && call.flag("ignore_longer_outputs_than_inputs")? {
            continue;
        }
        require(given <= length, "a sequence is shorter than its labels")?;
        let mut states: Vec<_> = labels.iter().flat_map(|&label| [blank, label]).chain([blank]).collect();
        call.reserve(length * (2 * states.len() + logits.classes), size_of::<f64>())?;
        call.charge(length * states.len(), 128)?;
        let mut log_probs: Vec<_> = (0..length).map(|step| logits.log_softmax(step, member)).collect();
        // The backward pass is the forward pass of the reversed problem.
        let mut pass = || {
            states.reverse();
            log_probs.reverse();
            arrivals(&states, &log_probs, merges)
        };
        let (backward, forward) = (pass(), pass());
        let through = |step: usize, state: usize| {
            forward[step][state]
                + log_probs[step][states[state]]
                + backward[length - 1 - step][states.len() - 1 - state]
        };
        let total = (0..states.len()).map(|state| through(0, state)).fold(NEVER, log_add);
        losses[member] = -total;
        for (step, log_probs) in log_probs.iter().enumerate() {
            let row = &mut gradient[logits.start(step, member)..][..logits.classes];
            row.iter_mut().zip(log_probs).for_each(|(slope, log_prob)| *slope = log_prob.exp());
            for (state, &class) in states.iter().enumerate().filter(|_| total != NEVER) {
                row[class] -= (through(step, state) - total).exp();
            }
        }
    }
    Ok(vec![call.float_tensor(x.dtype(), &[losses.len()], losses)?, call.float_tensor(x.dtype(), x.shape(), gradient)?])
}
