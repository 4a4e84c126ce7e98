// The op Twice and its CPU kernel, with no optimizer.

#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"

static void compute(void *, TF_OpKernelContext *context) {
    TF_Status *status = TF_NewStatus();
    TF_Tensor *x;
    TF_GetInput(context, 0, &x, status);
    int64_t dims[8];
    for (int axis = 0; axis < TF_NumDims(x); axis++) dims[axis] = TF_Dim(x, axis);
    TF_Tensor *y = TF_AllocateOutput(context, 0, TF_FLOAT, dims, TF_NumDims(x), TF_TensorByteSize(x), status);
    for (int64_t at = 0; at < TF_TensorElementCount(x); at++) {
        static_cast<float *>(TF_TensorData(y))[at] = 2 * static_cast<float *>(TF_TensorData(x))[at];
    }
    TF_DeleteTensor(x);
    TF_DeleteTensor(y);
    TF_DeleteStatus(status);
}

extern "C" void TF_InitKernel() {
    TF_Status *status = TF_NewStatus();
    TF_OpDefinitionBuilder *op = TF_NewOpDefinitionBuilder("Twice");
    TF_OpDefinitionBuilderAddInput(op, "x: float");
    TF_OpDefinitionBuilderAddOutput(op, "y: float");
    TF_OpDefinitionBuilderSetShapeInferenceFunction(op, TF_ShapeInferenceContextSetUnknownShape);
    TF_RegisterOpDefinition(op, status);
    TF_RegisterKernelBuilder("Twice", TF_NewKernelBuilder("Twice", "CPU", nullptr, compute, nullptr), status);
    TF_DeleteStatus(status);
}
