// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Threads race every call on one queue while its peers are killed.
 *
 * A buffer is poisoned when its operation completes, and rests before it is
 * used again. A late write spoils the poison. A late read puts poison in a
 * message, and the peers check every message. They also note which they have
 * received, and none of those may have been reported as never delivered.
 */
#include <signal.h>

#include "support/harness.h"
#include "common.h"

#define OPERATIONS	100000
#define KILLS		50
#define WORKERS		3
#define ENDPOINTS	2
#define PEERS		3
#define BATCH		48
#define SLOTS		1024
#define RESTING		384
#define DISCARDS	16
#define PEER_PORT	7400
#define POISON		0xa5
#define SERIALS		(1 << 22)

enum fate { RECEIVED = 1, NEVER = 2 };

struct slot {
	char *buf;
	size_t len;
	/* The serial number of its latest operation, times SLOTS, plus its index. */
	uint64_t cookie;
	uint64_t peer;
	uint8_t opcode;
	bool pending, cancelled, asked;
};

/* Shared with the process that kills the peers. */
static struct {
	unsigned long accepted;
	bool done;
	uint8_t fates[SERIALS];
} *progress;

static struct rdgram_queue *queue;
static unsigned long goal;
static uint32_t endpoints[ENDPOINTS];
static uint64_t handles[ENDPOINTS][PEERS];
static struct rdgram_addr peer_addrs[PEERS];

/* Lets one thread submit at a time, and guards everything below. */
static pthread_mutex_t lock;
static struct slot slots[SLOTS], *resting[SLOTS];
static unsigned long rest_head, rest_tail;
static struct {
	uint64_t peer, position;
} discards[DISCARDS];
static struct {
	unsigned long completed, sent, received, cancelled, lost, discards, withdrawn, refused;
} tally;

#define LOAD(word)		__atomic_load_n(&(word), __ATOMIC_RELAXED)
#define STORE(word, value)	__atomic_store_n(&(word), value, __ATOMIC_RELAXED)

static bool is_ending(int status)
{
	return status == -EOWNERDEAD || status == -ECONNREFUSED || status == -ECONNRESET ||
	       status == -EHOSTDOWN || status == -EREMCHG || status == -EPIPE;
}

static void note_fate(uint64_t cookie, enum fate fate)
{
	CHECK_LT(cookie / SLOTS, SERIALS);
	CHECK_EQ(__atomic_fetch_or(&progress->fates[cookie / SLOTS], fate, __ATOMIC_RELAXED), 0);
}

static void note_received(uint64_t tag)
{
	note_fate(tag, RECEIVED);
}

static void slot_rest(struct slot *slot)
{
	memset(slot->buf, POISON, slot->len);
	slot->pending = false;
	resting[rest_tail++ % SLOTS] = slot;
}

static struct slot *slot_take(uint8_t opcode, size_t len)
{
	struct slot *slot;

	if (rest_tail - rest_head <= RESTING)
		return NULL;
	slot = resting[rest_head++ % SLOTS];
	CHECK(all_bytes_are(slot->buf, slot->len, POISON));
	slot->cookie = rest_head * SLOTS + (slot - slots);
	slot->opcode = opcode;
	slot->len = len;
	slot->pending = true;
	slot->cancelled = false;
	slot->asked = false;
	return slot;
}

