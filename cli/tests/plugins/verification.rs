//! `optimize --verify` catches plugins that change results.

use super::*;

fn clipped() -> String {
    let copies = node("copy", "Identity", "x", T) + &node("clip", "Relu6", "copy", T);
    placeholder("x", &[-1, 3]) + &copies + &node("y", "Neg", "clip", T)
}

#[test]
fn a_wrong_rewrite_is_caught_and_named() {
    let folder = Folder::with_plugin("overeager", &clipped());
    folder.write("out.pb", "earlier");
    let stderr = folder.act("", "optimize in.pb -o out.pb --plugin libovereager.so --verify --report r.json", 1).stderr;
    assert_has(&stderr, r#"first differ at "clip", which changed from Relu6 to Relu"#);
    assert_has(&stderr, r#"the pass or plugin "overeager""#);
    assert_eq!(folder.text("out.pb"), "earlier");
    let report: serde_json::Value = serde_json::from_slice(&folder.read("r.json")).unwrap();
    assert_eq!(report["verification"]["culprit"], "overeager");
    folder.succeed("optimize in.pb -o out.pb --plugin libovereager.so --verify --skip overeager");
}

#[test]
fn a_correct_rewrite_passes() {
    let folder = Folder::with_plugin("overeager", &negation());
    assert_has(
        &folder.succeed("optimize in.pb -o out.pb --plugin libovereager.so --verify").stderr,
        "Verified in 3 runs",
    );
}

#[test]
fn a_tensorflow_that_crashes_or_hangs_fails_verification() {
    let folder = Folder::with("in.pb", binary("GraphDef", &negation()));
    for (act, cause) in [("abort()", "crashed"), ("pause()", "timed out")] {
        let source =
            format!("#include <stdlib.h>\n#include <unistd.h>\n__attribute__((constructor)) void f() {{ {act}; }}");
        folder.write("broken.c", source);
        folder.compile("libtensorflow_framework.so.2", "broken.c");
        for command in ["verify in.pb in.pb", "run in.pb", "optimize in.pb -o out.pb --verify"] {
            let timeout = if cause == "crashed" { 60.0 } else { 0.2 };
            assert_has(
                &folder.act("", &format!("{command} --tensorflow . --plugin-timeout {timeout}"), 4).stderr,
                cause,
            );
        }
    }
    assert!(!folder.path("out.pb").exists());
    folder.refuse("run in.pb --tensorflow nowhere", "give --tensorflow the folder");
}
