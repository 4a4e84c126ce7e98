//! Checks that a checkpoint is intact, and has the tensors that the model restores from it.

use std::path::Path;

use grapline_model::{
    Container, Model,
    checkpoint::{self, Checkpoint},
    files::own_checkpoint,
    freeze::{CheckpointRequirements, restores_variables},
};
use grapline_support::{FileError, Location};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::{Check, Topic};

impl Check {
    pub(super) fn weights(&mut self, model: &Model, given: Option<&Path>) -> Result<(), FileError> {
        let given = given.map(|path| checkpoint::prefix(path).map_err(|it| Location::from(path).read_error(it)));
        let Some(prefix) = given.transpose()?.or_else(|| own_checkpoint(model)) else {
            self.without_checkpoint(model);
            return Ok(());
        };
        match Checkpoint::open(&prefix) {
            Ok(checkpoint) => self.with_checkpoint(model, &checkpoint),
            Err(error) => self.find(Topic::Checkpoint, error.to_string()),
        }
        Ok(())
    }

    fn without_checkpoint(&mut self, model: &Model) {
        if model.container() == Container::Graph || !model.graphs().any(restores_variables) {
            return;
        }
        let problem = "its saver restores variables, but it has no variables/variables.index";
        match model.source.folder {
            Some(_) => self.find(Topic::Checkpoint, problem.into()),
            None => self.warnings.push("its variables are not checked; give a checkpoint with --checkpoint".to_owned()),
        }
    }

    fn with_checkpoint(&mut self, model: &Model, checkpoint: &Checkpoint) {
        let (mut problems, mut required) = (Vec::new(), FxHashSet::default());
        for model in model.graphs() {
            let requirements = CheckpointRequirements::of_saver(model)
                .unwrap_or_else(|| CheckpointRequirements::by_names(model, checkpoint));
            problems.extend(requirements.unmet(checkpoint));
            required.extend(requirements.keys().map(<[u8]>::to_vec));
        }
        let is_unread = |key: &&[u8]| !required.contains(*key) && checkpoint.checksum_if_opaque(key).is_none();
        let rest: Vec<_> = checkpoint.keys().filter(is_unread).collect();
        let damage =
            |key: &[u8]| Some(format!("in {}, {}", checkpoint.prefix().display(), checkpoint.read(key, "").err()?));
        problems.par_extend(rest.into_par_iter().filter_map(damage));
        problems.into_iter().for_each(|problem| self.find(Topic::Checkpoint, problem));
    }
}
