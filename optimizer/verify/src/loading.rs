//! Checks that TensorFlow would load the second model.

use grapline_model::{
    Model,
    validate::{Finding, Topic, loading_errors},
};

use crate::verdict::Verdict;

/// An error is not held against the second model if the first has one of its kind.
pub(super) fn check(models: [&Model; 2]) -> Result<(), Verdict> {
    // An unknown op may well be registered where the model is deployed.
    let mut errors = loading_errors(models[1]).into_iter().filter(|error| error.topic != Topic::Ops).peekable();
    let old = if errors.peek().is_some() { loading_errors(models[0]) } else { Vec::new() };
    match errors.find(|new| old.iter().all(|old| old.topic != new.topic)) {
        Some(Finding { message, .. }) => {
            Err(Verdict::mismatch(format!("TensorFlow would not load the second model: {message}"), None))
        }
        None => Ok(()),
    }
}