static void check_completion(const struct rdgram_cqe *cqe)
{
	struct slot *slot = &slots[cqe->cookie % SLOTS];

	CHECK(slot->pending && slot->cookie == cqe->cookie);
	CHECK_EQ(cqe->opcode, slot->opcode);
	if (slot->cancelled)
		CHECK_EQ(cqe->status, -ECANCELED);
	for (int i = 0; cqe->peer && i < DISCARDS; i++)
		if (discards[i].peer == cqe->peer)
			CHECK_LT(tally.completed, discards[i].position);

	if (cqe->opcode == RDGRAM_OP_RECV && (!cqe->status || cqe->status == -EMSGSIZE)) {
		CHECK_EQ(cqe->len > slot->len, !!cqe->status);
		CHECK(pattern_matches(slot->buf, cqe->status ? slot->len : cqe->len, cqe->tag));
		tally.received++;
	} else if (cqe->status == -ECANCELED) {
		tally.cancelled++;
		tally.withdrawn += slot->asked && cqe->outcome == RDGRAM_OUTCOME_NEVER;
	} else if (is_ending(cqe->status)) {
		tally.lost++;
	} else {
		CHECK_EQ(cqe->status, 0);
		tally.sent += cqe->opcode == RDGRAM_OP_SEND;
	}
	if (cqe->outcome == RDGRAM_OUTCOME_NEVER)
		note_fate(cqe->cookie, NEVER);
	tally.refused += cqe->status == -EREMCHG;
	tally.completed++;
	slot_rest(slot);
}

static void *reap(void *arg)
{
	struct rdgram_cqe cqes[32];

	for (;;) {
		bool done = __atomic_load_n(&progress->done, __ATOMIC_ACQUIRE);
		int count = CHECK_OK(rdgram_reap(queue, cqes, ARRAY_SIZE(cqes)));

		if (!count && done)
			return NULL;
		if (!count)
			CHECK_NE(rdgram_wait(queue, RDGRAM_READY_COMPLETION, patience()),
				 -ETIMEDOUT);
		pthread_mutex_lock(&lock);
		for (int i = 0; i < count; i++)
			check_completion(&cqes[i]);
		pthread_mutex_unlock(&lock);
	}
}

/* A thread's random numbers, and the endpoint and peer that its next call is for. */
struct worker {
	pthread_t thread;
	uint64_t random;
	unsigned int e, p;
	uint32_t endpoint;
	uint64_t peer;
};

static unsigned int below(struct worker *worker, unsigned int limit)
{
	return random_next(&worker->random) % limit;
}

static uint64_t peer_or_all(struct worker *worker)
{
	return below(worker, 2) ? worker->peer : 0;
}

static size_t random_length(struct worker *worker, uint8_t opcode)
{
	unsigned int kind = below(worker, 200);

	if (opcode == RDGRAM_OP_RECV)
		return kind < 100 ? 200 : kind < 195 ? 4000 : ECHO_MAX;
	return below(worker, kind < 170 ? 200 : kind < 199 ? 4000 : ECHO_MAX);
}

/* Another thread may have taken the peer or the endpoint away. */
static bool was_gone(struct worker *worker, int err)
{
	uint64_t peer;

	if (err != -ESTALE && err != -EBADF)
		return false;
	err = rdgram_peer_lookup(queue, worker->endpoint, &peer_addrs[worker->p], &peer);
	if (!err)
		STORE(handles[worker->e][worker->p], peer);
	else
		CHECK_EQ(err, -EBADF);
	return true;
}

static struct rdgram_sqe prepare(struct worker *worker, struct slot *slot)
{
	struct rdgram_sqe sqe = {
		.opcode = slot->opcode, .flags = RDGRAM_F_TAGGED, .endpoint = worker->endpoint,
		.cookie = slot->cookie, .buf = (uintptr_t)slot->buf, .len = slot->len,
	};

	if (slot->opcode == RDGRAM_OP_SEND) {
		pattern_fill(slot->buf, slot->len, slot->cookie);
		sqe.flags |= below(worker, 8) ? 0 : RDGRAM_F_BUFFERED;
		sqe.peer = worker->peer;
		slot->peer = worker->peer;
		sqe.tag = slot->cookie;
	} else {
		sqe.peer = below(worker, 8) ? RDGRAM_ANY_PEER : worker->peer;
		sqe.ignore = ~0ULL;
	}
	return sqe;
}

