//! Finding and loading libraries, and saying why one does not load.

use super::*;

fn with_library(library: &str) -> String {
    format!("optimize in.pb -o out.pb --plugin {library}")
}

#[test]
fn a_file_that_is_no_plugin_is_explained() {
    let folder = Folder::with_plugin("idle", &negation());
    let library = folder.read("libidle.so");
    folder.write("cut.so", &library[..library.len() / 2]);
    // The header's `e_machine`, as for an IBM mainframe.
    folder.write("foreign.so", [&library[..18], &[22, 0], &library[20..]].concat());
    folder.write("empty.so", "");
    folder.write("none/readme.txt", "");
    folder.compile("plain.so", "C/idle.c -DTF_InitGraph=other");
    folder.compile("object.so", "C/idle.c -c");
    for (library, cause) in [
        ("absent.so", "cannot load the plugin absent.so: No such file"),
        ("in.pb", "it is not a shared library"),
        ("empty.so", "it is not a shared library"),
        ("cut.so", "it is truncated or damaged"),
        ("foreign.so", "wrong architecture: it is built for S390"),
        ("object.so", "link it with -shared"),
        ("plain.so", "it does not define TF_InitGraph"),
        ("none", "no .so file in this folder defines TF_InitGraph"),
    ] {
        folder.refuse(&with_library(library), cause);
    }
    folder.refuse("plugin check plain.so", "it does not define TF_InitGraph");
}

#[test]
fn what_is_missing_is_named() {
    let folder = Folder::with_plugin("idle", &negation());
    folder.write("uses.c", "void NEEDED(void); void use(void) { NEEDED(); }");
    folder.compile("a.so", "C/idle.c uses.c -DNEEDED=helper");
    folder.refuse(&with_library("a.so"), "it needs the symbol helper, which none of its libraries defines");
    folder.compile("b.so", "C/idle.c uses.c -DNEEDED=TF_NewKernelBuilder");
    folder.refuse(&with_library("b.so"), "TF_NewKernelBuilder, which only TensorFlow has");
    folder.compile("c.so", "C/idle.c -L. -Wl,--no-as-needed -lidle");
    folder.refuse(&with_library("c.so"), "it needs the library libidle.so, which is missing");
    folder.refuse(&with_library("libidle.so --tensorflow ."), "has no libtensorflow_framework.so.2");
}

/// `site/tensorflow` has a library with TensorFlow's name and symbol version, and these definitions.
fn add_mock_tensorflow(folder: &Folder, definitions: &str) {
    const NAME: &str = "libtensorflow_framework.so.2";
    folder.write("site/tensorflow/mock.c", format!("const char *TF_Version(void) {{ return \"9.9\"; }} {definitions}"));
    folder.write("versions.txt", "tensorflow { global: *; };");
    let flags = format!("site/tensorflow/mock.c -Wl,-soname,{NAME},--version-script,versions.txt");
    folder.compile(&format!("site/tensorflow/{NAME}"), &flags);
}

const LINK: &str = "-Wl,--no-as-needed site/tensorflow/libtensorflow_framework.so.2";

#[test]
fn a_plugin_linked_against_tensorflow_runs_without_it() {
    let folder = Folder::with("in.pb", binary("GraphDef", &negation()));
    add_mock_tensorflow(&folder, "void TF_InferStatically(void) { __builtin_trap(); }");
    folder.compile("linked.so", &format!("C/inquisitive.c {LINK}"));
    folder.succeed(&with_library("linked.so --tensorflow site/tensorflow"));
    assert_has(&folder.text("answers.txt"), "version 9.9\n");

    std::fs::remove_dir_all(folder.path("site")).unwrap();
    folder.succeed(&with_library("linked.so"));
    assert_has(&folder.text("answers.txt"), "version 2.");
}

#[test]
fn tensorflow_is_found_beside_a_plugin_and_has_to_match() {
    let folder = Folder::with("in.pb", binary("GraphDef", &negation()));
    add_mock_tensorflow(&folder, "void internal(void) {}");
    folder.write(
        "kernel.c",
        "#include <stdio.h>\nvoid internal(void); void TF_InitKernel(void) { internal(); puts(\"kernels\"); }",
    );
    folder.write("site/tensorflow-plugins/__init__.py", "");
    folder.compile("site/tensorflow-plugins/libvendor.so", &format!("C/idle.c kernel.c {LINK}"));
    assert_has(&folder.succeed(&with_library("site/tensorflow-plugins")).stderr, "kernels\n");
    folder.compile("unlinked.so", "C/idle.c kernel.c");
    assert_has(&folder.succeed(&with_library("unlinked.so --tensorflow site")).stderr, "kernels\n");

    add_mock_tensorflow(&folder, "");
    folder.refuse(&with_library("site/tensorflow-plugins"), "it needs the symbol internal, which TensorFlow 9.9 in");
    folder.refuse(&with_library("site/tensorflow-plugins"), "does not match");
}

