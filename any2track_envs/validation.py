"""Frozen, checked settings whose faults read as one line."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, Self

import pydantic


class Settings(pydantic.BaseModel):
    """Base of every group of settings. Unknown keys and bad values raise a one-line `ValueError`."""

    model_config = pydantic.ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True, use_attribute_docstrings=True
    )

    def __init__(self, /, **values: Any) -> None:
        check_names("setting", values, type(self).model_fields)
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            fault = error.errors()[0]
            name = ".".join(map(str, fault["loc"]))
            if fault["type"] == "value_error":
                raise ValueError(f"{name}: {fault['ctx']['error']}".removeprefix(": ")) from None
            if fault["type"] == "missing" and isinstance(fault["loc"][-1], int):
                raise ValueError(f"{fault['loc'][0]}: a range is two values, got {fault['input']!r}") from None
            if fault["type"] == "missing":
                raise ValueError(f"{name} is missing") from None
            if fault["type"] == "tuple_type":
                raise ValueError(f"{name}: expected a list, got {fault['input']!r}") from None
            raise ValueError(f"{name}: {fault['msg'].lower()}, got {fault['input']!r}") from None

    def replace(self, **changes: Any) -> Self:
        return type(self)(**(dict(self) | changes))


@contextmanager
def within(place: object) -> Iterator[None]:
    """Say where the bad value is."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def check_names(kind: str, names: Iterable[str], known: Iterable[str]) -> None:
    """Refuse a name that is not among `known`, suggesting the likely one."""
    known = list(known)
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(str(name), known, n=1)
            listed = ", ".join(known[:40]) + (", ..." if len(known) > 40 else "")
            hint = f"did you mean {close[0]!r}?" if close else f"choose from {listed}"
            raise ValueError(f"unknown {kind} {name!r}; {hint}")


def check_count(name: str, value: Any, least: int = 1, most: int = 2**63 - 2) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}")
    if int(value) > most:
        raise ValueError(f"{name} is limited to {most:,}; got {value:,}")


def check_columns(rule: str, values: Any, robots: int) -> None:
    """Refuse what a term returned, unless it has a row for each robot."""
    shape = tuple(getattr(values, "shape", ()))
    if len(shape) != 2 or shape[0] != robots:
        raise ValueError(f"{rule} of shape (N, k); for N = {robots} it gave {shape or type(values).__name__}")
