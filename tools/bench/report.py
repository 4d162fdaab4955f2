#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0 OR MIT
"""Turn the JSON lines of tools/bench/rounds into bench.json, bench.svg and tables."""

from __future__ import annotations

import json
import statistics
import sys
from collections import defaultdict
from pathlib import Path

from plot import Panel, draw

MIB = 1 << 20
NAMES = {
    "rdgram": "rdgram",
    "socket:tcp": "TCP",
    "socket:rds": "RDS",
    "ucx:tcp": "UCX tcp",
    "fabric:tcp;ofi_rxm": "tcp;ofi_rxm",
    "fabric:udp;ofi_rxd": "udp;ofi_rxd",
    "socket:udp": "raw UDP",
}

# Group, transport, step, size and metric.
Key = tuple[str, str, str, int, str]
Results = dict[Key, list[float]]

# Title, group, step, size, metric, and the target for rdgram's ratio to TCP.
AGAINST_TCP = [
    ("64 B round trip, median, µs", "clean", "lat", 64, "p50_us", "≤ 0.85"),
    ("1 KiB round trip, median, µs", "clean", "lat", 1024, "p50_us", "≤ 1"),
    ("64 B stream, messages/s", "clean", "bw", 64, "msgs_per_s", "≥ 5"),
    ("1 KiB stream, messages/s", "clean", "bw", 1024, "msgs_per_s", "≥ 4"),
    ("1 MiB stream, MB/s", "clean", "bw", MIB, "mb_per_s", "≥ 1"),
    ("64 B round trip, 1% loss, p99, µs", "lossy", "lat", 64, "p99_us", "≤ 0.02"),
    ("1 MiB stream, 1% loss, MB/s", "lossy", "bw", MIB, "mb_per_s", "≥ 1.5"),
    ("1 MiB stream, cut into packets, MB/s", "cut", "bw", MIB, "mb_per_s", ""),
    ("The same with 1% loss, MB/s", "cut-lossy", "bw", MIB, "mb_per_s", ""),
    ("64 B round trip, sleeping, µs", "sleep", "lat", 64, "p50_us", "≤ 1"),
    ("The same after a pause of 30 ms", "sleep", "paused", 64, "p50_us", ""),
    ("1 MiB stream, sleeping, CPU ns/byte", "sleep", "bw", MIB, "cpu_ns_per_byte", ""),
]
ON_HOSTS = [
    ("64 B round trip, p99, µs", "clean", "lat", 64, "p99_us", ""),
    ("16 KiB round trip, median, µs", "clean", "lat", 16384, "p50_us", ""),
    ("1 MiB round trip, median, µs", "clean", "lat", MIB, "p50_us", ""),
    ("16 KiB stream, MB/s", "clean", "bw", 16384, "mb_per_s", ""),
]


def trip(group: str, transport: str = "rdgram", step: str = "lat", size: int = 64) -> Key:
    return (group, transport, step, size, "p50_us")


def tail(transport: str) -> Key:
    return ("lossy", transport, "lat", 64, "p99_us")


def stream(transport: str) -> Key:
    return ("clean", transport, "bw", 64, "msgs_per_s")


def share(flows: int, metric: str) -> Key:
    return ("share", "rdgram", "share", flows, metric)