/* Of the slots taken for @sqes, @result says how many were accepted, or why none was. */
static void settle(struct worker *worker, const struct rdgram_sqe *sqes, int count, int result)
{
	int accepted = result < 0 ? 0 : result;

	STORE(progress->accepted, progress->accepted + accepted);
	while (count > accepted)
		slot_rest(&slots[sqes[--count].cookie % SLOTS]);
	if (result != -EAGAIN && !was_gone(worker, result))
		CHECK_OK(result);
}

/* A batch of random lengths, or one operation of @len bytes if that is not 0. */
static int post(struct worker *worker, uint8_t opcode, size_t len)
{
	int count, wanted = len ? 1 : 1 + below(worker, BATCH), result = -EAGAIN;
	struct rdgram_sqe sqes[BATCH];

	pthread_mutex_lock(&lock);
	for (count = 0; count < wanted; count++) {
		struct slot *slot = slot_take(opcode, len ?: random_length(worker, opcode));

		if (!slot)
			break;
		sqes[count] = prepare(worker, slot);
	}
	if (count)
		result = rdgram_submit(queue, sqes, count);
	settle(worker, sqes, count, result);
	pthread_mutex_unlock(&lock);
	return result;
}

static void do_send(struct worker *worker)
{
	if (post(worker, RDGRAM_OP_SEND, 0) == -EAGAIN)
		sleep_ms(1);
}

static void do_receive(struct worker *worker)
{
	post(worker, RDGRAM_OP_RECV, 0);
}

static void do_flush_async(struct worker *worker)
{
	struct rdgram_sqe sqe = {};
	struct slot *slot;

	pthread_mutex_lock(&lock);
	slot = slot_take(RDGRAM_OP_FLUSH, 0);
	if (slot) {
		sqe.cookie = slot->cookie;
		settle(worker, &sqe, 1, rdgram_flush_async(queue, worker->endpoint,
							   peer_or_all(worker), sqe.cookie) ?: 1);
	}
	pthread_mutex_unlock(&lock);
}

static void do_cancel(struct worker *worker)
{
	struct slot *slot = &slots[below(worker, SLOTS)];
	int err;

	pthread_mutex_lock(&lock);
	while (slot < &slots[SLOTS - 1] && !slot->pending)
		slot++;
	err = slot->opcode == RDGRAM_OP_RECV && !below(worker, 16) ?
	      rdgram_cancel_and_drop(queue, slot->cookie) : rdgram_cancel(queue, slot->cookie);
	if (err) {
		CHECK_EQ(err, -ENOENT);
	} else {
		CHECK(slot->pending && !slot->cancelled && slot->opcode == RDGRAM_OP_RECV);
		slot->cancelled = true;
	}
	pthread_mutex_unlock(&lock);
}

/* One of the latest. Short ones have mostly arrived already, so some are long. */
static void do_cancel_send(struct worker *worker)
{
	bool ask = below(worker, 2), lengthy = !below(worker, 4);
	struct slot *slot;
	int err;

	post(worker, RDGRAM_OP_SEND, lengthy ? ECHO_MAX : 0);
	pthread_mutex_lock(&lock);
	slot = resting[(rest_head - 1 - below(worker, lengthy ? 1 : BATCH / 2)) % SLOTS];
	if (slot->pending && slot->opcode == RDGRAM_OP_SEND) {
		err = rdgram_cancel_send(queue, slot->peer, slot->cookie, ask ? RDGRAM_F_WAIT : 0);
		CHECK(!err || err == -ENOENT || err == -ESTALE ||
		      (err == -EALREADY && slot->asked));
		CHECK(err || !slot->cancelled);
		slot->cancelled |= !err && !ask;
		slot->asked |= !err && ask;
	}
	pthread_mutex_unlock(&lock);
}

static void do_flush(struct worker *worker)
{
	int err = rdgram_flush(queue, worker->endpoint, peer_or_all(worker),
			       now() + below(worker, 2 * MSEC), NULL);

	if (err != -ETIMEDOUT && err != -ECANCELED && !is_ending(err) && !was_gone(worker, err))
		CHECK_OK(err);
}

