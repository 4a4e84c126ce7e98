//! Keeps the values of `--bind` and `--plugin-option` out of a report, since either may be a key or a token.

use serde_json::Value;

use crate::document::Document;

const FLAGS: [&str; 2] = [BIND, PLUGIN_OPTION];
const BIND: &str = "--bind";
const PLUGIN_OPTION: &str = "--plugin-option";
const MASK: &str = "***";
/// How an error about one of those flags starts. It goes on to quote the value, in parts and in other spellings.
const REFUSALS: [&str; 2] = ["cannot bind \"", "cannot set the plugin option \""];

#[derive(Default)]
pub struct Secrets {
    /// Each flag, with its name and its value.
    given: Vec<(&'static str, String, String)>,
}

impl Secrets {
    /// Takes them out of the command line.
    pub fn take_from(arguments: &mut [String]) -> Self {
        let (mut secrets, mut pending) = (Self::default(), None);
        for argument in arguments {
            let joined =
                || FLAGS.into_iter().find(|flag| argument.strip_prefix(flag).is_some_and(|it| it.starts_with('=')));
            match pending.take().map(|flag| (flag, 0)).or_else(|| joined().map(|flag| (flag, flag.len() + 1))) {
                Some((flag, start)) => {
                    let (name, value) = argument[start..].split_once('=').unwrap_or(("", &argument[start..]));
                    secrets.given.push((flag, name.to_owned(), value.to_owned()));
                    argument.replace_range(argument.len() - value.len().., MASK);
                }
                None => pending = FLAGS.into_iter().find(|flag| flag == argument),
            }
        }
        secrets
    }

    pub fn is_empty(&self) -> bool {
        self.given.is_empty()
    }

    /// Takes them out of the config, and out of all that a plugin or a run of the model may have said.
    pub fn remove_from(&self, document: &mut Document) {
        let Document { error, warnings, notes, passes, verification, config, target, .. } = document;
        config.iter_mut().for_each(|config| self.remove_parameters(config));
        *error = error.take().map(|error| without_cause(&error).unwrap_or(error));
        let failures = passes.iter_mut().flat_map(|pass| &mut pass.failure);
        let accounts = verification.iter_mut().flat_map(|it| it.problem.iter_mut().chain(&mut it.notes));
        let reasons = target.iter_mut().flat_map(|target| &mut target.refusals).map(|refusal| &mut refusal.reason);
        let spellings = self.spellings();
        for text in error.iter_mut().chain(warnings).chain(notes).chain(failures).chain(accounts).chain(reasons) {
            spellings.iter().for_each(|spelling| *text = text.replace(spelling, MASK));
        }
    }

    /// A mask in their place would reach the plugin when the config is read back.
    fn remove_parameters(&self, config: &mut Value) {
        let entries = config.pointer_mut("/rewriter_config/custom_optimizers").and_then(Value::as_array_mut);
        let options = self.given.iter().filter(|(flag, ..)| *flag == PLUGIN_OPTION);
        for entry in entries.into_iter().flatten() {
            for (name, key) in options.clone().filter_map(|(_, path, _)| path.split_once('.')) {
                if entry["name"] == name
                    && let Some(Value::Object(parameters)) = entry.get_mut("parameter_map")
                {
                    parameters.remove(key);
                }
            }
        }
    }

    /// Each value, and each item of one that is a list or is quoted. The longest come first.
    fn spellings(&self) -> Vec<String> {
        let values = self.given.iter().map(|(.., value)| value.as_str());
        let items = values.clone().filter(|value| value.trim_start().starts_with(['[', '{', '"', '\'']));
        let items = items.flat_map(|value| value.split(['[', ']', '{', '}', ',', ':', '"', '\'']));
        // Such a value hides nothing, and masking it would garble counts and common words.
        let is_plain = |text: &&str| text.len() < 4 || ["true", "false"].contains(&&*text.to_lowercase());
        let spell = |text: &str| {
            let quoted = format!("{text:?}");
            [text.to_owned(), quoted[1..quoted.len() - 1].to_owned(), text.as_bytes().escape_ascii().to_string()]
        };
        let mut all = Vec::from_iter(values.chain(items).map(str::trim).filter(|it| !is_plain(it)).flat_map(spell));
        all.sort_by_key(|text| std::cmp::Reverse(text.len()));
        all
    }
}

fn without_cause(error: &str) -> Option<String> {
    let (start, rest) = REFUSALS.iter().find_map(|start| Some((start, error.strip_prefix(start)?)))?;
    let name = rest.split_inclusive(['=', '"']).next().filter(|name| name.ends_with('=')).unwrap_or_default();
    Some(format!("{start}{name}{MASK}\"; the cause may show the value, so only standard error has it"))
}
