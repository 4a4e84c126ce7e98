//! One optimizer of a library, as a pass.

use std::{
    io,
    ops::Range,
    rc::Rc,
    time::{Duration, Instant},
};

use grapline_ir::{AttrValue, Body, Function, Graph, Node, Op, Program};
use grapline_model::{
    Model,
    graph_def::{
        merge::Changes,
        view::{View, sees_its_device},
    },
};
use grapline_proto::pb;
use grapline_rewrite::{CallGraph, PassContext, PassError};
use grapline_shapes::{Arguments, Shapes};
use grapline_support::os::{Process, Shared, splice};
use prost::Message;

use super::{
    addresses::suspects,
    library::Library,
    protocol::{Reply, Request, Task},
    reply,
};
use crate::{GraphOptimizer, Parameters};

pub(super) struct PluginStep {
    library: Rc<Library>,
    index: usize,
    name: String,
    parameters: Vec<u8>,
    has_run: bool,
}

impl GraphOptimizer for PluginStep {
    fn optimize(&mut self, model: &mut Model, context: &mut PassContext) -> Result<(), PassError> {
        let saw_a_graph = self.rewrite(model, context).map_err(PassError::new)?;
        if !std::mem::replace(&mut self.has_run, true) && context.counts.is_empty() {
            let (name, device_type) = (&self.name, self.device_type());
            let large = if context.min_graph_nodes() > 0 { " of min_graph_nodes" } else { "" };
            context.warn(match saw_a_graph {
                true => changed_nothing(name),
                false => format!(
                    "the plugin {name:?} did not run: no graph{large} has a node on its device type, {device_type}"
                ),
            });
        }
        Ok(())
    }
}

pub(super) fn changed_nothing(name: &str) -> String {
    format!(
        "the plugin {name:?} changed nothing; it may need an environment variable, as AMD's needs TF_ENABLE_ZENDNN_OPTS=1"
    )
}

impl PluginStep {
    pub fn new(library: Rc<Library>, index: usize, name: &str, parameters: &Parameters) -> Self {
        let entry =
            pb::rewriter_config::CustomGraphOptimizer { name: name.into(), parameter_map: parameters.0.clone() };
        Self { library, index, name: name.to_owned(), parameters: entry.encode_to_vec(), has_run: false }
    }

    fn device_type(&self) -> &str {
        &self.library.registration.optimizers[self.index].device_type
    }

    /// Optimizes the top graph, then each function body. Returns whether the plugin was given any graph.
    fn rewrite(&self, model: &mut Model, context: &mut PassContext) -> Result<bool, String> {
        model.program_mut().add_custom_ops(self.library.own_ops.clone());
        let unknown_before: Vec<_> = model.program().unknown_ops().into_iter().map(str::to_owned).collect();
        let mut session = Session::begin(&self.library, model, context.deadline)?;
        let mut saw_a_graph = false;
        let mut rewrite = |model: &mut Model, function: Option<(usize, &Arguments)>| {
            let program = model.program();
            let body = function.and_then(|(at, arguments)| Some((program.functions()[at].body()?, arguments)));
            let graph = body.map_or(&program.graph, |(body, _)| &body.graph);
            if graph.node_count() < context.min_graph_nodes()
                || !sees_its_device(graph, self.device_type(), context.device())
            {
                return Ok(());
            }
            saw_a_graph = true;
            let view = View::new(graph, context.device().unwrap_or(self.device_type()), &self.library.signatures);
            let task = self.task(model, body);
            let Some(changes) = session.optimize(&view, &task, model)? else { return Ok(()) };
            changes.check(&view, &task.fetches, program, body.is_some())?;
            let added = changes.nodes.iter().filter(|(_, old)| old.is_none()).count();
            context.count("added", added as u64);
            context.count("rewritten", (changes.nodes.len() - added) as u64);
            context.count("removed", changes.removed.len() as u64);
            let program = model.program_mut();
            match function {
                Some((at, _)) => _ = program.with_body(at, |body, _| changes.apply(&view, &mut body.graph)),
                None => changes.apply(&view, &mut program.graph),
            }
            Ok::<(), String>(())
        };
        let bodies = bodies_to_show(model.program());
        // Computed before the plugin runs, since it may introduce ops that shape inference does not know.
        let sites = (!bodies.is_empty()).then(|| grapline_rewrite::call_sites(model.program(), &Arguments::default()));
        rewrite(model, None)?;
        for (at, sites) in bodies.into_iter().zip(sites.iter().cycle()) {
            rewrite(model, Some((at, sites.arguments(at))))
                .map_err(|cause| format!("in function {:?}, {cause}", model.program().functions()[at].name()))?;
        }
        self.library.put_back(session.process);

        for op in model.program().unknown_ops().into_iter().filter(|&op| unknown_before.iter().all(|old| old != op)) {
            let name = &self.name;
            context
                .warn(format!("the plugin {name:?} introduced the unknown op {op:?}; --op-defs gives its signature"));
        }
        Ok(saw_a_graph)
    }