# Title, figure, what it is divided by, and the target.
OTHERS: list[tuple[str, Key, Key | None, str]] = [
    ("64 B round trip without `RDGRAM_F_INLINE`, µs, to TCP", trip("clean", "rdgram:plain"),
     trip("clean", "socket:tcp"), ""),
    ("64 B stream without it, messages/s, to TCP", stream("rdgram:plain"), stream("socket:tcp"),
     ""),
    ("NetPIPE 64 B round trip, µs, to tcp;ofi_rxm", trip("mpi"), trip("mpi", "tcp;ofi_rxm"),
     "≤ 0.8"),
    ("NetPIPE 1 MiB round trip, µs, to tcp;ofi_rxm", trip("mpi", size=MIB),
     trip("mpi", "tcp;ofi_rxm", size=MIB), "≤ 1"),
    ("8 B read from a target that computes, µs, to the sleeping round trip",
     trip("sleep", step="read", size=8), trip("sleep"), "≤ 3"),
    ("The first such read after a pause", trip("sleep", step="paused-read", size=8),
     trip("sleep"), "≤ 3"),
    ("The same, to a sleeping round trip after that pause",
     trip("sleep", step="paused-read", size=8), trip("sleep", step="paused"), "≤ 3"),
    ("64 B round trip over rdma, µs, to raw UD", trip("rdma", "rdgram:rdma"), trip("rdma", "ud"),
     "≤ 1.3"),
    ("64 B round trip, 1% loss, p99, µs, to udp;ofi_rxd", tail("rdgram"),
     tail("fabric:udp;ofi_rxd"), "< 1"),
    ("Round trip beside a bulk transfer, µs", trip("bulk", step="loaded"), None, ""),
    ("Bytes for an idle peer, of 1,000", ("idle", "rdgram", "idle", 1000, "value"), None, "≤ 2048"),
    ("Bytes for an idle peer, of 10,000", ("idle", "rdgram", "idle", 10000, "value"), None,
     "≤ 2048"),
    ("32 senders, Mbit/s of payload, to the link's rate", share(32, "mbit_per_s"),
     share(32, "link_mbit_per_s"), "≥ 0.9"),
    ("Their fairness index", share(32, "fairness"), None, "≥ 0.9"),
    ("rdgram beside TCP, Mbit/s, to the link's rate", share(1, "mbit_per_s"),
     share(1, "link_mbit_per_s"), "≥ 0.25"),
    ("TCP beside rdgram, likewise", share(1, "tcp_mbit_per_s"), share(1, "link_mbit_per_s"),
     "≥ 0.25"),
]

# The same, for the steps of tools/bench/contention.c.
CONTENTION = [
    ("64 KiB among a stream of 32 KiB messages, s", "longer", None, "≤ 0.6"),
    ("2,000 B behind 8 MiB, s", "2000-behind", None, "≤ 0.15"),
    ("32 KiB behind 8 MiB, s", "32k-behind", None, "≤ 0.15"),
    ("To a receiver that began late, Mbit/s, to one on time", "late", "on-time", "≥ 0.9"),
    ("4 MiB beside a slow peer, s, to alone", "beside-slow", "alone", "≤ 2"),
    ("Delay in four senders' own interface, ms, to TCP's", "own-queue", "own-queue-tcp", "≤ 2"),
    ("rdgram beside TCP in that interface, Mbit/s, to both", "own-share", "own-share-both", ""),
    ("A 50 ms path with a short queue, Mbit/s, to TCP", "long-path", "long-path-tcp", "≥ 0.95"),
    ("Dials that fail, of 4,000 at once", "dials-failed", None, "0"),
    ("Of those peers, told of the close", "told", None, "≥ 3,960"),
    ("Until 99% of them are, s", "told-seconds", None, "≤ 2"),
    ("Sends that fail when 200 endpoints send to all", "mesh-failed", None, "0"),
    ("Packets for each of those messages", "mesh-packets", None, "≤ 8"),
    ("Packets/s among 16,256 idle peers", "probes", None, ""),
    ("The same with `RDGRAM_ENDPOINT_QUIET`", "probes-quiet", None, "0"),
]

# For tools/bench/paths.c. A step that ends in -tcp is MPTCP's, or on one path TCP's.
PATHS = [
    ("Two equal links, Mbit/s, to one", "equal", "one", "≥ 1.8"),
    ("Unequal links, Mbit/s, to their sum", "unequal", "sum", "≥ 0.9"),
    ("64 B round trip on those, ms, to the quicker's", "unequal-trip", "quick-trip", "≤ 1.2"),
    ("Gap when one link drops everything, ms, to MPTCP's", "cut", "cut-tcp", "≤ 0.25, and 50 ms"),
    ("Four ECMP routes, Mbit/s, to one TCP stream", "ecmp", "ecmp-tcp", "≥ 2"),
    ("Gap when the route in use dies, ms", "dead-route", None, "≤ 1,000"),
]


def paths_table(results: Results) -> str:
    def key(step: str) -> Key:
        return ("paths", "rdgram", step, 0, "value")

    rows = []
    for title, step, base, target in PATHS:
        mptcp = key(step + "-tcp")
        rows.append([title, spread(results, key(step)),
                     ratio(results, key(step), key(base) if base else None), target,
                     "" if step in ("ecmp", "dead-route") else spread(results, mptcp),
                     ratio(results, mptcp, key(f"{base}-tcp"))])
    return table(["", "rdgram", "Ratio", "Target", "MPTCP", "Its ratio"], rows)


