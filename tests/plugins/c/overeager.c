/* An example of a plugin that is wrong, for `grapline optimize --verify` to catch.
 * It takes every Relu6 for a Relu, which holds only until a value passes 6.
 *
 *     cc -shared -fPIC -I plugin-abi/include tests/plugins/c/overeager.c -o libovereager.so
 */
#include "registration.h"

static void optimize(void *state, const TF_Buffer *graph, const TF_GrapplerItem *item, TF_Buffer *result,
                     TF_Status *status) {
    (void)state, (void)item, (void)status;
    Output out = {0};
    Bytes rest = {graph->data, graph->length};
    for (Field field; next_field(&rest, &field);) {
        if (field.number != GRAPH_NODE || !equals(find_field(field.payload, NODE_OP).payload, "Relu6")) {
            put(&out, field.whole);
            continue;
        }
        Output node = {0};
        for (Field part; next_field(&field.payload, &part);) {
            if (part.number == NODE_OP)
                put_field(&node, NODE_OP, text("Relu"));
            else
                put(&node, part.whole);
        }
        put_field(&out, GRAPH_NODE, written(node));
        free(node.data);
    }
    *result = (TF_Buffer){out.data, out.length, free_output};
}

void TF_InitGraph(TP_OptimizerRegistrationParams *params, TF_Status *status) {
    (void)status;
    register_for_cpu(params, optimize);
}
