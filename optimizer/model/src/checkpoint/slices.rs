//! Tensor slices. A partitioned variable may be restored in other slices than it was saved in.

use std::ops::Range;

use grapline_ir::{Tensor, element_count};
use grapline_proto::pb::{self, tensor_slice_proto::extent::HasLengthHack};

/// A range for each axis.
pub(super) type Region = Vec<Range<usize>>;

pub(super) fn whole(shape: &[usize]) -> Region {
    shape.iter().map(|&size| 0..size).collect()
}

pub(super) fn shape_of(region: &Region) -> Vec<usize> {
    region.iter().map(Range::len).collect()
}

fn within(shape: &[usize], extents: impl ExactSizeIterator<Item = (i64, Option<i64>)>) -> Option<Region> {
    (extents.len() == shape.len()).then_some(())?;
    let range = |((start, length), &size): ((i64, Option<i64>), &usize)| match length {
        None | Some(-1) => Some(0..size),
        Some(length) => {
            let (start, length) = (usize::try_from(start).ok()?, usize::try_from(length).ok()?);
            start.checked_add(length).filter(|&end| end <= size).map(|end| start..end)
        }
    };
    extents.zip(shape).map(range).collect()
}

/// Parses a slice spec such as `"4 5 0,2:-"`: the full shape, then a start and a length, or `-`, for each axis.
pub(super) fn parse(text: &str) -> Option<(Vec<usize>, Region)> {
    let (shape, extents) = text.trim().rsplit_once(' ')?;
    let shape: Vec<usize> = shape.split_whitespace().map(|size| size.parse().ok()).collect::<Option<_>>()?;
    let extent = |text: &str| match text.split_once(',') {
        Some((start, length)) => Some((start.parse().ok()?, Some(length.parse().ok()?))),
        None => (text == "-").then_some((0, None)),
    };
    let region = within(&shape, extents.split(':').map(extent).collect::<Option<Vec<_>>>()?.into_iter())?;
    Some((shape, region))
}

fn extents(slice: &pb::TensorSliceProto) -> impl ExactSizeIterator<Item = (i64, Option<i64>)> {
    slice.extent.iter().map(|extent| (extent.start, extent.has_length_hack.map(|HasLengthHack::Length(length)| length)))
}

pub(super) fn region_of(slice: &pb::TensorSliceProto, shape: &[usize]) -> Option<Region> {
    within(shape, extents(slice))
}

/// The index key for a slice of the tensor `name`. The encoding preserves the sort order of its parts.
pub(super) fn key_of(name: &[u8], slice: &pb::TensorSliceProto) -> Vec<u8> {
    let mut key = vec![0];
    for &byte in name {
        key.push(byte);
        key.extend(matches!(byte, 0 | 0xff).then_some(!byte));
    }
    key.extend([0, 1]);
    let rank = (slice.extent.len() as u64).to_be_bytes();
    let digits = &rank[rank.iter().take_while(|&&byte| byte == 0).count()..];
    key.push(digits.len() as u8);
    key.extend(digits);
    for number in extents(slice).flat_map(|(start, length)| [start, length.unwrap_or(-1)]) {
        // Of its `size` bytes, the first `size` bits encode the size, and the next bit the sign.
        let magnitude_bits = 64 - (if number < 0 { !number } else { number }).leading_zeros() as usize;
        let size = magnitude_bits / 7 + 1;
        let marked = i128::from(number) ^ (((1 << size) - 1) << (7 * size));
        key.extend(&marked.to_be_bytes()[16 - size..]);
    }
    key
}

pub(super) fn overlap(a: &Region, b: &Region) -> Region {
    a.iter().zip(b).map(|(a, b)| a.start.max(b.start)..a.end.min(b.end)).collect()
}

