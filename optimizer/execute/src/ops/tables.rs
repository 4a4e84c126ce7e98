//! Hash tables, for vocabularies.

use std::collections::HashMap;

use bytes::Bytes;
use grapline_ir::{DType, Dims, Op, Operation, Tensor};

use super::{
    Outputs, Task,
    elements::{ElementShape, part},
    one,
    task::missing,
    variables::Registry,
};
use crate::{
    datum::Datum,
    error::{Result, raised, require, unsupported},
};

#[derive(Default)]
pub(crate) struct Tables {
    registry: Registry,
    all: Vec<Table>,
}

struct Table {
    key_dtype: DType,
    value_dtype: DType,
    value_shape: Dims,
    is_mutable: bool,
    /// `None` until an immutable table is initialized.
    entries: Option<HashMap<Bytes, Tensor>>,
    buckets: Option<Buckets>,
}

/// What a `MutableDenseHashTable` adds. It imports and exports a row for each bucket, whether or not that is in use.
struct Buckets {
    /// The keys that mark an empty and a deleted bucket.
    markers: [Bytes; 2],
    count: usize,
    max_load: f32,
}

impl Buckets {
    fn of(task: &Task, table: &Table) -> Result<Self> {
        if task.tensor(0)?.rank() > 0 || task.tensor(1)?.rank() > 0 {
            return Err(unsupported("keys that are vectors"));
        }
        let markers = [table.keys(task.tensor(0)?)?.swap_remove(0), table.keys(task.tensor(1)?)?.swap_remove(0)];
        let count = task.operation.int("initial_num_buckets").and_then(|it| usize::try_from(it).ok()).unwrap_or(0);
        let max_load = task.operation.float("max_load_factor").unwrap_or(0.0);
        require(markers[0] != markers[1], "the empty and the deleted key are equal")?;
        require(count >= 4 && count.is_power_of_two() && max_load > 0.0 && max_load < 1.0, "its buckets are invalid")?;
        Ok(Self { markers, count, max_load })
    }
}

impl Table {
    /// Like [`Self::keys`], but refuses those that mark buckets.
    fn usable_keys(&self, keys: &Tensor) -> Result<Vec<Bytes>> {
        let keys = self.keys(keys)?;
        let is_marker = |key| self.buckets.as_ref().is_some_and(|buckets| buckets.markers.contains(key));
        require(!keys.iter().any(is_marker), "a key is the empty or the deleted key").map(|()| keys)
    }

    fn import_buckets(&mut self, keys: &Tensor, values: &Tensor) -> Result<()> {
        let size = self.value_shape.iter().product::<usize>();
        require(keys.count().checked_mul(size) == Some(values.count()), "the keys and the values differ in shape")?;
        let mut entries = HashMap::new();
        for (number, key) in self.keys(keys)?.into_iter().enumerate() {
            if self.buckets.iter().all(|buckets| !buckets.markers.contains(&key)) {
                entries.insert(key, self.value(values, number)?);
            }
        }
        self.entries = Some(entries);
        self.buckets.iter_mut().for_each(|buckets| buckets.count = keys.count().max(1));
        Ok(())
    }

    /// The bytes of each key.
    fn keys(&self, keys: &Tensor) -> Result<Vec<Bytes>> {
        require(keys.dtype() == self.key_dtype, "the table has keys of a different dtype")?;
        Ok(match (keys.bytes(), keys.dtype().size()) {
            (Some(bytes), Some(width)) => bytes.chunks(width).map(|key| bytes.slice_ref(key)).collect(),
            _ => keys.strings().unwrap_or_default().to_vec(),
        })
    }

    /// The shape of the values of these keys.
    fn shape_for(&self, keys: &Tensor) -> Vec<usize> {
        [keys.shape(), &self.value_shape].concat()
    }

    fn value(&self, values: &Tensor, number: usize) -> Result<Tensor> {
        require(values.dtype() == self.value_dtype, "the table has values of a different dtype")?;
        part(values, number * self.value_shape.iter().product::<usize>(), &self.value_shape)
    }

