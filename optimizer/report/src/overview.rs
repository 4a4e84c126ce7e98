//! The reports of `grapline build` and `grapline check`, whose JSON `docs/build.md` and `docs/diff-and-check.md`
//! describe. Fields may be added; any other change needs a new `schema_version`.

use grapline_inspect::check::{Finding, Size};
use grapline_support::human::{self, counted};
use serde::Serialize;

use crate::{
    Content,
    document::Outcome,
    html,
    junit::{self, Case},
    markdown,
    tables::{Cell, Measure, Table, list, table, text},
};

#[derive(Serialize)]
struct Head {
    schema_version: u32,
    grapline_version: &'static str,
    outcome: Outcome,
    exit_code: u8,
    error: Option<String>,
    seconds: f64,
}

impl Head {
    /// `failure` is an exit code and a message.
    fn new(failure: Option<(u8, String)>, seconds: f64) -> Self {
        let (exit_code, error) = failure.map_or((0, None), |(code, error)| (code, Some(error)));
        Self {
            schema_version: 1,
            grapline_version: env!("CARGO_PKG_VERSION"),
            outcome: Outcome::of(exit_code),
            exit_code,
            error,
            seconds,
        }
    }

    fn word(&self) -> &'static str {
        if self.exit_code == 0 { "Done" } else { "Failed" }
    }

    /// `title` is Markdown.
    fn markdown(&self, title: &str, sentence: &str, tables: &[Table], room: usize) -> String {
        let error = self.error.iter().map(|error| format!("> {}\n\n", markdown::code(error, 1500)));
        markdown::render_tables(
            format!("### {title}\n\n**{}.** {sentence}\n\n{}", self.word(), error.collect::<String>()),
            tables,
            room,
        )
    }

    fn html(&self, title: &str, sentence: &str, tables: &[Table]) -> String {
        let error = self.error.as_ref().map(|error| format!(" The cause: {error}.")).unwrap_or_default();
        html::render_tables(title, (self.word(), &format!("{sentence}{error}")), tables)
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct ReportedFinding {
    pub topic: String,
    pub message: String,
}

impl From<&Finding> for ReportedFinding {
    fn from(finding: &Finding) -> Self {
        Self { topic: finding.topic.title().to_lowercase().replace('-', "_"), message: finding.message.clone() }
    }
}

#[derive(Serialize)]
pub struct CheckReport {
    #[serde(flatten)]
    head: Head,
    model: String,
    size: Option<Size>,
    baseline: Option<Size>,
    findings: Vec<ReportedFinding>,
    warnings: Vec<String>,
}

impl CheckReport {
    /// `sizes` are the model's and the baseline's.
    pub fn new(
        model: String,
        [size, baseline]: [Option<Size>; 2],
        check: &grapline_inspect::check::Check,
        failure: Option<(u8, String)>,
        seconds: f64,
    ) -> Self {
        let (findings, warnings) = (check.findings.iter().map(Into::into).collect(), check.warnings.clone());
        Self { head: Head::new(failure, seconds), model, size, baseline, findings, warnings }
    }

    fn sentence(&self) -> String {
        let size = self.size.map(|it| format!(" in {} and {}", counted(it.nodes, "op"), human::bytes(it.bytes)));
        match self.head.exit_code {
            2.. => "The model was not checked.".to_owned(),
            _ => format!("{}{}.", counted(self.findings.len() as u64, "finding"), size.unwrap_or_default()),
        }
    }

    fn tables(&self) -> Vec<Table> {
        let findings = self.findings.iter().map(|it| format!("{}: {}", it.topic, it.message));
        let sizes = self.baseline.zip(self.size).into_iter().flat_map(|both| measures(both.into()));
        let sizes = sizes.map(|it| it.row(Cell::Label(it.label.to_owned())));
        let tables = [
            list("Findings", findings),
            table("Size", &["", "Baseline", "Model", "Change"], sizes),
            list("Warnings", &self.warnings),
        ];
        tables.into_iter().filter(Table::has_rows).collect()
    }
}

impl Content for CheckReport {
    fn json(&self) -> String {
        human::json(self)
    }

    fn markdown(&self, room: usize) -> String {
        self.head.markdown(
            &format!("grapline check {}", markdown::code(&self.model, 200)),
            &self.sentence(),
            &self.tables(),
            room,
        )
    }

    fn html(&self) -> String {
        self.head.html(&format!("grapline check {}", self.model), &self.sentence(), &self.tables())
    }

    fn junit(&self) -> String {
        let (Head { seconds, exit_code, .. }, problems) = (&self.head, problems(&self.head.error, &self.findings));
        junit::render(
            "check",
            &[Case {
                name: self.model.clone(),
                seconds: *seconds,
                exit_code: *exit_code,
                problems,
                warnings: &self.warnings,
            }],
        )
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Failed,
    Built,
    Unchanged,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Failed => "failed",
            Self::Built => "built",
            Self::Unchanged => "unchanged",
        }
    }
}

