# Rules of the pass `shape`.
version: 1
rules:
  - name: reshape-target
    summary: Replaces the computed shape of a Reshape with a constant, with -1 for the one unknown size.
    numerics: exact
    match: Reshape(x, sizes)
    if: not is_constant(sizes), "its shape input is already a constant"
    replace: Reshape(x, reshape_target(root))

  - name: fill-like
    summary: Turns a Fill of zeros or ones, with the shape and dtype of another tensor, into ZerosLike or OnesLike.
    numerics: exact
    if: dtype(x) == dtype(root), "the tensor has another dtype"
    cases:
      - {match: "Fill(Shape(x, **), 0)", replace: ZerosLike(x)}
      - {match: "Fill(Shape(x, **), 1)", replace: OnesLike(x)}
