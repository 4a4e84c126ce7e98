//! The README's first command.

mod common;

use common::Folder;

#[test]
fn only_the_layers_of_the_example_remain() {
    let folder = Folder::with("classifier.pb", include_bytes!("../../examples/classifier.pb"));
    folder.succeed("optimize classifier.pb -o small.pb");
    let report = folder.inspect("small.pb");
    let mut ops: Vec<_> = report["ops"].as_array().unwrap().iter().map(|op| op["op"].as_str().unwrap()).collect();
    ops.sort_unstable();
    assert_eq!(ops, ["BiasAdd", "Const", "Conv2D", "MatMul", "Placeholder", "Relu", "Reshape", "Softmax"]);
}
