//! The child process that runs graphs in TensorFlow.

mod c_api;
mod measure;
mod session;

use std::{collections::BTreeMap, convert::Infallible, io, path::PathBuf};

use bytes::Bytes;
use grapline_ir::Op;
use grapline_proto::pb;
use grapline_support::os::{Channel, Shared};
use grapline_verify::run::protocol::{
    Call, Cost, Greeting, Reply, Request, Settings, Status, decode_tensors, encode_tensors,
};
use prost::Message;

use self::{c_api::Api, session::Session};

pub use self::c_api::set_environment;

/// `paths` are TensorFlow's folder, and then the plugins.
pub fn serve(channel: &Channel, paths: &[PathBuf], settings: Settings) -> io::Result<Infallible> {
    let (folder, plugins) = paths.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let loaded = Api::load(folder, plugins);
    let greeting: Greeting =
        loaded.as_ref().map(|_| crate::load::tensorflow::version().unwrap_or_default()).map_err(Clone::clone);
    channel.send(&greeting, &[])?;
    let (mut sessions, idle_bytes) = (BTreeMap::new(), measure::memory("VmRSS"));
    loop {
        let (request, attachments) = channel.receive()?;
        let attachment = attachments.first().map(Shared::bytes).transpose()?.unwrap_or_default();
        let api = loaded.as_ref().map_err(|_| io::ErrorKind::InvalidData)?;
        let fed = |call: &Call| decode_tensors(&attachment).filter(|fed| fed.len() == call.feeds.len());
        let outcome = match request {
            Request::Open(number) => configured(attachment, settings)
                .and_then(|graph| Session::open(api, &graph, &config(settings)))
                .map(|session| _ = sessions.insert(number, session))
                .map(|()| Default::default()),
            Request::Run(number, call) => {
                let (session, fed) = sessions.get(&number).zip(fed(&call)).ok_or(io::ErrorKind::InvalidData)?;
                session.run(&call, &fed).map(|tensors| (Cost::default(), tensors))
            }
            Request::Deploy(number, deployment) => {
                measure::deploy(api, &deployment, &attachment).map(|(session, cost)| {
                    sessions.insert(number, session);
                    (cost, Vec::new())
                })
            }
            Request::Repeat(number, call, repetition) => {
                let (session, fed) = sessions.get(&number).zip(fed(&call)).ok_or(io::ErrorKind::InvalidData)?;
                let cost = session.prepare(&call, &fed).and_then(|call| measure::repeat(&call, repetition));
                cost.map(|cost| {
                    (Cost { peak_bytes: measure::memory("VmHWM").saturating_sub(idle_bytes), ..cost }, Vec::new())
                })
            }
            Request::Close(number) => {
                sessions.remove(&number);
                continue;
            }
        };
        crate::serve::flush_c_streams();
        match outcome {
            Ok((cost, tensors)) => channel.send(&Reply::Ok(cost), &[Shared::new(&encode_tensors(tensors))?])?,
            Err(status) => channel.send(&Reply::Err(status), &[])?,
        }
    }
}

fn config(settings: Settings) -> Vec<u8> {
    if settings == Settings::Default {
        return pb::ConfigProto { allow_soft_placement: true, ..Default::default() }.encode_to_vec();
    }
    let level = pb::optimizer_options::Level::L0.into();
    let graph_options = pb::GraphOptions {
        optimizer_options: Some(pb::OptimizerOptions { opt_level: level, ..Default::default() }),
        rewrite_options: Some(pb::RewriterConfig { disable_meta_optimizer: true, ..Default::default() }),
        ..Default::default()
    };
    let config = pb::ConfigProto {
        allow_soft_placement: true,
        // If several nodes would fail, the same one is always reported.
        inter_op_parallelism_threads: 1,
        graph_options: Some(graph_options),
        ..Default::default()
    };
    config.encode_to_vec()
}

/// A call op carries a config of its own, and by default runs Grappler on the body that it calls.
fn configured(encoded: Bytes, settings: Settings) -> Result<Vec<u8>, Status> {
    let mut graph = pb::GraphDef::decode(encoded).map_err(|error| session::invalid(error.to_string()))?;
    let config = pb::AttrValue { value: Some(pb::attr_value::Value::S(config(settings).into())) };
    let in_functions = graph.library.iter_mut().flat_map(|it| &mut it.function).flat_map(|it| &mut it.node_def);
    for node in graph.node.iter_mut().chain(in_functions) {
        // The model's devices may not exist on this machine.
        node.device.clear();
        if settings == Settings::NoRewrites && Op::from_name(&node.op).is_some_and(Op::is_partitioned_call) {
            node.attr.remove("config");
            node.attr.insert("config_proto".to_owned(), config.clone());
        }
    }
    Ok(graph.encode_to_vec())
}
