//! libpython, which TensorFlow's Python extension needs in order to load. No interpreter is started.

use std::{
    fs,
    path::{Path, PathBuf},
};

use libloading::os::unix::RTLD_GLOBAL;

/// Loads the libpython of the installation that the `tensorflow` package belongs to, or else the system's.
pub(super) fn load(package: &Path) -> Result<(), String> {
    let package = package.canonicalize().unwrap_or_else(|_| package.to_owned());
    // PREFIX/lib/python3.11/site-packages/tensorflow
    let home = package.ancestors().find_map(|folder| {
        let name = folder.file_name()?.to_str().filter(|name| name.starts_with("python3."))?;
        Some((name.to_owned(), folder.parent()?.parent()?))
    });
    let (versions, prefixes) = match home {
        Some((version, prefix)) => (vec![version], [prefix.to_owned()].into_iter().chain(base_of(prefix)).collect()),
        None => ((8..=15).rev().map(|minor| format!("python3.{minor}")).collect(), Vec::new()),
    };
    let folders = prefixes.iter().flat_map(|prefix| [prefix.join("lib"), prefix.join("lib64")]).chain([PathBuf::new()]);
    let mut paths = folders.flat_map(|folder| versions.iter().map(move |it| folder.join(format!("lib{it}.so.1.0"))));
    paths.find_map(|path| super::load(path, RTLD_GLOBAL).ok()).map(drop).ok_or_else(|| {
        let name = if let [only] = &versions[..] { only } else { "python3.X" };
        super::missing_library(&format!("lib{name}.so.1.0"))
    })
}

/// The installation that a virtual environment was made from.
fn base_of(environment: &Path) -> Option<PathBuf> {
    let settings = fs::read_to_string(environment.join("pyvenv.cfg")).ok()?;
    let (_, home) = settings.lines().filter_map(|line| line.split_once('=')).find(|(key, _)| key.trim() == "home")?;
    Some(Path::new(home.trim()).parent()?.to_owned())
}
