//! Arithmetic on dims, over unbounded integers. Only [`Symbols::wrap`] models overflow.

use smallvec::SmallVec;

use super::{Bounds, Dim, Function, Symbols, polynomial::Polynomial};

/// Keeps each step of a long chain of broadcasts constant-time.
const MAX_BROADCAST_SET: usize = 16;

impl Symbols {
    pub fn add(&mut self, a: Dim, b: Dim) -> Dim {
        if let Some(sum) = a.known().zip(b.known()).and_then(|(a, b)| a.checked_add(b)) {
            return Dim::of(sum);
        }
        match self.polynomial(a).zip(self.polynomial(b)).and_then(|(a, b)| a.plus(b)) {
            Some(sum) => self.dim_of(sum),
            None => self.apply(Function::Sum, &[a.min(b), a.max(b)], self.bounds(a).plus(self.bounds(b))),
        }
    }

    pub fn sub(&mut self, a: Dim, b: Dim) -> Dim {
        let negated = self.mul(b, Dim::of(-1));
        self.add(a, negated)
    }

    /// `a - b`, if that is a constant.
    pub fn difference(&self, a: Dim, b: Dim) -> Option<i64> {
        let ((a, rest_of_a), (b, rest_of_b)) =
            (self.polynomial(a)?.split_constant(), self.polynomial(b)?.split_constant());
        a.checked_sub(b).filter(|_| rest_of_a == rest_of_b)
    }

    pub fn mul(&mut self, a: Dim, b: Dim) -> Dim {
        if let Some(product) = a.known().zip(b.known()).and_then(|(a, b)| a.checked_mul(b)) {
            return Dim::of(product);
        }
        if a == Dim::ONE || b == Dim::ONE {
            return if a == Dim::ONE { b } else { a };
        }
        match self.polynomial(a).zip(self.polynomial(b)).and_then(|(a, b)| a.times(&b)) {
            Some(product) => self.dim_of(product),
            None => self.apply(Function::Product, &[a.min(b), a.max(b)], self.bounds(a).times(self.bounds(b))),
        }
    }

    pub fn product(&mut self, dims: &[Dim]) -> Dim {
        dims.iter().fold(Dim::ONE, |product, &dim| self.mul(product, dim))
    }

    /// A dim whose product with `divisor` is `dividend`.
    fn exact_quotient(&mut self, dividend: Dim, divisor: Dim) -> Option<Dim> {
        if dividend == divisor && divisor != Dim::ZERO {
            return Some(Dim::ONE);
        }
        let divisor = self.polynomial(divisor)?;
        let [term] = divisor.terms() else { return None };
        let quotient = self.polynomial(dividend)?.over(term)?;
        Some(self.dim_of(quotient))
    }

    /// The result is meaningless if the divisor turns out to be 0.
    pub fn floor_div(&mut self, a: Dim, b: Dim) -> Dim {
        if let Some(quotient) = self.exact_quotient(a, b) {
            return quotient;
        }
        let bounds = match b.known() {
            Some(divisor @ 1..) => match self.divide_terms(a, divisor) {
                Some((quotient, _)) => return quotient,
                None => self.bounds(a).divided(divisor),
            },
            _ if self.is_nonnegative(a) && self.is_nonnegative(b) => Bounds { low: 0, ..self.bounds(a) },
            _ => Bounds::ANY,
        };
        self.apply(Function::FloorDiv, &[a, b], bounds)
    }

    /// The divisor is positive.
    pub fn ceil_div(&mut self, a: Dim, divisor: i64) -> Dim {
        let raised = self.add(a, Dim::of(divisor - 1));
        self.floor_div(raised, Dim::of(divisor))
    }

    pub fn floor_mod(&mut self, a: Dim, b: Dim) -> Dim {
        if self.exact_quotient(a, b).is_some() {
            return Dim::ZERO;
        }
        let bounds = match b.known() {
            Some(divisor @ 1..) => match self.divide_terms(a, divisor) {
                Some((_, remainder)) => return Dim::of(remainder),
                None => Bounds::between(0, divisor - 1),
            },
            _ if self.is_nonnegative(b) => Bounds { low: 0, ..self.bounds(b) },
            _ => Bounds::ANY,
        };
        self.apply(Function::FloorMod, &[a, b], bounds)
    }

