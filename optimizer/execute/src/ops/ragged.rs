//! Ragged tensors as variants. Each is serialized into a string, so that TensorLists and array ops can hold it.

use bytes::{Buf, BufMut, Bytes};
use grapline_ir::{DType, Tensor, element_count};

use super::{
    Outputs, Task,
    elements::{ElementShape, part},
    one,
};
use crate::{
    datum::Datum,
    error::{Result, raised, require, unsupported},
};

const BAD_SPLITS: &str = "a row partition is malformed";

struct Ragged {
    /// Outermost first. Each starts at 0, is sorted, and ends at the length of the next level.
    splits: Vec<Vec<i64>>,
    values: Tensor,
}

fn put_ints(out: &mut Vec<u8>, values: impl ExactSizeIterator<Item = i64>) {
    out.put_u64(values.len() as u64);
    values.for_each(|value| out.put_i64(value));
}

fn get_ints(encoded: &mut Bytes) -> Option<Vec<i64>> {
    (0..encoded.try_get_u64().ok()?).map(|_| encoded.try_get_i64().ok()).collect()
}

impl Ragged {
    fn checked(splits: Vec<Vec<i64>>, values: Tensor) -> Result<Self> {
        let lengths = splits.iter().skip(1).map(|next| Some(next.len() as i64 - 1));
        let mut levels = splits.iter().zip(lengths.chain([values.shape().first().map(|&rows| rows as i64)]));
        require(
            levels.all(|(it, end)| it.first() == Some(&0) && it.is_sorted() && it.last().copied() == end),
            BAD_SPLITS,
        )?;
        Ok(Self { splits, values })
    }

    fn rows(&self) -> Result<usize> {
        let rows = self.splits.first().map(|splits| splits.len() - 1).or(self.values.shape().first().copied());
        rows.ok_or_else(|| raised("a scalar has no rows"))
    }

    fn row(&self, row: usize) -> Result<Self> {
        let (mut start, mut end, mut splits) = (row, row + 1, Vec::new());
        for level in &self.splits {
            splits.push(level[start..=end].iter().map(|split| split - level[start]).collect());
            (start, end) = (level[start] as usize, level[end] as usize);
        }
        let inner = &self.values.shape()[1..];
        let shape = if splits.is_empty() { inner.to_vec() } else { [&[end - start], inner].concat() };
        let values = part(&self.values, start * inner.iter().product::<usize>(), &shape)?;
        Ok(Self { splits: splits.into_iter().skip(1).collect(), values })
    }

    fn encoded(&self) -> Bytes {
        let mut out = Vec::new();
        out.put_i32(self.values.dtype().number());
        out.put_u64(self.splits.len() as u64);
        self.splits.iter().for_each(|splits| put_ints(&mut out, splits.iter().copied()));
        put_ints(&mut out, self.values.shape().iter().map(|&size| size as i64));
        let strings = self.values.strings().unwrap_or_default();
        put_ints(&mut out, strings.iter().map(|string| string.len() as i64));
        strings.iter().chain(self.values.bytes()).for_each(|bytes| out.put_slice(bytes));
        out.into()
    }

    fn decoded(mut encoded: Bytes) -> Option<Self> {
        let dtype = DType::from_number(encoded.try_get_i32().ok()?)?;
        let splits = (0..encoded.try_get_u64().ok()?).map(|_| get_ints(&mut encoded)).collect::<Option<_>>()?;
        let (shape, lengths) = (ElementShape(get_ints(&mut encoded)).known().ok()?, get_ints(&mut encoded)?);
        let string = |length: i64| (length as usize <= encoded.len()).then(|| encoded.split_to(length as usize));
        let values = match dtype {
            DType::String => Tensor::from_strings(&shape, lengths.into_iter().map(string).collect::<Option<_>>()?),
            _ => Tensor::from_bytes(dtype, &shape, encoded),
        };
        Self::checked(splits, values.ok()?).ok()
    }
}

