//! The client for TensorFlow, which runs in a child process.

use std::{
    cell::{Cell, RefCell},
    ffi::OsStr,
    path::{Path, PathBuf},
    time::Duration,
};

use bytes::Bytes;
use grapline_ir::{Program, Tensor, Value};
use grapline_pipeline::{PluginOptions, plugin::libraries};
use grapline_support::os::{Process, Shared};

use super::{
    Cause, Computed, Probe, RaisedError, RunFailure, Session,
    protocol::{
        Call, Cost, DEFAULT_ENGINE_ARGUMENT, Deployment, ENGINE_ARGUMENT, Greeting, Repetition, Reply, Request,
        Settings, Status, decode_tensors, encode_tensors,
    },
};
use crate::run::startup::Step;

/// One process serves every session.
pub(crate) struct TensorFlow {
    pub version: String,
    process: RefCell<Process>,
    timeout: Duration,
    sessions: Cell<u32>,
}

impl TensorFlow {
    /// An unusable folder or plugin is the outer error, and a crash the inner one.
    pub fn start(
        folder: &Path,
        plugins: &[PathBuf],
        options: &PluginOptions,
        settings: Settings,
    ) -> Result<Result<Self, RunFailure>, String> {
        let mut paths = vec![folder.to_owned()];
        for path in plugins {
            paths.extend(
                libraries(path).map_err(|cause| format!("cannot load the plugin {}: {cause}", path.display()))?,
            );
        }
        let role = if settings == Settings::Default { DEFAULT_ENGINE_ARGUMENT } else { ENGINE_ARGUMENT };
        let arguments: Vec<_> = [OsStr::new(role)].into_iter().chain(paths.iter().map(|it| it.as_ref())).collect();
        let mut process = Process::start(&options.host, &arguments)
            .map_err(|error| format!("{} cannot be started to host TensorFlow: {error}", options.host.display()))?;
        Ok(match process.receive::<Greeting>(options.timeout) {
            Ok((version, _)) => {
                Ok(Self { version: version?, process: process.into(), timeout: options.timeout, sessions: 0.into() })
            }
            Err(cause) => Err(crashed(cause)),
        })
    }

    pub fn open<'a>(&'a self, program: &'a Program) -> Result<impl Session + 'a, RunFailure> {
        let session = Remote { tensorflow: self, program, number: self.sessions.replace(self.sessions.get() + 1) };
        self.ask(program, &Request::Open(session.number), &program.encode().into_pieces())?;
        Ok(session)
    }

    /// Loads a model for [`Self::repeat`], in place of any other. `program` is its graph.
    pub fn deploy(&self, program: &Program, deployment: Deployment) -> Result<Cost, RunFailure> {
        let graph = if deployment.saved_model.is_some() { Vec::new() } else { program.encode().into_pieces() };
        Ok(self.ask(program, &Request::Deploy(DEPLOYED, deployment), &graph)?.0)
    }

    pub fn repeat(
        &self,
        program: &Program,
        (step, fetches): (&Step, &[Value]),
        repetition: Repetition,
    ) -> Result<Cost, RunFailure> {
        let (call, fed) = encode_call(program, step, fetches);
        Ok(self.ask(program, &Request::Repeat(DEPLOYED, call, repetition), &fed)?.0)
    }

    fn ask(&self, program: &Program, request: &Request, attachment: &[Bytes]) -> Result<(Cost, Bytes), RunFailure> {
        let mut process = self.process.borrow_mut();
        process.send(request, &[Shared::new(attachment).map_err(crashed)?]).map_err(crashed)?;
        let (reply, attachment) = process.receive::<Reply>(self.timeout).map_err(crashed)?;
        Ok((reply.map_err(|status| explain(program, &status))?, attachment))
    }
}

/// The id of the session that [`TensorFlow::deploy`] opens.
const DEPLOYED: u32 = u32::MAX;

