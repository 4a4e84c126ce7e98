//! Graphs that cannot be read, and similar ones that can.

use crate::{SAMPLE, binary, decode};

fn error(graph: &str) -> String {
    decode(&binary(graph)).unwrap_err().to_string()
}

#[test]
fn a_cycle_is_named() {
    let pair = "node { name: 'a' op: 'Neg' input: 'b' } node { name: 'b' op: 'NoOp' input: '^a' }";
    assert!(error(pair).contains("form a cycle") && error(pair).contains(r#""a" -> "b""#));
    assert!(error("node { name: 'a' op: 'Neg' input: 'a' }").contains(r#""a" -> "a""#));
    let body = "library { function { signature { name: 'f' } node_def { name: 'a' op: 'NoOp' input: '^a' } } }";
    assert!(error(body).starts_with(r#"in function "f", these nodes form a cycle"#));
}

#[test]
fn a_long_cycle_gives_a_short_message() {
    let nodes = (0..20_000).map(|i| format!("node {{ name: 'n{i}' op: 'Neg' input: 'n{}' }}", (i + 1) % 20_000));
    assert!(error(&nodes.collect::<String>()).contains("19992 more"));
}

#[test]
fn a_tf1_loop_is_not_a_cycle() {
    let graph = "node { name: 'enter' op: 'Enter' input: 'x' }
        node { name: 'merge' op: 'Merge' input: ['enter', 'next'] }
        node { name: 'next' op: 'NextIteration' input: 'merge' }";
    assert_eq!(decode(&binary(graph)).unwrap().graph.node_count(), 3);
}

#[test]
fn a_name_is_used_once() {
    assert!(error(&"node { name: 'a' op: 'NoOp' }".repeat(2)).starts_with(r#"two nodes are named "a""#));
    let library = |a: &str, b: &str| {
        format!(
            "library {{ function {{ signature {{ name: 'f' }} {a} }} function {{ signature {{ name: 'f' }} {b} }} }}"
        )
    };
    let [p, q] = ["attr { key: 'p' value { i: 1 } }", "attr { key: 'q' value { i: 1 } }"];
    assert!(error(&library(p, q)).starts_with(r#"two different functions are named "f""#));
    assert_eq!(decode(&binary(&library(&[p, q].concat(), &[q, p].concat()))).unwrap().functions().len(), 1);
}

#[test]
fn a_node_needs_a_name_and_an_op() {
    assert_eq!(error("node { name: 'a' op: 'NoOp' } node { op: 'NoOp' }"), "node 2 has no name");
    assert_eq!(error("node { name: 'a' }"), "node 1 has no op");
}

#[test]
fn a_file_cut_inside_a_field_is_refused() {
    let file = binary(SAMPLE);
    let readable = (1..file.len()).filter(|&size| decode(&file.slice(..size)).is_ok());
    // After each of four nodes, the library and the versions.
    assert_eq!(readable.count(), 6);
}
