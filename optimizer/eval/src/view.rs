//! Strided views, which express slices, transposes, broadcasts and diagonals.

use grapline_ir::Dims;
use smallvec::SmallVec;

use crate::geometry::Span;

/// Elements processed at a time: enough to amortize a call, and few enough to stay in cache.
pub(crate) const BLOCK: usize = 4096;
/// The side of the tiles in which a transpose is copied.
const TILE: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Axis {
    pub size: usize,
    /// In elements.
    pub stride: isize,
}

#[derive(Debug, Clone)]
pub(crate) struct View {
    pub axes: SmallVec<[Axis; 6]>,
    pub offset: isize,
}

impl View {
    /// A whole row-major tensor.
    pub fn of(shape: &[usize]) -> Self {
        let mut axes: SmallVec<[Axis; 6]> = shape.iter().map(|&size| Axis { size, stride: 0 }).collect();
        let mut stride = 1isize;
        for axis in axes.iter_mut().rev() {
            axis.stride = stride;
            stride = stride.wrapping_mul(axis.size as isize);
        }
        Self { axes, offset: 0 }
    }

    pub fn shape(&self) -> Dims {
        self.axes.iter().map(|axis| axis.size).collect()
    }

    pub fn narrowed(self, axis: usize, start: usize, count: usize) -> Self {
        self.stepped(axis, Span { start, count, stride: 1 })
    }

    pub fn stepped(mut self, axis: usize, span: Span) -> Self {
        let axis = &mut self.axes[axis];
        self.offset += axis.stride * span.start as isize;
        *axis = Axis { size: span.count, stride: if span.count > 1 { axis.stride * span.stride as isize } else { 0 } };
        self
    }

    pub fn permuted(&self, order: &[usize]) -> Self {
        Self { axes: order.iter().map(|&axis| self.axes[axis]).collect(), offset: self.offset }
    }

    /// The view, broadcast to `shape`.
    pub fn broadcast(&self, shape: &[usize]) -> Self {
        let mut axes: SmallVec<[Axis; 6]> = shape.iter().map(|&size| Axis { size, stride: 0 }).collect();
        for (wide, own) in axes.iter_mut().rev().zip(self.axes.iter().rev()).filter(|(_, own)| own.size != 1) {
            wide.stride = own.stride;
        }
        Self { axes, offset: self.offset }
    }

    /// An equivalent view with the fewest axes, but at least one. The view must not be empty.
    pub fn simplified(&self) -> Self {
        let mut axes = SmallVec::<[Axis; 6]>::new();
        for &axis in self.axes.iter().filter(|axis| axis.size != 1) {
            match axes.last_mut() {
                Some(outer) if outer.stride == axis.stride * axis.size as isize => {
                    *outer = Axis { size: outer.size * axis.size, stride: axis.stride };
                }
                _ => axes.push(axis),
            }
        }
        if axes.is_empty() {
            axes.push(Axis { size: 1, stride: 1 });
        }
        Self { axes, offset: self.offset }
    }

    /// The offset of a simplified view, if it is contiguous.
    pub fn contiguous_start(&self) -> Option<usize> {
        matches!(self.axes[..], [Axis { stride: 1, .. }]).then_some(self.offset as usize)
    }

    /// How many elements of a simplified view are best read at a time.
    pub fn block_size(&self) -> usize {
        if self.is_tiled() { TILE * self.row().size } else { 16 * BLOCK }
    }

    fn row(&self) -> Axis {
        self.axes[self.axes.len() - 1]
    }

    fn is_tiled(&self) -> bool {
        self.axes.len() > 1 && self.row().stride > 1 && self.row().size > 4 * TILE
    }

    /// The offset of each row of a simplified view, starting at row `first` and wrapping around forever.
    fn row_starts(&self, mut first: usize) -> impl Iterator<Item = isize> {
        let outer = &self.axes[..self.axes.len() - 1];
        let (mut counters, mut start) = (SmallVec::<[usize; 6]>::new(), self.offset);
        for axis in outer.iter().rev() {
            counters.push(first % axis.size);
            start += (first % axis.size) as isize * axis.stride;
            first /= axis.size;
        }
        std::iter::repeat_with(move || {
            let current = start;
            for (counter, axis) in counters.iter_mut().zip(outer.iter().rev()) {
                *counter += 1;
                start += axis.stride;
                if *counter < axis.size {
                    break;
                }
                *counter = 0;
                start -= axis.stride * axis.size as isize;
            }
            current
        })
    }

    /// Fills `out` with the elements of a simplified view, starting at element `first`.
    pub fn read(&self, source: &[u8], width: usize, first: usize, out: &mut [u8]) {
        match width {
            1 => self.read_words::<1>(source, first, out),
            2 => self.read_words::<2>(source, first, out),
            4 => self.read_words::<4>(source, first, out),
            8 => self.read_words::<8>(source, first, out),
            _ => self.read_words::<16>(source, first, out),
        }
    }

    fn read_words<const WIDTH: usize>(&self, source: &[u8], first: usize, out: &mut [u8]) {
        let (source, mut out) = (source.as_chunks::<WIDTH>().0, out.as_chunks_mut::<WIDTH>().0);
        let Axis { size, stride } = self.row();
        let copy = |start: isize, column: usize, out: &mut [[u8; WIDTH]]| {
            let start = start + column as isize * stride;
            match stride {
                0 => out.fill(source[start as usize]),
                1 => out.copy_from_slice(&source[start as usize..][..out.len()]),
                _ => (0..).zip(out).for_each(|(step, word)| *word = source[(start + step * stride) as usize]),
            }
        };
        let (starts, mut column) = (self.row_starts(first / size), first % size);
        if self.is_tiled() && column == 0 {
            let starts: Vec<_> = starts.take(out.len().div_ceil(size)).collect();
            for column in (0..size).step_by(TILE) {
                for (&start, row) in starts.iter().zip(out.chunks_mut(size)).filter(|(_, row)| row.len() > column) {
                    let end = row.len().min(column + TILE);
                    copy(start, column, &mut row[column..end]);
                }
            }
            return;
        }
        for start in starts {
            let row;
            (row, out) = out.split_at_mut(out.len().min(size - column));
            if row.is_empty() {
                break;
            }
            copy(start, std::mem::take(&mut column), row);
        }
    }

    /// Writes all of `source` to the positions of the view.
    pub fn write(&self, source: &[u8], width: usize, out: &mut [u8]) {
        if source.is_empty() {
            return;
        }
        let view = self.simplified();
        let Axis { size, stride } = view.row();
        let run = if stride == 1 { size * width } else { width };
        for (start, row) in view.row_starts(0).zip(source.chunks_exact(size * width)) {
            for (step, piece) in (0..).zip(row.chunks_exact(run)) {
                out[(start + step * stride) as usize * width..][..run].copy_from_slice(piece);
            }
        }
    }
}
