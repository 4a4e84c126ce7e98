//! The answers that a plugin gets. The conformance suite compares more of them with TensorFlow's.

use super::*;

fn answers(graph: &str, flags: &str) -> String {
    let folder = Folder::with_plugin("inquisitive", graph);
    folder.write("ops.pbtxt", "op { name: 'Custom' is_stateful: true }");
    folder.succeed(&format!("optimize in.pb -o out.pb --plugin libinquisitive.so --passes inquisitive {flags}"));
    folder.text("answers.txt")
}

/// The messages on the first line that starts with `question`.
fn messages<M: Message + Default>(answers: &str, question: &str) -> Vec<M> {
    let line = answers.lines().find_map(|line| line.strip_prefix(&format!("{question} 0"))).unwrap();
    let bytes =
        |hex: &str| (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect();
    line.split_whitespace().map(|hex| M::decode(Vec::as_slice(&bytes(hex))).unwrap()).collect()
}

fn tensors(answers: &str, question: &str) -> Vec<pb::op_info::TensorProperties> {
    messages(answers, question)
}

fn sizes(answers: &str, question: &str) -> Option<Vec<i64>> {
    let shape = tensors(answers, question).remove(0).shape.unwrap();
    (!shape.unknown_rank).then(|| shape.dim.iter().map(|dim| dim.size).collect())
}

#[test]
fn names_statuses_and_signatures() {
    let answers = answers(&sample("function"), "--fetch y:0 --keep call");
    for line in [
        "fetch y:0\n",
        "preserve x call y\n",
        "fetch b_RetVal\n",
        "cramped fetch 3\n",
        "early y 0\n",
        "stranger y:0 0\n",
        "junk library 1 3\n",
        "full buffer 3 1\n",
        "stateful Neg 0 0\n",
        "stateful RandomUniform 1 0\n",
        "stateful Custom 0 5\n",
        "op Custom 5 \n",
        "all ops 1801\n",
        "payload key value\n",
        "io error 5 file\n",
    ] {
        assert_has(&answers, &format!("\n{line}"));
    }
    for name in ["Neg", "body"] {
        assert_eq!(messages::<pb::OpDef>(&answers, &format!("op {name}"))[0].name, name);
    }
    assert_eq!(sizes(&answers, "out call").unwrap(), [2, 3]);
    assert_eq!(sizes(&answers, "out sigmoid").unwrap(), [2, 3]);
    assert_has(&self::answers(&negation(), "--op-defs ops.pbtxt"), "stateful Custom 1 0\n");
}

#[test]
fn shapes_have_symbols_and_values_and_feeds_are_trusted_on_request() {
    let answers = answers(&sample("shapes"), "--feed rows");
    let batch = sizes(&answers, "out x").unwrap()[0];
    assert!(batch < -1);
    assert_eq!(sizes(&answers, "out same").unwrap(), [batch, 6, 1]);
    assert_eq!(sizes(&answers, "wary-out square"), None);
    assert_eq!(tensors(&answers, "in turned")[1].value.as_ref().unwrap().int_val, [0, 2, 1]);
    assert_eq!(tensors(&answers, "wary-in turned")[1].value, None);
    assert_eq!(tensors(&answers, "out rows")[0].value, None);
}
