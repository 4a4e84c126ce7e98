use super::handle_users;
use crate::prelude::*;

pub(super) const RULE: Rule = Rule {
    name: "unread-pushes",
    summary: "Removes a push onto a stack that nothing pops.",
    numerics: Numerics::Exact,
    action: Action::Graph(run),
};

fn run(graph: &mut Editor, rule: &Rule) {
    let stacks: Vec<_> = graph.nodes().filter(|(_, node)| node.op() == Op::StackV2).map(|(id, _)| id).collect();
    for stack in stacks {
        let users = handle_users(graph, stack.into(), &[Op::Enter, Op::Switch, Op::Identity]).unwrap_or_default();
        let is_unread = users.iter().all(|&id| graph[id].op() == Op::StackPushV2);
        for push in users {
            _ = graph.attempt(rule, push, |graph| {
                ensure(is_unread, "something else uses the stack")?;
                let [_, element] = graph.operands(push)?;
                Ok(Patch::forward(element).preserves_effects())
            });
        }
    }
}
