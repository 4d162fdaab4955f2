// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Everything that the simulator prints. Lines start with '#', as TAP asks. */
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <unistd.h>

#include "sim.h"

#define CPU_SECONDS	120	/* for one run */

bool tracing;

/* Sequence and packet numbers are shown from the start of the conversation. */
static u32 relative(u64 number)
{
	return number - RDGRAM_FIRST_NUMBER;
}

static void start_line(const struct host *host)
{
	printf("# %llu.%09llu ", sim.now / SEC, sim.now % SEC);
	if (host)
		printf("host %u ", host->index);
}

void trace_line(const struct host *host, const char *format, ...)
{
	va_list args;

	start_line(host);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}

static const char *kind_name(u64 seq, u8 kind)
{
	static const char *const names[] = { "DATA", "PLACED", "WRITE", "READ", "ATOMIC", "REPLY" };

	return names[rdgram_seq_is_reply(seq) ? RDGRAM_MSG_REPLY : kind];
}

static u32 print_ack(const struct rdgram_wire_ack *ack, u32 room)
{
	const struct rdgram_wire_range *range = (const void *)(ack + 1);

	if (room < sizeof(*ack) || room < sizeof(*ack) + ack->ranges * sizeof(*range))
		return room;
	printf(" ACK(accepted %u credit %u stall %u", relative(be64_to_cpu(ack->accepted)),
	       relative(be64_to_cpu(ack->credit)), ack->stall);
	for (u32 i = 0; i < ack->ranges; i++) {
		u32 last = relative(be32_to_cpu(range[i].last));

		printf(" %u-%u", last + 1 - be32_to_cpu(range[i].count), last);
	}
	fputs(ack->flags & RDGRAM_ACK_HOLD ? " hold" : "", stdout);
	fputs(ack->flags & RDGRAM_ACK_RECALL ? " recall)" : ")", stdout);
	return sizeof(*ack) + ack->ranges * sizeof(*range);
}

static u32 print_addresses(const struct rdgram_wire_addresses *frame, u32 room)
{
	const struct rdgram_wire_address *address = (const void *)(frame + 1);

	if (room < sizeof(*frame) || room < sizeof(*frame) + frame->count * sizeof(*address))
		return room;
	printf(" ADDRESSES(version %u flags %u", be32_to_cpu(frame->version), frame->flags);
	for (u32 i = 0; i < frame->count; i++)
		printf(" %u=%u", be16_to_cpu(address[i].id), address[i].ip[0]);
	putchar(')');
	return sizeof(*frame) + frame->count * sizeof(*address);
}

/* Returns the frame's size, or @room to stop. */
static u32 print_frame(const u8 *frame, u32 room)
{
	static const char *const names[] = {
		[RDGRAM_FRAME_ABORT] = "ABORT", [RDGRAM_FRAME_CLOSE] = "CLOSE",
		[RDGRAM_FRAME_SKIP] = "SKIP", [RDGRAM_FRAME_DRAIN] = "DRAIN",
	};
	const struct rdgram_wire_status *status = (const void *)frame;
	const struct rdgram_wire_seq *notice = (const void *)frame;
	struct rdgram_data data;
	int size;

	switch (*frame) {
	case RDGRAM_FRAME_ACK:
		return print_ack((const void *)frame, room);
	case RDGRAM_FRAME_ADDRESSES:
		return print_addresses((const void *)frame, room);
	case RDGRAM_FRAME_DATA:
		size = rdgram_wire_get_data(&data, frame, room);
		if (size < 0)
			break;
		printf(" %s(%u %llu+%u of %llu)", kind_name(data.seq, rdgram_wire_kind(data.flags)),
		       relative(data.seq), data.offset, data.len, data.total);
		return size + data.len;
	case RDGRAM_FRAME_STATUS:
		if (room < sizeof(*status))
			break;
		printf(" STATUS(%s%u next %u grant %llu flags %u denial %u)",
		       rdgram_seq_is_reply(be64_to_cpu(status->seq)) ? "reply " : "",
		       relative(be64_to_cpu(status->seq)), relative(be64_to_cpu(status->next)),
		       be64_to_cpu(status->grant), status->flags, status->denial);
		return sizeof(*status);
	case RDGRAM_FRAME_ABORT:
	case RDGRAM_FRAME_CLOSE:
	case RDGRAM_FRAME_SKIP:
	case RDGRAM_FRAME_DRAIN:
		if (room < sizeof(*notice))
			break;
		printf(" %s(%u flags %u)", names[*frame], relative(be64_to_cpu(notice->seq)),
		       notice->flags);
		return sizeof(*notice);
	}
	printf(" %s", *frame == RDGRAM_FRAME_PAD ? "PAD" : "?");
	return room;
}

