//! Non-maximum suppression: the best boxes that do not overlap much.

use std::{cmp::Ordering, collections::BinaryHeap};

use grapline_ir::{DType, Op, Tensor};

use crate::{
    Call,
    buffer::typed,
    call::size,
    elementwise::cast::converted,
    error::{Result, require, require_shapes},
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
    /// Of equal scores, the first box is the best.
    fn cmp(&self, other: &Self) -> Ordering {
        (self.score + 0.0).total_cmp(&(other.score + 0.0)).then(other.number.cmp(&self.number))
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The area of the intersection over that of the union. A box is any two opposite corners.
fn overlap(a: [f32; 4], b: [f32; 4]) -> f32 {
    let ordered = |[y1, x1, y2, x2]: [f32; 4]| [y1.min(y2), x1.min(x2), y1.max(y2), x1.max(x2)];
    let area = |[top, left, bottom, right]: [f32; 4]| (bottom - top).max(0.0) * (right - left).max(0.0);
    let (a, b) = (ordered(a), ordered(b));
    let shared = area([a[0].max(b[0]), a[1].max(b[1]), a[2].min(b[2]), a[3].min(b[3])]);
    if area(a) <= 0.0 || area(b) <= 0.0 { 0.0 } else { shared / (area(a) + area(b) - shared) }
}

pub(crate) fn suppress(call: &Call) -> Result<Vec<Tensor>> {
    let (boxes, scores, most) = (&call.inputs[0], &call.inputs[1], size(call.scalar(2)?)?);
    require_shapes(scores.rank() == 1 && boxes.shape() == [scores.count(), 4])?;
    require_shapes(call.inputs[3..].iter().all(|input| input.rank() == 0))?;
    let given = |input: usize| (input < call.inputs.len()).then(|| call.real(input).map(|it| it as f32)).transpose();
    let most_overlap = given(3)?.map_or_else(|| call.float("iou_threshold"), Ok)?;
    let (least_score, softness) = (given(4)?.unwrap_or(f32::MIN), given(5)?.unwrap_or(0.0));
    require((0.0..=1.0).contains(&most_overlap) && softness >= 0.0, "a threshold is out of range")?;

    let (boxes, scores) = (converted(call, boxes, DType::F32)?, converted(call, scores, DType::F32)?);
    let (boxes, scores) = (typed::<f32>(&boxes)?, typed::<f32>(&scores)?);
    let candidates = scores.iter().enumerate().map(|(number, &score)| Candidate { score, number, compared: 0 });
    let mut queue: BinaryHeap<_> = candidates.filter(|candidate| candidate.score > least_score).collect();
    let (boxes, mut chosen) = (boxes.as_chunks().0, Vec::<Candidate>::new());
    while let Some(mut best) = queue.pop().filter(|_| chosen.len() < most) {
        call.spend(chosen.len() - best.compared + 1, 16)?;
        let mut overlaps = chosen[best.compared..].iter().rev().map(|it| overlap(boxes[best.number], boxes[it.number]));
        let score = match softness {
            0.0 if overlaps.any(|overlap| overlap > most_overlap) => continue,
            0.0 => best.score,
            _ => overlaps.fold(best.score, |score, overlap| score * (-0.5 / softness * overlap * overlap).exp()),
        };
        if score == best.score {
            chosen.push(best);
        } else if score > least_score {
            (best.score, best.compared) = (score, chosen.len());
            queue.push(best);
        }
    }

    let length = if call.operation.flag("pad_to_max_output_size") == Some(true) { most } else { chosen.len() };
    let (mut numbers, mut scores) = (call.blank::<i32>(&[length])?, call.blank::<f32>(&[length])?);
    chosen.iter().enumerate().for_each(|(at, it)| (numbers[at], scores[at]) = (it.number as i32, it.score));
    let (numbers, count) = (Tensor::vector(numbers), Tensor::scalar(chosen.len() as i32));
    Ok(match call.op() {
        Op::NonMaxSuppressionV4 => vec![numbers, count],
        Op::NonMaxSuppressionV5 => vec![numbers, converted(call, &Tensor::vector(scores), call.dtype("T")?)?, count],
        _ => vec![numbers],
    })
}
