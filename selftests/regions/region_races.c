// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Memory is taken away under traffic (P16, P7, P9). Whoever takes it poisons it as soon as the
 * call returns, and the poison must stay.
 */
#include <sys/mman.h>

#include "support/harness.h"
#include "common.h"

#define LEN	(256 * KIB)
#define DEPTH	8
#define KEY	1

/* A thread that keeps DEPTH operations of every kind pending on KEY. */
struct traffic {
	struct node node;
	struct aim aim;
	struct rdgram_addr target;
	char *zeroes, *bufs;
	uint64_t random;
	/* Completions so far: all, and those that succeeded. */
	unsigned long done, good;
	/* Besides ENOKEY, which a region that is yet to come gives too. */
	int allowed[4];
	bool stop;
	pthread_t thread;
};

#define READ_SHARED(word)	__atomic_load_n(&(word), __ATOMIC_ACQUIRE)

static void post_random(struct traffic *t, unsigned int slot)
{
	static const size_t bounds[] = { 128, 128, 4 * KIB, LEN };
	const size_t len = random_next(&t->random) % bounds[random_next(&t->random) % 4];
	const size_t offset = random_next(&t->random) % (LEN - len) & ~7UL;
	const int opcode = RDGRAM_OP_WRITE + random_next(&t->random) % 3;
	char *buf = opcode == RDGRAM_OP_WRITE ? t->zeroes : t->bufs + slot * LEN;

	CHECK_OK(try_access(&t->aim, opcode, offset, buf, len, slot));
}

static void check_status(const struct traffic *t, int status)
{
	for (size_t i = 0; i < ARRAY_SIZE(t->allowed); i++)
		if (status == -t->allowed[i])
			return;
	if (status && status != -ENOKEY)
		FAIL("an operation gave %d: %s", status, rdgram_strerror(status));
}

/* A new conversation for each batch, if the last has ended. */
static void *run_traffic(void *arg)
{
	struct traffic *t = arg;
	struct rdgram_event event;

	while (!READ_SHARED(t->stop)) {
		while (event_by(&t->node, &event, 0))
			;
		CHECK_OK(rdgram_peer_reconnect(t->node.queue, t->node.endpoint, &t->target,
					       &t->aim.peer));
		for (unsigned int slot = 0; slot < DEPTH; slot++)
			post_random(t, slot);
		for (unsigned int slot = 0; slot < DEPTH; slot++) {
			int status = next_completion(&t->node).status;

			check_status(t, status);
			__atomic_add_fetch(&t->good, !status, __ATOMIC_RELEASE);
			__atomic_add_fetch(&t->done, 1, __ATOMIC_RELEASE);
		}
	}
	return NULL;
}

static void traffic_open(struct traffic *t, const struct rdgram_addr *target, uint64_t seed)
{
	node_open(&t->node, OPTS(NO_STALLS));
	t->aim = (struct aim){ &t->node, node_lookup(&t->node, target), KEY };
	t->target = *target;
	t->zeroes = buffer_alloc(LEN);
	t->bufs = guarded_alloc(DEPTH * LEN);
	t->random = seed;
}

static void traffic_start(struct traffic *t, const struct rdgram_addr *target, uint64_t seed)
{
	traffic_open(t, target, seed);
	CHECK_EQ(pthread_create(&t->thread, NULL, run_traffic, t), 0);
}

static void traffic_stop(struct traffic *t)
{
	__atomic_store_n(&t->stop, true, __ATOMIC_RELEASE);
	CHECK_EQ(pthread_join(t->thread, NULL), 0);
	node_close(&t->node);
	CHECK(guards_intact(t->bufs, DEPTH * LEN));
}

static void await_more(const unsigned long *count, unsigned long more)
{
	const unsigned long goal = READ_SHARED(*count) + more;

	WAIT_UNTIL(READ_SHARED(*count) >= goal);
}

static void poison_and_check(char *mem, const struct traffic *t)
{
	memset(mem, POISON, LEN);
	/* By then every operation that was pending has ended. */
	await_more(&t->done, 2 * DEPTH);
	CHECK(all_bytes_are(mem, LEN, POISON));
	CHECK(guards_intact(mem, LEN));
}

TEST(deregistration)
{
	char *mems[2] = { guarded_alloc(LEN), guarded_alloc(LEN) };
	struct traffic t = {};
	struct node node;

	node_open(&node, NULL);
	region_add_as(&node, mems[0], LEN, KEY);
	traffic_start(&t, &node.name, random_seed());
	for (unsigned long round = 0; round < repeats(60); round++) {
		/* Now and then the operations meet pages that have yet to be brought in. */
		if (round % 4 == 3)
			CHECK_SYS(madvise(mems[round % 2], LEN, MADV_DONTNEED));
		await_more(&t.good, 1 + round % 5);
		region_remove(&node, KEY);
		region_add_as(&node, mems[!(round % 2)], LEN, KEY);
		poison_and_check(mems[round % 2], &t);
	}
	traffic_stop(&t);
}

