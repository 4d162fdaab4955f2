/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Hosts that run kmod/proto, on a simulated network with a virtual clock.
 * Documentation/simulator.md explains the parts and what they check.
 */
#ifndef SIM_H
#define SIM_H

#include "proto.h"

#define USEC		1000ULL
#define MSEC		1000000ULL
#define SEC		1000000000ULL

#define MANY_HOSTS	64
#define MAX_HOSTS	1024
#define MAX_STEPS	20000000
#define PORTS		16
#define MEMBERS		3		/* of a shared port, that random runs use */
#define FIRST_PORT	7400
#define NETWORKS	3
#define ROUTES		4		/* equal ones out of each cable */
#define PATTERN_SPAN	65536
#define NOWHERE		U64_MAX		/* an offset that no buffer reaches */

struct timer {
	struct rdgram_ordered node;
	void (*fire)(struct timer *timer);
};

/* Bytes that several buffers can share, like the pages of a socket buffer. */
struct page {
	u32 refs;
	u8 data[];
};

struct rdgram_netbuf {
	struct page *page;
	u8 *data;
	u32 size;
	u32 refs;
	struct rdgram_addr to;		/* the address that it arrived at */
};

struct rdgram_dest {
	struct host *host;
	struct rdgram_addr from, to;
	u16 local, entropy;
	u32 outer_port;			/* of a packet that is under way */
	struct local *counted;
};

/* What the network does to any packet. Chances are in thousandths. */
struct weather {
	u64 delay;
	u64 straggle_time;		/* the longest that a straggler is held */
	u32 loss, burst, duplicate, reorder, straggle, replay, mark;
	u32 cut;			/* a run is cut into packets on the way */
	u32 merge;			/* packets that arrive together are joined */
	u32 icmp;			/* an undeliverable packet is reported */
	u32 pause;			/* the sender's link fills up */
	bool prompt;			/* an adapter waits 1 us for packets to join, not up to 5 */
};

/* The Ethernet, IP and UDP headers of a packet, which a link carries too. */
#define FRAMING		42

/* Something that takes packets one at a time, and the queue in front of it. */
struct server {
	u32 ns_per_kb, ns_per_packet;	/* both 0 if it takes no time */
	u32 queue, mark_above;		/* bytes, or packets if only those take time */
	u64 busy_until;
	u64 dropped;
};

/* The cable of one host to one network, whose cables meet at one switch. */
struct cable {
	u64 delay;			/* of packets towards the host, beyond the weather's */
	u64 changed;			/* when it last broke or was mended */
	u32 loss;			/* like @delay */
	u32 dead_routes;		/* a bit for each */
	u32 nat_moves;
	u32 mtu;			/* of the routes from it */
	u32 hole;			/* larger packets vanish, unless this is 0 */
	u32 burst;			/* packets still to lose in a row */
	bool deaf, mute, no_route;
	bool rejects;			/* a firewall says that every port is closed */
	bool one_flow;			/* a firewall admits no further flow */
	bool drops_ecn;			/* ECN-capable packets vanish */
	struct server uplink;		/* the host's own interface */
	struct server port;		/* the switch's, towards the host */
};

/* What goes wrong inside one host. Chances are in thousandths. */
struct ailments {
	u32 no_memory;
	u32 short_copy;
	u32 slow_copy;			/* a job stays open across other events */
	bool squeezed;			/* only urgent allocations succeed */
	bool stuck;			/* page faults do not return */
	u32 few_steps;			/* a stage gets only a few */
	u32 behind;			/* what it leaves over waits, across other events */
	u64 lag;			/* before the worker starts to copy */
	u64 budget;
};

/* Things that one host did or suffered, for which another's peer may end. */
enum cause { CLOSED, DIED, FORGOT, SILENT, UNREACHABLE, NR_CAUSES };

