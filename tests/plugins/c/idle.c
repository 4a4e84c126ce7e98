/* Changes nothing. It returns a copy of the graph, or with -DLEND the very buffer that it was given. */
#include "registration.h"

static void optimize(void *self, const TF_Buffer *graph, const TF_GrapplerItem *item, TF_Buffer *result,
                     TF_Status *status) {
#ifdef LEND
    *result = (TF_Buffer){graph->data, graph->length, NULL};
#else
    return_copy((Bytes){graph->data, graph->length}, result);
#endif
}

void TF_InitGraph(TP_OptimizerRegistrationParams *params, TF_Status *status) { register_for_cpu(params, optimize); }
