//! Turns a config into the passes of a round, with a warning for each setting that is ignored.

use grapline_proto::pb::{
    RewriterConfig,
    rewriter_config::{CpuLayout, CustomGraphOptimizer, Toggle},
};
use grapline_rewrite::Numerics;
use grapline_support::ConfigError;

use crate::{
    Config, GraphOptimizer, OptimizerInfo, Parameters, Pass, PassRole, Registry, USER_RULES,
    config::{Runs, SLOTS, Slot, check_pass_name},
    plugin::scheduling::Timing,
    report::push_unique,
};

/// One occurrence of a pass in a round.
pub(super) struct Step {
    pub name: String,
    pub optimizer: Box<dyn GraphOptimizer>,
    pub numerics: Numerics,
    pub is_idempotent: bool,
    pub serves_target: bool,
    /// Whether it is a default pass made of rules. Those must not break OpenCV's import.
    pub is_portable: bool,
    pub plugin: Option<OptimizerInfo>,
    pub timing: Timing,
}

pub(super) struct Schedule {
    pub steps: Vec<Step>,
    pub warnings: Vec<String>,
}

impl Schedule {
    pub fn new(registry: &Registry, config: &Config) -> Result<Self, ConfigError> {
        let rewriter = &config.rewriter;
        let mut schedule = Self { steps: Vec::new(), warnings: config.warnings.clone() };
        let customs = &rewriter.custom_optimizers;
        if rewriter.disable_meta_optimizer {
            if !rewriter.optimizers.is_empty() || !customs.is_empty() {
                schedule.warn("disable_meta_optimizer is true, so the passes that the config names do not run");
            }
            for (name, _) in registry.plugins() {
                schedule.warn(format!(
                    "every pass is turned off, so the plugin {name:?} does not run; --passes {name} runs it alone"
                ));
            }
            if registry.get(USER_RULES).is_some() {
                schedule.warn(format!(
                    "every pass is turned off, so --rules is ignored; --passes {USER_RULES} runs them alone"
                ));
            }
            return Ok(schedule);
        }
        let listed = if rewriter.optimizers.is_empty() {
            schedule.default_order(registry, config)
        } else {
            schedule.warn_of_overridden_toggles(rewriter);
            rewriter.optimizers.iter().map(String::as_str).collect()
        };
        // An entry for a pass that is already scheduled only supplies its parameters.
        let placed = listed.iter().map(|&name| (name, customs.iter().find(|custom| custom.name == name)));
        let appended = customs.iter().enumerate().filter(|&(index, custom)| {
            !listed.contains(&custom.name.as_str()) || customs[..index].iter().any(|other| other.name == custom.name)
        });
        let mut places: Vec<_> =
            placed.chain(appended.map(|(_, custom)| (custom.name.as_str(), Some(custom)))).collect();
        let for_target = registry.passes().iter().filter(|pass| pass.serves_target() && config.target.is_some());
        for name in for_target.map(Pass::name).chain(registry.plugins().map(|(name, _)| name)) {
            if places.iter().all(|&(placed, _)| placed != name) {
                places.push((name, None));
            }
        }
        for name in registry.passes().iter().filter(|pass| pass.has_role(PassRole::RunsUserRules)).map(Pass::name) {
            if places.iter().all(|&(placed, _)| placed != name) {
                // Inlining and folding bring a pattern's ops together.
                let after_folding = places.iter().position(|&(placed, _)| placed == "constfold").map(|at| at + 1);
                after_folding.into_iter().chain([0]).for_each(|at| places.insert(at, (name, None)));
            }
        }
        for (name, custom) in places {
            if !config.skipped.contains(name) {
                schedule.add(name, custom, registry, config)?;
            }
        }
        schedule.steps.sort_by_key(|step| step.timing == Timing::Last);
        let ignored = config.ignored_fields(registry, |pass| schedule.steps.iter().any(|step| step.name == pass));
        ignored.into_iter().for_each(|warning| schedule.warn(warning));
        Ok(schedule)
    }

