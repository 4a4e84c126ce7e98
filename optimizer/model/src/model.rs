//! [`Model`] and all of its methods.

use std::{
    collections::BTreeSet,
    error::Error,
    io::Write,
    path::{Path, PathBuf},
};

use grapline_ir::{DecodeError, Function, Graph, Program};
use grapline_proto::pb;
use grapline_rewrite::{Analyses, PassError, ProgramEditor};
use grapline_support::{FileError, Location};
use grapline_target::MetaGraphs;

use crate::{
    Container, Destination, Finish, Finished, Format, FreezeError, FreezeOptions, Interface, InterfaceError, OpCounts,
    ReadOptions, Surgery, SurgeryError, Written, analysis, files, finish, freeze, graph_def, interface, read,
    saved::MetaGraph, surgery, write,
};

/// A `GraphDef`, a `MetaGraphDef` or a SavedModel, in memory.
#[derive(Debug, Clone)]
pub struct Model {
    pub(crate) program: Program,
    pub(crate) analyses: Analyses,
    /// The output tensors as the user or a signature names them, such as `y:1`.
    pub(crate) fetches: Vec<String>,
    #[doc(hidden)]
    pub source: read::Source,
    /// `None` for a plain `GraphDef`.
    #[doc(hidden)]
    pub meta: Option<MetaGraph>,
    /// A SavedModel's meta graphs after the first, each as a model of its own.
    pub(crate) others: Vec<Model>,
}

impl Model {
    // The steps of a run, in order

    /// Reads a `GraphDef`, a `MetaGraphDef`, or a SavedModel (its folder or its file). The format is detected from the
    /// content.
    ///
    /// A binary file is memory-mapped, so nothing may write to it while the model lives. [`Self::write`] may replace
    /// it, and fails if anything else has changed it.
    pub fn read(location: &Location, options: &ReadOptions) -> Result<Self, FileError> {
        Ok(read::read(location, options)?.0)
    }

    /// Applies `surgery` (binding, declaring and renaming tensors) to each meta graph that has the names it uses, and
    /// updates the names in `interface` to match. Call it before [`Self::freeze`] and [`Self::preserve`]. Returns
    /// one-line notes for the user.
    pub fn operate(&mut self, surgery: &Surgery, interface: &mut Interface) -> Result<Vec<String>, SurgeryError> {
        surgery::apply(self, surgery, interface)
    }

    /// If [`Self::freeze`] would have to keep variables, runs `simplify` first, since their writes may be in dead
    /// branches. Nothing stays marked as preserved afterwards.
    #[doc(hidden)]
    pub fn simplify_for_freezing<E: From<DecodeError>>(
        &mut self,
        interface: &Interface,
        simplify: impl FnMut(&mut Self) -> Result<(), E>,
    ) -> Result<(), E> {
        freeze::simplify_for_freezing(self, interface, simplify)
    }

    /// Turns each read-only variable into a constant, and removes everything that neither the signatures nor
    /// `interface` need. Call it before [`Self::preserve`]. Returns one-line notes for the user.
    ///
    /// The checkpoint's files are memory-mapped, so nothing may write to them while the model lives.
    pub fn freeze(&mut self, interface: &Interface, options: &FreezeOptions) -> Result<Vec<String>, FreezeError> {
        freeze::freeze(self, interface, options)
    }

    /// Protects from the passes the nodes of `interface`, and those that a SavedModel's signatures, collections, saver
    /// and object graph need. Returns the names of the outputs, other than those of signatures.
    pub fn preserve(&mut self, interface: &Interface) -> Result<Vec<String>, InterfaceError> {
        interface::preserve(self, interface)
    }

    #[doc(hidden)]
    pub fn preserve_by_default(&mut self) {
        self.preserve(&Interface::default()).expect("an empty interface names no missing node");
    }

    /// Passes the top graph to `edit` as a binary `GraphDef`, then each function's body, and adopts the nodes of those
    /// that it returns. Returns how many nodes were added, changed or removed. The weights are copied for the call.
    ///
    /// A body lies between `_Arg` and `_Retval` nodes, which must stay as they are. A `GraphDef`'s library has only
    /// signatures. A result that drops a [preserved](Self::preserved_names) node or reads a missing one is an error,
    /// and leaves the model unchanged.
    pub fn edit_graph_def(
        &mut self,
        mut edit: impl FnMut(&[u8]) -> Result<Vec<u8>, Box<dyn Error>>,
    ) -> Result<u64, PassError> {
        graph_def::edit_graph_def(self, &mut edit)
    }

