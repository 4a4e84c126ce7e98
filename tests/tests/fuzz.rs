//! The first inputs of each fuzz target, so that the fuzzer keeps working.

use clap::ValueEnum;
use grapline_tests::fuzz::{Fuzzer, Target, Verdict};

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
