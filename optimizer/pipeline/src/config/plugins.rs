//! The settings that concern plugins.

use grapline_ir::DeviceName;
use grapline_proto::{descriptor, did_you_mean, pb::rewriter_config::CustomGraphOptimizer};
use grapline_support::{
    ConfigError,
    yaml::{Data, Item, Syntax},
};
use prost_reflect::DynamicMessage;

use super::{Config, fields::Filler, scalars::BytesAs};
use crate::Registry;

impl Config {
    /// Sets one parameter of a plugin's optimizer from `NAME.KEY=VALUE`. `VALUE` is YAML, or else plain text.
    pub fn set_plugin_option(&mut self, assignment: &str, registry: &Registry) -> Result<(), ConfigError> {
        let fail = |problem: &str| ConfigError::new(format!("cannot set the plugin option {assignment:?}: {problem}"));
        let parts = assignment.split_once('=').and_then(|(path, value)| Some((path.split_once('.')?, value)));
        let ((name, key), value) =
            parts.filter(|((_, key), _)| !key.is_empty()).ok_or_else(|| fail("write NAME.KEY=VALUE"))?;
        let plugins: Vec<_> = registry.plugins().map(|(name, _)| name).collect();
        let Some(position) = plugins.iter().position(|&plugin| plugin == name) else {
            let hint = did_you_mean(name, &plugins);
            let hint = if hint.is_empty() { "; `grapline plugin check` lists a library's optimizers" } else { &hint };
            return Err(fail(&format!("no plugin has an optimizer named {name:?}{hint}")));
        };
        let text = |text: &str| Item::from(Data::Text(text.to_owned()));
        let value =
            Syntax::Yaml.parse(value).ok().filter(|item| item.data != Data::Null).unwrap_or_else(|| text(value));
        let map = |key, value| Item::from(Data::Map(vec![(text(key), value)]));
        let root = descriptor("RewriterConfig");
        let entry = root.child_messages().find(|message| message.name() == "CustomGraphOptimizer");
        let mut message = DynamicMessage::new(entry.expect("the schema has this message"));
        let filler = Filler { registry, bytes_as: BytesAs::TextUnlessAmbiguous };
        filler
            .fill(&mut message, &map("parameter_map", map(key, value)), name)
            .map_err(|error| fail(&error.message))?;
        let given: CustomGraphOptimizer = message.transcode_to().map_err(|error| fail(&error.to_string()))?;

        // Plugins with an entry run before those without, so give earlier plugins an entry too, to keep the order.
        let customs = &mut self.rewriter.custom_optimizers;
        for &plugin in plugins[..=position].iter().filter(|&&plugin| !self.skipped.contains(plugin)) {
            if customs.iter().all(|custom| custom.name != plugin) {
                customs.push(CustomGraphOptimizer { name: plugin.to_owned(), ..Default::default() });
            }
        }
        for custom in customs.iter_mut().filter(|custom| custom.name == name) {
            custom.parameter_map.extend(given.parameter_map.clone());
        }
        Ok(())
    }

    /// Sets the device type, such as `GPU`, to assume for unplaced nodes.
    pub fn set_device(&mut self, device_type: &str) -> Result<(), ConfigError> {
        let names = [format!("/{device_type}:0"), format!("/device:{device_type}:0")];
        let kind =
            names.iter().find_map(|name| DeviceName::parse(name)?.kind).filter(|kind| kind.len() == device_type.len());
        let problem =
            || ConfigError::new(format!("{device_type:?} is not a device type; write one such as CPU or GPU"));
        self.device = Some(kind.ok_or_else(problem)?);
        Ok(())
    }
}
