use super::may_run_on;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "device-index",
    summary: "Replaces a DeviceIndex with the index of the `--device` in its list.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::DeviceIndex]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    let device = graph.context().device().or_miss("no --device is given")?;
    ensure(may_run_on(&graph[root], device), "it is placed on another type of device")?;
    let names = graph[root].strings("device_names").or_miss("it lists no devices")?;
    let index = names.iter().position(|name| name.eq_ignore_ascii_case(device.as_bytes())).unwrap_or(names.len());
    Ok(Patch::constants([Tensor::scalar(index as i32)]).preserves_effects())
}
