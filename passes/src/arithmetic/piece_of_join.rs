use grapline_eval::geometry::{self, SliceEntry, SliceRange, Span, StridedSlice};

use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "piece-of-join",
    summary: "Replaces a slice or a gather that selects one operand of a Pack or a Concat with that operand.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::StridedSlice, Op::Slice, Op::GatherV2]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let whole = graph[root].inputs()[0];
    let join = &graph[graph.producer(whole, &[Op::Pack, Op::ConcatV2])?];
    let cut = Cut::of(graph, root, graph.dims(whole)?)?;
    if join.op() == Op::Pack {
        let axis = shapes::axis_of(graph, whole, join.int("axis").or_miss("its axis is not a number")?)?;
        ensure(cut.axis == axis && cut.count == 1 && cut.drops_axis, "it does not pick one of the packed tensors")?;
        return Ok(Patch::forward(*join.inputs().get(cut.start).or_miss("its index is out of range")?));
    }
    let &axis = join.inputs().last().or_miss("the Concat has no axis")?;
    ensure(
        cut.axis == shapes::axis_of(graph, whole, graph.int(axis)?)? && !cut.drops_axis,
        "it does not slice along the Concat's axis",
    )?;
    Ok(Patch::forward(graph.concat_operand_at(whole.node, cut.axis, cut.start, cut.count)?))
}

/// A contiguous range along one axis of known size. All other axes are taken whole.
struct Cut {
    axis: usize,
    start: usize,
    count: usize,
    drops_axis: bool,
}

impl Cut {
    fn of(graph: &Editor, id: NodeId, dims: &[Dim]) -> Result<Self, Miss> {
        let inputs = graph[id].inputs();
        let size_of =
            |axis: usize| dims[axis].known().map(|size| size as usize).or_miss("it slices an axis of unknown size");
        let index = |axis: usize, index: i64| {
            let start = geometry::normalize_axis(index, size_of(axis)?).or_miss("its index is out of range")?;
            Ok(Self { axis, start, count: 1, drops_axis: true })
        };
        let mut cuts = Vec::new();
        match graph[id].op() {
            Op::GatherV2 => {
                let is_one = graph.constant(inputs[1])?.shape().is_empty() && graph[id].int("batch_dims") == Some(0);
                ensure(is_one && graph.int(inputs[1])? >= 0, "it does not gather one nonnegative scalar index")?;
                cuts.push(index(shapes::axis_of(graph, inputs[0], graph.int(inputs[2])?)?, graph.int(inputs[1])?)?);
            }
            Op::Slice => {
                let (begin, size) = (graph.ints(inputs[1])?, graph.ints(inputs[2])?);
                ensure(begin.len() == dims.len() && size.len() == dims.len(), "its bounds do not fit its input")?;
                for axis in
                    (0..dims.len()).filter(|&i| begin[i] != 0 || size[i] != -1 && Some(size[i]) != dims[i].known())
                {
                    let start = usize::try_from(begin[axis]).or_miss("its bounds do not fit its input")?;
                    let count = if size[axis] == -1 { size_of(axis)?.wrapping_sub(start) } else { size[axis] as usize };
                    cuts.push(Self { axis, start, count, drops_axis: false });
                }
            }
            _ => {
                let [begin, end, strides] = [1, 2, 3].map(|input| graph.ints(inputs[input]));
                let slice = StridedSlice::expand(&graph[id], dims.len(), &begin?, &end?, &strides?);
                for (axis, entry) in slice.or_miss("its bounds do not fit its input")?.entries.into_iter().enumerate() {
                    match entry {
                        SliceEntry::Index(at) => cuts.push(index(axis, at)?),
                        SliceEntry::Range(SliceRange { begin: None | Some(0), end: None, stride: 1 }) => {}
                        SliceEntry::Range(range @ SliceRange { stride: 1, .. }) => {
                            let Span { start, count, .. } = range.resolve(size_of(axis)?);
                            cuts.extend((count != size_of(axis)?).then_some(Self {
                                axis,
                                start,
                                count,
                                drops_axis: false,
                            }));
                        }
                        _ => return Err(Miss("it adds an axis, or has a stride")),
                    }
                }
            }
        }
        cuts.pop().filter(|_| cuts.is_empty()).or_miss("it does not slice along exactly one axis")
    }
}
