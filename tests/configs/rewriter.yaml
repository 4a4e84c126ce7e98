arithmetic_optimization: aggressive  # allows fast-math
debug_stripper: on
meta_optimizer_timeout_ms: 5000000000
fail_on_optimizer_errors: no
optimizers: [&first constfold, pruning, *first]
post_optimization_verifier_config: {structure_verifier: true}
custom_optimizers:
  - name: pruning
    parameter_map:
      mode: fast
      sizes: [1, 2]
      scale: 0.5
      kind: {type: DT_FLOAT}
      value: {tensor: {dtype: DT_INT32, tensor_shape: {dim: [{size: 2}]}, int_val: [1, 2]}}
