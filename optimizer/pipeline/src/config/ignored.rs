//! Warnings for RewriterConfig fields that are set but ignored.

use grapline_proto::pb::{
    VerifierConfig,
    rewriter_config::{CpuLayout, Toggle},
};

use crate::{Config, Registry};

impl Config {
    /// Passes are referred to by Grappler's names, whether or not they are registered.
    pub(crate) fn ignored_fields(&self, registry: &Registry, is_scheduled: impl Fn(&str) -> bool) -> Vec<String> {
        let Self { rewriter: config, device, .. } = self;
        let has_plugin = registry.plugins().next().is_some();
        let is_asked = |toggle| !matches!(toggle, Toggle::Default | Toggle::Off);
        let warn = |is_ignored: bool, field: &str, why: &str| is_ignored.then(|| format!("{field} is ignored: {why}"));
        let needs_pass = |is_set: bool, field, pass| {
            warn(is_set && !is_scheduled(pass), field, &format!("the pass {pass:?} does not run"))
        };
        let needs_mlir = |is_set, field| warn(is_set, field, "grapline has no MLIR");
        let timeout = |verifier: Option<VerifierConfig>, name: &str| {
            let is_set = verifier.is_some_and(|verifier| verifier.verification_timeout_in_ms != 0);
            warn(is_set, &format!("{name}.verification_timeout_in_ms"), "the verifier always runs to completion")
        };
        let layout = config.cpu_layout_conversion();
        let has_allocator_ops = config.scoped_allocator_opts.iter().any(|it| !it.enable_op.is_empty());
        let has_replicas = config.auto_parallel.is_some_and(|options| options.num_replicas != 0);
        let warnings = [
            needs_mlir(config.disable_tfg_optimizer, "disable_tfg_optimizer"),
            needs_mlir(is_asked(config.experimental_conditional_code_motion()), "experimental_conditional_code_motion"),
            warn(
                is_asked(config.use_plugin_optimizers()) && !has_plugin,
                "use_plugin_optimizers",
                "no plugin is loaded",
            ),
            warn(
                device.is_some() && !has_plugin && !is_scheduled("implementation_selector"),
                "--device",
                "no plugin is loaded, and the pass \"implementation_selector\" does not run",
            ),
            needs_pass(
                !config.memory_optimizer_target_node_name_scope.is_empty(),
                "memory_optimizer_target_node_name_scope",
                "memory",
            ),
            needs_pass(has_allocator_ops, "scoped_allocator_opts", "scoped_allocator"),
            needs_pass(has_replicas, "auto_parallel.num_replicas", "autoparallel"),
            needs_pass(layout != CpuLayout::NoConversionOnCpu, "cpu_layout_conversion", "layout"),
            warn(
                layout == CpuLayout::NhwcToNchw && is_scheduled("layout"),
                "cpu_layout_conversion: NHWC_TO_NCHW",
                "TensorFlow's CPU kernels need NHWC",
            ),
            warn(
                is_asked(config.layout_optimizer()) && layout == CpuLayout::NoConversionOnCpu && is_scheduled("layout"),
                "layout_optimizer",
                "the pass \"layout\" acts only with cpu_layout_conversion: NCHW_TO_NHWC",
            ),
            needs_pass(
                config.experimental_disable_compressed_tensor_optimization,
                "experimental_disable_compressed_tensor_optimization",
                "constfold",
            ),
            needs_pass(
                config.experimental_disable_folding_quantization_emulation == Some(false),
                "experimental_disable_folding_quantization_emulation",
                "constfold",
            ),
            timeout(config.inter_optimizer_verifier_config, "inter_optimizer_verifier_config"),
            timeout(config.post_optimization_verifier_config, "post_optimization_verifier_config"),
        ];
        warnings.into_iter().flatten().collect()
    }
}
