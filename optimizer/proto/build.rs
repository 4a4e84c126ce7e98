//! Compiles the schema, with no need for `protoc`: into prost types, descriptors, and tables for the text format.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;
use protox::prost_reflect::{DescriptorPool, FieldDescriptor, Kind, MessageDescriptor};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=tensorflow.proto");
    let mut files = protox::compile(["tensorflow.proto"], ["."])?;
    for file in &mut files.file {
        file.source_code_info = None;
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), files.encode_to_vec())?;
    fs::write(out.join("tables.rs"), tables(&DescriptorPool::from_file_descriptor_set(files.clone())?))?;
    prost_build::Config::new().btree_map(["."]).bytes(["."]).compile_fds(files)?;
    Ok(())
}

/// The statics of `text/schema.rs`.
fn tables(pool: &DescriptorPool) -> String {
    let messages = pool.all_messages().map(|message| {
        let mut fields: Vec<_> = message.fields().collect();
        fields.sort_by_key(FieldDescriptor::number);
        let fields: String = fields.iter().map(|each| field(&message, each)).collect();
        format!(
            "Message {{ path: {:?}, fields: &[{fields}] }},\n",
            message.full_name().trim_start_matches("tensorflow.")
        )
    });
    let enums = pool.all_enums().map(|values| {
        let pairs: Vec<_> = values.values().map(|value| (value.name().to_owned(), value.number())).collect();
        format!("Enum {{ name: {:?}, values: &{pairs:?} }},\n", values.name())
    });
    let (messages, enums): (String, String) = (messages.collect(), enums.collect());
    format!("pub(super) static MESSAGES: &[Message] = &[{messages}];\nstatic ENUMS: &[Enum] = &[{enums}];\n")
}

fn field(message: &MessageDescriptor, field: &FieldDescriptor) -> String {
    let (name, number, kind, is_map) = (field.name(), field.number(), kind(field), field.is_map());
    let is_repeated = field.is_list() || is_map;
    let omits_default = !(field.supports_presence() || field.is_list() || message.is_map_entry());
    let slot = field.containing_oneof().and_then(|oneof| oneof.fields().next()).map_or(number, |first| first.number());
    format!(
        "Field {{ name: {name:?}, number: {number}, kind: FieldKind::{kind}, is_repeated: {is_repeated}, \
         is_map: {is_map}, omits_default: {omits_default}, slot: {slot} }},\n"
    )
}

fn kind(field: &FieldDescriptor) -> String {
    const LISTED: &str = "the pool lists all its types";
    let pool = field.parent_pool();
    let (bits, is_signed, coding) = match field.kind() {
        Kind::Message(own) => {
            return format!("Message({})", pool.all_messages().position(|it| it == own).expect(LISTED));
        }
        Kind::Enum(own) => {
            return format!(
                "Number(Number::Enum(&ENUMS[{}]))",
                pool.all_enums().position(|it| it == own).expect(LISTED)
            );
        }
        Kind::String => return "String".into(),
        Kind::Bytes => return "Bytes".into(),
        Kind::Bool => return "Number(Number::Bool)".into(),
        Kind::Float => return "Number(Number::Float)".into(),
        Kind::Double => return "Number(Number::Double)".into(),
        Kind::Int32 => (32, true, "Varint"),
        Kind::Int64 => (64, true, "Varint"),
        Kind::Uint32 => (32, false, "Varint"),
        Kind::Uint64 => (64, false, "Varint"),
        Kind::Sint32 => (32, true, "ZigZag"),
        Kind::Sint64 => (64, true, "ZigZag"),
        Kind::Fixed32 => (32, false, "Fixed"),
        Kind::Fixed64 => (64, false, "Fixed"),
        Kind::Sfixed32 => (32, true, "Fixed"),
        Kind::Sfixed64 => (64, true, "Fixed"),
    };
    format!("Number(Number::Integer {{ bits: {bits}, is_signed: {is_signed}, coding: Coding::{coding} }})")
}
