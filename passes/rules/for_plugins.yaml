# A plugin's patterns are written for the graph that Grappler's passes of the same names leave.
version: 1
rules:
  - name: constant-divisor
    summary: >
      Before a plugin, turns a division by a constant into a Mul by its reciprocal. The last bit may differ. At `fast`,
      also where that could flip an integer.
    numerics: safe
    match: RealDiv(x, divisor @ Const())
    where: {T: [float32, float64]}
    if:
      - has_plugin(), "no plugin is loaded"
      - all(1e-30 < abs(number) < 1e30 for number in values(divisor)), "the reciprocal may overflow or vanish"
    replace: Mul(x, const(RealDiv(1, divisor)))

  - name: multiplied-power
    summary: Before a plugin, turns a Pow by 2 or 3 into a Square and a Mul. The last bit may differ.
    numerics: safe
    where: {T: [float32, float64]}
    if: has_plugin(), "no plugin is loaded"
    cases:
      - {match: "Pow(x, 2)", replace: Square(x)}
      - {match: "Pow(x, 3)", replace: "Mul(x, Square(x))"}

  - name: halved-gate
    summary: >
      Before a plugin, moves the factor 0.5 of a GELU after a Reshape and a BiasAdd to its erf or tanh term. A result
      near zero may differ.
    numerics: safe
    let: {gate: "Erfc(_) | Add|AddV2(Erf|Tanh(_), 1)"}
    match: Mul(Mul(half @ 0.5, x @ BiasAdd(Reshape(_, _), _)), gate)
    where: {T: [float32, float64]}
    if: has_plugin(), "no plugin is loaded"
    replace: Mul(Mul(half, gate), x)
