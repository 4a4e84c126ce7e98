//! `tf.saved_model.load` makes a Python parameter of each input key, and fails if it cannot.

/// Python's keywords, and the parameter that a signature's `__call__` has already.
const RESERVED: &str = "False None True and as assert async await break class continue def del elif else except finally \
    for from global if import in is lambda nonlocal not or pass raise return self try while with yield";

/// The parameter name that TensorFlow's `sanitize_arg_name` derives from a key.
fn parameter(key: &str) -> String {
    let name: String = key.chars().map(|c| if c.is_alphanumeric() { c } else { '_' }).collect();
    if name.starts_with(char::is_alphabetic) { name } else { format!("arg_{name}") }
}

/// TensorFlow keeps non-ASCII digits, but Python allows few of them in an identifier.
fn is_odd_numeral(c: char) -> bool {
    c.is_numeric() && !c.is_ascii()
}

/// Why `key` cannot be an input key alongside the `others`.
pub fn problem<'a>(key: &str, mut others: impl Iterator<Item = &'a String>) -> Option<String> {
    let name = parameter(key);
    if RESERVED.split(' ').any(|word| word == name) || name.contains(is_odd_numeral) {
        return Some(format!("{name:?} cannot be the name of its Python parameter"));
    }
    let twin = others.find(|other| parameter(other) == name)?;
    Some(format!("{key:?} and {twin:?} would both be the Python parameter {name:?}"))
}

/// `wanted`, or else a similar key that has no [`problem`].
pub fn free_key<'a>(wanted: &str, others: impl Iterator<Item = &'a String> + Clone) -> String {
    let mut key = wanted.replace(is_odd_numeral, "_");
    while problem(&key, others.clone()).is_some() {
        key.push_str("_1");
    }
    key
}