struct host {
	struct rdgram_core core;
	u32 index;
	u32 last_number;
	u32 receive_mtu;		/* of its endpoints, or 0 for the largest */
	struct endpoint *port[PORTS];
	struct rdgram_port shared;
	bool shares;			/* even places in @port are members at the first port */
	bool has_drained;
	bool old;			/* it knows no regions and no paths */
	u32 nr_parts, max_parts;
	u32 nr_services;
	u32 nr_notices, max_notices;	/* completions of peers' writes that are not reaped */
	struct cable cable;		/* to the first network */
	struct cable more_cables[NETWORKS - 1];
	struct server processor;	/* of packets, both ways */
	struct ailments ailments;
	u32 locked;
	bool port_locked;
	u32 nr_refusing;
	u64 held;
	u64 completions;		/* each is reaped at once */
	bool limited;			/* it has had a memory limit */
	bool off;			/* nothing that it sends leaves */

	struct timer alarm, catch_up, worker, retry, pager, reaper;
	struct rdgram_job job;
	struct rdgram_fault fault;
	bool job_open, fault_open;
	int fault_status;

	struct contact **contacts;	/* by handle */
	u64 nr_contacts;
	struct list_head all_contacts;
	struct list_head requests;	/* not yet released, oldest first */
	struct list_head sent;		/* messages, oldest first */
	struct list_head regions;
	u64 (*until)[NR_CAUSES];	/* when each cause last held, for each host */
};

/* An endpoint's address on one network. */
struct local {
	u64 since;			/* 0 for the one that it was opened with */
	u32 dests;
	u16 id;
	bool bound;
};

/* The records below last as long as the run, unlike what they stand for. */
struct endpoint {
	struct list_head node;
	struct host *host;
	u32 place;			/* in host->port */
	struct rdgram_endpoint *ep;		/* NULL once closed */
	struct rdgram_addr name;
	struct rdgram_config config;
	struct local locals[NETWORKS];
	struct acquaintance *acquaintances;
	struct list_head inbox;
	struct timer poll, resume;
	struct list_head claims;
	u64 opened, closed;
	u64 drained;			/* the last serial number before its drain, or 0 */
	u64 pooled, buffered, reserves;	/* after the last step */
	bool end_read, drain_read;
};

struct tracked_endpoint {
	struct rdgram_endpoint ep;
	struct endpoint *endpoint;
};

/* A path. */
struct trail {
	u32 id;
	u32 in_flight, window;		/* after the last step */
	u32 event;			/* the last that was read */
};

/* A peer. */
struct contact {
	struct list_head node;
	struct endpoint *endpoint;
	struct endpoint *remote;	/* once it has been live */
	struct contact *partner;	/* the other end, once a message has crossed */
	struct list_head sent;
	struct rdgram_addr addr;
	u64 handle;
	u64 cid;			/* its half of the conversation id */
	u64 born;
	u64 ended;			/* the last serial number before that */
	u64 context;
	u64 wanted_id;			/* that a look-up named */
	u64 last_atomic;		/* of its own, that the other end has applied */
	int status;
	struct trail *trails;
	u32 nr_trails;
	u32 lifelines;			/* a bit for each pair of networks that has answered */
	u32 challenges[NETWORKS];	/* to an address that has not */
	bool fenced;			/* it has had a fence */
	bool known;			/* the process has seen the handle */
	bool real;			/* it is more than an unanswered HELLO */
	bool refusing;			/* no send has ended since one got EAGAIN */
	bool discarded;
	bool dismissed;			/* a discard has named it, even once it was gone */
	bool end_read;
};

/* What the host allocates for a peer. */
struct tracked_peer {
	struct rdgram_peer peer;
	struct contact *contact;
};

/* Counts are of operations that fetch nothing, and of those that do. */
struct region {
	struct list_head node;
	struct endpoint *endpoint;
	u8 *memory;			/* in @room */
	u64 serial;			/* and its context */
	u64 key, len;
	u64 absent, bad;		/* offsets of single bytes that fault */
	u64 served[2], succeeded[2], reported[2];
	u32 flags;
	bool withdrawn;			/* its deregistration has begun */
	bool gone;			/* and has returned */
	u8 room[] __aligned(8);
};

