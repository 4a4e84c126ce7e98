//! Stub libraries that satisfy the loader without TensorFlow: empty ones named like its own, so that the plugin's calls
//! resolve to us, and ones that define a function which we lack.

use std::{
    fs::File,
    io::{self, Read},
    os::fd::{AsFd, AsRawFd},
    path::Path,
    sync::{Mutex, MutexGuard, PoisonError},
};

use grapline_support::{human::list, os::Shared};
use libloading::os::unix::{RTLD_GLOBAL, RTLD_LOCAL};

const HEADER_SIZE: usize = 64;
const SEGMENT_SIZE: u16 = 56;
const SYMBOL_SIZE: usize = 24;

/// The functions that are defined as [`refuse`].
static MISSING: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn missing() -> MutexGuard<'static, Vec<String>> {
    MISSING.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn lacks_kernel_functions() -> bool {
    !missing().is_empty()
}

extern "C" fn refuse() {
    let names = list(&missing(), 4).unwrap_or_default();
    eprintln!("the plugin called a function that only TensorFlow has, among {names}; give it one with --tensorflow");
    std::process::exit(1);
}

pub(super) fn load(name: &str, plugin: &Path) -> Result<(), String> {
    open(name, None, plugin)
}

/// False if it is defined already.
pub(super) fn define(function: &str, plugin: &Path) -> Result<bool, String> {
    let is_new = !missing().iter().any(|known| known == function);
    missing().extend(is_new.then(|| function.to_owned()));
    if is_new { open(function, Some(refuse as extern "C" fn() as usize), plugin).map(|()| true) } else { Ok(false) }
}

fn open(name: &str, address: Option<usize>, plugin: &Path) -> Result<(), String> {
    let fail = |cause: String| format!("it needs {name}, and no stand-in for that loads ({cause}); use --tensorflow");
    let image = image(name, address, plugin).and_then(|image| Shared::new(&[image]));
    // The loader identifies libraries by path, so the descriptor is never closed or reused.
    let descriptor = Box::leak(Box::new(image.map_err(|error| fail(error.to_string()))?)).as_fd().as_raw_fd();
    let visibility = if address.is_some() { RTLD_GLOBAL } else { RTLD_LOCAL };
    super::load(format!("/proc/self/fd/{descriptor}"), visibility).map(drop).map_err(fail)
}

/// A 64-bit ELF file with this soname. With an `address`, it has one function of that name too. It has no symbol
/// versions, so it satisfies any version requirement.
fn image(name: &str, address: Option<usize>, plugin: &Path) -> io::Result<Vec<u8>> {
    const SEGMENTS: u16 = 3;
    const GLOBAL_FUNCTION: u8 = 0x12;
    const ABSOLUTE: u16 = 0xfff1;
    let words = |words: &[usize]| words.iter().flat_map(|&word| (word as u64).to_ne_bytes()).collect::<Vec<_>>();
    // One bucket and two symbols, the first symbol of the bucket, the ends of the chains, and padding.
    let hash_table = [1, 2, u32::from(address.is_some()), 0, 0, 0].map(u32::to_ne_bytes);
    let dynamic = HEADER_SIZE + usize::from(SEGMENTS * SEGMENT_SIZE);
    let hashes = dynamic + 7 * 16;
    let symbols = hashes + size_of_val(&hash_table);
    let (strings, strings_size) = (symbols + 2 * SYMBOL_SIZE, name.len() + 2);
    let size = strings + strings_size;

    // The plugin's header supplies the machine type and flags. The entry point and table offsets are overwritten.
    let mut image = vec![0; HEADER_SIZE];
    File::open(plugin)?.read_exact(&mut image)?;
    image[24..48].copy_from_slice(&words(&[0, HEADER_SIZE, 0]));
    image[54..].copy_from_slice([SEGMENT_SIZE, SEGMENTS, 0, 0, 0].map(u16::to_ne_bytes).as_flattened());

    let segments = [
        (libc::PT_LOAD, 0, size, 1 << 16),
        (libc::PT_DYNAMIC, dynamic, hashes - dynamic, 8),
        (libc::PT_GNU_STACK, 0, 0, 16),
    ];
    for (kind, start, size, alignment) in segments {
        image.extend([kind, libc::PF_R | libc::PF_W].map(u32::to_ne_bytes).as_flattened());
        image.extend(words(&[start, start, start, size, size, alignment]));
    }
    // DT_SONAME, DT_HASH, DT_STRTAB, DT_STRSZ, DT_SYMTAB, DT_SYMENT and DT_NULL.
    let entries = [[14, 1], [4, hashes], [5, strings], [10, strings_size], [6, symbols], [11, SYMBOL_SIZE], [0, 0]];
    image.extend(words(entries.as_flattened()));
    image.extend(hash_table.as_flattened().iter().chain(&[0; SYMBOL_SIZE]));
    image.extend([&1u32.to_ne_bytes()[..], &[GLOBAL_FUNCTION, 0], &ABSOLUTE.to_ne_bytes()].concat());
    image.extend(words(&[address.unwrap_or(0), 0]));
    image.extend([&[0], name.as_bytes(), &[0]].concat());
    Ok(image)
}
