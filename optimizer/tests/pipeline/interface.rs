//! Fetches, feeds and kept nodes.

use grapline_ir::Node;
use grapline_optimizer::{Config, Interface, Model, Pipeline, Registry};

use crate::model;

const GRAPH: &str = "
    node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
    node { name: 'net/unique' op: 'Unique' input: 'x' attr { key: 'T' value { type: DT_FLOAT } } }
    node { name: 'net/y' op: 'Neg' input: 'net/unique' attr { key: 'T' value { type: DT_FLOAT } } }
    node { name: 'pinned' op: 'NoOp' attr { key: '_grappler_do_not_remove' value { b: true } } }
    node { name: 'init' op: 'NoOp' input: '^pinned' input: '^gone' }";

fn names(model: &Model, wanted: fn(&Node) -> bool) -> String {
    let nodes = model.program().graph.nodes().filter(|(_, node)| wanted(node));
    nodes.map(|(_, node)| node.name()).collect::<Vec<_>>().join(" ")
}

fn fetch(names: &str) -> Interface {
    Interface::default().fetch([names])
}

#[test]
fn names_and_patterns_preserve_their_nodes() {
    let cases = [
        (Interface::default(), "net/y init", "x net/y pinned init"),
        (fetch("net/unique:1, init,"), "net/unique:1 init", "x net/unique pinned init"),
        (fetch("x").feed(["net/unique:0"]), "x", "x net/unique pinned"),
        (fetch("x").keep(["net/*"]), "x", "x net/unique net/y pinned"),
        (fetch("x").keep(["*/?,init"]), "x", "x net/y pinned init"),
    ];
    for (interface, outputs, preserved) in cases {
        let mut model = model(GRAPH);
        assert_eq!(model.preserve(&interface).unwrap().join(" "), outputs);
        Pipeline::new(&Registry::new(), &Config::default()).unwrap().run(&mut model).unwrap();
        assert_eq!(names(&model, Node::is_preserved), preserved);
    }
}

#[test]
fn only_feeds_and_placeholders_are_fed() {
    let mut model = model(GRAPH);
    model.preserve(&fetch("init").feed(["net/y"])).unwrap();
    assert_eq!(names(&model, Node::is_fed), "x net/y");
}

#[test]
fn a_pipeline_that_is_told_no_outputs_keeps_all_there_are() {
    let mut model = model(GRAPH);
    Pipeline::new(&Registry::new(), &Config::default()).unwrap().run(&mut model).unwrap();
    assert_eq!(names(&model, Node::is_preserved), "x net/y pinned init");
}

#[test]
fn a_wrong_name_is_explained() {
    let cases = [
        (fetch("y"), r#"cannot fetch "y": the graph has no node of this name; did you mean "net/y""#),
        (fetch("gone"), r#"cannot fetch "gone": the graph has no node of this name"#),
        (fetch(""), r#"cannot fetch "": the graph has no node of this name"#),
        (fetch("net/unique:2"), r#"cannot fetch "net/unique:2": this Unique has outputs 0 to 1"#),
        (fetch("init:0"), r#"cannot fetch "init:0": this NoOp has no outputs; write "init""#),
        (fetch("x").feed(["x:1"]), r#"cannot feed "x:1": this Placeholder has only output 0"#),
        (fetch("x").keep(["unique*"]), r#"cannot keep "unique*": no node's full name matches; did you mean"#),
    ];
    for (interface, start) in cases {
        let error = model(GRAPH).preserve(&interface).unwrap_err().to_string();
        assert!(error.starts_with(start), "{error}");
    }
}
