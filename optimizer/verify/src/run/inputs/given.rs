//! The inputs that a user gives in files.

use std::{collections::BTreeSet, path::PathBuf};

use bytes::Bytes;
use grapline_ir::{DType, Tensor, Value};
use grapline_model::{saved::folder::WARM_UP, warm_up::Call};
use grapline_proto::did_you_mean;
use grapline_support::Location;

use super::slot::Slot;
use crate::run::{
    arrays::{self, Arrays},
    entry::{Entry, tensor_named},
    numbers::{cast, is_inexact, retyped, storage_dtype},
    prepared::Feeds,
};

#[derive(Clone)]
struct Array {
    /// `None` for a `.npy` file that was given without one.
    name: Option<String>,
    tensor: Tensor,
    file: Location,
}

/// A set of arrays for each run: those of one `.npz` file, and all the `.npy` files.
#[derive(Clone, Default)]
pub(crate) struct Given(Vec<Vec<Array>>);

impl Given {
    pub fn read(files: &[(Option<String>, PathBuf)]) -> Result<Self, String> {
        let (mut sets, mut shared) = (Vec::<Vec<Array>>::new(), Vec::new());
        for (name, path) in files {
            let file = Location::Path(path.clone());
            match (arrays::read(path).map_err(|error| error.to_string())?, name) {
                (Arrays::One(tensor), _) => shared.push(Array { name: name.clone(), tensor, file }),
                (Arrays::Named(all), None) => {
                    let array = |(name, tensor)| Array { name: Some(name), tensor, file: file.clone() };
                    sets.push(all.into_iter().map(array).collect());
                }
                (_, Some(name)) => {
                    let problem = format!("a .npz file has its own array names; leave out {name}=");
                    return Err(file.read_error(problem).to_string());
                }
            }
        }
        if sets.is_empty() && !shared.is_empty() {
            sets.push(Vec::new());
        }
        sets.iter_mut().for_each(|set| set.extend(shared.iter().cloned()));
        Ok(Self(sets))
    }

    pub fn of_calls(calls: &[Call]) -> Self {
        let array = |(key, tensor): (&String, &Tensor)| Array {
            name: Some(key.clone()),
            tensor: tensor.clone(),
            file: WARM_UP.into(),
        };
        Self(calls.iter().map(|call| call.inputs.iter().map(array).collect()).collect())
    }

    /// Each set that has an input of the entry, by itself. Without any, one that is empty.
    pub fn each_for(&self, entry: &Entry) -> Vec<Self> {
        let is_for = |array: &Array| array.name.as_ref().is_none_or(|name| position(entry, name).is_some());
        let sets =
            Vec::from_iter(self.0.iter().filter(|set| set.iter().any(is_for)).map(|set| Self(vec![set.clone()])));
        if sets.is_empty() { vec![Self::default()] } else { sets }
    }

    pub fn set_count(&self) -> usize {
        self.0.len()
    }

    /// Adds to each entry's inputs the tensors that the arrays name, `may_be_fed`, and the remaining placeholders.
    pub fn complete(&self, entries: &mut [Entry], may_be_fed: &[Value]) -> Result<(), String> {
        let complete = |entry: &mut Entry| {
            let (mut cuts, own) =
                (entry.input_values(), BTreeSet::from_iter(entry.inputs.iter().map(|endpoint| &*endpoint.name)));
            let is_needed = entry.needed(&cuts);
            let named = |set: &Vec<Array>| {
                let loose = set.iter().filter_map(|array| array.name.as_deref()).filter(|name| !own.contains(name));
                BTreeSet::from_iter(loose.filter_map(|name| tensor_named(entry.graph(), name)))
            };
            let sets: Vec<_> = self.0.iter().map(named).collect();
            cuts.extend(sets.iter().flatten().filter(|value| sets.iter().all(|set| set.contains(value))));
            let others = sets.iter().flatten().chain(may_be_fed).copied();
            entry.add_inputs(others.filter(|value| is_needed[value.node.index()]));
            entry.add_placeholders(&cuts);
        };
        let is_complete = Entry::are_complete(&Vec::from_iter(&*entries), complete);
        entries.iter_mut().zip(is_complete).filter(|(_, is_complete)| !is_complete).for_each(|(it, _)| complete(it));
        let is_known = |name: &str| {
            entries.iter().any(|entry| position(entry, name).is_some() || tensor_named(entry.graph(), name).is_some())
        };
        let Some((array, name)) =
            self.0.iter().flatten().find_map(|it| Some((it, it.name.as_ref().filter(|it| !is_known(it))?)))
        else {
            return Ok(());
        };
        let inputs = BTreeSet::from_iter(entries.iter().flat_map(|entry| &entry.inputs).map(|endpoint| &endpoint.name));
        let hint = match did_you_mean(name, &inputs) {
            hint if hint.is_empty() => format!("; its inputs are {:?}", Vec::from_iter(inputs)),
            hint => hint,
        };
        Err(array.file.read_error(format!("the model has no input {name:?}{hint}")).to_string())
    }

