//! `DecodeWav`, for 16-bit PCM.

use grapline_ir::Tensor;

use crate::{
    Call, EvalError,
    call::size,
    error::{Result, require},
};

const NO_WAV: &str = "the input is not a WAV file of 16-bit PCM";

/// The format chunk and the data chunk.
fn chunks(file: &[u8]) -> Option<(&[u8], &[u8])> {
    let (mut rest, mut format) = (file.strip_prefix(b"RIFF")?.get(4..)?.strip_prefix(b"WAVE")?, None);
    loop {
        let (name, after) = rest.split_first_chunk::<4>()?;
        let (length, after) = after.split_first_chunk()?;
        let body;
        (body, rest) = after.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        match name {
            b"fmt " => format = body.get(..16),
            b"data" => return Some((format?, body)),
            _ => {}
        }
    }
}

pub(crate) fn decode(call: &Call) -> Result<Vec<Tensor>> {
    let (format, data) = chunks(call.string(0)?).ok_or(EvalError::Invalid(NO_WAV))?;
    let [coding, channels, .., bits]: [u16; 8] = bytemuck::pod_read_unaligned(format);
    require(coding == 1 && bits == 16 && channels > 0, NO_WAV)?;
    let (channels, samples) = (usize::from(channels), data.as_chunks().0);
    let wanted = |attr, own| call.int(attr).and_then(|count| if count == -1 { Ok(own) } else { size(count) });
    let shape = [wanted("desired_samples", samples.len() / channels)?, wanted("desired_channels", channels)?];
    let mut out = call.zeroed::<f32>(&shape)?;
    for (frame, out) in samples.chunks_exact(channels).zip(out.chunks_mut(shape[1].max(1))) {
        for (channel, value) in out.iter_mut().enumerate() {
            *value = f32::from(i16::from_le_bytes(frame[channel.min(channels - 1)])) / 32768.0;
        }
    }
    Ok(vec![Tensor::new(&shape, out), Tensor::scalar(bytemuck::pod_read_unaligned::<i32>(&format[4..8]))])
}
