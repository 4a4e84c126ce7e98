//! The forms of a config that mean the same.

use grapline_optimizer::{Config, Pipeline};

use crate::{binary, config, registry};

const TEXT: &str = r#"
constant_folding: OFF  remapping: ON  min_graph_nodes: -1  meta_optimizer_timeout_ms: 5000000000
fail_on_optimizer_errors: false  meta_optimizer_iterations: 7
optimizers: "remap"  optimizers: "pruning"
post_optimization_verifier_config { structure_verifier: ON }
custom_optimizers { name: "mine" parameter_map { key: "mode" value { s: "fast" } } }
"#;

const YAML: &str = "
constant_folding: off  # bare
remapping: On
min_graph_nodes: -1
meta_optimizer_timeout_ms: 5000000000
fail_on_optimizer_errors: no
meta_optimizer_iterations: 7
optimizers: [remap, pruning]
post_optimization_verifier_config: {structure_verifier: true}
custom_optimizers:
  - name: mine
    parameter_map: {mode: fast}
";

const JSON: &str = r#"{
	"constantFolding": false, "remapping": 1, "minGraphNodes": -1, "metaOptimizerTimeoutMs": "5000000000",
	"failOnOptimizerErrors": false, "meta_optimizer_iterations": 7, "optimizers": ["remap", "pruning"],
	"postOptimizationVerifierConfig": {"structureVerifier": "on"}, "layoutOptimizer": null,
	"customOptimizers": [{"name": "mine", "parameterMap": {"mode": {"s": "ZmFzdA=="}}}]
}"#;

fn parse(bytes: &[u8]) -> Config {
    Config::parse(bytes, &registry()).unwrap()
}

#[test]
fn every_format_means_the_same() {
    let expected = parse(&binary("RewriterConfig", TEXT));
    assert_ne!(expected, Config::default());
    let graph_options = format!("rewrite_options {{ {TEXT} }}");
    let config_proto = format!("graph_options {{ {graph_options} }}");
    let texts = [
        TEXT.to_owned(),
        YAML.to_owned(),
        JSON.to_owned(),
        JSON.replace("]\n}", "],\n}"),
        format!("graph_options:\n rewrite_options:{}", YAML.replace('\n', "\n  ")),
        format!(r#"{{"graphOptions": {{"rewriteOptions": {JSON}}}}}"#),
        graph_options.clone(),
        config_proto.clone(),
    ];
    for text in texts {
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect::<Vec<_>>();
        let encodings = [
            text.clone().into_bytes(),
            windows.clone().into_bytes(),
            utf16(&windows, u16::to_le_bytes),
            utf16(&windows, u16::to_be_bytes),
        ];
        encodings.iter().for_each(|bytes| assert_eq!(parse(bytes), expected, "{text}"));
        assert!(Config::parse(&utf16(&text, u16::to_le_bytes), &registry()).is_err(), "no byte-order mark: {text}");
    }
    assert_eq!(parse(&binary("GraphOptions", &graph_options)), expected);
    assert_eq!(parse(&binary("ConfigProto", &config_proto)), expected);
}

#[test]
fn a_config_that_says_nothing_is_the_default() {
    for bytes in [&b""[..], b"# caf\xe9\n", b"{}", b"---\n", b"optimizers:\n"] {
        assert_eq!(parse(bytes), Config::default());
    }
}

#[test]
fn plain_parameters_stand_for_attr_values() {
    let cases = [
        ("true", "b: true"),
        ("0", "i: 0"),
        ("0.1", "f: 0.1"),
        ("ZmFzdA==", "s: 'ZmFzdA=='"),
        ("[]", "list {}"),
        ("[1, 2]", "list { i: [1, 2] }"),
        ("[1, 2.5]", "list { f: [1, 2.5] }"),
        ("[a, 'b,c']", "list { s: ['a', 'b,c'] }"),
        ("{s: fast}", "s: 'fast'"),
        ("{s: {base64: /wA=}}", r"s: '\377\000'"),
        ("{type: dt_half}", "type: DT_HALF"),
        ("{shape: {dim: [{size: -1}]}}", "shape { dim { size: -1 } }"),
    ];
    for (plain, spelled) in cases {
        let read = config(&format!("custom_optimizers: [{{name: mine, parameter_map: {{k: {plain}}}}}]"));
        let text = format!("custom_optimizers {{ name: 'mine' parameter_map {{ key: 'k' value {{ {spelled} }} }} }}");
        assert_eq!(read, config(&text), "{plain}");
        assert!(config(&read.to_yaml()).to_yaml() == read.to_yaml(), "{plain}");
    }
}

#[test]
fn set_replaces_values_and_lists_and_keeps_an_inner_messages_other_fields() {
    let mut edited = config("optimizers: [mine]\nremapping: ON\nauto_parallel: {num_replicas: 2}");
    for assignment in ["optimizers=pruning, constfold", "remapping=", "autoParallel.enable=yes", "min_graph_nodes=9"] {
        edited.set(assignment, &registry()).unwrap();
    }
    let expected = "optimizers: [pruning, constfold]\nmin_graph_nodes: 9\nauto_parallel: {num_replicas: 2, enable: on}";
    assert_eq!(edited, config(expected));
}

#[test]
fn the_printed_config_reads_back_as_the_same_and_the_default_one_warns_of_nothing() {
    let full = config(&format!("{TEXT} experimental_disable_folding_quantization_emulation: false"));
    let printed = full.to_yaml();
    assert!(printed.contains("\nexperimental_disable_folding_quantization_emulation: false\n"), "{printed}");
    assert!(printed.contains("\nmeta_optimizer_iterations: 7\n"), "{printed}");
    assert_eq!(config(&printed).to_yaml(), printed);
    let default = config(&Config::default().to_yaml());
    assert_eq!(Pipeline::new(&registry(), &default).unwrap().warnings(), [""; 0]);
}

#[test]
fn fields_around_a_rewriter_config_are_reported_as_ignored() {
    let warnings = |bytes: &[u8]| Pipeline::new(&registry(), &parse(bytes)).unwrap().warnings().to_vec();
    let text = "allow_soft_placement: true graph_options { infer_shapes: true rewrite_options { remapping: ON } }";
    let expected = "only the rewrite_options of a ConfigProto are used, so these are ignored: \
                    allow_soft_placement, graph_options.infer_shapes";
    assert_eq!(warnings(text.as_bytes()), [expected]);
    assert_eq!(warnings(&binary("ConfigProto", text)), [expected]);
    let newer = [0x70, 1, 0x88, 2, 1];
    assert_eq!(warnings(&newer), ["field 33 of RewriterConfig is from another TensorFlow version, and is ignored"]);
}
