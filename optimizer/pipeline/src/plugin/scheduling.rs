//! When plugins run, and which passes they turn off.

use grapline_proto::pb::{RewriterConfig, rewriter_config::Toggle};

use crate::{OptimizerInfo, config::Slot, schedule::Step};

/// When a step runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Timing {
    EveryRound,
    /// TensorFlow's default number of iterations. Plugins are not written to reach a fixed point.
    TwoRounds,
    /// Once, after the other passes reach a fixed point, so that none of them rewrites the plugin's output.
    Last,
}

impl Timing {
    pub fn of_plugin(name: &str, config: &RewriterConfig) -> Self {
        if config.meta_optimizer_iterations > 0 {
            Self::EveryRound
        } else if config.optimizers.iter().any(|listed| listed == name) {
            Self::TwoRounds
        } else {
            Self::Last
        }
    }
}

/// The name of a plugin that vetoes `step`, among those whose device is present.
pub(crate) fn vetoing_plugin<'a>(
    step: &Step,
    steps: &'a [Step],
    is_present: impl Fn(&OptimizerInfo) -> bool,
) -> Option<&'a str> {
    let vetoes =
        |other: &&Step| other.plugin.as_ref().is_some_and(|it| it.vetoes.contains(&step.name) && is_present(it));
    steps.iter().find(vetoes).map(|plugin| plugin.name.as_str())
}

/// Whether the user has asked for the pass, and should be warned that it does not run.
pub(crate) fn is_asked_for(pass: &str, config: &RewriterConfig) -> bool {
    let mut named = config.optimizers.iter().chain(config.custom_optimizers.iter().map(|custom| &custom.name));
    named.any(|name| name == pass) || Slot::of(pass).is_some_and(|slot| (slot.toggle)(config) != Toggle::Default)
}
