//! A graph as TensorFlow would pass it to a plugin: every node placed, and every default attr filled in.

use std::{collections::BTreeSet, sync::Arc};

use grapline_ir::{Attr, DeviceName, Graph, Node, Program, Signature};
use grapline_proto::Rope;
use rustc_hash::FxHashMap;

pub struct View {
    /// Its nodes have the ids that they have in the model.
    pub graph: Graph,
    /// For each full device name in the view, the least specific device request that maps to it.
    requests: FxHashMap<Arc<str>, Option<Arc<str>>>,
}

impl View {
    pub fn as_it_is(original: &Graph) -> Self {
        Self { graph: original.clone(), requests: FxHashMap::default() }
    }

    /// `signatures` override ours, since a plugin expects the attrs of the TensorFlow version that it was built for.
    pub fn new(original: &Graph, unplaced_type: &str, signatures: &FxHashMap<String, Signature>) -> Self {
        let mut view = Self::as_it_is(original);
        let mut devices = FxHashMap::default();
        let mut defaults = FxHashMap::<&str, Vec<_>>::default();
        for (id, node) in original.present_nodes() {
            let device = devices.entry(node.device()).or_insert_with(|| view.place(node.device(), unplaced_type));
            view.graph.set_device(id, Some(device.clone()));
            let defaults = defaults.entry(node.op_name()).or_insert_with(|| {
                let attrs = signatures.get(node.op_name()).or(node.signature()).into_iter().flat_map(Signature::attrs);
                attrs.filter_map(|(name, default)| Some(Attr::new(name, default?.clone()))).collect()
            });
            for default in defaults.iter().filter(|default| node.explicit_attr(default.name()).is_none()) {
                view.graph.edit_attrs(id, |operation| operation.set_attr(default.clone()));
            }
        }
        view
    }

    fn place(&mut self, request: Option<&Arc<str>>, unplaced_type: &str) -> Arc<str> {
        let text = request.map_or("", |text| text);
        let whole = DeviceName::parse(text).map(|name| DeviceName {
            job: name.job.or(Some("localhost".to_owned())),
            replica: name.replica.or(Some(0)),
            task: name.task.or(Some(0)),
            kind: name.kind.or(Some(unplaced_type.to_owned())),
            index: name.index.or(Some(0)),
        });
        let shown: Arc<str> = whole.map_or_else(|| text.into(), |name| name.to_string().into());
        let least_specific = self.requests.entry(shown.clone()).or_insert_with(|| request.cloned());
        if text.len() < least_specific.as_ref().map_or(0, |other| other.len()) {
            *least_specific = request.cloned();
        }
        shown
    }

    /// The device request to store for a node that the plugin has added or moved.
    pub fn request_for(&self, node: &Node) -> Option<Arc<str>> {
        node.device().and_then(|shown| self.requests.get(shown).cloned().unwrap_or(Some(shown.clone())))
    }

    /// The fields of the `GraphDef`. The functions that it names have signatures and no bodies.
    pub fn encode(&self, program: &Program) -> impl Iterator<Item = Rope> {
        let mut called = BTreeSet::new();
        for (_, node) in self.graph.nodes() {
            node.for_each_function(&mut |name| called.extend(program.function_position(name)));
        }
        let signatures = called.into_iter().map(|position| program.functions()[position].encode_signature());
        self.graph.encode_nodes().chain([program.encode_library(signatures)])
    }
}

/// Whether some node is on a device of the plugin's type. Unplaced ones are on `device`, or else on that type.
pub fn sees_its_device(graph: &Graph, plugin_type: &str, device: Option<&str>) -> bool {
    let mut seen = BTreeSet::new();
    let nodes = graph.present_nodes();
    let mut requests = nodes.map(|(_, node)| node.device().map_or("", |text| text)).filter(|&text| seen.insert(text));
    requests.any(|text| {
        DeviceName::parse(text).is_some_and(|name| name.kind.as_deref().or(device).is_none_or(|it| it == plugin_type))
    })
}
