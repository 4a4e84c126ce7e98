//! `grapline inspect`.

use std::path::PathBuf;

use grapline_optimizer::{
    Format,
    inspection::{FunctionInfo, Input, Inspection, Output, Parameters, Role},
};

use crate::{
    failure::Failure,
    files::{OpDefs, read_model},
    terminal::{
        self,
        Align::{self, Left, Right},
        BOLD, human_bytes, human_count, table,
    },
};

/// Show a model's inputs, likely outputs, ops, parameters, devices and functions
#[derive(clap::Args)]
#[command(after_help = "Examples:
  grapline inspect model.pb
  grapline inspect model.pb --json | jq -r '.outputs[0].name'")]
pub struct Args {
    /// A GraphDef, binary or text; - reads standard input
    model: PathBuf,
    /// Print JSON, in which no list is cut short
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    op_defs: OpDefs,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let inspection = read_model(&args.model, &args.op_defs)?.inspect();
    terminal::to_stdout(&if args.json { terminal::json(&inspection) } else { report(&inspection) })?;
    inspection.warnings.iter().for_each(|warning| terminal::warning(warning));
    Ok(())
}

fn report(model: &Inspection) -> String {
    const SHOWN: usize = 20;
    let ops = model.ops.iter().map(|op| [op.op.clone(), human_count(op.nodes)]);
    let parameters = [("constants", model.constants), ("variables", model.variables)];
    let devices = model.devices.iter();
    let devices = devices.map(|each| [each.device.as_deref().unwrap_or("(none)").to_owned(), human_count(each.nodes)]);
    [
        headline(model),
        section("Inputs", [Left; 4], model.inputs.iter().map(input_row), 5 * SHOWN),
        section("Likely outputs", [Left; 4], model.outputs.iter().map(output_row), SHOWN),
        section("Ops", [Left, Right], ops, usize::MAX),
        section("Parameters", [Left, Right, Right, Right], parameters.into_iter().map(parameter_row), SHOWN),
        section("Devices", [Left, Right], devices, SHOWN),
        section("Functions", [Left, Right, Right, Left], model.functions.iter().map(function_row), SHOWN),
    ]
    .concat()
}

fn headline(model: &Inspection) -> String {
    let format = if model.format == Some(Format::Text) { "Text" } else { "Binary" };
    let (size, nodes, versions) = (human_bytes(model.file_bytes), counted(model.nodes, "node"), &model.versions);
    let mut line = format!("{format} GraphDef, {size}, {nodes}, producer version {}", versions.producer);
    if versions.min_consumer != 0 {
        line += &format!(", min consumer {}", versions.min_consumer);
    }
    if !versions.bad_consumers.is_empty() {
        line += &format!(", bad consumers {:?}", versions.bad_consumers);
    }
    line + "\n"
}

fn section<const N: usize>(
    title: &str,
    columns: [Align; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
    shown: usize,
) -> String {
    let footer = match rows.len() {
        0 => "  none\n".to_owned(),
        count if count > shown => {
            format!("  and {} more; --json lists them all\n", human_count((count - shown) as u64))
        }
        _ => String::new(),
    };
    format!("\n{BOLD}{title}{BOLD:#}\n{}{footer}", table(columns, rows.take(shown)))
}

fn input_row(input: &Input) -> [String; 4] {
    let size = |size: &Option<u64>| size.map_or("?".to_owned(), |size| size.to_string());
    let shape = match &input.shape {
        Some(sizes) => format!("[{}]", Vec::from_iter(sizes.iter().map(size)).join(", ")),
        None => "any shape".to_owned(),
    };
    let note = if input.has_default { "has a default" } else { "" };
    [input.name.clone(), input.dtype.unwrap_or("?").to_owned(), shape, note.to_owned()]
}

fn output_row(output: &Output) -> [String; 4] {
    let dtypes = match output.dtypes.as_deref() {
        None => "?".to_owned(),
        Some(dtypes) if dtypes.len() > 3 => counted(dtypes.len() as u64, "output"),
        Some(dtypes) => Vec::from_iter(dtypes.iter().map(|dtype| dtype.unwrap_or("?"))).join(", "),
    };
    let role = if output.role == Role::Result { String::new() } else { format!("({:?})", output.role).to_lowercase() };
    [output.name.clone(), output.op.clone(), dtypes, role]
}

fn parameter_row((kind, total): (&str, Parameters)) -> [String; 4] {
    [kind.to_owned(), counted(total.tensors, "tensor"), counted(total.elements, "element"), human_bytes(total.bytes)]
}

fn function_row(function: &FunctionInfo) -> [String; 4] {
    let ends = format!("{} in, {} out", function.arguments, function.results);
    let note = if function.opaque { "(opaque)" } else { "" };
    [function.name.clone(), ends, counted(function.nodes, "node"), note.to_owned()]
}

fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", human_count(count), if count == 1 { "" } else { "s" })
}
