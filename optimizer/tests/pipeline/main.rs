//! The engine, driven through its public API with small made-up passes.

mod config_errors;
mod config_forms;
mod interface;
mod own_pass;
mod rounds;
mod schedule;

use grapline_ir::{CustomOps, Program};
use grapline_optimizer::{Config, GraphOptimizer, Model, Numerics, Pass, PassContext, PassError, Registry};
use grapline_proto::text;

/// A pass made of a closure.
#[derive(Clone)]
struct Fake<F>(F);

impl<F: FnMut(&mut Model, &mut PassContext) -> Result<(), PassError>> GraphOptimizer for Fake<F> {
    fn optimize(&mut self, model: &mut Model, context: &mut PassContext) -> Result<(), PassError> {
        self.0(model, context)
    }
}

fn fake(name: &str, body: impl FnMut(&mut Model, &mut PassContext) -> Result<(), PassError> + Clone + 'static) -> Pass {
    Pass::new(name, "Made up.", move || Fake(body.clone()))
}

fn no_op(name: &str) -> Pass {
    fake(name, |_, _| Ok(()))
}

fn registry_of(passes: impl IntoIterator<Item = Pass>) -> Registry {
    let mut registry = Registry::new();
    passes.into_iter().for_each(|pass| registry.register(pass));
    registry
}

/// Some of Grappler's names, out of order, and one pass of a user's.
fn registry() -> Registry {
    let passes = ["dependency", "remap", "arithmetic", "common_subgraph_elimination", "debug_stripper", "pruning"];
    let constfold = no_op("constfold").rule("fold-shapes", "Made up.", Numerics::Exact);
    registry_of(passes.map(no_op).into_iter().chain([constfold, no_op("mine")]))
}

fn config(text: &str) -> Config {
    Config::parse(text.as_bytes(), &registry()).unwrap_or_else(|error| panic!("{error}, in:\n{text}"))
}

fn binary(message: &'static str, text: &str) -> Vec<u8> {
    text::parse(message, text.as_bytes()).unwrap()
}

fn model(text: &str) -> Model {
    Model::new(Program::decode(&binary("GraphDef", text).into(), &CustomOps::default()).unwrap())
}
