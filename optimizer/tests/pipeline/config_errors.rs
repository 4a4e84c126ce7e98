//! A wrong config is an error with its line and the fix.

use grapline_optimizer::Config;

use crate::{binary, registry};

fn error(bytes: impl AsRef<[u8]>) -> String {
    Config::parse(bytes.as_ref(), &registry()).unwrap_err().to_string()
}

#[track_caller]
fn assert_error(text: &str, line: usize, part: &str) {
    let error = error(text);
    let place = error.split([':', ',']).next().unwrap();
    assert!(place == format!("line {line}") && error.contains(part), "{error}\nfrom:\n{text}");
}

#[test]
fn a_misspelt_key_gets_a_suggestion() {
    let hint = r#"did you mean "constant_folding"?"#;
    assert_error("remapping: on\n\nconstant_foldng: off\n", 3, hint);
    assert_error("constfold: off\n", 1, hint);
    assert_error("optimizers: 'remap'\noptimizers: 'mine'\nconstant_foldng: OFF\n", 3, hint);
    assert_error("remapping: ON constant_foldng: OFF", 1, hint);
    assert_error("graph_options {\n rewrite_options {\n  constant_foldng: OFF\n }\n}", 3, hint);
    assert_error("{\n\"remapping\": \"ON\",\n\"constantFoldng\": \"OFF\"\n}", 3, r#"did you mean "constantFolding"?"#);
    assert_error("# mine\ngraph_optons:\n  rewrite_options: {}", 2, r#"did you mean "graph_options"?"#);
    assert_error("auto_parallel: {\n enabel: true\n num_replicas: 2\n}", 2, r#"did you mean "enable"?"#);
}

#[test]
fn a_misspelt_enum_value_gets_a_suggestion() {
    let hint = r#"did you mean "AGGRESSIVE"?"#;
    assert_error("remapping: on\nconstant_folding: agressive", 2, hint);
    assert_error("auto_parallel {}\nconstant_folding: AGRESSIVE", 2, hint);
    assert_error("{\n\"constant_folding\": \"agressive\"\n}", 2, hint);
    assert_error("remapping: ON\nconstant_folding: 9", 2, "takes DEFAULT, ON, OFF, AGGRESSIVE");
    assert_error("meta_optimizer_iterations: -1", 1, "or a count, not -1");
    for value in ["type: -2", "list { type: [1, -2] }"] {
        let parameter = format!("parameter_map {{ key: 'k' value {{ {value} }} }}");
        assert_error(&format!("custom_optimizers {{ name: 'a'\n{parameter} }}"), 2, "type takes a DataType, not -2");
    }
}

#[test]
fn a_misspelt_pass_gets_a_suggestion() {
    let hint = r#"no pass named "constfodl"; did you mean "constfold"?"#;
    assert_error("optimizers:\n  - pruning\n  - constfodl\n", 3, hint);
    assert_error("custom_optimizers:\n  - name: mine\n  - name: constfodl\n", 3, hint);
    assert_error("{\"optimizers\": [\n\"pruning\",\n\"constfodl\"\n]}", 3, hint);
    assert_error("# \"constfodl\"\noptimizers: \"pruning\"\noptimizers: \"constfodl\"", 3, hint);
    assert_error("optimizers: [constant_folding]", 1, r#"did you mean "constfold"?"#);
    assert!(error(binary("RewriterConfig", "optimizers: 'constfodl'")).contains(hint));
}

#[test]
fn duplicates_are_refused() {
    assert_error("remapping: on\nremapping: off", 2, "given twice");
    assert_error("remapping: ON\nremapping: OFF", 2, "given twice");
    assert_error("{\"min_graph_nodes\": 1,\n\"minGraphNodes\": 2}", 2, "given twice");
    assert_error("custom_optimizers:\n- name: mine\n  parameter_map:\n    k: 1\n    k: 2", 5, "given twice");
    assert_error("custom_optimizers:\n- name: mine\n  parameter_map:\n    k: {i: 1, f: 2}", 4, "together with i");
}

#[test]
fn wrong_types_are_refused() {
    assert_error("remapping: on\nmin_graph_nodes: many", 2, r#"takes a 32-bit integer, not "many""#);
    assert_error("{\n\"min_graph_nodes\": 3000000000\n}", 2, "32-bit");
    assert_error("{\n\"min_graph_nodes\": 1.5\n}", 2, "not 1.5");
    assert_error("remapping: on\nauto_parallel: true", 2, "takes a map of fields, not true");
    assert_error("- constfold\n", 1, "a config takes a map of fields, not a list");
    assert_error("custom_optimizers:\n- parameter_map: {}", 2, "has no name");
    let parameter = |value| format!("custom_optimizers:\n- name: mine\n  parameter_map:\n    k: {value}");
    assert_error(&parameter("[1, a]"), 4, "values of one type");
    assert_error(&parameter("1e99"), 4, "a 32-bit float");
    assert_error(&parameter("{s: ZmFzdA==}"), 4, "as text or as base64");
}

#[test]
fn a_syntax_error_is_reported_for_the_likeliest_format() {
    assert_error("optimizers:\n\t- pruning", 2, "not valid YAML");
    assert_error("{\n\"remapping\": \"ON\"\n\"min_graph_nodes\": 1}", 3, "not valid JSON");
    assert_error("{\n// off\n\"remapping\": \"ON\"}", 2, "not valid JSON");
    assert_error("remapping: ON\nauto_parallel {\n", 2, "never closed");
    assert!(error(b"remapping: on\noptimizers: caf\xe9").starts_with("line 2: this is not UTF-8"));
}

#[test]
fn copy_and_paste_mistakes_are_named() {
    assert_error("optimizers:\n\t- pruning", 2, "indent with spaces, not tabs");
    assert_error("```yaml\nremapping: on\n```", 1, "take out the Markdown fence");
    assert_error("debug_stripper: on\nremapping:\u{a0}on\nshape_optimization: on", 2, "a no-break space");
    assert_error("{\n// off\n\"remapping\": \"ON\"}", 2, "JSON has no comments");
}

#[test]
fn foreign_and_hostile_files_are_refused() {
    assert!(
        error(binary("GraphDef", "node { name: 'x' op: 'NoOp' }")).starts_with("this is not a valid RewriterConfig")
    );
    assert!(error("a:\n  ".to_owned() + &"[".repeat(100_000)).contains("nest"));
    assert!(error("- ".repeat(10_000)).contains("nests past the limit of 128 levels"));
    let aliases = (0..20).map(|level| format!("- &a{} [*a{level}, *a{level}, *a{level}]\n", level + 1));
    assert!(error(format!("- &a0 x\n{}", aliases.collect::<String>())).contains("not valid YAML"));
}

#[test]
fn a_wrong_edit_names_itself_and_changes_nothing() {
    let (mut config, registry) = (Config::default(), registry());
    let errors = [
        (config.set("remapping", &registry), r#"cannot set "remapping": write FIELD=VALUE"#),
        (config.set("auto_parallel.enabel=1", &registry), r#"did you mean "enable"?"#),
        (config.set("remapping.a.b.c.d=1", &registry), "not a map"),
        (config.set_passes(&["pruning", "nothing"], &registry), "`grapline passes` lists them"),
        (config.skip("fold-shape", &registry), r#"did you mean "fold-shapes"?"#),
    ];
    for (outcome, ending) in errors {
        let error = outcome.unwrap_err().to_string();
        assert!(error.ends_with(ending), "{error}");
    }
    assert_eq!(config, Config::default());
}
