//! An empty stub library named like one of TensorFlow's. It satisfies the loader, and the plugin's calls resolve to us.

use std::{
    fs::File,
    io::{self, Read},
    os::fd::{AsFd, AsRawFd},
    path::Path,
};

use grapline_support::os::Shared;
use libloading::os::unix::RTLD_LOCAL;

const HEADER_SIZE: usize = 64;
const SEGMENT_SIZE: u16 = 56;
const SYMBOL_SIZE: usize = 24;

pub(super) fn load(name: &str, plugin: &Path) -> Result<(), String> {
    let fail = |cause: String| format!("it needs {name}, and no stand-in for that loads ({cause}); use --tensorflow");
    let image = image(name, plugin).and_then(|image| Shared::new(&[image])).map_err(|error| fail(error.to_string()))?;
    // The loader identifies libraries by path, so the descriptor is never closed or reused.
    let descriptor = Box::leak(Box::new(image)).as_fd().as_raw_fd();
    super::load(format!("/proc/self/fd/{descriptor}"), RTLD_LOCAL).map(drop).map_err(fail)
}

/// A 64-bit ELF file with a soname and no symbols. It has no symbol versions, so it satisfies any version requirement.
fn image(name: &str, plugin: &Path) -> io::Result<Vec<u8>> {
    const SEGMENTS: u16 = 3;
    let words = |words: &[usize]| words.iter().flat_map(|&word| (word as u64).to_ne_bytes()).collect::<Vec<_>>();
    let dynamic = HEADER_SIZE + usize::from(SEGMENTS * SEGMENT_SIZE);
    let symbols = dynamic + 6 * 16;
    let (strings, strings_size) = (symbols + SYMBOL_SIZE, name.len() + 2);
    let size = strings + strings_size;

    // The plugin's header supplies the machine type and flags. The entry point and table offsets are overwritten.
    let mut image = vec![0; HEADER_SIZE];
    File::open(plugin)?.read_exact(&mut image)?;
    image[24..48].copy_from_slice(&words(&[0, HEADER_SIZE, 0]));
    image[54..].copy_from_slice([SEGMENT_SIZE, SEGMENTS, 0, 0, 0].map(u16::to_ne_bytes).as_flattened());

    let segments = [
        (libc::PT_LOAD, 0, size, 1 << 16),
        (libc::PT_DYNAMIC, dynamic, symbols - dynamic, 8),
        (libc::PT_GNU_STACK, 0, 0, 16),
    ];
    for (kind, start, size, alignment) in segments {
        image.extend([kind, libc::PF_R | libc::PF_W].map(u32::to_ne_bytes).as_flattened());
        image.extend(words(&[start, start, start, size, size, alignment]));
    }
    // DT_SONAME, DT_STRTAB, DT_STRSZ, DT_SYMTAB, DT_SYMENT and DT_NULL.
    image.extend(words(
        [[14, 1], [5, strings], [10, strings_size], [6, symbols], [11, SYMBOL_SIZE], [0, 0]].as_flattened(),
    ));
    image.extend([0; SYMBOL_SIZE + 1].iter().chain(name.as_bytes()).chain(&[0]));
    Ok(image)
}
