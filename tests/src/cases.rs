//! Reads and runs the files in `tests/cases`: `PASS/RULE.graph` for one rule, `pipeline/*.graph` for all passes.

use std::{
    error::Error,
    fs,
    path::{Path, PathBuf},
};

use grapline_ir::{CustomOps, Program};
use grapline_optimizer::{
    Config, GraphOptimizer, Interface, Model, Numerics, Pass, PassContext, PassError, Pipeline, Registry, Target,
};
use grapline_passes::{PASSES, registry};
use grapline_pipeline::{PassRole, RulePass};
use grapline_rewrite::Rule;

use crate::graph_text::{self, Parsed};

pub type Result<T> = std::result::Result<T, Box<dyn Error>>;

pub struct CaseFile {
    pub path: PathBuf,
    /// The text before the first case.
    pub preamble: String,
    pub cases: Vec<Case>,
}

pub struct Case {
    pub title: String,
    /// The lines between the title and the expectation.
    pub input: String,
    /// From the line that starts with `--` on.
    pub expected: String,
    /// `None` for a case of the whole pipeline.
    pub rule: Option<(&'static RulePass, &'static Rule)>,
}

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("cases")
}

/// Sorted by path.
pub fn files() -> Result<Vec<CaseFile>> {
    let mut paths = Vec::new();
    for pass in fs::read_dir(folder())? {
        for file in fs::read_dir(pass?.path())? {
            paths.push(file?.path());
        }
    }
    paths.sort();
    paths.into_iter().map(CaseFile::read).collect()
}

impl CaseFile {
    fn read(path: PathBuf) -> Result<Self> {
        let rules = PASSES.iter().flat_map(|pass| pass.rules.iter().map(move |rule| (pass, rule)));
        let rule = rules.into_iter().find(|(pass, rule)| path.ends_with(format!("{}/{}.graph", pass.name, rule.name)));
        if rule.is_none() && !path.parent().is_some_and(|folder| folder.ends_with("pipeline")) {
            return Err(format!("{} is not named after a rule", path.display()).into());
        }
        let text = format!("\n{}", fs::read_to_string(&path)?);
        let mut sections = text.split("\n== ");
        let preamble = sections.next().unwrap_or_default().trim().to_owned();
        let case = |section: &str| {
            let (title, rest) = section.split_once('\n').unwrap_or((section, ""));
            let (input, expected) = rest.split_at(rest.find("\n--").unwrap_or(rest.len()));
            Case { title: title.into(), input: input.trim().into(), expected: expected.trim().into(), rule }
        };
        Ok(Self { path, preamble, cases: sections.map(case).collect() })
    }

    pub fn text(&self) -> String {
        let cases = self.cases.iter().map(|case| format!("== {}\n{}\n{}", case.title, case.input, case.expected));
        let parts: Vec<_> = [self.preamble.clone()].into_iter().filter(|text| !text.is_empty()).chain(cases).collect();
        parts.join("\n\n") + "\n"
    }
}

impl Case {
    /// The values of the lines `keyword ...`.
    pub fn directives(&self, keyword: &'static str) -> impl Iterator<Item = &str> {
        self.input.lines().filter_map(move |line| line.strip_prefix(keyword)?.strip_prefix(' '))
    }

    pub fn parsed(&self) -> Result<Parsed> {
        let is_directive = |line: &str| {
            ["numerics ", "device ", "set ", "unchecked ", "export ", "retain ", "consumer ", "open ", "with "]
                .iter()
                .any(|word| line.starts_with(word))
        };
        Ok(graph_text::parse(&self.input.lines().filter(|line| !is_directive(line)).collect::<Vec<_>>().join("\n"))?)
    }

    /// The level that the case sets, or else the lowest at which its rule runs.
    pub fn numerics(&self) -> Numerics {
        match self.directives("numerics").next() {
            Some("exact") => Numerics::Exact,
            Some("fast") => Numerics::Fast,
            Some(_) => Numerics::Safe,
            None => self.rule.map_or(Numerics::Safe, |(_, rule)| rule.numerics),
        }
    }

    /// The binary `GraphDef` that the case's rule, or the whole pipeline, makes of `graph_def`.
    pub fn optimize(&self, graph_def: &[u8]) -> Result<Vec<u8>> {
        let mut model = self.load(graph_def)?;
        Pipeline::new(&registry(), &self.config()?)?.run(&mut model)?;
        Ok(model.program().encode().into_bytes().into())
    }

