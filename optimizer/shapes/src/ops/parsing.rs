//! Ops that parse records and prepare features.

use grapline_ir::Op;

use super::{ShapeFunction, context::Context};
use crate::{Dim, Fact};

pub(super) fn function(op: Op) -> Option<ShapeFunction> {
    use Op::*;
    Some(match op {
        ParseExample => |c| c.ranked(0, 1).and_then(|batch| examples(c, Some(&batch))),
        ParseExampleV2 => |c| examples(c, c.dims(0)),
        ParseSingleExample => |c| examples(c, Some(&[])),
        DecodeCSV => |c| (0..c.output_count()?).try_for_each(|_| c.emit_like(0)),
        RaggedTensorToTensor => |c| {
            // A scalar shape means an unknown rank, and -1 an unknown size.
            let asked = c.values(0).filter(|_| c.input(0).rank() == Some(1))?;
            c.emit(&asked.iter().map(|&size| if c.is_nonnegative(size) { size } else { Dim::HOLE }).collect::<Vec<_>>())
        },
        SparseFillEmptyRows => |c| {
            let (given, filled) = (c.ranked(0, 2)?, c.size());
            let rows = c.elements(2).and_then(|shape| shape.first().copied()).unwrap_or(Dim::HOLE);
            [&[filled, given[1]][..], &[filled], &[rows], &given[..1]].into_iter().try_for_each(|dims| c.emit(dims))
        },
        BoostedTreesBucketize => {
            |c| (0..c.output_count()?).try_for_each(|index| c.ranked(index, 1).and_then(|dims| c.emit(&dims)))
        }
        _ => return None,
    })
}

fn examples(c: &mut Context, batch: Option<&[Dim]>) -> Option<()> {
    let (sparse, dense) = (c.node.dtypes("sparse_types")?.len(), c.node.shapes("dense_shapes")?);
    let ragged = c.node.dtypes("ragged_value_types").map_or(0, <[_]>::len);
    (c.output_count()? == 3 * sparse + dense.len() + 2 * ragged).then_some(())?;
    let rank = batch.map_or(Dim::HOLE, |batch| Dim::of_count(batch.len() + 1));
    let counts: Vec<_> = (0..sparse).map(|_| c.size()).collect();
    counts.iter().try_for_each(|&count| c.emit(&[count, rank]))?;
    counts.iter().try_for_each(|&count| c.emit(&[count]))?;
    counts.iter().try_for_each(|_| c.emit(&[rank]))?;
    for shape in dense {
        match batch.zip(Fact::declared(shape).dims()) {
            Some((batch, each)) => c.emit_parts(&[batch, each]),
            None => c.emit_fact(Fact::unknown()),
        };
    }
    (0..ragged).try_for_each(|_| c.emit_holes(1))?;
    let splits = match batch {
        Some(&[size]) => c.add(size, Dim::ONE),
        _ => Dim::HOLE,
    };
    (0..ragged).try_for_each(|_| c.emit(&[splits]))
}
