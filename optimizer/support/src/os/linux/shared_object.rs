//! Reads a shared library's ELF metadata without loading it.

use std::{
    fs::File,
    path::{Path, PathBuf},
};

use elf::{ElfStream, ParseError, abi, endian::AnyEndian, file::Class};

type Stream = ElfStream<AnyEndian, File>;

#[derive(Debug, Default)]
pub struct SharedObject {
    /// The names of the libraries that it links against.
    pub needs: Vec<String>,
    /// Its `RUNPATH` and `RPATH` folders.
    pub search_path: Vec<PathBuf>,
}

impl SharedObject {
    /// Fails, with a message for the user, on a file that this process could not load.
    pub fn read(path: &Path) -> Result<Self, String> {
        let mut stream = open(path)?;
        let own = open(Path::new("/proc/self/exe")).map_or(stream.ehdr, |own| own.ehdr);
        if (stream.ehdr.e_machine, stream.ehdr.class) != (own.e_machine, own.class) {
            let [theirs, ours] = [stream.ehdr, own].map(|header| {
                let name = elf::to_str::e_machine_to_str(header.e_machine).unwrap_or("an unknown processor");
                format!(
                    "{} ({}-bit)",
                    name.trim_start_matches("EM_"),
                    if header.class == Class::ELF64 { 64 } else { 32 }
                )
            });
            return Err(format!("it has the wrong architecture: it is built for {theirs}, and grapline for {ours}"));
        } else if stream.ehdr.e_type != abi::ET_DYN {
            return Err("it is a program or an object file; link it with -shared".to_owned());
        }
        Self::of(&mut stream, path).map_err(damaged)
    }

    fn of(stream: &mut Stream, path: &Path) -> Result<Self, ParseError> {
        let entries: Vec<_> = stream.dynamic()?.into_iter().flatten().collect();
        let Some((_, strings)) = stream.dynamic_symbol_table()? else { return Ok(Self::default()) };
        let origin = path.parent().unwrap_or(path).to_string_lossy();
        let mut object = Self::default();
        for entry in entries {
            let (tag, offset) = (entry.d_tag, entry.d_val() as usize);
            if tag == abi::DT_NEEDED {
                object.needs.push(strings.get(offset)?.to_owned());
            } else if matches!(tag, abi::DT_RUNPATH | abi::DT_RPATH) {
                let folders = strings.get(offset)?.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin);
                object.search_path.extend(folders.split(':').map(PathBuf::from));
            }
        }
        Ok(object)
    }
}

/// False only if the file is valid and defines none of `symbols`.
pub fn may_export(path: &Path, symbols: &[&str]) -> bool {
    let Ok(mut stream) = open(path) else { return true };
    let Ok(Some((table, strings))) = stream.dynamic_symbol_table() else { return true };
    let mut defined = table.iter().filter(|symbol| !symbol.is_undefined());
    defined.any(|symbol| strings.get(symbol.st_name as usize).is_ok_and(|name| symbols.contains(&name)))
}

fn open(path: &Path) -> Result<Stream, String> {
    let file = File::open(path).map_err(|error| error.to_string())?;
    let is_tiny = file.metadata().is_ok_and(|metadata| metadata.len() < abi::EI_NIDENT as u64);
    ElfStream::open_stream(file).map_err(|error| match is_tiny || matches!(error, ParseError::BadMagic(_)) {
        true => "it is not a shared library for Linux; give the plugin's .so file".to_owned(),
        false => damaged(error),
    })
}

fn damaged(error: ParseError) -> String {
    format!("it is truncated or damaged ({error}); build or install it again")
}
