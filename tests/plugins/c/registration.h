/* What the plugins for tests share. With -DWHEEL_HEADER they are built against TensorFlow's header instead of ours. */
#ifdef WHEEL_HEADER
#include <stdbool.h>

#include "tensorflow/c/experimental/grappler/grappler.h"
#include "tensorflow/c/kernels.h"
#else
#include "grapline_plugin.h"
#endif

#include "protobuf.h"

typedef void Optimize(void *, const TF_Buffer *, const TF_GrapplerItem *, TF_Buffer *, TF_Status *);

static inline void register_for_cpu(TP_OptimizerRegistrationParams *params, Optimize *optimize) {
    params->struct_size = TP_OPTIMIZER_REGISTRATION_PARAMS_STRUCT_SIZE;
    params->device_type = "CPU";
    params->optimizer_configs->struct_size = TP_OPTIMIZER_CONFIGS_STRUCT_SIZE;
    params->optimizer->struct_size = TP_OPTIMIZER_STRUCT_SIZE;
    params->optimizer->optimize_func = optimize;
}

static inline void return_copy(Bytes graph, TF_Buffer *result) {
    Output out = {0};
    put(&out, graph);
    *result = (TF_Buffer){out.data, out.length, free_output};
}
