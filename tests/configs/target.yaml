version: 1
extends: tf2
without: [AddV2, Einsum]
dense_constants: true
ops:
  - Relu
  - Conv2D: {filter: constant, T: [float32, float16], data_format: required, dilations: [[1, 1, 1, 1]]}
  - MatMul: {transpose_a: [false]}
