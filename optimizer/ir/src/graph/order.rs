//! Graph traversals. None recurses, since graphs can be millions of nodes deep.

use petgraph::{algo, graph::DiGraph};

use super::{Graph, NodeId};

impl Graph {
    /// `roots` and their transitive successors, through data and control edges.
    pub fn fan_out(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<NodeId> {
        let mut is_reached = vec![false; self.id_bound()];
        let (mut reached, mut pending) = (Vec::new(), Vec::from_iter(roots));
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut is_reached[id.index()], true) {
                reached.push(id);
                pending.extend(self[id].successors());
            }
        }
        reached
    }

    /// Whether an edge from `source` to `target` closes a TF1 loop.
    #[inline]
    pub fn is_back_edge(&self, source: NodeId, target: NodeId) -> bool {
        self[target].op().is_merge() && self[source].op().is_next_iteration()
    }

    /// Every node after its predecessors, back edges aside. Nodes already in such an order keep it.
    pub fn topological_order(&self) -> Vec<NodeId> {
        let mut order = Vec::with_capacity(self.node_count());
        let mut seen = vec![false; self.id_bound()];
        let mut stack = Vec::new();
        for (start, node) in self.nodes() {
            if std::mem::replace(&mut seen[start.index()], true) {
                continue;
            } else if node.predecessors().all(|source| seen[source.index()]) {
                order.push(start);
                continue;
            }
            stack.push((start, node.predecessors()));
            while let Some((id, predecessors)) = stack.last_mut() {
                let id = *id;
                match predecessors.find(|&source| !seen[source.index()] && !self.is_back_edge(source, id)) {
                    Some(source) => {
                        seen[source.index()] = true;
                        stack.push((source, self[source].predecessors()));
                    }
                    None => {
                        order.push(id);
                        stack.pop();
                    }
                }
            }
        }
        order
    }

    /// For each id, whether it is one of `roots` or a transitive predecessor of one.
    pub fn fan_in(&self, roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
        let mut reached = vec![false; self.id_bound()];
        let mut pending: Vec<_> = roots.into_iter().collect();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut reached[id.index()], true) {
                pending.extend(self[id].predecessors().filter(|source| !reached[source.index()]));
            }
        }
        reached
    }

    /// The nodes of a cycle that is not a loop, each a predecessor of the next.
    pub fn find_cycle(&self) -> Option<Vec<NodeId>> {
        let forward_edges = self.nodes().flat_map(|(target, node)| {
            node.predecessors()
                .filter(move |&source| !self.is_back_edge(source, target))
                .map(move |source| (source, target))
        });
        if forward_edges.clone().all(|(source, target)| source < target) {
            return None;
        }
        let mut position = vec![0; self.id_bound()];
        for (index, id) in self.topological_order().into_iter().enumerate() {
            position[id.index()] = index;
        }
        // A depth-first order violates only the edges that close a cycle.
        let (last, first) =
            forward_edges.clone().find(|(source, target)| position[source.index()] >= position[target.index()])?;
        let edges = DiGraph::<(), ()>::from_edges(forward_edges.map(|(source, target)| (source.0, target.0)));
        let (_, path) = algo::astar(&edges, first.0.into(), |node| node.index() == last.index(), |_| 1u32, |_| 0)?;
        Some(path.into_iter().map(|node| NodeId(node.index() as u32)).collect())
    }
}