void trace_packet(const struct rdgram_dest *dest, const u8 *packet, u32 size, const char *fate)
{
	static const char *const names[RDGRAM_PKT_TYPE_MASK + 1] = {
		"?", "", " HELLO", " CHALLENGE", " WELCOME", " CONFIRM", " REFUSE", " RESET",
		" PATH",
	};
	const struct rdgram_wire_path *path = (const void *)packet;
	const struct rdgram_wire_header *header = (const void *)packet;

	start_line(dest->host);
	if (sim.multipath)
		printf("network %u>%u ", network_of(&dest->from), network_of(&dest->to));
	printf("%u > %u.%u:%u %uB", dest->outer_port, dest->to.ip[2], dest->to.ip[3], dest->to.port,
	       size);
	if (size >= sizeof(*header)) {
		u8 type = header->type & RDGRAM_PKT_TYPE_MASK;

		printf(" conv %04llx%s", be64_to_cpu(header->conv) & 0xffff, names[type] ?: "?");
		if (header->type & RDGRAM_PKT_NUMBERED)
			printf(" #%u", relative(be32_to_cpu(header->number)));
		if (type == RDGRAM_PKT_PATH && size >= sizeof(*path))
			printf("(%#x%s%s)", be32_to_cpu(header->number),
			       path->answer.secret ? " answer" : "",
			       path->challenge.secret ? " challenge" : "");
		for (u32 at = sizeof(*header); type == RDGRAM_PKT_FRAMES && at < size;)
			at += print_frame(packet + at, size - at);
	}
	printf("%s%s\n", fate ? ": " : "", fate ?: "");
}

static void trace_path(struct host *host, const struct rdgram_path *path)
{
	static const char *const names[] = { "new", "live", "silent", "dead", "retired" };
	const struct rdgram_paths *paths = path->peer->paths;
	const struct rdgram_path_entry *entry = paths ? rdgram_entry_find(paths, path->id) : NULL;

	trace_line(host, "  path %#x: %s%s%s flight %u/%u mtu %u rtt %llu", path->id,
		   entry ? names[entry->standing] : "only", entry && entry->wanted ? " wanted" : "",
		   entry && entry->usable ? " usable" : "", path->recovery.in_flight,
		   path->congestion.cwnd, path->pmtu.mtu, path->rtt.smoothed);
}

static void trace_peer(struct host *host, struct rdgram_peer *peer)
{
	struct rdgram_path *path;
	struct rdgram_msg *msg;
	struct rdgram_op *op;

	trace_line(host, "peer %llu at %u:%u: state %u status %d", peer->handle, peer->addr.ip[3],
		   peer->addr.port, peer->state, peer->status);
	for_each_path(path, peer)
		trace_path(host, path);
	list_for_each_entry(op, &peer->tx.sends, peer_node)
		trace_line(host, "  send %u: %llu bytes, limit %llu copied %llu announced %d",
			   relative(op->tx.seq.key), op->buffer.len, op->tx.limit,
			   op->buffer.copied, rdgram_send_announced(op));
	list_for_each_entry(msg, &peer->rx.msgs, node)
		trace_line(host, "  %s %u: %llu bytes, granted %llu received %llu used %llu%s",
			   kind_name(0, msg->kind), relative(msg->seq.key), msg->len, msg->granted,
			   msg->received, msg->consumed, msg->op ? ", matched" : "");
}

void trace_state(void)
{
	struct endpoint *endpoint;
	struct rdgram_peer *peer;

	list_for_each_entry(endpoint, &sim.endpoints, node)
		if (endpoint->ep)
			list_for_each_entry(peer, &endpoint->ep->directory.peers, node)
				trace_peer(endpoint->host, peer);
}

void sim_fail(const char *file, int line, const char *condition, const char *format, ...)
{
	va_list args;

	if (tracing)
		trace_state();
	start_line(NULL);
	printf("%s:%d: expected %s: ", file, line, condition);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
	fflush(stdout);
	abort();
}

static char epitaph[160];

static void name_the_run(int signal_number)
{
	_exit(write(STDOUT_FILENO, epitaph, strlen(epitaph)) > 0 ? 1 : 2);
}

/* This line is printed whatever stops the run from now on: a check, a sanitizer or a loop. */
void report_failures(const char *format, ...)
{
	struct itimerval limit = { .it_value.tv_sec = CPU_SECONDS };
	struct sigaction action = { .sa_handler = name_the_run };
	va_list args;

	va_start(args, format);
	vsnprintf(epitaph, sizeof(epitaph), format, args);
	va_end(args);
	setlinebuf(stdout);
	sigaction(SIGABRT, &action, NULL);
	sigaction(SIGVTALRM, &action, NULL);
	setitimer(ITIMER_VIRTUAL, &limit, NULL);
}

/* A small quarantine and no stack for each allocation save time. */
const char *__asan_default_options(void)
{
	return "abort_on_error=1:quarantine_size_mb=8:malloc_context_size=0";
}

const char *__ubsan_default_options(void)
{
	return "abort_on_error=1:print_stacktrace=1";
}

void report_totals(void)
{
	printf("# %llu runs, %llu steps, %llu messages and %llu one-sided operations (%llu MB), ",
	       totals.runs, totals.steps, totals.messages, totals.accesses, totals.bytes / 1000000);
	printf("%llu retransmits\n", totals.counters[RDGRAM_C_RETRANSMITS]);
	fflush(stdout);
}
