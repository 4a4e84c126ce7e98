//! The fuzz targets. An input may be rejected, but once it is accepted, every later step must succeed.

use std::{fs, io, path::Path};

use grapline_inspect::{
    check::{Check, Policy},
    diff::{Diff, Values},
    inspection::Inspection,
};
use grapline_ir::{Constant, CustomOps, Program};
use grapline_optimizer::{
    Config, Destination, Format, FreezeOptions, Interface, Model, Numerics, Pipeline, PipelineError, ReadOptions, Stop,
};
use grapline_passes::registry;
use grapline_pipeline::plugin::reply;
use grapline_proto::{pb, text};
use prost::Message;

use super::{Input, Target, seeds::project};
use crate::cases::Result;

/// Whether the input was accepted.
pub fn run(target: Target, input: &Input, scratch: &Path) -> Result<bool> {
    let file = scratch.join("input");
    // Truncating it instead would make some file systems write it out.
    let _ = fs::remove_file(&file);
    fs::write(&file, &input.bytes)?;
    match target {
        Target::Graph | Target::Text => model(&file, input.bytes.len()),
        Target::Tensor => tensor(&input.bytes),
        Target::Checkpoint => checkpoint(&file, Path::new(input.origin())),
        Target::Config => config(&file),
        Target::Plugin => plugin(&input.seed.bytes, &input.bytes),
    }
}

fn model(file: &Path, size: usize) -> Result<bool> {
    let Ok(before) = Model::read(&file.into(), &ReadOptions::default()) else { return Ok(false) };
    let _ = (before.warnings(), Inspection::of(&before), Check::of(&before, None, &Policy::default()));
    let mut model = before.clone();
    if model.preserve(&Interface::default()).is_err() {
        return Ok(false);
    }
    let numerics = if size.is_multiple_of(4) { Numerics::Fast } else { Numerics::Safe };
    let Some(after) = optimized(model, numerics)? else { return Ok(false) };
    let _ = Diff::of_graphs([&before, &after], Values::Shown);
    // Damage in a field that we only pass on leaves a model without a text form.
    let _ = after.dry_run(&Destination::unnamed(Format::Text), &mut io::sink());
    Ok(true)
}

/// The model after the default passes, written and read back. `None` if they reject it as damaged.
fn optimized(mut model: Model, numerics: Numerics) -> Result<Option<Model>> {
    let mut config = Config::default();
    config.set_numerics(numerics);
    let report = match Pipeline::new(&registry(), &config)?.run(&mut model) {
        Err(PipelineError::Damaged { .. }) => return Ok(None),
        outcome => outcome?,
    };
    if report.stop != Stop::Settled {
        return Err("the passes do not settle".into());
    }
    Ok(Some(model.as_written(&Destination::unnamed(model.source_format().unwrap_or(Format::Binary)))?))
}

fn tensor(proto: &[u8]) -> Result<bool> {
    let Some(constant) = Constant::parse(proto.to_vec().into()) else { return Ok(false) };
    let _ = (constant.splat(), constant.head(3));
    if let Ok(tensor) = constant.to_tensor(1 << 20) {
        let _ = (tensor.to_ints(), tensor.to_floats());
        let (head, payload) = Constant::from(tensor).encode();
        if Constant::parse([&head[..], &payload].concat().into()).as_ref() != Some(&constant) {
            return Err("the tensor changes when it is encoded again".into());
        }
    }
    if let Ok(proto) = pb::TensorProto::decode(proto) {
        optimized(decoded(&consumers_of(proto))?, Numerics::Safe)?;
    }
    Ok(true)
}

