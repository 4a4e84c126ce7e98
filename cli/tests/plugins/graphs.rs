//! The graphs that a plugin receives, and how its result is merged back.

use super::*;

const CPU: &str = "/job:localhost/replica:0/task:0/device:CPU:0";

fn alone() -> String {
    format!("{OPTIMIZE} --passes scripted")
}

/// Has the scripted plugin return what it is shown, edited and encoded anew.
fn run_with_edit(folder: &Folder, number: usize, edit: impl FnOnce(&mut pb::GraphDef)) -> String {
    folder.act("", &alone(), 0);
    let mut graph = folder.graph(&format!("seen{number}.pb"));
    edit(&mut graph);
    folder.write(&format!("reply{number}.pb"), graph.encode_to_vec());
    folder.act("", &alone(), 0).stderr
}

fn with_weights() -> String {
    let content: String = (0..8192).map(|index| char::from(b'a' + (index % 23) as u8)).collect();
    let tensor =
        format!("dtype: DT_FLOAT tensor_shape {{ dim {{ size: 32 }} dim {{ size: 64 }} }} tensor_content: '{content}'");
    let attrs = format!(
        "attr {{ key: 'value' value {{ tensor {{ {tensor} }} }} }} attr {{ key: 'dtype' value {{ type: DT_FLOAT }} }}"
    );
    placeholder("x", &[1, 32]) + &node("w", "Const", "", &attrs) + &node("y", "MatMul", "x w", T)
}

#[test]
fn nodes_are_shown_placed_and_with_their_defaults() {
    let folder = Folder::scripted(&with_weights().replace("op: 'Const'", "op: 'Const' device: '/job:ps/cpu:1'"));
    for (act, flags, device) in
        [("", "", CPU), ("gpu", "", &CPU.replace("CPU", "GPU")), ("", "--device X", &CPU.replace("CPU", "X"))]
    {
        folder.act(act, &format!("{} {flags}", alone()), 0);
        let seen = folder.graph("seen0.pb");
        assert_eq!(named(&seen, "y").device, device);
        assert_eq!(named(&seen, "w").device, "/job:ps/replica:0/task:0/device:CPU:1");
        assert!(named(&seen, "y").attr.contains_key("transpose_a"));
        assert_eq!(folder.read("out.pb"), folder.read("in.pb"));
    }
}

#[test]
fn the_same_graph_in_another_order_and_encoding_is_no_change() {
    let folder = Folder::scripted(&with_weights());
    assert_has(&run_with_edit(&folder, 0, |graph| graph.node.reverse()), "changed nothing");
    assert_eq!(folder.read("out.pb"), folder.read("in.pb"));
}

#[test]
fn only_what_changed_is_taken_back() {
    let folder = Folder::scripted(&with_weights());
    run_with_edit(&folder, 0, |graph| {
        graph.node[1].input.push("^x".into());
        graph.node[2].attr.get_mut("transpose_b").unwrap().value = Some(pb::attr_value::Value::B(true));
        graph.node.push(pb::NodeDef {
            name: "new".into(),
            op: "NoOp".into(),
            device: CPU.into(),
            ..Default::default()
        });
        graph.node.push(pb::NodeDef {
            name: "far".into(),
            op: "NoOp".into(),
            device: "/gpu:1".into(),
            ..Default::default()
        });
        graph.versions.get_or_insert_default().producer = 5;
    });
    let [before, after] = ["in.pb", "out.pb"].map(|name| folder.graph(name));
    assert_eq!((&after.node[0], &after.versions), (&before.node[0], &before.versions));
    assert_eq!(after.node[1], pb::NodeDef { input: vec!["^x".into()], ..before.node[1].clone() });
    assert_eq!(after.node[2].attr.keys().collect::<Vec<_>>(), ["T", "transpose_b"]);
    assert_eq!(["y", "new", "far"].map(|name| named(&after, name).device.as_str()), ["", "", "/gpu:1"]);
}

#[test]
fn a_changed_weight_and_an_edit_in_place_are_seen() {
    let folder = Folder::scripted(&with_weights());
    let changed = with_weights().replacen("abc", "xyz", 1);
    folder.reply(0, &changed);
    folder.act("", &alone(), 0);
    assert_eq!(folder.graph("out.pb"), folder.graph("reply0.pb"));

    folder.write("in.pb", binary("GraphDef", &negation()));
    folder.act("in-place", &alone(), 0);
    assert_eq!(ops(&folder.graph("out.pb")), ["Placeholder", "Abs"]);
}

#[test]
fn large_weights_arrive_whole_wherever_they_lie_in_the_file() {
    let weight = |index: usize| {
        let content: String =
            (0..(256 << 10) + index * 1021).map(|at| char::from(b'a' + (at % (19 + index)) as u8)).collect();
        let tensor =
            format!("dtype: DT_UINT8 tensor_shape {{ dim {{ size: {} }} }} tensor_content: '{content}'", content.len());
        let attrs = format!(
            "attr {{ key: 'dtype' value {{ type: DT_UINT8 }} }} attr {{ key: 'value' value {{ tensor {{ {tensor} }} }} }}"
        );
        node(&format!("w{index}"), "Const", "", &attrs)
    };
    let folder = Folder::scripted(&(0..5).map(weight).collect::<String>());
    assert_has(&run_with_edit(&folder, 0, |_| {}), "changed nothing");
    let [given, seen] = ["in.pb", "seen0.pb"].map(|name| folder.graph(name).node.into_iter().map(|node| node.attr));
    assert!(given.eq(seen));
}

#[test]
fn an_internal_op_stays_on_its_type_of_device_and_an_unknown_one_is_reported() {
    let folder = Folder::scripted(&negation());
    let names = "attr { key: 'op_names' value { list { s: 'Neg' } } }";
    let fused = node("fused", "_UnaryOpsComposition", "x", &format!("device: '{CPU}' {T} {names}"));
    folder
        .reply(0, &(placeholder("x", &[-1, 3]) + &fused + &node("y", "Vendor", "fused", &format!("device: '{CPU}'"))));
    assert_has(&folder.act("", OPTIMIZE, 0).stderr, "introduced the unknown op \"Vendor\"");
    let after = folder.graph("out.pb");
    assert_eq!(["fused", "y"].map(|name| named(&after, name).device.as_str()), ["/device:CPU:*", ""]);
}

#[test]
fn a_body_is_a_graph_of_its_own() {
    let folder = Folder::scripted(&sample("function"));
    run_with_edit(&folder, 1, |body| {
        assert_eq!(ops(body), ["_Arg", "Mul", "Sigmoid", "_Retval"]);
        body.node[2].op = "Relu".into();
    });
    let calls: Vec<_> = folder.calls().into_iter().map(|(call, _)| call).collect();
    assert_eq!(calls.join(" "), "init create optimize destroy create optimize destroy");
    let shown = folder.graph("seen0.pb").library.unwrap().function;
    assert!(shown[0].signature.is_some() && shown[0].node_def.is_empty());
    let written = &folder.graph("out.pb").library.unwrap().function[0];
    assert_eq!((written.node_def[1].device.as_str(), written.ret["b"].as_str()), ("", "sigmoid:activations:0"));

    let compiled = sample("function").replace("  ret {", "attr { key: '_XlaMustCompile' value { b: true } } ret {");
    folder.write("in.pb", binary("GraphDef", &compiled));
    folder.act("", &alone(), 0);
    assert_eq!(folder.count_calls("optimize"), 1);
}
