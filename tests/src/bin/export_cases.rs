//! Writes every case, before and after its rewrite, into a folder, for TensorFlow to compare the two.
//!
//! A `NUMBER-before.pb` that already exists replaces the case's own graph.

use std::{env, fs, path::PathBuf};

use grapline_tests::cases::{self, Result};
use serde_json::json;

fn main() -> Result<()> {
    let folder = PathBuf::from(env::args_os().nth(1).ok_or("usage: export_cases FOLDER")?);
    let files = cases::files()?;
    let all = files.iter().flat_map(|file| file.cases.iter().map(move |case| (file, case)));
    let mut index = Vec::new();
    for (number, (file, case)) in all.filter(|(_, case)| case.directives("unchecked").next().is_none()).enumerate() {
        let parsed = case.parsed()?;
        let write = |name: &str, graph_def: &[u8]| -> Result<PathBuf> {
            let path = folder.join(format!("{number}-{name}.pb"));
            fs::write(&path, graph_def)?;
            Ok(path)
        };
        let before = fs::read(folder.join(format!("{number}-before.pb"))).unwrap_or_else(|_| parsed.graph_def.to_vec());
        let runs = parsed.runs.iter().enumerate().map(|(run, feeds)| write(&format!("run{run}"), feeds));
        index.push(json!({
            "name": format!("{}: {}", file.path.strip_prefix(cases::folder())?.display(), case.title),
            "before": write("before", &before)?,
            "after": write("after", &case.optimize(&before)?)?,
            "runs": runs.collect::<Result<Vec<_>>>()?,
            "numerics": case.numerics().to_string(),
            "fetches": parsed.fetches,
            "feeds": parsed.feeds,
            "keeps": parsed.keeps,
        }));
    }
    println!("{}", json!(index));
    Ok(())
}
