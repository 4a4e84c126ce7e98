/* Does what the words in $ACT say. It writes the Nth graph that it sees to seenN.pb, returns replyN.pb if there is
 * such a file, and notes each call, with its process, in calls.txt. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "registration.h"

static bool acts(const char *word) { return getenv("ACT") && strstr(getenv("ACT"), word); }

static void note(const char *call) {
    FILE *calls = fopen("calls.txt", "a");
    fprintf(calls, "%s %d\n", call, (int)getpid());
    fclose(calls);
}

static FILE *open_numbered(const char *stem, int number, const char *mode) {
    char path[32];
    snprintf(path, sizeof path, "%s%d.pb", stem, number);
    return fopen(path, mode);
}

static void hang(void) {
    for (;;) pause();
}

/* Adds a NoOp named "stamp", whose attr "meta" has this AttrValue. */
static void put_stamp(Output *graph, uint64_t kind, uint64_t integer, Bytes bytes) {
    Output value = {0}, entry = {0}, node = {0};
    if (kind == ATTR_INT) {
        put_varint(&value, ATTR_INT << 3);
        put_varint(&value, integer);
    } else {
        put_field(&value, ATTR_TEXT, bytes);
    }
    put_field(&entry, ENTRY_KEY, text("meta"));
    put_field(&entry, ENTRY_VALUE, written(value));
    put_field(&node, NODE_NAME, text("stamp"));
    put_field(&node, NODE_OP, text("NoOp"));
    put_field(&node, NODE_ATTR, written(entry));
    put_field(graph, GRAPH_NODE, written(node));
}

static void optimize(void *self, const TF_Buffer *graph, const TF_GrapplerItem *item, TF_Buffer *result,
                     TF_Status *status) {
    static int count;
    note("optimize");
    FILE *seen = open_numbered("seen", count, "w"), *reply = open_numbered("reply", count, "r");
    fwrite(graph->data, 1, graph->length, seen);
    fclose(seen);
    count++;

    if (acts("print")) printf("chatter, having read %d\n", getchar());
    if (acts("fork") && fork() == 0) note("fork"), hang();
    if (acts("fork")) usleep(100000);
    if (acts("segfault")) *(volatile int *)0 = 0;
    if (acts("abort")) abort();
    if (acts("exit")) exit(0);
    if (acts("hang")) hang();
    if (acts("stop")) raise(SIGSTOP);
    if (acts("close"))
        for (int descriptor = 3; descriptor < 64; descriptor++) close(descriptor);
    if (acts("error")) return TF_SetStatus(status, TF_INTERNAL, "out of \033[1mluck");
    if (acts("decline")) return TF_SetStatus(status, TF_ABORTED, "nothing to do");
    if (acts("nothing")) return;
    if (acts("garbage")) return return_copy(text("\xff\xff no graph"), result);
    if (acts("wild")) return (void)(*result = (TF_Buffer){(void *)16, 64, NULL});
    if (acts("huge")) return (void)(*result = (TF_Buffer){graph->data, (size_t)-1, NULL});
    if (acts("in-place")) {
        for (char *at = (char *)graph->data; at + 3 <= (char *)graph->data + graph->length; at++)
            if (memcmp(at, "Neg", 3) == 0) memcpy(at, "Abs", 3);
        return (void)(*result = *graph);
    }

    Output out = {0};
    if (!reply) put(&out, (Bytes){graph->data, graph->length});
    for (uint8_t chunk[4096]; reply && !feof(reply);) put(&out, (Bytes){chunk, fread(chunk, 1, sizeof chunk, reply)});
    char spelled[64] = "odd";
    if (acts("pid")) put_stamp(&out, ATTR_INT, getpid(), (Bytes){0});
    if (acts("address-int")) put_stamp(&out, ATTR_INT, (uintptr_t)&count, (Bytes){0});
    if (acts("address-raw")) put_stamp(&out, ATTR_TEXT, 0, (Bytes){(uint8_t *)memcpy(spelled + 3, &out.data, 8) - 3, 16});
    if (acts("address-text")) put_stamp(&out, ATTR_TEXT, 0, (Bytes){(uint8_t *)spelled, sprintf(spelled, "at %p", &out)});
    *result = (TF_Buffer){out.data, out.length, free_output};
}

static void *create(void) { return note("create"), NULL; }
static void destroy(void *self) { note("destroy"); }

void TF_InitGraph(TP_OptimizerRegistrationParams *params, TF_Status *status) {
    note("init");
    if (params->struct_size != 56 || params->optimizer->struct_size != 40 || params->patch_version != 1 ||
        params->optimizer_configs->struct_size != 92)
        return TF_SetStatus(status, TF_FAILED_PRECONDITION, "the structs are not as TensorFlow passes them");
    register_for_cpu(params, optimize);
    TP_OptimizerConfigs *configs = params->optimizer_configs;
    params->optimizer->create_func = create;
    params->optimizer->destroy_func = acts("leak") ? NULL : destroy;
    if (acts("gpu")) params->device_type = "GPU";
    if (acts("veto")) {
        configs->constant_folding = configs->dependency_optimization = TF_TriState_Off;
        configs->disable_model_pruning = configs->debug_stripper = TF_TriState_On;
    }
    if (acts("older")) configs->struct_size = offsetof(TP_OptimizerConfigs, dependency_optimization);
    if (acts("newer")) {
        memset(params + 1, 1, 64), memset(configs + 1, 1, 64), memset(params->optimizer + 1, 1, 64);
        params->struct_size += 64, configs->struct_size += 64, params->optimizer->struct_size += 64;
    }
    if (acts("size-one")) params->struct_size = configs->struct_size = params->optimizer->struct_size = 1;
    if (acts("size-zero")) params->optimizer->struct_size = 0;
    if (acts("no-device")) params->device_type = NULL;
    if (acts("no-function")) params->optimizer->optimize_func = NULL;
    if (acts("init-fail")) TF_SetStatus(status, TF_UNAVAILABLE, "no licence");
    if (acts("init-crash")) abort();
    if (acts("init-wait")) hang();
}
