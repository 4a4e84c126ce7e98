//! `--rules` and `grapline rules check`.

mod common;

use common::Folder;

const T: &str = "attr { key: 'T' value { type: DT_FLOAT } }";
const OPTIMIZE: &str = "optimize in.pbtxt -o out.pbtxt --fetch y --rules rules.yaml";
const EVEN: &str = "{name: even, match: 'Cosh(Neg(x))', replace: 'Cosh(x)'}";
const FUSION: &str = "{name: fusion, match: 'Tanh(MatMul(x, w))', replace: 'Acme(x, w)'}";
const ACME: &str = "op { name: 'Acme' input_arg { name: 'x' type_attr: 'T' } input_arg { name: 'w' type_attr: 'T' }
    output_arg { name: 'y' type_attr: 'T' } attr { name: 'T' type: 'type' } }";

/// Each line is a name, an op and its inputs. `x` and `w` are 3x3 inputs.
fn graph(lines: &[&str]) -> String {
    let shape = "attr { key: 'shape' value { shape { dim { size: 3 } dim { size: 3 } } } }";
    let input = |name| format!("node {{ name: '{name}' op: 'Placeholder' {} {shape} }}\n", T.replace("'T'", "'dtype'"));
    let node = |line: &&str| {
        let words = Vec::from_iter(line.split(' '));
        let inputs: String = words[2..].iter().map(|input| format!("input: '{input}' ")).collect();
        format!("node {{ name: '{}' op: '{}' {inputs}{T} }}\n", words[0], words[1])
    };
    ["x", "w"].map(input).into_iter().chain(lines.iter().map(node)).collect()
}

fn folder(graph: &str, rules: &[&str]) -> Folder {
    let folder = Folder::with("in.pbtxt", graph);
    let rules: String = rules.iter().map(|rule| format!("  - {rule}\n")).collect();
    folder.write("rules.yaml", format!("version: 1\nrules:\n{rules}"));
    folder.write("ops.pbtxt", ACME);
    folder
}

fn ops(folder: &Folder) -> Vec<String> {
    let text = folder.text("out.pbtxt");
    let ops = text.lines().filter_map(|line| line.trim().strip_prefix("op: "));
    ops.map(|op| op.trim_matches('"').to_owned()).filter(|op| op != "Placeholder").collect()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

#[test]
fn a_rule_applies_unless_it_is_skipped_or_above_the_level() {
    let folder = folder(&graph(&["n Neg x", "y Cosh n"]), &[EVEN]);
    folder.succeed(&format!("{OPTIMIZE} --verify"));
    assert_eq!(ops(&folder), ["Cosh"]);
    for flags in ["--skip even", "--skip rules", "--numerics exact", "--feed n"] {
        folder.succeed(&format!("{OPTIMIZE} {flags}"));
        assert_eq!(ops(&folder), ["Neg", "Cosh"], "{flags}");
    }
    folder.succeed("check in.pbtxt --optimized --fetch y,w");
    folder.exit_with(1, "check in.pbtxt --optimized --fetch y,w --rules rules.yaml");
}

#[test]
fn a_rule_reaches_function_bodies() {
    let library = format!(
        "node {{ name: 'y' op: 'f' input: 'x' }} library {{ function {{
            signature {{ name: 'f' input_arg {{ name: 'a' type: DT_FLOAT }} output_arg {{ name: 'b' type: DT_FLOAT }} }}
            node_def {{ name: 'n' op: 'Neg' input: 'a' {T} }} node_def {{ name: 'c' op: 'Cosh' input: 'n:y:0' {T} }}
            ret {{ key: 'b' value: 'c:y:0' }} }} }}"
    );
    let folder = folder(&(graph(&[]) + &library), &[EVEN]);
    folder.succeed(&format!("{OPTIMIZE} --passes rules --verify"));
    assert_eq!(ops(&folder), ["f", "Cosh"]);
}

#[test]
fn a_commutative_op_matches_both_ways() {
    let rule = "{name: minus, match: 'AddV2(a, Sin(b))', replace: 'Sub(a, Sin(Neg(b)))'}";
    for sum in ["y AddV2 x s", "y AddV2 s x"] {
        let folder = folder(&graph(&["s Sin w", sum]), &[rule]);
        folder.succeed(&format!("{OPTIMIZE} --passes rules --verify"));
        assert_eq!(ops(&folder).last().unwrap(), "Sub");
    }
}

#[test]
fn a_vendors_op_is_verified_as_its_pattern() {
    let folder = folder(&graph(&["p MatMul x w", "y Tanh p"]), &[FUSION]);
    assert_has(&folder.succeed(&format!("{OPTIMIZE} --op-defs ops.pbtxt --verify")).stderr, "assumed");
    assert_eq!(ops(&folder), ["Acme"]);
    assert_has(&folder.succeed("rules check rules.yaml --op-defs ops.pbtxt").stdout, "It is assumed that Acme");
}

#[test]
fn an_attr_that_the_pattern_does_not_name_must_have_its_default_and_explain_says_so() {
    let transposed = graph(&["p MatMul x w", "y Tanh p"])
        .replace("op: 'MatMul'", "op: 'MatMul' attr { key: 'transpose_b' value { b: true } }");
    let folder = folder(&transposed, &[FUSION]);
    let printed = folder.succeed(&format!("{OPTIMIZE} --op-defs ops.pbtxt --explain y"));
    assert_eq!(ops(&folder), ["MatMul", "Tanh"]);
    assert_has(&printed.stderr, "transpose_b");
    assert_has(&printed.stderr, "fusion");
}

