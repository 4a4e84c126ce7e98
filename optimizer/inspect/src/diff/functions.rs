//! Compares two function libraries.

use std::collections::BTreeMap;

use grapline_ir::{AttrValue, Function, Graph, Program};
use grapline_model::{analysis::operations_in, display, saved::partial_shape};
use grapline_proto::pb;
use grapline_support::human;
use prost::Message;

use super::{Diff, Entry, Subject, differing_texts, nodes, paired};

impl<'a> Diff<'a> {
    pub(super) fn add_functions(&mut self, programs: [&'a Program; 2], suffix: &str) {
        let mut entries = Vec::new();
        for sides in pairs(programs) {
            let [Some(a), Some(b)] = sides else {
                entries.extend(sides.into_iter().flatten().map(|only| {
                    let size = human::counted(operations_in(only).count() as u64, "node");
                    Entry::one_sided(only.name(), &sides, "function", vec![size])
                }));
                continue;
            };
            let (mut details, title) = (outline([a, b]), format!("Function {}{suffix}", b.name()));
            if let (Some(old), Some(new)) = (a.body(), b.body()) {
                let graphs = [&old.graph, &new.graph];
                self.add(Subject::Body, title, nodes::compare(graphs, self.values), Some(graphs));
            } else if let (Some(old), Some(new)) = (raw_body(programs[0], a), raw_body(programs[1], b)) {
                self.add(Subject::Body, title, nodes::compare([&old, &new], self.values), None);
            } else if definition(a).node_def != definition(b).node_def {
                details.push("its body differs".to_owned());
            }
            entries.extend(Entry::changed(a.name(), "function", details));
        }
        self.add(Subject::Functions, format!("Functions{suffix}"), entries, None);
    }
}

/// Pairs functions by name, or else by name without TensorFlow's numeric suffix, which differs in each export.
fn pairs(programs: [&Program; 2]) -> Vec<[Option<&Function>; 2]> {
    let by_name = paired(programs.map(|program| program.functions().iter().map(|it| (it.name(), it)).collect()));
    let (mut pairs, mut by_stem) = (Vec::new(), BTreeMap::<&str, [Vec<&Function>; 2]>::new());
    for (name, sides) in by_name {
        let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
        match sides {
            [Some(only), None] => by_stem.entry(stem).or_default()[0].push(only),
            [None, Some(only)] => by_stem.entry(stem).or_default()[1].push(only),
            _ => pairs.push(sides),
        }
    }
    for mut sides in by_stem.into_values() {
        sides.iter_mut().for_each(|functions| functions.sort_by_key(|it| it.name().len()));
        let [old, new] = sides.map(|functions| functions.into_iter().map(Some));
        match old.len() == new.len() {
            true => pairs.extend(old.zip(new).map(<[_; 2]>::from)),
            false => pairs.extend(old.map(|it| [it, None]).chain(new.map(|it| [None, it]))),
        }
    }
    pairs
}

fn definition(function: &Function) -> pb::FunctionDef {
    pb::FunctionDef::decode(function.encode().into_bytes()).unwrap_or_default()
}

/// The nodes of any body, even an opaque one. Inputs are not resolved: each is the name of an absent node.
fn raw_body(program: &Program, function: &Function) -> Option<Graph> {
    let graph = pb::GraphDef { node: definition(function).node_def, ..Default::default() };
    program.decode_nodes(&graph.encode_to_vec().into()).ok()
}

/// The changes to everything except the nodes.
fn outline(functions: [&Function; 2]) -> Vec<String> {
    let definitions = functions.map(definition);
    // A decoded body has `_Retval` nodes, which are compared with the other nodes.
    let has_results = functions.iter().any(|function| function.body().is_none());
    let mut details = differing_texts(definitions.each_ref().map(|definition| texts(definition, has_results)));
    for (label, values) in paired(definitions.each_ref().map(attrs)) {
        details.extend(nodes::attr(&label, values.each_ref().map(Option::as_ref)));
    }
    details
}

fn texts(definition: &pb::FunctionDef, has_results: bool) -> BTreeMap<String, String> {
    let signature = definition.signature.clone().unwrap_or_default();
    let mut texts = vec![("name".to_owned(), signature.name), ("stateful".into(), signature.is_stateful.to_string())];
    for (role, args) in [("argument", &signature.input_arg), ("result", &signature.output_arg)] {
        texts.extend(args.iter().enumerate().map(|(index, arg)| (format!("{role} {index}"), argument(arg))));
    }
    texts.extend(signature.control_output.iter().map(|name| (format!("control output {name}"), "listed".to_owned())));
    texts.extend(signature.attr.into_iter().map(|attr| (format!("parameter {}", attr.name), attr.r#type)));
    let labelled =
        |role: &'static str| move |(name, value): (&String, &String)| (format!("{role} {name}"), value.clone());
    texts.extend(definition.control_ret.iter().map(labelled("control result")));
    texts.extend(definition.ret.iter().filter(|_| has_results).map(labelled("source of")));
    let resources = definition.resource_arg_unique_id.iter();
    texts.extend(resources.map(|(index, id)| (format!("resource of argument {index}"), id.to_string())));
    texts.into_iter().collect()
}

fn argument(arg: &pb::op_def::ArgDef) -> String {
    let dtype =
        if arg.r#type == 0 { format!("${}{}", arg.type_attr, arg.type_list_attr) } else { display::dtype(arg.r#type) };
    let times = if arg.number_attr.is_empty() { String::new() } else { format!("${} * ", arg.number_attr) };
    let held = |it: &pb::resource_handle_proto::DtypeAndShape| {
        let shape = partial_shape(&it.shape);
        format!(" of {}{}", display::dtype(it.dtype), display::value(&AttrValue::Shape(shape)))
    };
    let held: String = arg.handle_data.iter().map(held).collect();
    format!("{} ({times}{dtype}{held}{})", arg.name, if arg.is_ref { " reference" } else { "" })
}

fn attrs(definition: &pb::FunctionDef) -> BTreeMap<String, AttrValue> {
    let own = definition.attr.iter().map(|(name, value)| (name.clone(), value));
    let of_arguments = definition.arg_attr.iter().flat_map(|(index, attrs)| {
        attrs.attr.iter().map(move |(name, value)| (format!("{name} of argument {index}"), value))
    });
    let parameters = definition.signature.iter().flat_map(|signature| &signature.attr);
    let defaults =
        parameters.filter_map(|attr| Some((format!("default of {}", attr.name), attr.default_value.as_ref()?)));
    own.chain(of_arguments).chain(defaults).map(|(label, value)| (label, value.clone().into())).collect()
}