    fn task(&self, model: &Model, body: Option<(&Body, &Arguments)>) -> Task {
        let graph = body.map_or(&model.program().graph, |(body, _)| &body.graph);
        let names = |wanted: fn(&Node) -> bool| {
            graph.nodes().filter(|(_, node)| wanted(node)).map(|(_, node)| node.name().to_owned()).collect()
        };
        let mut task = Task {
            optimizer: self.index,
            parameters: self.parameters.clone(),
            preserved: names(Node::is_preserved),
            feeds: names(Node::is_fed),
            ..Task::default()
        };
        let Some((body, arguments)) = body else { return Task { fetches: model.fetches().to_vec(), ..task } };
        task.fetches.extend(body.results.iter().map(|&id| graph[id].name().to_owned()));
        let shapes = Shapes::infer_given(&body.graph, model.program(), arguments);
        task.argument_shapes.extend(body.args.iter().filter_map(|&id| {
            let sizes = shapes.of(id.into()).dims()?.iter().map(|dim| dim.known().unwrap_or(-1));
            Some((graph[id].name().to_owned(), sizes.collect()))
        }));
        task
    }
}

/// Like TensorFlow, this leaves out what does not run as a graph of kernels: `tf.data`'s functions and XLA's.
fn bodies_to_show(program: &Program) -> Vec<usize> {
    let is_marked = |value: Option<&_>| matches!(value, Some(AttrValue::Bool(true)));
    let functions = program.functions().iter().enumerate();
    let marked = functions.clone().filter(|(_, function)| {
        ["_XlaMustCompile", "_tf_data_function"].iter().any(|attr| is_marked(function.attr(attr)))
    });
    let mut hidden: Vec<_> = marked.map(|(at, _)| at).collect();
    for (_, node) in program.graphs().flat_map(Graph::nodes) {
        if matches!(node.op(), Op::XlaLaunch | Op::XlaLaunchV2) || is_marked(node.explicit_attr("_XlaMustCompile")) {
            node.for_each_function(&mut |name| hidden.extend(program.function_position(name)));
        }
    }
    let calls = CallGraph::of(program);
    let is_hidden = calls.reached_from(hidden);
    let shown = functions.filter(|&(at, function)| {
        function.body().is_some() && !function.is_generic() && !calls.is_differentiated(at) && !is_hidden[at]
    });
    shown.map(|(at, _)| at).collect()
}

/// A process that knows the model's functions and custom ops. After a failure it is dropped, which ends it.
struct Session<'a> {
    library: &'a Library,
    process: Process,
    deadline: Option<Instant>,
}

impl<'a> Session<'a> {
    fn begin(library: &'a Library, model: &Model, deadline: Option<Instant>) -> Result<Self, String> {
        let program = model.program();
        let functions = program.encode_library(program.functions().iter().map(Function::encode));
        let mut op: Vec<_> = program.custom_ops().iter().map(|signature| signature.definition().clone()).collect();
        op.sort_by(|a, b| a.name.cmp(&b.name));
        let attachments = [functions.into_pieces(), vec![pb::OpList { op }.encode_to_vec().into()]];
        let attachments = attachments.iter().map(|pieces| Shared::new(pieces)).collect::<Result<Vec<_>, _>>();
        let mut process = library.take_process()?;
        process.send(&Request::Begin, &attachments.map_err(cannot_share)?)?;
        Ok(Self { library, process, deadline })
    }

    fn optimize(&mut self, view: &View, task: &Task, model: &Model) -> Result<Option<Changes>, String> {
        let Some((changes, memory)) = self.ask(view, task, model)? else { return Ok(None) };
        let suspects = suspects(view, &changes, &memory);
        if !suspects.is_empty() {
            let again = Self::begin(self.library, model, self.deadline)?.ask(view, task, model)?;
            let (second, memory) = again.ok_or("it changed the graph in one process, and not in another")?;
            suspects.iter().find_map(|suspect| suspect.confirm(&changes, &second, &memory)).map_or(Ok(()), Err)?;
        }
        Ok(Some(changes))
    }

    fn ask(&mut self, view: &View, task: &Task, model: &Model) -> Result<Option<Answer>, String> {
        let program = model.program();
        let (attachments, splices) = splice(view.encode(program), model.mapped_input()).map_err(cannot_share)?;
        self.process.send(&Request::Optimize(task.clone(), splices), &attachments)?;
        let left = self.deadline.map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()));
        let (omitted, memory, nodes) = match self.process.receive(self.library.options.timeout.min(left))? {
            (Reply::Unchanged, _) => return Ok(None),
            (Reply::Failed(cause), _) => return Err(cause),
            (Reply::Rewritten { omitted, memory }, nodes) => (omitted, memory, nodes),
        };
        Ok(Some((reply::changes(view, program, &nodes, &omitted)?, memory)))
    }
}

/// A result, and the mapped address ranges of the process that produced it.
type Answer = (Changes, Vec<Range<u64>>);

fn cannot_share(error: io::Error) -> String {
    format!("the graph cannot be sent to it: {error}")
}
