//! A pipeline's settings: a RewriterConfig, and the few settings that it has no field for.

mod fields;
mod ignored;
mod plugins;
mod print;
mod read;
mod scalars;
mod toggles;
mod wrapper;

use std::{collections::BTreeSet, sync::Arc};

use grapline_proto::{
    did_you_mean,
    pb::{RewriterConfig, rewriter_config::Toggle},
};
use grapline_rewrite::Numerics;
use grapline_support::ConfigError;
use grapline_target::Target;

use crate::{Pass, Registry};

pub(crate) use toggles::{Runs, SLOTS, Slot};

/// The settings of a [`Pipeline`](crate::Pipeline). Each setter overrides the earlier value.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Config {
    pub(crate) rewriter: RewriterConfig,
    pub(crate) numerics: Option<Numerics>,
    pub(crate) device: Option<String>,
    pub(crate) target: Option<Arc<Target>>,
    pub(crate) has_fixed_batch: bool,
    /// The passes act as if a plugin came after them.
    #[doc(hidden)]
    pub assumes_plugin: bool,
    pub(crate) explained: Vec<String>,
    pub(crate) rewrite_limit: Option<u64>,
    /// Skipped rules, and skipped passes that have no toggle.
    pub(crate) skipped: BTreeSet<String>,
    /// Warnings about ignored parts of the config file.
    pub(crate) warnings: Vec<String>,
}

impl Config {
    /// Runs only these passes, in this order, and then any other plugins. Passes with an entry in `custom_optimizers`
    /// keep their parameters.
    pub fn set_passes(&mut self, names: &[impl AsRef<str>], registry: &Registry) -> Result<(), ConfigError> {
        let names: Vec<String> = names.iter().map(|name| name.as_ref().to_owned()).collect();
        names.iter().try_for_each(|name| check_pass_name(name, registry)).map_err(ConfigError::new)?;
        let rewriter = &mut self.rewriter;
        rewriter.custom_optimizers.retain(|custom| names.contains(&custom.name) || registry.is_plugin(&custom.name));
        rewriter.disable_meta_optimizer = names.is_empty();
        rewriter.optimizers = names;
        for slot in SLOTS {
            if slot.is_overridden(rewriter) {
                (slot.set)(rewriter, Toggle::Default);
            }
        }
        Ok(())
    }

    /// Turns off a pass, or one rule of a pass.
    pub fn skip(&mut self, name: &str, registry: &Registry) -> Result<(), ConfigError> {
        let rules = || registry.passes().iter().flat_map(Pass::rules).map(|rule| rule.name);
        let is_pass = registry.is_pass_name(name);
        if !is_pass && rules().all(|rule| rule != name) {
            let hint = hint(name, pass_names(registry).chain(rules()));
            return Err(ConfigError::new(format!("there is no pass or rule named {name:?}{hint}")));
        }
        let rewriter = &mut self.rewriter;
        // These run even if they are not listed, so removing them from the lists is not enough.
        if registry.get(name).is_some_and(Pass::runs_unlisted) {
            self.skipped.insert(name.to_owned());
            return Ok(());
        }
        if is_pass && !rewriter.optimizers.is_empty() {
            let customs = rewriter.custom_optimizers.iter().map(|custom| &custom.name);
            let appended =
                customs.filter(|custom| !rewriter.optimizers.contains(custom) && !registry.is_plugin(custom));
            let rest: Vec<_> = rewriter.optimizers.iter().chain(appended).filter(|it| *it != name).cloned().collect();
            return if rewriter.disable_meta_optimizer { Ok(()) } else { self.set_passes(&rest, registry) };
        }
        rewriter.custom_optimizers.retain(|custom| custom.name != name);
        match Slot::of(name) {
            Some(slot) => slot.turn_off_alone(rewriter),
            None => drop(self.skipped.insert(name.to_owned())),
        }
        Ok(())
    }

    /// Whether one of Grappler's passes is asked for and not registered. The caller is then to do its work.
    #[doc(hidden)]
    pub fn take_pass(&mut self, name: &str, registry: &Registry) -> bool {
        let rewriter = &self.rewriter;
        let is_asked_for = match rewriter.optimizers.is_empty() {
            true => {
                Slot::of(name).is_some_and(|slot| matches!((slot.toggle)(rewriter), Toggle::On | Toggle::Aggressive))
            }
            false => rewriter.optimizers.iter().any(|listed| listed == name),
        };
        is_asked_for
            && !rewriter.disable_meta_optimizer
            && registry.get(name).is_none()
            && self.skipped.insert(name.to_owned())
    }

    /// Makes the report say what happened to the nodes of this name, and why.
    pub fn explain(&mut self, node: &str) {
        self.explained.push(grapline_ir::split_tensor_name(node).0.to_owned());
    }

    /// Ends the run after this many rewrites. They come in the same order every time, so a bad one can be bisected.
    pub fn stop_after(&mut self, rewrites: u64) {
        self.rewrite_limit = Some(rewrites);
    }

    /// Sets the level of every pass, `AGGRESSIVE` ones included.
    pub fn set_numerics(&mut self, numerics: Numerics) {
        self.numerics = Some(numerics);
    }

    /// Lets rewrites rely on the batch sizes that placeholders declare. Feeding another size may then give wrong
    /// results.
    pub fn fix_batch(&mut self) {
        self.has_fixed_batch = true;
    }

    /// Stops the built-in passes from introducing ops that `target` does not support, and makes them lower those that
    /// they can.
    pub fn set_target(&mut self, target: Target) {
        self.target = Some(Arc::new(target));
    }

    /// Undoes and reports a failed pass instead of failing the run. This costs a copy of the graphs before each pass.
    pub fn keep_going(&mut self) {
        self.rewriter.fail_on_optimizer_errors = Some(false);
    }
}

/// Grappler's pass names are valid even if unregistered: requesting such a pass is only a warning.
fn pass_names(registry: &Registry) -> impl Iterator<Item = &str> {
    registry.passes().iter().map(Pass::name).chain(SLOTS.iter().map(|slot| slot.pass))
}

impl Registry {
    /// Whether a config may use this name. It may be a Grappler pass that is not registered.
    #[doc(hidden)]
    pub fn is_pass_name(&self, name: &str) -> bool {
        pass_names(self).any(|known| known == name)
    }
}

pub(crate) fn check_pass_name(name: &str, registry: &Registry) -> Result<(), String> {
    if registry.is_pass_name(name) {
        return Ok(());
    }
    Err(format!("there is no pass named {name:?}{}", hint(name, pass_names(registry))))
}

/// Users often write a toggle's name for its pass's.
fn hint<'a>(name: &'a str, names: impl Iterator<Item = &'a str>) -> String {
    let by_toggle = SLOTS.iter().find(|slot| slot.field == name).map_or(name, |slot| slot.pass);
    let hint = did_you_mean(by_toggle, names);
    if hint.is_empty() { "; `grapline passes` lists them".to_owned() } else { hint }
}
