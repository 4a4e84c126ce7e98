"""Cases for the kernels of images, sound and random numbers."""

from __future__ import annotations

import io
import itertools
import wave

import numpy as np
from kernel_oracle import Case, tf

from .common import FLOATS, RUNNING, Cases, Values, cases_of, flags, longs

f32 = np.float32


@cases_of("ResizeArea ResizeBilinear ResizeBicubic ResizeNearestNeighbor", RUNNING)
def resize(op: str, x: Values) -> Cases:
    for attrs in [{}, {"align_corners": True}, {"half_pixel_centers": True}][: 2 if op == "ResizeArea" else 3]:
        least = 2 if op == "ResizeArea" and attrs else 1
        for _ in range(15):
            yield Case(
                op, x(2, *x.rng.integers(least, 12, 2), x.pick(1, 3)), x.rng.integers(1, 25, 2).tolist(), **attrs
            )
        yield Case(op, x(1, 4, 5, 2), [4, 5], **attrs)
        yield Case(op, x(1, 4, 5, 2), [0, 5], **attrs)


@cases_of("CropAndResize", RUNNING)
def crop(op: str, x: Values) -> Cases:
    for method, count, sizes in itertools.product(["bilinear", "nearest"], [0, 6], [[1, 1], [3, 5], [9, 2]]):
        boxes, owners = f32(x.rng.uniform(-0.2, 1.2, (count, 4))), np.int32(x.rng.integers(2, size=count))
        yield Case(op, x(2, 7, 9, 3), boxes, owners, sizes, method=method, extrapolation_value=2.0)
    yield Case(op, x(2, 7, 9, 3), f32([[0, 0, 1, 1]]), [2], [3, 3])


@cases_of(" ".join(f"NonMaxSuppression{version}" for version in ["", "V2", "V3", "V4", "V5"]), RUNNING)
def suppression(op: str, x: Values) -> Cases:
    version = int(op[-1]) if op[-1].isdigit() else 1
    for count, most, overlap, softness in itertools.product([0, 40], [5, 50], [0.1, 0.5], [0.0, 0.4]):
        # Equal scores are common, and some boxes have no area.
        boxes, scores = x.of(x.rng.integers(0, 12, (count, 4))), x.of(x.rng.integers(0, 20, count) / 20)
        thresholds = [f32(overlap), f32(0.2), f32(softness)][: [0, 1, 2, 2, 3][version - 1]]
        attrs = (
            {"iou_threshold": overlap} if version == 1 else {"pad_to_max_output_size": most > 5} if version > 3 else {}
        )
        yield Case(op, boxes, scores, most, *thresholds, **attrs)


@cases_of("CombinedNonMaxSuppression", RUNNING)
def suppression_by_class(op: str, x: Values) -> Cases:
    for attrs, kinds, most in itertools.product(flags("pad_per_class", "clip_boxes"), [1, 3], [2, 30]):
        boxes, scores = f32(x.rng.uniform(-0.1, 1.1, (2, 20, kinds, 4))), f32(x.rng.random((2, 20, 3)))
        yield Case(op, boxes, scores, most, 25, f32(0.3), f32(0.4), **attrs)


@cases_of("AudioSpectrogram", RUNNING)
def spectrogram(op: str, x: Values) -> Cases:
    for size, stride, is_squared in [(2, 1, False), (16, 5, True), (100, 40, False), (480, 160, True)]:
        for samples, channels in [(size, 1), (3 * size + 7, 2)]:
            yield Case(op, x(samples, channels), window_size=size, stride=stride, magnitude_squared=is_squared)


@cases_of("RFFT", RUNNING)
def fourier(op: str, x: Values) -> Cases:
    for length, period in [(8, 8), (9, 9), (20, 12), (256, 256), (4, 8)]:
        yield Case(op, x(2, 3, length), [period])


@cases_of("Mfcc", RUNNING)
def cepstrum(op: str, x: Values) -> Cases:
    narrow = {"lower_frequency_limit": 300.0, "upper_frequency_limit": 3000.0, "filterbank_channel_count": 10}
    for attrs, bins, rate in itertools.product([{}, {"dct_coefficient_count": 7, **narrow}], [33, 257], [8000, 16000]):
        yield Case(op, abs(x(2, 3, bins)), rate, **attrs)


@cases_of("DecodeWav", RUNNING)
def sound(op: str, x: Values) -> Cases:
    for channels, attrs in [(1, {}), (2, {"desired_channels": 3}), (2, {"desired_samples": 40, "desired_channels": 1})]:
        with wave.open(file := io.BytesIO(), "wb") as writer:
            writer.setparams((channels, 2, 8000, 0, "NONE", ""))
            writer.writeframes(x.rng.bytes(120))
        for data in (file.getvalue(), file.getvalue()[:-9], b"no sound"):
            yield Case(op, np.array(data, object), **attrs)


DRAWS = ["RandomUniform", "RandomUniformInt", "RandomNormal", "TruncatedNormal"]


@cases_of(" ".join(f"Stateless{draw}{version}" for draw in DRAWS for version in ("", "V2")), RUNNING)
def draw(op: str, x: Values) -> Cases:
    for dtype, shape in itertools.product([tf.int32, tf.int64] if "Int" in op else FLOATS, [[1], [3, 37]]):
        key, counter = (x.rng.integers(2**64, size=size, dtype=np.uint64) for size in (1, 2))
        seeds = [key, counter, 1] if op.endswith("V2") else [x.pick(longs, np.int32)([-5, x.rng.integers(99)])]
        bounds = [dtype.as_numpy_dtype(bound) for bound in (-7, 1000)] if "Int" in op else []
        yield Case(op, shape, *seeds, *bounds, dtype=dtype)


@cases_of("StatelessRandomGetAlg StatelessRandomGetKeyCounter StatelessRandomGetKeyCounterAlg", RUNNING)
def key_and_counter(op: str, x: Values) -> Cases:
    yield from [Case(op)] if op == "StatelessRandomGetAlg" else [Case(op, [-1, 2]), Case(op, longs([2**40, 3]))]