/// One model of a build.
#[derive(Debug, Clone, Default, Serialize)]
pub struct ModelReport {
    pub input: String,
    pub output: Option<String>,
    pub status: Status,
    pub exit_code: u8,
    pub error: Option<String>,
    pub seconds: f64,
    pub before: Option<Size>,
    pub after: Option<Size>,
    /// The output's, as the lock had it before this run.
    pub locked: Option<Size>,
    pub verified: bool,
    pub checked: bool,
    pub findings: Vec<ReportedFinding>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct BuildReport {
    #[serde(flatten)]
    head: Head,
    models: Vec<ModelReport>,
}

impl BuildReport {
    pub fn new(models: Vec<ModelReport>, failure: Option<(u8, String)>, seconds: f64) -> Self {
        Self { head: Head::new(failure, seconds), models }
    }

    pub fn sentence(&self) -> String {
        let count = |status: Status| self.models.iter().filter(|model| model.status == status).count();
        let [built, unchanged, failed] = [Status::Built, Status::Unchanged, Status::Failed].map(count);
        format!(
            "{}: {built} built, {unchanged} unchanged, {failed} failed.",
            counted(self.models.len() as u64, "model")
        )
    }

    /// What failed comes first, so that it survives a cut.
    fn tables(&self) -> Vec<Table> {
        let mut models = Vec::from_iter(&self.models);
        models.sort_by_key(|model| model.status);
        let about = |lines: &dyn Fn(&ModelReport) -> Vec<String>| {
            const MAX_LINES: usize = 6;
            let of_model = |model: &&ModelReport| {
                let mut lines = lines(model);
                let rest = lines.split_off(MAX_LINES.min(lines.len()));
                lines.extend((!rest.is_empty()).then(|| format!("and {} more", rest.len())));
                Vec::from_iter(lines.into_iter().map(|line| format!("{}: {line}", model.input)))
            };
            Vec::from_iter(models.iter().flat_map(of_model))
        };
        let head =
            &["Model", "Result", "Input's ops", "Ops", "Against the lock", "Input's size", "Size", "Against the lock"];
        let tables = [
            list("Failures", about(&|model| problems(&model.error, &model.findings))),
            table("Models", head, models.iter().map(|model| model.row())),
            list("Warnings", about(&|model| model.warnings.clone())),
        ];
        tables.into_iter().filter(Table::has_rows).collect()
    }
}

impl ModelReport {
    pub fn edit_messages(&mut self, edit: impl Fn(&str) -> String) {
        let findings = self.findings.iter_mut().map(|finding| &mut finding.message);
        self.error.iter_mut().chain(&mut self.warnings).chain(findings).for_each(|message| *message = edit(message));
    }

    pub fn result(&self) -> String {
        let passed = [("verified", self.verified), ("checked", self.checked)]
            .into_iter()
            .filter(|&(_, has)| has && self.exit_code == 0);
        Vec::from_iter([self.status.name()].into_iter().chain(passed.map(|(word, _)| word))).join(", ")
    }

    fn row(&self) -> Vec<Cell> {
        let mut cells = vec![text(&self.input), Cell::Label(self.result())];
        for at in 0..2 {
            let shown = |size: Option<Size>| {
                size.map(|it| measures([it; 2])).map(|it| (it[at].show)(it[at].values[0])).unwrap_or_default()
            };
            let against = match (self.locked, self.after) {
                (Some(locked), Some(after)) => match measures([locked, after])[at].change() {
                    change if change.is_empty() => "same".to_owned(),
                    change => format!("{change} from {}", shown(self.locked)),
                },
                (None, Some(_)) => "new".to_owned(),
                (_, None) => String::new(),
            };
            cells.extend([shown(self.before), shown(self.after), against].map(Cell::Number));
        }
        cells
    }
}

impl Content for BuildReport {
    fn json(&self) -> String {
        human::json(self)
    }

    fn markdown(&self, room: usize) -> String {
        self.head.markdown("grapline build", &self.sentence(), &self.tables(), room)
    }

    fn html(&self) -> String {
        self.head.html("grapline build", &self.sentence(), &self.tables())
    }

    fn junit(&self) -> String {
        let mut cases = Vec::from_iter(self.models.iter().map(|it| Case {
            name: it.input.clone(),
            seconds: it.seconds,
            exit_code: it.exit_code,
            problems: problems(&it.error, &it.findings),
            warnings: &it.warnings,
        }));
        // The run can fail although no model has, as with a bad grapline.yaml.
        if let Head { exit_code: exit_code @ 1.., error, .. } = &self.head
            && cases.iter().all(|case| case.exit_code == 0)
        {
            cases.push(Case {
                name: "build".to_owned(),
                seconds: 0.0,
                exit_code: *exit_code,
                problems: problems(error, &[]),
                warnings: &[],
            });
        }
        junit::render("build", &cases)
    }
}

fn measures(sizes: [Size; 2]) -> [Measure<'static>; 2] {
    [
        Measure { label: "Ops", values: sizes.map(|size| size.nodes), show: human::count },
        Measure { label: "Size", values: sizes.map(|size| size.bytes), show: human::bytes },
    ]
}

fn problems(error: &Option<String>, findings: &[ReportedFinding]) -> Vec<String> {
    error.iter().cloned().chain(findings.iter().map(|finding| finding.message.clone())).collect()
}
