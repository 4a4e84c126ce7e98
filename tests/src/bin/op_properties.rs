//! Prints the ops that have each property, as JSON, for the conformance suite to check against TensorFlow.

use grapline_ir::Op;
use serde_json::{Map, Value};

fn main() {
    let ops_with = |has: fn(Op) -> bool| Op::all().iter().filter(|&&op| has(op)).map(|op| op.name()).collect::<Value>();
    let properties = Op::PROPERTIES.iter().map(|&(name, has)| (name.to_owned(), ops_with(has)));
    println!("{}", Value::Object(Map::from_iter(properties)));
}
