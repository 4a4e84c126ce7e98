//! Feature crosses: for each row, every combination of one value from each column, joined or hashed.

use bytes::Bytes;
use grapline_ir::{DType, Op, Tensor};

use super::{
    hash::{combined, fingerprint64, keyed},
    sparse_rows,
};
use crate::{
    Call, EvalError,
    call::{BAD_ATTR, index},
    error::{BAD_SHAPES, NO_DTYPE, Result, require, require_shapes},
    features::ragged::{row_splits, splits_of},
};

/// The input that holds a column's values, and where each row starts in it.
struct Column {
    input: usize,
    splits: Vec<usize>,
    is_dense: bool,
}

impl Column {
    fn dense(call: &Call, input: usize) -> Result<Self> {
        let &[rows, width] = call.inputs[input].shape() else { return Err(BAD_SHAPES) };
        call.reserve(rows + 1, size_of::<usize>())?;
        Ok(Self { input, splits: (0..=rows).map(|row| row * width).collect(), is_dense: true })
    }

    fn sparse(call: &Call, [indices, input, shape]: [usize; 3]) -> Result<Self> {
        let (&[rows, _], &[count]) = (&call.shape(shape)?[..], call.inputs[input].shape()) else {
            return Err(BAD_SHAPES);
        };
        let ids = call.ints_shaped(indices, &[count, 2])?.into_iter().step_by(2).map(|id| index(id, rows));
        let ids = ids.collect::<Result<Vec<_>>>()?;
        require(ids.is_sorted(), "indices are out of order")?;
        call.reserve(rows + 1, size_of::<usize>())?;
        Ok(Self { input, splits: (0..=rows).map(|row| ids.partition_point(|&id| id < row)).collect(), is_dense: false })
    }

    fn ragged(call: &Call, input: usize, splits: usize) -> Result<Self> {
        let &[count] = call.inputs[input].shape() else { return Err(BAD_SHAPES) };
        Ok(Self { input, splits: row_splits(call, splits, count)?, is_dense: false })
    }

    fn texts(&self, call: &Call) -> Result<Vec<Bytes>> {
        match call.inputs[self.input].dtype() {
            DType::String => Ok(call.strings(self.input)?.to_vec()),
            _ => Ok(call.ints(self.input)?.iter().map(|value| value.to_string().into()).collect()),
        }
    }

    /// `key` selects SipHash.
    fn hashes(&self, call: &Call, key: Option<&[i64]>) -> Result<Vec<u64>> {
        let hash = |bytes: &[u8]| key.map_or_else(|| Ok(fingerprint64(bytes)), |key| keyed(key, bytes));
        if call.inputs[self.input].dtype() == DType::String {
            return call.strings(self.input)?.iter().map(|string| hash(string)).collect();
        }
        // Where TensorFlow hashes an integer at all, it reads only the low four bytes.
        let is_hashed = call.op() == Op::SparseCrossHashed && (key.is_some() || !self.is_dense);
        let of_int = |value: i64| if is_hashed { hash(&value.to_le_bytes()[..4]) } else { Ok(value as u64) };
        call.ints(self.input)?.into_iter().map(of_int).collect()
    }
}

/// The crossed values of all rows, and how many each row has. The last column varies fastest.
fn crossed(call: &Call, columns: &[Column]) -> Result<(Tensor, Vec<usize>)> {
    let rows = columns.first().map_or(0, |first| first.splits.len() - 1);
    require_shapes(columns.iter().all(|column| column.splits.len() == rows + 1))?;
    let (mut picks, mut lengths) = (Vec::new(), Vec::new());
    for row in 0..rows {
        let ranges: Vec<_> = columns.iter().map(|column| column.splits[row]..column.splits[row + 1]).collect();
        let count = ranges.iter().fold(1usize, |count, range| count.saturating_mul(range.len()));
        call.reserve(count, (columns.len() + 3) * size_of::<usize>())?;
        for number in 0..count {
            let mut stride = count;
            picks.extend(ranges.iter().map(|range| {
                stride /= range.len();
                range.start + number / stride % range.len()
            }));
        }
        lengths.push(count);
    }
    let (picks, is_hashed) = (picks.chunks(columns.len().max(1)), call.operation.flag("hashed_output"));
    let values = match is_hashed.unwrap_or(call.op() == Op::SparseCrossHashed) {
        true => hashed(call, columns, picks)?,
        false => {
            let texts = columns.iter().map(|column| column.texts(call)).collect::<Result<Vec<_>>>()?;
            let separator = if is_hashed.is_none() { &call.string(call.inputs.len() - 1)?[..] } else { b"_X_" };
            let joined = |pick: &[usize]| call.join(texts.iter().zip(pick).map(|(it, &at)| &it[at][..]), separator);
            Tensor::from_strings(&[picks.len()], picks.map(joined).collect::<Result<_>>()?)?
        }
    };
    Ok((values, lengths))
}

