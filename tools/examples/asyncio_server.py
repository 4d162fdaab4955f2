#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0 OR MIT
"""An echo server in an asyncio loop, which can watch the queue only for reading.

    asyncio_server.py udp://[::]:7400

On SIGTERM it answers what it has accepted, and exits.
"""

import asyncio
import ctypes
import errno
import os
import signal
import sys
from ctypes import byref, c_uint32, c_void_p, sizeof

import rdgram_ctypes as rd
from rdgram_ctypes import check, lib

MESSAGE_MAX = 4096
POOL_SIZE = 64 * MESSAGE_MAX
ANY_TAG = 2**64 - 1
DRAIN_SECONDS = 15
LINGER_NS = 10**9


class Server:
    """A queue with one endpoint and its pools by cookie."""

    def __init__(self, address: str) -> None:
        opts = rd.QueueOpts(size=sizeof(rd.QueueOpts), flags=rd.QUEUE_READABLE_EVENTS)
        addr = rd.Addr()
        self.queue, self.endpoint = c_void_p(), c_uint32()
        self.pools: dict[int, ctypes.Array[ctypes.c_char]] = {}
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        check(lib.rdgram_addr_parse(byref(addr), os.fsencode(address)))
        check(lib.rdgram_queue_open(byref(self.queue), byref(opts)))
        check(lib.rdgram_endpoint_open(self.queue, byref(addr), None, byref(self.endpoint)))
        self.post_pool()
        self.post_pool()

    def post_pool(self) -> None:
        """Lend the kernel a buffer that any request of up to MESSAGE_MAX bytes fits in."""
        pool = ctypes.create_string_buffer(POOL_SIZE)

        check(lib.rdgram_post_pool(self.queue, self.endpoint, rd.ANY_PEER, pool, POOL_SIZE,
                                   MESSAGE_MAX, 0, ANY_TAG, rd.F_INLINE, id(pool)))
        self.pools[id(pool)] = pool

    def answer(self, request: rd.Completion) -> None:
        """Echo a request, or drop a client that sends too much or reads too little."""
        if request.len > MESSAGE_MAX or (
                not request.status and
                lib.rdgram_post_send(self.queue, request.peer, request.token, request.len,
                                     request.tag, rd.F_BUFFERED | rd.F_QUIET, 0)):
            lib.rdgram_discard(self.queue, 0, request.peer, None)

    def take_completions(self) -> None:
        """Reap until the ring is empty."""
        cqe = rd.Completion()

        while lib.rdgram_reap(self.queue, byref(cqe), 1) == 1:
            if cqe.status == -errno.EXFULL:
                self.post_pool()
            elif cqe.flags & rd.F_MORE:
                self.answer(cqe)
            elif cqe.opcode == rd.OP_RECV:
                del self.pools[cqe.cookie]
                if cqe.status:
                    self.finish(cqe.status)

    def readable(self) -> None:
        """Events come first, so that the requests before a drain's end are answered here."""
        event = rd.Event(size=sizeof(rd.Event))
        text = ctypes.create_string_buffer(rd.EVENT_STRLEN)

        while not lib.rdgram_get_event(self.queue, byref(event)):
            lib.rdgram_event_format(byref(event), text, len(text))
            print(text.value.decode(), flush=True)
            if event.peer:
                lib.rdgram_discard(self.queue, 0, event.peer, None)
            elif event.type in (rd.EVENT_ENDPOINT_DRAINED, rd.EVENT_ENDPOINT_ENDED):
                self.finish(event.status)
        self.take_completions()

    def finish(self, status: int) -> None:
        """End the loop, with an exception unless the status is 0."""
        if self.done.done():
            return
        if status:
            self.done.set_exception(OSError(-status, lib.rdgram_strerror(status).decode()))
        else:
            self.done.set_result(None)

    def drain(self) -> None:
        """Turn new requests away, and give the clients some time to hear of that."""
        lib.rdgram_endpoint_drain(self.queue, self.endpoint)
        asyncio.get_running_loop().call_later(DRAIN_SECONDS, self.finish, -errno.ETIMEDOUT)


async def serve(address: str) -> None:
    """Run a server until it is drained."""
    loop = asyncio.get_running_loop()
    server = Server(address)
    fd = lib.rdgram_queue_fd(server.queue)

    loop.add_reader(fd, server.readable)
    loop.add_signal_handler(signal.SIGTERM, server.drain)
    print(f"listening at {address}", flush=True)
    try:
        await server.done
    finally:
        loop.remove_reader(fd)
        loop.remove_signal_handler(signal.SIGTERM)
        # The kernel has the pools until this returns.
        lib.rdgram_queue_close(server.queue, lib.rdgram_deadline(LINGER_NS))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: asyncio_server.py ADDRESS")
    try:
        asyncio.run(serve(sys.argv[1]))
    except OSError as error:
        sys.exit(f"asyncio_server.py: {sys.argv[1]}: {error.strerror}")
