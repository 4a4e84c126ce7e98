//! What a loader does before the first call of a model: it restores variables and runs initializers.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use bytes::Bytes;
use grapline_execute::Files;
use grapline_ir::{Constant, DType, Graph, NodeId, Op, Operation, Program, Tensor, Value};
use grapline_model::{
    Model,
    analysis::{Role, likely_outputs},
    checkpoint::{Checkpoint, load},
    files::own_checkpoint,
    freeze::{restore_by_names, restore_by_objects},
    saved::{MetaGraph, folder::asset_path, node_of},
};
use grapline_proto::pb;
use rustc_hash::FxHashMap;

use super::{RunFailure, Session, entry::tensor_named};

/// Ops to run for their side effects, with their feeds.
#[derive(Debug, Clone, Default)]
pub(crate) struct Step {
    pub feeds: Vec<(Value, Tensor)>,
    pub targets: Vec<NodeId>,
}

/// How a model is to be loaded.
pub(crate) struct Loading<'a> {
    pub checkpoint: Option<&'a Path>,
    /// The user's `--init` ops, which replace the guessed ones.
    pub initializers: &'a [NodeId],
    /// The model that this one was made from. It supplies the files and the init op that a `GraphDef` cannot hold.
    pub original: &'a Model,
    pub restored: &'a Restored,
}

#[derive(Default)]
pub(crate) struct Startup {
    pub steps: Vec<Step>,
    /// The initializers that neither the model nor the user named.
    pub guessed: Vec<NodeId>,
    /// Fed to every run.
    pub assets: Vec<(Value, Tensor)>,
    asset_paths: Vec<PathBuf>,
    checkpoint: Option<Checkpoint>,
    restored: Restored,
}

/// The tensors that have been read, by checkpoint, key and slice. Many sessions restore the same ones.
#[derive(Clone, Default)]
pub(crate) struct Restored(Arc<Mutex<FxHashMap<SavedName, Tensor>>>);

type SavedName = (PathBuf, Vec<u8>, String);

impl Startup {
    /// Runs the steps in a new session.
    pub fn apply<'a>(&self, mut session: Box<dyn Session + 'a>) -> Result<Box<dyn Session + 'a>, RunFailure> {
        self.steps.iter().try_for_each(|step| session.run(step, &[], &[]).map(drop))?;
        Ok(session)
    }
}

impl Files for Startup {
    fn saved_tensor(&self, key: &[u8], slice: &str) -> Result<Tensor, String> {
        let checkpoint = self.checkpoint.as_ref().ok_or("there is no checkpoint; give one with --checkpoint")?;
        let name = (checkpoint.prefix().to_owned(), key.to_vec(), slice.to_owned());
        let mut restored = self.restored.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(tensor) = restored.get(&name) {
            return Ok(tensor.clone());
        }
        let tensor = checkpoint.read(key, slice).map_err(|problem| checkpoint.error_message(&problem))?;
        Ok(restored.entry(name).or_insert(tensor).clone())
    }

    fn asset(&self, wanted: &[u8]) -> Result<Bytes, String> {
        let path = self.asset_paths.iter().find(|path| path.as_os_str().as_encoded_bytes() == wanted);
        let path = path.ok_or_else(|| {
            let wanted = String::from_utf8_lossy(wanted);
            format!("the built-in engine reads only a SavedModel's assets, and {wanted:?} is not one; use --tensorflow")
        })?;
        load(path).map(|(bytes, _)| bytes).map_err(|error| format!("cannot read {}: {error}", path.display()))
    }
}

/// The steps that initialize the state which `roots` need. `program` is a copy of the model's, and may gain nodes.
pub(crate) fn startup(
    model: &Model,
    program: &mut Program,
    roots: &[NodeId],
    how: &Loading,
) -> Result<Startup, String> {
    let graph = &model.program().graph;
    let described = if model.meta.is_some() { model } else { how.original };
    let own = described.meta.as_ref().and_then(|meta| node_of(graph, meta.init_op()?));
    let named: Vec<_> = own.into_iter().chain(how.initializers.iter().copied()).collect();
    let roots = [roots, &named].concat();
    // A SavedModel that has lost its files must not borrow the original's.
    let file_source = if model.meta.is_some() && model.source.folder.is_some() { model } else { how.original };
    // A checkpoint that was given for the original does not have the keys of the model that was frozen from it.
    let given = how.checkpoint.filter(|_| !model.has_frozen_weights() || how.original.has_frozen_weights());
    let unwritten = restoring_unwritten(model);
    let path = given.map(Path::to_owned).or(own_checkpoint(model)).or(own_checkpoint(file_source));
    let path = path.filter(|_| model.source.new_checkpoint.is_empty());
    let checkpoint = path.map(|path| Checkpoint::open(&path)).transpose().map_err(|error| error.to_string())?;
    let restoring = checkpoint.as_ref().map(|it| restoring(model, program, &roots, it)).transpose()?.or(unwritten);
    let guessed = if named.is_empty() { guess_initializers(graph, &roots, restoring.is_some()) } else { Vec::new() };
    // Initializers run before the restore, so as not to undo it. The init op runs after: it may read variables.
    let step = |&id: &NodeId| Step { feeds: Vec::new(), targets: vec![id] };
    let first = guessed.iter().chain(how.initializers.iter().filter(|&&id| Some(id) != own)).map(step);
    let restoring = restoring.filter(|step| !step.targets.is_empty());
    let mut steps: Vec<_> = first.chain(restoring).chain(own.iter().map(step)).collect();
    let feed = |(value, path): (Value, PathBuf)| (value, path_tensor(&path));
    let assets: Vec<_> = assets_in(file_source, graph).into_iter().map(feed).collect();
    let asset_paths: Vec<_> = assets_in(file_source, &file_source.program().graph).into_values().collect();
    if model.meta.is_none() {
        asset_paths.iter().for_each(|path| program.graphs_mut().for_each(|graph| use_asset_path(path, graph)));
    }
    steps.iter_mut().for_each(|step| step.feeds.extend(assets.iter().cloned()));
    Ok(Startup { steps, guessed, assets, asset_paths, checkpoint, restored: how.restored.clone() })
}