static void discard(struct worker *worker, uint32_t endpoint, uint64_t peer)
{
	uint64_t position;
	int err = rdgram_discard(queue, endpoint, peer, &position);

	if (was_gone(worker, err))
		return;
	CHECK_OK(err);
	pthread_mutex_lock(&lock);
	discards[tally.discards % DISCARDS].peer = peer;
	discards[tally.discards++ % DISCARDS].position = position;
	pthread_mutex_unlock(&lock);
}

static void do_discard(struct worker *worker)
{
	discard(worker, worker->endpoint, below(worker, 8) ? worker->peer : 0);
}

static void do_events(struct worker *worker)
{
	struct rdgram_event event = { .size = sizeof(event) };

	while (!rdgram_get_event(queue, &event)) {
		if (event.type == RDGRAM_EVENT_PEER_STALLED ||
		    event.type == RDGRAM_EVENT_ENDPOINT_DRAINED)
			continue;
		if (!is_ending(event.status))
			FAIL("a peer ended with %d", event.status);
		if (event.messages)
			discard(worker, 0, event.peer);
	}
}

static uint32_t open_endpoint(void)
{
	struct node node = { .queue = queue };

	node_open_beside(&node, &node, OPTS(.endpoint.budget = 256 * KIB,
					    .endpoint.peer_timeout_ms = 2 * TIMEOUT_MS));
	return node.endpoint;
}

static void do_close(struct worker *worker)
{
	uint32_t fresh = open_endpoint();
	uint32_t old = __atomic_exchange_n(&endpoints[worker->e], fresh, __ATOMIC_RELAXED);
	int err;

	if (below(worker, 2)) {
		CHECK_OK(rdgram_endpoint_drain(queue, old));
		sleep_ms(below(worker, 3));
	}
	err = rdgram_endpoint_close(queue, old, 0);
	if (err != -ETIMEDOUT && err != -ECANCELED && !is_ending(err))
		CHECK_OK(err);
}

static const struct {
	unsigned int per_mille;
	void (*run)(struct worker *worker);
} actions[] = {
	{ 170, do_send }, { 100, do_cancel_send }, { 290, do_receive }, { 200, do_cancel },
	{ 120, do_events }, { 50, do_flush_async }, { 35, do_flush }, { 30, do_discard },
	{ 5, do_close },
};

static void *work(void *arg)
{
	struct worker *worker = arg;

	while (LOAD(progress->accepted) < goal) {
		unsigned int draw = below(worker, 1000), i = 0;

		worker->e = below(worker, ENDPOINTS);
		worker->p = below(worker, PEERS);
		worker->endpoint = LOAD(endpoints[worker->e]);
		worker->peer = LOAD(handles[worker->e][worker->p]);
		while (draw >= actions[i].per_mille)
			draw -= actions[i++].per_mille;
		actions[i].run(worker);
	}
	return NULL;
}

static const struct node *echoing;

static void drain_on_signal(int number)
{
	/* NOLINTNEXTLINE(bugprone-signal-handler): it is one ioctl, and takes no lock. */
	rdgram_endpoint_drain(echoing->queue, echoing->endpoint);
}

static pid_t peer_start(int index)
{
	struct node_opts opts = { .port = PEER_PORT + index, .endpoint.budget = 256 * KIB };
	struct remote remote;
	struct node node;

	echoing = &node;
	signal(SIGUSR1, drain_on_signal);
	if (remote_fork(&remote, &node, &opts)) {
		echo(&node, note_received);
		_exit(1);
	}
	return remote.pid;
}

