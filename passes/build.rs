//! Compiles `rules/*.yaml`. Each rule becomes a constant of the module `compiled`.

use std::{env, error::Error, fmt::Write, fs, path::PathBuf};

use grapline_rule_syntax::{Rule, RuleFile};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=rules");
    let mut paths = fs::read_dir("rules")?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "yaml"));
    paths.sort();
    let mut code = String::new();
    for path in paths {
        match RuleFile::parse(&fs::read(&path)?) {
            Ok(file) => file.rules.iter().try_for_each(|rule| write_rule(&mut code, rule))?,
            Err(error) => println!("cargo::error={}: {error}", path.display()),
        }
    }
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("compiled.rs"), code)?)
}

fn write_rule(code: &mut String, rule: &Rule) -> Result<(), Box<dyn Error>> {
    let (Rule { name, summary, ops, .. }, numerics) = (rule, rule.numerics());
    let list = |ids: Vec<usize>| String::from_iter(ids.into_iter().map(|id| format!("Op::{},", ops[id])));
    let (constant, encoded) =
        (name.to_uppercase().replace('-', "_"), postcard::to_allocvec(rule).map_err(|it| it.to_string())?);
    let (roots, all) = (list(rule.roots()), list((0..ops.len()).collect()));
    Ok(writeln!(
        code,
        "pub(crate) const {constant}: Rule = {{
            const _: &[Op] = &[{all}];
            static PATTERNS: BuiltIn = BuiltIn::new(&{encoded:?});
            let action = Action::Pattern(Roots::Ops(&[{roots}]), &PATTERNS);
            Rule {{ name: {name:?}, summary: {summary:?}, numerics: Numerics::{numerics:?}, action }}
        }};"
    )?)
}
