use super::{
    check_refused,
    reshapes::{pixels, product, reshaped, sizes},
};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "repetition",
    summary: "Turns a Tile along one axis, as in Keras's UpSampling2D, into a ResizeNearestNeighbor.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::Tile]), propose),
};

/// Up to here, float32 finds the right pixel.
const MAX_SIDE: i64 = 1 << 16;
const MAX_VIEWS: usize = 8;

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    check_refused(graph, root)?;
    let ([tiled, multiples], dtype) = (graph.operands(root)?, graph.dtype(root.into())?);
    let (multiples, given) = (graph.ints(multiples)?, sizes(graph, tiled)?);
    let repeated = Vec::from_iter(multiples.iter().enumerate().filter(|&(_, &count)| count != 1));
    let &[(axis, &count @ 2..=MAX_SIDE)] = &repeated[..] else { return Err(Miss("it does not repeat one axis")) };
    ensure(dtype == DType::F32 && multiples.len() == given.len(), "its dtype is not float32")?;
    let run = product(&given[axis..]).or_miss("the size of what it repeats is not known")?;

    let before = |value: &Value| {
        let view = graph.producer(*value, Op::only_reshapes).ok()?;
        graph[view].inputs().first().copied()
    };
    let scaled = |image: Value| match sizes(graph, image).ok()?[..] {
        [_, Some(height), Some(width), Some(channels)] if run == channels => {
            Some((image, [height, width.checked_mul(count)?]))
        }
        [_, Some(height), Some(width), Some(channels)] if Some(run) == width.checked_mul(channels) => {
            Some((image, [height.checked_mul(count)?, width]))
        }
        _ => None,
    };
    let mut patch = Patch::new();
    let (image, sides) = match std::iter::successors(Some(tiled), before).take(MAX_VIEWS).filter_map(scaled).last() {
        Some((image, sides)) => (unrepeated(graph, image).unwrap_or(image).into(), sides),
        None => (reshaped(&mut patch, tiled.into(), dtype, &pixels(product(&given[..axis]), Some(run)))?, [count, 1]),
    };
    ensure(sides.iter().all(|&side| side <= MAX_SIDE), "the image is too large")?;
    let sides = patch.constant("size", constants::int_vector(&sides)?);
    let resize = Operation::new(Op::ResizeNearestNeighbor).with("T", dtype).with("half_pixel_centers", true);
    let resized = patch.add("resized", resize, [image, sides]);
    let result = reshaped(&mut patch, resized, dtype, &sizes(graph, root.into())?)?;
    Ok(patch.with_output(result))
}

/// The image whose pixels were repeated to make this one, so that one resize covers both the height and the width.
fn unrepeated(graph: &Editor, image: Value) -> Option<Value> {
    let resize = graph.sole_producer(image, &[Op::ResizeNearestNeighbor]).ok()?;
    let source = *graph[resize].inputs().first()?;
    let (small, large) = (sizes(graph, source).ok()?, sizes(graph, image).ok()?);
    let factor = |axis: usize| small.get(axis).copied()?.zip(large[axis]).map(|(small, large)| large % small == 0);
    (graph[resize].flag("half_pixel_centers") == Some(true) && factor(1)? && factor(2)?).then_some(source)
}
