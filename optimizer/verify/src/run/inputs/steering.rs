//! What steering may change in the inputs.

use grapline_support::human::list;

use super::{Inputs, text::Text};
use crate::run::{Feeds, tensor_text, tensor_type};

impl Inputs<'_> {
    pub fn may_change_any(&self) -> bool {
        (0..self.slots.len()).any(|input| !self.is_given(input))
    }

    /// Whether any value of its dtype is a fair test.
    pub fn may_change(&self, input: usize) -> bool {
        let hints = &self.slots[input].hints;
        !self.is_given(input) && hints.part.is_none() && matches!(hints.text, None | Some(Text::Sentence))
    }

    pub fn controls_size(&self, input: usize) -> bool {
        self.slots[input].hints.controls_size
    }

    /// Whether the axis may have another size.
    pub fn is_open(&self, input: usize, axis: usize, rank: usize) -> bool {
        self.given.is_empty() && !self.has_parts && self.slots[input].size_at(axis, rank).is_none()
    }

    /// New random inputs, like those that worked. They differ for each `number`.
    pub fn draw(&self, number: usize) -> Option<Feeds> {
        let nothing = vec![None; self.slots.len()];
        let given = self.given.get(number % self.given.len().max(1)).unwrap_or(&nothing);
        let base = self.base.as_ref().filter(|_| self.given.len() <= 1)?;
        self.feeds(self.variations(base, number).first()?, given, number).ok()
    }

    /// The generated inputs, each with its elements if it has few.
    pub fn describe(&self, feeds: &Feeds) -> Option<String> {
        const MAX_ELEMENTS: usize = 8;
        let generated = (0..feeds.len()).filter(|&input| !self.is_given(input));
        let described = generated.filter_map(|input| {
            let (name, tensor) = (&self.slots[input].name, feeds[input].as_ref()?);
            Some(match tensor.count() <= MAX_ELEMENTS && self.slots[input].hints.text.is_none() {
                true => format!("{name:?} = {}", Vec::from_iter(tensor_text(tensor).lines().map(str::trim)).join(" ")),
                false => format!("{name:?} of {}", tensor_type(tensor)),
            })
        });
        list(&Vec::from_iter(described), 4)
    }

    /// With all the required inputs given, so are the defaults of the others.
    fn is_given(&self, input: usize) -> bool {
        self.given.iter().any(|set| set[input].is_some() || !self.slots[input].is_required())
    }
}
