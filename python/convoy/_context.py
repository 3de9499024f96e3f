"""Contexts, for callers who want other settings than the environment's."""

import functools
import os
from typing import Literal, get_args

from convoy import _native, _stats
from convoy._problem import look_up, switch

FindMode = Literal[
    "normal", "fast", "hybrid", "fast_hybrid", "dynamic_hybrid", "trust_verify", "trust_verify_full"
]
Path = str | os.PathLike[str]

FIND_MODES = {name: number for number, name in enumerate(get_args(FindMode), start=1)}


def _text(path: Path | None) -> str | None:
    return None if path is None else os.fspath(path)


class Context:
    """A device, its threads, the find-db and a cache of plans. Any number of threads may use one at once.

    The arguments are the C API's options. One that is None takes its environment variable, or its default.
    """

    def __init__(
        self,
        device: str = "cpu",
        *,
        threads: int | None = None,
        find_mode: FindMode | None = None,
        solvers: str | None = None,
        max_isa: str | None = None,
        cache_dir: Path | None = None,
        user_db: Path | None = None,
        system_db: Path | None = None,
        deterministic: bool | None = None,
        allow_winograd: bool | None = None,
        allow_tf32: bool | None = None,
    ) -> None:
        self._handle = _native.context_create(
            device=device,
            threads=threads,
            find_mode=None if find_mode is None else look_up("find_mode", find_mode, FIND_MODES),
            solvers=solvers,
            max_isa=max_isa,
            cache_dir=_text(cache_dir),
            user_db=_text(user_db),
            system_db=_text(system_db),
            deterministic=switch(deterministic),
            allow_winograd=switch(allow_winograd),
            allow_tf32=switch(allow_tf32),
        )
        self._device, _ = _native.context_choices(self._handle)
        _stats.watch(self, self._handle)

    @property
    def device(self) -> str:
        """The device that was chosen, such as "cpu" or "cuda:0"."""
        return self._device

    def __repr__(self) -> str:
        return f"convoy.Context({self.device!r})"


@functools.cache
def default_context(device: str) -> Context:
    return Context(device)
