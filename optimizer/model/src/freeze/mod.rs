//! Turns variables into constants, and removes everything that serving does not need.

mod anonymous;
mod branches;
mod checks;
mod custom_ops;
mod endpoints;
mod loading;
mod names;
mod objects;
mod requirements;
mod restore;
mod retype;
mod signatures;
mod slices;
mod state;
mod stored;
mod substitute;
mod usage;
mod variables;
mod weights;

use std::path::{Path, PathBuf};

use grapline_ir::{Graph, Node, NodeId, Program, Tensor};
use grapline_support::{human::list, mapped::MappedFile};

use self::{
    anonymous::Unnamed, custom_ops::StubSignatures, endpoints::Endpoints, objects::Unrestored, restore::Restoration,
    usage::Usages, variables::Variable, weights::Plan,
};
use crate::{
    Container, Format, Interface, Model,
    checkpoint::Checkpoint,
    interface::{Resolved, resolve_with_initializers},
    saved::{INIT_KEY, MetaGraph, TRAIN_KEY, folder::VARIABLES, node_of},
};

pub(crate) use self::{branches::simplify_for_freezing, objects::calls_that_need_objects};
pub use self::{
    loading::{restore_by_names, restore_by_objects, written_variables},
    names::node_name,
    requirements::{CheckpointRequirements, restores_variables},
};

/// Options for [`Model::freeze`].
#[derive(Debug, Clone)]
pub struct FreezeOptions {
    container: Container,
    checkpoint: Option<PathBuf>,
}

impl FreezeOptions {
    /// For a model that will be written in `format`.
    pub fn new(format: Format) -> Self {
        Self { container: format.container(), checkpoint: None }
    }

    /// Takes the weights from this checkpoint, rather than from a SavedModel's own: its prefix, or its folder.
    pub fn checkpoint(mut self, path: impl Into<PathBuf>) -> Self {
        self.checkpoint = Some(path.into());
        self
    }
}

/// Why a model cannot be frozen. The model must not be written afterwards.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cannot freeze the model: {0}")]
pub struct FreezeError(String);

pub(crate) fn freeze(
    model: &mut Model,
    interface: &Interface,
    options: &FreezeOptions,
) -> Result<Vec<String>, FreezeError> {
    let own = model.source.folder.as_ref().map(|folder| folder.join(VARIABLES).join(VARIABLES));
    let path = options.checkpoint.clone().or(own);
    let (mut notes, mut files) = (Vec::new(), Vec::new());
    let is_new_folder = options.container == Container::SavedModel && model.container() != Container::SavedModel;
    let outcome = model.try_each_graph(|model| {
        let given = resolve_with_initializers(model, interface).map_err(|error| error.to_string())?;
        let mut meta = model.meta.take().unwrap_or_default();
        if is_new_folder && meta.tags().is_empty() {
            meta.def.meta_info_def.get_or_insert_default().tags.push("serve".to_owned());
        }
        let mut freezer = Freezer { options, path: path.as_deref(), checkpoint: None, notes: &mut notes };
        let program = model.program_mut();
        if meta.has_frozen_weights() {
            stored::keep_narrow(&mut program.graph);
        }
        let unnamed = anonymous::name_resources(program, &meta);
        let stubs = StubSignatures::add(program)?;
        freezer.run(program, &mut meta, &given, &unnamed)?;
        stubs.remove(program)?;
        files.extend(freezer.into_mapped_files());
        model.meta = Some(meta);
        Ok(())
    });
    model.source.size += files.iter().map(|file| file.bytes().len() as u64).sum::<u64>();
    model.source.mapped.extend(files);
    outcome.map(|()| notes).map_err(FreezeError)
}

/// Freezes one meta graph.
struct Freezer<'a> {
    options: &'a FreezeOptions,
    path: Option<&'a Path>,
    /// Opened when it is first needed.
    checkpoint: Option<Checkpoint>,
    notes: &'a mut Vec<String>,
}

