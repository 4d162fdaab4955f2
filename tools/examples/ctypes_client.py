#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0 OR MIT
"""A client for epoll_server and asyncio_server.py.

    ctypes_client.py udp://192.0.2.1:7400 TEXT...

Each TEXT is sent as one message, and each reply is printed. The library has
no signal handler, so Ctrl-C raises KeyboardInterrupt as it does anywhere.
"""

import ctypes
import errno
import os
import sys
from ctypes import byref, c_uint32, c_uint64, c_void_p

from rdgram_ctypes import Addr, Completion, check, lib

MESSAGE_MAX = 4096
TIMEOUT_NS = 30 * 10**9


def ask(queue: c_void_p, peer: c_uint64, tag: int, request: bytes) -> bytes:
    """Send a request, and return the reply that has the same tag."""
    deadline = lib.rdgram_deadline(TIMEOUT_NS)
    reply = ctypes.create_string_buffer(MESSAGE_MAX)
    done = Completion()

    # Repeating an interrupted call goes on with it, and sends nothing twice.
    status = -errno.EINTR
    while status == -errno.EINTR:
        status = lib.rdgram_send(queue, peer, request, len(request), tag, deadline)
    check(status)

    status = -errno.EINTR
    while status == -errno.EINTR:
        status = lib.rdgram_recv(queue, 0, peer, reply, MESSAGE_MAX, tag, 0, byref(done), deadline)
    check(status)
    return reply.raw[:done.len]


def run(address: str, requests: list[bytes]) -> None:
    """Print the server's reply to each request."""
    server, local = Addr(), Addr()
    queue, endpoint, peer = c_void_p(), c_uint32(), c_uint64()

    check(lib.rdgram_addr_parse(byref(server), os.fsencode(address)))
    check(lib.rdgram_addr_local(byref(local), byref(server)))
    check(lib.rdgram_queue_open(byref(queue), None))
    try:
        check(lib.rdgram_endpoint_open(queue, byref(local), None, byref(endpoint)))
        check(lib.rdgram_peer_lookup(queue, endpoint, byref(server), byref(peer)))
        for tag, request in enumerate(requests):
            sys.stdout.buffer.write(ask(queue, peer, tag, request) + b"\n")
    finally:
        # A send that timed out still owns its buffer, so close while that is alive.
        lib.rdgram_queue_close(queue, 0)


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit("usage: ctypes_client.py ADDRESS TEXT...")
    try:
        run(sys.argv[1], [os.fsencode(text) for text in sys.argv[2:]])
    except OSError as error:
        sys.exit(f"ctypes_client.py: {sys.argv[1]}: {error.strerror}")
