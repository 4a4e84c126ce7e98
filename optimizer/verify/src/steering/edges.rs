//! Makes inputs with edge values out of earlier inputs.

use grapline_ir::{DType, Tensor};
use grapline_rewrite::Numerics;

use super::{
    Steering,
    edit::{choose_axes, open_axes, resized, with_numbers, with_tensor},
};
use crate::run::{
    Feeds,
    numbers::{integer_range, is_inexact, number_at, number_count},
};

const FACTORS: [f64; 8] = [-1.0, 1e-4, 0.01, 10.0, -10.0, 100.0, 1e3, 1e6];

impl Steering<'_, '_> {
    pub(super) fn edge_case(&mut self) -> Option<Feeds> {
        let fresh = (self.random.below(3) == 0).then(|| self.inputs.draw(self.random.below(1 << 20))).flatten();
        // The later inputs of the corpus take the rarer paths.
        let later = self.random.below(self.corpus.len()).max(self.random.below(self.corpus.len()));
        let mut feeds = fresh.or_else(|| Some(Feeds::clone(self.corpus.get(later)?)))?;
        for _ in 0..=self.random.below(3) {
            let changeable = self.changeable(&feeds);
            let changed = match (self.random.below(12), self.random.pick(&changeable)) {
                (0 | 2, _) | (_, None) => self.with_other_size(&feeds),
                (3, _) => self.with_jitter(&feeds),
                (1, Some(&input)) => self.with_copy(&feeds, input),
                (_, Some(&input)) if feeds[input].as_ref()?.dtype() == DType::String => self.with_words(&feeds, input),
                (_, Some(&input)) => self.with_edge_values(&feeds, input),
            };
            feeds = changed.unwrap_or(feeds);
        }
        Some(feeds)
    }

    /// Floats that were filled in to reach a goal may be all alike, or 0, and hide what is computed there.
    pub(super) fn with_jitter(&mut self, feeds: &Feeds) -> Option<Feeds> {
        let amplitude = *self.random.pick(&[0.01, 0.1, 1.0])?;
        let mut floats = self.changeable(feeds);
        floats.retain(|&input| feeds[input].as_ref().is_some_and(|it| is_inexact(it.dtype())));
        let kept = self.random.pick(&floats).copied().filter(|_| floats.len() > 1);
        floats.into_iter().filter(|&input| Some(input) != kept).try_fold(feeds.clone(), |feeds, input| {
            with_numbers(&feeds, input, |_, it| it + amplitude * self.random.between(-1.0, 1.0))
        })
    }

    /// The inputs whose elements may be changed.
    pub(super) fn changeable(&self, feeds: &Feeds) -> Vec<usize> {
        // Only the built-in engine can stop a run that would take too long.
        let is_safe = |input| self.trials.tracker.is_some() || !self.inputs.controls_size(input);
        let has_elements = |input: usize| feeds[input].as_ref().is_some_and(|tensor| tensor.count() > 0);
        (0..feeds.len())
            .filter(|&input| self.inputs.may_change(input) && is_safe(input) && has_elements(input))
            .collect()
    }

    /// In TensorFlow, what NaN or an empty tensor does depends on the kernel that is chosen, and may crash it.
    fn allows_degenerate_inputs(&self) -> bool {
        !self.trials.pair.engine.is_tensorflow() && self.trials.pair.options.numerics != Numerics::Fast
    }

    fn with_other_size(&mut self, feeds: &Feeds) -> Option<Feeds> {
        let least = usize::from(!self.allows_degenerate_inputs());
        if self.random.below(4) == 0 {
            return resized(feeds, &open_axes(self.inputs, feeds), *self.random.pick(&[least, 1, 1, 2, 3])?);
        }
        let axes = choose_axes(self.inputs, feeds, &mut self.random)?;
        if let Some(size) = self.dictionary.draw_size(&mut self.random).filter(|_| self.random.below(3) == 0) {
            return resized(feeds, &axes, size);
        }
        let old = axes[0].size;
        resized(feeds, &axes, *self.random.pick(&[least, 1, 1, 2, 3, 4, old + 1, 2 * old + 1, 17])?)
    }

    /// Takes an input from another run, which may have satisfied another condition, or makes it tie with another input.
    fn with_copy(&mut self, feeds: &Feeds, input: usize) -> Option<Feeds> {
        let own = feeds[input].as_ref()?;
        let other = match self.random.below(2) {
            0 => self.random.pick(&self.corpus)?[input].as_ref()?,
            _ => self.random.pick(feeds)?.as_ref()?,
        };
        match (other.dtype(), other.shape()) == (own.dtype(), own.shape()) {
            true => Some(with_tensor(feeds, input, other.clone())),
            false if number_count(other) == 0 || other.strings().is_some() => None,
            false => with_numbers(feeds, input, |at, _| number_at(other, at % number_count(other))),
        }
    }

    fn with_words(&mut self, feeds: &Feeds, input: usize) -> Option<Feeds> {
        let tensor = feeds[input].as_ref()?;
        let (mut strings, is_chosen) = (tensor.strings()?.to_vec(), self.choose_elements(tensor.count()));
        for string in strings.iter_mut().zip(is_chosen).filter(|(_, is_chosen)| *is_chosen).map(|(it, _)| it) {
            *string = match (self.random.below(8), self.random.pick(&self.dictionary.words)?) {
                (0, _) => string.to_ascii_uppercase().into(),
                (1, _) => [b" ", &string[..], b" "].concat().into(),
                (2, word) => [&string[..], word, &string[..]].concat().into(),
                (3, _) => string.iter().copied().cycle().take(self.dictionary.draw_size(&mut self.random)?).collect(),
                (_, word) => word.clone(),
            };
        }
        Some(with_tensor(feeds, input, Tensor::from_strings(tensor.shape(), strings).ok()?))
    }

    fn with_edge_values(&mut self, feeds: &Feeds, input: usize) -> Option<Feeds> {
        let (dtype, count) = feeds[input].as_ref().map(|it| (it.dtype(), number_count(it)))?;
        let (is_chosen, is_float) = (self.choose_elements(count), is_inexact(dtype));
        let extremes = match is_float {
            true if self.allows_degenerate_inputs() => vec![f64::NAN, f64::INFINITY, f64::NEG_INFINITY],
            true => vec![1e4, -1e4],
            false => <[f64; 2]>::from(integer_range(dtype)).into(),
        };
        let (random, dictionary) = (&mut self.random, &self.dictionary);
        let (kind, entry, factor) = (random.below(12), dictionary.draw(random), *random.pick(&FACTORS)?);
        let (extreme, truth) = (*random.pick(&extremes)?, random.below(2) as f64);
        with_numbers(feeds, input, |at, number| match kind {
            _ if !is_chosen[at] => number,
            0..6 if dtype == DType::Bool => truth,
            _ if dtype == DType::Bool => 1.0 - number,
            0..3 => entry,
            3 | 4 => dictionary.draw(random),
            5 | 6 => number * factor,
            7 => number + entry,
            // Ties, halves and negative indices.
            8 | 9 => (random.below(13) as f64 - 6.0) / if is_float { 2.0 } else { 1.0 },
            10 if is_float => 0.0,
            10 => -1.0 - number,
            _ => extreme,
        })
    }

    /// All of them, about half, or one.
    fn choose_elements(&mut self, count: usize) -> Vec<bool> {
        let (kind, one) = (self.random.below(5), self.random.below(count));
        (0..count).map(|at| kind < 2 || at == one || kind < 4 && self.random.below(2) == 0).collect()
    }
}
