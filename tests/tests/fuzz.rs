//! The first inputs of each fuzz target, so that the fuzzer keeps working, and findings that no rule case can express.

use clap::ValueEnum;
use grapline_proto::pb;
use grapline_tests::{
    cases,
    fuzz::{Fuzzer, Target, Verdict},
};
use prost::Message;

#[test]
fn each_reader_accepts_some_inputs_and_refuses_the_others() {
    for &target in Target::value_variants() {
        let fuzzer = Fuzzer::new(target, &[]).unwrap();
        let verdicts = Vec::from_iter((0..40).map(|number| fuzzer.judge(&fuzzer.input(number))));
        let finding = verdicts.iter().enumerate().find(|(_, verdict)| matches!(verdict, Verdict::Finding(_)));
        assert_eq!(finding, None, "{target:?}");
        assert!(verdicts.contains(&Verdict::Accepted) && verdicts.contains(&Verdict::Refused), "{target:?}");
    }
}

#[test]
fn a_shifted_piece_with_an_invalid_dtype_stays() {
    let file = cases::files().unwrap().into_iter().find(|file| file.path.ends_with("shifted-piece.graph")).unwrap();
    let case = file.cases.iter().find(|case| case.title == "a vector, and a sum that is fetched").unwrap();
    let mut graph = pb::GraphDef::decode(&case.parsed().unwrap().graph_def[..]).unwrap();
    let sum = graph.node.iter_mut().find(|node| node.op == "Add").unwrap();
    sum.attr.insert("T".into(), pb::AttrValue { value: Some(pb::attr_value::Value::I(1)) });
    assert_eq!(case.optimize(&graph.encode_to_vec()).unwrap(), graph.encode_to_vec());
}
