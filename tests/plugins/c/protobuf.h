/* Just enough of protobuf's encoding for the plugins in this folder. It trusts the host to send whole messages. */
#ifndef PROTOBUF_H
#define PROTOBUF_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Field numbers. */
enum { GRAPH_NODE = 1, GRAPH_LIBRARY = 2 };
enum { NODE_NAME = 1, NODE_OP = 2, NODE_INPUT = 3, NODE_DEVICE = 4, NODE_ATTR = 5 };
enum { ENTRY_KEY = 1, ENTRY_VALUE = 2, ATTR_TEXT = 2, ATTR_INT = 3, PARAMETER_MAP = 2 };

typedef struct { const uint8_t *data; size_t length; } Bytes;
typedef struct { uint64_t number, integer; Bytes payload, whole; } Field;
typedef struct { uint8_t *data; size_t length; } Output;

static inline Bytes text(const char *string) { return (Bytes){(const uint8_t *)string, strlen(string)}; }
static inline Bytes written(Output out) { return (Bytes){out.data, out.length}; }

static inline bool starts_with(Bytes bytes, Bytes start) {
    return start.length == 0 || (bytes.length >= start.length && memcmp(bytes.data, start.data, start.length) == 0);
}

static inline bool equals(Bytes bytes, const char *string) {
    return bytes.length == strlen(string) && starts_with(bytes, text(string));
}

static inline uint64_t take_varint(const uint8_t **at) {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
        uint8_t byte = *(*at)++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return value;
    }
}

/* Takes a field off the front of `rest`. False at the end. */
static inline bool next_field(Bytes *rest, Field *field) {
    if (rest->length == 0) return false;
    const uint8_t *at = rest->data;
    uint64_t key = take_varint(&at), type = key & 7;
    uint64_t integer = type == 0 || type == 2 ? take_varint(&at) : 0;
    size_t length = type == 2 ? integer : type == 1 ? 8 : type == 5 ? 4 : 0;
    size_t size = (size_t)(at - rest->data) + length;
    *field = (Field){key >> 3, integer, {at, length}, {rest->data, size}};
    *rest = (Bytes){rest->data + size, rest->length - size};
    return true;
}

/* The first field of this number, or one that is all zeros. */
static inline Field find_field(Bytes message, uint64_t number) {
    for (Field field; next_field(&message, &field);)
        if (field.number == number) return field;
    return (Field){0};
}

static inline void put(Output *out, Bytes bytes) {
    if (bytes.length == 0) return;
    if (!(out->data = realloc(out->data, out->length + bytes.length))) abort();
    memcpy(out->data + out->length, bytes.data, bytes.length);
    out->length += bytes.length;
}

static inline void put_varint(Output *out, uint64_t value) {
    do {
        uint8_t byte = (value & 0x7f) | (value > 0x7f ? 0x80 : 0);
        put(out, (Bytes){&byte, 1});
    } while (value >>= 7);
}

static inline void put_field(Output *out, uint64_t number, Bytes payload) {
    put_varint(out, number << 3 | 2);
    put_varint(out, payload.length);
    put(out, payload);
}

/* A C string, to be freed. */
static inline char *copy_text(Bytes bytes) {
    Output out = {0};
    put(&out, bytes);
    put(&out, (Bytes){(const uint8_t *)"", 1});
    return (char *)out.data;
}

/* The data_deallocator for an Output's data. */
static inline void free_output(void *data, size_t length) {
    (void)length;
    free(data);
}

#endif
