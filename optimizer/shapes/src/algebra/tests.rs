//! Random expressions, simplified symbolically and then evaluated, against plain arithmetic.

use proptest::{prelude::*, test_runner::RngSeed};

use super::{Bounds, Dim, Function, Symbols, symbols::Definition};

fn floor_div(a: i128, b: i128) -> i128 {
    if b == 0 { 0 } else { (a * b.signum()).div_euclid(b.abs()) }
}

fn apply(function: Function, arguments: &[i128]) -> i128 {
    match (function, arguments) {
        (Function::Sum, [a, b]) => a + b,
        (Function::Product, [a, b]) => a * b,
        (Function::FloorDiv, &[a, b]) => floor_div(a, b),
        (Function::FloorMod, &[a, b]) => a - floor_div(a, b) * b,
        (Function::Max, [a, b]) => *a.max(b),
        (Function::Min, [a, b]) => *a.min(b),
        (Function::Broadcast, sizes) if sizes.contains(&0) => 0,
        (Function::Broadcast, sizes) => *sizes.iter().max().unwrap(),
        (Function::Wrap32, &[a]) => (a as i32).into(),
        (Function::OneIfBothZero, &[a, b]) => a + i128::from(a == 0 && b == 0),
        _ => unreachable!(),
    }
}

fn evaluate(symbols: &Symbols, leaves: &[i128], dim: Dim) -> i128 {
    let value = |dim| evaluate(symbols, leaves, dim);
    match symbols.definition(dim) {
        None => dim.known().map_or_else(|| leaves[dim.symbol().unwrap() as usize], i128::from),
        Some(Definition::Applied(function, arguments)) => {
            apply(*function, &arguments.iter().copied().map(value).collect::<Vec<_>>())
        }
        Some(Definition::Polynomial(polynomial)) => {
            let factors = |ids: &[u32]| ids.iter().map(|&id| value(Dim::of_symbol(id))).product::<i128>();
            polynomial.terms().iter().map(|term| i128::from(term.coefficient) * factors(&term.factors)).sum()
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn simplification_keeps_values_and_bounds_hold(
        leaves in [0..4i128, 0..4i128, -4..4i128],
        steps in prop::collection::vec((0..10, any::<prop::sample::Index>(), any::<prop::sample::Index>()), 1..24),
    ) {
        let mut symbols = Symbols::default();
        let mut pool: Vec<_> = [Bounds::SIZE, Bounds::SIZE, Bounds::INT32].map(|b| symbols.fresh(b)).into();
        pool.extend([-2, 0, 1, 2, 3, 1 << 31].map(Dim::of));
        for (step, a, b) in steps {
            let (a, b) = (*a.get(&pool), *b.get(&pool));
            let [x, y] = [a, b].map(|dim| evaluate(&symbols, &leaves, dim));
            let are_sizes = symbols.is_nonnegative(a) && symbols.is_nonnegative(b);
            let (dim, expected) = match step {
                0 => (symbols.add(a, b), x + y),
                1 => (symbols.sub(a, b), x - y),
                2 => (symbols.mul(a, b), x * y),
                3 if y != 0 => (symbols.floor_div(a, b), floor_div(x, y)),
                4 if y != 0 => (symbols.floor_mod(a, b), apply(Function::FloorMod, &[x, y])),
                5 => (symbols.max(a, b), x.max(y)),
                6 => (symbols.min(a, b), x.min(y)),
                7 if are_sizes && (x == y || x == 1 || y == 1) => {
                    (symbols.broadcast(a, b).unwrap(), if x == 1 { y } else { x })
                }
                8 if are_sizes => (symbols.one_if_both_zero(a, b), apply(Function::OneIfBothZero, &[x, y])),
                _ => (symbols.wrap(a, Bounds::INT32), apply(Function::Wrap32, &[x])),
            };
            let bounds = symbols.bounds(dim);
            prop_assert_eq!(evaluate(&symbols, &leaves, dim), expected);
            prop_assert!((bounds.low..=bounds.high).contains(&expected));
            if expected.abs() < 1 << 33 {
                pool.push(dim);
            }
        }
    }
}
