//! Runs the script that computes gradients. TensorFlow's own gradient functions exist only in Python.

use std::{
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

const SCRIPT: &str = include_str!("tape.py");

pub(super) struct Python {
    executable: PathBuf,
    site_packages: PathBuf,
}

impl Python {
    /// The interpreter of the installation that has the package, as in `PREFIX/lib/python3.11/site-packages/tensorflow`.
    pub fn of(tensorflow: &Path) -> Option<Self> {
        let given = tensorflow.canonicalize().ok()?;
        let site_packages =
            [given.parent()?, &given].into_iter().find(|it| it.join("tensorflow/__init__.py").is_file())?;
        let (version, prefix) = (site_packages.parent()?.file_name()?, site_packages.ancestors().nth(3)?);
        let executable = Some(prefix.join("bin").join(version)).filter(|path| path.is_file())?;
        Some(Self { executable, site_packages: site_packages.to_owned() })
    }

    /// `arguments` follow the folder, as the script describes.
    pub fn run(&self, folder: &Path, arguments: &[std::ffi::OsString], timeout: Duration) -> Result<(), String> {
        let mut command = Command::new(&self.executable);
        // With `-c`, Python imports from the working folder, so that is one which holds no code.
        command.args(["-B", "-c", SCRIPT, "."]).args(arguments).current_dir(folder);
        command
            .env("PYTHONPATH", &self.site_packages)
            .env("TF_ENABLE_ONEDNN_OPTS", "0")
            .env("CUDA_VISIBLE_DEVICES", "");
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let (start, name) = (Instant::now(), self.executable.display());
        let mut child = child.map_err(|error| format!("{name} cannot be started: {error}"))?;
        while start.elapsed() < timeout {
            match child.try_wait().map_err(|error| error.to_string())? {
                Some(status) if status.success() => return Ok(()),
                Some(status) => return Err(format!("{name} failed with {status}")),
                None => std::thread::sleep(Duration::from_millis(10)),
            }
        }
        child.kill().and_then(|()| child.wait()).map_err(|error| error.to_string())?;
        Err(format!("{name} took longer than --plugin-timeout"))
    }
}