/* What a message has besides, if it is a one-sided operation. */
struct access {
	struct region *region;		/* once it is served */
	u8 *seen;			/* what the region held then, if it fetches that */
	u64 key, offset;
	u64 seq;
	u8 opcode, atomic, width;
	bool fetches, modifies;
	bool done;			/* it has had all its effect */
	bool noticed;			/* its target has had a completion */
	u8 operands[];			/* and then as many comparands */
};

/* No two plain ones in a run have the same envelope, so a completion says which it is. */
struct message {
	struct list_head host_node, contact_node, claim_node;
	struct message *same_hash;
	struct contact *from;
	struct access *access;
	u64 tag, imm, len;
	u16 flags;
	u64 serial;
	u64 time;
	u64 taken_by;			/* serial of the receive or claim */
	u64 taken_before;		/* what that must precede, or 0 */
	u64 token;
	int status;
	u8 outcome;
	bool over;
	bool fence, placed;
	bool bad;			/* its buffer has a bad page */
	bool cancelled;
	bool asked;			/* its cancel is to give a certain outcome */
	bool silent;			/* it failed after its completion */
	bool reported;			/* a flush has covered its failure */
	bool received;			/* or served */
};

/* An operation, until it is released. */
struct request {
	struct rdgram_op op;
	struct list_head node;
	struct rdgram_sqe sqe;
	struct endpoint *endpoint;
	struct contact *contact;
	struct message *message;
	struct rdgram_cqe *result;	/* where a scenario wants the completion */
	u8 *copy;
	u64 serial;
	u64 absent, bad;		/* offsets at which the buffer faults */
	u64 written;
	u64 parts, used;		/* of a pool so far; @used is also where a part begins */
	bool part, full;
	bool queued;			/* a send that took up room */
	bool completed;
	bool cancelled;
	bool interrupted;		/* a flush whose sends were discarded */

	/* Of a service, from its first job on. Its buffer is @used bytes into its region. */
	struct region *region;
	u64 touched;
	u8 width;			/* of an atomic's words */
	bool fetches, served;
};

/* What a process asks for. Where the buffer faults, 0 stands for nowhere. */
struct call {
	u16 flags;
	u64 len, tag, ignore;
	u64 minimum;			/* of a pool */
	u64 absent, bad;		/* one more than the offset */
	struct rdgram_cqe *result;

	/* A one-sided operation has an opcode, and a key for a tag. */
	u8 opcode, atomic, width;
	bool fetch;
	u64 offset;
	const void *operands, *comparands;	/* random by default */
};

struct totals {
	u64 runs, steps, messages, accesses, bytes;
	u64 counters[RDGRAM_NR_COUNTERS];
};

struct sim {
	u64 seed;
	u64 now;
	u64 serial;
	u64 steps;
	u64 progress;			/* when a copy or an operation last ended */
	u64 live;			/* allocations, and bytes held */
	u64 lifetime;			/* the longest that any packet was under way */
	u64 longest_wait;		/* and that any waited inside a host */
	u64 last_arrival;		/* of any packet so far, replays included */
	u32 nr_hosts;
	struct host *hosts;
	struct list_head endpoints;
	struct weather weather;
	/* Return false to lose the packet. */
	bool (*filter)(const struct rdgram_dest *dest, const u8 *packet, u32 size);
	bool aliases;			/* second addresses are looked up */
	bool one_sided;			/* random actions include those on regions */
	bool multipath;			/* and those on paths */
	bool routed;			/* packets pass from one network to another */
	bool forged;			/* a peer lies, so only local promises hold */
	bool large;			/* too large to check every host at every step */
};

extern struct sim sim;
extern struct totals totals;
extern bool tracing;

#define for_each_host(host) \
	for ((host) = sim.hosts; (host) < sim.hosts + sim.nr_hosts; (host)++)

#define for_each_path(path, peer) \
	for ((path) = path_after(peer, NULL); (path); (path) = path_after(peer, path))