#[test]
fn entry_points_are_called_in_tensorflows_order() {
    let folder = Folder::with("in.pb", binary("GraphDef", &negation()));
    folder.compile("idle.o", "C/idle.c -c -DTF_InitGraph=register_optimizer");
    folder.write(
        "order.c",
        r#"#include <stdio.h>
        void register_optimizer(void *, void *);
        void TF_InitGraph(void *params, void *status) { puts("graph"); register_optimizer(params, status); }
        void TF_InitKernel(void) { puts("kernels"); }
        void SE_InitPlugin(void *params, void *status) { puts("device"); }"#,
    );
    folder.compile("order.so", "order.c idle.o");
    assert_has(&folder.succeed(&with_library("order.so")).stderr, "device\nkernels\ngraph\n");
}

#[test]
fn kernel_functions_need_not_exist_without_tensorflow() {
    let folder = Folder::with("in.pb", binary("GraphDef", &negation()));
    folder.write("kernel.c", "void TF_NewKernelBuilder(void); void TF_InitKernel(void) { TF_NewKernelBuilder(); }");
    folder.compile("both.so", "C/idle.c kernel.c");
    assert_has(&folder.succeed(&with_library("both.so")).stderr, "changed nothing");
}

#[test]
fn the_config_struct_of_tensorflow_2_9_is_read() {
    let folder = Folder::new();
    folder.compile("idle.o", "C/idle.c -c -DTF_InitGraph=register_optimizer");
    folder.write(
        "old.c",
        r#"#include "grapline_plugin.h"
        void register_optimizer(void *, void *);
        void TF_InitGraph(TP_OptimizerRegistrationParams *params, TF_Status *status) {
            register_optimizer(params, status);
            TF_TriState *toggles = &params->optimizer_configs->disable_model_pruning;
            params->optimizer_configs->struct_size = 88;
            toggles[12] = TF_TriState_Off;
        }"#,
    );
    folder.compile("old.so", "old.c idle.o");
    assert_has(&folder.succeed("plugin check old.so").stdout, "  remap\n");
}

#[test]
fn a_bad_registration_is_the_plugins_failure() {
    let folder = Folder::scripted(&negation());
    for (act, cause) in [
        ("init-fail", "TF_InitGraph reported UNAVAILABLE: no licence"),
        ("init-crash", "SIGABRT"),
        ("size-zero", "it did not set the struct_size of TP_Optimizer"),
        ("no-device", "it set no device_type"),
        ("no-function", "it set no optimize_func"),
    ] {
        let message = folder.act(act, OPTIMIZE, 3).stderr;
        assert_has(&message, "the plugin libscripted.so failed while loading");
        assert_has(&message, cause);
        assert_has(&folder.act(act, "plugin check libscripted.so", 1).stderr, cause);
    }
    assert!(!folder.path("out.pb").exists());
}

#[test]
fn struct_size_says_which_fields_count() {
    let folder = Folder::scripted(&negation());
    let all = "pruning, constfold, dependency\n";
    for (act, vetoes) in
        [("veto", all), ("veto newer", all), ("veto size-one", all), ("veto older", "pruning, constfold\n")]
    {
        assert_has(&folder.act(act, "plugin check libscripted.so", 0).stdout, &format!("  {vetoes}"));
    }
}

#[test]
fn a_folder_gives_its_plugins_in_order_and_names_do_not_clash() {
    let folder = Folder::with_plugin("idle", &negation());
    for name in ["all/libb.so", "all/liba.so.1", "pruning.so"] {
        folder.write(name, folder.read("libidle.so"));
    }
    std::os::unix::fs::symlink("liba.so.1", folder.path("all/liba.so")).unwrap();
    folder.compile("all/libhelper.so", "C/idle.c -DTF_InitGraph=other");
    folder.add_rust_example();
    let flags = "--plugin all --plugin mine=pruning.so --plugin two=librust.so --passes b";
    assert_eq!(
        schedule::printed(&folder, "", flags),
        ["b", "a", "mine", "two/transpose_to_reshape", "two/swap_op", "two/dense_gelu"]
    );
    folder.refuse(&with_library("pruning.so"), "there is a pass named \"pruning\" already");
    folder.refuse(&with_library("libidle.so --plugin libidle.so"), "--plugin NAME=LIBRARY");
    folder.refuse(&with_library("one=all"), "the folder has 2");
}

#[test]
fn a_config_loads_no_code() {
    let folder = Folder::scripted(&negation());
    for name in ["scripted", "./libscripted.so"] {
        folder.write("config.yaml", format!("custom_optimizers: [{{name: {name}}}]"));
        folder.refuse("optimize in.pb -o out.pb --config config.yaml", "there is no pass named");
    }
    assert!(!folder.path("calls.txt").exists());
}
