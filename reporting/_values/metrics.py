"""Turns whatever a training loop reports into plain values. It imports no framework."""

import math
import numbers
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .._foreign import SpreadOverRanks, Unreportable, is_array, local_whole
from .._text.messages import Warnings, plain_text
from ..errors import describe
from ..records import Tick

if TYPE_CHECKING:
    from ..media import MediaValue

LONGEST_LIST = 1024
_DEEPEST_MAPPING = 16
_PLAIN = frozenset({float, int, bool, type(None)})
_READERS: dict[type, Callable[[Any], Any]] = {float: float, int: int, bool: bool}


def plain_metrics(
    metrics: object, warnings: Warnings, media: dict[str, "MediaValue"] | None = None
) -> dict[str, Any] | None:
    """`metrics` as a flat dict of plain values. Others are left out with a warning. None if it is not a mapping.

    Values that are media are put into `media`, if the caller takes any.
    """
    if type(metrics) is dict and (known := _known_numbers(metrics)) is not None:
        return known
    return flat_metrics(metrics, warnings, media, plain_value)


def flat_metrics(
    metrics: object,
    warnings: Warnings,
    media: dict[str, "MediaValue"] | None = None,
    convert: Callable[[Any], Any] = lambda value: value,
) -> dict[str, Any] | None:
    """`plain_metrics`, with what `convert` makes of each value. Keys are text, and nested mappings joined by `/`."""
    if not isinstance(metrics, Mapping):
        kind = type(metrics).__name__
        warnings.once(f"metrics must be a mapping such as {{'loss': 0.3}}, not {kind}; that call is left out.")
        return None
    flat: dict[str, Any] = {}
    try:
        _flatten(metrics, "", flat, warnings, ())
    except Exception as error:
        warnings.once(f"some metrics could not be read ({describe(error)}); the rest are kept.", type(error))
    for key, value in list(flat.items()):
        try:
            flat[key] = value if type(value) in _PLAIN else convert(value)
        except Exception as error:
            from ..media.values import media_in  # only a value without a plain form loads that package

            del flat[key]
            if media is not None and (found := media_in(key, value)):
                media.update(found)
            else:
                warn_left_out(key, error, warnings, value)
    return flat


def warn_left_out(key: str, error: Exception, warnings: Warnings, value: object = None) -> None:
    from ..media.values import is_media

    why = f"it is {error}" if isinstance(error, Unreportable) else f"reading it raised {describe(error)}"
    fix = "Report a number, a short list or text"
    if is_media(value):
        why, fix = "it is media, which is neither averaged nor noted", "Report it with step, or with a meter's set"
    elif is_array(value):
        fix += ", or wrap it in reporting.Histogram or reporting.Image"
    advice = why if isinstance(error, SpreadOverRanks) else f"{why}. {fix}"
    warnings.once(f"the value of '{key}' is left out: {advice}.", ("value", key))


def plain_value(value: Any) -> Any:
    """`value` as a number, boolean, text, None or short list of those. Raises for anything else."""
    if type(value) in _PLAIN:
        return value
    if (reader := _READERS.get(type(value))) is None:
        _register_reader(type(value))
    elif not getattr(value, "ndim", 0) and type(number := reader(value)) in _PLAIN:
        return number
    if isinstance(value, float):
        return float(value)
    if isinstance(value, Sequence) and not isinstance(value, (str, bytes, bytearray)):
        _check_length(len(value))
        try:
            return [_scalar(item) for item in value]
        except Unreportable as error:
            raise type(error)(f"a list with an item {error}") from None
    if is_array(value):
        return _from_array(value)
    if hasattr(type(value), "to_pylist"):  # Arrow's arrays
        return plain_value(value.to_pylist())
    return _scalar(value)


def plain_tick(tick: Any) -> Tick | None:
    """`tick` as a number, an int if it is whole. None unless it is finite and fits 64 bits."""
    try:
        tick = plain_value(tick)
    except Exception:
        return None
    if type(tick) not in (int, float) or not -(2**63) <= tick < 2**63:
        return None
    return int(tick) if tick == int(tick) else float(tick)


