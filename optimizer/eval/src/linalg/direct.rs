//! A `float32` MatMul that reads its left operand in place, so that a convolution needs no im2col.

use ndarray::{ArrayView2, Axis};
use pulp::{Arch, Simd, WithSimd};
use rayon::prelude::*;

use crate::buffer::for_blocks;

/// The columns of the right operand that one thread packs and multiplies, if there are few rows.
const PANEL: usize = 128;
const FEW_ROWS: usize = 96;
/// A multiple of the rows of each tile.
const BLOCK_ROWS: usize = 48;
/// Multiplications below which one thread does everything.
const PARALLEL_WORK: usize = 1 << 21;

/// A matrix whose rows are scattered over `elements`, each in the same pattern.
pub(crate) struct Rows<'a> {
    pub elements: &'a [f32],
    /// The offset of a row, by its index.
    pub start: &'a (dyn Fn(usize) -> usize + Sync),
    /// The pieces of a row: their offsets from its start, and their common length.
    pub runs: &'a [usize],
    pub run_length: usize,
}

/// Sets the row-major `out` to `a` times `b`.
pub(crate) fn multiply(a: &Rows, b: ArrayView2<f32>, out: &mut [f32]) {
    let (arch, (depth, columns)) = (Arch::new(), b.dim());
    let (rows, lanes) = (out.len() / columns, arch.dispatch(Lanes));
    let strip = if columns <= lanes { lanes } else { 2 * lanes };
    let compute = |first: usize, packed: &[f32], columns: usize, out: &mut [f32]| {
        let starts = Vec::from_iter((first..first + out.len() / columns).map(a.start));
        arch.dispatch(Block { a, starts: &starts, packed, strip, columns, out });
    };
    let is_large = out.len().saturating_mul(depth) >= PARALLEL_WORK;
    if rows > FEW_ROWS || columns <= PANEL {
        let packed = pack(b, strip);
        for_blocks(out, BLOCK_ROWS * columns, if is_large { usize::MAX } else { 0 }, &|number, out| {
            compute(number * BLOCK_ROWS, &packed, columns, out);
            true
        });
        return;
    }
    let multiply_panel = |panel: ArrayView2<f32>| {
        let mut part = vec![0.0; rows * panel.ncols()];
        compute(0, &pack(panel, strip), panel.ncols(), &mut part);
        part
    };
    let panels = Vec::from_iter(b.axis_chunks_iter(Axis(1), PANEL));
    let parts: Vec<_> = match is_large || b.len() >= PARALLEL_WORK / 8 {
        true => panels.into_par_iter().map(multiply_panel).collect(),
        false => panels.into_iter().map(multiply_panel).collect(),
    };
    for (number, part) in parts.iter().enumerate() {
        for (row, sums) in out.chunks_mut(columns).zip(part.chunks(part.len() / rows)) {
            row[number * PANEL..][..sums.len()].copy_from_slice(sums);
        }
    }
}

/// Cuts `b` into strips of columns, each row-major and padded with zeros.
fn pack(b: ArrayView2<f32>, strip: usize) -> Vec<f32> {
    let (depth, columns) = b.dim();
    let mut packed = vec![0.0; depth * columns.next_multiple_of(strip)];
    if b.strides()[1] == 1 || columns == 1 {
        for (step, row) in b.rows().into_iter().enumerate() {
            for (number, piece) in row.to_slice().unwrap_or_default().chunks(strip).enumerate() {
                let place = &mut packed[(number * depth + step) * strip..][..piece.len()];
                // Copies of a fixed size are inlined.
                match (place.as_chunks_mut::<16>(), piece.as_chunks::<16>()) {
                    (([place], []), ([piece], [])) => *place = *piece,
                    _ => place.copy_from_slice(piece),
                }
            }
        }
    } else {
        for (number, column) in b.columns().into_iter().enumerate() {
            let places = packed[number / strip * depth * strip + number % strip..].iter_mut().step_by(strip);
            match column.to_slice() {
                Some(column) => places.zip(column).for_each(|(place, &value)| *place = value),
                None => places.zip(column).for_each(|(place, &value)| *place = value),
            }
        }
    }
    packed
}

struct Lanes;

impl WithSimd for Lanes {
    type Output = usize;

    fn with_simd<S: Simd>(self, _: S) -> usize {
        size_of::<S::f32s>() / size_of::<f32>()
    }
}

/// Some rows of the result.
struct Block<'a> {
    a: &'a Rows<'a>,
    starts: &'a [usize],
    packed: &'a [f32],
    strip: usize,
    columns: usize,
    out: &'a mut [f32],
}

impl WithSimd for Block<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        // Each tile fills the registers of AVX2.
        match (self.strip == Lanes.with_simd(simd), self.starts.len()) {
            (true, _) => self.fill::<S, 8, 1>(simd),
            (false, ..=2) => self.fill::<S, 2, 2>(simd),
            (false, _) => self.fill::<S, 6, 2>(simd),
        }
    }
}

impl Block<'_> {
    /// Closures and iterator adapters are avoided, since one that is not inlined loses the CPU's features.
    #[inline(always)]
    #[allow(clippy::needless_range_loop)]
    fn fill<S: Simd, const ROWS: usize, const VECTORS: usize>(self, simd: S) {
        let Rows { elements, runs, run_length, .. } = *self.a;
        for (number, strip) in self.packed.chunks_exact(runs.len() * run_length * self.strip).enumerate() {
            let (first, weights) = (number * self.strip, S::as_simd_f32s(strip).0.as_chunks::<VECTORS>().0);
            let width = self.strip.min(self.columns - first);
            for (starts, out) in self.starts.chunks(ROWS).zip(self.out.chunks_mut(ROWS * self.columns)) {
                let mut sums = [[simd.splat_f32s(0.0); VECTORS]; ROWS];
                for (&run, weights) in runs.iter().zip(weights.chunks_exact(run_length)) {
                    let mut pieces = [&elements[..run_length]; ROWS];
                    for row in 0..ROWS {
                        // A short tile repeats its last row.
                        pieces[row] = &elements[starts[row.min(starts.len() - 1)] + run..][..run_length];
                    }
                    for step in 0..run_length {
                        for row in 0..ROWS {
                            let factor = simd.splat_f32s(pieces[row][step]);
                            for vector in 0..VECTORS {
                                sums[row][vector] =
                                    simd.mul_add_e_f32s(factor, weights[step][vector], sums[row][vector]);
                            }
                        }
                    }
                }
                // A copy, so that the sums stay in registers above.
                let totals = sums;
                for (row, totals) in out.chunks_mut(self.columns).zip(&totals) {
                    row[first..][..width].copy_from_slice(&bytemuck::cast_slice(totals)[..width]);
                }
            }
        }
    }
}