    fn insert(&mut self, keys: &Tensor, values: &Tensor) -> Result<()> {
        require(values.shape() == self.shape_for(keys), "the keys and the values differ in shape")?;
        if let Some(entries) = self.entries.as_ref().filter(|_| !self.is_mutable) {
            return require(keys.count() == entries.len(), "the table was already initialized, with other data");
        }
        let (keys, mut entries) = (self.usable_keys(keys)?, self.entries.take().unwrap_or_default());
        if let Some(Buckets { count, max_load, .. }) = &mut self.buckets {
            while (entries.len() + keys.len()) as f32 > *count as f32 * *max_load && *count < usize::MAX / 2 {
                *count *= 2;
            }
        }
        for (number, key) in keys.into_iter().enumerate() {
            let value = self.value(values, number)?;
            let old = entries.insert(key, value.clone());
            require(self.is_mutable || old.is_none_or(|old| old == value), "a key has two values")?;
        }
        self.entries = Some(entries);
        Ok(())
    }
}

impl Task<'_, '_, '_> {
    /// The first input.
    fn table(&mut self) -> Result<&mut Table> {
        let Datum::Table(number) = self.inputs[0] else { return Err(raised("its first input is not a table")) };
        Ok(&mut self.executor.session.state.tables.all[number])
    }
}

pub(super) fn handle(task: Task) -> Outputs {
    let is_mutable = !matches!(task.op(), Op::HashTable | Op::HashTableV2 | Op::AnonymousHashTable);
    let value_shape =
        task.operation.shape("value_shape").map_or(Ok(Dims::new()), |it| ElementShape(it.0.clone()).known())?;
    require(grapline_ir::element_count(&value_shape).is_some(), "the shape of its values is too large")?;
    let (key_dtype, value_dtype) = (task.dtype("key_dtype")?, task.dtype("value_dtype")?);
    let entries = is_mutable.then(HashMap::new);
    let mut table = Table { key_dtype, value_dtype, value_shape, is_mutable, entries, buckets: None };
    if !task.inputs.is_empty() {
        table.buckets = Some(Buckets::of(&task, &table)?);
    }
    let (node, tables) = (task.step.node, &mut task.executor.session.state.tables);
    let is_anonymous = node.op_name().starts_with("Anonymous");
    let number = if is_anonymous { tables.registry.anonymous(node) } else { tables.registry.number(node) };
    if number == tables.all.len() {
        tables.all.push(table);
    }
    one(Datum::Table(number))
}

pub(super) fn fill(mut task: Task) -> Outputs {
    let (keys, values) = (task.tensor(1)?.clone(), task.tensor(2)?.clone());
    task.reserve(keys.count(), size_of::<(Bytes, Tensor)>())?;
    let replaces = matches!(task.op(), Op::LookupTableImport | Op::LookupTableImportV2);
    let table = task.table()?;
    if replaces && table.buckets.is_some() {
        return table.import_buckets(&keys, &values).map(|()| Vec::new());
    }
    if replaces && table.is_mutable {
        table.entries = None;
    }
    table.insert(&keys, &values).map(|()| Vec::new())
}

pub(super) fn remove(mut task: Task) -> Outputs {
    let keys = task.tensor(1)?.clone();
    task.reserve(keys.count(), size_of::<Bytes>())?;
    let table = task.table()?;
    require(table.is_mutable, "the table is immutable")?;
    for key in table.usable_keys(&keys)? {
        table.entries.get_or_insert_default().remove(&key);
    }
    Ok(Vec::new())
}