    fn default_order<'a>(&mut self, registry: &'a Registry, config: &Config) -> Vec<&'a str> {
        let mut order: Vec<(&str, bool)> =
            SLOTS.iter().map(|slot| (slot.pass, self.is_toggled_on(slot, registry, config))).collect();
        for pass in registry.passes().iter().filter(|pass| Slot::of(pass.name()).is_none()) {
            let Some(predecessor) = &pass.default_predecessor else { continue };
            let after = order.iter().position(|(name, _)| name == predecessor).map_or(order.len(), |index| index + 1);
            let already_inserted = order[after..].iter().take_while(|(name, _)| Slot::of(name).is_none()).count();
            order.insert(after + already_inserted, (pass.name(), true));
        }
        order.into_iter().filter_map(|(name, is_on)| is_on.then_some(name)).collect()
    }

    fn is_toggled_on(&mut self, slot: &Slot, registry: &Registry, config: &Config) -> bool {
        let (toggle, Slot { field, pass, .. }) = ((slot.toggle)(&config.rewriter), slot);
        let is_serving = config.target.as_ref().is_some_and(|target| target.is_serving());
        let is_default = slot.runs == Runs::ByDefault || slot.runs == Runs::ForServing && is_serving;
        let why_off = match toggle {
            Toggle::Default => return is_default && registry.get(pass).is_some(),
            Toggle::Off => return false,
            Toggle::Aggressive if slot.runs == Runs::WhenExactlyOn => "as in TensorFlow",
            Toggle::On | Toggle::Aggressive => return true,
            Toggle::ExperimentalMlir | Toggle::ExperimentalBoth => "since grapline has no MLIR",
        };
        self.warn(format!("{field}: {} leaves the pass {pass:?} off, {why_off}; write ON", toggle.as_str_name()));
        false
    }

    fn add(
        &mut self,
        name: &str,
        custom: Option<&CustomGraphOptimizer>,
        registry: &Registry,
        config: &Config,
    ) -> Result<(), ConfigError> {
        check_pass_name(name, registry).map_err(ConfigError::new)?;
        let slot = Slot::of(name);
        let Some(pass) = registry.get(name) else {
            let why = match slot {
                Some(Slot { runs: Runs::InsideTensorFlow, .. }) => "only makes sense inside a running TensorFlow",
                _ => "is not in this registry",
            };
            let field = slot.map_or("", |slot| slot.field);
            self.warn(format!("the pass {name:?} ({field}) {why}, so it does not run"));
            return Ok(());
        };
        if pass.plugin.is_some() && config.rewriter.use_plugin_optimizers() == Toggle::Off {
            self.warn(format!("use_plugin_optimizers is OFF, so the plugin {name:?} does not run"));
            return Ok(());
        }
        if pass.serves_target() && config.target.is_none() {
            self.warn(format!("there is no --target, so the pass {name:?} does not run"));
            return Ok(());
        }
        let parameters = Parameters(custom.map(|custom| custom.parameter_map.clone()).unwrap_or_default());
        if !pass.takes_parameters && !parameters.0.is_empty() {
            self.warn(format!("the pass {name:?} takes no parameters, so its parameter_map is ignored"));
        }
        let optimizer = (pass.factory)(&parameters)
            .map_err(|error| ConfigError::new(format!("the pass {name:?} rejects its parameter_map: {error}")))?;
        let is_aggressive = slot.is_some_and(|slot| (slot.toggle)(&config.rewriter) == Toggle::Aggressive);
        let numerics = config.numerics.unwrap_or(if is_aggressive { Numerics::Fast } else { Numerics::default() });
        let timing = pass.plugin.as_ref().map_or(Timing::EveryRound, |_| Timing::of_plugin(name, &config.rewriter));
        let is_idempotent = pass.is_idempotent || timing == Timing::TwoRounds;
        self.steps.push(Step {
            name: name.into(),
            optimizer,
            numerics,
            is_idempotent,
            serves_target: pass.serves_target(),
            is_portable: !pass.rules().is_empty()
                && !pass.has_role(PassRole::RunsUserRules)
                && config.rewriter.optimizers.is_empty()
                && config.rewriter.cpu_layout_conversion() == CpuLayout::NoConversionOnCpu
                && slot.is_none_or(|slot| slot.runs == Runs::ByDefault),
            plugin: pass.plugin.clone(),
            timing,
        });
        Ok(())
    }

    fn warn_of_overridden_toggles(&mut self, config: &RewriterConfig) {
        for Slot { field, pass, .. } in SLOTS.iter().filter(|slot| slot.is_overridden(config)) {
            self.warn(format!("{field} is ignored: the list in optimizers decides whether {pass:?} runs"));
        }
    }

    fn warn(&mut self, warning: impl Into<String>) {
        push_unique(&mut self.warnings, warning.into());
    }
}
