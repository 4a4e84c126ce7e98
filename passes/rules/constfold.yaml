# Rules of the pass `constfold`.
version: 1
rules:
  - name: cast-fill
    summary: Folds a Cast of a Fill into the Fill's constant value.
    numerics: exact
    shared: true
    match: Cast(fill @ Fill(dims, element @ Const()))
    if: dtype(root) in floating + [bool, int32, int64], "Fill may lack the dtype"
    replace: fill(dims, const(root(element)))
