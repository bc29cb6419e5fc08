"""A load generator that takes little of the cores: requests are encoded once and written to bare sockets."""

import asyncio
import itertools
import re
import time
from statistics import median

import httpx

from benchmarks.server import KEY


def encoded(path, contents):
    files = [("file", (f"{number}.png", content)) for number, content in enumerate(contents)]
    request = httpx.Request(
        "POST", f"http://127.0.0.1{path}", files=files, headers={"Authorization": f"Bearer {KEY}"}
    )
    head = [f"POST {path} HTTP/1.1".encode(), *(b": ".join(header) for header in request.headers.raw)]
    return b"\r\n".join([*head, b"", request.read()])


def hammer(port, requests, connections, seconds):
    """Requests per second, and the median seconds that one took."""
    latencies, queue = [], itertools.cycle(requests)

    async def connection(deadline):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (start := time.perf_counter()) < deadline:
            writer.write(next(queue))
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            assert head.startswith(b"HTTP/1.1 200") and b'"error"' not in body, body[:500]
            latencies.append(time.perf_counter() - start)
        writer.close()

    async def run():
        start = time.perf_counter()
        await asyncio.gather(*(connection(start + seconds) for _ in range(connections)))
        return len(latencies) / (time.perf_counter() - start)

    return asyncio.run(run()), median(latencies)
