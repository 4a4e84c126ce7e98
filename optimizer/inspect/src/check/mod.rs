//! Finds what would keep TensorFlow from loading or running a model, and what a policy forbids.

mod baseline;
mod graphs;
mod interfaces;
mod meta;
mod policy;
mod policy_file;
mod weights;

use std::path::Path;

use grapline_model::{Model, validate::loading};
use grapline_support::FileError;
use rustc_hash::FxHashSet;

pub use grapline_model::validate::{Finding, Topic};
pub use interfaces::Interfaces;
pub use policy::{Policy, Size};
pub use policy_file::{parse_growth, parse_size};

#[derive(Debug, Default)]
pub struct Check {
    /// Sorted by topic, without duplicates.
    pub findings: Vec<Finding>,
    /// What TensorFlow accepts anyway, and what could not be checked.
    pub warnings: Vec<String>,
}

impl Check {
    /// `checkpoint` replaces the model's own. It is an error if there is none at that path.
    pub fn of(model: &Model, checkpoint: Option<&Path>, policy: &Policy) -> Result<Self, FileError> {
        let mut check = Self::default();
        check.findings.extend(loading::in_file(model.source.message_size));
        for each in model.graphs() {
            check.graphs(each, policy);
            each.meta.iter().for_each(|meta| check.meta_graph(meta, each.program(), model.source.folder.as_deref()));
        }
        check.weights(model, checkpoint)?;
        check.policy(model, checkpoint, policy);
        let (mut findings, mut warnings) = (FxHashSet::default(), FxHashSet::default());
        check.findings.retain(|finding| findings.insert(finding.clone()));
        check.findings.sort_by_key(|finding| finding.topic);
        check.warnings.retain(|warning| warnings.insert(warning.clone()));
        Ok(check)
    }

    /// Turns a read error into a finding, if the file is intact and its graph is invalid.
    pub fn of_unreadable(error: FileError) -> Result<Self, FileError> {
        let mut check = Self::default();
        check.find(Topic::Structure, error.graph_error.clone().ok_or(error)?);
        check.warnings.push("nothing else can be checked until that is fixed".to_owned());
        Ok(check)
    }

    pub fn find(&mut self, topic: Topic, message: String) {
        self.findings.push(Finding { topic, message });
    }
}
