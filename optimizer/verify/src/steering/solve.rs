//! Moves inputs toward one goal: two operands that should be equal, or in a given order.

use std::{cmp::Ordering, collections::BTreeSet, rc::Rc};

use super::{
    Steering,
    edit::{OpenAxis, choose_axes, open_axes, resized, with_numbers},
};
use crate::{
    coverage::Approach,
    run::{
        Feeds,
        numbers::{has_number, is_inexact, number_at, number_count},
    },
    verdict::Verdict,
};

/// The inputs in which an operand is looked for.
const MAX_SUBSTITUTIONS: usize = 4;
/// The runs of one search along a line.
const MAX_STEPS: usize = 12;

/// A line through the space of inputs.
enum Line {
    /// An input, and the step of each of its numbers.
    Values(usize, Vec<f64>),
    /// Axes of one size.
    Size(Vec<OpenAxis>),
}

impl Steering<'_, '_> {
    /// This is cheap and nearly certain to work, so even a large model gets it. A goal may uncover others.
    pub(super) fn substitute_everywhere(&mut self) -> Result<(), Verdict> {
        let mut tried = BTreeSet::new();
        while self.can_afford(3 * self.budget.random_work) {
            let mut goals = Vec::from_iter(self.nearest.keys().copied().filter(|&goal| tried.insert(goal)));
            if goals.is_empty() {
                break;
            }
            goals.retain(|&goal| self.trials.tracker.as_ref().is_some_and(|tracker| !tracker.is_activation(goal)));
            goals.sort_by_key(|&goal| !self.is_missed(goal));
            goals.into_iter().try_for_each(|goal| self.substitute(goal, 3 * self.budget.random_work))?;
        }
        Ok(())
    }

    /// Where an operand's value stands in an input, or is one of its sizes, replaces it with the other operand.
    fn substitute(&mut self, goal: usize, extra_work: u64) -> Result<(), Verdict> {
        let Some((feeds, approach)) = self.nearest.get(&goal).cloned().filter(|_| self.can_afford(extra_work)) else {
            return Ok(());
        };
        let ([x, y], sign) = (approach.operands, f64::from(approach.wanted as i8));
        let step = if approach.is_integer { 1.0 } else { x.abs().max(y.abs()).max(1.0) / 16.0 };
        // Looking for the operands reads every input.
        self.spent += feeds.iter().flatten().map(|tensor| tensor.count() as u64).sum::<u64>();
        let mut candidates = Vec::new();
        for (old, new) in [(x, y + sign * step), (y, x - sign * step)] {
            let holds =
                |input: &usize, old| feeds[*input].as_ref().is_some_and(|it| has_number(it, |number| number == old));
            for (old, new) in [(old, new), (-old, -new)] {
                let inputs = self.changeable(&feeds).into_iter().filter(|input| holds(input, old));
                let replaced = |input| with_numbers(&feeds, input, |_, it| if it == old { new } else { it });
                candidates.extend(inputs.take(MAX_SUBSTITUTIONS).filter_map(replaced));
            }
            let mut axes = open_axes(self.inputs, &feeds);
            axes.retain(|axis| axis.size as f64 == old && new >= 1.0);
            let groups =
                [&axes[..]].into_iter().chain(axes.chunks(1).filter(|_| axes.len() > 1).take(MAX_SUBSTITUTIONS));
            candidates
                .extend(groups.filter(|it| !it.is_empty()).filter_map(|it| resized(&feeds, it, new.round() as usize)));
        }
        for candidate in candidates {
            if self.is_reached(goal) || !self.can_afford(extra_work) {
                break;
            }
            self.attempt_for(goal, &feeds, candidate)?;
        }
        Ok(())
    }

    pub(super) fn search(&mut self, goal: usize) -> Result<(), Verdict> {
        let extra_work = if self.is_missed(goal) { self.budget.random_work } else { 0 };
        self.substitute(goal, 0)?;
        let Some((feeds, approach)) = self.nearest.get(&goal).cloned().filter(|_| self.can_afford(extra_work)) else {
            return Ok(());
        };
        let Some(line) = self.choose_line(&feeds, &approach) else { return Ok(()) };
        self.trials.tracker.iter_mut().for_each(|tracker| tracker.focus = Some((goal, approach.element)));
        let outcome = self.search_along(goal, &feeds, &approach, &line, extra_work);
        self.trials.tracker.iter_mut().for_each(|tracker| tracker.focus = None);
        outcome
    }

