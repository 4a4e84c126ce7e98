//! Files as people have them, and files that are no graph.

mod common;

use common::{Folder, GRAPH, binary, gzip};

fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes_of).collect()
}

#[test]
fn every_encoding_gives_the_same_graph_from_a_file_or_a_pipe() {
    let (graph, windows) = (binary("GraphDef", GRAPH), format!("\u{feff}{}", GRAPH.replace('\n', "\r\n")));
    for contents in [
        graph.clone(),
        gzip(&graph),
        format!("\n{GRAPH}").into_bytes(),
        [b"# caf\xe9 \x1b\n", GRAPH.as_bytes()].concat(),
        format!("# old\n{GRAPH}").replace('\n', "\r").into_bytes(),
        GRAPH.replace(' ', "\t").into_bytes(),
        windows.clone().into_bytes(),
        utf16(&windows, u16::to_be_bytes),
        gzip(&utf16(&windows, u16::to_le_bytes)),
    ] {
        let folder = Folder::with("mon modèle.pb", &contents);
        folder.command("convert -o -").arg("mon modèle.pb").assert().success().stdout(graph.clone()).stderr("");
        folder.command("convert - -o - --format pbtxt").write_stdin(contents).assert().success().stdout(GRAPH);
    }
}

#[test]
fn binary_that_starts_like_text_is_binary() {
    // The lengths of these nodes and names include `#`, a space and a tab.
    for op in (1..40).map(|length| "A".repeat(length)) {
        let graph = binary("GraphDef", &format!("node {{ name: 'node/node' op: '{op}' }}"));
        Folder::with("in.pbtxt", &graph).command("convert in.pbtxt -o -").assert().success().stdout(graph);
    }
}

#[test]
fn a_graph_may_have_no_nodes() {
    let printed = Folder::with("in.pb", binary("GraphDef", "versions { producer: 27 }")).succeed("inspect in.pb");
    assert!(printed.stdout.starts_with("Binary GraphDef, 4 B, 0 nodes, producer version 27\n"));
}