    /// The quotient and remainder, if the positive divisor divides every term but the constant one.
    fn divide_terms(&mut self, a: Dim, divisor: i64) -> Option<(Dim, i64)> {
        let (constant, rest) = self.polynomial(a)?.split_constant();
        let rest = rest.over(Polynomial::constant(divisor).terms().first()?)?;
        let quotient = rest.plus(Polynomial::constant(constant.div_euclid(divisor)))?;
        Some((self.dim_of(quotient), constant.rem_euclid(divisor)))
    }

    /// Whether `a <= b` is certain.
    pub fn is_at_most(&mut self, a: Dim, b: Dim) -> bool {
        let (of_a, of_b) = (self.bounds(a), self.bounds(b));
        if a == b || of_a.high <= of_b.low && of_a.high < Bounds::ANY.high && of_b.low > Bounds::ANY.low {
            return true;
        }
        a.known().is_none() && b.known().is_none() && {
            let difference = self.sub(b, a);
            self.is_nonnegative(difference)
        }
    }

    pub fn max(&mut self, a: Dim, b: Dim) -> Dim {
        self.ordered(a, b).map_or_else(|| self.extreme(Function::Max, a, b, i128::max), |(_, greater)| greater)
    }

    pub fn min(&mut self, a: Dim, b: Dim) -> Dim {
        self.ordered(a, b).map_or_else(|| self.extreme(Function::Min, a, b, i128::min), |(lesser, _)| lesser)
    }

    fn ordered(&mut self, a: Dim, b: Dim) -> Option<(Dim, Dim)> {
        [(a, b), (b, a)].into_iter().find(|&(lesser, greater)| self.is_at_most(lesser, greater))
    }

    fn extreme(&mut self, function: Function, a: Dim, b: Dim, pick: fn(i128, i128) -> i128) -> Dim {
        let (of_a, of_b) = (self.bounds(a), self.bounds(b));
        let bounds = Bounds { low: pick(of_a.low, of_b.low), high: pick(of_a.high, of_b.high) };
        self.apply(function, &[a.min(b), a.max(b)], bounds)
    }

    /// The size that two sizes broadcast to, given that they do; `None` if they cannot.
    pub fn broadcast(&mut self, a: Dim, b: Dim) -> Option<Dim> {
        match (a.known(), b.known()) {
            _ if a == b => return Some(a),
            (Some(1), _) => return Some(b),
            (_, Some(1)) | (Some(_), None) => return Some(a),
            (None, Some(_)) => return Some(b),
            (Some(_), Some(_)) => return None,
            (None, None) => {}
        }
        let mut set = SmallVec::<[Dim; 4]>::new();
        for dim in [a, b] {
            set.extend_from_slice(self.arguments_of(Function::Broadcast, dim).unwrap_or(&[dim]));
        }
        set.sort_unstable();
        set.dedup();
        if set.len() > MAX_BROADCAST_SET {
            set = [a.min(b), a.max(b)][..].into();
        }
        // Values that are broadcast as sizes go through `max(_, 0)` first, so the members are not negative.
        Some(self.apply(Function::Broadcast, &set, Bounds::SIZE))
    }

    /// `size`, but 1 if both sizes are 0.
    pub fn one_if_both_zero(&mut self, size: Dim, other: Dim) -> Dim {
        let is_applied = self.arguments_of(Function::OneIfBothZero, size).is_some_and(|given| given[1] == other);
        if is_applied || self.is_positive(size) || self.is_positive(other) {
            return size;
        }
        if other == Dim::ZERO {
            return self.max(size, Dim::ONE);
        }
        self.apply(Function::OneIfBothZero, &[size, other], Bounds::SIZE)
    }

    /// `dim` after wrapping to `int32` or `int64`, whose range is `width`.
    pub fn wrap(&mut self, dim: Dim, width: Bounds) -> Dim {
        let is_narrow = width == Bounds::INT32;
        match dim.known() {
            Some(value) if is_narrow => Dim::of((value as i32).into()),
            _ if self.bounds(dim).is_within(width) => dim,
            _ => self.apply(if is_narrow { Function::Wrap32 } else { Function::Wrap64 }, &[dim], width),
        }
    }

    /// A dim that [`Self::wrap`] turns into the same value as `dim`.
    pub fn unwrap(&self, dim: Dim, width: Bounds) -> Dim {
        let narrow = self.arguments_of(Function::Wrap32, dim).filter(|_| width == Bounds::INT32);
        narrow.or_else(|| self.arguments_of(Function::Wrap64, dim)).map_or(dim, |arguments| arguments[0])
    }
}
