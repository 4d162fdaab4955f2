# SPDX-License-Identifier: GPL-2.0 OR MIT
"""As much of librdgram as the Python examples use, bound through ctypes alone."""

import ctypes
from ctypes import (POINTER, c_char_p, c_int, c_int32, c_size_t, c_uint, c_uint8, c_uint16,
                    c_uint32, c_uint64, c_void_p)

ANY_PEER = 0
OP_RECV = 2
F_BUFFERED, F_QUIET, F_INLINE, F_MORE = 1 << 3, 1 << 4, 1 << 8, 1 << 10
QUEUE_READABLE_EVENTS = 1 << 1
EVENT_ENDPOINT_ENDED, EVENT_ENDPOINT_DRAINED = 4, 5
EVENT_STRLEN = 384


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


class QueueOpts(ctypes.Structure):
    """struct rdgram_queue_opts"""

    _fields_ = [("size", c_uint32), ("flags", c_uint32), ("sq_entries", c_uint32),
                ("cq_entries", c_uint32), ("send_limit", c_uint32), ("recv_limit", c_uint32),
                ("peer_send_limit", c_uint32), ("reserved", c_uint32)]


class Event(ctypes.Structure):
    """struct rdgram_event"""

    _fields_ = [("size", c_uint32), ("type", c_uint32), ("status", c_int32), ("stall", c_uint32),
                ("endpoint", c_uint32), ("messages", c_uint32), ("peer", c_uint64),
                ("context", c_uint64), ("position", c_uint64), ("count", c_uint64), ("addr", Addr)]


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
lib.rdgram_queue_fd.argtypes = [c_void_p]
lib.rdgram_endpoint_drain.argtypes = [c_void_p, c_uint32]
lib.rdgram_post_send.argtypes = [c_void_p, c_uint64, c_void_p, c_size_t, c_uint64, c_uint,
                                 c_uint64]
lib.rdgram_post_pool.argtypes = [c_void_p, c_uint32, c_uint64, c_void_p, c_size_t, c_size_t,
                                 c_uint64, c_uint64, c_uint, c_uint64]
lib.rdgram_reap.argtypes = [c_void_p, POINTER(Completion), c_uint]
lib.rdgram_get_event.argtypes = [c_void_p, POINTER(Event)]
lib.rdgram_event_format.argtypes = [POINTER(Event), c_char_p, c_size_t]
lib.rdgram_discard.argtypes = [c_void_p, c_uint32, c_uint64, c_void_p]
lib.rdgram_deadline.argtypes = [c_uint64]
lib.rdgram_deadline.restype = c_uint64
lib.rdgram_strerror.argtypes = [c_int]
lib.rdgram_strerror.restype = c_char_p


def check(status: int) -> None:
    """Turn a negative errno into an exception."""
    if status < 0:
        raise OSError(-status, lib.rdgram_strerror(status).decode())