    /// Applies the storage options in `finish`. Call it after the passes, and before [`Self::write`].
    pub fn finish(&mut self, finish: &Finish) -> Finished {
        finish::apply(self, finish)
    }

    /// Writes the model. After an error, an existing file or folder at the destination is unchanged.
    ///
    /// It is an error if the files that the model was read from have changed since, other than by this method.
    pub fn write(&self, destination: &Destination) -> Result<Written, FileError> {
        write::write(self, destination)
    }

    // Previews of `write`

    /// Fails early if the destination's format cannot hold the model.
    #[doc(hidden)]
    pub fn check_fits(&self, destination: &Destination) -> Result<(), FileError> {
        write::check_fits(self, destination)
    }

    /// A dry run of [`Self::write`], which touches no file. The encoded model goes to `out`.
    #[doc(hidden)]
    pub fn dry_run(&self, destination: &Destination, out: &mut dyn Write) -> Result<Written, FileError> {
        write::dry_run(self, destination, out)
    }

    /// Decodes the exact bytes that [`Self::write`] would write. The checkpoint and the assets remain the input's.
    #[doc(hidden)]
    pub fn as_written(&self, destination: &Destination) -> Result<Self, FileError> {
        write::as_written(self, destination)
    }

    /// The files that [`Self::write`] would put in a SavedModel's folder besides its graphs, by their names there.
    #[doc(hidden)]
    pub fn files_beside_graphs(&self, format: Format) -> std::io::Result<Vec<(PathBuf, crate::FolderFile)>> {
        write::files_beside_graphs(self, format)
    }

    // Contents

    /// The names of the nodes in the top graph and in functions.
    pub fn node_names(&self) -> impl Iterator<Item = &str> {
        self.program.graphs().flat_map(|graph| graph.nodes()).map(|(_, node)| node.name())
    }

    /// The nodes of the top graph that a pass must keep, with the same names and the same outputs.
    pub fn preserved_names(&self) -> impl Iterator<Item = &str> {
        self.program.graph.nodes().filter(|(_, node)| node.is_preserved()).map(|(_, node)| node.name())
    }

    /// Counts the model's current nodes by op.
    pub fn op_counts(&self) -> OpCounts {
        OpCounts::of_model(self)
    }

    /// What limits the optimization of this model, such as unknown ops. One line for each kind of problem.
    pub fn warnings(&self) -> Vec<String> {
        analysis::warnings(self)
    }

    #[doc(hidden)]
    pub fn fetches(&self) -> &[String] {
        &self.fetches
    }

    #[doc(hidden)]
    pub fn has_variables(&self) -> bool {
        self.program.graph.nodes().any(|(_, node)| node.op().is_variable())
    }

    /// Whether its variables only hold the large weights of a frozen model.
    #[doc(hidden)]
    pub fn has_frozen_weights(&self) -> bool {
        self.meta.as_ref().is_some_and(MetaGraph::has_frozen_weights)
    }

    // The source files

    /// The format of the file that the model was read from.
    pub fn source_format(&self) -> Option<Format> {
        self.source.format
    }

    #[doc(hidden)]
    pub fn container(&self) -> Container {
        self.source.format.map_or(Container::Graph, Format::container)
    }

    /// The source file's raw bytes, after [`ReadOptions::keep_stored_bytes`]. A pipe cannot be read twice.
    #[doc(hidden)]
    pub fn stored_bytes(&self) -> Option<&[u8]> {
        self.source.stored.as_deref()
    }

    /// The size of the source file in bytes. After freezing, it includes the checkpoint.
    #[doc(hidden)]
    pub fn source_size(&self) -> u64 {
        self.source.size
    }

    /// The size in bytes of the source file, the assets and the checkpoint: the `given` one, or else the model's own.
    #[doc(hidden)]
    pub fn total_size(&self, given: Option<&Path>) -> u64 {
        files::total_size(self, given)
    }