fn encode_call(program: &Program, step: &Step, fetches: &[Value]) -> (Call, Vec<Bytes>) {
    let graph = &program.graph;
    let name = |value: &Value| (graph[value.node].name().to_owned(), value.port());
    let call = Call {
        feeds: step.feeds.iter().map(|(value, _)| name(value)).collect(),
        fetches: fetches.iter().map(name).collect(),
        targets: step.targets.iter().map(|&id| graph[id].name().to_owned()).collect(),
    };
    (call, encode_tensors(step.feeds.iter().map(|(_, tensor)| tensor.clone())))
}

fn crashed(cause: impl std::fmt::Display) -> RunFailure {
    RunFailure::Failed(format!("TensorFlow did not respond: {cause}"))
}

struct Remote<'a> {
    tensorflow: &'a TensorFlow,
    program: &'a Program,
    number: u32,
}

impl Remote<'_> {
    fn call(&self, step: &Step, fetches: &[Value]) -> Result<Vec<Tensor>, RunFailure> {
        let (call, fed) = encode_call(self.program, step, fetches);
        let tensors = decode_tensors(&self.tensorflow.ask(self.program, &Request::Run(self.number, call), &fed)?.1);
        tensors.filter(|tensors| tensors.len() == fetches.len()).ok_or_else(|| crashed("its results are damaged"))
    }
}

/// Classifies a TensorFlow status. Only its text says which node failed, and why.
fn explain(program: &Program, Status { code, message }: &Status) -> RunFailure {
    const RESOURCE_EXHAUSTED: i32 = 8;
    const CHECKS: [&str; 3] = ["assertion failed", "Tensor had ", "is not compatible with expected shape"];
    const UNINITIALIZED: [&str; 3] = ["uninitialized", "not initialized", "not find variable"];
    let after = |start: &str, ends: &[char]| Some(message.split_once(start)?.1.split(ends).next()?.to_owned());
    let lacking = [("Op type not registered '", '\''), ("to support Op '", '\''), ("No registered '", '\'')];
    let summary = message.lines().map(str::trim).find(|line| !line.is_empty() && !line.contains("root error(s)"));
    let summary = summary.unwrap_or_default().to_owned();
    if let Some(op) = lacking.iter().find_map(|(start, end)| after(start, &[*end])) {
        let message = format!("TensorFlow has no kernel for {op}, or none for its dtypes; load one with --plugin");
        return RunFailure::Unsupported { ops: vec![op], message };
    } else if *code == RESOURCE_EXHAUSTED {
        return RunFailure::TooLarge(format!("TensorFlow ran out of memory: {summary}"));
    }
    let node = after("{{node ", &['}']);
    let mut found = program.graphs().filter_map(|graph| Some(&graph[graph.find(node.as_ref()?)?]));
    let op = found.next().map(|node| node.op_name().to_owned());
    let says = |texts: &[&str]| texts.iter().any(|text| message.contains(text));
    let cause = match () {
        () if says(&CHECKS) => Cause::FailedCheck,
        () if says(&UNINITIALIZED) => Cause::Uninitialized,
        () => Cause::Other,
    };
    RunFailure::Raised(RaisedError { top: node.clone(), node, op, message: summary, cause, progress: Box::default() })
}

impl Session for Remote<'_> {
    fn run_probed(
        &mut self,
        step: &Step,
        fetches: &[Value],
        watched: &[Value],
        _: Probe,
    ) -> Result<Computed, RunFailure> {
        match self.call(step, &[fetches, watched].concat()) {
            Ok(mut outputs) => {
                let watched = outputs.split_off(fetches.len()).into_iter().map(Some).collect();
                Ok(Computed { outputs, watched })
            }
            // A watched tensor was in a dead branch, which cannot always be predicted.
            Err(RunFailure::Raised(raise)) if !watched.is_empty() && raise.message.contains("does not have value") => {
                Ok(Computed { outputs: self.call(step, fetches)?, watched: vec![None; watched.len()] })
            }
            Err(stop) => Err(stop),
        }
    }
}

impl Drop for Remote<'_> {
    fn drop(&mut self) {
        // A process that is gone has nothing left to free.
        let _ = self.tensorflow.process.borrow_mut().send(&Request::Close(self.number), &[]);
    }
}
