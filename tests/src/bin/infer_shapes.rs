//! Prints, for each model, one line of JSON with the facts of its top graph. With no model, it lists the ops that
//! have a shape function.

use std::{env, error::Error};

use grapline_ir::Op;
use grapline_optimizer::{Location, Model, ReadOptions};
use grapline_shapes::{Dim, Shapes, has_shape_function};
use serde_json::{Map, Value, json};

fn main() -> Result<(), Box<dyn Error>> {
    let paths: Vec<_> = env::args_os().skip(1).collect();
    if paths.is_empty() {
        let ops = Op::all().iter().filter(|&&op| has_shape_function(op));
        println!("{}", json!(ops.map(|op| op.name()).collect::<Vec<_>>()));
    }
    for path in paths {
        let model = Model::read(&Location::Path(path.into()), &ReadOptions::default())?;
        let graph = &model.program().graph;
        let shapes = Shapes::infer(graph, model.program());
        // A symbol is a string, which ends in "+" if it is said not to be negative.
        let dim = |&dim: &Dim| match dim.known() {
            Some(value) => json!(value),
            None => json!(format!("{dim:?}{}", if shapes.is_nonnegative(dim) { "+" } else { "" })),
        };
        let list = |dims: Option<&[Dim]>| dims.map(|dims| dims.iter().map(dim).collect::<Value>());
        let mut facts = Map::new();
        for (id, node) in graph.nodes() {
            for port in 0..node.output_count().unwrap_or(0) {
                let fact = shapes.of(id.output(port));
                facts.insert(format!("{}:{port}", node.name()), json!([list(fact.dims()), list(fact.elements())]));
            }
        }
        println!("{}", Value::Object(facts));
    }
    Ok(())
}
