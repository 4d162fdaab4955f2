#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0 OR MIT
"""A client for epoll_server that binds librdgram through ctypes alone.

    ctypes_client.py udp://192.0.2.1:7400 TEXT...

Each TEXT is sent as one message, and each reply is printed. The library has
no signal handler, so Ctrl-C raises KeyboardInterrupt as it does anywhere.
"""

import ctypes
import errno
import os
import sys
from ctypes import (POINTER, byref, c_char_p, c_int, c_int32, c_size_t, c_uint8, c_uint16,
                    c_uint32, c_uint64, c_void_p)

MESSAGE_MAX = 4096
TIMEOUT_NS = 30 * 10**9


class Addr(ctypes.Structure):
    """struct rdgram_addr"""

    _fields_ = [("link", c_uint8), ("family", c_uint8), ("port", c_uint16), ("scope", c_uint32),
                ("ip", c_uint8 * 16), ("id", c_uint64), ("reserved", c_uint64 * 2)]


class Completion(ctypes.Structure):
    """struct rdgram_cqe"""

    _fields_ = [("cookie", c_uint64), ("status", c_int32), ("opcode", c_uint8),
                ("outcome", c_uint8), ("flags", c_uint16), ("peer", c_uint64),
                ("context", c_uint64), ("tag", c_uint64), ("data", c_uint64), ("len", c_uint64),
                ("token", c_uint64), ("endpoint", c_uint32), ("reserved", c_uint32 * 3)]


lib = ctypes.CDLL("librdgram.so.1")
lib.rdgram_addr_parse.argtypes = [POINTER(Addr), c_char_p]
lib.rdgram_addr_local.argtypes = [POINTER(Addr), POINTER(Addr)]
lib.rdgram_queue_open.argtypes = [POINTER(c_void_p), c_void_p]
lib.rdgram_queue_close.argtypes = [c_void_p, c_uint64]
lib.rdgram_endpoint_open.argtypes = [c_void_p, POINTER(Addr), c_void_p, POINTER(c_uint32)]
lib.rdgram_peer_lookup.argtypes = [c_void_p, c_uint32, POINTER(Addr), POINTER(c_uint64)]
lib.rdgram_send.argtypes = [c_void_p, c_uint64, c_void_p, c_size_t, c_uint64, c_uint64]
lib.rdgram_recv.argtypes = [c_void_p, c_uint32, c_uint64, c_void_p, c_size_t, c_uint64, c_uint64,
                            POINTER(Completion), c_uint64]
lib.rdgram_deadline.argtypes = [c_uint64]
lib.rdgram_deadline.restype = c_uint64
lib.rdgram_strerror.argtypes = [c_int]
lib.rdgram_strerror.restype = c_char_p


def check(status: int) -> None:
    """Turn a negative errno into an exception."""
    if status < 0:
        raise OSError(-status, lib.rdgram_strerror(status).decode())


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