    fn choose_line(&mut self, feeds: &Feeds, approach: &Approach) -> Option<Line> {
        let mut inputs = self.changeable(feeds);
        inputs.retain(|&input| feeds[input].as_ref().is_some_and(|it| it.strings().is_none()));
        if (inputs.is_empty() || self.random.below(if approach.is_integer { 2 } else { 6 }) == 0)
            && let Some(axes) = choose_axes(self.inputs, feeds, &mut self.random)
        {
            return Some(Line::Size(axes));
        }
        let input = *self.random.pick(&inputs)?;
        let tensor = feeds[input].as_ref()?;
        let (count, kind) = (number_count(tensor), self.random.below(6));
        let one = if kind == 0 { self.random.below(count) } else { approach.element % count };
        let step = |at: usize| match kind {
            0 | 1 => f64::from(at == one),
            2 | 3 => 1.0,
            4 => number_at(tensor, at),
            _ => self.random.between(-1.0, 1.0),
        };
        let length = if is_inexact(tensor.dtype()) { 0.25 } else { 1.0 };
        Some(Line::Values(input, (0..count).map(step).map(|step| step * length).collect()))
    }

    /// The secant method on the gap between the operands, with bisection once the root is bracketed.
    fn search_along(
        &mut self,
        goal: usize,
        start: &Rc<Feeds>,
        first: &Approach,
        line: &Line,
        extra_work: u64,
    ) -> Result<(), Verdict> {
        let margin = if first.is_integer {
            1.0
        } else {
            (first.gap().abs() / 8.0).max(first.operands[1].abs() / 64.0).max(1e-6)
        };
        let target = if first.wanted == Ordering::Equal { 0.0 } else { margin * f64::from(first.wanted as i8) };
        // Pairs of a position on the line and the distance from the target there.
        let (mut last, mut opposite) = ((0.0, first.gap() - target), None::<(f64, f64)>);
        let (mut position, mut previous, mut flat_steps) = (1.0, Feeds::clone(start), 0);
        for _ in 0..MAX_STEPS {
            let moved = match line {
                Line::Values(input, steps) => with_numbers(start, *input, |at, it| it + position * steps[at]),
                Line::Size(axes) => resized(start, axes, (axes[0].size as f64 + position).round().max(1.0) as usize),
            };
            let Some(feeds) =
                moved.filter(|it| *it != previous && position.abs() < 1e12 && self.can_afford(extra_work))
            else {
                break;
            };
            previous.clone_from(&feeds);
            let approach = self.attempt_for(goal, start, feeds)?;
            if self.is_reached(goal) {
                break;
            }
            let Some(now) = approach.map(|it| (position, it.gap() - target)) else {
                position = if last.0 == 0.0 && position == 1.0 { -1.0 } else { f64::midpoint(last.0, position) };
                continue;
            };
            if now.1 * last.1 < 0.0 {
                opposite = Some(last);
            }
            let secant = now.0 - now.1 * (now.0 - last.0) / (now.1 - last.1);
            flat_steps += usize::from(now.1 == last.1 && opposite.is_none());
            position = match opposite {
                Some((end, _)) if (secant - end) * (secant - now.0) < 0.0 => secant,
                Some((end, _)) => f64::midpoint(end, now.0),
                None if flat_steps > 3 => break,
                None if now.1 == last.1 => -16.0 * position,
                None => secant,
            };
            last = now;
        }
        Ok(())
    }

    /// Runs `feeds`, which were made from `start`, and returns how near they came.
    fn attempt_for(&mut self, goal: usize, start: &Feeds, feeds: Feeds) -> Result<Option<Approach>, Verdict> {
        let observation = self.attempt(feeds.clone(), false)?;
        if self.is_reached(goal) {
            self.try_around(start, &feeds)?;
        }
        Ok(observation.approaches.get(&goal).copied())
    }

    /// `feeds`, which were made from `start`, have reached a goal. That may not have had any effect on the outputs yet.
    fn try_around(&mut self, start: &Feeds, feeds: &Feeds) -> Result<(), Verdict> {
        let mut variations = vec![self.with_jitter(feeds)];
        if let Some((input, value)) = first_change(start, feeds) {
            self.dictionary.add_solution(value);
            let step =
                if feeds[input].as_ref().is_some_and(|it| is_inexact(it.dtype())) { value.abs() / 8192.0 } else { 1.0 };
            let moved = |step: f64| with_numbers(feeds, input, |_, it| if it == value { it + step } else { it });
            variations.extend([with_numbers(feeds, input, |_, _| value), moved(step), moved(-step)]);
        }
        for variation in variations.into_iter().flatten().filter(|it| it != feeds) {
            if self.can_afford(0) {
                self.attempt(variation, true)?;
            }
        }
        Ok(())
    }
}

/// An input that has another number in `new`, and that number.
fn first_change(old: &Feeds, new: &Feeds) -> Option<(usize, f64)> {
    old.iter().zip(new).enumerate().find_map(|(input, (old, new))| {
        let (old, new) =
            old.as_ref().zip(new.as_ref()).filter(|(old, new)| old.shape() == new.shape() && old != new)?;
        let at = (0..number_count(old)).find(|&at| number_at(old, at).to_bits() != number_at(new, at).to_bits())?;
        Some((input, number_at(new, at)))
    })
}