impl Freezer<'_> {
    fn run(
        &mut self,
        program: &mut Program,
        meta: &mut MetaGraph,
        given: &Resolved,
        unnamed: &Unnamed,
    ) -> Result<(), String> {
        if self.options.checkpoint.is_some() {
            self.checkpoint(None)?;
        }
        self.choose_signatures(&program.graph, meta, given)?;
        checks::check_signatures(program, meta)?;
        let mut plan = weights::plan_of_saver(program, meta)?;
        endpoints::give_assets_defaults(&mut program.graph, meta);
        let mut names = None;
        if self.options.container == Container::Graph {
            names = names::Names::prepare(&mut program.graph, meta);
        } else {
            signatures::share_inputs(&mut program.graph, meta, given);
        }
        let mut endpoints = Endpoints::of(&program.graph, meta, given);
        let loader_initializes = !endpoints.initializers.is_empty() && self.options.container != Container::Graph;
        if endpoints.initializers.is_empty() && self.options.container == Container::SavedModel {
            state::take_kept_as_initializers(&program.graph, &mut endpoints, &given.kept);
        }

        if let Some(plan) = &mut plan {
            let is_needed = program.graph.fan_in(endpoints.all());
            checks::check_names(&program.graph, unnamed, plan, &endpoints)?;
            self.plan_by_objects(program, meta, plan, &is_needed)?;
        }
        let usages = Usages::of(program);
        let mut variables = variables::needed_variables(program, &usages, &endpoints);
        let mut plan = match plan {
            Some(plan) => plan,
            None => self.plan_without_saver(program, meta, &variables)?,
        };
        variables.iter_mut().for_each(|variable| variable.reconcile(&plan));
        checks::check_values(&program.graph, &variables, meta)?;
        self.notes.extend(checks::report(&program.graph, &variables, self.options.container)?);
        let (constants, restorations) = self.load(&mut program.graph, &variables, &mut plan, &endpoints)?;

        let init = match loader_initializes && restorations.is_empty() {
            true => None,
            false => state::join_initializers(&mut program.graph, &endpoints, &variables, &restorations)?,
        };
        state::strip_meta_graph(&program.graph, meta, init);
        if self.options.container == Container::Graph {
            (endpoints.initializers, endpoints.assets) = Default::default();
        }
        endpoints.initializers.extend(init);
        substitute::substitute(program, &usages, &endpoints, &variables, constants)?;
        self.notes.extend(names.map(|names| names.apply(&mut program.graph, meta)));
        self.report_initializer(&program.graph, meta);
        program.forget_registered_gradients();
        Ok(())
    }

    fn choose_signatures(&mut self, graph: &Graph, meta: &mut MetaGraph, given: &Resolved) -> Result<(), String> {
        meta.def.signature_def.remove(TRAIN_KEY);
        let (has_signature, has_fetch) = (meta.signatures().next().is_some(), !given.fetches.is_empty());
        match self.options.container {
            _ if !has_signature && !has_fetch => {
                return Err(
                    "it has no signature, so name its outputs with --fetch; `grapline inspect` lists likely ones"
                        .into(),
                );
            }
            Container::Graph if has_fetch => meta.def.signature_def.retain(|key, _| key == INIT_KEY),
            Container::Graph => self.notes.extend(signatures::choose_signature(meta)?),
            Container::SavedModel if !has_signature => self.notes.extend(signatures::add_signature(graph, meta, given)),
            _ => {}
        }
        Ok(())
    }

    fn checkpoint(&mut self, needed_for: Option<&Node>) -> Result<&Checkpoint, String> {
        let subject = needed_for.map(|node| format!("{:?} needs a checkpoint", node.name())).unwrap_or_default();
        let checkpoint = match (self.checkpoint.take(), self.path) {
            (Some(checkpoint), _) => checkpoint,
            (None, None) => return Err(format!("{subject}; give one with --checkpoint")),
            (None, Some(path)) => Checkpoint::open(path)
                .map_err(|error| if subject.is_empty() { error.to_string() } else { format!("{subject}: {error}") })?,
        };
        Ok(self.checkpoint.insert(checkpoint))
    }

    fn into_mapped_files(self) -> impl Iterator<Item = MappedFile> {
        self.checkpoint.into_iter().flat_map(Checkpoint::into_mapped_files)
    }

    /// Adds to the saver's `plan` what only `tf.saved_model.load` would restore.
    fn plan_by_objects(
        &mut self,
        program: &mut Program,
        meta: &MetaGraph,
        plan: &mut Plan,
        is_needed: &[bool],
    ) -> Result<(), String> {
        let unrestored = Unrestored::of(&program.graph, meta, plan, is_needed);
        let (Some(first), Some(objects)) = (unrestored.first(), &meta.def.object_graph_def) else { return Ok(()) };
        let checkpoint = self.checkpoint(Some(&program.graph[first]))?;
        if let Some(note) = unrestored.restore(program, objects, checkpoint, plan)? {
            checks::check_output_shapes(program, meta).map_err(|problem| format!("{problem}, since {note}"))?;
            self.notes.push(note);
        }
        Ok(())
    }

    fn plan_without_saver(
        &mut self,
        program: &Program,
        meta: &MetaGraph,
        variables: &[Variable],
    ) -> Result<Plan, String> {
        // A variable that is written does not need a saved value, but must get one that exists.
        let is_saved = self.path.is_some_and(|prefix| prefix.with_added_extension("index").exists());
        let mut needing_value = variables.iter().filter(|variable| is_saved || variable.is_from_checkpoint());
        let first = needing_value.next().map(|variable| &program.graph[variable.nodes[0]]);
        if first.is_none() && self.checkpoint.is_none() {
            return Ok(Plan::default());
        }
        let mut plan = weights::plan_by_names(program, meta, variables, self.checkpoint(first)?);
        // These lookups will fail, with an error that names the missing tensor.
        for variable in variables.iter().filter(|variable| variable.is_from_checkpoint()) {
            if !variable.nodes.iter().any(|id| plan.contains_key(id)) {
                plan.extend(weights::by_name(&program.graph, variable.nodes[0]).map(|it| (it.target, vec![it])));
            }
        }
        Ok(plan)
    }

    /// Reads the values of the variables to freeze, and adds nodes that restore the needed resources that remain.
    fn load(
        &mut self,
        graph: &mut Graph,
        variables: &[Variable],
        plan: &mut Plan,
        endpoints: &Endpoints,
    ) -> Result<(Vec<Tensor>, Vec<NodeId>), String> {
        let mut is_needed = graph.fan_in(endpoints.all());
        let mut frozen: Vec<Restoration> = Vec::new();
        for variable in variables {
            variable.nodes.iter().for_each(|id| is_needed[id.index()] = true);
            if variable.is_from_checkpoint() {
                frozen.extend(variable.nodes.iter().filter_map(|id| plan.remove(id)).flatten().last());
            }
        }
        let others = graph.nodes().filter(|(id, _)| is_needed[id.index()]).filter_map(|(id, _)| plan.remove(&id));
        let others: Vec<_> = others.flatten().collect();
        if let Some(Restoration { target, operation, .. }) = others.iter().find(|it| !it.is_understood()) {
            let (name, op) = (graph[*target].name(), operation.op_name());
            return Err(format!(
                "its saver restores {name:?} through a {op} that takes more than saved tensors; leave out --freeze"
            ));
        }
        let all: Vec<_> = frozen.iter().chain(&others).collect();
        let Some(first) = all.first() else { return Ok(Default::default()) };
        let mut tensors = weights::read(graph, &all, self.checkpoint(Some(&graph[first.target]))?)?.into_iter();
        let constants = tensors.by_ref().take(frozen.len()).collect();
        Ok((constants, others.iter().map(|it| state::add_restoration(graph, it, &mut tensors)).collect()))
    }

    /// Only a SavedModel's loader runs the init op by itself.
    fn report_initializer(&mut self, graph: &Graph, meta: &MetaGraph) {
        if self.options.container == Container::SavedModel {
            return;
        }
        let init = meta.init_op().filter(|name| node_of(graph, name).is_some());
        self.notes.extend(init.map(|name| format!("run {name:?} once before anything else, to initialize its tables")));
        let assets = meta.assets().into_iter().filter(|(tensor, _)| node_of(graph, tensor).is_some());
        let assets = list(&assets.map(|(tensor, file)| format!("{tensor:?} for {file:?}")).collect::<Vec<_>>(), 8);
        self.notes.extend(assets.map(|assets| format!("its assets are not copied, so feed their paths: {assets}")));
    }
}
