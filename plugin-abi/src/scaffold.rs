//! The files of a new plugin. They include a copy of this crate, so that the plugin builds offline.

macro_rules! own_files {
    ($($path:literal),*) => { [$((concat!("sdk/", $path), include_str!(concat!("../", $path)))),*] };
}

const SDK: &[(&str, &str)] = &own_files![
    "include/grapline_plugin.h",
    "src/lib.rs",
    "src/sys.rs",
    "src/sdk/attr.rs",
    "src/sdk/elements.rs",
    "src/sdk/entry.rs",
    "src/sdk/graph.rs",
    "src/sdk/host.rs",
    "src/sdk/mod.rs",
    "src/sdk/tensor.rs",
    "src/sdk/view.rs",
    "src/sdk/wire.rs"
];

/// This module's declaration in `lib.rs`, which is removed from the copy.
const DECLARATION: &str = "#[cfg(feature = \"scaffold\")]\n#[doc(hidden)]\npub mod scaffold;\n";

/// Each file's path and contents. `name` is an identifier.
pub fn files(name: &str) -> impl Iterator<Item = (&'static str, String)> {
    let templates = [
        (".gitignore", "/target\n"),
        ("Cargo.toml", include_str!("../template/plugin.toml")),
        ("src/lib.rs", include_str!("../template/lib.rs")),
        ("sdk/Cargo.toml", include_str!("../template/sdk.toml")),
    ];
    let fill = move |text: &str| text.replace("SDK_VERSION", env!("CARGO_PKG_VERSION")).replace("PLUGIN_NAME", name);
    let sdk = SDK.iter().map(|&(path, text)| (path, text.replace(DECLARATION, "")));
    templates.map(|(path, text)| (path, fill(text))).into_iter().chain(sdk)
}
