# Rules of the pass `matmul`.
version: 1
rules:
  # Without oneDNN, TensorFlow packs a transposed right operand element by element. For a language model's head, that
  # takes several times as long as the product. A variable cannot be transposed ahead of time, so it changes sides.
  - name: tall-weights
    summary: >
      Swaps the operands of a MatMul by a tall, transposed variable, such as tied embeddings, and transposes the result.
      TensorFlow may then sum in another order.
    numerics: safe
    match: MatMul(x, w, transpose_b=true, grad_a=_, grad_b=_)
    where: {T: [float32, float64]}
    if:
      - is_tall(w) and not is_tall(x), "its weights are not tall"
      - not is_constant(inputs(w)[0] if w.op == Identity else w), "its weights can be transposed ahead of time"
      # One row needs no packing. From as many rows as the weights have columns, the Transpose costs more than it saves.
      - not is_known(shape(x)[0]) or 2 <= shape(x)[0] < shape(w)[1], "it has one row, or many"
      - is_on_cpu(root), "it is not placed on a CPU"
      - target() != "other", "the target has kernels of its own"
      - not is_compiled(root), "XLA compiles it, and picks its form"
    replace: Transpose(MatMul(w, x, transpose_b=true), [1, 0])
    example:
      shape(x): [2, 4]
      shape(w): [262144, 4]
