// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The things that happen at random: a process's calls, and accidents. */
#include "sim.h"

/* With many hosts each talks to a few neighbours and to the first, which all talk to. */
#define NEIGHBOURS	4

static bool faults, large, heavy;

static struct endpoint *some_endpoint(struct host *host)
{
	struct endpoint *member = host->shares ? host->port[2 * below(MEMBERS)] : NULL;

	if (member && chance(800))
		return member;
	return host->port[chance(200)] ?: host->port[0] ?: host->port[1];
}

/* One whose handle the process has, which may have ended or be gone. */
static struct contact *some_contact(struct endpoint *endpoint)
{
	struct host *host = endpoint->host;
	u64 count = min(host->nr_contacts, host->core.last_handle + 1);
	u64 start = count ? below(count) : 0;

	for (u64 i = 0; i < count; i++) {
		struct contact *contact = host->contacts[(start + i) % count];

		if (contact && contact->known && contact->endpoint == endpoint &&
		    (!(contact->status || contact->discarded) || chance(100)))
			return contact;
	}
	return NULL;
}

static struct contact *look_up(struct endpoint *endpoint)
{
	u32 step = chance(30) ? 0 : 1 + below(min(sim.nr_hosts - 1, (u32)NEIGHBOURS) ?: 1);
	u32 index = (endpoint->host->index + step) % sim.nr_hosts;
	struct rdgram_addr addr;
	struct endpoint *named;

	if (sim.nr_hosts > NEIGHBOURS && chance(300))
		index = 0;
	addr = address_of(index, chance(100), sim.aliases && chance(300));
	if (sim.multipath && chance(200))
		addr = address_on(below(NETWORKS), &addr);
	if (chance(300)) {
		bool oldest = chance(100);

		list_for_each_entry(named, &sim.endpoints, node)
			if (named->host->index == index && named->name.port == addr.port &&
			    !(oldest && addr.id))
				addr.id = named->name.id;
	}
	return chance(300) ? call_reconnect(endpoint, &addr) : call_lookup(endpoint, &addr);
}

struct contact *some_destination(struct endpoint *endpoint)
{
	return some_contact(endpoint) ?: look_up(endpoint);
}

u64 some_length(void)
{
	static const u32 edges[] = { 0, RDGRAM_INLINE_MAX, 1472 - 44, RDGRAM_EAGER_MAX, 65536 };

	if (chance(100))
		return edges[below(large ? ARRAY_SIZE(edges) : 3)] + below(3);
	if (chance(500))
		return below(RDGRAM_INLINE_MAX + 1);
	if (large && chance(150))
		return spread(RDGRAM_EAGER_MAX / 2, heavy ? 6000000 : 400000);
	return spread(RDGRAM_INLINE_MAX, 16000);
}

static u64 some_tag(void)
{
	return below(3) | (u64)chance(300) << 63 | (u64)chance(100) << 32;
}

void some_faults(struct call *call, u64 len)
{
	if (faults && len && chance(100))
		call->absent = 1 + (chance(500) ? 0 : below(len));
	if (faults && len && chance(40))
		call->bad = 1 + (chance(300) ? 0 : below(len));
}

static void send_one(struct contact *contact, u64 len)
{
	struct call call = { .len = len };

	call.flags |= chance(700) ? RDGRAM_F_TAGGED : 0;
	call.flags |= chance(200) ? RDGRAM_F_DATA : 0;
	call.flags |= chance(150) ? RDGRAM_F_BUFFERED : 0;
	call.flags |= chance(50) ? RDGRAM_F_QUIET : 0;
	if (sim.one_sided && !contact->endpoint->host->old) {
		call.flags |= chance(300) ? RDGRAM_F_PLACED : 0;
		call.flags |= chance(60) ? RDGRAM_F_FENCE : 0;
	}
	if (call.flags & RDGRAM_F_TAGGED)
		call.tag = some_tag();
	some_faults(&call, len);
	call_send(contact, &call);
}

static void do_send(struct endpoint *endpoint)
{
	struct contact *contact = some_destination(endpoint);

	if (contact)
		send_one(contact, some_length());
}

/* Under one hold of the lock, so that the messages can share packets. */
static void do_send_batch(struct endpoint *endpoint)
{
	struct contact *contact = some_destination(endpoint);
	bool small = chance(700);

	host_lock(endpoint->host);
	for (u64 count = spread(2, (small ? 40 : 6) * (heavy ? 8 : 1)); contact && count; count--)
		send_one(contact, small ? below(RDGRAM_INLINE_MAX + 20) : some_length());
	host_unlock(endpoint->host);
}

static void some_buffer(struct call *call)
{
	if (chance(50)) {
		call->flags |= RDGRAM_F_DROP;
		return;
	}
	call->len = chance(200) ? some_length() : U32_MAX;
	some_faults(call, min(call->len, some_length()));
}

