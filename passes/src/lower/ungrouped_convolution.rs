use super::check_refused;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "ungrouped-convolution",
    summary: "Turns a grouped Conv2D into one for each group, between a Split and a ConcatV2. TensorFlow may then sum in another order.",
    numerics: Numerics::Safe,
    action: Action::Patch(Roots::Ops(&[Op::Conv2D]), propose),
};

const MAX_GROUPS: i64 = 4096;

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    check_refused(graph, root)?;
    let (node, [data, filter], dtype) = (&graph[root], graph.operands(root)?, graph.dtype(root.into())?);
    let channel = node.text("data_format").and_then(|format| format.find('C')).or_miss("it has no channels")?;
    let size = |value, axis: usize| {
        let size = graph.dims(value)?.get(axis).and_then(|dim| dim.known());
        size.filter(|&size| size > 0).or_miss("the number of its channels is not known")
    };
    let (all, each) = (size(data, channel)?, size(filter, 2)?);
    let groups = all / each;
    ensure(groups > 1 && target_allows(graph, node, &[data]), "it is rejected for another reason")?;
    ensure(all % each == 0 && size(filter, 3)? % groups == 0, "its channels do not divide into groups")?;
    ensure(groups <= MAX_GROUPS, "it has too many groups")?;

    let mut patch = Patch::new();
    let [channel, last] = [channel as i32, 3].map(|axis| patch.constant("axis", Tensor::scalar(axis)));
    let split = Operation::new(Op::Split).with("T", dtype).with("num_split", groups);
    let inputs = patch.add("inputs", split.clone(), [channel, data.into()]);
    let filters = patch.add("filters", split, [last, filter.into()]);
    let mut group = |port| patch.add("group", node.operation().clone(), [inputs.at_port(port), filters.at_port(port)]);
    let results = Vec::from_iter((0..groups as usize).map(&mut group).chain([channel]));
    Ok(patch.replace_root(Operation::new(Op::ConcatV2).with("T", dtype).with("N", groups), results))
}
