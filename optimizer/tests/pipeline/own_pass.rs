//! What a library user's pass can do to a model.

use grapline_optimizer::{Interface, Model, PassError};
use grapline_plugin_abi::Graph;

use crate::model;

fn two_negations() -> Model {
    let mut model = model(
        "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
        node { name: 'a' op: 'Neg' input: 'x' attr { key: 'T' value { type: DT_FLOAT } } }
        node { name: 'y' op: 'Neg' input: 'a' attr { key: 'T' value { type: DT_FLOAT } } }",
    );
    model.preserve(&Interface::default().fetch(["y"])).unwrap();
    model
}

fn edit(model: &mut Model, change: impl Fn(&mut Graph)) -> Result<u64, PassError> {
    model.edit_graph_def(|graph_def| {
        let mut graph = Graph::decode(graph_def)?;
        change(&mut graph);
        Ok(graph.encode())
    })
}

#[test]
fn its_changes_are_taken_over_and_counted() {
    let mut model = two_negations();
    assert_eq!(model.preserved_names().collect::<Vec<_>>(), ["x", "y"]);
    assert_eq!(edit(&mut model, |_| {}), Ok(0));
    let cancel = |graph: &mut Graph| {
        graph.nodes.remove(1);
        (graph.nodes[1].op, graph.nodes[1].inputs) = ("Identity".into(), vec!["x".into()]);
    };
    assert_eq!(edit(&mut model, cancel), Ok(2));
    assert_eq!(model.op_counts().graph.into_keys().collect::<Vec<_>>(), ["Identity", "Placeholder"]);
}

#[test]
fn a_broken_result_is_refused_and_changes_nothing() {
    let mut model = two_negations();
    for (removed, cause) in [(2, "it dropped the preserved node \"y\""), (1, "reads \"a\", which is not in the graph")]
    {
        let error = edit(&mut model, |graph| _ = graph.nodes.remove(removed)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    let error = model.edit_graph_def(|_| Ok(b"\xff".into())).unwrap_err().to_string();
    assert!(error.starts_with("its result is not a valid GraphDef"), "{error}");
    assert_eq!(model.node_names().collect::<Vec<_>>(), ["x", "a", "y"]);
}

#[test]
fn it_reaches_the_bodies_of_functions() {
    let mut model = model(
        "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }
        node { name: 'y' op: 'f' input: 'x' }
        library { function {
            signature { name: 'f' input_arg { name: 'a' type: DT_FLOAT } output_arg { name: 'b' type: DT_FLOAT } }
            node_def { name: 'n' op: 'Neg' input: 'a' attr { key: 'T' value { type: DT_FLOAT } } }
            ret { key: 'b' value: 'n:y:0' }
        } }",
    );
    model.preserve(&Interface::default().fetch(["y"])).unwrap();
    let swap =
        |graph: &mut Graph| graph.nodes.iter_mut().filter(|it| it.op == "Neg").for_each(|it| it.op = "Abs".into());
    assert_eq!(edit(&mut model, swap), Ok(1));
    assert_eq!(model.op_counts().in_functions.into_keys().collect::<Vec<_>>(), ["Abs"]);
}
