//! Groups the entries of a section by the scopes in their names.

use std::{cmp::Reverse, collections::BTreeMap};

use grapline_support::human;

use super::{Change, Entry, Section, Tally};

pub struct Scope<'a> {
    /// Includes the trailing `/`; empty for names without a scope.
    pub prefix: &'a str,
    pub entries: Vec<&'a Entry>,
}

impl Section<'_> {
    /// Each entry in its innermost scope.
    pub fn scopes(&self) -> Vec<Scope<'_>> {
        grouped(&self.entries, usize::MAX)
    }

    /// At most `limit` scopes, as deep as possible while each has a few entries. Also returns the leftover entries.
    pub fn outer_scopes(&self, limit: usize) -> (Vec<Scope<'_>>, Vec<&Entry>) {
        /// Deeper scopes make nothing easier to read, and each depth costs a pass over the names.
        const MAX_DEPTH: usize = 8;
        let mut scopes = grouped(&self.entries, 1);
        for depth in 2..=MAX_DEPTH {
            // One scope around nearly everything, such as the model's name, is not informative.
            let is_lopsided = scopes.iter().any(|scope| 4 * scope.entries.len() > 3 * self.entries.len());
            let deeper = grouped(&self.entries, depth);
            if deeper.len() > limit.min(self.entries.len() / 4) && !is_lopsided {
                break;
            }
            scopes = deeper;
        }
        // A changed weight must not hide behind a larger scope that is only removed.
        scopes.sort_by_cached_key(|scope| {
            (scope.entries.iter().all(|entry| entry.change != Change::Changed), Reverse(scope.entries.len()))
        });
        let rest = scopes.split_off(limit.min(scopes.len())).into_iter().flat_map(|scope| scope.entries).collect();
        scopes.sort_by_key(|scope| scope.prefix);
        (scopes, rest)
    }
}

impl<'a> Scope<'a> {
    pub fn tally(&self) -> Tally {
        Tally::of(self.entries.iter().copied())
    }

    /// The most informative entries that fit in this many lines, but at least one; and the rest.
    pub fn split(&self, lines: usize) -> (Vec<&'a Entry>, Vec<&'a Entry>) {
        let (mut entries, mut seen) = (self.entries.clone(), BTreeMap::<_, usize>::new());
        // One of each kind comes before a second of any.
        entries.sort_by_cached_key(|entry| {
            (*seen.entry((entry.change, &entry.kind)).and_modify(|count| *count += 1).or_default(), entry.change)
        });
        let ends = entries.iter().scan(0, |used, entry| {
            *used += if entry.details.len() > 1 { 1 + entry.details.len() } else { 1 };
            Some(*used)
        });
        let rest = entries.split_off(ends.take_while(|&used| used <= lines).count().max(1));
        entries.sort_by_key(|entry| &entry.name);
        (entries, rest)
    }

    /// Such as `-53 Identity, +2 Const, 7 others`.
    pub fn commonest_kinds(entries: &[&Entry]) -> String {
        const SHOWN: usize = 4;
        let mut counts = BTreeMap::<_, u64>::new();
        entries.iter().for_each(|entry| *counts.entry((entry.change.sign(), &entry.kind)).or_default() += 1);
        let mut counts = Vec::from_iter(counts);
        counts.sort_by_key(|&(_, count)| Reverse(count));
        let shown = counts.iter().take(SHOWN);
        let mut parts: Vec<_> =
            shown.map(|((sign, kind), count)| format!("{sign}{} {kind}", human::count(*count))).collect();
        let others: u64 = counts.iter().skip(SHOWN).map(|(_, count)| count).sum();
        parts.extend((others > 0).then(|| human::counted(others, "other")));
        parts.join(", ")
    }
}

fn grouped(entries: &[Entry], depth: usize) -> Vec<Scope<'_>> {
    let mut scopes = BTreeMap::<_, Vec<_>>::new();
    entries.iter().for_each(|entry| scopes.entry(prefix(&entry.name, depth)).or_default().push(entry));
    scopes.into_iter().map(|(prefix, entries)| Scope { prefix, entries }).collect()
}

fn prefix(name: &str, depth: usize) -> &str {
    let slashes = name.trim_end_matches('/').match_indices('/');
    &name[..slashes.take(depth).last().map_or(0, |(index, _)| index + 1)]
}
