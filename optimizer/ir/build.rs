//! Turns `ops.pbtxt` into the `Op` enum and tables that need no work at start-up.

use std::{env, error::Error, fmt::Write, fs, path::PathBuf};

use grapline_proto::{pb, text};
use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=ops.pbtxt");
    let source = fs::read_to_string("ops.pbtxt")?;
    let list = pb::OpList::decode(&*text::parse("OpList", source.as_bytes())?)?;
    assert!(list.op.is_sorted_by_key(|op| &op.name), "ops are looked up by binary search");

    let (mut variants, mut all) = (String::new(), String::new());
    let (mut names, mut name_ends) = (String::new(), vec![0]);
    let (mut definitions, mut definition_ends) = (Vec::new(), vec![0]);
    for op in &list.op {
        writeln!(variants, "{},", op.name)?;
        writeln!(all, "Op::{},", op.name)?;
        names.push_str(&op.name);
        name_ends.push(names.len());
        op.encode(&mut definitions)?;
        definition_ends.push(definitions.len());
    }
    let version = source.lines().next().and_then(|line| line.split("TensorFlow ").nth(1)?.split(". ").next());
    let version = version.ok_or("the first line does not give TensorFlow's version")?;
    let count = list.op.len();
    let code = format!(
        "/// An op of stock TensorFlow, or `Other`.
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(u16)]
        pub enum Op {{ {variants}
            /// A custom op, or a function called by its name.
            Other,
        }}
        const VERSION: &CStr = c{version:?};
        const COUNT: usize = {count};
        static ALL: [Op; COUNT] = [{all}];
        static NAMES: &str = {names:?};
        static NAME_ENDS: [u32; COUNT + 1] = {name_ends:?};
        static DEFINITION_ENDS: [u32; COUNT + 1] = {definition_ends:?};"
    );
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("ops.rs"), code)?;
    fs::write(out.join("ops.bin"), definitions)?;
    Ok(())
}
