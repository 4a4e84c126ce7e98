/* The C interface between a graph optimizer plugin and its host.
 *
 * The first part has the names and the layout of TensorFlow's grappler.h, so one library serves both hosts. It is left
 * out if that header was included first. The second part is grapline's own. docs/writing-plugins.md has the contract.
 */
#ifndef GRAPLINE_PLUGIN_H
#define GRAPLINE_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define GRAPLINE_END_OF(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

#ifndef TENSORFLOW_C_EXPERIMENTAL_GRAPPLER_GRAPPLER_H_

typedef unsigned char TF_Bool;

/* Statuses. A host function that takes one sets it, to TF_OK if all is well. */

typedef enum TF_Code {
    TF_OK, TF_CANCELLED, TF_UNKNOWN, TF_INVALID_ARGUMENT, TF_DEADLINE_EXCEEDED, TF_NOT_FOUND, TF_ALREADY_EXISTS,
    TF_PERMISSION_DENIED, TF_RESOURCE_EXHAUSTED, TF_FAILED_PRECONDITION, TF_ABORTED, TF_OUT_OF_RANGE,
    TF_UNIMPLEMENTED, TF_INTERNAL, TF_UNAVAILABLE, TF_DATA_LOSS, TF_UNAUTHENTICATED
} TF_Code;

typedef struct TF_Status TF_Status;
typedef void (*TF_PayloadVisitor)(const char *key, const char *value, void *capture);

TF_Status *TF_NewStatus(void);
void TF_DeleteStatus(TF_Status *);
void TF_SetStatus(TF_Status *, TF_Code, const char *message);
void TF_SetStatusFromIOError(TF_Status *, int error_number, const char *context);
void TF_SetPayload(TF_Status *, const char *key, const char *value);
void TF_ForEachPayload(const TF_Status *, TF_PayloadVisitor, void *capture);
TF_Code TF_GetCode(const TF_Status *);
const char *TF_Message(const TF_Status *);

/* Buffers, which hold encoded protobuf messages. Deleting one calls its deallocator, if it has one. */

typedef struct TF_Buffer {
    const void *data;
    size_t length;
    void (*data_deallocator)(void *data, size_t length);
} TF_Buffer;

TF_Buffer *TF_NewBuffer(void);
TF_Buffer *TF_NewBufferFromString(const void *bytes_to_copy, size_t length);
void TF_DeleteBuffer(TF_Buffer *);
TF_Buffer TF_GetBuffer(TF_Buffer *);

/* Registration. The host passes zeroed structs, and the plugin sets struct_size in each. */

#define GO_MAJOR 0
#define GO_MINOR 0
#define GO_PATCH 1

typedef struct TF_GrapplerItem TF_GrapplerItem;
typedef enum TF_TriState { TF_TriState_Default, TF_TriState_Off, TF_TriState_On } TF_TriState;

/* Off vetoes a pass of the host; for disable_model_pruning, On does. Nothing here turns a pass on. */
typedef struct TP_OptimizerConfigs {
    size_t struct_size;
    void *ext;
    TF_TriState disable_model_pruning, implementation_selector, function_optimization, common_subgraph_elimination,
        arithmetic_optimization, debug_stripper, constant_folding, shape_optimization, auto_mixed_precision,
        auto_mixed_precision_onednn_bfloat16, auto_mixed_precision_mkl, pin_to_host_optimization, layout_optimizer,
        remapping, loop_optimization, dependency_optimization, auto_parallel, memory_optimization,
        scoped_allocator_optimization;
} TP_OptimizerConfigs;

typedef struct TP_Optimizer {
    size_t struct_size;
    void *ext;
    void *(*create_func)(void); /* optional */
    void (*optimize_func)(void *optimizer, const TF_Buffer *graph, const TF_GrapplerItem *, TF_Buffer *result,
                          TF_Status *);
    void (*destroy_func)(void *optimizer); /* needed if there is a create_func */
} TP_Optimizer;

typedef struct TP_OptimizerRegistrationParams {
    size_t struct_size;
    void *ext;
    int32_t major_version, minor_version, patch_version;
    const char *device_type;
    TP_OptimizerConfigs *optimizer_configs;
    TP_Optimizer *optimizer;
} TP_OptimizerRegistrationParams;

