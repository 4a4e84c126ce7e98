use grapline_target::Cause;

use super::{at_misreadings, identity_pool, image_transpose::with_sides_swapped};
use crate::{
    lower::reshapes::{ONE, pixels, product, reshaped, sizes},
    prelude::*,
};

pub(crate) const RULE: Rule = Rule {
    name: "image-reshape",
    summary: "Reshapes to 4-D by way of a 1x1 image, since OpenCV reshapes correctly only from one image to another. A Squeeze or ExpandDims that it misreads becomes a Reshape. It may turn -0.0 into 0.0.",
    numerics: Numerics::Safe,
    action: Action::Graph(|graph, rule| at_misreadings(graph, rule, is_wanted, propose)),
};

fn is_wanted(op: Op, cause: Cause) -> bool {
    use Cause::*;
    match op {
        Op::Reshape => matches!(cause, Reordered | RenamedOutput | ImageShape),
        Op::Squeeze | Op::ExpandDims => matches!(cause, Reordered | Axes | Batch | Untested | Storage),
        _ => false,
    }
}

fn propose(graph: &Editor, root: NodeId, _: Cause) -> Result<Patch, Miss> {
    let (mut patch, source, wanted) = (Patch::new(), graph[root].inputs()[0], sizes(graph, root.into())?);
    let view = |patch: &mut Patch, source, sizes: &[_]| reshaped(patch, source, DType::F32, sizes);
    let &[batch, height, width, channels] = &wanted[..] else {
        ensure(graph[root].op() != Op::Reshape, "its result is not 4-D")?;
        let result = view(&mut patch, source.into(), &wanted)?;
        return Ok(patch.with_output(result));
    };
    let mut image = source.into();
    let is_pixel = [height, width] == [ONE; 2];
    if is_pixel || graph.dims(source)?.len() != 4 {
        let pixel = pixels(batch, product(&wanted[1..]));
        ensure(pixel[0].is_none_or(|rows| rows == 1), "the size of an image is not known")?;
        image = view(&mut patch, image, &pixel)?;
    }
    if is_pixel {
        return Ok(patch.with_output(image));
    }
    image = patch.add("image", identity_pool(), [image]);
    // OpenCV treats a target shape whose first two sizes are 1 or -1 as a 1x1 image.
    let may_be_one = |size: Option<i64>| size.is_none_or(|size| size == 1);
    let result = if !may_be_one(batch) || !may_be_one(height) || channels == ONE {
        view(&mut patch, image, &wanted)?
    } else {
        ensure(height == ONE && width.is_some(), "the size of an image is not known")?;
        let column = view(&mut patch, image, &[batch, width, ONE, channels])?;
        with_sides_swapped(&mut patch, column)
    };
    Ok(patch.with_output(result))
}