def contended(step: str) -> Key:
    return ("contention", "rdgram", step, 0, "value")


def load(path: Path) -> Results:
    results: Results = defaultdict(list)
    for line in path.read_text().splitlines():
        record = json.loads(line)
        group, transport, step, size = (record.pop(k) for k in ("group", "transport", "step", "size"))
        for metric, value in record.items():
            results[group, transport, step, size, metric].append(value)
    return dict(results)


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def spread(results: Results, key: Key) -> str:
    values = results.get(key)
    if not values:
        return "no result"
    if len(values) == 1:
        return number(values[0])
    return f"{number(statistics.median(values))} ({number(min(values))}–{number(max(values))})"


def ratio(results: Results, key: Key, base: Key | None) -> str:
    if base is None or key not in results or not statistics.median(results.get(base, [0])):
        return ""
    return number(statistics.median(results[key]) / statistics.median(results[base]))


def table(head: list[str], rows: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [head, ["---"] * len(head), *rows])


def tables(results: Results) -> str:
    peers = list(NAMES)[2:-1]
    tcp, rest = [], []
    for title, group, step, size, metric, target in AGAINST_TCP:
        key = {name: (group, name, step, size, metric) for name in NAMES}
        ours, theirs = key["rdgram"], key["socket:tcp"]
        tcp.append([title, spread(results, ours), spread(results, theirs),
                    ratio(results, ours, theirs), target])
        if target and group != "sleep":
            rest.append([title, *(spread(results, key[peer]) for peer in peers)])
    others = [[title, spread(results, figure), ratio(results, figure, base), target]
              for title, figure, base, target in OTHERS]
    others.append(["Raw UDP's 64 B round trip, µs", spread(results, trip("clean", "socket:udp")),
                   "", ""])
    shared = [[title, spread(results, contended(step)),
               ratio(results, contended(step), contended(base) if base else None), target]
              for title, step, base, target in CONTENTION]
    return "\n\n".join([table(["", "rdgram", "TCP", "Ratio", "Target"], tcp),
                        table(["", *(NAMES[peer] for peer in peers)], rest),
                        table(["", "Figure", "Ratio", "Target"], others),
                        table(["", "Figure", "Ratio", "Target"], shared),
                        paths_table(results)]) + "\n"


def hosts_table(results: Results) -> str:
    """What two real hosts can measure. The targets were set for the lab, and are left out."""
    rows = []
    for title, group, step, size, metric, _ in AGAINST_TCP + ON_HOSTS:
        ours, theirs = ((group, name, step, size, metric) for name in ("rdgram", "socket:tcp"))
        if group in ("clean", "sleep"):
            rows.append([title, spread(results, ours), spread(results, theirs),
                         ratio(results, ours, theirs)])
    return table(["", "rdgram", "TCP", "Ratio"], sorted(rows, key=lambda row: "stream" in row[0]))


def panel(results: Results, title: str, step: str, metric: str) -> Panel:
    return title, {
        label: sorted((key[3], statistics.median(values)) for key, values in results.items()
                      if (*key[:3], key[4]) == ("clean", name, step, metric))
        for name, label in NAMES.items()
    }


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1:-1] not in ([], ["--hosts"]):
        sys.exit("usage: report.py [--hosts] ROUNDS.jsonl")
    source = Path(sys.argv[-1])
    results = load(source)
    if not results:
        sys.exit(f"report.py: {source} has no measurements")
    if "--hosts" in sys.argv:
        print(hosts_table(results))
        return
    fields = ("group", "transport", "step", "size", "metric")
    source.with_name("bench.json").write_text(json.dumps(
        [{**dict(zip(fields, key)), "median": statistics.median(values), "values": values}
         for key, values in results.items()], indent=1) + "\n")
    source.with_name("bench.svg").write_text(draw([
        panel(results, "Round trip, µs", "lat", "p50_us"),
        panel(results, "Stream, MB/s", "bw", "mb_per_s")]))
    sys.stdout.write(tables(results))


if __name__ == "__main__":
    main()