static void some_pattern(struct endpoint *endpoint, struct call *call)
{
	const u64 masks[] = { 0, endpoint->config.ignore_hint, BIT_ULL(63), 3, U64_MAX };

	if (chance(300))
		return;
	call->flags |= RDGRAM_F_TAGGED;
	call->tag = some_tag();
	call->ignore = masks[below(ARRAY_SIZE(masks))];
	/* Bits that no tag has, to use up the masks that can be indexed. */
	if (endpoint->host->index & 1)
		call->ignore |= below(256) << 40;
}

static void do_recv(struct endpoint *endpoint)
{
	struct call call = {};

	some_pattern(endpoint, &call);
	some_buffer(&call);
	if (!(call.flags & RDGRAM_F_DROP) && chance(500))
		call.flags |= RDGRAM_F_INLINE;
	call_recv(endpoint, chance(400) ? some_contact(endpoint) : NULL, RDGRAM_OP_RECV, &call);
}

static void do_recv_many(struct endpoint *endpoint)
{
	for (u64 count = spread(2, heavy ? 200 : 20); count; count--)
		do_recv(endpoint);
}

static void do_pool(struct endpoint *endpoint)
{
	struct call call = { .flags = RDGRAM_F_POOL, .len = spread(1, large ? 2000000 : 50000) };

	call.minimum = below(min(call.len, 4096ULL) + 1);
	call.flags |= chance(500) ? RDGRAM_F_INLINE : 0;
	some_pattern(endpoint, &call);
	some_faults(&call, some_length());
	call_recv(endpoint, chance(300) ? some_contact(endpoint) : NULL, RDGRAM_OP_RECV, &call);
}

static void do_peek(struct endpoint *endpoint)
{
	struct call call = {};

	some_pattern(endpoint, &call);
	call.flags |= chance(500) ? RDGRAM_F_WAIT : 0;
	call.flags |= chance(500) ? RDGRAM_F_CLAIM : 0;
	call_recv(endpoint, chance(400) ? some_contact(endpoint) : NULL, RDGRAM_OP_PEEK, &call);
}

static void do_recv_claimed(struct endpoint *endpoint)
{
	struct call call = {};

	if (list_empty(&endpoint->claims))
		return;
	some_buffer(&call);
	call_recv_claimed(endpoint, list_last_entry(&endpoint->claims, struct message, claim_node),
			  &call);
}

static struct request *some_request(struct host *host, u8 opcode)
{
	struct request *request;

	list_for_each_entry(request, &host->requests, node)
		if (request->sqe.opcode == opcode && !request->completed && !request->part &&
		    chance(500))
			return request;
	return NULL;
}

static void do_cancel(struct endpoint *endpoint)
{
	u8 opcode = chance(300) ? RDGRAM_OP_PEEK : RDGRAM_OP_RECV;
	struct request *request;

	host_catch_up_pool(endpoint->host);
	request = some_request(endpoint->host, opcode);
	if (request)
		call_cancel(request, opcode == RDGRAM_OP_RECV && chance(400) &&
			    !(request->sqe.flags & RDGRAM_F_POOL) ? RDGRAM_F_DROP : 0);
}

/* Mostly one of the latest, which may be over. */
static void do_cancel_send(struct endpoint *endpoint)
{
	struct message *message;

	list_for_each_entry_reverse(message, &endpoint->host->sent, host_node) {
		if (message->from->endpoint->ep && chance(message->over ? 50 : 400)) {
			call_cancel_send(message, chance(500) ? RDGRAM_F_WAIT : 0);
			return;
		}
	}
}

static void do_flush(struct endpoint *endpoint)
{
	if (chance(200))
		call_flush(endpoint->host, NULL, NULL, NULL);
	else
		call_flush(endpoint->host, endpoint, chance(600) ? some_contact(endpoint) : NULL,
			   NULL);
}

static void do_interrupt(struct endpoint *endpoint)
{
	struct request *request = some_request(endpoint->host, RDGRAM_OP_FLUSH);

	if (request)
		call_interrupt(endpoint->host, request, chance(700));
}

static void do_lookup(struct endpoint *endpoint)
{
	look_up(endpoint);
}

static void do_event(struct endpoint *endpoint)
{
	struct rdgram_event event;

	while (call_event(endpoint->host, &event) && chance(700))
		;
}

static void do_query(struct endpoint *endpoint)
{
	struct rdgram_path_info paths[RDGRAM_PATHS_MAX];
	struct contact *contact = some_contact(endpoint);

	call_query(endpoint, contact);
	if (contact)
		call_query_paths(contact, paths);
}

static void do_discard(struct endpoint *endpoint)
{
	call_discard(endpoint, chance(800) ? some_contact(endpoint) : NULL);
}

static void do_close(struct endpoint *endpoint)
{
	endpoint_close(endpoint, chance(500));
}

static void do_open(struct endpoint *endpoint)
{
	for (int port = 0; port < PORTS; port++)
		if (!endpoint->host->port[port])
			workload_open(endpoint->host, port);
}

static void do_restart(struct endpoint *endpoint)
{
	host_crash(endpoint->host);
	if (chance(700))
		workload_open(endpoint->host, 0);
}