#[test]
fn a_rule_does_not_apply_where_it_would_change_the_result() {
    let constant = |name: &str, dtype: &str, rest: &str| {
        format!(
            "node {{ name: '{name}' op: 'Const' attr {{ key: 'dtype' value {{ type: {dtype} }} }} attr {{ key: 'value' value {{ tensor {{ dtype: {dtype} {rest} }} }} }} }}"
        )
    };
    let three = |name, value: u8| {
        constant(name, "DT_FLOAT", &format!("tensor_shape {{ dim {{ size: 3 }} }} float_val: {value}"))
    };
    let text = |name: &str| constant(name, "DT_STRING", &format!("string_val: '{name}'"));
    let transposed = graph(&["n Neg x", "y MatMul n w"])
        .replace("op: 'MatMul'", "op: 'MatMul' attr { key: 'transpose_a' value { b: true } }");
    for (model, rule) in [
        (
            graph(&["s Add a x", "y Add s b"]).replace("DT_FLOAT", "DT_STRING") + &text("a") + &text("b"),
            "match: 'Add(Add(x, a @ Const()), b @ Const())', replace: 'Add(x, Add(a, b))'",
        ),
        (graph(&["y Mul a b"]) + &three("a", 2) + &three("b", 3), "match: 'Mul(2, 3)', replace: '6'"),
        (transposed, "match: 'MatMul(Neg(x), w)', replace: 'Neg(BatchMatMulV2(x, w, **root))'"),
    ] {
        let folder = folder(&model, &[&format!("{{name: mine, {rule}}}")]);
        assert_has(&folder.succeed(&format!("{OPTIMIZE} --passes rules")).stderr, "applied nowhere");
    }
}

#[test]
fn a_new_node_takes_required_attrs_from_its_own_op() {
    let rule =
        "{name: mine, numerics: fast, match: 'AvgPool(Neg(Conv2D(x, w)))', replace: 'Neg(AvgPool(Conv2D(x, w)))'}";
    assert_has(&folder("", &[rule]).succeed("rules check rules.yaml").stdout, "mine holds");
}

#[test]
fn a_rule_that_never_settles_is_named() {
    for rule in ["match: 'Cosh(x)', replace: 'Cosh(Neg(x))'", "match: 'Cosh(x)', replace: 'Cosh(x)'"] {
        let folder = folder(&graph(&["y Cosh x"]), &[&format!("{{name: restless, {rule}}}")]);
        assert_has(&folder.exit_with(3, OPTIMIZE).stderr, "restless");
        assert!(!folder.path("out.pbtxt").exists());
    }
}

#[test]
fn a_bad_file_is_refused_with_the_place_and_the_near_miss() {
    for (rule, place, cause) in [
        ("{name: a, mach: 'Neg(x)', replace: x}", "line 3, column 15", "match"),
        ("{name: a, match: 'Cosh(Negg(x))', replace: x}", "line 3, column 28", "Neg"),
        ("{name: a, match: 'Neg(left)', replace: lefd}", "line 3, column 44", "left"),
        ("{name: a, match: 'Neg(x, y)', replace: x}", "line 3, column 23", "Neg(x) cannot have 2 operands"),
        ("{name: a, match: 'MatMul(x, y, transpose=true)', replace: x}", "line 3, column 36", "transpose_a"),
        ("{name: a, match: 'BiasAdd(x, b, data_format=NHCW)', replace: x}", "line 3, column 37", "NHWC"),
        ("{name: a, match: 'Neg(x', replace: x}", "line 3, column 2", ")"),
    ] {
        let folder = folder(&graph(&["y Neg x"]), &[rule]);
        for part in ["rules.yaml", place, cause] {
            folder.refuse(OPTIMIZE, part);
        }
    }
}

#[test]
fn check_finds_a_counterexample_at_the_level_that_a_rule_claims() {
    let check = |rule: &str, code| {
        folder("", &[&format!("{{name: mine, {rule}}}")]).exit_with(code, "rules check rules.yaml").stdout
    };
    assert_has(&check("match: 'Cosh(Neg(x))', where: {T: float16}, replace: 'Cosh(x)'", 0), "on every float16");
    for wrong in [
        "match: 'Sub(a, b)', replace: 'Sub(b, a)'",
        "match: 'AddV2(x, 1e-6)', where: {T: float32}, replace: x",
        "match: 'Mul(Tanh(x), 1e-8)', where: {T: float32}, replace: 'Mul(Tanh(x), 1e-7)'",
        "match: 'Relu6(x)', where: {T: [float32, integer]}, replace: 'Relu(x)', numerics: fast",
        "match: 'Squeeze(Neg(x), **)', where: {T: int32}, replace: 'Neg(Squeeze(x))'",
        "match: 'AddV2(x, 0)', where: {T: float32}, replace: x, numerics: exact",
        "match: 'Sub(AddV2(a, b), b)', where: {T: int32}, replace: a",
        "match: 'Greater(AddV2(x, 1), x)', where: {T: int8}, replace: 'Equal(x, x)'",
    ] {
        assert_has(&check(wrong, 1), "mine is wrong");
    }
    assert_has(&check("match: 'Neg(x)', if: 'rank(x) == 40', replace: 'Neg(x)'", 4), "is not tested");
}
