//! Changes to the inputs and outputs of a model, which come before freezing and the passes.

mod annotations;
mod dead_branches;
mod editor;
mod lookup;
mod objects;
mod rename;
mod replace;
mod signatures;
mod values;

use grapline_ir::{DType, Tensor};

use self::editor::Editor;
use crate::{Container, Format, Interface, Model, finish::place, warm_up};

/// Edits to a model's inputs and outputs, each written as on the command line.
///
/// A name is a key of a signature, or else a tensor of the top graph, as the model was read.
#[derive(Debug, Clone)]
pub struct Surgery {
    container: Container,
    will_freeze: bool,
    requests: Vec<Request>,
    clears_devices: bool,
}

#[derive(Debug, Clone)]
struct Request {
    kind: Kind,
    /// `NAME=...`.
    text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Kind {
    Bind,
    Input,
    Rename,
}

/// Why an edit cannot be made. The model must not be written afterwards.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct SurgeryError(String);

impl Surgery {
    /// For a model that will be written in `format`.
    pub fn new(format: Format) -> Self {
        Self { container: format.container(), will_freeze: false, requests: Vec::new(), clears_devices: false }
    }

    /// Declares that [`Model::freeze`] follows, so that a SavedModel's object graph need not be updated.
    pub fn before_freezing(self) -> Self {
        Self { will_freeze: true, ..self }
    }

    /// Replaces tensors with constants: `is_training=false`, `sizes=[1,2]`.
    pub fn bind(self, assignments: impl IntoIterator<Item: Into<String>>) -> Self {
        self.with(Kind::Bind, assignments)
    }

    /// Replaces tensors with placeholders, or changes the shapes of placeholders: `x=float32[?,224,224,3]`.
    pub fn input(self, declarations: impl IntoIterator<Item: Into<String>>) -> Self {
        self.with(Kind::Input, declarations)
    }

    /// Renames keys of signatures, or tensors: `output_0=scores`.
    pub fn rename(self, assignments: impl IntoIterator<Item: Into<String>>) -> Self {
        self.with(Kind::Rename, assignments)
    }

    /// Clears the device of every node.
    pub fn clear_devices(self) -> Self {
        Self { clears_devices: true, ..self }
    }

    fn with(mut self, kind: Kind, texts: impl IntoIterator<Item: Into<String>>) -> Self {
        self.requests.extend(texts.into_iter().map(|text| Request { kind, text: text.into() }));
        self
    }
}

/// The parts of a surgery's requests, for a verifier to interpret by itself.
pub struct Edits<'a> {
    /// Each name, with the text of its value.
    pub binds: Vec<(&'a str, &'a str)>,
    pub inputs: Vec<&'a str>,
    /// Each old name, with its new one.
    pub renames: Vec<(&'a str, &'a str)>,
    /// A frozen `GraphDef` is named after the keys, so the keys of a renamed tensor change too.
    pub renames_keys_with_tensors: bool,
}

impl<'a> Edits<'a> {
    pub fn of(surgery: &'a Surgery) -> Self {
        let of_kind = |kind| surgery.requests.iter().filter(move |it| it.kind == kind).filter_map(|it| it.parts().ok());
        Self {
            binds: of_kind(Kind::Bind).collect(),
            inputs: of_kind(Kind::Input).map(|(name, _)| name).collect(),
            renames: of_kind(Kind::Rename).map(|(old, new)| (old, new.trim())).collect(),
            renames_keys_with_tensors: surgery.will_freeze && surgery.container == Container::Graph,
        }
    }

    pub fn value(text: &str, dtype: DType) -> Option<Tensor> {
        values::tensor(text, dtype).ok()
    }
}

impl Request {
    /// The name, and what follows the `=`.
    fn parts(&self) -> Result<(&str, &str), SurgeryError> {
        let form = match self.kind {
            Kind::Bind => "write NAME=VALUE, such as is_training=false",
            Kind::Input => "write NAME=DTYPE[DIMS], such as 'x=float32[?,224,224,3]'",
            Kind::Rename => "write OLD=NEW, such as output_0=scores",
        };
        self.text.split_once('=').map(|(name, rest)| (name.trim(), rest)).ok_or_else(|| self.error(form))
    }

    fn error(&self, problem: impl std::fmt::Display) -> SurgeryError {
        const SHOWN: usize = 120;
        let verb = match self.kind {
            Kind::Bind => "bind",
            Kind::Input => "declare the input",
            Kind::Rename => "rename",
        };
        let shown: String = self.text.chars().take(SHOWN).collect();
        let rest = if shown.len() < self.text.len() { "..." } else { "" };
        SurgeryError(format!("cannot {verb} {shown:?}{rest}: {problem}"))
    }
}

pub(crate) fn apply(
    model: &mut Model,
    surgery: &Surgery,
    interface: &mut Interface,
) -> Result<Vec<String>, SurgeryError> {
    for request in &surgery.requests {
        let name = request.parts()?.0;
        let mut outcomes = model.graphs().map(|model| lookup::find(model, request.kind, name));
        if let Some(Err(problem)) = outcomes.next().filter(|_| outcomes.all(|outcome| outcome.is_err())) {
            return Err(request.error(problem));
        }
    }
    let (mut notes, given) = (Vec::new(), interface.clone());
    if !surgery.requests.is_empty() {
        let mut renamed = rename::Keys::new();
        model.try_each_graph(|model| {
            let mut own = given.clone();
            let (own_notes, keys) = Editor::run(model, surgery, &mut own)?;
            renamed.extend(keys);
            for note in own_notes {
                notes.extend(Some(note).filter(|note| !notes.contains(note)));
            }
            if own != given {
                *interface = own;
            }
            Ok(())
        })?;
        warm_up::follow_surgery(model, &renamed);
    }
    if surgery.clears_devices && place(model, None) == 0 {
        notes.push("no node had a device to clear".to_owned());
    }
    Ok(notes)
}
