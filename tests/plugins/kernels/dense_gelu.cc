// The op AcmeDenseGelu of the tutorial in docs/rules.md, and its CPU kernel. With -DTANH it computes another GELU.

#include <cmath>
#include <initializer_list>

#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"

static float gelu(float h) {
#ifdef TANH
    return h * (1 + std::tanh(0.8f * h)) / 2;
#else
    return h / 2 * std::erfc(-h * static_cast<float>(M_SQRT1_2));
#endif
}

static void compute(void *, TF_OpKernelContext *context) {
    TF_Status *status = TF_NewStatus();
    TF_Tensor *x, *w, *b;
    TF_GetInput(context, 0, &x, status);
    TF_GetInput(context, 1, &w, status);
    TF_GetInput(context, 2, &b, status);
    const int64_t rows = TF_Dim(x, 0), depth = TF_Dim(w, 0), columns = TF_Dim(w, 1), dims[] = {rows, columns};
    TF_Tensor *y = TF_AllocateOutput(context, 0, TF_FLOAT, dims, 2, rows * columns * sizeof(float), status);
    auto data = [](TF_Tensor *tensor) { return static_cast<float *>(TF_TensorData(tensor)); };
    for (int64_t row = 0; row < rows; row++) {
        for (int64_t column = 0; column < columns; column++) {
            float sum = 0;
            for (int64_t at = 0; at < depth; at++) sum += data(x)[row * depth + at] * data(w)[at * columns + column];
            data(y)[row * columns + column] = gelu(sum + data(b)[column]);
        }
    }
    for (TF_Tensor *tensor : {x, w, b, y}) TF_DeleteTensor(tensor);
    TF_DeleteStatus(status);
}

extern "C" void TF_InitKernel() {
    TF_Status *status = TF_NewStatus();
    TF_OpDefinitionBuilder *op = TF_NewOpDefinitionBuilder("AcmeDenseGelu");
    for (const char *input : {"x: T", "w: T", "b: T"}) TF_OpDefinitionBuilderAddInput(op, input);
    TF_OpDefinitionBuilderAddOutput(op, "y: T");
    TF_OpDefinitionBuilderAddAttr(op, "T: {float}");
    TF_OpDefinitionBuilderSetShapeInferenceFunction(op, TF_ShapeInferenceContextSetUnknownShape);
    TF_RegisterOpDefinition(op, status);
    TF_RegisterKernelBuilder("AcmeDenseGelu", TF_NewKernelBuilder("AcmeDenseGelu", "CPU", nullptr, compute, nullptr), status);
    TF_DeleteStatus(status);
}
