//! Grappler plugins as passes. Each library is loaded in a child process, never in this one.

mod addresses;
mod check;
mod difference;
mod library;
pub mod protocol;
pub mod reply;
pub(crate) mod scheduling;
mod search;
mod step;

use std::{
    path::{Path, PathBuf},
    rc::Rc,
    time::Duration,
};

use grapline_model::ReadOptions;

use self::{library::Library, protocol::INIT_GRAPH, step::PluginStep};
use crate::{Pass, Registry};

pub use check::{PluginCheck, Sample, SampleRun};
pub use protocol::OptimizerInfo;
pub use search::{libraries, package_beside};

/// How libraries are loaded and run.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct PluginOptions {
    /// The `grapline` executable, of this version, that is started for each library.
    pub host: PathBuf,
    /// The `tensorflow` package folder, or any folder that holds its libraries.
    pub tensorflow: Option<PathBuf>,
    /// How long a library may take to load, and to optimize one graph.
    pub timeout: Duration,
}

impl PluginOptions {
    pub fn new(host: impl Into<PathBuf>) -> Self {
        Self { host: host.into(), tensorflow: None, timeout: Duration::from_secs(300) }
    }
}

/// Why a plugin library could not be loaded.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PluginError {
    /// It is not a plugin, or one of its dependencies is missing.
    #[error("cannot load the plugin {}: {cause}", library.display())]
    Unloadable { library: PathBuf, cause: String },
    /// Its own code crashed, hung, gave an error or registered nothing usable.
    #[error("the plugin {} failed while loading: {cause}", library.display())]
    Failed { library: PathBuf, cause: String },
}

/// A loaded library. Its process ends once this value, and the registry and pipelines that use it, are dropped.
pub struct Plugin(Rc<Library>);

impl Plugin {
    /// Loads a library, or each plugin in a folder in the order of their names.
    pub fn load(path: impl Into<PathBuf>, options: &PluginOptions) -> Result<Vec<Self>, PluginError> {
        Self::load_as(None, &path.into(), options, false)
    }

    /// Like [`Self::load`], but with a `name` it fails if `path` holds more than one library. With `runs_kernels`, a
    /// library need not have an optimizer.
    #[doc(hidden)]
    pub fn load_as(
        name: Option<&str>,
        path: &Path,
        options: &PluginOptions,
        runs_kernels: bool,
    ) -> Result<Vec<Self>, PluginError> {
        let refuse = |library: &Path, cause| PluginError::Unloadable { library: library.to_owned(), cause };
        let libraries = search::libraries(path).map_err(|cause| refuse(path, cause))?;
        if let (Some(name), count @ 2..) = (name, libraries.len()) {
            return Err(refuse(
                path,
                format!("{name}= names one library, but the folder has {count}; give each on its own"),
            ));
        }
        let load = |path: PathBuf| match Library::load(path, options)? {
            library if library.registration.optimizers.is_empty() && !runs_kernels => {
                let cause = format!(
                    "it does not define {INIT_GRAPH}, so it is not a graph plugin; in C++, declare it extern \"C\". A \
                     library of kernels is loaded only with --verify and --tensorflow"
                );
                Err(refuse(&library.path, cause))
            }
            library => Ok(Self(Rc::new(library))),
        };
        libraries.into_iter().map(load).collect()
    }

    pub fn path(&self) -> &Path {
        &self.0.path
    }

    #[doc(hidden)]
    pub fn optimizers(&self) -> &[OptimizerInfo] {
        &self.0.registration.optimizers
    }

    /// The version of the TensorFlow whose libraries were loaded for it.
    #[doc(hidden)]
    pub fn tensorflow_version(&self) -> Option<&str> {
        self.0.registration.tensorflow_version.as_deref()
    }

    /// The ops that are registered in its process, and that stock TensorFlow lacks.
    #[doc(hidden)]
    pub fn op_names(&self) -> impl Iterator<Item = &str> {
        self.0.own_ops.op.iter().map(|op| op.name.as_str())
    }

    /// Registers the plugin's ops, so that a model that already contains them can be read with their signatures.
    pub fn add_op_defs(&self, options: &mut ReadOptions) {
        options.custom_ops.add(self.0.own_ops.clone());
    }

    /// Adds a pass for each optimizer. `name` renames a single optimizer, and becomes the prefix `name/` if there are
    /// several.
    pub fn register(&self, name: Option<&str>, registry: &mut Registry) -> Result<(), PluginError> {
        for (index, info) in self.optimizers().iter().enumerate() {
            let name = match (name, self.optimizers()) {
                (None, _) => info.name.clone(),
                (Some(name), [_]) => name.to_owned(),
                (Some(name), _) => format!("{name}/{}", info.name),
            };
            if registry.is_pass_name(&name) {
                let cause = format!("there is a pass named {name:?} already; give another with --plugin NAME=LIBRARY");
                return Err(PluginError::Unloadable { library: self.path().to_owned(), cause });
            }
            let (library, own_name) = (self.0.clone(), name.clone());
            let summary = format!("From the plugin {}.", self.path().display());
            let pass = Pass::with_parameters(&name, &summary, move |parameters| {
                Ok(PluginStep::new(library.clone(), index, &own_name, parameters))
            });
            registry.register(pass.of_plugin(info.clone()));
        }
        Ok(())
    }
}
