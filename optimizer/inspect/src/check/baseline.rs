//! Compares a model with the one that it replaces: could a caller break, and how much has it grown?

use std::collections::BTreeMap;

use grapline_ir::{Graph, PartialShape};
use grapline_model::{Model, saved::value_of};
use grapline_proto::did_you_mean;
use grapline_support::human;

use super::{
    Check, Size, Topic,
    interfaces::{Interface, Interfaces, Tensor, shape_text, signatures_of, tags_of},
};

impl Check {
    /// Finds what works on the baseline, which has the `old` interfaces, and may fail on the model.
    pub fn compatibility(&mut self, old: &Interfaces, model: &Model) {
        if old.message != model.container().message() {
            return self.incompatible(format!(
                "it is a {}, and callers load a {}",
                model.container().message(),
                old.message
            ));
        }
        for old in &old.graphs {
            let Some(new) = model.graphs().find(|graph| tags_of(graph) == old.tags) else {
                self.incompatible(format!("the meta graph with the tags {:?} is gone", Vec::from_iter(&old.tags)));
                continue;
            };
            let signatures = signatures_of(new);
            old.signatures.iter().for_each(|(key, signature)| self.signature(key, signature, &signatures));
            if let Some(old) = &old.tensors {
                let outputs = Vec::from_iter(old.outputs.keys().cloned());
                self.interface("", old, &Interface::of_graph(new, &outputs), Some(&new.program().graph));
            }
        }
    }

    pub fn growth(&mut self, [old, new]: [Size; 2], max_percent: f64) {
        for (noun, old, new) in [("op", old.nodes, new.nodes), ("byte", old.bytes, new.bytes)] {
            if (new as f64 - old as f64) * 100.0 > max_percent * old as f64 {
                let percent = human::number(100.0 * (new - old) as f64 / old.max(1) as f64);
                let (old, new) = (human::count(old), human::counted(new, noun));
                self.find(
                    Topic::Policy,
                    format!("it has {new}, {percent}% more than the baseline's {old}, and the limit is {max_percent}%"),
                );
            }
        }
    }

    fn signature(&mut self, key: &str, old: &Interface, all: &BTreeMap<String, Interface>) {
        let Some(new) = all.get(key) else {
            return self.incompatible(format!("the signature {key:?} is gone{}", did_you_mean(key, all.keys())));
        };
        let has_own_api = ["/classify", "/regress"].iter().any(|method| old.method.ends_with(method));
        if has_own_api && old.method != new.method {
            self.incompatible(format!(
                "the signature {key:?} has the method {:?}, and had {:?}",
                new.method, old.method
            ));
        }
        self.interface(&format!(" of the signature {key:?}"), old, new, None);
    }

    /// In a `graph`, a placeholder that the outputs no longer need can still be fed.
    fn interface(&mut self, place: &str, old: &Interface, new: &Interface, graph: Option<&Graph>) {
        let mut problems = Vec::new();
        for (role, olds, news) in [("input", &old.inputs, &new.inputs), ("output", &old.outputs, &new.outputs)] {
            for (key, old) in olds {
                let unused = graph
                    .filter(|_| role == "input")
                    .and_then(|graph| Some(Tensor::of_input(graph, value_of(graph, key)?.node)));
                let problem = match news.get(key).or(unused.as_ref()) {
                    None => format!("is gone{}", did_you_mean(key, news.keys().filter(|&it| !olds.contains_key(it)))),
                    Some(Tensor { dtype: Some(new), .. }) if let Some(old) = old.dtype.filter(|old| old != new) => {
                        format!("is {new}, and was {old}")
                    }
                    Some(new) if role == "input" && !old.shape.is_within(&new.shape) => {
                        format!("takes only {}, and took {}", shape_text(&new.shape), shape_text(&old.shape))
                    }
                    Some(new) if role == "output" && contradict(&old.shape, &new.shape) => {
                        format!("has the shape {}, and had {}", shape_text(&new.shape), shape_text(&old.shape))
                    }
                    Some(_) => continue,
                };
                problems.push(format!("the {role} {key:?}{place} {problem}"));
            }
        }
        let is_new = |key: &String| old.inputs.get(key).is_none_or(|old| !old.is_required);
        let required = new.inputs.iter().filter(|(key, input)| input.is_required && is_new(key));
        problems.extend(required.map(|(key, _)| format!("the input {key:?}{place} is newly required")));
        problems.into_iter().for_each(|problem| self.incompatible(problem));
    }

    fn incompatible(&mut self, message: String) {
        self.find(Topic::Compatibility, message);
    }
}

/// Whether no tensor has both shapes.
fn contradict(a: &PartialShape, b: &PartialShape) -> bool {
    let both = a.0.as_ref().zip(b.0.as_ref());
    both.is_some_and(|(a, b)| a.len() != b.len() || a.iter().zip(b).any(|(&a, &b)| a >= 0 && b >= 0 && a != b))
}