    /// What the case should say from `--` on. It also checks that the result is valid, and that a second run leaves it
    /// unchanged.
    pub fn outcome(&self) -> Result<String> {
        let before = self.parsed()?.graph_def;
        let after = self.optimize(&before)?;
        let [old, new] = [self.load(&before)?, self.load(&after)?];
        if self.directives("unchecked").next().is_none()
            && let Some(fault) = old.program().graphs().chain(new.program().graphs()).flat_map(|it| it.faults()).next()
        {
            return Err(fault.to_string().into());
        }
        if self.optimize(&after)? != after {
            return Err("a second run changes the result".into());
        }
        let [old_text, new_text] = [&old, &new].map(|model| graph_text::print(model.program()));
        let asked_node = self.expected.strip_prefix("-- declines at ").and_then(|rest| rest.split(':').next());
        Ok(match asked_node {
            _ if old_text != new_text => format!("-- becomes\n{}", new_text.trim_end()),
            Some(node) => format!("-- declines at {node}: {}", self.reason_to_decline(old, node)?),
            None => "-- stays".to_owned(),
        })
    }

    fn load(&self, graph_def: &[u8]) -> Result<Model> {
        let Parsed { fetches, feeds, keeps, .. } = self.parsed()?;
        let mut program = Program::decode(&graph_def.to_vec().into(), &CustomOps::default())?;
        for name in self.directives("export") {
            program.export(name).ok_or("no function has the exported name")?;
        }
        if self.directives("retain").any(|what| what == "gradients") {
            program.keep_gradients();
        }
        let mut model = Model::new(program);
        model.preserve(&Interface::default().fetch(fetches).feed(feeds).keep(keeps))?;
        Ok(model)
    }

    fn config(&self) -> Result<Config> {
        let (mut config, registry) = (Config::default(), registry());
        config.set_numerics(self.numerics());
        // Most cases are about sizes that are known, and declare them on a placeholder.
        if self.directives("open").all(|what| what != "batch") {
            config.fix_batch();
        }
        config.assumes_plugin = self.directives("with").any(|what| what == "plugin");
        self.directives("device").try_for_each(|device| config.set_device(device))?;
        for target in self.directives("consumer") {
            let (base, without) = target.split_once(" without ").unwrap_or((target, ""));
            let without = without.replace(' ', ", ");
            config.set_target(Target::parse(&format!("{{version: 1, extends: {base}, without: [{without}]}}"))?);
        }
        for assignment in self.directives("set") {
            config.set(assignment, &registry)?;
        }
        if let Some((pass, rule)) = self.rule {
            config.set_passes(&[pass.name], &registry)?;
            for other in registry
                .passes()
                .iter()
                .filter(|other| other.has_role(PassRole::LowersForTarget) && other.name() != pass.name)
            {
                config.skip(other.name(), &registry)?;
            }
            for other in pass.rules.iter().filter(|other| other.name != rule.name) {
                config.skip(other.name, &registry)?;
            }
        }
        Ok(config)
    }

    fn reason_to_decline(&self, mut model: Model, node: &str) -> Result<String> {
        let (pass, rule) = self.rule.ok_or("only the case of one rule can ask for a reason")?;
        let (mut registry, mut config, node) = (Registry::new(), self.config()?, node.to_owned());
        config.explain(&node);
        registry.register(Pass::new(pass.name, "", move || AskWhy { rule, node: node.clone() }));
        let report = Pipeline::new(&registry, &config)?.run(&mut model)?;
        Ok(report.warnings.into_iter().next().ok_or("the rule does not decline there")?)
    }
}

/// Tries one rule at one node, and reports its reason to decline as a warning.
struct AskWhy {
    rule: &'static Rule,
    node: String,
}

impl GraphOptimizer for AskWhy {
    fn optimize(&mut self, model: &mut Model, context: &mut PassContext) -> std::result::Result<(), PassError> {
        let mut misses = Vec::new();
        model.editor().edit_graphs(context, |graph| {
            misses.extend(graph.find(&self.node).and_then(|id| graph.try_rule(self.rule, id).err()));
            Ok(())
        })?;
        // The top graph comes last, and its node is the one meant.
        misses.last().into_iter().for_each(|miss| context.warn(miss.0));
        Ok(())
    }
}
