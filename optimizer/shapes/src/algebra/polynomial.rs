//! Small polynomials over symbols, in a canonical form.

use smallvec::{SmallVec, smallvec};

/// Beyond these limits, a sum or product becomes an opaque symbol, so that each step takes constant time.
const MAX_TERMS: usize = 8;
const MAX_DEGREE: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Term {
    /// Sorted; none is itself a polynomial.
    pub factors: SmallVec<[u32; 4]>,
    pub coefficient: i64,
}

/// The terms are nonzero, and sorted by their distinct factors. Operations return `None` on overflow.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Polynomial(SmallVec<[Term; 2]>);

impl Polynomial {
    pub fn constant(coefficient: i64) -> Self {
        Self((coefficient != 0).then(|| Term { factors: SmallVec::new(), coefficient }).into_iter().collect())
    }

    pub fn symbol(id: u32) -> Self {
        Self(smallvec![Term { factors: smallvec![id], coefficient: 1 }])
    }

    pub fn terms(&self) -> &[Term] {
        &self.0
    }

    fn canonical(mut terms: SmallVec<[Term; 2]>) -> Option<Self> {
        terms.sort_unstable_by(|a, b| a.factors.cmp(&b.factors));
        let mut merged = SmallVec::<[Term; 2]>::new();
        for term in terms {
            match merged.last_mut() {
                Some(last) if last.factors == term.factors => {
                    last.coefficient = last.coefficient.checked_add(term.coefficient)?;
                }
                _ => merged.push(term),
            }
        }
        merged.retain(|term| term.coefficient != 0);
        (merged.len() <= MAX_TERMS).then_some(Self(merged))
    }

    pub fn plus(mut self, other: Self) -> Option<Self> {
        self.0.extend(other.0);
        Self::canonical(self.0)
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        let mut terms = SmallVec::new();
        for (a, b) in self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b))) {
            let mut factors: SmallVec<[u32; 4]> = a.factors.iter().chain(&b.factors).copied().collect();
            factors.sort_unstable();
            (factors.len() <= MAX_DEGREE).then_some(())?;
            terms.push(Term { factors, coefficient: a.coefficient.checked_mul(b.coefficient)? });
        }
        Self::canonical(terms)
    }

    /// Divides by a single term, if it divides every term.
    pub fn over(mut self, divisor: &Term) -> Option<Self> {
        for term in &mut self.0 {
            (term.coefficient.checked_rem(divisor.coefficient)? == 0).then_some(())?;
            term.coefficient /= divisor.coefficient;
            for factor in &divisor.factors {
                let position = term.factors.iter().position(|own| own == factor)?;
                term.factors.remove(position);
            }
        }
        Self::canonical(self.0)
    }

    /// The constant term, and the others.
    pub fn split_constant(mut self) -> (i64, Self) {
        let has_constant = self.0.first().is_some_and(|term| term.factors.is_empty());
        (if has_constant { self.0.remove(0).coefficient } else { 0 }, self)
    }
}