#[test]
fn a_file_that_is_no_graph_is_told_for_what_it_is() {
    let graph = binary("GraphDef", GRAPH);
    let op_list = "op { name: 'Custom' output_arg { name: 'y' type: DT_FLOAT } }";
    let cases: &[(&[u8], &str)] = &[
        (b"", "it is empty"),
        (b"\n# nothing\n", "it is empty"),
        (&graph[..graph.len() - 1], "it is truncated"),
        (&graph[..25], "it is truncated"),
        (&[&graph[..], b"\0\0\0\0"].concat(), "it is damaged"),
        (&gzip(&graph)[..30], "its gzip data is truncated"),
        (&utf16(GRAPH, u16::to_le_bytes), "it is not a GraphDef"),
        (b"\xff\xfen\0o", "it starts as UTF-16 text"),
        (&GRAPH.as_bytes()[..19], "line 1, column 6: this \"node\" is never closed"),
        (b"node {\n\0", "line 2, column 1: expected a field name"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "it is a Git LFS pointer; run `git lfs pull`"),
        (b"\n<!DOCTYPE html><title>404</title>", "it is an HTML"),
        (b"{\"modelTopology\": {}}", "it is JSON"),
        (b"\x89HDF\r\n\x1a\n\0\0", "it is an HDF5 file"),
        (b"PK\x03\x04\0\0metadata.json{\"keras_version\"", "it is a Keras .keras model"),
        (b"PK\x03\x04\0\0model.pb", "it is an archive"),
        (b"\x1c\0\0\0TFL3\0\0", "it is a TensorFlow Lite model"),
        (b"\x08\x07\x12\x04test\x3a\x08\x0a\x06\x22\x04Relu", "it is an ONNX model"),
        (b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f\0\0", "it is a chunked SavedModel"),
        (b"\0\0\x06\x57\xfb\x80\x8b\x24\x75\x47\xdb", "it is part of a checkpoint"),
        (b"model_checkpoint_path: \"model.ckpt\"", "it is part of a checkpoint"),
        (b"saved_model_schema_version: 1", "it is a SavedModel without a graph"),
        (b"meta_info_def { tags: 'serve' }", "it has a meta graph without a graph"),
        (op_list.as_bytes(), "it is an OpList"),
        (&binary("OpList", op_list), "it is an OpList"),
        (&binary("RewriterConfig", "optimizers: 'constfold'"), "it is not a GraphDef"),
        (&binary("RewriterConfig", "constant_folding: ON"), "it is not a GraphDef"),
        (&binary("TensorProto", "dtype: DT_FLOAT float_val: 1"), "it is not a GraphDef"),
        (b"node { name: 'a' op: 'Neg' input: 'a' }", "these nodes form a cycle"),
        (&[&graph[..], &graph].concat(), "two nodes are named \"x\""),
    ];
    for (contents, cause) in cases {
        let folder = Folder::with("in.pb", contents);
        folder.write("out.pb", "earlier");
        folder.refuse("convert in.pb -o out.pb", &format!("error: cannot read in.pb: {cause}"));
        assert_eq!(folder.read("out.pb"), b"earlier");
        assert_eq!(folder.names(), ["in.pb", "out.pb"]);
    }
}

#[test]
fn a_path_that_is_no_file_leads_to_the_one_that_was_meant() {
    let folder = Folder::with("frozen/model.pb", "");
    for name in ["export/1/saved_model.pb", "train/ckpt.index", "train/ckpt.data-00000-of-00001"] {
        folder.write(name, "\0");
    }
    folder.refuse("inspect frozen/modle.pb", "no such file; did you mean \"model.pb\"?");
    folder.refuse("inspect frozen", "it is a folder; did you mean frozen/model.pb?");
    folder.refuse("inspect export", "it is a folder; did you mean export/1?");
    folder.refuse("inspect export/1", "export/1/saved_model.pb: it is truncated or damaged");
    folder.write("chunked/saved_model.cpb", b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f\0\0");
    folder.refuse("inspect chunked", "it is a chunked SavedModel");
    for checkpoint in ["train", "train/ckpt", "train/ckpt.data-00000-of-00001"] {
        folder.refuse(&format!("inspect {checkpoint}"), "of a checkpoint");
    }
}

#[test]
fn op_defs_make_an_op_known_and_a_function_readable() {
    let graph = "node { name: 'a' op: 'Custom' } library { function { signature { name: 'f' output_arg { name: 'r' type: DT_FLOAT } }
        node_def { name: 'b' op: 'Custom' } ret { key: 'r' value: 'b:y:0' } } }";
    let folder = Folder::with("in.pbtxt", graph);
    let expected = "warning: unknown ops are left as they are: \"Custom\"; give their signatures with --op-defs\n\
        warning: function bodies are left as they are: \"f\" (the outputs of the op \"Custom\" are unknown)\n";
    assert_eq!(folder.succeed("inspect in.pbtxt").stderr, expected);

    let op_list = "op { name: 'Custom' output_arg { name: 'y' type: DT_FLOAT } }";
    for contents in [op_list.into(), binary("OpList", op_list)] {
        folder.write("ops", contents);
        let printed = folder.succeed("inspect in.pbtxt --op-defs ops");
        assert!(printed.stdout.contains("a  Custom  float32") && printed.stderr.is_empty());
    }
    folder.refuse("inspect in.pbtxt --op-defs in.pbtxt", "line 1, column 1: OpList has no field \"node\"");
    folder.write("ops", binary("GraphDef", GRAPH));
    folder.refuse("inspect in.pbtxt --op-defs ops", "cannot read ops: it is not an OpList");
}

#[test]
fn an_error_that_a_pass_propagates_is_blamed_on_the_input() {
    let int = "attr { key: 'T' value { type: DT_INT32 } }";
    let nodes = format!(
        "node {{ name: 'i' op: 'f' input: 'x' }} node {{ name: 'z' op: 'Neg' input: 'i' {int} }} library {{ function {{
            signature {{ name: 'f' input_arg {{ name: 'a' type: DT_INT32 }} output_arg {{ name: 'b' type: DT_INT32 }} }}
            node_def {{ name: 'n' op: 'Neg' input: 'a' {int} }} ret {{ key: 'b' value: 'n:y:0' }} }} }}"
    );
    let folder = Folder::with("in.pbtxt", format!("{GRAPH} {nodes}"));
    folder.refuse("optimize in.pbtxt -o out.pb", r#"the model is invalid: node "i" wants int32 as input 0"#);
    assert_eq!(folder.names(), ["in.pbtxt"]);
    folder.succeed("optimize in.pbtxt -o out.pb --keep-going");
}

#[test]
fn the_state_of_a_checkpoint_folder_is_read_as_text_proto() {
    let folder = Folder::with_fixtures();
    let copy =
        r#"cd training; for file in ckpt.index ckpt.data*; do cp $file "bob's-é${file#ckpt}"; done; echo > ckpt.index"#;
    folder.shell(copy).assert().success();
    folder
        .write("training/checkpoint", r#"model_checkpoint_path: "/old/bob\'s-\303\251" last_preserved_timestamp: 1.5"#);
    folder.succeed("optimize training/ckpt.meta -o out.pb --freeze --fetch y --checkpoint training");
}
