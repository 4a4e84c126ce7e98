//! `grapline optimize` and `grapline passes`, as a user runs them.

use std::fs;

use assert_cmd::cargo::cargo_bin_cmd;
use tempfile::TempDir;

const MODEL: &str = r#"
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }
node { name: "two" op: "Const" attr { key: "dtype" value { type: DT_INT32 } }
       attr { key: "value" value { tensor { dtype: DT_INT32 tensor_shape {} int_val: 2 } } } }
node { name: "copy" op: "Identity" input: "two" attr { key: "T" value { type: DT_INT32 } } }
node { name: "y" op: "Mul" input: ["x", "copy"] attr { key: "T" value { type: DT_INT32 } } }
node { name: "debug/\033[2J" op: "Neg" input: "x" attr { key: "T" value { type: DT_INT32 } } }
"#;

/// A working folder that holds `model.pbtxt`.
struct Folder(TempDir);

struct Outcome {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap()).with("model.pbtxt", MODEL)
    }

    fn with(self, name: &str, text: &str) -> Self {
        fs::write(self.0.path().join(name), text).unwrap();
        self
    }

    fn run(&self, arguments: &str) -> Outcome {
        let mut command = cargo_bin_cmd!("grapline");
        command.current_dir(&self.0).env_remove("CLICOLOR_FORCE").args(arguments.split_whitespace());
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    fn optimize(&self, flags: &str) -> Outcome {
        let outcome = self.run(&format!("optimize model.pbtxt -o - --format pbtxt {flags}"));
        assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
        outcome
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
    let folder = Folder::new();
    assert_eq!(folder.ops(""), "Const Mul Neg Placeholder");
    assert_eq!(folder.ops("--fetch y:0"), "Const Mul Placeholder");
    assert_eq!(folder.ops("--fetch y --feed copy"), "Const Identity Mul Placeholder");
    assert_eq!(folder.ops("--fetch y --keep debug/*"), "Const Mul Neg Placeholder");
}

#[test]
fn flags_win_over_the_config_and_that_over_the_defaults() {
    let folder = Folder::new().with("c.yaml", "disable_model_pruning: true");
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
    let folder = Folder::new().with("big.pbtxt", &nodes.collect::<String>());
    let command = "optimize big.pbtxt -o out.pb --fetch n0 --set meta_optimizer_timeout_ms=1";
    for (flags, code) in [("", 3), ("--keep-going", 0)] {
        let outcome = folder.run(&format!("{command} {flags}"));
        assert!(outcome.code == Some(code) && outcome.stderr.contains("ran out at the pass"), "{}", outcome.stderr);
        assert_eq!(folder.0.path().join("out.pb").exists(), code == 0);
    }
}

#[test]
fn the_summary_gives_the_outputs_the_passes_and_what_changed() {
    let folder = Folder::new();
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
    let folder = Folder::new();
    assert_eq!(folder.optimize("--quiet").stderr, "");
    let stderr = folder.optimize("--quiet --set scoped_allocator_optimization=ON").stderr;
    assert!(stderr.starts_with("warning: the pass \"scoped_allocator\"") && stderr.lines().count() == 1, "{stderr}");
    let stderr = folder.with("c", "\n").optimize("--quiet --config c").stderr;
    assert_eq!(stderr, "warning: the config file is empty, so the defaults apply\n");
}

#[test]
fn bad_usage_is_exit_2_and_leaves_the_output_alone() {
    let folder = Folder::new().with("out.pb", "earlier").with("c.yaml", "\nremaping: on");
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
        let Outcome { code, stderr, .. } = folder.run(&format!("optimize model.pbtxt -o out.pb {flags}"));
        assert!(code == Some(2) && stderr.contains(part), "{flags}: {code:?} {stderr}");
    }
    assert_eq!(fs::read(folder.0.path().join("out.pb")).unwrap(), b"earlier");
    assert!(folder.run("optimize - -o out.pb --config -").stderr.contains("cannot both"));
    assert_eq!(folder.run("optimize model.pbtxt").code, Some(2));
}

#[test]
fn the_printed_config_needs_no_model_and_reads_back() {
    let folder = Folder::new();
    let printed = folder.run("optimize --print-config --set constant_folding=aggressive --skip pruning --keep-going");
    assert_eq!((printed.code, printed.stderr.as_str()), (Some(0), ""));
    for line in ["#   constfold (fast)", "disable_model_pruning: true", "fail_on_optimizer_errors: false"] {
        assert!(printed.stdout.lines().any(|printed| printed == line), "{line}: {}", printed.stdout);
    }
    let folder = folder.with("c", &printed.stdout);
    assert_eq!(folder.run("optimize --print-config --config c").stdout, printed.stdout);
    let exact = folder.run("optimize --print-config --config c --numerics exact").stdout;
    assert!(exact.contains("constfold (exact)") && exact.contains("again: --numerics exact"), "{exact}");
}

#[test]
fn every_pass_and_rule_is_listed_and_can_be_skipped() {
    let folder = Folder::new();
    let listing = folder.run("passes").stdout;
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