fn hashed(call: &Call, columns: &[Column], picks: std::slice::Chunks<usize>) -> Result<Tensor> {
    let (buckets, start, key) = match call.inputs {
        [.., _, is_strong, _] if call.op() == Op::SparseCrossHashed => {
            let (salt, is_strong) = (call.inputs.len() - 1, is_strong.bytes().is_some_and(|it| it[..] == [1]));
            (call.scalar(salt - 2)?, None, Some(call.ints_shaped(salt, &[2])?).filter(|_| is_strong))
        }
        _ => (call.int("num_buckets")?, Some(call.int("hash_key")? as u64), None),
    };
    let hashes = columns.iter().map(|column| column.hashes(call, key.as_deref())).collect::<Result<Vec<_>>>()?;
    let bucket = |pick: &[usize]| {
        let parts = start.into_iter().chain(hashes.iter().zip(pick).map(|(hashes, &at)| hashes[at]));
        (parts.reduce(combined).unwrap_or(0) % if buckets > 0 { buckets } else { i64::MAX } as u64) as i64
    };
    Ok(Tensor::vector(picks.map(bucket).collect()))
}

fn list_length(call: &Call, attr: &str) -> usize {
    call.operation.dtypes(attr).map_or(0, <[_]>::len)
}

/// `SparseCross`, `SparseCrossV2` and `SparseCrossHashed`.
pub(crate) fn sparse(call: &Call) -> Result<Vec<Tensor>> {
    let count = list_length(call, "sparse_types");
    require_shapes(call.int("N")? == count as i64)?;
    let sparse = (0..count).map(|at| Column::sparse(call, [at, count + at, 2 * count + at]));
    let dense = (0..list_length(call, "dense_types")).map(|at| Column::dense(call, 3 * count + at));
    let (values, lengths) = crossed(call, &sparse.chain(dense).collect::<Result<Vec<_>>>()?)?;
    let [indices, shape] = sparse_rows(&lengths);
    (call.operation.output_type(1) == Some(values.dtype())).then(|| vec![indices, values, shape]).ok_or(NO_DTYPE)
}

pub(crate) fn ragged(call: &Call) -> Result<Vec<Tensor>> {
    let [ragged, sparse, dense] =
        ["ragged_values_types", "sparse_values_types", "dense_types"].map(|attr| list_length(call, attr));
    require_shapes(list_length(call, "ragged_splits_types") == ragged && call.int("Nsparse")? == sparse as i64)?;
    let first_dense = 2 * ragged + 3 * sparse;
    let (mut ragged_at, mut sparse_at, mut dense_at) =
        (0..ragged, 2 * ragged..2 * ragged + sparse, first_dense..first_dense + dense);
    let column = |kind: char| match kind {
        'R' => ragged_at.next().map(|at| Column::ragged(call, at, ragged + at)),
        'S' => sparse_at.next().map(|at| Column::sparse(call, [at, at + sparse, at + 2 * sparse])),
        'D' => dense_at.next().map(|at| Column::dense(call, at)),
        _ => None,
    };
    let columns: Vec<_> =
        call.text("input_order")?.chars().map(column).collect::<Option<Result<_>>>().ok_or(BAD_ATTR)??;
    require(columns.len() == ragged + sparse + dense, "input_order does not list each input")?;
    let (values, lengths) = crossed(call, &columns)?;
    if values.dtype() != call.dtype("out_values_type")? {
        return Err(EvalError::Unsupported("an output dtype that hashed_output does not imply"));
    }
    Ok(vec![values, splits_of(call, call.dtype("out_row_splits_type")?, &lengths)?])
}
