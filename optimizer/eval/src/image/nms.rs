//! Non-maximum suppression.

use std::{cmp::Ordering, collections::BinaryHeap};

use grapline_ir::{DType, Op, Tensor};

use crate::{
    Call,
    buffer::typed,
    call::size,
    elementwise::cast::converted,
    error::{BAD_SHAPES, Result, require, require_shapes},
};

#[derive(PartialEq)]
struct Candidate {
    score: f32,
    number: usize,
    /// How many of the chosen boxes have already lowered its score.
    compared: usize,
}

impl Eq for Candidate {}

impl Ord for Candidate {
    /// On a tie, the box with the lower index wins.
    fn cmp(&self, other: &Self) -> Ordering {
        (self.score + 0.0).total_cmp(&(other.score + 0.0)).then(other.number.cmp(&self.number))
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Intersection over union. A box is any two opposite corners.
fn overlap(a: [f32; 4], b: [f32; 4]) -> f32 {
    let ordered = |[y1, x1, y2, x2]: [f32; 4]| [y1.min(y2), x1.min(x2), y1.max(y2), x1.max(x2)];
    let area = |[top, left, bottom, right]: [f32; 4]| (bottom - top).max(0.0) * (right - left).max(0.0);
    let (a, b) = (ordered(a), ordered(b));
    let shared = area([a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])]);
    if area(a) <= 0.0 || area(b) <= 0.0 { 0.0 } else { shared / (area(a) + area(b) - shared) }
}

#[derive(Clone, Copy)]
struct NmsParams {
    max: usize,
    iou_threshold: f32,
    score_threshold: f32,
    /// If nonzero, an overlap lowers a box's score instead of suppressing the box.
    sigma: f32,
}

impl NmsParams {
    /// The selected boxes, by descending score.
    fn choose(self, call: &Call, boxes: &[[f32; 4]], scores: impl Iterator<Item = f32>) -> Result<Vec<Candidate>> {
        let Self { max, iou_threshold, score_threshold, sigma } = self;
        require((0.0..=1.0).contains(&iou_threshold) && sigma >= 0.0, "a threshold is out of range")?;
        call.charge(boxes.len() + 1, 16)?;
        let candidates = scores.enumerate().map(|(number, score)| Candidate { score, number, compared: 0 });
        let mut queue: BinaryHeap<_> = candidates.filter(|candidate| candidate.score > score_threshold).collect();
        let mut chosen = Vec::<Candidate>::new();
        while let Some(mut best) = queue.pop().filter(|_| chosen.len() < max) {
            call.charge(chosen.len() - best.compared + 1, 16)?;
            let mut overlaps =
                chosen[best.compared..].iter().rev().map(|it| overlap(boxes[best.number], boxes[it.number]));
            let score = match sigma {
                0.0 if overlaps.any(|overlap| overlap > iou_threshold) => continue,
                0.0 => best.score,
                _ => overlaps.fold(best.score, |score, overlap| score * (-0.5 / sigma * overlap * overlap).exp()),
            };
            if score == best.score {
                chosen.push(best);
            } else if score > score_threshold {
                (best.score, best.compared) = (score, chosen.len());
                queue.push(best);
            }
        }
        Ok(chosen)
    }
}

pub(crate) fn suppress(call: &Call) -> Result<Vec<Tensor>> {
    let (boxes, scores, max) = (&call.inputs[0], &call.inputs[1], size(call.scalar(2)?)?);
    require_shapes(scores.rank() == 1 && boxes.shape() == [scores.count(), 4])?;
    require_shapes(call.inputs[3..].iter().all(|input| input.rank() == 0))?;
    let given =
        |input: usize| (input < call.inputs.len()).then(|| call.single_float(input).map(|it| it as f32)).transpose();
    let iou_threshold = given(3)?.map_or_else(|| call.float("iou_threshold"), Ok)?;
    let (score_threshold, sigma) = (given(4)?.unwrap_or(f32::MIN), given(5)?.unwrap_or(0.0));

    let (boxes, scores) = (converted(call, boxes, DType::F32)?, converted(call, scores, DType::F32)?);
    let (boxes, scores) = (typed::<f32>(&boxes)?, typed::<f32>(&scores)?);
    let params = NmsParams { max, iou_threshold, score_threshold, sigma };
    let chosen = params.choose(call, boxes.as_chunks().0, scores.iter().copied())?;
    let length = if call.operation.flag("pad_to_max_output_size") == Some(true) { max } else { chosen.len() };
    let (mut numbers, mut scores) = (call.zeroed::<i32>(&[length])?, call.zeroed::<f32>(&[length])?);
    chosen.iter().enumerate().for_each(|(at, it)| (numbers[at], scores[at]) = (it.number as i32, it.score));
    let (numbers, count) = (Tensor::vector(numbers), Tensor::scalar(chosen.len() as i32));
    Ok(match call.op() {
        Op::NonMaxSuppressionV4 => vec![numbers, count],
        Op::NonMaxSuppressionV5 => vec![numbers, converted(call, &Tensor::vector(scores), call.dtype("T")?)?, count],
        _ => vec![numbers],
    })
}

/// `CombinedNonMaxSuppression`: suppresses per class and image, and then keeps the top boxes over all classes.
pub(crate) fn combined(call: &Call) -> Result<Vec<Tensor>> {
    let &[batch, count, classes] = call.inputs[1].shape() else { return Err(BAD_SHAPES) };
    let kinds = [1, classes].into_iter().find(|&kinds| call.inputs[0].shape() == [batch, count, kinds, 4]);
    let (kinds, max, mut length) = (kinds.ok_or(BAD_SHAPES)?, size(call.scalar(2)?)?, size(call.scalar(3)?)?);
    require(max > 0 && length > 0, "a maximum output size is 0")?;
    let (iou_threshold, score_threshold) = (call.single_float(4)? as f32, call.single_float(5)? as f32);
    let params = NmsParams { max, iou_threshold, score_threshold, sigma: 0.0 };
    if call.flag("pad_per_class")? {
        length = length.min(max.saturating_mul(classes));
    }
    let (boxes, scores, clips) =
        (typed::<f32>(&call.inputs[0])?, typed::<f32>(&call.inputs[1])?, call.flag("clip_boxes")?);
    let (mut corners, mut counts) = (call.zeroed::<f32>(&[batch, length, 4])?, call.zeroed::<i32>(&[batch])?);
    let (mut best_scores, mut labels) = (call.zeroed::<f32>(&[batch, length])?, call.zeroed::<f32>(&[batch, length])?);
    for (image, total) in counts.iter_mut().enumerate() {
        let (rows, mut found) = (image * count..(image + 1) * count, Vec::new());
        for class in 0..classes {
            let own: Vec<_> = rows.clone().map(|row| boxes.as_chunks().0[row * kinds + class % kinds]).collect();
            let chosen = params.choose(call, &own, rows.clone().map(|row| scores[row * classes + class]))?;
            found.extend(chosen.into_iter().map(|it| (it.score, class as f32, own[it.number])));
        }
        found.sort_by(|a, b| b.0.total_cmp(&a.0));
        found.truncate(length);
        *total = found.len() as i32;
        for (at, (score, class, sides)) in (image * length..).zip(found) {
            (best_scores[at], labels[at]) = (score, class);
            corners.as_chunks_mut().0[at] = sides.map(|side| if clips { side.clamp(0.0, 1.0) } else { side });
        }
    }
    let [best_scores, labels] = [best_scores, labels].map(|values| Tensor::new(&[batch, length], values));
    Ok(vec![Tensor::new(&[batch, length, 4], corners), best_scores, labels, Tensor::vector(counts)])
}
