//! The rows of an embedding table that random indices should include.

use grapline_ir::{Constant, Tensor};

const OUTLIER_ROWS: usize = 8;

/// The rows in which two tables of one shape differ.
pub(super) fn differing_rows(a: &Constant, b: &Constant) -> Option<Vec<usize>> {
    let bytes = |table: &Constant| table.to_tensor(1 << 24).ok().as_ref().and_then(Tensor::bytes).cloned();
    let (rows, a, b) = (*a.shape().first().filter(|_| a.shape() == b.shape())?, bytes(a)?, bytes(b)?);
    let size = a.len().checked_div(rows).filter(|&size| size > 0 && a.len() == b.len())?;
    let differing: Vec<_> = (0..rows).filter(|row| a[row * size..][..size] != b[row * size..][..size]).collect();
    (differing.len() < rows).then_some(differing)
}

/// The rows whose largest value has the greatest share of their length.
pub(super) fn rows_with_outliers(table: &Constant) -> Option<Vec<usize>> {
    let &[rows @ (1024..), width @ (1..)] = table.shape() else { return None };
    let table = table.to_tensor(table.stored_size()).ok()?;
    let share = |row: &[f32]| {
        let [peak, sum] = row.iter().fold([0f32; 2], |[peak, sum], it| [peak.max(it * it), sum + it * it]);
        peak / sum.max(f32::MIN_POSITIVE)
    };
    let shares = Vec::from_iter(table.elements::<f32>()?.chunks(width).map(share));
    let mut order = Vec::from_iter(0..rows);
    order.sort_by(|&a, &b| shares[b].total_cmp(&shares[a]));
    order.truncate(OUTLIER_ROWS);
    Some(order)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_with_one_large_value_comes_before_a_long_one() {
        let mut values = vec![1f32; 2048 * 4];
        values[..4].fill(100.0);
        values[101 * 4] = 9.0;
        assert_eq!(rows_with_outliers(&Tensor::new(&[2048, 4], values).into()).unwrap()[0], 101);
    }
}
