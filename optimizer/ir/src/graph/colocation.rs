//! Colocation groups: the `loc:@name` entries of a node's `_class` attr.

use bytes::Bytes;
use petgraph::unionfind::UnionFind;
use rustc_hash::FxHashMap;

use super::{Graph, Node, NodeId};
use crate::Attr;

pub(super) const ATTR: &str = "_class";
const PREFIX: &str = "loc:@";

fn named_node(entry: &[u8]) -> Option<&str> {
    str::from_utf8(entry).ok()?.strip_prefix(PREFIX)
}

impl Node {
    /// The attr that holds colocation.
    pub const COLOCATION_ATTR: &str = ATTR;

    /// The names of the nodes that this one must share a device with.
    pub fn colocated_with(&self) -> impl Iterator<Item = &str> {
        self.class_entries().iter().filter_map(|entry| named_node(entry))
    }

    #[inline]
    fn class_entries(&self) -> &[Bytes] {
        if self.has_internal_attrs() && self.explicit_attr(ATTR).is_some() {
            self.strings(ATTR).unwrap_or_default()
        } else {
            &[]
        }
    }

    /// The node's `_class` attr with each name mapped through `rename`. `None` drops the entry.
    pub fn colocation_renamed(&self, mut rename: impl FnMut(&str) -> Option<String>) -> Vec<Bytes> {
        let mut entries = Vec::new();
        for entry in self.class_entries() {
            let renamed = match named_node(entry) {
                Some(name) => rename(name).map(|name| format!("{PREFIX}{name}").into()),
                None => Some(entry.clone()),
            };
            entries.extend(renamed.filter(|renamed| !entries.contains(renamed)));
        }
        entries
    }
}

impl Graph {
    pub(super) fn rename_in_colocation(&mut self, old_names: &FxHashMap<Box<str>, NodeId>) {
        if !self.op_set.has_internal_attrs || old_names.is_empty() {
            return;
        }
        for id in (0..self.id_bound() as u32).map(NodeId) {
            if self[id].colocated_with().any(|name| old_names.contains_key(name)) {
                let present = |name: &str| old_names.get(name).map_or(name, |&node| self[node].name()).to_owned();
                let entries = self[id].colocation_renamed(|name| Some(present(name)));
                self.edit_attrs(id, |operation| operation.set_attr(Attr::new(ATTR, entries.into())));
            }
        }
    }

    /// Rewrites entries that name removed nodes, which TensorFlow fails to import.
    ///
    /// Nodes that were colocated through a removed node stay colocated, with the group's first surviving member. That
    /// member inherits the removed node's device if it has none.
    pub fn repair_colocation(&mut self) {
        if !self.op_set.has_internal_attrs {
            return;
        }
        let ids = (0..self.id_bound() as u32).map(NodeId);
        let constraints: Vec<(NodeId, NodeId)> = ids
            .flat_map(|id| self[id].colocated_with().map(move |name| (id, name)))
            .filter_map(|(id, name)| Some((id, self.find_even_removed(name)?)))
            .collect();
        let is_broken = |&&(id, target): &&(NodeId, NodeId)| !self[id].is_removed() && self[target].is_removed();
        let broken: Vec<_> = constraints.iter().filter(is_broken).copied().collect();
        if broken.is_empty() {
            return;
        }
        let mut groups = UnionFind::new(self.id_bound());
        for &(id, target) in &constraints {
            groups.union(id.0, target.0);
        }
        let mut leaders = FxHashMap::default();
        for (id, _) in self.nodes() {
            leaders.entry(groups.find_mut(id.0)).or_insert(id);
        }
        for (id, target) in broken {
            let leader = leaders[&groups.find_mut(id.0)];
            if self[leader].device.is_none() && self[target].device.is_some() {
                self.set_device(leader, self[target].device.clone());
            }
            let entries = self[id].colocation_renamed(|name| {
                if name == self[target].name() {
                    (leader != id).then(|| self[leader].name().to_owned())
                } else {
                    Some(name.to_owned())
                }
            });
            self.edit_attrs(id, |operation| match entries.is_empty() {
                true => operation.retain_attrs(|attr| attr.name() != ATTR),
                false => operation.set_attr(Attr::new(ATTR, entries.into())),
            });
        }
    }
}
