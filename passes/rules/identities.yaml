# Rules of the passes `pruning`, `dependency` and `loop` for nodes that forward an input.
version: 1
rules:
  - name: pass-through
    summary: Replaces an Identity, StopGradient, PreventGradient, Snapshot or one-input AddN with its input.
    numerics: exact
    match: Identity|StopGradient|PreventGradient|Snapshot|AddN(x, **)
    if:
      - not has_control_edges(root) or root.op != Identity, "it has control edges, which `dependency` handles"
      - &stays_on_device >
        not crosses_devices(x, root) or users(root) < 2,
        "it copies a tensor to another device once, for several consumers"
    replace: x

  - name: ordering-identity
    summary: Removes an Identity that has control edges, and moves those to its input and its consumers.
    numerics: exact
    match: Identity(x)
    if: *stays_on_device
    replace: x

  - name: split-identity-n
    summary: Replaces the outputs of an IdentityN with its inputs, so that unused ones can be removed.
    numerics: exact
    match: IdentityN(*tensors)
    replace: tensors

  - name: known-select
    summary: Replaces a Select with the operand that it always picks.
    numerics: exact
    cases:
      - match: Select|SelectV2(test @ filled(), a, b)
        let: {picked: a if fill_value(test) else b}
      - match: Select|SelectV2(test, a, a)
        let: {picked: a, b: a}
    if: >
      root.op == Select or same_shape(picked, root) or all(x == picked or broadcasts_to(x, picked) for x in [test, a, b]),
      "it may broadcast the operand"
    replace: picked
