//! Passes by name.

use grapline_model::Model;
use grapline_rewrite::{Numerics, PassContext, PassError};

use crate::{OptimizerInfo, Parameters, config::Slot};

/// A step of the pipeline: a built-in pass, a plugin, or a library user's own.
pub trait GraphOptimizer {
    /// Rewrites the model, as with [`Model::edit_graph_def`], and counts each change with [`PassContext::count`].
    ///
    /// The pipeline repeats until a round counts nothing. After an error the model is thrown away.
    fn optimize(&mut self, model: &mut Model, context: &mut PassContext) -> Result<(), PassError>;
}

type Factory = dyn Fn(&Parameters) -> Result<Box<dyn GraphOptimizer>, PassError>;

/// The passes that a config may name.
#[derive(Default)]
pub struct Registry {
    passes: Vec<Pass>,
}

impl Registry {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a pass, in place of any other of the same name.
    pub fn register(&mut self, pass: Pass) {
        self.passes.retain(|other| other.name != pass.name);
        self.passes.push(pass);
    }

    pub fn get(&self, name: &str) -> Option<&Pass> {
        self.passes.iter().find(|pass| pass.name == name)
    }

    /// In the order in which they were registered.
    pub fn passes(&self) -> &[Pass] {
        &self.passes
    }

    pub(crate) fn plugins(&self) -> impl Iterator<Item = (&str, &OptimizerInfo)> {
        self.passes.iter().filter_map(|pass| Some((pass.name(), pass.plugin.as_ref()?)))
    }

    pub(crate) fn is_plugin(&self, name: &str) -> bool {
        self.plugins().any(|(plugin, _)| plugin == name)
    }
}

/// A pass's name and description, and the factory for its [`GraphOptimizer`].
///
/// A pass with the name of a Grappler pass, such as `constfold`, takes that pass's toggle and position in the default
/// order. Any other pass runs when a config names it, or where [`Self::by_default_after`] puts it.
pub struct Pass {
    name: String,
    summary: String,
    rules: Vec<RuleInfo>,
    pub(super) factory: Box<Factory>,
    pub(super) takes_parameters: bool,
    pub(super) default_predecessor: Option<String>,
    pub(super) is_idempotent: bool,
    pub(super) plugin: Option<OptimizerInfo>,
    role: Option<PassRole>,
}

/// Marks a pass that the engine treats specially, so that the engine need not know its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PassRole {
    /// It runs whenever the config has a target, after the other built-in passes unless it is listed.
    LowersForTarget,
    /// It helps to remove a branch whose predicate is bound, and so also runs before freezing.
    ResolvesBranches,
    /// It removes runtime checks, so its result may succeed on inputs where the original fails.
    RemovesChecks,
    /// Chooses the form of matrix products. Where it runs, Grappler is kept from fusing those that would get slower.
    TunesProducts,
    /// It runs first even if it is not listed, and again before the built-in rules that could undo a match.
    RunsUserRules,
}

/// One rewrite of a pass, which can be turned off by its name.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct RuleInfo {
    pub name: &'static str,
    pub summary: &'static str,
    /// The lowest level at which it runs.
    pub numerics: Numerics,
}

impl Pass {
    /// `make` is called once for each occurrence of the pass in a pipeline.
    pub fn new<O: GraphOptimizer + 'static>(name: &str, summary: &str, make: impl Fn() -> O + 'static) -> Self {
        Self { takes_parameters: false, ..Self::with_parameters(name, summary, move |_| Ok(make())) }
    }

    /// A pass that reads the `parameter_map` of its entry in `custom_optimizers`. An error rejects the config.
    pub fn with_parameters<O: GraphOptimizer + 'static>(
        name: &str,
        summary: &str,
        make: impl Fn(&Parameters) -> Result<O, PassError> + 'static,
    ) -> Self {
        Self {
            name: name.to_owned(),
            summary: summary.to_owned(),
            rules: Vec::new(),
            factory: Box::new(move |parameters| Ok(Box::new(make(parameters)?))),
            takes_parameters: true,
            default_predecessor: None,
            is_idempotent: false,
            plugin: None,
            role: None,
        }
    }

    /// Declares a rule. The pass itself asks its context whether the rule is skipped, and for the numerics level.
    pub fn rule(mut self, name: &'static str, summary: &'static str, numerics: Numerics) -> Self {
        self.rules.push(RuleInfo { name, summary, numerics });
        self
    }

    /// Puts the pass in the default order after `pass`, or last if `pass` is not in that order.
    pub fn by_default_after(mut self, pass: &str) -> Self {
        self.default_predecessor = Some(pass.to_owned());
        self
    }

    /// Promises that a second run straight after the first would change nothing, which saves that run.
    #[doc(hidden)]
    pub fn is_idempotent(mut self) -> Self {
        self.is_idempotent = true;
        self
    }

    #[doc(hidden)]
    pub fn with_role(self, role: PassRole) -> Self {
        Self { role: Some(role), ..self }
    }

    #[doc(hidden)]
    pub fn has_role(&self, role: PassRole) -> bool {
        self.role == Some(role)
    }

    pub(crate) fn serves_target(&self) -> bool {
        self.has_role(PassRole::LowersForTarget)
    }

    /// Whether it runs even if `optimizers` does not name it.
    #[doc(hidden)]
    pub fn runs_unlisted(&self) -> bool {
        self.is_plugin() || self.serves_target() || self.has_role(PassRole::RunsUserRules)
    }

    pub(crate) fn of_plugin(self, info: OptimizerInfo) -> Self {
        Self { takes_parameters: info.takes_parameters, plugin: Some(info), ..self }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn is_plugin(&self) -> bool {
        self.plugin.is_some()
    }

    pub fn summary(&self) -> &str {
        &self.summary
    }

    /// The RewriterConfig field that turns the pass on or off, if it has one.
    pub fn toggle(&self) -> Option<&'static str> {
        Slot::of(&self.name).map(|slot| slot.field)
    }

    pub fn rules(&self) -> &[RuleInfo] {
        &self.rules
    }
}
