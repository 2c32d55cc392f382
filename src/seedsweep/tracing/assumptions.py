"""The Python values that a trace has read, and a quick way to see that they have not changed."""

import operator
import types
from collections import defaultdict
from collections.abc import Callable, Mapping
from enum import Enum
from functools import partial
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import torch

UNCHANGING: Any = (
    types.NoneType | int | float | str | bytes | range | slice | frozenset | Enum | PurePath
    | np.number | np.bool_ | np.dtype | np.ufunc | torch.dtype | torch.device | property
)  # fmt: skip
Namespace = tuple[dict[str, Any], set[str]]  # an object's attributes, and names it must not gain


class Fact(NamedTuple):
    name: str
    read: Callable[[], Any]
    value: Any
    namespace: Mapping[str, Any] | None = None  # where an attribute or a global is looked up

    def holds(self) -> bool:
        now, before = self.read(), self.value
        if isinstance(self.read, partial) and self.read.func is list:  # a container's items
            return len(now) == len(before) and all(map(operator.is_, now, before, strict=True))
        return now is before or (isinstance(now, UNCHANGING) and bool(now == before))


class Assumptions:
    """They may be checked at every update, so the usual case makes as few calls as it can."""

    def __init__(self, facts: list[Fact], namespaces: list[Namespace]) -> None:
        self._facts, self._namespaces = facts, namespaces
        self.has_arrays = any(isinstance(fact.value, bytes) for fact in facts)
        self._reads: list[Callable[[], Any]] = []
        self._empty: list[Any] = []  # such as a module's many dicts of hooks
        together: dict[int, list[Any]] = defaultdict(list)
        for fact in facts:
            if fact.namespace is not None:
                together[id(fact.namespace)].append(fact)
            elif isinstance(fact.read, types.MethodWrapperType):  # an empty container's __len__
                self._empty.append(fact.read.__self__)
            else:
                self._reads.append(fact.read)
        for group in together.values():
            names = operator.itemgetter(*(fact.name for fact in group))
            self._reads.append(partial(names, group[0].namespace))
        self._sized = [namespace for namespace, _ in namespaces]
        self._last_seen: Any = None

    def broken(self) -> str | None:
        """The name of the first that no longer holds."""
        now = None
        try:
            now = list(map(operator.call, self._reads)), list(map(len, self._sized))
            if now == self._last_seen and not any(self._empty):
                return None
        except KeyError, RuntimeError, ValueError:  # a name is gone, or an array is another one
            pass
        gained = (name for known, absent in self._namespaces for name in absent & known.keys())
        name = next((fact.name for fact in self._facts if not fact.holds()), next(gained, None))
        self._last_seen = None if name else now
        return name