/// The `wanted` part of a tensor; `None` unless the pieces cover it exactly once.
pub(super) fn assemble(wanted: &Region, pieces: &[(Region, Tensor)]) -> Option<Tensor> {
    if let Some((_, piece)) = pieces.iter().find(|(region, _)| region == wanted) {
        return Some(piece.clone());
    }
    let mut runs = Vec::new();
    for (region, piece) in pieces {
        runs.extend(rows(wanted, region).map(|(place, elements)| (place, piece, elements)));
    }
    runs.sort_unstable_by_key(|&(place, ..)| place);
    let end = runs.iter().try_fold(0, |end, (place, _, elements)| (*place == end).then_some(end + elements.len()))?;
    let (shape, dtype) = (shape_of(wanted), pieces.first()?.1.dtype());
    (element_count(&shape) == Some(end)).then_some(())?;
    let Some(size) = dtype.size() else {
        let strings = runs.into_iter().flat_map(|(_, piece, elements)| &piece.strings().unwrap_or_default()[elements]);
        return Tensor::from_strings(&shape, strings.cloned().collect()).ok();
    };
    let mut bytes = Vec::with_capacity(end * size);
    for (_, piece, elements) in runs {
        bytes.extend_from_slice(&piece.bytes()?[elements.start * size..elements.end * size]);
    }
    Tensor::from_bytes(dtype, &shape, bytes.into()).ok()
}

/// Each run of elements that is contiguous in both regions: its offset in `wanted`, and its range in `piece`.
fn rows(wanted: &Region, piece: &Region) -> impl Iterator<Item = (usize, Range<usize>)> {
    let common = overlap(wanted, piece);
    let outer = (0..common.len()).rfind(|&axis| wanted[axis] != piece[axis]).unwrap_or(0);
    let count: usize = if common.iter().any(Range::is_empty) { 0 } else { shape_of(&common).iter().product() };
    let length: usize = if count == 0 { 1 } else { common[outer..].iter().map(Range::len).product() };
    (0..count).step_by(length).map(move |first| {
        let place_in = |region: &Region| {
            let (mut rest, mut place, mut stride) = (first, 0, 1);
            for (common, own) in common.iter().zip(region).rev() {
                place += (common.start + rest % common.len() - own.start) * stride;
                (rest, stride) = (rest / common.len(), stride * own.len());
            }
            place
        };
        (place_in(wanted), place_in(piece)..place_in(piece) + length)
    })
}

#[cfg(test)]
mod tests {
    use pb::tensor_slice_proto::Extent;

    use super::*;

    #[test]
    fn keys_are_those_that_tensorflow_writes() {
        let key = |start, length| {
            let extent =
                vec![Extent { start, has_length_hack: Some(HasLengthHack::Length(length)) }, Extent::default()];
            key_of(b"p", &pb::TensorSliceProto { extent })
        };
        assert_eq!(key(0, 2), b"\x00p\x00\x01\x01\x02\x80\x82\x80\x7f");
        assert_eq!(key(64, 8192), b"\x00p\x00\x01\x01\x02\xc0\x40\xe0\x20\x00\x80\x7f");
    }

    #[test]
    fn a_part_is_put_together_from_pieces_that_cover_it_once() {
        let left = (vec![0..2, 0..1], Tensor::new(&[2, 1], vec![1, 4]));
        let right = (vec![0..2, 1..3], Tensor::new(&[2, 2], vec![2, 3, 5, 6]));
        let part = |text, pieces: &[&(Region, Tensor)]| {
            assemble(&parse(text)?.1, &Vec::from_iter(pieces.iter().copied().cloned()))?.to_ints()
        };
        assert_eq!(part("2 3 -:-", &[&right, &left]), Some(vec![1, 2, 3, 4, 5, 6]));
        assert_eq!(part("2 3 1,1:0,2", &[&left, &right]), Some(vec![4, 5]));
        assert_eq!(part("2 3 -:-", &[&right]), None);
        assert_eq!(part("2 3 -:-", &[&left, &left, &left]), None);
        assert_eq!(part("2 3 1,2:-", &[&left, &right]), None);
    }
}