/* child_kill() fails if a peer has already aborted over a spoilt message. */
static __noreturn void kill_peers(uint64_t random)
{
	uint64_t start = now();
	pid_t pids[PEERS];

	for (int i = 0; i < PEERS; i++)
		pids[i] = peer_start(i);
	raise(SIGSTOP);
	for (int kills = 1; kills < KILLS; kills++) {
		int victim = random_next(&random) % PEERS;

		while (LOAD(progress->accepted) < goal * kills / KILLS)
			sleep_ms(5);
		if (kills % 2) {
			unsigned long until = LOAD(progress->accepted) + goal / KILLS / 4;

			CHECK_SYS(kill(pids[victim], SIGUSR1));
			while (LOAD(progress->accepted) < until)
				sleep_ms(5);
		}
		child_kill(pids[victim]);
		pids[victim] = peer_start(victim);
		if (kills % 10 == 0)
			note("%lu operations after %llu ms", LOAD(progress->accepted),
			     (now() - start) / MSEC);
	}
	while (!LOAD(progress->done))
		sleep_ms(5);
	for (int i = 0; i < PEERS; i++)
		child_kill(pids[i]);
	_exit(0);
}

static void set_up(void)
{
	struct rdgram_queue_opts opts = {
		.size = sizeof(opts), .cq_entries = 64, .send_limit = 256, .recv_limit = 256,
	};

	pthread_mutex_init(&lock, NULL);
	CHECK_OK(rdgram_queue_open(&queue, &opts));
	for (int p = 0; p < PEERS; p++)
		peer_addrs[p] = address_of(NULL, PEER_PORT + p);
	for (int e = 0; e < ENDPOINTS; e++) {
		endpoints[e] = open_endpoint();
		for (int p = 0; p < PEERS; p++)
			CHECK_OK(rdgram_peer_lookup(queue, endpoints[e], &peer_addrs[p],
						    &handles[e][p]));
	}
	for (int i = 0; i < SLOTS; i++) {
		slots[i].buf = buffer_alloc(ECHO_MAX);
		slot_rest(&slots[i]);
	}
}

FIXTURE(stress) {
};

FIXTURE_SETUP(stress)
{
}

FIXTURE_TEARDOWN(stress)
{
}

TEST_F_TIMEOUT(stress, every_operation_completes_once_and_lets_go_of_its_buffer, 60)
{
	uint64_t seed = random_seed();
	struct worker workers[WORKERS];
	pthread_t reaper;
	pid_t killer;

	goal = repeats(OPERATIONS);
	progress = shared_alloc(sizeof(*progress));
	killer = child_fork();
	if (!killer)
		kill_peers(seed);
	CHECK_SYS(waitpid(killer, NULL, WUNTRACED));
	CHECK_SYS(kill(killer, SIGCONT));

	set_up();
	CHECK_EQ(pthread_create(&reaper, NULL, reap, NULL), 0);
	for (int i = 0; i < WORKERS; i++) {
		workers[i].random = random_next(&seed);
		CHECK_EQ(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
	}
	for (int i = 0; i < WORKERS; i++)
		CHECK_EQ(pthread_join(workers[i].thread, NULL), 0);
	CHECK_OK(rdgram_queue_shutdown(queue));
	__atomic_store_n(&progress->done, true, __ATOMIC_RELEASE);
	CHECK_EQ(pthread_join(reaper, NULL), 0);
	child_join(killer);

	note("%lu operations: %lu sent, %lu received, %lu cancelled, %lu lost; %lu discards",
	     tally.completed, tally.sent, tally.received, tally.cancelled, tally.lost,
	     tally.discards);
	note("%lu sends were withdrawn for certain, and %lu met a drain", tally.withdrawn,
	     tally.refused);
	CHECK_EQ(tally.completed, progress->accepted);
	for (int i = 0; i < SLOTS; i++)
		CHECK(!slots[i].pending && all_bytes_are(slots[i].buf, slots[i].len, POISON));
	/* A run in which nearly everything failed would show little. */
	CHECK_GT(tally.sent, goal / 10);
	CHECK_GT(tally.received, goal / 10);
	CHECK(tally.cancelled && tally.lost && tally.discards && tally.withdrawn && tally.refused);
}

TEST_MAIN
