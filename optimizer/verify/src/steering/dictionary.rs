//! The values that are worth putting into an input: the graphs' own constants, and those that reached a goal.

use std::collections::BTreeSet;

use bytes::Bytes;
use grapline_ir::{Graph, Node};

use crate::{
    coverage::is_condition,
    pair::Pair,
    run::{
        numbers::{Random, to_numbers},
        state::for_each_reached,
    },
};

/// A larger constant is a weight.
const MAX_ELEMENTS: usize = 16;
/// Past this, in either direction, the order of two multiplications decides whether they overflow.
const MAX_MAGNITUDE: f64 = 1e12;
const MAX_SIZE: f64 = 1024.0;
const COMMON: [f64; 10] = [0.0, 1.0, -1.0, 0.5, -0.5, 2.0, -2.0, 6.0, 255.0, 1000.0];

#[derive(Default)]
pub(super) struct Dictionary {
    /// Values of inputs that reached a goal.
    solutions: Vec<f64>,
    /// The constants of conditions, and those that only one model has.
    likely: Vec<f64>,
    others: Vec<f64>,
    pub words: Vec<Bytes>,
}

impl Dictionary {
    pub fn add_constants(&mut self, pair: &Pair) {
        let (mut compared, mut words) = (BTreeSet::new(), BTreeSet::from([Bytes::new(), "GRÖSSE Ä 1, 二!".into()]));
        let [ours, theirs] = pair.sides.each_ref().map(|side| {
            let mut all = BTreeSet::new();
            for_each_reached(side.entry.model.program(), side.entry.roots(), |graph, node| {
                let boundaries = node.floats("boundaries").unwrap_or_default();
                all.extend(boundaries.iter().map(|&it| f64::from(it).to_bits()));
                words.extend(node.text("pattern").map(|it| Bytes::copy_from_slice(it.as_bytes())));
                let small =
                    node.constant().filter(|it| it.count() <= MAX_ELEMENTS).and_then(|it| it.leading_values().ok());
                let Some(tensor) = small else { return };
                let numbers = to_numbers(&tensor).into_iter().flatten();
                let numbers = numbers.filter(|it| (1.0 / MAX_MAGNITUDE..=MAX_MAGNITUDE).contains(&it.abs()));
                let numbers = Vec::from_iter(numbers.map(f64::to_bits));
                if is_compared(graph, node) {
                    compared.extend(numbers.iter().copied());
                    words.extend(tensor.strings().unwrap_or_default().iter().cloned());
                }
                all.extend(numbers);
            });
            all
        });
        compared.extend(ours.symmetric_difference(&theirs));
        self.likely = compared.into_iter().map(f64::from_bits).collect();
        self.others = ours.into_iter().map(f64::from_bits).collect();
        self.words = words.into_iter().collect();
    }

    pub fn add_solution(&mut self, value: f64) {
        self.solutions.extend(Some(value).filter(|it| it.is_finite() && !self.solutions.contains(it)));
    }

    /// Just past a constant that only one model has, or that a condition reads. It may be where a sequence is cut.
    pub fn draw_size(&self, random: &mut Random) -> Option<usize> {
        let sizes = self.likely.iter().filter(|it| it.fract() == 0.0 && (8.0..=MAX_SIZE).contains(*it));
        random.pick(&Vec::from_iter(sizes.map(|&it| it as usize + 1))).copied()
    }

    /// An entry, one of its neighbours, or its negative.
    pub fn draw(&self, random: &mut Random) -> f64 {
        let lists = [&self.solutions[..], &self.likely, &self.likely, &self.others, &COMMON];
        let value = *lists[random.below(lists.len())..].iter().find_map(|list| random.pick(list)).unwrap_or(&0.0);
        match random.below(12) {
            0 => value + 1.0,
            1 => value - 1.0,
            2 => value * 1.01,
            3 => value * 0.99,
            4 => -value,
            _ => value,
        }
    }
}

fn is_compared(graph: &Graph, constant: &Node) -> bool {
    constant.uses().iter().any(|used| is_condition(graph[used.node].op()))
}