pub(super) fn to_variant(mut task: Task) -> Outputs {
    let last = task.inputs.len() - 1;
    let splits = (0..last).map(|input| task.ints(input)).collect::<Result<_>>()?;
    let ragged = Ragged::checked(splits, task.tensor(last)?.clone())?;
    task.reserve(ragged.values.byte_size(), 1)?;
    if !task.is_set("batched_input") {
        return one(Tensor::from_strings(&[], vec![ragged.encoded()])?);
    }
    let rows = ragged.rows()?;
    task.reserve(rows, size_of::<Tensor>() + 16 * (last + ragged.values.rank()))?;
    one(Tensor::from_strings(&[rows], (0..rows).map(|row| Ok(ragged.row(row)?.encoded())).collect::<Result<_>>()?)?)
}

/// Stacks the ragged tensors of an input of this shape, each of whose axes becomes a ragged one.
fn stacked(task: &mut Task, shape: &[usize], parts: &[Ragged], depth: usize) -> Result<Ragged> {
    let dtype = task.dtype("Tvalues")?;
    if depth == 0 && shape.len() == 1 && task.operation.int("output_ragged_rank") == Some(0) {
        let rows = parts.iter().map(|part| Some(part.values.clone())).collect();
        let unknown = ElementShape(parts.is_empty().then(Vec::new));
        return Ok(Ragged { splits: Vec::new(), values: task.stacked(dtype, rows, &unknown)? });
    }
    let mut splits = Vec::new();
    for axis in 1..shape.len() {
        let rows = element_count(&shape[..axis]).unwrap_or(usize::MAX);
        task.reserve(rows, size_of::<i64>())?;
        splits.push((0..=rows).map(|row| (row * shape[axis]) as i64).collect());
    }
    let mut levels = vec![vec![0]; depth + 1];
    for part in parts {
        let outer = [0, part.rows()? as i64];
        for (level, own) in levels.iter_mut().zip([&outer[..]].into_iter().chain(part.splits.iter().map(|it| &it[..])))
        {
            let offset = level[level.len() - 1];
            level.extend(own[1..].iter().map(|split| split.saturating_add(offset)));
        }
    }
    splits.extend(levels);
    let values: Vec<_> = parts.iter().map(|part| part.values.clone()).collect();
    let [values, _] = task.concatenated(dtype, &values, ElementShape(parts.is_empty().then(|| vec![0])))?;
    Ok(Ragged { splits, values })
}

pub(super) fn from_variant(mut task: Task) -> Outputs {
    let (input, dtype, split_dtype) = (task.tensor(0)?.clone(), task.dtype("Tvalues")?, task.dtype("Tsplits")?);
    task.reserve(input.byte_size() + input.count() * size_of::<Ragged>(), 1)?;
    let parts = task.strings(0)?.iter().cloned().map(Ragged::decoded).collect::<Option<Vec<_>>>();
    let mut parts = parts.ok_or_else(|| unsupported("its input was not made by RaggedTensorToVariant"))?;
    let rank = task.operation.int("output_ragged_rank").and_then(|rank| usize::try_from(rank).ok()).unwrap_or(0);
    require(rank >= input.rank() || (rank, input.rank()) == (0, 1), "output_ragged_rank is too small")?;
    let depth = rank.saturating_sub(input.rank());
    task.reserve(rank, size_of::<Tensor>())?;
    let is_declared = task.operation.int("input_ragged_rank").is_some_and(|it| it == -1 || it == depth as i64);
    let fits = |part: &Ragged| part.splits.len() == depth && part.values.dtype() == dtype;
    require(is_declared && parts.iter().all(fits), "a ragged tensor has the wrong rank or dtype")?;
    let whole =
        if input.rank() == 0 { parts.swap_remove(0) } else { stacked(&mut task, input.shape(), &parts, depth)? };
    let tensor = |splits: &Vec<i64>| Tensor::from_ints(split_dtype, &[splits.len()], splits);
    let outputs = whole.splits.iter().map(tensor).chain([Some(whole.values)]).map(|it| it.map(Datum::from));
    outputs.collect::<Option<_>>().ok_or_else(|| raised("the splits do not fit their dtype"))
}
