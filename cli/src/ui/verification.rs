//! The result of a verification, for `verify` and `optimize --verify`.

use grapline_optimizer::{Outcome, Verification};

use super::terminal::{Align, counted, escape, table};

/// How many outputs are listed, worst first.
const SHOWN: usize = 12;

/// The error of each output, and the notes.
pub fn summary(verification: &Verification) -> String {
    let Verification { engine, runs, steered_runs, seed, inner_tensors, gradients, .. } = verification;
    let and = |count: u64, noun| if count > 0 { format!(" and {}", counted(count, noun)) } else { String::new() };
    let mut text = match verification.outcome {
        Outcome::Passed => format!(
            "Verified in {}{}, with {}{} compared too (engine: {}, seed: {seed}).\n",
            counted((*runs).into(), "run"),
            and((*steered_runs).into(), "steered run"),
            counted(*inner_tensors as u64, "inner tensor"),
            and(*gradients as u64, "gradient"),
            escape(engine)
        ),
        _ if verification.outputs.is_empty() => String::new(),
        _ => format!("Not verified (engine: {}, seed: {seed}).\n", escape(engine)),
    };
    let mut outputs = Vec::from_iter(&verification.outputs);
    outputs.sort_by(|a, b| a.passed.cmp(&b.passed).then(b.relative_error.total_cmp(&a.relative_error)));
    // A function may have the name of a signature.
    let mut seen = std::collections::BTreeSet::new();
    outputs.retain(|output| seen.insert((&output.signature, &output.name)));
    let number = |number: f64| if number == 0.0 { "0".to_owned() } else { format!("{number:.1e}") };
    let rows = outputs.iter().take(SHOWN).map(|output| {
        [
            output.signature.iter().fold(output.name.clone(), |name, key| format!("{key}: {name}")),
            output.dtype.clone(),
            number(output.absolute_error),
            number(output.relative_error),
            number(output.relative_tolerance),
            if output.passed { "" } else { "differs" }.to_owned(),
        ]
    });
    if !outputs.is_empty() {
        let heading = ["output", "dtype", "worst error", "relative", "allowed", ""].map(str::to_owned);
        let columns = [Align::Left, Align::Left, Align::Right, Align::Right, Align::Right, Align::Left];
        text += &table(columns, [heading].into_iter().chain(rows));
    }
    if outputs.len() > SHOWN {
        text += &format!("  and {} more\n", outputs.len() - SHOWN);
    }
    text.extend(verification.coverage.sentence().map(|sentence| format!("{}\n", escape(&sentence))));
    text + &verification.notes.iter().map(|note| format!("note: {}\n", escape(note))).collect::<String>()
}
