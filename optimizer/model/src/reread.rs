//! A model as its reader will get it.

use grapline_ir::Program;
use grapline_proto::text;
use grapline_support::FileError;

use crate::{
    Destination, Format, Model, ReadOptions,
    destination::Container,
    read::{Unusable, decode_meta_graphs},
    saved::{MetaGraph, split_saved_model},
};

impl Model {
    /// Decodes the very bytes that [`Self::write`] would write. The checkpoint and the assets are still the input's.
    #[doc(hidden)]
    pub fn as_written(&self, destination: &Destination) -> Result<Self, FileError> {
        let (format, mut bytes) = (destination.format(), Vec::new());
        self.rehearse(destination, &mut bytes)?;
        let refuse =
            |problem: String| destination.location.write_error(format!("it could not be read again: {problem}"));
        if format.is_text() {
            bytes = text::parse(format.container().message(), &bytes).map_err(|error| refuse(error.to_string()))?;
        }
        let mut options = ReadOptions::default();
        options.custom_ops = self.program.custom_ops().clone();
        let decoded = match (format.container(), bytes.into()) {
            (Container::Graph, bytes) => Program::decode(&bytes, &options.custom_ops)
                .map(Self::new)
                .map_err(|error| Unusable::File(error.to_string())),
            (Container::MetaGraph, bytes) => decode_meta_graphs(&[bytes], &options),
            (Container::SavedModel, bytes) => split_saved_model(&bytes)
                .map_err(Unusable::File)
                .and_then(|(all, _)| decode_meta_graphs(&all, &options)),
        };
        let mut model = decoded.map_err(|(Unusable::File(problem) | Unusable::Graph(problem))| refuse(problem))?;
        model.others.iter_mut().for_each(|other| other.source = self.source.clone());
        let meta = model.meta.take().or_else(|| self.meta_in(format));
        Ok(Self { source: self.source.clone(), meta, ..model })
    }

    /// A copy of this one graph, as it would be called in `format`.
    #[doc(hidden)]
    pub fn alone(&self, format: Format) -> Self {
        Self { meta: self.meta_in(format), source: self.source.clone(), ..Self::new(self.program.clone()) }
    }

    /// A plain graph is called by the tensors that its signatures named, unless freezing has renamed them.
    fn meta_in(&self, format: Format) -> Option<MetaGraph> {
        self.meta.clone().filter(|meta| !meta.is_frozen || format.container() != Container::Graph)
    }
}