def non_finite_in(metrics: Mapping[str, Any]) -> dict[str, float]:
    """The plain metrics that are NaN or infinite, or are lists with such an item, each with that number."""
    found: dict[str, float] = {}
    for name, value in metrics.items():
        for item in value if type(value) is list else (value,):
            if type(item) is float and not math.isfinite(item):
                found.setdefault(name, item)
    return found


def _known_numbers(metrics: dict[Any, Any]) -> dict[str, Any] | None:
    """Convert the usual case, a flat dict of a framework's scalars, at a tenth of the cost. None for any other."""
    try:
        if "".join(metrics).isascii() and set(map(type, metrics)) == {str}:
            known = {key: _READERS[type(value)](value) for key, value in metrics.items()}
            if _PLAIN.issuperset(map(type, known.values())):
                return known
    except Exception:
        pass
    return None


def _register_reader(kind: type) -> None:
    """Note how to read a scalar of this type, where that takes one call which raises for anything but a scalar."""
    name = f"{kind.__module__}.{kind.__name__}"
    if name in ("numpy.float16", "numpy.float32", "numpy.float64"):
        _READERS[kind] = float
    elif name == "torch.Tensor" or name.startswith(("numpy.int", "numpy.uint", "numpy.bool")):
        _READERS[kind] = kind.item  # type: ignore[attr-defined]


def _flatten(
    metrics: Mapping[Any, Any], prefix: str, flat: dict[str, Any], warnings: Warnings, parents: tuple[int, ...]
) -> None:
    for key, value in metrics.items():
        name = prefix + (key if type(key) is str and key.isascii() else plain_text(key))
        if type(value) not in _PLAIN and isinstance(value, Mapping):
            path = (*parents, id(metrics))
            if id(value) in path or len(path) > _DEEPEST_MAPPING:
                warn_left_out(name, Unreportable("a mapping that nests too deep or holds itself"), warnings)
            else:
                _flatten(value, name + "/", flat, warnings, path)
            continue
        while name in flat:
            warnings.once(f"two metrics are both named '{name}'; the second is kept as '{name}_'.")
            name += "_"
        flat[name] = value


def _scalar(value: Any) -> Any:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, str):
        return plain_text(value)
    if is_array(value):
        if math.prod(value.shape) == 1:
            return _from_array(value)
    elif isinstance(value, numbers.Integral):
        return int(value)
    elif isinstance(value, numbers.Real) or type(value).__name__ == "Decimal":
        return float(value)
    raise Unreportable(f"of type {type(value).__name__}")


def _from_array(array: Any) -> Any:
    array = local_whole(array)
    shape = tuple(array.shape)
    size = math.prod(shape)
    if size != 1:
        _check_length(size)
        if len(shape) != 1:
            raise Unreportable(f"an array of shape {shape}")
    if getattr(array.dtype, "kind", "") in ("m", "M", "c"):
        raise Unreportable(f"of type {array.dtype}")
    if len(shape) == 1 and hasattr(array, "to_list"):  # a Series has no reshape
        items = array.to_list()
    elif type(array).__module__.startswith("paddle") or not hasattr(array, "tolist"):
        items = array.numpy().reshape(-1).tolist()
        if "bf" in str(array.dtype).lower():  # Paddle hands out a bfloat16 as the upper half of a float32's bits
            items = [struct.unpack("<f", struct.pack("<I", x << 16))[0] if type(x) is int else x for x in items]
    elif size == 1 and not hasattr(array, "mask"):
        items = [array.item()]
    else:
        items = (array if len(shape) == 1 else array.reshape(-1)).tolist()
    items = [float(item) if is_array(item) else _scalar(item) for item in items]  # a long double stays an array
    return items[0] if size == 1 else items


def _check_length(length: int) -> None:
    if length > LONGEST_LIST:
        raise Unreportable(f"{length:,} values long, and a list holds {LONGEST_LIST:,} at most")
