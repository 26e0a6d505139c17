"""Named functions that a `Config` can refer to: the suite's own, and other people's."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from typing import Any, TypeVar

from any2track_envs.validation import check_names

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])


@cache
def installed(group: str) -> EntryPoints:
    return entry_points(group=group)


def load_plugin(group: str, name: str) -> Any:
    """What an installed package offers under `name`. Whatever its import raises becomes an error that names it."""
    offers = [point for point in installed(group) if point.name == name]
    if len({point.value for point in offers}) > 1:
        raise ValueError(f"the name {name!r} is claimed by {' and '.join(map(_origin, offers))}; uninstall one")
    try:
        return offers[0].load()
    except (Exception, SystemExit) as error:
        fault = f"{type(error).__name__}: {error}"
        raise ValueError(f"the plug-in {name!r}, {_origin(offers[0])}, failed to load: {fault}") from error


def _origin(point: EntryPoint) -> str:
    return f"{point.value} of the package {point.dist.name}" if point.dist else point.value


class Registry(Mapping[str, FunctionT]):
    """A stored run holds only names, so a function is found here: built in, registered, or in an entry point."""

    def __init__(self, kind: str, group: str, built_in: Mapping[str, FunctionT]) -> None:
        self.kind, self._group, self._built_in = kind, group, built_in
        self.registered: dict[str, FunctionT] = {}

    def register(self, function: FunctionT) -> FunctionT:
        """A decorator that makes a function known by its name."""
        name = function.__name__
        if name in self._built_in:
            raise ValueError(f"{name!r} is a built-in {self.kind}; give yours another name")
        self.registered[name] = function
        return function

    def __getitem__(self, name: str) -> FunctionT:
        if function := self._built_in.get(name) or self.registered.get(name):
            return function
        try:
            check_names(self.kind, [name], self)
        except ValueError as error:
            raise ValueError(f"{error} (for one of your own, first import its module, or pass --import)") from None
        return load_plugin(self._group, name)

    def __contains__(self, name: object) -> bool:
        return name in list(self)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys([*self._built_in, *self.registered, *sorted(installed(self._group).names)]))

    def __len__(self) -> int:
        return sum(1 for _ in self)
