# Rules of the pass `arithmetic` for ops that move or reduce elements.
version: 1
rules:
  - name: keeps-shape
    summary: Removes a no-op Reshape, Slice, Pad, Tile, Transpose, reduction or similar op.
    numerics: exact
    shared: true
    replace: x
    cases:
      # With nothing to reduce, TensorFlow's kernel returns its input.
      - match: Reshape|Squeeze|BroadcastTo|Tile|Slice|Sum|Mean|Prod|Max|Min|All|Any(x, *_, **)
        if: same_shape(x, root), "it is not known to keep the shape"
      - match: Sum|Mean|Prod|Max|Min|All|Any(x, axes @ Const(), **)
        if: size(axes) == 0, "it is not known to keep the shape"
      - match: Reshape(x, Shape(x, **))
      - match: Split(_, x, num_split=1) | SplitV(x, _, _, num_split=1)
      - match: Pad|PadV2|MirrorPad(x, paddings @ Const(), *_)
        if: all(padding == 0 for padding in values(paddings)), "it pads"
      - match: Tile(x, multiples @ Const())
        if: all(times == 1 for times in values(multiples)), "it is not known to keep the shape"
      - match: Transpose(x, perm @ Const())
        if: permutation(perm) == range(size(perm)), "it moves an axis"
      - match: ReverseV2(x, axes @ Const())
        if: all(shape(x)[axis] == 1 for axis in values(axes)), "a reversed axis may be longer than 1"
      # Dropping one axis and adding another could give the same shape with other contents.
      - match: StridedSlice(x, _, _, strides @ Const(), shrink_axis_mask=0, new_axis_mask=0, **)
        if:
          - same_shape(x, root), "it is not known to keep the shape"
          - all(stride > 0 for stride in values(strides)), "it reverses an axis"
      - match: GatherV2(x, indices @ Const(), _)
        if:
          - same_shape(x, root), "it is not known to keep the shape"
          - rank(indices) == 1 and values(indices) == range(size(indices)), "its indices are not in order"

  - name: transpose-chain
    summary: Merges two Transpose ops into one, or removes both if they cancel.
    numerics: exact
    shared: true
    match: Transpose(Transpose(x, first), second)
    let: {both: "[permutation(first)[axis] for axis in permutation(second)]"}
    if: len(permutation(first)) == len(permutation(second))
    replace: x if both == range(len(both)) else Transpose(x, both)

  # TensorFlow's kernel merges adjacent reduced axes, so the order of the reduction stays the same.
  - name: flattened-reduction
    summary: Removes the Reshape before a reduction to a scalar, and reduces over all the original axes.
    numerics: exact
    shared: true
    match: Sum|Mean|Prod|Max|Min|All|Any(flat @ Reshape(x, _), Const())
    if: rank(root) == 0 and rank(flat) > 0, "it does not reduce to a scalar"
    replace: root(x, range(rank(x)))

  - name: kept-axes
    summary: Folds a Reshape, ExpandDims or Squeeze after a reduction into the reduction's `keep_dims`.
    numerics: exact
    match: Reshape|Squeeze|ExpandDims(reduction @ Sum|Mean|Prod|Max|Min|All|Any(x, axes), *_, **)
    let:
      reduced: "[axis_of(x, axis) for axis in values(axes)]"
      kept: "[1 if axis in reduced else shape(x)[axis] for axis in range(rank(x))]"
      dropped: "[shape(x)[axis] for axis in range(rank(x)) if axis not in reduced]"
    if: shape(root) == (dropped if reduction.keep_dims else kept), "it may not just restore or drop the reduced axes"
    replace: reduction(x, axes, keep_dims=not reduction.keep_dims)

  - name: transposed-product
    summary: >
      Folds a Transpose of an operand into the transpose attrs of a MatMul or BatchMatMul. TensorFlow may then sum in
      another order.
    numerics: safe
    shared: true
    if: &swaps_last_axes
      - >
        size(perm) >= 2 and permutation(perm) == range(size(perm) - 2) + [size(perm) - 1, size(perm) - 2],
        "the Transpose moves more than the last two axes"
      - product.op == MatMul or dtype(x) not in complex, "adj_x and adj_y would also conjugate"
    let: {product: root}
    cases:
      - match: MatMul(Transpose(x, perm), b)
        replace: root(x, b, transpose_a=not root.transpose_a)
      - match: MatMul(a, Transpose(x, perm))
        replace: root(a, x, transpose_b=not root.transpose_b)
      - match: BatchMatMul|BatchMatMulV2|BatchMatMulV3(Transpose(x, perm), b)
        replace: root(x, b, adj_x=not root.adj_x)
      - match: BatchMatMul|BatchMatMulV2|BatchMatMulV3(a, Transpose(x, perm))
        replace: root(a, x, adj_y=not root.adj_y)

  - name: transposed-result
    summary: >
      Removes a Transpose after a MatMul or BatchMatMul by swapping and transposing its operands. TensorFlow may then
      sum in another order.
    numerics: safe
    if: *swaps_last_axes
    cases:
      - match: Transpose(product @ MatMul(x, b, transpose_a=first, transpose_b=second, **), perm)
        if: first or not is_tall(x), "TensorFlow is slow to multiply by a tall matrix that is transposed"
        replace: MatMul(b, x, transpose_a=not second, transpose_b=not first)
      - match: Transpose(product @ BatchMatMul|BatchMatMulV2|BatchMatMulV3(x, b, grad_x=false, grad_y=false), perm)
        if:
          - dtype(x) == dtype(b), "the operands have different dtypes"
          - product.adj_x or not is_tall(x), "TensorFlow is slow to multiply by a tall matrix that is transposed"
        replace: product(b, x, adj_x=not product.adj_y, adj_y=not product.adj_x)

  - name: split-of-join
    summary: Replaces the outputs of an Unpack or a Split with the operands of the Pack or Concat before it.
    numerics: exact
    shared: true
    if: same_axis(whole, split_axis, join_axis), "it splits along another axis"
    replace: pieces
    cases:
      - match: Unpack(whole @ Pack(*pieces, axis=join_axis), axis=split_axis)
        if: root.num == len(pieces), "it does not have one output per joined operand"
      - match: Split(first, whole @ ConcatV2(*pieces, second)) | SplitV(whole @ ConcatV2(*pieces, second), _, first)
        let:
          split_axis: value(first)
          join_axis: value(second)
          outputs: "[pieces[0] if root.op == Split else root[at] for at in range(len(pieces))]"
        if:
          - root.num_split == len(pieces), "it does not have one output per joined operand"
          - >
            all(pieces[at] == outputs[at] or same_shape(pieces[at], outputs[at]) for at in range(len(pieces))),
            "its outputs are not known to have the sizes of the joined operands"

  - name: rejoined-pieces
    summary: Removes a Pack or a Concat of all the outputs of an Unpack or a Split, in order.
    numerics: exact
    shared: true
    if: same_axis(whole, split_axis, join_axis), "its axis is not that of the split"
    replace: whole
    cases:
      - match: Pack(*Unpack(whole, axis=split_axis), axis=join_axis)
      - match: ConcatV2(*(Split(first, whole) | SplitV(whole, _, first)), second)
        let: {split_axis: value(first), join_axis: value(second)}
