//! JUnit XML, which CI systems show as test results: a test case for each model.

use std::fmt::Write;

use crate::html;

pub struct Case<'a> {
    pub name: String,
    pub seconds: f64,
    /// A finding is a failure, and any other code but 0 an error.
    pub exit_code: u8,
    /// The first is the summary.
    pub problems: Vec<String>,
    pub warnings: &'a [String],
}

pub fn render(command: &str, cases: &[Case]) -> String {
    let count = |is_counted: fn(u8) -> bool| cases.iter().filter(|case| is_counted(case.exit_code)).count();
    let (failures, errors, seconds) =
        (count(|code| code == 1), count(|code| code > 1), cases.iter().fold(0.0, |sum, it| sum + it.seconds));
    let totals = format!(
        r#"name="grapline {command}" tests="{}" failures="{failures}" errors="{errors}" time="{seconds:.3}""#,
        cases.len()
    );
    let mut xml =
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  <testsuite {totals}>\n");
    let lines = |lines: &[String]| Vec::from_iter(lines.iter().map(|line| escape(line))).join("\n");
    for Case { name, seconds, exit_code, problems, warnings } in cases {
        _ = writeln!(
            xml,
            r#"    <testcase classname="grapline.{command}" name="{}" time="{seconds:.3}">"#,
            escape(name)
        );
        if *exit_code != 0 {
            let (tag, message) =
                (if *exit_code == 1 { "failure" } else { "error" }, lines(&problems[..problems.len().min(1)]));
            _ = writeln!(
                xml,
                r#"      <{tag} message="{message}" type="exit code {exit_code}">{}</{tag}>"#,
                lines(problems)
            );
        }
        if !warnings.is_empty() {
            _ = writeln!(xml, "      <system-err>{}</system-err>", lines(warnings));
        }
        xml += "    </testcase>\n";
    }
    xml + "  </testsuite>\n</testsuites>\n"
}

/// XML forbids two characters that HTML allows.
fn escape(text: &str) -> String {
    html::escape(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
