//! A pass that is made of rules.

use grapline_model::Model;
use grapline_rewrite::{PassContext, PassError, Rule, run_rules};

use crate::{GraphOptimizer, Pass};

/// A pass that is a list of rules. At a node, earlier ones are tried first.
#[derive(Debug, Clone, Copy)]
pub struct RulePass {
    pub name: &'static str,
    pub summary: &'static str,
    pub rules: &'static [Rule],
}

impl From<RulePass> for Pass {
    fn from(pass: RulePass) -> Self {
        let described = Pass::new(pass.name, pass.summary, move || pass);
        pass.rules.iter().fold(described, |described, rule| described.rule(rule.name, rule.summary, rule.numerics))
    }
}

impl GraphOptimizer for RulePass {
    fn optimize(&mut self, model: &mut Model, context: &mut PassContext) -> Result<(), PassError> {
        run_rules(self.rules, &mut model.editor(), context)
    }
}
