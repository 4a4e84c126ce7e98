//! The result of a benchmark, for `bench` and `optimize --bench`.

use grapline_optimizer::Benchmark;
use grapline_support::human;

use super::terminal::{
    Align::{Left, Right},
    escape, table,
};

/// How many ops are listed, the costliest first.
const SHOWN: usize = 10;

pub fn summary(benchmark: &Benchmark) -> String {
    let row = |label: &str, cells: Vec<String>| {
        let mut cells = cells.into_iter();
        [label.to_owned(), cells.next().unwrap_or_default(), cells.next().unwrap_or_default(), cells.collect()]
    };
    let heading = |label, names: &[&str]| row(label, names.iter().map(|&name| name.to_owned()).collect());
    let (count, sides) = (benchmark.measurements().count(), ["before", "after", "gain"]);
    let mut rows = Vec::from_iter((count == 2).then(|| heading("", &sides)));
    rows.extend(benchmark.figures().map(|it| row(it.label, it.texts.into_iter().chain(it.speedup).collect())));
    rows.extend([Default::default(), heading("time by op", if count == 2 { &sides[..2] } else { &[] })]);
    let time = |&seconds: &f64| if seconds > 0.0 { human::seconds(seconds) } else { String::new() };
    let ops = benchmark.ops().into_iter().take(SHOWN);
    rows.extend(ops.map(|(op, seconds)| row(&format!("  {op}"), seconds[..count].iter().map(time).collect())));

    let mut text = format!("{}\n{}", escape(&benchmark.sentence()), table([Left, Right, Right, Right], rows));
    let names = if count == 2 { ["the first model", "the second model"] } else { ["the model"; 2] };
    for (name, _) in names.into_iter().zip(benchmark.measurements()).filter(|(_, it)| it.skips_grappler) {
        text +=
            &format!("note: {name} ran without Grappler, as its saved_model_config.pb tells TensorFlow Serving to\n");
    }
    text + &benchmark.notes.iter().map(|note| format!("note: {}\n", escape(note))).collect::<String>()
}