static void do_partition(struct endpoint *endpoint)
{
	struct cable *cable = &endpoint->host->cable;
	bool cut = !cable->deaf && !cable->mute && !cable->no_route;

	cable->deaf = cut && chance(600);
	cable->mute = cut && chance(600);
	cable->no_route = cut && chance(200);
	excuse(endpoint->host, NULL, SILENT, RDGRAM_NEVER);
	trace(endpoint->host, "deaf %d mute %d no route %d", cable->deaf, cable->mute,
	      cable->no_route);
}

static void do_change_mtu(struct endpoint *endpoint)
{
	static const u32 sizes[] = { 1472, 1452, 1232, 1024, 548, 4096, 8972 };
	struct cable *cable = cable_on(endpoint->host, sim.multipath ? below(NETWORKS) : 0);

	if (chance(500))
		cable->mtu = chance(50) ? RDGRAM_MTU_MIN + below(100) :
					  sizes[below(ARRAY_SIZE(sizes))];
	else
		cable->hole = chance(300) ? 0 : sizes[below(ARRAY_SIZE(sizes))] - below(32);
	trace(endpoint->host, "MTU %u, black hole above %u", cable->mtu, cable->hole);
}

static void do_squeeze(struct endpoint *endpoint)
{
	struct ailments *ailments = &endpoint->host->ailments;

	ailments->squeezed = !ailments->squeezed;
	if (chance(300))
		ailments->budget = chance(500) ? U64_MAX : spread(4096, 1 << 20);
	endpoint->host->limited |= ailments->budget != U64_MAX;
	trace(endpoint->host, "squeezed %d, budget %lld", ailments->squeezed, ailments->budget);
}

static void do_stick(struct endpoint *endpoint)
{
	struct host *host = endpoint->host;

	host->ailments.stuck = !host->ailments.stuck;
	trace(host, "page faults stuck %d", host->ailments.stuck);
	worker_wake(host);
}

static const struct action {
	void (*take)(struct endpoint *endpoint);
	u32 weight;
	u32 in_runs;		/* thousandths */
	const bool *needs;
} actions[] = {
	{ do_send,		300,	1000,	NULL },
	{ do_send_batch,	40,	600,	NULL },
	{ do_recv,		250,	850,	NULL },
	{ do_recv_many,		40,	600,	NULL },
	{ do_peek,		60,	500,	NULL },
	{ do_recv_claimed,	30,	700,	NULL },
	{ do_cancel,		20,	500,	NULL },
	{ do_cancel_send,	80,	450,	NULL },
	{ do_pool,		40,	400,	NULL },
	{ endpoint_drain,	8,	250,	NULL },
	{ do_flush,		40,	700,	NULL },
	{ do_interrupt,		20,	500,	NULL },
	{ do_lookup,		30,	1000,	NULL },
	{ do_event,		40,	800,	NULL },
	{ do_query,		10,	500,	NULL },
	{ do_discard,		15,	350,	NULL },
	{ do_close,		8,	250,	NULL },
	{ do_open,		10,	500,	NULL },
	{ do_restart,		8,	200,	NULL },
	{ endpoint_fail,	4,	100,	NULL },
	{ do_partition,		20,	200,	NULL },
	{ do_change_mtu,	20,	250,	NULL },
	{ do_squeeze,		20,	150,	NULL },
	{ do_stick,		10,	150,	NULL },
	{ do_access,		400,	1000,	&sim.one_sided },
	{ do_access_batch,	80,	700,	&sim.one_sided },
	{ do_register,		20,	700,	&sim.one_sided },
	{ do_deregister,	40,	500,	&sim.one_sided },
	{ do_scribble,		40,	700,	&sim.one_sided },
	{ do_add_address,	60,	700,	&sim.multipath },
	{ do_drop_address,	60,	600,	&sim.multipath },
	{ do_cut_cable,		80,	700,	&sim.multipath },
	{ do_cut_routes,	50,	400,	&sim.multipath },
	{ do_move_nat,		20,	200,	&sim.multipath },
	{ do_look_up_candidates, 50,	400,	&sim.multipath },
};

/* In this run. */
static u32 weights[ARRAY_SIZE(actions)], total_weight;

/* Each run leaves some out, so that the rest are not always drowned by them. */
void actions_choose(bool all)
{
	faults = all || chance(350);
	large = all || chance(500);
	heavy = !all && sim.nr_hosts <= NEIGHBOURS && chance(20);
	sim.one_sided = all || chance(400);
	total_weight = 0;
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
		weights[i] = all || chance(actions[i].in_runs) ? actions[i].weight : 0;
		if (actions[i].needs && !*actions[i].needs)
			weights[i] = 0;
		total_weight += weights[i];
	}
}

void action_take(struct host *host)
{
	struct endpoint *endpoint = some_endpoint(host);
	size_t i = 0;

	if (!endpoint) {
		if (chance(500))
			workload_open(host, 0);
		return;
	}
	for (u32 pick = below(total_weight); pick >= weights[i]; i++)
		pick -= weights[i];
	actions[i].take(endpoint);
}