static void map_anew(char *at, size_t len, int prot)
{
	CHECK(mmap(at, len, prot, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == at);
}

/* The pages stay in view through a second mapping, where nothing may reach them any more. */
TEST(unmapping)
{
	const int fd = CHECK_SYS(memfd_create("region", 0)), prot = PROT_READ | PROT_WRITE;
	char *mem = guarded_alloc(LEN), *view = guarded_alloc(LEN);
	struct traffic t = { .allowed = { EFAULT } };
	struct node node;

	CHECK_SYS(ftruncate(fd, LEN));
	CHECK(mmap(view, LEN, prot, MAP_SHARED | MAP_FIXED, fd, 0) == view);
	node_open(&node, NULL);
	region_add_as(&node, mem, LEN, KEY);
	traffic_start(&t, &node.name, random_seed());
	for (unsigned long round = 0; round < repeats(40); round++) {
		CHECK(mmap(mem, LEN, prot, MAP_SHARED | MAP_FIXED, fd, 0) == mem);
		await_more(&t.good, 1 + round % 5);
		map_anew(mem, LEN, round % 2 ? PROT_NONE : prot);
		poison_and_check(view, &t);
	}
	traffic_stop(&t);
	CHECK(guards_intact(mem, LEN));
}

TEST(the_target_discards_and_closes)
{
	struct traffic t = { .allowed = { EPIPE, ECONNRESET, ECONNREFUSED, EHOSTDOWN } };
	char *mem = guarded_alloc(LEN);
	struct node node;

	node_open(&node, NULL);
	region_add_as(&node, mem, LEN, KEY);
	traffic_start(&t, &node.name, random_seed());
	for (unsigned long round = 0; round < repeats(30); round++) {
		await_more(&t.good, 1 + round % 5);
		CHECK_OK(rdgram_discard(node.queue, node.endpoint, 0, NULL));
	}
	await_more(&t.good, 1);
	__atomic_store_n(&t.stop, true, __ATOMIC_RELEASE);
	CHECK_OK(rdgram_endpoint_close(node.queue, node.endpoint, 0));
	memset(mem, POISON, LEN);
	traffic_stop(&t);
	CHECK(all_bytes_are(mem, LEN, POISON) && guards_intact(mem, LEN));
}

TEST(the_initiator_discards_and_cancels)
{
	struct traffic t = {};
	struct couple c;

	couple_open(&c, LEN, NULL, NULL);
	region_add_as(&c.target, c.mem, LEN, KEY);
	traffic_open(&t, &c.target.name, random_seed());
	for (unsigned long round = 0; round < repeats(40); round++) {
		const unsigned int early = 1 + round % 3;

		t.aim.peer = node_lookup(&t.node, &c.target.name);
		for (unsigned int slot = 0; slot < DEPTH; slot++)
			post_random(&t, slot);
		for (unsigned int i = 0; i < early; i++)
			CHECK_EQ(next_completion(&t.node).status, 0);
		if (round % 2)
			CHECK_OK(rdgram_discard(t.node.queue, 0, t.aim.peer, NULL));
		for (unsigned int slot = 0; slot < DEPTH && !(round % 2); slot++) {
			int err = rdgram_cancel_send(t.node.queue, t.aim.peer, slot, 0);

			CHECK(!err || err == -ENOENT);
		}
		for (unsigned int i = early; i < DEPTH; i++) {
			int status = next_completion(&t.node).status;

			CHECK(!status || status == -ECANCELED);
		}
		memset(t.bufs, ~POISON, DEPTH * LEN);
		couple_check_alive(&c);
		CHECK(all_bytes_are(t.bufs, DEPTH * LEN, ~POISON & 0xff));
	}
	CHECK(guards_intact(t.bufs, DEPTH * LEN));
	couple_close(&c);
}

static char *guarded_shared(void)
{
	return (char *)memset(shared_alloc(LEN + 2 * GUARD), POISON, LEN + 2 * GUARD) + GUARD;
}

TEST(the_target_is_killed)
{
	const uint64_t seed = random_seed();
	char *mem = guarded_shared();

	for (unsigned long round = 0; round < repeats(20); round++) {
		struct traffic t = {
			.allowed = { EOWNERDEAD, ECONNRESET, ECONNREFUSED, EHOSTDOWN },
		};
		struct remote owner;
		struct node node;

		if (remote_fork(&owner, &node, NULL)) {
			region_add_as(&node, mem, LEN, KEY);
			/* Its own thread serves, or a worker does. */
			if (round % 2)
				rdgram_wait(node.queue, RDGRAM_READY_EVENT, RDGRAM_FOREVER);
			sleep_forever();
		}
		traffic_start(&t, &owner.name, seed + round);
		await_more(&t.good, 1 + round);
		child_kill(owner.pid);
		memset(mem, POISON, LEN);
		/* On rdma nothing says that the port is closed, and a handshake would time out. */
		node_open(&node, OPTS(.port = owner.name.port));
		traffic_stop(&t);
		node_close(&node);
		CHECK(all_bytes_are(mem, LEN, POISON) && guards_intact(mem, LEN));
	}
}

TEST(the_initiator_is_killed)
{
	struct traffic *t = shared_alloc(sizeof(*t));
	const uint64_t seed = random_seed();
	struct couple c;

	couple_open(&c, LEN, NULL, NULL);
	region_add_as(&c.target, c.mem, LEN, KEY);
	for (unsigned long round = 0; round < repeats(20); round++) {
		pid_t child = child_fork();

		if (!child) {
			traffic_open(t, &c.target.name, seed + round);
			run_traffic(t);
		}
		await_more(&t->good, 1 + round);
		child_kill(child);
	}
	WAIT_UNTIL(!node_info(&c.target).peers);
	expect_no_event(&c.target);
	couple_check_alive(&c);
	couple_close(&c);
}

TEST_MAIN
