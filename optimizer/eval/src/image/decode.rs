//! Decoding PNG and JPEG files. As in TensorFlow, each op takes either format.

use std::io::Cursor;

use grapline_ir::{DType, Tensor};
use png::{BitDepth, ColorType, Transformations};
use zune_jpeg::{
    JpegDecoder,
    zune_core::{bytestream::ZCursor, colorspace::ColorSpace, options::DecoderOptions},
};

use crate::{
    Call, EvalError,
    buffer::checked_count,
    call::BAD_ATTR,
    error::{Result, require},
};

const MALFORMED: EvalError = EvalError::Invalid("an image is malformed");

struct Image {
    shape: [usize; 3],
    /// 16 bits each, whatever the file's depth.
    samples: Vec<u16>,
}

fn reserve(call: &Call, height: usize, width: usize) -> Result<()> {
    call.reserve(checked_count(&[height, width])?, 32)?;
    call.charge(height * width, 64)
}

fn widened(sample: u8) -> u16 {
    u16::from_be_bytes([sample; 2])
}

/// If `wanted` is 0, the file decides the number of channels.
fn png(call: &Call, file: &[u8], wanted: usize) -> Result<Image> {
    let mut decoder = png::Decoder::new(Cursor::new(file));
    decoder.set_transformations(Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(|_| MALFORMED)?;
    let (height, width, stored) =
        (reader.info().height as usize, reader.info().width as usize, reader.info().color_type);
    reserve(call, height, width)?;
    let mut bytes = vec![0; reader.output_buffer_size().ok_or(EvalError::TooLarge)?];
    let frame = reader.next_frame(&mut bytes).map_err(|_| MALFORMED)?;
    require(frame.buffer_size() == bytes.len(), "the first frame does not fill the image")?;
    let (given, is_deep) = (frame.color_type.samples(), frame.bit_depth == BitDepth::Sixteen);
    let channels = if wanted > 0 {
        wanted
    } else if stored == ColorType::Indexed {
        given
    } else {
        stored.samples()
    };
    let all: Vec<_> = match is_deep {
        true => bytes.as_chunks().0.iter().copied().map(u16::from_be_bytes).collect(),
        false => bytes.into_iter().map(widened).collect(),
    };
    let mut samples = Vec::new();
    for pixel in all.chunks(given) {
        let color = if given < 3 { [pixel[0]; 3] } else { [pixel[0], pixel[1], pixel[2]] };
        // These are libpng's weights. It rounds only 16-bit samples.
        let sum = color.iter().zip([9797, 19234, 3737]).map(|(&it, weight)| u32::from(it) * weight).sum::<u32>();
        let gray = if is_deep { ((sum + (1 << 14)) >> 15) as u16 } else { widened(((sum / 257) >> 15) as u8) };
        samples.extend(if channels < 3 { std::slice::from_ref(&gray) } else { &color[..] });
        let alpha = if given.is_multiple_of(2) { pixel[given - 1] } else { u16::MAX };
        samples.extend(channels.is_multiple_of(2).then_some(alpha));
    }
    Ok(Image { shape: [height, width, channels], samples })
}

fn jpeg(call: &Call, file: &[u8], wanted: usize) -> Result<Image> {
    require(wanted < 4, "a JPEG has no alpha channel")?;
    if call.operation.int("ratio").is_some_and(|ratio| ratio != 1) {
        return Err(EvalError::Unsupported("a ratio other than 1"));
    }
    let options = DecoderOptions::default().set_max_height(1 << 16).set_max_width(1 << 16).set_strict_mode(true);
    let mut header = JpegDecoder::new_with_options(ZCursor::new(file), options);
    let info = header.decode_headers().ok().and_then(|()| header.info()).ok_or(MALFORMED)?;
    let (height, width, is_gray) = (info.height.into(), info.width.into(), wanted == 1 || info.components == 1);
    reserve(call, height, width)?;
    let options = options.jpeg_set_out_colorspace(if is_gray { ColorSpace::Luma } else { ColorSpace::RGB });
    let bytes = JpegDecoder::new_with_options(ZCursor::new(file), options).decode().map_err(|_| MALFORMED)?;
    let copies = if is_gray && wanted == 3 { 3 } else { 1 };
    let samples = bytes.into_iter().flat_map(|sample| std::iter::repeat_n(widened(sample), copies)).collect();
    Ok(Image { shape: [height, width, if is_gray { copies } else { 3 }], samples })
}

pub(crate) fn decode(call: &Call) -> Result<Tensor> {
    let (file, channels) = (&call.string(0)?[..], call.int("channels")?);
    let channels = usize::try_from(channels).ok().filter(|it| matches!(it, 0 | 1 | 3 | 4)).ok_or(BAD_ATTR)?;
    let Image { shape, samples } = match file {
        [0x89, b'P', b'N', b'G', ..] => png(call, file, channels)?,
        [0xff, 0xd8, 0xff, ..] => jpeg(call, file, channels)?,
        [b'G', b'I', b'F', ..] | [b'B', b'M', ..] | [b'R', b'I', b'F', b'F', ..] => {
            return Err(EvalError::Unsupported("GIF, BMP and WebP files"));
        }
        _ => return Err(MALFORMED),
    };
    let samples = samples.into_iter();
    Ok(match call.operation.dtype("dtype") {
        Some(DType::U16) => Tensor::from_words(DType::U16, &shape, samples.collect())?,
        Some(DType::F32) => {
            Tensor::from_words(DType::F32, &shape, samples.map(|it| f32::from(it) / 65535.0).collect())?
        }
        _ => Tensor::from_words(DType::U8, &shape, samples.map(|it| (it >> 8) as u8).collect())?,
    })
}
