//! TFRecord files: each record is its length and its data, each followed by a checksum.

use bytes::{Buf, Bytes};

use crate::checkpoint::table::masked;

fn checksum(bytes: &[u8]) -> u32 {
    masked(crc32c::crc32c(bytes))
}

pub(super) fn split(file: &Bytes) -> Result<Vec<Bytes>, String> {
    let (mut rest, mut records) = (file.clone(), Vec::new());
    while !rest.is_empty() {
        let record = take(&mut rest, 8).and_then(|mut length| take(&mut rest, length.get_u64_le().try_into().ok()?));
        let number = records.len() + 1;
        records.push(
            record.ok_or(format!(
                "record {number} is truncated or damaged, or this is not an uncompressed TFRecord file"
            ))?,
        );
    }
    Ok(records)
}

fn take(rest: &mut Bytes, size: usize) -> Option<Bytes> {
    let data = (size <= rest.len()).then(|| rest.split_to(size))?;
    (rest.try_get_u32_le().ok()? == checksum(&data)).then_some(data)
}

pub(super) fn join<'a>(records: impl Iterator<Item = &'a [u8]>) -> Bytes {
    let mut file = Vec::new();
    for record in records {
        for part in [&(record.len() as u64).to_le_bytes(), record] {
            file.extend(part);
            file.extend(checksum(part).to_le_bytes());
        }
    }
    file.into()
}