/// A graph in which rules read the constant, as data and as sizes, axes and indices.
fn consumers_of(tensor: pb::TensorProto) -> Vec<u8> {
    use pb::attr_value::Value;
    let (dtype, value) = (Value::Type(tensor.dtype), Value::Tensor(tensor));
    let node = |op: &str, inputs: &str, attrs: &[(&str, &Value)]| pb::NodeDef {
        name: op.into(),
        op: op.into(),
        input: inputs.split_whitespace().map(Into::into).collect(),
        attr: attrs.iter().map(|&(name, value)| (name.into(), pb::AttrValue { value: Some(value.clone()) })).collect(),
        ..Default::default()
    };
    let float = Value::Type(pb::DataType::DtFloat.into());
    let node = vec![
        node("Const", "", &[("dtype", &dtype), ("value", &value)]),
        node("Placeholder", "", &[("dtype", &dtype)]),
        node("Cast", "Const", &[("SrcT", &dtype), ("DstT", &float)]),
        node("Neg", "Const", &[("T", &dtype)]),
        node("Mul", "Placeholder Const", &[("T", &dtype)]),
        node("Reshape", "Placeholder Const", &[("T", &dtype), ("Tshape", &dtype)]),
        node("Sum", "Const Const", &[("T", &dtype), ("Tidx", &dtype)]),
        node("Tile", "Const Const", &[("T", &dtype), ("Tmultiples", &dtype)]),
        node("Transpose", "Placeholder Const", &[("T", &dtype), ("Tperm", &dtype)]),
    ];
    pb::GraphDef { node, ..Default::default() }.encode_to_vec()
}

fn decoded(graph: &[u8]) -> Result<Model> {
    Ok(Model::new(Program::decode(&graph.to_vec().into(), &CustomOps::default())?))
}

/// Freezes the fixture that `original` belongs to, with `index` in its place.
fn checkpoint(index: &Path, original: &Path) -> Result<bool> {
    let prefix = index.with_file_name(original.file_stem().unwrap_or_default());
    fs::rename(index, prefix.with_extension("index"))?;
    for entry in fs::read_dir(original.with_file_name(""))?.flatten() {
        let copy = index.with_file_name(entry.file_name());
        if !copy.exists() {
            fs::copy(entry.path(), copy)?;
        }
    }
    let (model, interface) = match original.ends_with("variables.index") {
        true => ("module", Interface::default()),
        false => ("training/ckpt.meta", Interface::default().fetch(["y", "text"])),
    };
    let mut model = Model::read(&project().join("cli/tests/data").join(model).into(), &ReadOptions::default())?;
    let _ = Check::of(&model, Some(&prefix), &Policy::default());
    if model.freeze(&interface, &FreezeOptions::new(Format::Binary).checkpoint(prefix)).is_err() {
        return Ok(false);
    }
    model.as_written(&Destination::unnamed(Format::Binary))?;
    Ok(true)
}

fn config(file: &Path) -> Result<bool> {
    let registry = registry();
    let is_ours = Policy::read(&file.into()).is_ok() | grapline_optimizer::Target::load(file).is_ok();
    if let Some(line) = String::from_utf8_lossy(&fs::read(file)?).lines().next() {
        let _ = Config::default().set(&line.replacen(':', "=", 1), &registry);
    }
    let Ok(config) = Config::read(&file.into(), &registry) else { return Ok(is_ours) };
    if Config::parse(config.to_yaml().as_bytes(), &registry)?.to_yaml() != config.to_yaml() {
        return Err("the printed config reads back as another".into());
    }
    if let Ok(mut pipeline) = Pipeline::new(&registry, &config) {
        let outcome = pipeline.run(&mut decoded(&text::parse("GraphDef", b"node { name: 'y' op: 'NoOp' }")?)?);
        if let Err(error @ PipelineError::Pass { .. }) = outcome {
            return Err(error.into());
        }
    }
    Ok(true)
}

fn plugin(shown: &[u8], result: &[u8]) -> Result<bool> {
    let Ok(mut model) = decoded(shown) else { return Ok(false) };
    let is_adopted = model.preserve(&Interface::default()).is_ok() && reply::adopt(&mut model, result).is_ok();
    // The pipeline refuses a result with a fault that is new.
    if !is_adopted || model.program().graphs().any(|graph| !graph.faults().is_empty()) {
        return Ok(false);
    }
    // It is read again, so that what the plugin brought in counts as the input of the passes.
    Ok(optimized(model.as_written(&Destination::unnamed(Format::Binary))?, Numerics::Safe)?.is_some())
}
