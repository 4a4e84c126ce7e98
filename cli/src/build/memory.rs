//! Keeps the models in progress within a memory budget.

use std::sync::{Condvar, Mutex, PoisonError};

use grapline_support::os;

use super::guard;

/// Where the system does not say how much is free.
const FALLBACK_BYTES: u64 = 4 << 30;

pub(super) struct MemoryBudget {
    limit: u64,
    used: Mutex<u64>,
    freed: Condvar,
}

pub(super) struct Reservation<'a> {
    budget: &'a MemoryBudget,
    bytes: u64,
}

impl MemoryBudget {
    pub fn new(limit: Option<u64>) -> Self {
        let limit = limit.or(os::available_memory().map(|free| free as u64 / 4 * 3)).unwrap_or(FALLBACK_BYTES);
        Self { limit, used: Mutex::new(0), freed: Condvar::new() }
    }

    /// Waits until there is room. What exceeds the whole budget runs alone.
    pub fn reserve(&self, bytes: u64) -> Reservation<'_> {
        let is_full = |used: &mut u64| *used > 0 && *used + bytes > self.limit;
        *self.freed.wait_while(guard(&self.used), is_full).unwrap_or_else(PoisonError::into_inner) += bytes;
        Reservation { budget: self, bytes }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        *guard(&self.budget.used) -= self.bytes;
        self.budget.freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn only_a_reservation_that_is_alone_exceeds_the_limit() {
        let budget = &MemoryBudget::new(Some(10));
        thread::scope(|scope| {
            for bytes in [3, 4, 6, 25] {
                scope.spawn(move || {
                    for _ in 0..200 {
                        let _reservation = budget.reserve(bytes);
                        thread::yield_now();
                        assert!(*guard(&budget.used) <= bytes.max(10));
                    }
                });
            }
        });
        assert_eq!(*guard(&budget.used), 0);
    }
}
