//! A library and the process that it is loaded in.

use std::{cell::RefCell, ffi::OsStr, path::PathBuf};

use grapline_ir::{Op, Signature};
use grapline_proto::pb;
use grapline_support::os::Process;
use prost::Message;
use rustc_hash::FxHashMap;

use super::{
    PluginError, PluginOptions,
    protocol::{Greeting, HOST_ARGUMENT, Registration},
};

pub(super) struct Library {
    pub path: PathBuf,
    pub options: PluginOptions,
    pub registration: Registration,
    pub own_ops: pb::OpList,
    /// Every op of the TensorFlow in the plugin's process, whose version may differ from that of our op table.
    pub signatures: FxHashMap<String, Signature>,
    /// `None` while the process is in use, and after a failure.
    spare_process: RefCell<Option<Process>>,
}

impl Library {
    pub fn load(path: PathBuf, options: &PluginOptions) -> Result<Self, PluginError> {
        let (process, registration, ops) = start(&path, options)?;
        let mut own: Vec<_> = ops.op.iter().filter(|op| Op::from_name(&op.name).is_none()).cloned().collect();
        own.sort_by(|a, b| a.name.cmp(&b.name));
        let signatures = ops.op.into_iter().map(|op| (op.name.clone(), Signature::new(op))).collect();
        let (own_ops, spare_process) = (pb::OpList { op: own }, RefCell::new(Some(process)));
        Ok(Self { path, options: options.clone(), registration, own_ops, signatures, spare_process })
    }

    /// The library's process, or a new one if that is in use or has failed.
    pub fn take_process(&self) -> Result<Process, String> {
        if let Some(process) = self.spare_process.take() {
            return Ok(process);
        }
        match start(&self.path, &self.options) {
            Ok((process, registration, _)) if registration == self.registration => Ok(process),
            Ok(_) => Err("it registered something else when it was loaded again".to_owned()),
            Err(error) => Err(error.to_string()),
        }
    }

    pub fn put_back(&self, process: Process) {
        self.spare_process.replace(Some(process));
    }
}

fn start(path: &PathBuf, options: &PluginOptions) -> Result<(Process, Registration, pb::OpList), PluginError> {
    let unloadable = |cause| PluginError::Unloadable { library: path.clone(), cause };
    let failed = |cause| PluginError::Failed { library: path.clone(), cause };
    let paths = [path].into_iter().chain(&options.tensorflow).map(|path| path.as_os_str());
    let arguments: Vec<_> = [OsStr::new(HOST_ARGUMENT)].into_iter().chain(paths).collect();
    let mut process = Process::start(&options.host, &arguments)
        .map_err(|error| unloadable(format!("{} could not be started as its host: {error}", options.host.display())))?;
    match process.receive(options.timeout).map_err(failed)? {
        (Greeting::Loaded(registration), ops) => {
            let ops = pb::OpList::decode(ops).map_err(|error| failed(format!("its op list is invalid: {error}")))?;
            Ok((process, registration, ops))
        }
        (Greeting::Unloadable(cause), _) => Err(unloadable(cause)),
        (Greeting::Failed(cause), _) => Err(failed(cause)),
    }
}
