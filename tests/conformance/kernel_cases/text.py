"""Cases for the kernels that join, cut, hash, encode and parse strings."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np
from kernel_oracle import Case, tf

from .common import RUNNING, Cases, Values, cases_of, flags, longs
from .features import SENTENCES, example, shapes, strings, types
from .layers import texts

WORDS = strings(["a", "", "bc", "d", "", "efg"])
MALFORMED = strings([b"a\xffb", b"\xe2\x82x\x01", b"\xed\xa0\x80", b"\xf0\x9f\x98", "\U0001f600\ufffd"])


@cases_of("ReduceJoin", RUNNING)
def reduce_join(op: str, x: Values) -> Cases:
    for axes, attrs in itertools.product([0, -1, [0, 2], [2, 0], [1, 2, 0], [], [1, 1], 3], flags("keep_dims")):
        yield Case(op, strings([*"abcdefghijk", ""]).reshape(2, 3, 2), axes, separator="-", **attrs)
    yield Case(op, np.empty((2, 0), object), 1)


@cases_of("UnsortedSegmentJoin", RUNNING)
def segment_join(op: str, x: Values) -> Cases:
    for ids in ([0, 2, 2, 0, 0, 0], [0, 1, 2, 3, 4, 0], [0, -1, 0, 0, 0, 0]):
        yield Case(op, WORDS, ids, 4, separator=", ")
    yield Case(op, WORDS.reshape(3, 2), [1, 0, 1], 2, separator=", ")


@cases_of("StringNGrams", RUNNING)
def ngrams(op: str, x: Values) -> Cases:
    marks = {"separator": " ", "left_pad": "<", "right_pad": ">"}
    for widths, pad, keeps in [([1, 2], 0, False), ([3], -1, False), ([2, 4], 1, True), ([7], 1, True), ([4], 0, True)]:
        for words, splits in [(WORDS, [0, 1, 1, 6]), (WORDS[:0], [0, 0]), (WORDS, [0, 7]), (WORDS, [0, 2])]:
            attrs = {"ngram_widths": widths, "pad_width": pad, "preserve_short_sequences": keeps}
            yield Case(op, words, longs(splits), **marks, **attrs)


@cases_of("StringLength", RUNNING)
def length(op: str, x: Values) -> Cases:
    yield from (Case(op, np.concatenate([SENTENCES, MALFORMED]), unit=unit) for unit in ("BYTE", "UTF8_CHAR"))


@cases_of("Substr", RUNNING)
def substring(op: str, x: Values) -> Cases:
    for unit in ("BYTE", "UTF8_CHAR"):
        for start, count in itertools.product([0, 2, 5, 6, 8, -1, -5, -6], [0, 2, 99, -1]):
            yield Case(op, strings("Größe"), start, count, unit=unit)
        yield Case(op, strings([["Größe"], ["abc"]]), [0, 1, -2], [2, 3, 1], unit=unit)


@cases_of("RegexFullMatch StaticRegexFullMatch", RUNNING)
def full_match(op: str, x: Values) -> Cases:
    for pattern in ("", ".*,.*", "a|a,,b,", r"\w+", "(?i)hello.*"):
        yield Case(op, SENTENCES, pattern=pattern) if "Static" in op else Case(op, SENTENCES, strings(pattern))


@cases_of("StringToHashBucket StringToHashBucketFast StringToHashBucketStrong", RUNNING)
def hash_bucket(op: str, x: Values) -> Cases:
    attrs = {"key": [7, -(2**40)]} if "Strong" in op else {}
    yield from (Case(op, strings([*map(x.rng.bytes, range(300))]), num_buckets=n, **attrs) for n in (7, 2**62))


@cases_of("Fingerprint", RUNNING)
def fingerprint(op: str, x: Values) -> Cases:
    yield from (Case(op, data, strings("farmhash64")) for data in (x(3, 32), x(2), WORDS, WORDS.reshape(2, 3), x()))
    yield Case(op, x(2), strings("md5"))


@cases_of("EncodeBase64", RUNNING)
def to_base64(op: str, x: Values) -> Cases:
    yield from (Case(op, strings([*map(x.rng.bytes, range(20))]), **attrs) for attrs in flags("pad"))


@cases_of("DecodeBase64", RUNNING)
def from_base64(op: str, x: Values) -> Cases:
    yield from (Case(op, strings(text)) for text in ("", "YQ", "YQ==", "YWI=", "YR", "-_-_", "+/+/", "Y", "Y Q="))


@cases_of("DecodePaddedRaw", RUNNING)
def padded_raw(op: str, x: Values) -> Cases:
    for dtype, attrs, size in itertools.product([tf.uint8, tf.int32], flags("little_endian"), [8, 6, 0]):
        yield Case(op, strings(["abcd", "", "0123456789"]), size, out_type=dtype, **attrs)


@cases_of("StringFormat", RUNNING)
def template(op: str, x: Values) -> Cases:
    yield Case(op, x(2, 8), x(), x(0), template="%s and %s, %s.")
    yield from (Case(op, x(5, 2, 4), summarize=edge) for edge in (-1, 1, 2))
    yield from (Case(op, values) for values in (x.edges()[2:9], np.float32([1e5, 123456.7, 1e6, 1e-4, 1e-5, np.nan])))
    yield from (Case(op, values) for values in (SENTENCES, strings('a"b'), np.array([True, False])))


@cases_of("DecodeCSV", RUNNING)
def csv(op: str, x: Values) -> Cases:
    defaults = [np.float32([0.1]), strings(["?"]), longs([])]
    records = [
        "1.5,a,2",
        ",,3",
        ' 2 ,"a,""b""",4',
        "1,a,",
        "1,a",
        '1,a"b,2',
        '1,"a"b,2',
        "x,a,2",
        "1,NA,2",
        '1,"",2',
        "",
    ]
    for record, attrs in itertools.product(records, [{}, {"use_quote_delim": False, "na_value": "NA"}]):
        yield Case(op, strings([record, "1,b,2"]), *defaults, **attrs)
    yield Case(op, strings("0;1;a;b;2;c"), *defaults, field_delim=";", select_cols=[1, 2, 4])


