//! The data for the page's graph view: each graph before and after, overlaid, and reduced to the changed nodes and
//! their neighbours.

use std::collections::{BTreeMap, HashMap};

use grapline_inspect::diff::{Entry, Section};
use grapline_ir::{Graph, NodeId};
use grapline_support::human::escape;
use serde::Serialize;

/// More nodes would make the page too slow to load.
const MAX_NODES: usize = 300_000;

/// The bits of an edge's flags, as `explorer.js` has them.
const SIDES: [u32; 2] = [1, 2];
const CONTROL: u32 = 4;

/// Nodes are stored by column, which is much smaller than one object each, in roughly topological order.
#[derive(Default, Serialize)]
struct Picture {
    /// Each graph's title, and the index after its last node.
    graphs: Vec<(String, usize)>,
    names: Vec<String>,
    /// A character for each node: `+`, `-`, `~`, or `=` for a neighbour.
    signs: String,
    /// Two for each node, before and after, as indices into `op_names`.
    ops: Vec<usize>,
    op_names: Vec<String>,
    details: BTreeMap<usize, Vec<String>>,
    /// Three for each edge: from, to, and flags.
    edges: Vec<u32>,
    omitted: usize,
}

/// `None` if no node changed.
pub fn json(sections: &[Section]) -> Option<String> {
    let (mut picture, mut op_places) = (Picture::default(), HashMap::new());
    for section in sections {
        section.graphs.into_iter().for_each(|graphs| picture.add(section, graphs, &mut op_places));
    }
    (!picture.names.is_empty()).then(|| serde_json::to_string(&picture).expect("its keys are numbers"))
}

/// A node name, with its id in each graph that has it.
struct Overlaid<'a> {
    name: &'a str,
    ids: [Option<NodeId>; 2],
}

impl Picture {
    fn add<'a>(&mut self, section: &Section, graphs: [&'a Graph; 2], op_places: &mut HashMap<&'a str, usize>) {
        let entries: HashMap<&str, &Entry> = section.entries.iter().map(|entry| (&*entry.name, entry)).collect();
        let mut nodes = overlaid(graphs);
        let is_changed = graphs.map(|graph| {
            let mut marks = vec![false; graph.id_bound()];
            entries.keys().filter_map(|name| graph.find(name)).for_each(|id| marks[id.index()] = true);
            marks
        });
        nodes.retain(|node| {
            let mut sides = (0..2).filter_map(|side| Some((side, node.ids[side]?)));
            sides.any(|(side, id)| {
                let neighbours = graphs[side][id].predecessors().chain(graphs[side][id].successors());
                neighbours.chain([id]).any(|id| is_changed[side][id.index()])
            })
        });
        self.omitted += nodes.split_off(nodes.len().min(MAX_NODES - self.names.len())).len();

        let mut places = graphs.map(|graph| vec![None; graph.id_bound()]);
        for Overlaid { name, ids } in &nodes {
            let (place, entry) = (self.names.len(), entries.get(name));
            self.names.push(escape(name));
            self.signs.push(entry.map_or('=', |entry| entry.change.sign()));
            if let Some(entry) = entry.filter(|entry| !entry.details.is_empty()) {
                self.details.insert(place, entry.details.iter().map(|detail| escape(detail)).collect());
            }
            for side in 0..2 {
                let op = ids[side].map_or("", |id| graphs[side][id].op_name());
                self.ops.push(*op_places.entry(op).or_insert_with(|| {
                    self.op_names.push(escape(op));
                    self.op_names.len() - 1
                }));
                ids[side].into_iter().for_each(|id| places[side][id.index()] = Some(place as u32));
            }
        }
        for (node, to) in nodes.iter().zip((self.names.len() - nodes.len()) as u32..) {
            let mut sources = BTreeMap::<_, u32>::new();
            for (side, id) in (0..2).filter_map(|side| Some((side, node.ids[side]?))) {
                let node = &graphs[side][id];
                let edges =
                    node.inputs().iter().map(|input| (input.node, 0)).chain(node.controls().map(|id| (id, CONTROL)));
                for (from, kind) in edges.filter_map(|(id, kind)| Some((places[side][id.index()]?, kind))) {
                    *sources.entry((from, kind)).or_insert(kind) |= SIDES[side];
                }
            }
            self.edges.extend(sources.into_iter().flat_map(|((from, _), flags)| [from, to, flags]));
        }
        self.graphs.push((escape(&section.title), self.names.len()));
    }
}

/// The nodes of both. A removed one comes where it was, and an added one just before its first reader.
fn overlaid(graphs: [&Graph; 2]) -> Vec<Overlaid<'_>> {
    let [before, after] = graphs;
    let (mut nodes, mut ranks) = (Vec::new(), vec![usize::MAX; after.id_bound()]);
    for (rank, id) in before.topological_order().into_iter().enumerate() {
        let (name, twin) = (before[id].name(), after.find(before[id].name()));
        twin.into_iter().for_each(|twin| ranks[twin.index()] = rank);
        nodes.push((rank, Overlaid { name, ids: [Some(id), twin] }));
    }
    for id in after.topological_order().into_iter().rev().filter(|&id| before.find(after[id].name()).is_none()) {
        ranks[id.index()] = after[id].successors().map(|user| ranks[user.index()]).min().unwrap_or(usize::MAX);
        nodes.push((ranks[id.index()], Overlaid { name: after[id].name(), ids: [None, Some(id)] }));
    }
    nodes.reverse();
    nodes.sort_by_key(|&(rank, _)| rank);
    nodes.into_iter().map(|(_, node)| node).collect()
}
