//! Keeps the values of `--bind` and `--plugin-option` out of a report, since either may be a key or a token.

use grapline_support::paths::without_credentials;
use serde_json::Value;

use crate::document::Document;

const FLAGS: [&str; 2] = [BIND, PLUGIN_OPTION];
const BIND: &str = "--bind";
const PLUGIN_OPTION: &str = "--plugin-option";
const MASK: &str = "***";
/// The prefixes of errors about those flags. The rest of such a message may quote the value, in part or reformatted.
const ERROR_PREFIXES: [&str; 2] = ["cannot bind \"", "cannot set the plugin option \""];

#[derive(Default)]
pub struct Secrets {
    /// Each flag, with its name and its value.
    given: Vec<(&'static str, String, String)>,
}

impl Secrets {
    /// Each is `NAME=VALUE`.
    pub fn new(bind: &[String], plugin_options: &[String]) -> Self {
        let all = bind.iter().map(|it| (BIND, it)).chain(plugin_options.iter().map(|it| (PLUGIN_OPTION, it)));
        let split = all.map(|(flag, assignment)| (flag, name_and_value(assignment)));
        Self { given: split.map(|(flag, (name, value))| (flag, name.to_owned(), value.to_owned())).collect() }
    }

    pub fn is_empty(&self) -> bool {
        self.given.is_empty()
    }

    /// Removes the secrets from the config, and from every message that a plugin or a model run may have produced.
    pub fn remove_from(&self, document: &mut Document) {
        let Document { error, warnings, notes, passes, verification, config, target, .. } = document;
        config.iter_mut().for_each(|config| self.remove_parameters(config));
        *error = error.take().map(|error| without_cause(&error).unwrap_or(error));
        let failures = passes.iter_mut().flat_map(|pass| &mut pass.failure);
        let messages = verification.iter_mut().flat_map(|it| it.problem.iter_mut().chain(&mut it.notes));
        let reasons = target.iter_mut().flat_map(|target| &mut target.refusals).map(|refusal| &mut refusal.reason);
        let variants = self.variants();
        for text in error.iter_mut().chain(warnings).chain(notes).chain(failures).chain(messages).chain(reasons) {
            variants.iter().for_each(|variant| *text = text.replace(variant, MASK));
        }
    }

    /// The same for one message.
    pub fn masked(&self, message: &str) -> String {
        let message = without_cause(message).unwrap_or_else(|| message.to_owned());
        self.variants().iter().fold(message, |text, variant| text.replace(variant, MASK))
    }

    /// Removed rather than masked: a mask would be passed to the plugin if the config were read back.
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
    fn variants(&self) -> Vec<String> {
        let values = self.given.iter().map(|(.., value)| value.as_str());
        let items = values.clone().filter(|value| value.trim_start().starts_with(['[', '{', '"', '\'']));
        let items = items.flat_map(|value| value.split(['[', ']', '{', '}', ',', ':', '"', '\'']));
        // Short values and booleans are not secrets, and masking them would garble counts and common words.
        let is_plain = |text: &&str| text.len() < 4 || ["true", "false"].contains(&&*text.to_lowercase());
        let escaped_forms = |text: &str| {
            let quoted = format!("{text:?}");
            [text.to_owned(), quoted[1..quoted.len() - 1].to_owned(), text.as_bytes().escape_ascii().to_string()]
        };
        let mut all =
            Vec::from_iter(values.chain(items).map(str::trim).filter(|it| !is_plain(it)).flat_map(escaped_forms));
        all.sort_by_key(|text| std::cmp::Reverse(text.len()));
        all
    }
}

/// Masks the values, and the credentials in URLs, in a command line.
pub fn mask_arguments(arguments: &mut [String]) {
    let mut follows_flag = false;
    for argument in arguments {
        *argument = without_credentials(argument);
        let joined = || FLAGS.into_iter().find_map(|flag| argument.strip_prefix(flag)?.strip_prefix('='));
        match std::mem::take(&mut follows_flag).then_some(argument.as_str()).or_else(joined) {
            Some(assignment) => argument.replace_range(argument.len() - name_and_value(assignment).1.len().., MASK),
            None => follows_flag = FLAGS.contains(&argument.as_str()),
        }
    }
}

fn name_and_value(assignment: &str) -> (&str, &str) {
    assignment.split_once('=').unwrap_or(("", assignment))
}

fn without_cause(error: &str) -> Option<String> {
    let (start, rest) = ERROR_PREFIXES.iter().find_map(|start| Some((start, error.strip_prefix(start)?)))?;
    let name = rest.split_inclusive(['=', '"']).next().filter(|name| name.ends_with('=')).unwrap_or_default();
    Some(format!("{start}{name}{MASK}\"; the cause may show the value, so only standard error has it"))
}