    /// The index and the shards of the `given` checkpoint, or else of the model's own.
    #[doc(hidden)]
    pub fn checkpoint_files(&self, given: Option<&Path>) -> Vec<PathBuf> {
        files::checkpoint_files(self, given)
    }

    /// The largest memory-mapped file that holds unchanged weights, and its bytes.
    #[doc(hidden)]
    pub fn mapped_input(&self) -> Option<(std::fs::File, &[u8])> {
        let mapped = self.source.mapped.iter().max_by_key(|mapped| mapped.bytes().len())?;
        Some((mapped.file().ok()?, &mapped.bytes()[..]))
    }

    // The IR

    #[doc(hidden)]
    pub fn new(program: Program) -> Self {
        Self {
            program,
            source: Default::default(),
            analyses: Default::default(),
            fetches: Vec::new(),
            meta: None,
            others: Vec::new(),
        }
    }

    #[doc(hidden)]
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// For arbitrary edits. It invalidates all cached analyses.
    #[doc(hidden)]
    pub fn program_mut(&mut self) -> &mut Program {
        self.analyses.invalidate();
        &mut self.program
    }

    #[doc(hidden)]
    pub fn editor(&mut self) -> ProgramEditor<'_> {
        ProgramEditor::new(&mut self.program, &mut self.analyses)
    }

    #[doc(hidden)]
    pub fn analyses_mut(&mut self) -> &mut Analyses {
        &mut self.analyses
    }

    /// Fixes colocation with removed nodes. No value or shape changes, so what was inferred still holds.
    #[doc(hidden)]
    pub fn repair_colocation(&mut self) {
        self.program.graphs_mut().for_each(Graph::repair_colocation);
    }

    // Meta graphs

    /// Each meta graph as a model, starting with this one.
    #[doc(hidden)]
    pub fn graphs(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.others)
    }

    #[doc(hidden)]
    pub fn meta_graphs(&self) -> impl Iterator<Item = &MetaGraph> {
        self.graphs().filter_map(|model| model.meta.as_ref())
    }

    /// Runs `edit` on each meta graph, as a model with only that graph.
    #[doc(hidden)]
    pub fn try_each_graph<E>(&mut self, mut edit: impl FnMut(&mut Self) -> Result<(), E>) -> Result<(), E> {
        let mut others = std::mem::take(&mut self.others);
        let outcome = edit(self).and_then(|()| others.iter_mut().try_for_each(edit));
        self.others = others;
        outcome
    }

    pub(crate) fn for_each_graph(&mut self, mut edit: impl FnMut(&mut Self)) {
        let Ok(()) = self.try_each_graph(|model| -> Result<(), std::convert::Infallible> {
            edit(model);
            Ok(())
        });
    }

    /// The keys of the signatures that its users call, each once.
    #[doc(hidden)]
    pub fn signature_keys(&self) -> Vec<&str> {
        Vec::from_iter(BTreeSet::from_iter(self.meta_graphs().flat_map(MetaGraph::signature_keys)))
    }

    #[doc(hidden)]
    pub fn tags(&self) -> &[String] {
        self.meta.as_ref().map_or(&[], MetaGraph::tags)
    }

    #[doc(hidden)]
    pub fn object_graph(&self) -> Option<&pb::SavedObjectGraph> {
        self.meta.as_ref()?.def.object_graph_def.as_ref()
    }

    pub(crate) fn is_frozen(&self) -> bool {
        self.meta_graphs().any(|meta| meta.is_frozen)
    }

    /// A copy of this meta graph without the others, with the signatures that it has once written in `format`.
    #[doc(hidden)]
    pub fn single_graph(&self, format: Format) -> Self {
        Self { meta: self.meta_in(format), source: self.source.clone(), ..Self::new(self.program.clone()) }
    }

    /// The signatures still describe a plain `GraphDef`, unless freezing has renamed its tensors after their keys.
    pub(crate) fn meta_in(&self, format: Format) -> Option<MetaGraph> {
        self.meta.clone().filter(|meta| !meta.is_frozen || format.container() != Container::Graph)
    }
}

impl MetaGraphs for Model {
    fn reachable(&self) -> impl Iterator<Item = (&Program, impl Iterator<Item = &Function>)> {
        self.graphs().map(|model| (&model.program, analysis::reached_functions(model)))
    }
}
