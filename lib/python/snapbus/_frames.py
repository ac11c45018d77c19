"""The columns of a DataFrame, from values of any type."""

from __future__ import annotations

import importlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from . import _fixed

if TYPE_CHECKING:
    from ._native import _Layout


def flat_columns(name: str, array: Any) -> Iterator[tuple[str, Any]]:
    """Each number or text of the rows, with a name such as "pose.q[2]"."""
    if array.ndim > 1:
        for index in range(array.shape[1]):
            yield from flat_columns(f"{name or 'value'}[{index}]", array[:, index])
    elif array.dtype.names:
        for field in array.dtype.names:
            yield from flat_columns(f"{name}.{field}" if name else field, array[field])
    elif array.dtype.kind == "S":
        yield name or "value", [text.decode("utf-8", "backslashreplace") for text in array]
    else:
        yield name or "value", array


def varying_columns(
    name: str, node: _Layout, rows: Sequence[bytes], at: int, values: Sequence[Any]
) -> Iterator[tuple[str, Any]]:
    """The same for a part at `at` of the rows' bytes, which decodes to `values`."""
    kind, size, count, parts, *_ = node
    numpy = _fixed.numpy()
    if size:
        data = bytearray().join(row[at : at + size] for row in rows)
        yield from flat_columns(name, numpy.frombuffer(data, _fixed.dtype_of(node)))
    elif kind == "record":
        for field, offset, part in parts:
            path, inner = f"{name}.{field}" if name else field, [value[field] for value in values]
            yield from varying_columns(path, part, rows, at + offset, inner)
    elif count:
        element = parts[0][2]
        for index in range(count):
            path, inner = f"{name or 'value'}[{index}]", [value[index] for value in values]
            yield from varying_columns(path, element, rows, at + index * element[6], inner)
    else:
        yield name or "value", numpy.fromiter(values, object, len(values))


def join(frames: list[Any]) -> Any:
    """One frame after the other. pandas by itself would round integers to make room for NaN."""
    for name in {name for frame in frames for name in frame}:
        having = [frame for frame in frames if name in frame]
        dtypes = [frame[name].dtype for frame in having]
        if not all(dtype.kind in "iub" for dtype in dtypes):
            continue
        is_too_wide = _fixed.numpy().result_type(*dtypes).kind == "f"
        for frame in having:
            if is_too_wide:
                frame[name] = frame[name].astype(object)
            elif len(having) < len(frames):
                frame[name] = frame[name].convert_dtypes()
    return importlib.import_module("pandas").concat(frames)