pub(super) fn fill_from_file(mut task: Task) -> Outputs {
    const LINE_NUMBER: i64 = -1;
    const WHOLE_LINE: i64 = -2;
    let files = task.executor.session.files.ok_or_else(|| unsupported("it reads a file, and none was given"))?;
    let text =
        files.asset(task.strings(1)?.first().ok_or_else(|| raised("its file name is missing"))?).map_err(raised)?;
    let operation = task.operation;
    let int = |attr| operation.int(attr).ok_or_else(|| missing(attr));
    let (wanted, offset) = (usize::try_from(int("vocab_size")?).ok(), int("offset")?);
    let delimiter = *operation.bytes("delimiter").and_then(|it| it.first()).ok_or_else(|| missing("delimiter"))?;
    let lines = text.split_inclusive(|&byte| byte == b'\n').take(wanted.unwrap_or(usize::MAX));
    let lines: Vec<_> = lines.map(|line| line.strip_suffix(b"\n").unwrap_or(line)).collect();
    let lines: Vec<_> = lines.into_iter().map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect();
    require(wanted.is_none_or(|wanted| wanted == lines.len()), "the file has fewer lines than `vocab_size`")?;
    require(!lines.iter().any(|line| line.is_empty()), "the file has an empty line")?;
    task.reserve(lines.len(), size_of::<(Bytes, Tensor)>())?;
    let dtypes = task.table().map(|table| (table.key_dtype, table.value_dtype))?;
    let mut column = |index: i64, dtype: DType| {
        if index == LINE_NUMBER {
            return Ok(Tensor::vector((0..lines.len() as i64).map(|number| number.wrapping_add(offset)).collect()));
        }
        let field = |line: &&[u8]| match index {
            WHOLE_LINE => Some(text.slice_ref(line)),
            _ => Some(text.slice_ref(line.split(|&byte| byte == delimiter).nth(index.try_into().ok()?)?)),
        };
        let fields =
            lines.iter().map(field).collect::<Option<_>>().ok_or_else(|| raised("a line has too few columns"))?;
        let fields = Tensor::from_strings(&[lines.len()], fields)?;
        match dtype {
            DType::String => Ok(fields),
            _ => task.kernel(&Operation::new(Op::StringToNumber).with("out_type", dtype), &[fields]),
        }
    };
    let (keys, values) = (column(int("key_index")?, dtypes.0)?, column(int("value_index")?, dtypes.1)?);
    task.table()?.insert(&keys, &values).map(|()| Vec::new())
}

pub(super) fn find(mut task: Task) -> Outputs {
    let (keys, defaults) = (task.tensor(1)?.clone(), task.tensor(2)?.clone());
    task.reserve(keys.count(), size_of::<Tensor>())?;
    let table = task.table()?;
    let entries = table.entries.as_ref().ok_or_else(|| raised("the table is not initialized"))?;
    let (dtype, shape) = (table.value_dtype, table.shape_for(&keys));
    let is_per_key = defaults.shape() == shape;
    require(is_per_key || defaults.shape() == &table.value_shape[..], "the default has the wrong shape")?;
    let value = |(number, key): (usize, Bytes)| match entries.get(&key) {
        Some(value) => Ok(value.clone()),
        None => table.value(&defaults, if is_per_key && table.is_mutable { number } else { 0 }),
    };
    let values = table.usable_keys(&keys)?.into_iter().enumerate().map(value).collect::<Result<Vec<_>>>()?;
    one(task.joined(dtype, &values, &shape)?)
}

/// TensorFlow guarantees no order. This one is deterministic.
pub(super) fn export(mut task: Task) -> Outputs {
    let table = task.table()?;
    let entries = table.entries.as_ref().ok_or_else(|| raised("the table is not initialized"))?;
    let mut rows = Vec::from_iter(entries.iter().map(|(key, value)| (key.clone(), value.clone())));
    rows.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    let (key_dtype, dtype, value_shape) = (table.key_dtype, table.value_dtype, table.value_shape.clone());
    let (mut key_shape, mut shape) = (vec![rows.len()], [&[rows.len()], &value_shape[..]].concat());
    if let Some((empty, count)) = table.buckets.as_ref().map(|it| (it.markers[0].clone(), it.count)) {
        task.reserve(count, size_of::<(Bytes, Tensor)>())?;
        rows.resize(count, (empty, task.zeros(dtype, &value_shape)?));
        (key_shape, shape) = (vec![count, 1], vec![count, value_shape.iter().product()]);
    }
    let (keys, values): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let keys = match key_dtype {
        DType::String => Tensor::from_strings(&key_shape, keys)?,
        dtype => Tensor::from_bytes(dtype, &key_shape, keys.concat().into())?,
    };
    Ok(vec![keys.into(), task.joined(dtype, &values, &shape)?.into()])
}

pub(super) fn size(mut task: Task) -> Outputs {
    one(Tensor::scalar(task.table()?.entries.as_ref().map_or(0, HashMap::len) as i64))
}
