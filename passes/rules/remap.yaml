# Rules of the pass `remap`.
version: 1
rules:
  - name: fuse-bias
    summary: >
      Fuses a Conv2D or MatMul and its BiasAdd into a _FusedConv2D or _FusedMatMul. The fused kernel may sum in another
      order.
    numerics: safe
    if: &can_fuse
      - not is_compiled(root) and not is_compiled(product), "XLA compiles it, and has no fused kernels"
      - device(root) == device(product), "the ops are on different devices"
      - device_type(root) in ["", CPU], "it is not placed on a CPU"
    # With an empty inner dimension, the fused kernels return zeros without the bias.
    cases:
      - match: BiasAdd(product @ MatMul(x, w), b, **)
        where: {T: float32}
        if:
          - size(w) > 0, "the weights may be empty"
          - >
            size(w) < 65536 or target() != "serving" or is_remapping_set(),
            "with large weights it gains nothing, and loses under oneDNN"
        replace: _FusedMatMul(x, w, b, fused_ops=[BiasAdd], **product)
      - match: BiasAdd(product @ Conv2D(x, w, data_format=NHWC), b)
        where: {T: [float32, float64]}
        if:
          - size(w) > 0, "the weights may be empty"
          - shape(x)[-1] == shape(w)[2], "the convolution may have groups"
          # Padding alone can fill a window, and the fused kernel then divides by the size of an empty image.
          - product.padding != EXPLICIT or all(side > 0 for side in shape(x)[1:]), "it may pad an empty image"
        replace: _FusedConv2D(x, w, b, num_args=1, fused_ops=[BiasAdd], **product)

  - name: fuse-activation
    summary: >
      Fuses a Relu, Relu6 or LeakyRelu into the _FusedConv2D or _FusedMatMul before it. At `fast`, also Elu, and Tanh or
      Sigmoid after a _FusedMatMul.
    numerics: safe
    let:
      product: _FusedConv2D|_FusedMatMul(*operands, fused_ops=[BiasAdd])
      fused: "[BiasAdd, root.op]"
    if: *can_fuse
    replace: product(*operands, fused_ops=fused)
    cases:
      - match: Relu|Relu6(product)
      # Some kernels take the greater of `x` and `alpha * x`, and with a slope of 0 they lose NaN.
      - match: LeakyRelu(product, alpha=alpha)
        if: 0 < alpha <= 1, "the slope is not between 0 and 1"
        replace: product(*operands, fused_ops=fused, leakyrelu_alpha=alpha)
      # The fused kernels round these in another way.
      - match: Elu|Tanh|Sigmoid(product)
        if: root.op == Elu or product.op == _FusedMatMul, "the fused kernel lacks this activation"
        numerics: fast

  # TensorFlow's Pow takes about 25 times as long as two multiplications.
  - name: small-power
    summary: Turns a Pow by 2 or 3, as in the tanh form of GELU, into multiplications. The last bit may differ.
    numerics: safe
    where: {T: [float32, float64]}
    cases:
      - {match: "Pow(x, 2)", replace: Square(x)}
      - {match: "Pow(x, 3)", replace: "Mul(Square(x), x)"}
