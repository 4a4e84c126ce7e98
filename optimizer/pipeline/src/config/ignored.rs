//! The fields of a RewriterConfig that are set and have no effect.

use grapline_proto::pb::{
    VerifierConfig,
    rewriter_config::{CpuLayout, Toggle},
};

use crate::{Config, Registry};

impl Config {
    /// A warning for each. The passes are named as Grappler names them, whether or not they are registered.
    pub(crate) fn ignored_fields(&self, registry: &Registry, is_scheduled: impl Fn(&str) -> bool) -> Vec<String> {
        let Self { rewriter: config, device, .. } = self;
        let has_plugin = registry.plugins().next().is_some();
        let lacks = |pass| !is_scheduled(pass);
        let is_asked = |toggle| !matches!(toggle, Toggle::Default | Toggle::Off);
        let has_timeout = |verifier: Option<VerifierConfig>| {
            verifier.is_some_and(|verifier| verifier.verification_timeout_in_ms != 0)
        };
        let (no_mlir, no_folding) = ("there is no MLIR here", "the pass \"constfold\" does not run");
        let untimed = "the verifier always runs to its end";
        let fields = [
            (config.disable_tfg_optimizer, "disable_tfg_optimizer", no_mlir),
            (is_asked(config.experimental_conditional_code_motion()), "experimental_conditional_code_motion", no_mlir),
            (is_asked(config.use_plugin_optimizers()) && !has_plugin, "use_plugin_optimizers", "no plugin is loaded"),
            (
                device.is_some() && !has_plugin && lacks("implementation_selector"),
                "--device",
                "no plugin is loaded, and the pass \"implementation_selector\" does not run",
            ),
            (
                !config.memory_optimizer_target_node_name_scope.is_empty() && lacks("memory"),
                "memory_optimizer_target_node_name_scope",
                "the pass \"memory\" does not run",
            ),
            (
                config.scoped_allocator_opts.iter().any(|it| !it.enable_op.is_empty()) && lacks("scoped_allocator"),
                "scoped_allocator_opts",
                "the pass \"scoped_allocator\" does not run",
            ),
            (
                config.auto_parallel.is_some_and(|options| options.num_replicas != 0) && lacks("autoparallel"),
                "auto_parallel.num_replicas",
                "the pass \"autoparallel\" does not run",
            ),
            (
                config.cpu_layout_conversion() != CpuLayout::NoConversionOnCpu && lacks("layout"),
                "cpu_layout_conversion",
                "the pass \"layout\" does not run",
            ),
            (
                config.cpu_layout_conversion() == CpuLayout::NhwcToNchw && !lacks("layout"),
                "cpu_layout_conversion: NHWC_TO_NCHW",
                "TensorFlow's CPU kernels want the channels last",
            ),
            (
                is_asked(config.layout_optimizer())
                    && config.cpu_layout_conversion() == CpuLayout::NoConversionOnCpu
                    && !lacks("layout"),
                "layout_optimizer",
                "the pass \"layout\" acts only with cpu_layout_conversion: NCHW_TO_NHWC",
            ),
            (
                config.experimental_disable_compressed_tensor_optimization && lacks("constfold"),
                "experimental_disable_compressed_tensor_optimization",
                no_folding,
            ),
            (
                config.experimental_disable_folding_quantization_emulation == Some(false) && lacks("constfold"),
                "experimental_disable_folding_quantization_emulation",
                no_folding,
            ),
            (
                has_timeout(config.inter_optimizer_verifier_config),
                "inter_optimizer_verifier_config.verification_timeout_in_ms",
                untimed,
            ),
            (
                has_timeout(config.post_optimization_verifier_config),
                "post_optimization_verifier_config.verification_timeout_in_ms",
                untimed,
            ),
        ];
        let ignored = fields.into_iter().filter(|&(is_ignored, ..)| is_ignored);
        ignored.map(|(_, field, why)| format!("{field} does nothing: {why}")).collect()
    }
}
