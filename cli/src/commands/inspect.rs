//! `grapline inspect`.

use std::{num::NonZero, path::PathBuf};

use grapline_inspect::inspection::{
    FunctionInfo, Input, Inspection, MetaGraphInfo, Output, Parameters, Role, SignatureTensor,
};
use grapline_optimizer::{Failure, Format};

use crate::{
    flags::files::{OpDefs, Selection},
    reading::with_inputs,
    ui::terminal::{
        self,
        Align::{self, Left, Right},
        BOLD, counted, human_bytes, human_count, table,
    },
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  grapline inspect model.pb
  grapline inspect model.pb --json | jq -r '.outputs[0].name'")]
pub struct Args {
    /// A SavedModel folder, a GraphDef or a MetaGraphDef, binary or text; - reads standard input
    model: PathBuf,
    /// Print JSON, with every list in full
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    op_defs: OpDefs,
    #[command(flatten)]
    selection: Selection,
}

pub fn inspect(args: &Args) -> Result<Inspection, Failure> {
    with_inputs(NonZero::new(1), false, |inputs| {
        let options = args.selection.narrow(args.op_defs.read_options()?);
        let inspection = Inspection::of(&inputs.read(&args.model, &options, None)?);
        inputs.watch.check_unchanged()?;
        Ok(inspection)
    })
}

pub fn run(args: Args) -> Result<(), Failure> {
    let inspection = inspect(&args)?;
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
        model.meta_graphs.iter().map(meta_graph).collect(),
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
    let format = match model.format {
        Some(Format::Text) => "Text GraphDef",
        Some(Format::Meta) => "Binary MetaGraphDef",
        Some(Format::MetaText) => "Text MetaGraphDef",
        Some(Format::SavedModel) => "Binary SavedModel",
        Some(Format::SavedModelText) => "Text SavedModel",
        _ => "Binary GraphDef",
    };
    let (size, nodes, versions) = (human_bytes(model.file_bytes), counted(model.nodes, "node"), &model.versions);
    let mut line = format!("{format}, {size}, {nodes}, producer version {}", versions.producer);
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

fn meta_graph(meta: &MetaGraphInfo) -> String {
    let mut rows = Vec::new();
    for signature in &meta.signatures {
        let sides = [("in", &signature.inputs), ("out", &signature.outputs)];
        let mut title = signature.key.clone();
        for (side, SignatureTensor { key, tensor, dtype, shape, .. }) in
            sides.into_iter().flat_map(|(side, tensors)| tensors.iter().map(move |tensor| (side, tensor)))
        {
            let (title, dtype) = (std::mem::take(&mut title), dtype.unwrap_or("?").to_owned());
            rows.push([title, side.to_owned(), key.clone(), dtype, shape_text(shape.as_deref()), tensor.clone()]);
        }
    }
    let title = match meta.tags.join(",") {
        tags if tags.is_empty() => "Signatures".to_owned(),
        tags => format!("Signatures for the tags {}", terminal::escape(&tags)),
    };
    section(&title, [Left; 6], rows.into_iter(), 100)
}

fn shape_text(shape: Option<&[Option<u64>]>) -> String {
    let size = |size: &Option<u64>| size.map_or("?".to_owned(), |size| size.to_string());
    match shape {
        Some(sizes) => format!("[{}]", Vec::from_iter(sizes.iter().map(size)).join(", ")),
        None => "any shape".to_owned(),
    }
}

fn input_row(input: &Input) -> [String; 4] {
    let shape = shape_text(input.shape.as_deref());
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