    /// Adds the signature's default value for each input that no array is given for.
    pub fn add_defaults(&mut self, entry: &Entry) {
        let defaults = Vec::from_iter(entry.inputs.iter().map(|endpoint| entry.default_of(endpoint)));
        if defaults.iter().all(Option::is_none) {
            return;
        }
        self.0.resize_with(self.0.len().max(1), Vec::new);
        let required =
            entry.inputs.iter().zip(&defaults).filter(|(endpoint, value)| endpoint.is_required && value.is_none());
        let required = Vec::from_iter(required.map(|(endpoint, _)| &endpoint.name));
        let only = match (&required[..], &entry.inputs[..]) {
            ([only], _) => Some(*only),
            (_, [only]) => Some(&only.name),
            _ => None,
        };
        for set in &mut self.0 {
            set.iter_mut().filter(|array| array.name.is_none()).for_each(|array| array.name = only.cloned());
            let given = BTreeSet::from_iter(set.iter().filter_map(|array| position(entry, array.name.as_ref()?)));
            let lacking = defaults.iter().enumerate().filter(|(at, _)| !given.contains(at));
            set.extend(lacking.filter_map(|(at, value)| {
                let name = Some(entry.inputs[at].name.clone());
                Some(Array { name, tensor: value.clone()?, file: entry.location() })
            }));
        }
    }

    /// For each set, its tensor for each slot.
    pub(super) fn feeds(&self, entry: &Entry, slots: &[Slot]) -> Result<Vec<Feeds>, String> {
        let required: Vec<_> = (0..slots.len()).filter(|&index| slots[index].is_required()).collect();
        let feeds_of = |set: &Vec<Array>| {
            let mut feeds = vec![None; slots.len()];
            for Array { name, tensor, file } in set {
                let refuse = |problem: String| file.read_error(problem).to_string();
                let index = match (name, &required[..]) {
                    (Some(name), _) => position(entry, name),
                    (None, &[only]) => Some(only),
                    (None, _) => {
                        let names = Vec::from_iter(slots.iter().map(|slot| &slot.name));
                        return Err(refuse(format!("say which of {names:?} it is for, as NAME=FILE")));
                    }
                };
                if let Some(index) = index
                    && feeds[index].replace(fit(tensor, &slots[index]).map_err(refuse)?).is_some()
                {
                    let name = &slots[index].name;
                    return Err(refuse(format!("{name:?} is given twice; for several runs, give a .npz for each")));
                }
            }
            Ok(feeds)
        };
        self.0.iter().map(feeds_of).collect()
    }
}

fn position(entry: &Entry, name: &str) -> Option<usize> {
    let by_tensor =
        || entry.inputs.iter().position(|endpoint| Some(endpoint.value) == tensor_named(entry.graph(), name));
    entry.inputs.iter().position(|endpoint| endpoint.name == name).or_else(by_tensor)
}

fn fit(tensor: &Tensor, slot: &Slot) -> Result<Tensor, String> {
    let (name, shape) = (&slot.name, tensor.shape());
    let fits = |sizes: &Vec<i64>| {
        sizes.len() == shape.len() && sizes.iter().zip(shape).all(|(&size, &own)| size < 0 || size as usize == own)
    };
    if let Some(declared) = slot.declared.as_ref().filter(|sizes| !fits(sizes)) {
        return Err(format!("its shape for {name:?} is {shape:?}, and the model takes {declared:?}"));
    }
    convert(tensor, slot.dtype).ok_or_else(|| {
        format!("its {} for {name:?} does not fit the model's {}; convert it with .astype", tensor.dtype(), slot.dtype)
    })
}

/// Floats may be rounded. Nothing else may change.
fn convert(tensor: &Tensor, dtype: DType) -> Option<Tensor> {
    match (tensor.strings(), dtype) {
        _ if tensor.dtype() == dtype => Some(tensor.clone()),
        // NumPy saves it as raw bytes.
        (Some(strings), DType::BF16) => Tensor::from_bytes(dtype, tensor.shape(), Bytes::from(strings.concat())).ok(),
        (Some(_), _) | (_, DType::String) => None,
        _ if dtype.is_quantized() => retyped(&convert(tensor, storage_dtype(dtype))?, dtype, tensor.shape()),
        _ if tensor.dtype().is_complex() && !dtype.is_complex() => None,
        _ if is_inexact(dtype) => cast(tensor, dtype),
        _ => cast(tensor, dtype).filter(|it| cast(it, DType::F64) == cast(tensor, DType::F64)),
    }
}