#define TP_OPTIMIZER_CONFIGS_STRUCT_SIZE GRAPLINE_END_OF(TP_OptimizerConfigs, scoped_allocator_optimization)
#define TP_OPTIMIZER_STRUCT_SIZE GRAPLINE_END_OF(TP_Optimizer, destroy_func)
#define TP_OPTIMIZER_REGISTRATION_PARAMS_STRUCT_SIZE GRAPLINE_END_OF(TP_OptimizerRegistrationParams, optimizer)

/* Defined by the plugin. */
void TF_InitGraph(TP_OptimizerRegistrationParams *, TF_Status *);

/* Names. Ask for the count and the total length; the names are then packed into storage, with no NUL after them. */

void TF_GetNodesToPreserveListSize(const TF_GrapplerItem *, int *count, size_t *storage_size, TF_Status *);
void TF_GetNodesToPreserveList(const TF_GrapplerItem *, char **names, size_t *lengths, int count, void *storage,
                               size_t storage_size, TF_Status *);
void TF_GetFetchNodesListSize(const TF_GrapplerItem *, int *count, size_t *storage_size, TF_Status *);
void TF_GetFetchNodesList(const TF_GrapplerItem *, char **names, size_t *lengths, int count, void *storage,
                          size_t storage_size, TF_Status *);

/* Shapes of the graph as it was given. Each of the caller's empty buffers gets an OpInfo.TensorProperties. */

typedef struct TF_GraphProperties TF_GraphProperties;

TF_GraphProperties *TF_NewGraphProperties(const TF_GrapplerItem *);
void TF_DeleteGraphProperties(TF_GraphProperties *);
void TF_InferStatically(TF_GraphProperties *, TF_Bool assume_valid_feeds, TF_Bool aggressive,
                        TF_Bool with_input_values, TF_Bool with_output_values, TF_Status *);
void TF_GetInputPropertiesListSize(TF_GraphProperties *, const char *node, int *count, TF_Status *);
void TF_GetOutputPropertiesListSize(TF_GraphProperties *, const char *node, int *count, TF_Status *);
void TF_GetInputPropertiesList(TF_GraphProperties *, const char *node, TF_Buffer **buffers, int count, TF_Status *);
void TF_GetOutputPropertiesList(TF_GraphProperties *, const char *node, TF_Buffer **buffers, int count, TF_Status *);

/* Signatures of ops, and of the functions of a GraphDef. */

typedef struct TF_FunctionLibraryDefinition TF_FunctionLibraryDefinition;

TF_FunctionLibraryDefinition *TF_NewFunctionLibraryDefinition(const TF_Buffer *graph, TF_Status *);
void TF_DeleteFunctionLibraryDefinition(TF_FunctionLibraryDefinition *);
void TF_LookUpOpDef(TF_FunctionLibraryDefinition *, const char *name, TF_Buffer *empty_buffer, TF_Status *);
int TF_OpIsStateful(const char *op, TF_Status *);
TF_Buffer *TF_GetAllOpList(void);
TF_Buffer *TF_GetRegisteredKernelsForOp(const char *op, TF_Status *);
const char *TF_Version(void);

#endif /* TensorFlow's part */

/* One of a library's optimizers. Fields will only ever be added at the end. */
typedef struct Grapline_Optimizer {
    size_t struct_size;
    const char *name; /* letters, digits, _ and - */
    const char *device_type;
    void (*optimize_func)(void *optimizer, const TF_Buffer *graph, const TF_GrapplerItem *, TF_Buffer *result,
                          TF_Status *);
    /* The rest is optional. parameters is a RewriterConfig.CustomGraphOptimizer, valid during the call. */
    void *(*create_func)(const TF_Buffer *parameters, TF_Status *);
    void (*destroy_func)(void *optimizer);
    const TP_OptimizerConfigs *configs;
} Grapline_Optimizer;

#define GRAPLINE_OPTIMIZER_STRUCT_SIZE GRAPLINE_END_OF(Grapline_Optimizer, configs)

typedef struct Grapline_Registrar {
    size_t struct_size;
    /* Copies what it is given. */
    void (*add)(struct Grapline_Registrar *self, const Grapline_Optimizer *);
} Grapline_Registrar;

/* A plugin may define this. grapline then calls it in place of TF_InitGraph; TensorFlow ignores it. */
void Grapline_InitPlugin_v1(Grapline_Registrar *, TF_Status *);

#ifdef __cplusplus
}
#endif

#endif
