//! Times loads and runs, for `grapline bench`.

use std::{fs, time::Instant};

use grapline_ir::Op;
use grapline_proto::pb;
use grapline_verify::run::protocol::{Cost, Deployment, Repetition, Status};
use prost::Message;

use super::{
    c_api::Api,
    session::{PreparedCall, Session, invalid},
};

/// A `RunOptions` with `trace_level: SOFTWARE_TRACE`.
const TRACE: &[u8] = b"\x08\x01";

#[derive(Message)]
struct RunMetadata {
    #[prost(message, tag = "1")]
    step_stats: Option<StepStats>,
}

#[derive(Message)]
struct StepStats {
    #[prost(message, repeated, tag = "1")]
    dev_stats: Vec<DeviceStepStats>,
}

#[derive(Message)]
struct DeviceStepStats {
    #[prost(message, repeated, tag = "2")]
    node_stats: Vec<NodeExecStats>,
}

#[derive(Message)]
struct NodeExecStats {
    /// `NAME = OP(INPUTS)`.
    #[prost(bytes, tag = "8")]
    timeline_label: Vec<u8>,
    #[prost(int64, tag = "16")]
    all_end_rel_nanos: i64,
}

/// A size in `/proc/self/status`, such as `VmRSS`.
pub fn memory(field: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let size = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1)?.parse().ok());
    size.map_or(0, |kibibytes: u64| kibibytes << 10)
}

pub fn deploy<'a>(api: &'a Api, deployment: &Deployment, graph: &[u8]) -> Result<(Session<'a>, Cost), Status> {
    let threads = i32::try_from(deployment.threads).map_err(|_| invalid("that is too many threads".to_owned()))?;
    let rewrites = pb::RewriterConfig { disable_meta_optimizer: deployment.skips_grappler, ..Default::default() };
    let config = pb::ConfigProto {
        allow_soft_placement: true,
        intra_op_parallelism_threads: threads,
        inter_op_parallelism_threads: threads,
        graph_options: Some(pb::GraphOptions { rewrite_options: Some(rewrites), ..Default::default() }),
        ..Default::default()
    };
    let (config, started) = (config.encode_to_vec(), Instant::now());
    let session = match &deployment.saved_model {
        Some((folder, tags)) => Session::load(api, folder, tags, &config)?,
        None => Session::open(api, graph, &config)?,
    };
    Ok((session, Cost { seconds: vec![started.elapsed().as_secs_f64()], ..Cost::default() }))
}

pub fn repeat(call: &PreparedCall, Repetition { duration, is_profiled }: Repetition) -> Result<Cost, Status> {
    let (mut cost, first) = (Cost::default(), Instant::now());
    while cost.seconds.is_empty() || first.elapsed() < duration {
        let started = Instant::now();
        let (_, metadata) = call.run(is_profiled.then_some(TRACE))?;
        cost.seconds.push(started.elapsed().as_secs_f64());
        let stats = RunMetadata::decode(&metadata[..]).ok().and_then(|metadata| metadata.step_stats);
        for node in stats.into_iter().flat_map(|it| it.dev_stats).flat_map(|device| device.node_stats) {
            if let Some(op) = op_of(&String::from_utf8_lossy(&node.timeline_label)) {
                let (calls, seconds) = cost.ops.entry(op.to_owned()).or_default();
                (*calls, *seconds) = (*calls + 1, *seconds + node.all_end_rel_nanos as f64 * 1e-9);
            }
        }
    }
    Ok(cost)
}

/// `None` for a call, whose time is that of the nodes in its functions.
fn op_of(label: &str) -> Option<&str> {
    let (op, _) = label.split_once(" = ")?.1.split_once('(')?;
    (!Op::from_name(op).is_some_and(Op::is_call)).then_some(op)
}
