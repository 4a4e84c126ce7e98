//! The pass that runs the user's rule files.

use grapline_model::Model;
use grapline_rewrite::{PassContext, PassError, run_indexed_rules};
use grapline_rules::Rules;

use crate::{GraphOptimizer, Pass, PassRole};

/// The name of the pass.
pub const USER_RULES: &str = "rules";

struct UserRules(&'static Rules);

impl From<&'static Rules> for Pass {
    fn from(rules: &'static Rules) -> Self {
        let pass = Pass::new(USER_RULES, "The rules of the files that --rules names.", move || UserRules(rules));
        rules
            .rules()
            .iter()
            .fold(pass, |pass, rule| pass.rule(rule.name, rule.summary, rule.numerics))
            .with_role(PassRole::RunsUserRules)
    }
}

impl GraphOptimizer for UserRules {
    fn optimize(&mut self, model: &mut Model, context: &mut PassContext) -> Result<(), PassError> {
        run_indexed_rules(&self.0, &mut model.editor(), context)
    }
}
