/* Asks its host everything about each graph, writes the answers to answers.txt, and changes nothing. */
#include <errno.h>
#include <stdio.h>

#include "registration.h"

static FILE *answers;

static void print_hex(const TF_Buffer *buffer) {
    fputc(' ', answers);
    for (size_t at = 0; at < buffer->length; at++) fprintf(answers, "%02x", ((const uint8_t *)buffer->data)[at]);
}

static void ask_names(const char *label, const TF_GrapplerItem *item, TF_Status *status,
                      __typeof__(TF_GetFetchNodesListSize) measure, __typeof__(TF_GetFetchNodesList) list) {
    int count;
    size_t size;
    measure(item, &count, &size, status);
    char *names[count], storage[size];
    size_t lengths[count];
    list(item, names, lengths, count, storage, size - 1, status);
    fprintf(answers, "cramped %s %d\n%s", label, TF_GetCode(status), label);
    list(item, names, lengths, count, storage, size, status);
    for (int index = 0; index < count; index++) fprintf(answers, " %.*s", (int)lengths[index], names[index]);
    fputc('\n', answers);
}

static void ask_tensors(const char *label, TF_GraphProperties *properties, const char *node, TF_Status *status,
                        __typeof__(TF_GetInputPropertiesListSize) measure, __typeof__(TF_GetInputPropertiesList) list) {
    int count;
    measure(properties, node, &count, status);
    TF_Buffer *buffers[count + 1];
    for (int index = 0; index < count; index++) buffers[index] = TF_NewBuffer();
    list(properties, node, buffers, count, status);
    fprintf(answers, "%s %s %d", label, node, TF_GetCode(status));
    for (int index = 0; index < count; index++) print_hex(buffers[index]), TF_DeleteBuffer(buffers[index]);
    fputc('\n', answers);
}

static void ask_shapes(const TF_Buffer *graph, const TF_GrapplerItem *item, bool trust, TF_Status *status) {
    TF_GraphProperties *properties = TF_NewGraphProperties(item);
    ask_tensors("early", properties, "y", status, TF_GetOutputPropertiesListSize, TF_GetOutputPropertiesList);
    TF_InferStatically(properties, trust, 0, trust, trust, status);
    ask_tensors("stranger", properties, "y:0", status, TF_GetOutputPropertiesListSize, TF_GetOutputPropertiesList);
    Bytes rest = {graph->data, graph->length};
    for (Field field; next_field(&rest, &field);) {
        if (field.number != GRAPH_NODE) continue;
        char *name = copy_text(find_field(field.payload, NODE_NAME).payload);
        ask_tensors(trust ? "in" : "wary-in", properties, name, status, TF_GetInputPropertiesListSize,
                    TF_GetInputPropertiesList);
        ask_tensors(trust ? "out" : "wary-out", properties, name, status, TF_GetOutputPropertiesListSize,
                    TF_GetOutputPropertiesList);
        free(name);
    }
    TF_DeleteGraphProperties(properties);
    TF_DeleteGraphProperties(NULL);
}

static void ask_ops(const TF_Buffer *graph, TF_Status *status) {
    TF_Buffer *junk = TF_NewBufferFromString("\xff", 1);
    bool is_null = !TF_NewFunctionLibraryDefinition(junk, status);
    fprintf(answers, "junk library %d %d\n", is_null, TF_GetCode(status));
    TF_FunctionLibraryDefinition *functions = TF_NewFunctionLibraryDefinition(graph, status);
    TF_LookUpOpDef(functions, "Neg", junk, status);
    fprintf(answers, "full buffer %d %d\n", TF_GetCode(status), (int)TF_GetBuffer(junk).length);
    const char *ops[] = {"Neg", "RandomUniform", "body", "Custom"};
    for (int index = 0; index < 4; index++) {
        int is_stateful = TF_OpIsStateful(ops[index], status);
        fprintf(answers, "stateful %s %d %d\n", ops[index], is_stateful, TF_GetCode(status));
        TF_Buffer *definition = TF_NewBuffer();
        TF_LookUpOpDef(functions, ops[index], definition, status);
        fprintf(answers, "op %s %d", ops[index], TF_GetCode(status));
        print_hex(definition);
        fputc('\n', answers);
        TF_DeleteBuffer(definition);
    }
    TF_DeleteFunctionLibraryDefinition(functions);
    TF_DeleteBuffer(junk);

    TF_Buffer *all = TF_GetAllOpList(), *kernels = TF_GetRegisteredKernelsForOp("Custom", status);
    int count = 0;
    Bytes rest = {all->data, all->length};
    for (Field field; next_field(&rest, &field);) count++;
    fprintf(answers, "all ops %d\nkernels Custom %d %d\n", count, (int)kernels->length, TF_GetCode(status));
    TF_DeleteBuffer(all);
    TF_DeleteBuffer(kernels);
}

static void print_payload(const char *key, const char *value, void *file) { fprintf(file, "payload %s %s\n", key, value); }

static void optimize(void *self, const TF_Buffer *graph, const TF_GrapplerItem *item, TF_Buffer *result,
                     TF_Status *outcome) {
    answers = fopen("answers.txt", "a");
    TF_Status *status = TF_NewStatus();
    fprintf(answers, "graph\nversion %s\n", TF_Version());
    ask_names("fetch", item, status, TF_GetFetchNodesListSize, TF_GetFetchNodesList);
    ask_names("preserve", item, status, TF_GetNodesToPreserveListSize, TF_GetNodesToPreserveList);
    ask_shapes(graph, item, true, status);
    ask_shapes(graph, item, false, status);
    ask_ops(graph, status);
    TF_SetStatusFromIOError(status, ENOENT, "file");
    TF_SetPayload(status, "key", "value");
    TF_ForEachPayload(status, print_payload, answers);
    fprintf(answers, "io error %d %.4s\n", TF_GetCode(status), TF_Message(status));
    TF_DeleteStatus(status);
    fclose(answers);
    return_copy((Bytes){graph->data, graph->length}, result);
}

void TF_InitGraph(TP_OptimizerRegistrationParams *params, TF_Status *status) { register_for_cpu(params, optimize); }
