"""Bounded thread pools, so that heavy uploads cannot starve prediction, and overload is refused."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, TypeVarTuple

from texcost.errors import Busy

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class Lane:
    def __init__(self, name: str, threads: int, most_waiting: int) -> None:
        self._name, self._room = name, threads + most_waiting
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix=name)

    async def run(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        if not self._room:
            raise Busy(f"The {self._name} queue is full (TEXCOST_MAX_WAITING_REQUESTS). Try again shortly.")
        self._room -= 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, work, *arguments)
        finally:
            self._room += 1
