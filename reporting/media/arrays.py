"""Any framework's array as one of numpy's. It imports no framework."""

from typing import Any

import numpy as np

from .._foreign import Unreportable, is_instance, local_whole
from .content import UnusableMedia

_OVERSHOOT = 0.3


def to_numpy(data: Any) -> Any:
    """An array of booleans, whole numbers or floats that is not empty. It may share its memory with `data`."""
    if is_instance(data, "torch", "Tensor"):
        data = plain_tensor(data).cpu()
        data = (data.float() if data.is_floating_point() and data.element_size() < 4 else data).numpy(force=True)
    elif isinstance(data, (list, tuple)) and data and is_instance(data[0], "torch", "Tensor"):
        data = [to_numpy(item) for item in data]
    elif type(data).__module__.startswith("paddle") and "bf" in str(data.dtype).lower():
        data = data.astype("float32")  # numpy would get a bfloat16's bits as whole numbers
    elif type(data).__module__.startswith("cupy"):
        data = data.get()
    array = np.asarray(data)
    if array.dtype.type.__module__ == "ml_dtypes":  # JAX's bfloat16 and its kin
        array = array.astype(np.float32)
    if array.dtype.kind not in "biuf":
        held = type(data).__name__ if array.ndim == 0 else f"an array of {array.dtype}"
        raise UnusableMedia(f"it was given {held}. Pass an array or tensor of real numbers")
    check_not_empty(array.shape)
    return array


def plain_tensor(tensor: Any) -> Any:
    """A dense torch tensor without a graph, on the same device."""
    try:
        tensor = local_whole(tensor).detach()
    except Unreportable as error:
        raise UnusableMedia(f"it is {error}") from None
    return tensor.dequantize() if tensor.is_quantized else tensor.to_dense()


def check_not_empty(shape: tuple[int, ...]) -> None:
    if 0 in shape:
        raise UnusableMedia(f"it is empty, with shape {tuple(shape)}. Report it only when it holds something")


def clipped(array: Any, low: float, high: float, what: str, mend: str) -> Any:
    """Clip a slight overshoot of `low`..`high`, as from resampling. Raises for NaN, inf or another scale."""
    least, greatest = float(array.min()), float(array.max())
    if not np.isfinite([least, greatest]).all():
        raise UnusableMedia(f"it has NaN or infinite {what}. Find their cause, or replace them with nan_to_num")
    if max(low - least, greatest - high) > _OVERSHOOT * high:
        raise UnusableMedia(f"its {what} span {least:.4g}..{greatest:.4g}, outside {low}..{high}. {mend}")
    return array if low <= least and greatest <= high else array.clip(low, min(high, greatest))
