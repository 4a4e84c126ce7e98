//! What would make an output unfit to load is refused or avoided.

mod common;

use common::{Folder, GRAPH};

#[cfg(unix)]
#[test]
fn an_output_that_the_input_links_into_is_not_replaced() {
    use std::{fs, os::unix::fs::symlink};
    const INDEX: &str = "variables/variables.index";
    let folder = Folder::with_fixtures();
    let weights = folder.read(&format!("module/{INDEX}"));
    folder.write("shared/note", "");
    symlink(format!("../module/{INDEX}"), folder.path("shared/variables.index")).unwrap();
    let links =
        [("variables", "../module/variables"), (INDEX, "../../shared/variables.index"), ("variables", "../shared")];
    for (number, (link, target)) in links.into_iter().enumerate() {
        let input = format!("in{number}");
        folder.succeed(&format!("convert module -o {input}"));
        let link = folder.path(&format!("{input}/{link}"));
        fs::remove_file(&link).or_else(|_| fs::remove_dir_all(&link)).unwrap();
        symlink(target, link).unwrap();
        for command in ["optimize", "optimize --dry-run", "convert"] {
            folder.refuse(&format!("{command} {input} -o module"), "which would be lost; give a new name");
        }
    }
    folder.refuse("optimize in0 -o module --freeze", "which would be lost");
    assert_eq!(folder.read(&format!("module/{INDEX}")), weights);

    // In place, a link is lost only if what it leads to is left out.
    folder.succeed("optimize in0 -o in0");
    fs::create_dir(folder.path("module/assets.extra")).unwrap();
    symlink("../variables", folder.path("module/assets.extra/weights")).unwrap();
    folder.succeed("optimize module -o module");
    folder.refuse("optimize module -o module --freeze", "which would be lost");
}

#[test]
fn no_input_gets_a_key_that_python_cannot_take() {
    let folder = Folder::with_fixtures();
    for key in ["in", "class", "self", "x²"] {
        folder.refuse(&format!("optimize module -o out --rename x={key}"), "choose another name, such as");
    }
    folder.refuse("optimize module -o out --freeze --rename x=in", "such as \"in_1\"");
    folder.succeed("optimize module -o out --rename y=class --rename x=a-b");
    folder.succeed("optimize module -o out.pb --freeze --rename x=in");

    let tensors = "inputs { key: 'a_b' value { name: 'y:0' } } inputs { key: 'x' value { name: 'x:0' } }
        inputs { key: 'if' value { name: 'x:0' } } outputs { key: 'y' value { name: 'y:0' } }";
    let meta = format!("graph_def {{ {GRAPH} }} signature_def {{ key: 'f' value {{ {tensors} }} }}");
    folder.write("two/saved_model.pbtxt", format!("meta_graphs {{ {meta} }}"));
    folder.refuse("optimize two -o out2 --rename x=a-b", "would both be the Python parameter \"a_b\"");
    // A key that the model came with is not held against the edit.
    folder.succeed("optimize two -o out2 --rename x=z");
}

#[test]
fn the_passes_before_freezing_are_the_chosen_ones_and_are_verified() {
    let typed = |attr: &str, dtype: &str| format!("attr {{ key: '{attr}' value {{ type: DT_{dtype} }} }}");
    let text = typed("T", "STRING");
    let scalar = typed("dtype", "STRING") + "attr { key: 'shape' value { shape {} } }";
    let nodes = [
        ("x", "Placeholder", &[][..], scalar.clone()),
        ("label", "VariableV2", &[], scalar),
        ("training", "Placeholder", &[], typed("dtype", "BOOL")),
        ("switch", "Switch", &["x", "training"], text.clone()),
        ("learn", "Assign", &["label", "switch:1"], text.clone()),
        ("infer", "Add", &["label", "switch"], text.clone()),
        ("y", "Merge", &["infer", "learn"], format!("{text} attr {{ key: 'N' value {{ i: 2 }} }}")),
    ];
    let nodes =
        nodes.map(|(name, op, inputs, more)| format!("node {{ name: '{name}' op: '{op}' input: {inputs:?} {more} }}"));
    let folder = Folder::with_fixtures();
    folder.write("in.pbtxt", nodes.concat());
    let freeze = "optimize in.pbtxt -o out.pb --freeze --checkpoint training --fetch y --bind training=false";
    folder.succeed(&format!("{freeze} --verify"));
    folder.succeed(&format!("{freeze} --stop-after 0"));
    for skipped in ["loop", "dead-branch"] {
        folder.refuse(&format!("{freeze} --skip {skipped}"), "these must stay variables");
    }
}
