//! Base64, in the URL-safe alphabet.

use ::base64::{
    Engine,
    alphabet::URL_SAFE,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use grapline_ir::Tensor;

use super::edit::each;
use crate::{Call, EvalError, error::Result};

pub(crate) fn encode(call: &Call) -> Result<Tensor> {
    let engine = GeneralPurpose::new(&URL_SAFE, GeneralPurposeConfig::new().with_encode_padding(call.flag("pad")?));
    each(call, |string| Ok(engine.encode(string).into()))
}

pub(crate) fn decode(call: &Call) -> Result<Tensor> {
    let config = GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent);
    let engine = GeneralPurpose::new(&URL_SAFE, config.with_decode_allow_trailing_bits(true));
    each(call, |string| Ok(engine.decode(string).map_err(|_| EvalError::Invalid("a string is not base64"))?.into()))
}
