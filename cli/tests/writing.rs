//! Where output goes, and what a failure leaves behind.

mod common;

use common::{Folder, GRAPH, binary, large_graph};

#[test]
fn the_name_gives_the_format_unless_a_flag_does() {
    let (folder, graph) = (Folder::with("in", GRAPH), binary("GraphDef", GRAPH));
    for (name, flag, expected) in [
        ("a.pb", "", &graph[..]),
        ("b.PBTXT", "", GRAPH.as_bytes()),
        ("c.pb", "--format pbtxt", GRAPH.as_bytes()),
        ("d", "--format pb", &graph),
    ] {
        folder.succeed(&format!("convert in -o {name} {flag}"));
        assert_eq!(folder.read(name), expected, "{name}");
    }
}

#[test]
fn a_bad_destination_is_refused_before_the_input_is_read() {
    let folder = Folder::with("sub.pb/file", "");
    for (output, cause) in [
        ("sub.pb/file", "it is a file, and a SavedModel is a folder"),
        (".", "it is a folder that holds no SavedModel"),
        ("saved_model.pb", "that name belongs inside a SavedModel"),
        ("sub.pb", "it names a folder"),
        ("new/out", "the folder new does not exist"),
        ("new/out.pb", "the folder new does not exist"),
    ] {
        folder.refuse(&format!("convert missing.pb -o {output}"), &format!("cannot write {output}: {cause}"));
    }
    assert_eq!(folder.names(), ["sub.pb"]);
}

#[test]
fn the_output_may_replace_the_input() {
    let folder = Folder::with("model.pb", large_graph());
    folder.succeed("convert model.pb -o model.pb");
    folder.succeed("optimize model.pb -o model.pb");
    assert!(folder.read("model.pb") == large_graph());
    assert_eq!(folder.names(), ["model.pb"]);
}

#[test]
fn an_unknown_field_stays_in_binary_and_is_reported_for_text() {
    let graph = [&b"\xa0\x06\x01"[..], &binary("GraphDef", GRAPH)].concat();
    let folder = Folder::with("in.pb", &graph);
    folder.command("convert in.pb -o -").assert().success().stdout(graph).stderr("");
    let printed = folder.succeed("convert in.pb -o - --format pbtxt");
    let warning = "warning: text cannot hold the unknown field 100 of GraphDef, which is left out in 1 place; \
        write a .pb to keep it\n";
    assert_eq!((printed.stdout.as_str(), printed.stderr.as_str()), (GRAPH, warning));
}

#[cfg(unix)]
mod unix {
    use std::{
        fs::{self, Permissions},
        os::unix::fs::{FileTypeExt, PermissionsExt, symlink},
    };

    use super::*;

    #[test]
    fn permissions_are_those_of_the_umask_or_of_the_file_replaced() {
        let folder = Folder::with("in", GRAPH);
        let mode = || fs::metadata(folder.path("out.pb")).unwrap().permissions().mode() & 0o777;
        folder.shell(r#"umask 027; "$grapline" convert in -o out.pb"#).assert().success();
        assert_eq!(mode(), 0o640);
        fs::set_permissions(folder.path("out.pb"), Permissions::from_mode(0o404)).unwrap();
        folder.succeed("convert out.pb -o out.pb");
        assert_eq!(mode(), 0o404);
    }

    #[test]
    fn a_link_is_followed_even_to_a_file_that_is_yet_to_be_made() {
        let folder = Folder::with("sub/in", GRAPH);
        symlink("real", folder.path("sub/link.pbtxt")).unwrap();
        folder.succeed("convert sub/in -o sub/link.pbtxt");
        folder.succeed("convert sub/link.pbtxt -o sub/link.pbtxt");
        assert!(folder.path("sub/link.pbtxt").is_symlink());
        assert_eq!(folder.read("sub/real"), GRAPH.as_bytes());

        symlink("loop.pb", folder.path("loop.pb")).unwrap();
        folder.refuse("convert sub/in -o loop.pb", "its symbolic links form a loop");
    }

    #[test]
    fn named_pipes_and_descriptors_are_written_into() {
        let folder = Folder::with("in", GRAPH);
        let script = r#"mkfifo pipe; "$grapline" convert in -o pipe & "$grapline" convert pipe -o - --format pbtxt"#;
        folder.shell(script).assert().success().stdout(GRAPH);
        assert!(fs::metadata(folder.path("pipe")).unwrap().file_type().is_fifo());

        folder.write("log", "# earlier\n");
        folder.shell(r#""$grapline" convert in -o /dev/fd/3 --format pbtxt 3>> log"#).assert().success();
        assert_eq!(folder.read("log"), format!("# earlier\n{GRAPH}").as_bytes());
    }

    #[test]
    fn a_reader_may_stop_early() {
        let script = r#"("$grapline" convert in -o - --format pbtxt; echo "exit $?" >&2) | head -n 1"#;
        Folder::with("in", large_graph()).shell(script).assert().stdout("node {\n").stderr("exit 0\n");
    }
}

#[test]
fn a_url_is_never_taken_for_a_local_path() {
    let folder = Folder::with("in.pbtxt", GRAPH);
    for (output, cause) in [
        ("s3://bucket/out.pb", "cannot write s3://bucket/out.pb: the request failed"),
        ("gs://bucket/out.pb", "cannot write gs://bucket/out.pb: the request failed"),
        ("s3://bucket/a/../out.pb", "a part of its path"),
        ("s3://key:secret@bucket/out.pb", "cannot use s3://***@bucket/out.pb"),
        ("https://example.com/out.pb", "only s3:// and gs:// URLs"),
    ] {
        folder.refuse(&format!("optimize in.pbtxt -o {output}"), cause);
    }
    assert_eq!(folder.names(), ["in.pbtxt"]);
}
