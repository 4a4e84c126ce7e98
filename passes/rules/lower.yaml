# Rules of the pass `lower`.
version: 1
rules:
  - name: older-batch-norm
    summary: Turns a FusedBatchNormV3 or V2 into an older version, if its last output is not needed.
    numerics: exact
    lowers: true
    match: FusedBatchNormV3|FusedBatchNormV2(x, *others)
    if: root.data_format in [NHWC, NCHW] and (not is_known(rank(x)) or rank(x) == 4), "it is three-dimensional"
    replace: FusedBatchNormV2|FusedBatchNorm(x, *others, **root)

  - name: older-select
    summary: Turns a SelectV2 into a Select, after a BroadcastTo for each operand that is smaller than the result.
    numerics: exact
    lowers: true
    match: SelectV2(test, a, b)
    let:
      wholes: "[x for x in [test, a, b] if same_shape(x, root)]"
      sizes: Shape(wholes[0])
      # Select takes a scalar condition as it is, but would match a vector with the first axis.
      whole_test: test if test in wholes or rank(test) == 0 else BroadcastTo(test, sizes)
    if:
      - len(wholes) > 0, "no operand has the result's shape"
      - rank(root) <= 5 or all(x in wholes or rank(x) == 0 for x in [test, a, b]), "BroadcastTo may not take so many axes"
    replace: Select(whole_test, *[x if x in wholes else BroadcastTo(x, sizes) for x in [a, b]])

  - name: narrow-segment-ids
    summary: >
      Casts the int64 segment ids of a SparseSegmentSum, Mean or SqrtN to int32, as TensorFlow 1 did. They index the
      rows of the result.
    numerics: exact
    lowers: true
    match: SparseSegmentSum|SparseSegmentMean|SparseSegmentSqrtN(data, indices, ids, Tsegmentids=int64)
    replace: root(data, indices, Cast(ids, DstT=int32))

  - name: plain-reshape
    summary: Turns a Squeeze or an ExpandDims into a Reshape, where at most one size is unknown.
    numerics: exact
    lowers: true
    match: Squeeze|ExpandDims(x, *_, **)
    replace: Reshape(x, reshape_target(root))

  - name: flat-softmax
    summary: >
      Reshapes the input of a Softmax to a matrix, and the result back, if the target does not accept its rank.
    numerics: exact
    lowers: true
    match: Softmax|LogSoftmax(x)
    if:
      - rank(x) > 2, "it is rejected for another reason"
      - is_known(shape(x)[-1]) and shape(x)[-1] > 0, "the length of its rows is not known"
    replace: Reshape(root(Reshape(x, [-1, shape(x)[-1]])), reshape_target(x))

  - name: simpler-arithmetic
    summary: Expands a float Neg, Sub, Square, SquaredDifference, BiasAdd or two-operand AddN into Add and Mul ops.
    numerics: exact
    lowers: true
    where: {T: [float32, float64]}
    let: {difference: "AddV2|Add(Mul(b, -1), a)"}
    cases:
      - {match: Neg(x), replace: "Mul(x, -1)"}
      - {match: "Sub(a, b)", replace: difference}
      - {match: Square(x), replace: "Mul(x, x)"}
      - {match: "SquaredDifference(a, b)", let: {difference: "Sub(a, b)"}, replace: "Mul(difference, difference)"}
      - {match: "SquaredDifference(a, b)", replace: "Mul(difference, difference)"}
      # TensorFlow sums more than two operands in its own order.
      - {match: "BiasAdd|AddN(a, b)", replace: "AddV2|Add(a, b)"}

  - name: clip
    summary: >
      Turns a Maximum or Minimum with a constant scalar, or one of each, into a ClipByValue. The sign of a zero may
      change.
    numerics: safe
    lowers: true
    where: {T: float32}
    let: {bound: Const()}
    if: rank(bound) == 0 and value(bound) == value(bound), "its constant is not one number"
    cases:
      # The inner one of a pair comes first, and is a ClipByValue by now.
      - match: Maximum(ClipByValue(x, low @ Const(), high @ Const()), bound)
        if: rank(low) + rank(high) == 0 and value(low) <= value(high) >= value(bound)
        replace: ClipByValue(x, max(value(low), value(bound)), value(high))
      - match: Minimum(ClipByValue(x, low @ Const(), high @ Const()), bound)
        if: rank(low) + rank(high) == 0 and value(high) >= value(low) <= value(bound)
        replace: ClipByValue(x, value(low), min(value(high), value(bound)))
      - {match: "Maximum(x, bound)", replace: "ClipByValue(x, value(bound), inf)"}
      - {match: "Minimum(x, bound)", replace: "ClipByValue(x, -inf, value(bound))"}

  - name: transposed-operand
    summary: >
      Replaces the transpose attrs of a MatMul with explicit Transpose ops. TensorFlow may then sum in another order.
    numerics: safe
    lowers: true
    match: MatMul(a, b)
    if: root.transpose_a or root.transpose_b, "it is rejected for another reason"
    let:
      left: Transpose(a, [1, 0]) if root.transpose_a else a
      right: Transpose(b, [1, 0]) if root.transpose_b else b
    replace: root(left, right, transpose_a=false, transpose_b=false)

  - name: deconvolution-sizes
    summary: >
      Adds the batch and the channels to the `input_sizes` of a Conv2DBackpropInput that has only the height and the
      width.
    numerics: exact
    lowers: true
    match: Conv2DBackpropInput(sides, filter, x)
    if: shape(sides) == [2], "it is rejected for another reason"
    let:
      batch: Slice(Shape(x), [0], [1])
      channels: Slice(Shape(filter), [2], [1])
      sizes: ConcatV2(*([batch, channels, sides] if root.data_format == NCHW else [batch, sides, channels]), 0)
    replace: root(sizes, filter, x)
    example:
      value(sides): [3, 3]
      shape(filter): [2, 2, 1, 2]
      shape(x): [2, 3, 3, 2]

  - name: positive-permutation
    summary: Replaces the negative axes in the perm of a Transpose with positive ones.
    numerics: exact
    lowers: true
    match: Transpose|ConjugateTranspose(x, perm)
    if:
      - any(axis < 0 for axis in values(perm)), "it is rejected for another reason"
      - all(-size(perm) <= axis < size(perm) for axis in values(perm)), "an axis is out of range"
    replace: root(x, [axis % size(perm) for axis in values(perm)])

  - name: reciprocal
    summary: Expands an Rsqrt or a division into ops that use Reciprocal.
    numerics: fast
    lowers: true
    where: {T: floating}
    cases:
      - {match: "RealDiv(a, b)", replace: "Mul(Reciprocal(b), a)"}
      - {match: Rsqrt(x), replace: Reciprocal(Sqrt(x))}
