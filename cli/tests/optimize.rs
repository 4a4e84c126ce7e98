//! `grapline optimize` and `grapline passes`, as a user runs them.

mod common;

use common::{Folder, Printed};

const MODEL: &str = r#"
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }
node { name: "two" op: "Const" attr { key: "dtype" value { type: DT_INT32 } }
       attr { key: "value" value { tensor { dtype: DT_INT32 tensor_shape {} int_val: 2 } } } }
node { name: "copy" op: "Identity" input: "two" attr { key: "T" value { type: DT_INT32 } } }
node { name: "y" op: "Mul" input: ["x", "copy"] attr { key: "T" value { type: DT_INT32 } } }
node { name: "debug/\033[2J" op: "Neg" input: "x" attr { key: "T" value { type: DT_INT32 } } }
"#;

impl Folder {
    fn with_model() -> Self {
        Self::with("model.pbtxt", MODEL)
    }

    #[track_caller]
    fn optimize(&self, flags: &str) -> Printed {
        self.succeed(&format!("optimize model.pbtxt -o - --format pbtxt {flags}"))
    }

    /// The ops of the result, sorted.
    fn ops(&self, flags: &str) -> String {
        let text = self.optimize(flags).stdout;
        let mut ops: Vec<_> = text.lines().filter_map(|line| line.trim().strip_prefix("op: ")).collect();
        ops.sort_unstable();
        ops.join(" ").replace('"', "")
    }
}

#[test]
fn names_say_what_stays() {
    let folder = Folder::with_model();
    assert_eq!(folder.ops(""), "Const Mul Neg Placeholder");
    assert_eq!(folder.ops("--fetch y:0"), "Const Mul Placeholder");
    assert_eq!(folder.ops("--fetch y --feed copy"), "Const Identity Mul Placeholder");
    assert_eq!(folder.ops("--fetch y --keep debug/*"), "Const Mul Neg Placeholder");
}

#[test]
fn flags_win_over_the_config_and_that_over_the_defaults() {
    let folder = Folder::with_model();
    folder.write("c.yaml", "disable_model_pruning: true");
    let prunes = |flags| folder.optimize(flags).stderr.contains("  pruning ");
    assert!(prunes(""));
    assert!(!prunes("--config c.yaml"));
    assert!(prunes("--set disable_model_pruning=no --config c.yaml --threads 1"));
    assert!(!prunes("--skip pruning --set disable_model_pruning=no"));
    assert_eq!(folder.ops("--fetch y --config c.yaml --passes pruning --keep-going"), "Const Mul Placeholder");
    assert_eq!(folder.ops("--fetch y --passes="), "Const Identity Mul Neg Placeholder");
}

#[test]
fn a_failed_pipeline_is_exit_3_and_writes_nothing_unless_it_keeps_going() {
    // Far more work than fits in a millisecond.
    let nodes = (0..50_000).map(|index| format!("node {{ name: 'n{index}' op: 'NoOp' }}\n"));
    let folder = Folder::with("big.pbtxt", nodes.collect::<String>());
    let command = "optimize big.pbtxt -o out.pb --fetch n0 --set meta_optimizer_timeout_ms=1";
    for (flags, code) in [("", 3), ("--keep-going", 0)] {
        let stderr = folder.exit_with(code, &format!("{command} {flags}")).stderr;
        assert!(stderr.contains("ran out at the pass"), "{stderr}");
        assert_eq!(folder.path("out.pb").exists(), code == 0);
    }
}

#[test]
fn the_summary_gives_the_outputs_the_passes_and_what_changed() {
    let folder = Folder::with_model();
    let summary = folder.optimize("").stderr;
    let lines: Vec<_> = summary.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert!(lines[0].ends_with(r"nothing reads): y, debug/\u{1b}[2J"), "{summary}");
    for start in ["constfold ", "Identity 1 0 -1", "nodes 5 4 -1", "size "] {
        assert!(lines.iter().any(|line| line.starts_with(start)), "{start}: {summary}");
    }
    assert!(!summary.contains('\x1b') && !summary.contains("Mul") && !summary.contains("warning"), "{summary}");
    assert!(!folder.optimize("--fetch y").stderr.contains("nothing reads"));
}

