use super::{check_refused, with_op_version};
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "older-parse-example",
    summary: "Turns a ParseExampleV2 of a batch, with constant keys and no ragged feature, into a ParseExample.",
    numerics: Numerics::Exact,
    action: Action::Patch(Roots::Ops(&[Op::ParseExampleV2]), propose),
};

fn propose(graph: &Editor, root: NodeId) -> Result<Patch, Miss> {
    check_refused(graph, root)?;
    let node = &graph[root];
    let &[serialized, names, sparse_keys, dense_keys, _, ref defaults @ ..] = node.inputs() else {
        return Err(Miss("it has too few inputs"));
    };
    ensure(node.dtypes("ragged_value_types") == Some(&[]), "it has ragged features")?;
    ensure(graph.fact(serialized).rank() == Some(1), "its input may be one example, not a batch")?;

    let mut patch = Patch::new();
    let mut operation = with_op_version(node, Op::ParseExample)?;
    let mut inputs: Vec<Operand> = vec![serialized.into(), names.into()];
    for (count, keys, dtypes) in [("Nsparse", sparse_keys, "sparse_types"), ("Ndense", dense_keys, "Tdense")] {
        let keys = graph.tensor(keys)?;
        let keys = keys.strings().filter(|keys| Some(keys.len()) == node.dtypes(dtypes).map(<[_]>::len));
        let keys = keys.or_miss("its keys do not fit its features")?;
        operation = operation.with(count, keys.len() as i64);
        for key in keys {
            inputs
                .push(patch.constant("key", Tensor::from_strings(&[], vec![key.clone()]).or_miss("a key is damaged")?));
        }
    }
    inputs.extend(defaults.iter().map(|&default| Operand::from(default)));
    Ok(patch.replace_root(operation, inputs))
}