@cases_of("UnicodeDecode UnicodeDecodeWithOffsets UnicodeTranscode", RUNNING)
def decode(op: str, x: Values) -> Cases:
    options: list[dict[str, Any]] = [{}, {"errors": "strict"}, {"errors": "ignore", "replace_control_characters": True}]
    options.append({"replacement_char": 63, "replace_control_characters": True})
    for attrs, encoding in zip(options, ["UTF-8", "UTF-16-BE", "UTF-32-BE", "UTF-8"], strict=True):
        attrs |= {"output_encoding": encoding} if op == "UnicodeTranscode" else {}
        yield from (Case(op, text, input_encoding="UTF-8", **attrs) for text in (SENTENCES.reshape(2, 4), MALFORMED))


@cases_of("UnicodeEncode", RUNNING)
def encode(op: str, x: Values) -> Cases:
    for errors, encoding in [("replace", "UTF-8"), ("strict", "UTF-16-BE"), ("ignore", "UTF-32-BE")]:
        for last in (98, -1, 0xD800, 0xFFFF, 0x110000):
            codes = [97, 0, 0xE4, 0x1F600, last]
            yield Case(op, codes, longs([0, 2, 2, 5]), errors=errors, output_encoding=encoding, replacement_char=63)


@cases_of("UnicodeScript", RUNNING)
def script(op: str, x: Values) -> Cases:
    yield Case(op, [-1, *range(0x500), *range(0x900, 0xC00, 64), 0x3042, 0x30A2, 0x4E00, 0xAC00, 0xD800, 0x110000])


@cases_of("ParseSingleExample", RUNNING)
def parse_single(op: str, x: Values) -> Cases:
    attrs = {"sparse_keys": texts("words"), "dense_keys": texts("pair", "ids"), "sparse_types": types(tf.string)}
    for _ in range(20):
        defaults = [np.float32(x.pick([1, 2], [1, 2], [])), longs(-1)]
        yield Case(op, strings(example(x)), *defaults, num_sparse=1, dense_shapes=shapes([2], [None, 2]), **attrs)


def sequence_example(x: Values) -> bytes:
    message = tf.train.SequenceExample(context=tf.train.Example.FromString(example(x)).features)
    lists, count = message.feature_lists.feature_list, lambda: x.rng.integers(4)
    for _ in range(count()):
        lists["steps"].feature.add().float_list.value.extend(x.rng.normal(size=x.pick(*[2] * 20, 3)))
    for _ in range(count()):
        lists["words"].feature.add().bytes_list.value.extend(b"w" * count() for _ in range(count()))
    for _ in range(count()):
        lists["ids"].feature.add().int64_list.value.extend(x.rng.integers(9, size=count()))
    return message.SerializeToString(deterministic=True)


@cases_of("ParseSequenceExample ParseSequenceExampleV2", RUNNING)
def parse_sequence(op: str, x: Values) -> Cases:
    attrs: dict[str, Any] = dict.fromkeys(["Ncontext_sparse", "Nfeature_list_sparse", "Nfeature_list_dense"], 1)
    attrs |= dict.fromkeys(["context_sparse_types", "feature_list_sparse_types"], types(tf.string))
    attrs |= dict.fromkeys(["context_dense_shapes", "feature_list_dense_shapes"], shapes([2]))
    attrs["feature_list_dense_types"] = types(tf.float32)
    if op == "ParseSequenceExample":
        keys = {"context_sparse": "words", "context_dense": "pair"}
        keys |= {"feature_list_sparse": "words", "feature_list_dense": "steps"}
        attrs |= {f"{kind}_keys": texts(key) for kind, key in keys.items()}
        attrs |= {"Ncontext_dense": 1, "feature_list_dense_missing_assumed_empty": texts("steps")}
    for _ in range(20):
        batch, names = [sequence_example(x) for _ in range(x.rng.integers(1, 4))], np.array([], object)
        if op == "ParseSequenceExample":
            yield Case(op, strings(batch), names, np.float32([1, 2]), **attrs)
            continue
        # TensorFlow leaves the splits of a single example uninitialized, so that has no ragged features.
        for serialized, kinds in [(batch, ["context", "feature_list"]), (batch[0], [])]:
            tags, ids = (strings([key])[: len(kinds)] for key in ("tags", "ids"))
            inputs = [names, strings(["words"]), strings(["pair"]), tags, strings(["words"]), strings(["steps"]), ids]
            ragged = {f"{kind}_ragged_value_types": types(tf.int64) for kind in kinds}
            ragged |= {f"{kind}_ragged_split_types": types(tf.int32) for kind in kinds}
            may_be_missing = np.array([x.pick(True, True, False)])
            yield Case(op, strings(serialized), *inputs, may_be_missing, np.float32([1, 2]), **attrs, **ragged)
