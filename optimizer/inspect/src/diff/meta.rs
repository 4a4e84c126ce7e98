//! Compares the signatures, collections and other metadata of two graphs.

use std::collections::BTreeMap;

use grapline_ir::{AttrValue, Constant, PartialShape, Program};
use grapline_model::{
    display,
    saved::{MetaGraph, parts},
};
use grapline_proto::pb::{self, collection_def::Kind};
use grapline_support::human;
use prost::Message;

use super::{Entry, differing_texts, nodes, paired, tags};

pub(super) fn signatures(metas: [&MetaGraph; 2]) -> Vec<Entry> {
    let entry = |(key, sides): (&str, [Option<&pb::SignatureDef>; 2])| {
        let [Some(a), Some(b)] = sides else { return Some(Entry::one_sided(key, &sides, "signature", Vec::new())) };
        let mut details = differing_texts([a, b].map(signature_texts));
        for (key, values) in paired([a, b].map(defaults)) {
            details.extend(nodes::attr(&format!("default of {key}"), values.each_ref().map(Option::as_ref)));
        }
        Entry::changed(key, "signature", details)
    };
    paired(metas.map(|meta| meta.signatures().collect())).into_iter().filter_map(entry).collect()
}

fn signature_texts(signature: &pb::SignatureDef) -> BTreeMap<String, String> {
    let mut texts = BTreeMap::from([("method".to_owned(), format!("{:?}", signature.method_name))]);
    for (role, infos) in [("input", &signature.inputs), ("output", &signature.outputs)] {
        for part in parts(infos) {
            let declared = part.info.map(|info| format!(" ({})", declared_type(info))).unwrap_or_default();
            texts.insert(format!("{role} {}", part.key), format!("{}{declared}", plain(part.tensor)));
        }
        let compounds =
            infos.iter().filter(|(_, info)| !matches!(info.encoding, Some(pb::tensor_info::Encoding::Name(_))));
        texts.extend(compounds.map(|(key, info)| (format!("{role} {key}"), declared_type(info))));
    }
    texts
}

fn declared_type(info: &pb::TensorInfo) -> String {
    let shape = info.tensor_shape.as_ref().map(PartialShape::from);
    display::dtype(info.dtype) + &shape.map(|shape| display::shape(shape.0.as_deref())).unwrap_or_default()
}

fn defaults(signature: &pb::SignatureDef) -> BTreeMap<&String, AttrValue> {
    let value = |tensor: &pb::TensorProto| Some(Constant::parse(tensor.encode_to_vec().into())?.into());
    signature.defaults.iter().filter_map(|(key, tensor)| Some((key, value(tensor)?))).collect()
}

fn plain(tensor: &str) -> &str {
    tensor.strip_suffix(":0").unwrap_or(tensor)
}

pub(super) fn metadata(metas: [&MetaGraph; 2], programs: [&Program; 2]) -> Vec<Entry> {
    let mut entries = Vec::new();
    for ((kind, name), sides) in paired([0, 1].map(|side| items(metas[side], programs[side]))) {
        entries.extend(match &sides {
            [Some(a), Some(b)] if a == b => None,
            [Some(a), Some(b)] if a.text == b.text => Entry::changed(&name, kind, vec!["its contents differ".into()]),
            [Some(a), Some(b)] => Entry::changed(&name, kind, vec![format!("{} -> {}", a.text, b.text)]),
            _ => {
                Some(Entry::one_sided(&name, &sides, kind, sides.iter().flatten().map(|it| it.text.clone()).collect()))
            }
        });
    }
    entries
}

#[derive(PartialEq)]
struct Item {
    text: String,
    /// The data that `text` does not show.
    rest: Vec<u8>,
}

/// By kind and name.
fn items(meta: &MetaGraph, program: &Program) -> BTreeMap<(&'static str, String), Item> {
    let mut items = BTreeMap::new();
    let mut add = |kind, name: &str, text: String, rest| {
        if !text.is_empty() {
            items.insert((kind, name.to_owned()), Item { text, rest });
        }
    };
    let pb::VersionDef { min_consumer, bad_consumers, .. } = program.versions();
    add("version", "min_consumer", min_consumer.to_string(), Vec::new());
    add("version", "bad_consumers", format!("{bad_consumers:?}"), Vec::new());
    for (of_function, gradient) in program.gradients() {
        add("gradient", of_function.unwrap_or(gradient), gradient.to_owned(), Vec::new());
    }
    add("meta graph", "tags", tags(Some(meta)), Vec::new());
    add("meta graph", "init op", meta.init_op().map(plain).unwrap_or_default().to_owned(), Vec::new());
    add("meta graph", "train op", meta.train_op().map(plain).unwrap_or_default().to_owned(), Vec::new());
    if let Some(saver) = &meta.def.saver_def {
        let names = [&saver.filename_tensor_name, &saver.save_tensor_name, &saver.restore_op_name];
        let [file, save, restore] = names.map(|name| plain(name));
        let settings = (saver.max_to_keep, saver.sharded, saver.keep_checkpoint_every_n_hours, saver.version);
        let text = format!("{save} saves to {file}, and {restore} restores");
        add("meta graph", "saver", text, format!("{settings:?}").into());
    }
    if let Some(objects) = &meta.def.object_graph_def {
        let count = human::counted(objects.nodes.len() as u64, "object");
        add("meta graph", "object graph", count, objects.encode_to_vec());
    }
    for (function, alias) in meta.def.meta_info_def.iter().flat_map(|info| &info.function_aliases) {
        add("function alias", function, alias.clone(), Vec::new());
    }
    for (tensor, file) in meta.assets() {
        add("asset", plain(&tensor), format!("{file:?}"), Vec::new());
    }
    for (key, collection) in &meta.def.collection_def {
        let mut collection = collection.clone();
        let length = match &mut collection.kind {
            Some(Kind::NodeList(list)) => {
                list.value.iter_mut().for_each(|name| name.truncate(plain(name).len()));
                list.value.len()
            }
            Some(Kind::BytesList(list)) => list.value.len(),
            Some(Kind::Int64List(list)) => list.value.len(),
            Some(Kind::FloatList(list)) => list.value.len(),
            Some(Kind::AnyList(list)) => list.value.len(),
            None => 0,
        };
        add("collection", key, human::counted(length as u64, "item"), collection.encode_to_vec());
    }
    items
}
