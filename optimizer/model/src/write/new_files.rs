//! The files of a SavedModel that are made rather than copied, apart from its graphs.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use bytes::Bytes;
use grapline_proto::{Rope, wire};

use crate::{
    Model,
    saved::folder::{CONFIG, VARIABLES},
};

/// The field of a `SavedModelConfig`, and the field of that.
const SESSION_OVERRIDES: u32 = 1;
const DISABLE_META_OPTIMIZER: u32 = 3;

/// Each with its path in the folder.
pub(super) fn new_files(model: &Model) -> io::Result<Vec<(PathBuf, Rope)>> {
    let (source, mut files) = (&model.source, Vec::new());
    if !source.new_checkpoint.is_empty() {
        let path = |extension| Path::new(VARIABLES).join(VARIABLES).with_extension(extension);
        files.extend(source.new_checkpoint.encode().map(|(extension, bytes)| (path(extension), bytes)));
    }
    if source.is_without_grappler {
        let existing = source.folder.as_ref().map(|folder| folder.join(CONFIG)).filter(|path| path.is_file());
        let config = without_grappler(&existing.map(fs::read).transpose()?.unwrap_or_default());
        let damaged = || io::Error::other(format!("the input's {CONFIG} is not a SavedModelConfig; fix or delete it"));
        files.push((CONFIG.into(), Bytes::from(config.ok_or_else(damaged)?).into()));
    }
    Ok(files)
}

/// Sets `session_overrides.disable_meta_optimizer`, and keeps every other field.
fn without_grappler(config: &[u8]) -> Option<Vec<u8>> {
    let (mut overrides, mut rest) = (Vec::new(), Vec::new());
    prost::encoding::bool::encode(DISABLE_META_OPTIMIZER, &true, &mut overrides);
    for field in wire::fields(config) {
        match field.ok()? {
            field if field.number == SESSION_OVERRIDES => {
                let inner: Vec<_> = wire::fields(field.bytes().ok()?).collect::<Result<_, _>>().ok()?;
                overrides.extend(inner.iter().filter(|it| it.number != DISABLE_META_OPTIMIZER).flat_map(|it| it.raw));
            }
            field => rest.extend(field.raw),
        }
    }
    let mut merged = Vec::new();
    wire::put_delimited(&mut merged, SESSION_OVERRIDES, &overrides);
    Some([merged, rest].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_config_keeps_its_other_fields() {
        assert_eq!(without_grappler(b"").unwrap(), b"\x0a\x02\x18\x01");
        let merged = without_grappler(b"\x18\x01\x0a\x04\x08\x01\x18\x00").unwrap();
        assert_eq!(merged, b"\x0a\x04\x18\x01\x08\x01\x18\x01");
        assert_eq!(without_grappler(&merged).unwrap(), merged);
        assert_eq!(without_grappler(b"session_overrides {"), None);
    }
}
