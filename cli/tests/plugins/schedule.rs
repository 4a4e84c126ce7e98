//! When plugins run, with what parameters, and what they veto.

use super::*;

pub fn printed(folder: &Folder, act: &str, flags: &str) -> Vec<String> {
    let text = folder.act(act, &format!("optimize --print-config {flags}"), 0).stdout;
    text.lines().filter_map(|line| Some(line.strip_prefix("#   ")?.split(' ').next()?.to_owned())).collect()
}

fn with_spare_node(device: &str) -> String {
    let graph = negation() + &node("spare", "Abs", "x", T);
    graph.replace("op:", &format!("device: '{device}' op:"))
}

#[test]
fn a_plugin_runs_once_after_the_passes_unless_it_is_placed() {
    let folder = Folder::scripted(&with_spare_node(""));
    for (flags, first_seen) in [("", 2), ("--passes pruning", 2), ("--passes scripted,pruning", 3)] {
        folder.act("", &format!("{OPTIMIZE} --fetch y {flags}"), 0);
        assert_eq!(folder.graph("seen0.pb").node.len(), first_seen, "{flags}");
        assert_eq!(folder.count_calls("optimize"), first_seen - 1, "{flags}");
        assert_eq!(folder.count_calls("init"), 1);
    }
}

#[test]
fn a_plugin_that_never_converges_is_bounded() {
    let folder = Folder::scripted(&with_spare_node(""));
    (0..9).for_each(|number| folder.reply(number, &(negation() + &node(&format!("new{number}"), "Abs", "x", T))));
    for (flags, runs) in [("", 1), ("--passes scripted,pruning", 2), ("--set meta_optimizer_iterations=4", 4)] {
        folder.act("", &format!("{OPTIMIZE} --fetch y {flags}"), 0);
        assert_eq!(folder.count_calls("optimize"), runs, "{flags}");
    }
}

#[test]
fn a_plugin_that_does_not_run_or_changes_nothing_says_so() {
    let folder = Folder::scripted(&negation());
    for (act, flags, runs, warning) in [
        ("", "", 1, "the plugin \"scripted\" changed nothing"),
        ("decline", "", 1, "the plugin \"scripted\" changed nothing"),
        ("", "--set use_plugin_optimizers=OFF", 0, "use_plugin_optimizers is OFF"),
        ("", "--set disable_meta_optimizer=true", 0, "--passes scripted runs it alone"),
        ("gpu", "--device cpu", 0, "has a node on its device type, GPU"),
        ("", "--plugin-option scripted.key=1", 1, "takes no parameters"),
        ("", "--skip scripted", 0, ""),
        ("", "--passes scripted,pruning --skip scripted", 0, ""),
    ] {
        assert_has(&folder.act(act, &format!("{OPTIMIZE} {flags}"), 0).stderr, warning);
        assert_eq!(folder.count_calls("optimize"), runs, "{flags}");
    }
    assert_has(&folder.succeed("optimize in.pb -o out.pb --tensorflow .").stderr, "--tensorflow is ignored");
    folder.refuse(&format!("{OPTIMIZE} --device /cpu:0"), "is not a device type");
    folder.refuse(&format!("{OPTIMIZE} --plugin-timeout 0"), "a positive number of seconds");
}

#[test]
fn vetoes_hold_where_the_plugins_device_is() {
    let folder = Folder::scripted(&with_spare_node("/cpu:0"));
    for (act, flags, nodes) in [("veto", "", 3), ("veto gpu", "", 2), ("veto", "--set use_plugin_optimizers=OFF", 2)] {
        let message = folder.act(act, &format!("{OPTIMIZE} --fetch y --passes pruning {flags}"), 0).stderr;
        assert_eq!(folder.graph("out.pb").node.len(), nodes);
        assert_eq!(message.contains("the plugin \"scripted\" vetoes the pass \"pruning\""), nodes == 3);
    }
    let schedule = printed(&folder, "veto", "--plugin libscripted.so");
    assert!(["pruning", "constfold", "debug_stripper"].iter().all(|&pass| !schedule.contains(&pass.into())));
}

#[test]
fn parameters_come_from_the_config_and_flags_win() {
    let folder = Folder::with("in.pb", binary("GraphDef", &negation()));
    folder.add_rust_example();
    folder.write("config.yaml", "custom_optimizers: [{name: swap_op, parameter_map: {from: Neg, to: Abs}}]");
    let optimize = "optimize in.pb -o out.pb --plugin librust.so --config config.yaml";
    for (flags, op) in [("", "Abs"), ("--passes pruning", "Abs"), ("--plugin-option swap_op.to=Tanh", "Tanh")] {
        folder.succeed(&format!("{optimize} {flags}"));
        assert_eq!(ops(&folder.graph("out.pb")), ["Placeholder", op]);
    }
    let message = folder.act("", &format!("{optimize} --plugin-option swap_op.to=3"), 3).stderr;
    assert_has(&message, "it rejects its parameters with UNKNOWN: from and to must both be names of ops");
    folder.refuse(&format!("{optimize} --plugin-option swapop.to=Abs"), "swap_op");
    folder.refuse(&format!("{optimize} --plugin-option to=Abs"), "write NAME.KEY=VALUE");

    let order = |flags: &str| printed(&folder, "", &format!("--plugin librust.so --passes pruning {flags}"));
    assert_eq!(order("--plugin-option swap_op.to=Abs"), ["pruning", "transpose_to_reshape", "swap_op", "dense_gelu"]);
    assert_eq!(order("--config config.yaml"), ["pruning", "swap_op", "transpose_to_reshape", "dense_gelu"]);
}
