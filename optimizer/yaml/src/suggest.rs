//! Suggestions for a misspelled name.

/// A message suffix such as `; did you mean "a" or "b"?`. Empty if no candidate is close to `given`.
pub fn did_you_mean<S: AsRef<str>>(given: &str, candidates: impl IntoIterator<Item = S>) -> String {
    const SHOWN: usize = 3;
    let given = given.to_lowercase();
    let mut near: Vec<_> = candidates
        .into_iter()
        .filter_map(|name| Some((distance(&given, &name.as_ref().to_lowercase())?, name.as_ref().to_owned())))
        .collect();
    near.sort_unstable();
    near.dedup();
    let best = near.iter().take_while(|(distance, _)| *distance == near[0].0);
    let names: Vec<_> = best.take(SHOWN).map(|(_, name)| format!("{name:?}")).collect();
    match names.as_slice() {
        [] => String::new(),
        [only] => format!("; did you mean {only}?"),
        [others @ .., last] => format!("; did you mean {} or {last}?", others.join(", ")),
    }
}

/// A name without its scope or prefix ranks like a one-character typo. Any other substring ranks after all typos.
fn distance(given: &str, name: &str) -> Option<usize> {
    // Edit distance takes quadratic time.
    const LONGEST: usize = 512;
    if given.is_empty() || given.len() > LONGEST {
        return None;
    }
    if name.strip_suffix(given).is_some_and(|scope| scope.ends_with(['/', '_'])) {
        return Some(1);
    }
    let allowed = (given.len() / 3).clamp(1, 4);
    let edits = (given.len().abs_diff(name.len()) <= allowed).then(|| strsim::osa_distance(given, name));
    edits
        .filter(|&edits| edits <= allowed)
        .or_else(|| (given.len() >= 3 && name.contains(given)).then_some(allowed + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_nearest_names_are_offered() {
        let names = ["model/dense/Softmax", "constfold", "conv_1", "conv_2", "conv_11", "dependency"];
        assert_eq!(did_you_mean("constfodl", names), r#"; did you mean "constfold"?"#);
        assert_eq!(did_you_mean("softmax", names), r#"; did you mean "model/dense/Softmax"?"#);
        assert_eq!(did_you_mean("conv_3", names), r#"; did you mean "conv_1" or "conv_2"?"#);
        assert_eq!(did_you_mean("dep", names), r#"; did you mean "dependency"?"#);
        assert_eq!(did_you_mean("layout", names), "");
    }
}