#define expect(condition, ...) \
	(likely(condition) ? (void)0 : sim_fail(__FILE__, __LINE__, #condition, __VA_ARGS__))

#define trace(host, ...) (unlikely(tracing) ? trace_line(host, __VA_ARGS__) : (void)0)

/* run.c */
void sim_begin(u64 seed, u32 nr_hosts);
bool sim_step(u64 deadline);
void sim_run(u64 duration);
void sim_heal(void);
void sim_settle(void);
void sim_idle(void);
void sim_end(void);
void timer_init(struct timer *timer, void (*fire)(struct timer *timer));
void timer_set(struct timer *timer, u64 time);
void timer_cancel(struct timer *timer);
void *zalloc(size_t size);

static inline void timer_start(struct timer *timer, u64 delay)
{
	if (!rdgram_ordered_linked(&timer->node))
		timer_set(timer, sim.now + delay);
}

#define sim_wait(condition, limit) do {						\
	u64 deadline = sim.now + (limit);					\
	while (!(condition) && sim_step(deadline))				\
		;								\
	expect(condition, "still not so after %llu ms", (u64)(limit) / MSEC);	\
} while (0)

/* random.c */
void random_seed(u64 seed);
void random_script(const u8 *data, size_t size);
size_t random_script_left(void);
void random_follow_script(bool follow);
u64 random64(void);
u64 below(u64 limit);
u64 spread(u64 low, u64 high);
bool chance(u32 thousandths);
const u8 *pattern(u64 serial, u64 offset);
const u8 *content(const struct message *message, u64 offset);

/* memory.c */
bool memory_refused(struct host *host, bool urgent);
struct page *page_create(u32 size);
void page_put(struct page *page);
struct rdgram_netbuf *buf_create(struct page *page, u8 *data, u32 size);
struct rdgram_chunk *chunk_create(u32 size);

/* server.c */
bool server_takes_time(const struct server *server);
u64 server_backlog(const struct server *server);
void server_occupy(struct server *server, u32 size);
bool server_enqueue(struct server *server, u32 size, u64 *delay, bool *congested);

/* routes.c */
struct rdgram_addr address_of(u32 host, u32 port, bool alias);
struct rdgram_addr address_on(u32 network, const struct rdgram_addr *addr);
u32 network_of(const struct rdgram_addr *addr);
u16 inner_port(const struct rdgram_addr *addr);
u16 outer_port(const struct rdgram_dest *dest);
struct host *host_at(const struct rdgram_addr *addr);
struct cable *cable_on(struct host *host, u32 network);
struct cable *cable_at(const struct rdgram_addr *addr);
struct endpoint *endpoint_at(const struct rdgram_addr *addr);
struct endpoint *listener_at(const struct rdgram_addr *addr);
u32 route_of(const struct rdgram_dest *dest);
const char *route_obstacle(const struct rdgram_dest *dest);
bool route_works(const struct rdgram_addr *a, const struct rdgram_addr *b, u64 since);

/* network.c and arrival.c */
void network_inject(const struct rdgram_addr *from, const struct rdgram_addr *to, const void *data,
		    u32 size, u32 stride);
void arrival_post(const struct rdgram_dest *dest, struct rdgram_netbuf *buf, u32 stride, bool ce,
		  u64 delay);
void arrival_post_error(const struct rdgram_dest *dest, int status, const void *quote, u64 delay);
void arrival_poll(struct timer *timer);
void arrival_flush(struct endpoint *endpoint);

/* host.c */
void host_init(struct host *host, u32 index);
void host_lock(struct host *host);
void host_unlock(struct host *host);
void host_relax(struct host *host);
void host_settle(struct host *host);
void host_catch_up_pool(struct host *host);
void host_crash(struct host *host);
struct rdgram_config default_config(void);
struct endpoint *endpoint_open(struct host *host, u32 port, const struct rdgram_config *config);
void endpoint_close(struct endpoint *endpoint, bool died);
void endpoint_drain(struct endpoint *endpoint);
void endpoint_fail(struct endpoint *endpoint);

static inline struct host *host_of(struct rdgram_core *core)
{
	return container_of(core, struct host, core);
}

static inline struct endpoint *endpoint_of(struct rdgram_endpoint *ep)
{
	return container_of(ep, struct tracked_endpoint, ep)->endpoint;
}

static inline struct request *request_of(struct rdgram_op *op)
{
	return container_of(op, struct request, op);
}

static inline struct request *request_of_buffer(struct rdgram_buffer *buffer)
{
	return container_of(buffer, struct request, op.buffer);
}

/* One-sided operations are sends too. */
static inline bool request_sends(const struct request *request)
{
	return rdgram_opdefs[request->sqe.opcode].kind == RDGRAM_KIND_SEND;
}

static inline bool request_serves(const struct request *request)
{
	return request->sqe.opcode == RDGRAM_OP_WRITTEN;
}

/* A part is as long as its message. */
static inline u64 request_len(const struct request *request)
{
	if (request->sqe.opcode == RDGRAM_OP_ATOMIC)
		return request->message->access->fetches ? request->message->len : 0;
	return request->part ? request->op.buffer.len : request->sqe.len;
}

static inline struct contact *contact_of(struct rdgram_peer *peer)
{
	return container_of(peer, struct tracked_peer, peer)->contact;
}

static inline void contact_set_refusing(struct contact *contact, bool refusing)
{
	contact->endpoint->host->nr_refusing += refusing - contact->refusing;
	contact->refusing = refusing;
}

static inline struct rdgram_peer *peer_of(const struct contact *contact)
{
	return rdgram_peer_find(&contact->endpoint->host->core, contact->handle);
}

/* worker.c */
void worker_init(struct host *host);
void worker_wake(struct host *host);
void worker_finish(struct host *host);

/* calls.c */
struct contact *call_lookup(struct endpoint *endpoint, const struct rdgram_addr *addr);
struct contact *call_reconnect(struct endpoint *endpoint, const struct rdgram_addr *addr);
struct message *call_send(struct contact *contact, const struct call *call);
void call_recv(struct endpoint *endpoint, struct contact *contact, u8 opcode,
	       const struct call *call);
void call_recv_claimed(struct endpoint *endpoint, struct message *message, const struct call *call);
void call_cancel(struct request *request, u16 flags);
void call_cancel_send(struct message *message, u16 flags);
void call_flush(struct host *host, struct endpoint *endpoint, struct contact *contact,
		struct rdgram_cqe *result);
void call_interrupt(struct host *host, struct request *request, bool repeat);
void call_discard(struct endpoint *endpoint, struct contact *contact);
bool call_event(struct host *host, struct rdgram_event *event);
void call_query(struct endpoint *endpoint, struct contact *contact);

/* path_calls.c */
void call_add_address(struct endpoint *endpoint, u32 network);
void call_drop_address(struct endpoint *endpoint, u32 network);
void call_add_candidate(struct contact *contact, const struct rdgram_addr *addr);
u32 call_query_paths(struct contact *contact, struct rdgram_path_info *info);

/* paths.c */
struct rdgram_path *path_after(const struct rdgram_peer *peer, const struct rdgram_path *path);
u32 paths_nr_sent(const struct rdgram_peer *peer);
void acquaint(struct endpoint *endpoint, const struct rdgram_addr *addr);
void paths_forget(struct endpoint *endpoint);
void paths_note_input(struct endpoint *endpoint, const struct rdgram_input *in);
void paths_check_output(struct rdgram_endpoint *ep, const struct rdgram_dest *dest,
			const void *data);
void paths_check(const struct rdgram_peer *peer);
void paths_observe(struct rdgram_peer *peer);
bool has_lifeline(const struct contact *contact, u64 since);
void paths_check_event(struct contact *contact, const struct rdgram_event *event);
void paths_audit(const struct rdgram_peer *peer);

/* regions.c */
struct region *call_register(struct endpoint *endpoint, const struct call *call);
void call_deregister(struct region *region);
struct region *region_find(const struct endpoint *endpoint, u64 key);
struct region *region_at(struct host *host, const u8 *address);
int region_verdict(const struct region *region, const struct message *message);
void region_check_event(struct endpoint *endpoint, const struct rdgram_event *event);
void regions_forget(const struct endpoint *endpoint);
void regions_audit(const struct host *host);

/* accesses.c */
struct access *access_create(const struct call *call);
void access_free(struct access *access);
void access_prepare_atomic(struct request *request);
bool access_denial_is_true(const struct message *message, int status, u8 outcome);
void access_succeeded(const struct request *request);

/* services.c */
void service_begin_job(struct host *host, struct request *service);
u8 *service_memory(const struct request *service, bool write);
void service_update_words(struct request *service, struct rdgram_job *job, u32 len);
void service_end_job(struct request *service, const struct rdgram_job *job);
void service_complete(struct host *host, struct request *service, const struct rdgram_cqe *cqe);
void service_release(struct host *host, struct request *service);
void services_reap(struct timer *timer);

/* ledger.c */
struct message *message_create(struct contact *from, const struct call *call);
struct message *message_find(u16 flags, u64 tag, u64 imm, u64 len);
void message_forget(struct message *message);
void ledger_send_complete(struct request *request);
void ledger_send_over(struct request *request);
void ledger_catch_up(struct host *host);
void ledger_receive_over(struct request *request);
void ledger_served(struct message *message, struct contact *contact);
void ledger_late_drop(struct request *request);
void ledger_check_drained(const struct endpoint *endpoint);
void ledger_flush_over(struct host *host, struct request *flush);
bool ledger_covers(const struct request *flush, const struct message *message);
void ledger_audit(void);

/* endings.c */
struct contact *contact_create(struct host *host);
struct contact *contact_get(struct host *host, u64 handle);
void contact_observe(struct rdgram_peer *peer);
void contact_shown(struct host *host, u64 handle, u64 context);
void contacts_abandon(struct endpoint *endpoint, struct contact *contact);
void excuse(struct host *culprit, struct host *victim, enum cause cause, u64 until);
void excuses_expire(enum cause cause);
bool message_may_be_dropped(const struct message *message);
void endings_check_event(struct host *host, const struct rdgram_event *event);
struct rdgram_peer *other_end(const struct rdgram_peer *peer);
void endings_audit(void);

/* invariants.c */
u32 count_replies(const struct rdgram_endpoint *ep);
void observe_peers(struct host *host);
void check_host(struct host *host);

/* workload.c, actions.c, region_actions.c and path_actions.c */
void workload_run(u64 seed, u32 nr_hosts);
void workload_open(struct host *host, u32 port);
void actions_choose(bool all);
void action_take(struct host *host);
struct contact *some_destination(struct endpoint *endpoint);
u64 some_length(void);
void some_faults(struct call *call, u64 len);
void do_register(struct endpoint *endpoint);
void do_deregister(struct endpoint *endpoint);
void do_scribble(struct endpoint *endpoint);
void do_access(struct endpoint *endpoint);
void do_access_batch(struct endpoint *endpoint);
void do_add_address(struct endpoint *endpoint);
void do_drop_address(struct endpoint *endpoint);
void do_cut_cable(struct endpoint *endpoint);
void do_cut_routes(struct endpoint *endpoint);
void do_move_nat(struct endpoint *endpoint);
void do_look_up_candidates(struct endpoint *endpoint);

/* trace.c */
void trace_line(const struct host *host, const char *format, ...) __printf(2, 3);
void trace_packet(const struct rdgram_dest *dest, const u8 *packet, u32 size, const char *fate);
void trace_state(void);
void report_failures(const char *format, ...) __printf(1, 2);
void report_totals(void);
void __noreturn sim_fail(const char *file, int line, const char *condition, const char *format, ...)
	__printf(4, 5);

#endif
