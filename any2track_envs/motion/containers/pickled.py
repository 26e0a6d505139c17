"""Pickles of dicts and arrays, plain or joblib's.

No name in the file is imported. The few that NumPy and joblib write lead to stand-ins, which only rebuild arrays of
numbers from their bytes: NumPy's own constructors trust a pickle's account of what is a pointer.
"""

import io
import math
import pickle
import re
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from any2track_envs.motion.recording import UnknownFormatError
from any2track_envs.validation import within

_PLAIN_DTYPE = re.compile(r"[biufU]\d+")


class _Dtype:
    """`plain` is None for bytes, records and objects, which no motion needs."""

    def __init__(self, code: str, *_: Any) -> None:
        self.code, self.plain = code, np.dtype(code) if _PLAIN_DTYPE.fullmatch(code) else None

    def restore(self, state: tuple[Any, ...], _: io.BytesIO) -> None:
        self.plain = None if self.plain is None else self.plain.newbyteorder(state[1])


class _Array:
    value: np.ndarray | None = None

    def __init__(self, *_: Any) -> None:
        pass

    def restore(self, state: tuple[Any, ...], _: io.BytesIO) -> None:
        _, shape, dtype, fortran, data = state
        self.value = _from_buffer(data, dtype, shape, "F" if fortran else "C")


class _JoblibArray(_Array):
    def restore(self, state: Any, file: io.BytesIO) -> None:
        """Its bytes follow in the file, outside the pickle's own stream."""
        dtype, shape = state["dtype"], state["shape"]
        if dtype.code.startswith("O"):
            _Unpickler(file).load()
            return
        if state.get("numpy_array_alignment_bytes") is not None:
            file.read(file.read(1)[0])
        data = file.read(math.prod(map(int, shape)) * np.dtype(dtype.code).itemsize)
        self.value = _from_buffer(data, dtype, shape, state["order"])


def _from_buffer(data: Any, dtype: _Dtype, shape: tuple[int, ...], order: Any = "C") -> np.ndarray | None:
    if dtype.plain is None:
        return None
    with within("damaged or cut-off pickle"):
        return np.frombuffer(_bytes(data) if isinstance(data, str) else data, dtype.plain).reshape(shape, order=order)


def _bytes(text: str = "", _: str = "latin1") -> bytes:
    return text.encode("latin1")  # how protocol 2 spells them


_STAND_INS: dict[str, Any] = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Array,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": lambda dtype, data: _from_buffer(data, dtype, ()),
    "numpy.core.numeric._frombuffer": _from_buffer,
    "joblib.numpy_pickle.NumpyArrayWrapper": _JoblibArray,
    "collections.OrderedDict": lambda: {},
    "_codecs.encode": _bytes,
    "__builtin__.bytes": _bytes,
}


class _Unpickler(pickle._Unpickler):  # the one in Python, whose instructions can be replaced
    dispatch: ClassVar[dict[int, Any]] = dict(pickle._Unpickler.dispatch)
    stack: list[Any]

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, encoding="latin1", fix_imports=False)
        self._file = file

    def find_class(self, module: str, name: str) -> Any:
        path = f"{module}.{name}".replace("numpy._core.", "numpy.core.")
        if path not in _STAND_INS:
            raise ValueError(f"it names {path[:80]!r}, and only dicts and NumPy arrays are read from a pickle")
        return _STAND_INS[path]

    def _restore(self) -> None:
        state, target = self.stack.pop(), self.stack[-1]
        if not isinstance(target, _Dtype | _Array):
            raise ValueError("it sets the state of something that is no array")
        target.restore(state, self._file)

    dispatch[pickle.BUILD[0]] = _restore
    dispatch[pickle.BYTEARRAY8[0]] = dispatch[pickle.BINBYTES8[0]]  # which allocates only what the file holds


def read_pickle(path: Path) -> dict[str, Any]:
    """A dict whose values, and those of the dicts in it, are arrays, numbers, text or None."""
    try:
        content = _Unpickler(io.BytesIO(path.read_bytes())).load()
    except ValueError:
        raise
    except Exception as error:  # a damaged stream can raise nearly anything
        raise ValueError(f"damaged or compressed pickle: {type(error).__name__}: {str(error)[:80]}") from None
    if not isinstance(content, dict):
        raise UnknownFormatError("the pickle holds no dict")
    # A pickle may refer to one dict any number of times.
    inner = {id(value): value for value in content.values() if isinstance(value, dict)}
    read = {key: _values(value) for key, value in inner.items()}
    return {
        str(key): read.get(id(value), _value(value)) for key, value in content.items() if isinstance(key, str | int)
    }


def _values(content: dict[Any, Any]) -> dict[str, Any]:
    return {key: _value(value) for key, value in content.items()}


def _value(value: Any) -> Any:
    return value.value if isinstance(value, _Array) else value
