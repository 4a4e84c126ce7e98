//! `assets.extra/saved_model_config.pb`, with which TensorFlow Serving sets up a model's session.

use std::{fs, path::Path};

use grapline_proto::wire;
use prost::Message;

use super::folder::CONFIG;

/// The field of a `SavedModelConfig`, and the field of that.
const SESSION_OVERRIDES: u32 = 1;
const DISABLE_META_OPTIMIZER: u32 = 3;

#[derive(Message)]
struct SavedModelConfig {
    #[prost(message, tag = "1")]
    session_overrides: Option<SessionOverrides>,
}

#[derive(Message)]
struct SessionOverrides {
    #[prost(bool, tag = "3")]
    disable_meta_optimizer: bool,
}

pub fn turns_grappler_off(folder: &Path) -> bool {
    let bytes = Some(folder.join(CONFIG)).filter(|path| path.is_file()).and_then(|path| fs::read(path).ok());
    let config = bytes.and_then(|bytes| SavedModelConfig::decode(&bytes[..]).ok());
    config.and_then(|config| config.session_overrides).is_some_and(|overrides| overrides.disable_meta_optimizer)
}

/// Whether the folder's config is the one that `--target serving` writes for a model without any.
pub(crate) fn only_turns_grappler_off(folder: &Path) -> bool {
    fs::read(folder.join(CONFIG)).ok() == without_grappler(b"")
}

/// Sets `session_overrides.disable_meta_optimizer`, and keeps every other field.
pub(crate) fn without_grappler(config: &[u8]) -> Option<Vec<u8>> {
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