fn restoring(model: &Model, program: &mut Program, roots: &[NodeId], checkpoint: &Checkpoint) -> Result<Step, String> {
    let graph = &model.program().graph;
    let by_saver = |saver: &pb::SaverDef| {
        let feeds = vec![(tensor_named(graph, &saver.filename_tensor_name)?, path_tensor(checkpoint.prefix()))];
        Some(Step { feeds, targets: vec![node_of(graph, &saver.restore_op_name)?] })
    };
    let none = MetaGraph::default();
    let meta = model.meta.as_ref().unwrap_or(&none);
    let Some(mut step) = meta.def.saver_def.as_ref().and_then(by_saver) else {
        return Ok(Step { feeds: Vec::new(), targets: restore_by_names(program, meta, checkpoint, roots.to_vec())? });
    };
    step.targets.extend(restore_by_objects(program, meta, checkpoint, roots.to_vec())?);
    Ok(step)
}

/// For a checkpoint that is still in memory, the outputs of the `RestoreV2` are fed.
fn restoring_unwritten(model: &Model) -> Option<Step> {
    let (graph, checkpoint) = (&model.program().graph, &model.source.new_checkpoint);
    let saver = model.meta.as_ref()?.def.saver_def.as_ref().filter(|_| !checkpoint.is_empty())?;
    let target = node_of(graph, &saver.restore_op_name)?;
    let is_run = graph.fan_in([target]);
    let (id, restore) = graph.nodes_of(|op| op == Op::RestoreV2).find(|(id, _)| is_run[id.index()])?;
    let keys = graph[restore.inputs().get(1)?.node].constant()?.to_tensor(0).ok()?;
    let feeds =
        keys.strings()?.iter().enumerate().map(|(port, key)| Some((id.output(port), checkpoint.get(key)?.clone())));
    Some(Step { feeds: feeds.collect::<Option<_>>()?, targets: vec![target] })
}

/// The path of each asset, by the tensor of `graph` that is fed with it.
pub(crate) fn assets_in(model: &Model, graph: &Graph) -> BTreeMap<Value, PathBuf> {
    let (Some(meta), Some(folder)) = (&model.meta, &model.source.folder) else { return BTreeMap::new() };
    let place = |(tensor, file): (String, String)| Some((tensor_named(graph, &tensor)?, asset_path(folder, &file)?));
    meta.assets().into_iter().filter_map(place).collect()
}

pub(crate) fn path_tensor(path: &Path) -> Tensor {
    let bytes = path.as_os_str().as_encoded_bytes().to_vec();
    Tensor::from_strings(&[], vec![bytes.into()]).expect("a scalar has one element")
}

/// A frozen `GraphDef` holds only an asset's file name, in a constant. This replaces it with the full path.
fn use_asset_path(asset: &Path, graph: &mut Graph) {
    let name = Constant::from(path_tensor(asset.file_name().unwrap_or_default().as_ref()));
    let naming = graph.nodes().filter(|(_, node)| node.constant() == Some(&name)).map(|(id, _)| id);
    for id in naming.collect::<Vec<_>>() {
        graph.set_operation(id, Operation::of_constant(path_tensor(asset)));
    }
}

/// Guesses the ops that initialize the tables that `roots` need, and the variables too if there is no checkpoint.
fn guess_initializers(graph: &Graph, roots: &[NodeId], has_checkpoint: bool) -> Vec<NodeId> {
    /// Each candidate costs a walk through the graph.
    const LIMIT: usize = 32;
    let is_needed = graph.fan_in(roots.iter().copied());
    let is_empty_state = |id: NodeId| match &graph[id] {
        node if node.op().is_variable() => !has_checkpoint,
        node => node.inputs().is_empty() && (node.output_type(0) == Some(DType::Resource) || node.may_output_ref(0)),
    };
    let mut lacking: Vec<_> =
        graph.nodes().map(|(id, _)| id).filter(|&id| is_needed[id.index()] && is_empty_state(id)).collect();
    if lacking.is_empty() {
        return Vec::new();
    }
    let is_candidate = |&(id, role): &(NodeId, Role)| {
        // A function call's op does not say what it does, so this goes by the name.
        let looks_like_one = role == Role::Init || role == Role::Other && graph[id].name().contains("init");
        !is_needed[id.index()] && looks_like_one
    };
    let mut candidates: Vec<_> = likely_outputs(graph).into_iter().filter(is_candidate).map(|(id, _)| id).collect();
    candidates.retain(|&id| graph[id].output_count() == Some(0) || graph[id].op() == Op::Assign);
    candidates.sort_by_key(|&id| (!graph[id].name().contains("init"), graph[id].op() != Op::NoOp, id));
    let mut chosen = Vec::new();
    for id in candidates.into_iter().take(LIMIT) {
        let runs = graph.fan_in([id]);
        let needs_input = graph.nodes().any(|(id, node)| runs[id.index()] && node.op() == Op::Placeholder);
        if !needs_input && lacking.iter().any(|state| runs[state.index()]) {
            lacking.retain(|state| !runs[state.index()]);
            chosen.push(id);
        }
    }
    chosen
}
