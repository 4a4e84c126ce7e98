# Rules of the pass `arithmetic` for elementwise ops.
version: 1
rules:
  - name: neutral-operand
    summary: >
      Removes `x * 1`, `x / 1`, `x - 0`, `x && true` and the like; `x + 0.0` only if the sign of a zero is unobservable.
      At `fast`, also any `x + 0.0`, and float `pow(x, 1)`.
    numerics: exact
    replace: x
    cases:
      - match:
          - Mul|Div|RealDiv|LogicalAnd(x, 1)
          - Sub|LogicalOr|BitwiseOr|BitwiseXor|LeftShift|RightShift(x, 0)
          - Add|AddV2|BiasAdd(x, -0.0, **)
      - match: FloorDiv|TruncateDiv(x, 1)
        if: dtype(x) not in floating, "for floats, it rounds to an integer"
      - match: Pow(x, 1)
        if: dtype(x) not in floating or is_fast(), "TensorFlow's kernel may round even a first power"
      - match: Add|AddV2|BiasAdd(x, 0.0, **) | Sub(x, -0.0)
        if: >
          is_fast() or has_no_negative_zero(x) or hides_zero_sign(root) or dtype(x) not in floating,
          "it turns -0.0 into 0.0, and that may be observable"

  - name: absorbing-operand
    summary: >
      Replaces integer `x * 0`, `x && false` and `x || true` with the constant result. At `fast`, also float `x * 0`.
    numerics: exact
    cases:
      - match: Mul|LogicalAnd|BitwiseAnd(x, c @ filled())
        let: {absorbing: 0, like: ZerosLike(x)}
      - match: LogicalOr(x, c @ filled())
        let: {absorbing: 1, like: OnesLike(x)}
    if:
      - fill_value(c) == absorbing, "no operand is an absorbing constant"
      - dtype(x) not in floating or is_fast(), "a float may be NaN, inf or negative"
      - broadcasts_to(x, c) or broadcasts_to(c, x), "each operand may broadcast the other"
    replace: c if broadcasts_to(x, c) else like

  - name: involution
    summary: >
      Cancels two consecutive Neg, LogicalNot, Invert, Conj or equal ReverseV2 ops. At `fast`, also two Reciprocal ops.
    numerics: exact
    shared: true
    replace: x
    cases:
      - match: Neg(Neg(x)) | LogicalNot(LogicalNot(x)) | Invert(Invert(x)) | Conj(Conj(x))
      - match: ReverseV2(ReverseV2(x, first), second)
        if: values(first) == values(second), "the two reverse different axes"
      - match: Reciprocal(Reciprocal(x))
        where: {T: floating}
        numerics: fast

  - name: repeated-function
    summary: >
      Removes one of two consecutive unary ops if the other makes it redundant, as in `Relu(Relu(x))` or `Abs(Neg(x))`.
    numerics: exact
    shared: true
    where: {T: floating + integer}
    cases:
      - match:
          - Relu(y @ Relu|Relu6(_))
          - Relu6(y @ Relu6(_))
          - Abs(y @ Abs(_))
          - Sign(y @ Sign(_))
          - ZerosLike(y @ ZerosLike(_))
          - OnesLike(y @ OnesLike(_))
          - Floor|Ceil|Round|Rint(y @ Floor|Ceil|Round|Rint(_))
        replace: y
      - match: Abs(y @ Square|Exp|Sigmoid(_))
        if: dtype(y) in floating, "an integer square can wrap around"
        replace: y
      - match: Relu6(Relu(x)) | Abs(Neg(x)) | Square(Neg|Abs(x)) | ZerosLike|OnesLike(ZerosLike|OnesLike(x))
        replace: root(x)

  - name: same-operands
    summary: Replaces the And, Or, Maximum or Minimum of a tensor and itself with that tensor.
    numerics: exact
    match: LogicalAnd|LogicalOr|BitwiseAnd|BitwiseOr|Maximum|Minimum(x, x)
    replace: x

  - name: negated-operand
    summary: Turns `a + -b` into `a - b`, `a - -b` into `a + b`, `-a * -b` into `a * b`, and `-a * 2` into `a * -2`.
    numerics: exact
    # The most negative integer is its own negation, and a complex product could change the sign of a zero.
    let: {signs_cancel: dtype(root) in floating or dtype(root) in integer and root.op == Mul}
    cases:
      - match: Add|AddV2(a, Neg(b))
        replace: Sub(a, b)
      # A graph from before AddV2 may be meant for a runtime that lacks it.
      - match: Sub(a, Neg(b))
        replace: AddV2(a, b) if producer_version() >= 134 else Add(a, b)
      - match: Mul|RealDiv(Neg(a), Neg(b))
        if: signs_cancel, "the signs do not cancel in its dtype"
        replace: root(a, b)
      - match: Mul|RealDiv(Neg(a), c @ Const())
        if: signs_cancel, "the signs do not cancel in its dtype"
        replace: root(a, const(Neg(c)))
      - match: RealDiv(c @ Const(), Neg(b))
        if: signs_cancel, "the signs do not cancel in its dtype"
        replace: root(const(Neg(c)), b)

  - name: negated-comparison
    summary: >
      Turns `!(a == b)` into `a != b`, and integer `!(a < b)` into `a >= b`. At `fast`, the latter for floats too,
      ignoring NaN.
    numerics: exact
    if: >
      test.op in [Equal, NotEqual] or dtype(a) in integer or is_fast(),
      "with NaN, a comparison and its opposite are both false"
    cases:
      - {match: "LogicalNot(test @ Equal(a, b))", replace: "NotEqual(a, b, **test)"}
      - {match: "LogicalNot(test @ NotEqual(a, b))", replace: "Equal(a, b, **test)"}
      - {match: "LogicalNot(test @ Less(a, b))", replace: "GreaterEqual(a, b)"}
      - {match: "LogicalNot(test @ LessEqual(a, b))", replace: "Greater(a, b)"}
      - {match: "LogicalNot(test @ Greater(a, b))", replace: "LessEqual(a, b)"}
      - {match: "LogicalNot(test @ GreaterEqual(a, b))", replace: "Less(a, b)"}

  - name: squared-difference
    summary: Turns `(a - b)^2` of real numbers into one SquaredDifference.
    numerics: exact
    let: {difference: "Sub(a, b)"}
    match: Square(difference) | Mul(difference, difference)
    # In other dtypes, SquaredDifference conjugates, rounds differently or does not exist.
    where: {T: [float32, float64, int32, int64]}
    replace: SquaredDifference(a, b)

  - name: activation
    summary: Turns `max(x, a * x)` into LeakyRelu for a slope up to 1, and `min(Relu(x), 6)` into Relu6.
    numerics: exact
    where: {T: float32}
    cases:
      - match: Maximum(x, Mul(x, slope @ filled()))
        if:
          - 1.1754943e-38 <= fill_value(slope) <= 1, "the slope is not between 0 and 1"
          - broadcasts_to(slope, x), "the slope may broadcast the other operand"
        replace: LeakyRelu(x, alpha=fill_value(slope))
      - match: Minimum(Relu(x), 6)
        replace: Relu6(x)

  - name: constant-chain
    summary: >
      Combines the constants of `(x + a) - b` or `(x * a) * b`, for integers, or for floats if `b` is a power-of-two
      factor. At `fast`, for all floats.
    numerics: exact
    let:
      a: Const()
      b: Const()
      # A power of two only moves the exponent. If `a` moves it the same way, both sides overflow together.
      low: 1e-18 if abs(value(b)) < 1 else 1
      high: 1 if abs(value(b)) < 1 else 1e18
      rounds_once: >
        root.op == Mul and dtype(x) in [float32, float64] and is_power_of_two(abs(value(b)))
        and all(low <= abs(number) <= high for number in values(a) + values(b))
    cases:
      - match: Add|AddV2(inner @ Add|AddV2(x, a), b) | Sub(inner @ Sub(x, a), b)
        let: {gathered: "const(AddV2(a, b))"}
      - match: Add|AddV2(inner @ Sub(x, a), b) | Sub(inner @ Add|AddV2(x, a), b)
        let: {gathered: "const(Sub(a, b))"}
      - match: Mul(inner @ Mul(x, a), b)
        let: {gathered: "const(Mul(a, b))"}
    if:
      - >
        dtype(x) in integer or dtype(x) in floating and is_fast() or rounds_once,
        "reassociating would change the rounding"
      - size(gathered) <= max(size(a), size(b)), "the constants would broadcast each other"
    replace: inner(x, gathered)

  - name: fast-function
    summary: >
      Replaces `log(1 + x)`, `exp(x) - 1`, `log(softmax(x))` and `1 / sqrt(x)` with one op, and Pow by 2, 0.5, -0.5 or
      -1 with a cheaper one.
    numerics: fast
    where: {T: [float32, float64]}
    cases:
      - {match: "Log(Softmax(x))", replace: "LogSoftmax(x)"}
      - {match: "Log(Add|AddV2(x, 1))", replace: "Log1p(x)"}
      - {match: "Sub(Exp(x), 1)", replace: "Expm1(x)"}
      - {match: "RealDiv(1, Sqrt(x)) | Pow(x, -0.5)", replace: "Rsqrt(x)"}
      - {match: "Pow(x, 2)", replace: "Square(x)"}
      - {match: "Pow(x, 0.5)", replace: "Sqrt(x)"}
      - {match: "Pow(x, -1)", replace: "Reciprocal(x)"}

  - name: cast-chain
    summary: Removes a Cast to the same dtype, and the first of two Casts if it is lossless.
    numerics: exact
    shared: true
    cases:
      - match: Cast|Bitcast(x, **)
        if: dtype(x) == dtype(root), "it changes the dtype"
        replace: x
      - match: Cast(middle @ Cast(x, **), **)
        let:
          # Other conversions round twice on the way, or are undefined for some values and not in the same way.
          is_direct: >
            dtype(root) in [float32, float64, bool]
            or dtype(root) in integer and (dtype(middle) in integer or dtype(x) == bool)
        if:
          - can_represent(dtype(middle), dtype(x)), "the first Cast may be lossy"
          - dtype(x) == dtype(root) or is_direct and not root.Truncate, "one Cast might give another result"
        replace: x if dtype(x) == dtype(root) else root(x)

  - name: cast-into-producer
    summary: Folds an integer Cast into the output dtype of the Shape, Size, ArgMax or ArgMin before it.
    numerics: exact
    where: {DstT: [int32, int64]}
    cases:
      - match: Cast(sizes @ Shape|Size(x), **)
        if: dtype(root) == int64, "a size may not fit in 32 bits"
        replace: sizes(x, out_type=int64)
      - match: Cast(index @ ArgMax|ArgMin(x, axis), **)
        if: shape(x)[value(axis)] < 2147483648 and dtype(index) in [int32, int64], "an index may not fit in both dtypes"
        replace: index(x, axis, output_type=dtype(root))
