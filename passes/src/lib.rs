//! The built-in passes of grapline.

use grapline_optimizer::Registry;

/// Every built-in pass.
pub fn registry() -> Registry {
    Registry::new()
}
