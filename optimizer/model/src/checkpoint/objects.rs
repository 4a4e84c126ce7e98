//! The object graph that is stored in a checkpoint.

use std::collections::VecDeque;

use grapline_proto::pb;
use prost::Message;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Checkpoint, FETCH_AGAIN};

const RECORD: &[u8] = b"_CHECKPOINTABLE_OBJECT_GRAPH";

impl Checkpoint {
    /// The checkpoint key of each variable, by object id. As in Python, objects are matched by attribute names.
    pub fn variable_keys(&self, objects: &pb::SavedObjectGraph) -> Result<FxHashMap<usize, String>, String> {
        let mut keys = FxHashMap::default();
        if !self.has(RECORD) {
            return Ok(keys);
        }
        let record = self.read(RECORD, "").map_err(|problem| self.error_message(&problem))?;
        let record = record.strings().and_then(|it| pb::TrackableObjectGraph::decode(&it.first()?[..]).ok());
        let record =
            record.ok_or_else(|| self.error_message(&format!("its object graph is damaged; {FETCH_AGAIN}")))?;
        let mut children = FxHashMap::default();
        for (parent, saved) in record.nodes.iter().enumerate() {
            children.extend(saved.children.iter().map(|it| ((parent, &it.local_name), it.node_id as usize)));
        }
        let (mut pending, mut seen) = (VecDeque::from([(0, 0)]), FxHashSet::from_iter([0]));
        while let Some((own, theirs)) = pending.pop_front() {
            let Some((object, saved)) = objects.nodes.get(own).zip(record.nodes.get(theirs)) else { continue };
            let value = saved.attributes.iter().find(|it| it.name == "VARIABLE_VALUE");
            keys.extend(value.map(|value| (own, value.checkpoint_key.clone())));
            let matched = object.children.iter();
            let matched =
                matched.filter_map(|it| Some((it.node_id as usize, *children.get(&(theirs, &it.local_name))?)));
            pending.extend(matched.filter(|(own, _)| seen.insert(*own)));
        }
        Ok(keys)
    }
}
