"""Encodes samples as 16-bit WAV."""

import io
import wave
from contextlib import suppress
from typing import Any

from .content import Content, UnusableMedia, check_size, is_file, read_given, suffix_of

_MOST_CHANNELS = 8


def encode_audio(data: Any, sample_rate: int | None) -> Content:
    encoded = read_given(data) if is_file(data) else _wav(data, sample_rate)
    details: dict[str, float] = {}
    with suppress(wave.Error, EOFError, ZeroDivisionError), wave.open(io.BytesIO(encoded)) as sound:
        rate = sound.getframerate()
        details = {"seconds": sound.getnframes() / rate, "sample_rate": rate, "channels": sound.getnchannels()}
    return Content(encoded, suffix_of(encoded, "audio"), details)


def _wav(data: Any, sample_rate: int | None) -> bytes:
    from .arrays import clipped, to_numpy

    if sample_rate is None or not 1 <= sample_rate <= 10_000_000:
        raise UnusableMedia(f"its sample_rate is {sample_rate}. Pass the samples a second, such as sample_rate=16000")
    samples = to_numpy(data).squeeze()
    check_size(2 * samples.size)
    if samples.ndim > 2 or (samples.ndim == 2 and min(samples.shape) > _MOST_CHANNELS):
        raise UnusableMedia(
            f"its shape is {samples.shape}. Pass one sound: samples, or samples by up to {_MOST_CHANNELS} channels"
        )
    if samples.ndim == 2 and samples.shape[0] < samples.shape[1]:
        samples = samples.T
    if samples.dtype.kind == "f":
        samples = (clipped(samples, -1, 1, "samples", "Scale them to -1..1").astype("float32") * 32767).round()
    elif samples.dtype.name != "int16":
        raise UnusableMedia(f"its samples are {samples.dtype}, whose scale is unknown. Pass floats in -1..1, or int16")
    output = io.BytesIO()
    with wave.open(output, "wb") as sound:
        sound.setnchannels(samples.shape[1] if samples.ndim == 2 else 1)
        sound.setsampwidth(2)
        sound.setframerate(float(sample_rate))
        sound.writeframes(samples.astype("int16").tobytes())
    return output.getvalue()
