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


@cases_of("StatelessRandomUniformFullInt StatelessRandomUniformFullIntV2", RUNNING)
def draw_bits(op: str, x: Values) -> Cases:
    seeds = [np.uint64([5]), np.uint64([6, 7]), 1] if op.endswith("V2") else [[1, 2]]
    yield from (Case(op, [3, 3], *seeds, dtype=dtype) for dtype in (tf.uint32, tf.int64))


@cases_of("StatelessShuffle", RUNNING)
def shuffle(op: str, x: Values) -> Cases:
    yield from (Case(op, x(*shape), np.uint64([5]), np.uint64([6, 7]), 1) for shape in [(20,), (9, 2), (1, 3), ()])


@cases_of("StatelessMultinomial", RUNNING)
def multinomial(op: str, x: Values) -> Cases:
    for logits in (x(3, 5), x.of([[0, -np.inf, 1, np.nan]]), x(2, 0), x(3)):
        yield from (Case(op, logits, count, [1, 2]) for count in (7, 0))


@cases_of("RGBToHSV HSVToRGB AdjustHue AdjustSaturation AdjustContrastv2", RUNNING)
def color(op: str, x: Values) -> Cases:
    pictures = [x.of(x.rng.random((2, 4, 5, 3))), x.of(x.rng.integers(3, size=(6, 6, 3)) / 2), x(2, 2, 2)]
    pictures += [] if op == "HSVToRGB" else [x(4, 5, 3)]
    for picture, amount in itertools.product(pictures, [0.3, -0.8, 1] if "Adjust" in op else [None]):
        yield Case(op, picture, *([] if amount is None else [f32(amount)]))


@cases_of("ImageProjectiveTransformV2 ImageProjectiveTransformV3", RUNNING)
def projective(op: str, x: Values) -> Cases:
    for interpolation, mode in itertools.product(["NEAREST", "BILINEAR"], ["CONSTANT", "REFLECT", "WRAP", "NEAREST"]):
        for count, picture in [(1, x(2, 5, 6, 3)), (2, x(2, 1, 4, 1)), (3, x(2, 5, 6, 3))]:
            matrices = f32(x.rng.integers(-16, 17, (count, 8)) / [8, 8, 2, 8, 8, 2, 512, 512])
            fill = [f32(2)] if op.endswith("V3") else []
            yield Case(op, picture, matrices, [7, 8], *fill, interpolation=interpolation, fill_mode=mode)


@cases_of("ScaleAndTranslate", RUNNING)
def scale(op: str, x: Values) -> Cases:
    kernels = ["lanczos1", "lanczos3", "lanczos5", "gaussian", "box", "triangle", "keyscubic", "mitchellcubic"]
    for kernel, attrs in itertools.product(kernels, flags("antialias")):
        for scales, shifts in [([0.5, 1.5], [0, 0]), ([2, 0.3], [1.5, -0.7]), ([0, 1], [0, 0])]:
            yield Case(op, x(2, 8, 9, 2), [5, 11], f32(scales), f32(shifts), kernel_type=kernel, **attrs)


@cases_of("Dilation2D", RUNNING)
def dilation(op: str, x: Values) -> Cases:
    for padding, (stride, rate) in itertools.product(["SAME", "VALID"], [(1, 1), (2, 1), (1, 2)]):
        yield Case(op, x(2, 7, 8, 3), x(3, 2, 3), strides=[1, stride, 1, 1], rates=[1, rate, rate, 1], padding=padding)


@cases_of("DecodeImage DecodeJpeg DecodePng", RUNNING)
def picture_file(op: str, x: Values) -> Cases:
    depths = itertools.product([np.uint8, np.uint16], [1, 2, 3, 4])
    files = [tf.io.encode_png(x.rng.integers(np.iinfo(it).max, size=(3, 4, n), dtype=it)).numpy() for it, n in depths]
    dtypes = {"DecodeJpeg": [], "DecodePng": [tf.uint16], "DecodeImage": [tf.uint16, tf.float32]}[op]
    for attrs in [{}, *({"channels": count} for count in (1, 3, 4)), *({"dtype": dtype} for dtype in dtypes)]:
        yield from (Case(op, np.array(file, object), **attrs) for file in [*files, files[0][:50], b"no picture"])