#[test]
fn quiet_leaves_only_warnings() {
    let folder = Folder::with_model();
    assert_eq!(folder.optimize("--quiet").stderr, "");
    let stderr = folder.optimize("--quiet --set scoped_allocator_optimization=ON").stderr;
    assert!(stderr.starts_with("warning: the pass \"scoped_allocator\"") && stderr.lines().count() == 1, "{stderr}");
    folder.write("c", "\n");
    let stderr = folder.optimize("--quiet --config c").stderr;
    assert_eq!(stderr, "warning: the config file is empty, so the defaults apply\n");
}

#[test]
fn bad_usage_is_exit_2_and_leaves_the_output_alone() {
    let folder = Folder::with_model();
    folder.write("out.pb", "earlier");
    folder.write("c.yaml", "\nremaping: on");
    let cases = [
        ("--fetch cpoy", r#"did you mean "copy"?"#),
        ("--feed x:1", "only output 0"),
        ("--config c.yaml", r#"c.yaml: line 2: RewriterConfig has no field "remaping"; did you mean "remapping"?"#),
        ("--config missing.yaml", "cannot read missing.yaml"),
        ("--set remapping=maybe", "remapping takes DEFAULT, ON"),
        ("--passes prunning", r#"did you mean "pruning"?"#),
        ("--skip everything", "no pass or rule"),
        ("--threads 0", "--threads"),
    ];
    for (flags, part) in cases {
        folder.refuse(&format!("optimize model.pbtxt -o out.pb {flags}"), part);
    }
    assert_eq!(folder.read("out.pb"), b"earlier");
    folder.refuse("optimize - -o out.pb --config -", "cannot both");
    folder.exit_with(2, "optimize model.pbtxt");
}

#[test]
fn the_printed_config_needs_no_model_and_reads_back() {
    let folder = Folder::with_model();
    let printed =
        folder.succeed("optimize --print-config --set constant_folding=aggressive --skip pruning --keep-going");
    assert_eq!(printed.stderr, "");
    for line in ["#   constfold (fast)", "disable_model_pruning: true", "fail_on_optimizer_errors: false"] {
        assert!(printed.stdout.lines().any(|printed| printed == line), "{line}: {}", printed.stdout);
    }
    folder.write("c", &printed.stdout);
    assert_eq!(folder.succeed("optimize --print-config --config c").stdout, printed.stdout);
    let exact = folder.succeed("optimize --print-config --config c --numerics exact").stdout;
    assert!(exact.contains("constfold (exact)") && exact.contains("again: --numerics exact"), "{exact}");
}

#[test]
fn every_pass_and_rule_is_listed_and_can_be_skipped() {
    let folder = Folder::with_model();
    let listing = folder.succeed("passes").stdout;
    assert!(listing.contains("constfold (on by default; constant_folding)"), "{listing}");
    let mut flags = "--fetch y".to_owned();
    for pass in grapline_passes::registry().passes() {
        assert!(listing.contains(pass.summary()), "{}", pass.name());
        for rule in pass.rules() {
            assert!(listing.contains(rule.name) && listing.contains(rule.summary), "{}", rule.name);
            flags += &format!(" --skip {}", rule.name);
        }
    }
    assert_eq!(folder.ops(&flags), "Const Identity Mul Neg Placeholder");
}

#[test]
fn any_number_of_threads_writes_the_same_bytes() {
    // Enough weights to be checked, scaled and written by several threads.
    let (rows, columns) = (1024, 600);
    let weights: String = (0..rows * columns).map(|at| format!("{}{}?=", at % 7, at % 9)).collect();
    let float = |name: &str| format!("attr {{ key: '{name}' value {{ type: DT_FLOAT }} }}");
    let constant = |name: &str, tensor: String| {
        let value = format!("attr {{ key: 'value' value {{ tensor {{ dtype: DT_FLOAT {tensor} }} }} }}");
        format!("node {{ name: '{name}' op: 'Const' {} {value} }}", float("dtype"))
    };
    let shape = format!("tensor_shape {{ dim {{ size: {rows} }} dim {{ size: {columns} }} }}");
    let nodes = [
        format!("node {{ name: 'x' op: 'Placeholder' {} }}", float("dtype")),
        constant("w", format!("{shape} tensor_content: '{weights}'")),
        constant("scale", "tensor_shape {} float_val: 3".to_owned()),
        format!("node {{ name: 'p' op: 'MatMul' input: ['x', 'w'] {} }}", float("T")),
        format!("node {{ name: 'y' op: 'Mul' input: ['p', 'scale'] {} }}", float("T")),
    ];
    let folder = Folder::with("in.pb", common::binary("GraphDef", &nodes.concat()));
    for threads in [1, 5] {
        folder.succeed(&format!("optimize in.pb -o {threads}.pb --threads {threads}"));
    }
    assert!(!folder.succeed("inspect 1.pb").stdout.contains(" Mul"));
    assert!(folder.read("1.pb").len() > 4 * rows * columns && folder.read("1.pb") == folder.read("5.pb"));
}

#[test]
fn wide_concats_and_wide_control_fan_in_are_simplified_like_narrow_ones() {
    const WIDTH: usize = 200;
    let attr = |key: &str, value: &str| format!("attr {{ key: '{key}' value {{ {value} }} }}");
    let (float, int) = (attr("T", "type: DT_FLOAT"), "type: DT_INT32");
    let constant = |name: &str, shape: &str, value: usize| {
        let value = attr("value", &format!("tensor {{ dtype: DT_INT32 tensor_shape {{ {shape} }} int_val: {value} }}"));
        format!("node {{ name: '{name}' op: 'Const' {} {value} }}", attr("dtype", int))
    };
    let mut graph = constant("axis", "", 0);
    for n in 0..WIDTH {
        let declared =
            attr("dtype", "type: DT_FLOAT") + &attr("shape", &format!("shape {{ dim {{ size: {} }} }}", n + 1));
        let earlier = n.checked_sub(1).map(|n| format!("input: '^c{n}'")).unwrap_or_default();
        graph += &(constant(&format!("b{n}"), "dim { size: 1 }", n * (n + 1) / 2)
            + &constant(&format!("s{n}"), "dim { size: 1 }", n + 1));
        graph += &format!(
            "node {{ name: 'x{n}' op: 'Placeholder' {declared} }}
             node {{ name: 'p{n}' op: 'Slice' input: ['all', 'b{n}', 's{n}'] {float} {} }}
             node {{ name: 'c{n}' op: 'CheckNumerics' input: 'p{n}' {earlier} {float} {} }}",
            attr("Index", int),
            attr("message", "s: ''")
        );
    }
    let each = |prefix: &str| String::from_iter((0..WIDTH).map(|n| format!("input: '{prefix}{n}' ")));
    graph += &format!(
        "node {{ name: 'all' op: 'ConcatV2' {} input: 'axis' {float} {} }}
         node {{ name: 'y' op: 'Sin' input: 'x0' {} {float} }}",
        each("x"),
        attr("N", &format!("i: {WIDTH}")),
        each("^c")
    );
    let folder = Folder::with("in.pbtxt", graph);
    folder.succeed("optimize in.pbtxt -o out.pb --fetch y --fixed-batch");
    let out = <grapline_proto::pb::GraphDef as prost::Message>::decode(&folder.read("out.pb")[..]).unwrap();
    let inputs = |name: &str| out.node.iter().find(|node| node.name == name).unwrap().input.join(" ");
    (1..WIDTH).for_each(|n| assert_eq!(inputs(&format!("c{n}")), format!("x{n} ^c{}", n - 1)));
    assert_eq!(inputs("y"), format!("x0 ^c{}", WIDTH - 1));
}
