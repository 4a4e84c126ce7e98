/* An example plugin: a Reshape that provably keeps its input's shape becomes an Identity.
 * With the parameter `scope`, only nodes whose names start with that are rewritten.
 *
 *     cc -shared -fPIC -I plugin-abi/include tests/plugins/c/drop_reshapes.c -o libdrop_reshapes.so
 */
#include "grapline_plugin.h"
#include "protobuf.h"

enum { PROPERTIES_SHAPE = 2, SHAPE_DIM = 2, SHAPE_UNKNOWN_RANK = 3, DIM_SIZE = 1 };

static Bytes shape_in(const TF_Buffer *properties) {
    return find_field((Bytes){properties->data, properties->length}, PROPERTIES_SHAPE).payload;
}

/* A size of -1 could be anything. Lower ones are symbols, which are equal if their numbers are. */
static bool is_definite(Bytes shape) {
    for (Field field; next_field(&shape, &field);) {
        if (field.number == SHAPE_UNKNOWN_RANK) return false;
        if (field.number == SHAPE_DIM && (int64_t)find_field(field.payload, DIM_SIZE).integer == -1) return false;
    }
    return true;
}

static bool keeps_shape(TF_GraphProperties *properties, Bytes node_name, TF_Status *status) {
    char *name = copy_text(node_name);
    TF_Buffer *input = TF_NewBuffer(), *output = TF_NewBuffer();
    TF_GetInputPropertiesList(properties, name, &input, 1, status);
    TF_GetOutputPropertiesList(properties, name, &output, 1, status);
    Bytes before = shape_in(input), after = shape_in(output);
    bool same = input->length && is_definite(before) && before.length == after.length && starts_with(before, after);
    TF_DeleteBuffer(input);
    TF_DeleteBuffer(output);
    free(name);
    return same;
}

/* The input that gave the shape becomes a control input, so that the node runs when it did before. */
static void put_as_identity(Output *graph, Bytes reshape) {
    Output node = {0};
    int inputs = 0;
    for (Field field; next_field(&reshape, &field);) {
        if (field.number == NODE_OP) {
            put_field(&node, NODE_OP, text("Identity"));
        } else if (field.number == NODE_INPUT && ++inputs == 2) {
            const uint8_t *colon = memchr(field.payload.data, ':', field.payload.length);
            Output control = {0};
            put(&control, text("^"));
            put(&control, colon ? (Bytes){field.payload.data, (size_t)(colon - field.payload.data)} : field.payload);
            put_field(&node, NODE_INPUT, written(control));
            free(control.data);
        } else if (field.number != NODE_ATTR || !equals(find_field(field.payload, ENTRY_KEY).payload, "Tshape")) {
            put(&node, field.whole);
        }
    }
    put_field(graph, GRAPH_NODE, written(node));
    free(node.data);
}

static void optimize(void *scope, const TF_Buffer *graph, const TF_GrapplerItem *item, TF_Buffer *result,
                     TF_Status *status) {
    TF_GraphProperties *properties = TF_NewGraphProperties(item);
    TF_InferStatically(properties, /* assume_valid_feeds */ 1, 0, 0, 0, status);
    Output out = {0};
    Bytes rest = {graph->data, graph->length};
    for (Field field; TF_GetCode(status) == TF_OK && next_field(&rest, &field);) {
        Bytes node = field.number == GRAPH_NODE ? field.payload : (Bytes){0};
        Bytes name = find_field(node, NODE_NAME).payload;
        if (equals(find_field(node, NODE_OP).payload, "Reshape") && starts_with(name, text(scope ? scope : "")) &&
            keeps_shape(properties, name, status))
            put_as_identity(&out, node);
        else
            put(&out, field.whole);
    }
    TF_DeleteGraphProperties(properties);
    *result = (TF_Buffer){out.data, out.length, free_output};
}

/* The optimizer's whole state is its scope. */
static void *create(const TF_Buffer *parameters, TF_Status *status) {
    Field scope = {0};
    Bytes rest = {parameters->data, parameters->length};
    for (Field entry; next_field(&rest, &entry);) {
        if (entry.number != PARAMETER_MAP) continue;
        scope = find_field(find_field(entry.payload, ENTRY_VALUE).payload, ATTR_TEXT);
        if (!equals(find_field(entry.payload, ENTRY_KEY).payload, "scope") || !scope.number) {
            TF_SetStatus(status, TF_INVALID_ARGUMENT, "the only parameter is scope, which takes text");
            return NULL;
        }
    }
    return copy_text(scope.payload);
}

void Grapline_InitPlugin_v1(Grapline_Registrar *registrar, TF_Status *status) {
    (void)status;
    Grapline_Optimizer optimizer = {
        .struct_size = GRAPLINE_OPTIMIZER_STRUCT_SIZE,
        .name = "drop_reshapes",
        .device_type = "CPU",
        .optimize_func = optimize,
        .create_func = create,
        .destroy_func = free,
    };
    registrar->add(registrar, &optimizer);
}

/* For TensorFlow, which has no parameters to give. */
void TF_InitGraph(TP_OptimizerRegistrationParams *params, TF_Status *status) {
    (void)status;
    params->struct_size = TP_OPTIMIZER_REGISTRATION_PARAMS_STRUCT_SIZE;
    params->device_type = "CPU";
    params->optimizer_configs->struct_size = TP_OPTIMIZER_CONFIGS_STRUCT_SIZE;
    params->optimizer->struct_size = TP_OPTIMIZER_STRUCT_SIZE;
    params->optimizer->optimize_func = optimize;
}
