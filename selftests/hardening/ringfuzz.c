// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Seeded nonsense in the rings and the ioctls (P12). The kernel must neither
 * complain nor hang, and another queue must go on working. It all happens in a
 * namespace with only a loopback interface, so that no address leads anywhere.
 */
#include <pthread.h>
#include <sched.h>

#include "support/harness.h"
#include "support/raw.h"
#include "support/stream.h"

#define ARENA		(256 * KIB)
/* A pool that claims to be long goes on past a fault, by a message at a time. */
#define BEYOND_ARENA	(16UL << 30)
#define IOVECS		64
#define ATOMICS		64
#define REGIONS		3
#define ROUND		2000

struct fuzzer {
	struct raw_queue queue;
	uint64_t state;
	/* Every pointer leads here, to read-only iovecs, or nowhere. */
	char *arena;
	struct iovec *iovecs;
	struct rdgram_atomic *atomics;
	uint32_t endpoint;
	uint64_t peer, token;
	bool stop;
};

#define PICK(fuzzer, ...) ({							\
	const uint64_t choices_[] = { __VA_ARGS__ };				\
										\
	choices_[below(fuzzer, ARRAY_SIZE(choices_))];				\
})

static uint64_t below(struct fuzzer *f, uint64_t bound)
{
	return random_next(&f->state) % bound;
}

static uint64_t odd_number(struct fuzzer *f)
{
	uint64_t power = 1ULL << below(f, 64);

	return PICK(f, 0, 1, below(f, 20), power, power - 1, -power, random_next(&f->state));
}

static uint64_t mostly(struct fuzzer *f, uint64_t sensible)
{
	return below(f, 24) ? sensible : odd_number(f);
}

static uint64_t pointer(struct fuzzer *f)
{
	if (below(f, 8))
		return (uintptr_t)f->arena + below(f, ARENA);
	return PICK(f, 0, 1, ~0ULL, 1ULL << 63, 0xffffffff81000000, (uintptr_t)f->iovecs);
}

static uint64_t length(struct fuzzer *f)
{
	return mostly(f, below(f, PICK(f, 1, 130, 130, 3000, 3000, ARENA / 2)));
}

static struct rdgram_atomic random_atomic(struct fuzzer *f)
{
	const int op = RDGRAM_ATOMIC_LOAD + below(f, RDGRAM_ATOMIC_UMAX);

	return (struct rdgram_atomic){
		.size = mostly(f, sizeof(struct rdgram_atomic)),
		.op = mostly(f, op),
		.width = mostly(f, 1 << below(f, 4)),
		.count = mostly(f, PICK(f, 1, 1, 3, 256)),
		.operands = op == RDGRAM_ATOMIC_LOAD ? 0 : pointer(f),
		.comparands = op == RDGRAM_ATOMIC_CSWAP ? pointer(f) : 0,
		.results = below(f, 2) ? pointer(f) : 0,
	};
}

static void fuzzer_init(struct fuzzer *f)
{
	*f = (struct fuzzer){ .state = random_seed() };
	f->arena = mmap(NULL, ARENA + BEYOND_ARENA, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK_SYS(mprotect(f->arena, ARENA, PROT_READ | PROT_WRITE));
	pattern_fill(f->arena, ARENA, 1);
	f->iovecs = buffer_alloc(2 * ARENA);
	for (int i = 0; i < IOVECS; i++)
		f->iovecs[i] = (struct iovec){ (void *)(uintptr_t)pointer(f), length(f) };
	f->atomics = (void *)(f->iovecs + 2 * IOVECS);
	for (int i = 0; i < ATOMICS; i++)
		f->atomics[i] = random_atomic(f);
	CHECK_SYS(mprotect(f->iovecs, 2 * ARENA, PROT_READ));

	CHECK_SYS(unshare(CLONE_NEWNET));
	shell("ip link set lo up");
}

/* Its second half is not accessible. */
static struct rdgram_region random_region(struct fuzzer *f, uint64_t key)
{
	return *SIZED(rdgram_region, .endpoint = f->endpoint, .key = key,
		      .flags = RDGRAM_REGION_KEY | (key ? below(f, 16) : 15),
		      .addr = (uintptr_t)f->arena + key, .len = 2 * ARENA - key);
}

static void fuzzer_open(struct fuzzer *f)
{
	CHECK_OK(raw_open(&f->queue, SIZED(rdgram_setup, .sq_entries = 16,
					   .cq_entries = PICK(f, 1, 8, 256),
					   .arena_size = PICK(f, 0, 1, 65536),
					   .send_limit = PICK(f, 4, 256),
					   .recv_limit = PICK(f, 16, 256))));
	f->peer = raw_self_peer(&f->queue, &f->endpoint);
	for (int key = 0; key < REGIONS; key++) {
		struct rdgram_region region = random_region(f, key);

		CHECK_OK(raw_ioctl(f->queue.fd, RDGRAM_IOC_REGION_REGISTER, &region));
	}
}

static void random_buffer(struct fuzzer *f, struct rdgram_sqe *sqe, bool vector)
{
	sqe->buf = vector ? (uintptr_t)&f->iovecs[below(f, IOVECS)] : pointer(f);
	sqe->len = vector ? mostly(f, below(f, 4)) : length(f);
}

/* A fence behind a send that nobody receives would hold up the rest of the round. */
static uint16_t rare_fence(struct fuzzer *f)
{
	return below(f, 32) ? 0 : RDGRAM_F_FENCE;
}

static struct rdgram_sqe random_access(struct fuzzer *f, uint64_t cookie, uint16_t flags)
{
	struct rdgram_sqe sqe = { .opcode = RDGRAM_OP_WRITE + below(f, 3), .cookie = cookie };

	flags &= RDGRAM_F_QUIET | (sqe.opcode == RDGRAM_OP_READ ? 0 : RDGRAM_F_BUFFERED) |
		 (sqe.opcode == RDGRAM_OP_WRITE ? RDGRAM_F_DATA : RDGRAM_F_INLINE) |
		 (sqe.opcode == RDGRAM_OP_ATOMIC ? 0 : RDGRAM_F_IOVEC);
	if (sqe.opcode != RDGRAM_OP_ATOMIC)
		random_buffer(f, &sqe, flags & RDGRAM_F_IOVEC);
	else
		sqe.buf = below(f, 16) ? (uintptr_t)&f->atomics[below(f, ATOMICS)] : ~0ULL;
	sqe.tag = mostly(f, below(f, 2) ? 0 : below(f, REGIONS + 1));
	sqe.ignore = mostly(f, below(f, ARENA + ARENA / 8) & ~7UL);
	sqe.data = mostly(f, 0);
	sqe.peer = mostly(f, f->peer);
	sqe.flags = mostly(f, flags | rare_fence(f));
	return sqe;
}

/* Mostly an entry that is accepted, so that the odd fields meet real state. */
static struct rdgram_sqe random_entry(struct fuzzer *f, uint64_t cookie)
{
	struct rdgram_sqe sqe = { .cookie = cookie };
	uint16_t flags = random_next(&f->state) & below(f, 1024);

	if (!below(f, 4))
		return random_access(f, cookie, flags);
	sqe.opcode = PICK(f, RDGRAM_OP_SEND, RDGRAM_OP_SEND, RDGRAM_OP_SEND, RDGRAM_OP_RECV,
			  RDGRAM_OP_RECV, RDGRAM_OP_RECV, RDGRAM_OP_PEEK, RDGRAM_OP_CANCEL,
			  RDGRAM_OP_CANCEL_SEND);
	if (sqe.opcode == RDGRAM_OP_CANCEL)
		return *SQE(.opcode = sqe.opcode, .flags = flags & RDGRAM_F_DROP,
			    .cookie = cookie - below(f, 50));
	if (sqe.opcode == RDGRAM_OP_CANCEL_SEND)
		return *SQE(.opcode = sqe.opcode, .flags = flags & RDGRAM_F_WAIT, .peer = f->peer,
			    .cookie = cookie - below(f, 10));
	if (sqe.opcode == RDGRAM_OP_SEND)
		flags &= ~(RDGRAM_F_WAIT | RDGRAM_F_CLAIM | RDGRAM_F_DROP | RDGRAM_F_INLINE |
			   RDGRAM_F_POOL);
	else if (sqe.opcode == RDGRAM_OP_RECV)
		flags &= ~(RDGRAM_F_WAIT | RDGRAM_F_DATA | RDGRAM_F_BUFFERED);
	else
		flags &= RDGRAM_F_TAGGED | RDGRAM_F_WAIT | RDGRAM_F_CLAIM;

	if (sqe.opcode == RDGRAM_OP_SEND)
		flags |= rare_fence(f) | PICK(f, 0, 0, RDGRAM_F_PLACED);
	if (sqe.opcode != RDGRAM_OP_PEEK && !(flags & RDGRAM_F_DROP))
		random_buffer(f, &sqe, flags & RDGRAM_F_IOVEC);
	if (flags & RDGRAM_F_TAGGED) {
		sqe.tag = below(f, 4);
		sqe.ignore = sqe.opcode == RDGRAM_OP_SEND ? 0 : PICK(f, 0, 1, ~0ULL);
	}
	sqe.data = mostly(f, sqe.opcode == RDGRAM_OP_RECV && flags & RDGRAM_F_CLAIM ? f->token : 0);
	sqe.peer = mostly(f, sqe.opcode == RDGRAM_OP_SEND || below(f, 2) ? f->peer : 0);
	sqe.endpoint = mostly(f, f->endpoint);
	sqe.flags = mostly(f, flags);
	sqe.opcode = mostly(f, sqe.opcode);
	return sqe;
}

static void bystander_works(void)
{
	struct node tx, rx;

	node_open(&tx, NULL);
	node_open(&rx, NULL);
	stream_between(&tx, node_lookup(&tx, &rx.name), &rx, &(struct stream){ 20, 0, 100 * KIB });
	node_close(&tx);
	node_close(&rx);
}

enum fate { NOT_PENDING, PENDING, PENDING_QUIET };

static unsigned long reap_all(struct fuzzer *f, enum fate *fates)
{
	unsigned long successes = 0;
	struct rdgram_cqe cqe;

	CHECK_OK(raw_ioctl(f->queue.fd, RDGRAM_IOC_ENTER, NULL));
	while (raw_reap(&f->queue, &cqe)) {
		if (cqe.opcode == RDGRAM_OP_WRITTEN)
			continue;
		CHECK_LT(cqe.cookie, ROUND);
		CHECK(fates[cqe.cookie] == PENDING || (fates[cqe.cookie] && cqe.status));
		if (!(cqe.flags & RDGRAM_F_MORE))
			fates[cqe.cookie] = NOT_PENDING;
		f->token = cqe.token ?: f->token;
		successes += !cqe.status;
	}
	return successes;
}

TEST(each_accepted_random_entry_completes_once)
{
	unsigned long accepted = 0, successes = 0, rounds = repeats(20);
	struct fuzzer f;

	fuzzer_init(&f);
	for (unsigned long round = 0; round < rounds; round++) {
		enum fate fates[ROUND] = {};

		fuzzer_open(&f);
		for (int i = 0; i < ROUND; i++) {
			struct rdgram_sqe sqe = random_entry(&f, i);

			raw_push(&f.queue, &sqe);
			if (raw_submit(&f.queue)) {
				store_release(f.queue.sq_tail, *f.queue.sq_head);
			} else if (sqe.opcode != RDGRAM_OP_CANCEL &&
				   sqe.opcode != RDGRAM_OP_CANCEL_SEND) {
				fates[i] = sqe.flags & RDGRAM_F_QUIET ? PENDING_QUIET : PENDING;
				accepted++;
			}
			if (!below(&f, 8))
				successes += reap_all(&f, fates);
		}
		CHECK_OK(raw_ioctl(f.queue.fd, RDGRAM_IOC_SHUTDOWN, NULL));
		reap_all(&f, fates);
		for (int i = 0; i < ROUND; i++)
			CHECK_NE(fates[i], PENDING);
		raw_close(&f.queue);
	}
	note("%lu entries: %lu accepted, %lu succeeded", rounds * ROUND, accepted, successes);
	CHECK_GT(successes, rounds * ROUND / 100);
	bystander_works();
}

static void scribble_once(struct fuzzer *f)
{
	const struct raw_queue *queue = &f->queue;
	uint32_t *words[] = {
		queue->sq_head, queue->sq_tail, queue->cq_head, queue->cq_tail, queue->flags,
	};
	uint32_t *word = words[below(f, ARRAY_SIZE(words))];

	queue->sqes[below(f, queue->setup.sq_entries)] = random_entry(f, below(f, 50));
	if (!below(f, 64))
		store_release(word, PICK(f, *word + 1, *word - 1, *word + 17, odd_number(f)));
}

static void *scribble(void *arg)
{
	struct fuzzer *shared = arg, own = *shared;

	own.state = ~own.state;
	while (!load_acquire(&shared->stop))
		scribble_once(&own);
	return NULL;
}

TEST(entries_and_indices_may_change_under_the_kernel)
{
	struct fuzzer f;

	fuzzer_init(&f);
	for (unsigned long round = repeats(10); round; round--) {
		const struct raw_queue *queue = &f.queue;
		pthread_t thread;

		fuzzer_open(&f);
		f.stop = false;
		CHECK_EQ(pthread_create(&thread, NULL, scribble, &f), 0);
		for (int i = 0; i < ROUND; i++) {
			int err;

			scribble_once(&f);
			store_release(queue->sq_tail, load_acquire(queue->sq_head) + below(&f, 17));
			if (below(&f, 2))
				store_release(queue->cq_head, load_acquire(queue->cq_tail));
			err = raw_ioctl(queue->fd, RDGRAM_IOC_ENTER,
					SIZED(rdgram_enter, .flags = RDGRAM_ENTER_SUBMIT,
					      .wait = below(&f, 8)));
			if (err && err != -EINVAL && err != -ETIMEDOUT)
				FAIL("enter gave %d", err);
		}
		bystander_works();
		store_release(&f.stop, true);
		CHECK_EQ(pthread_join(thread, NULL), 0);
		raw_close(&f.queue);
	}
}

/* One of a few on the loopback interface, so that it can be dropped again. */
static struct rdgram_addr further_address(struct fuzzer *f, const struct rdgram_addr *name)
{
	struct rdgram_addr addr = *name;

	addr.ip[3] += below(f, 12);
	return addr;
}

/* Call one ioctl with a valid argument of which a word or two are spoilt. */
static int random_ioctl(struct fuzzer *f, const struct rdgram_addr *name)
{
	const uint32_t endpoint = f->endpoint + below(f, 3);
	const uint64_t peer = below(f, 2) ? f->peer + below(f, 3) : 0;
	const struct rdgram_endpoint_opts opts = {
		mostly(f, sizeof(opts)), mostly(f, 0), mostly(f, 0), mostly(f, 0), mostly(f, 0),
		mostly(f, 0), mostly(f, 0), mostly(f, 0), mostly(f, 0), pointer(f), odd_number(f),
		mostly(f, 0), mostly(f, 0), mostly(f, below(f, 3)), mostly(f, 0),
	};
	const struct rdgram_addr further = further_address(f, name);
	const struct rdgram_region region = random_region(f, below(f, REGIONS + 1));
	const struct {
		unsigned long request;
		const void *arg;
	} calls[] = {
		{ RDGRAM_IOC_SETUP, SIZED(rdgram_setup) },
		{ RDGRAM_IOC_ENTER, SIZED(rdgram_enter, .wait = below(f, 8)) },
		{ RDGRAM_IOC_ENDPOINT_OPEN, SIZED(rdgram_endpoint_open, .opts = (uintptr_t)&opts,
						  .addr = address_of(NULL, 0)) },
		{ RDGRAM_IOC_ENDPOINT_QUERY, SIZED(rdgram_endpoint_info, .endpoint = endpoint) },
		{ RDGRAM_IOC_PEER_LOOKUP, SIZED(rdgram_peer_lookup, endpoint, *name) },
		{ RDGRAM_IOC_PEER_CONTEXT, SIZED(rdgram_peer_context, .peer = peer) },
		{ RDGRAM_IOC_PEER_QUERY, SIZED(rdgram_peer_info, .peer = peer) },
		{ RDGRAM_IOC_FLUSH, SIZED(rdgram_flush, below(f, 2), endpoint, .peer = peer) },
		{ RDGRAM_IOC_DISCARD, SIZED(rdgram_discard, below(f, 4) ? 0 : endpoint, peer) },
		{ RDGRAM_IOC_GET_EVENT, SIZED(rdgram_event) },
		{ RDGRAM_IOC_REGION_REGISTER, &region },
		{ RDGRAM_IOC_REGION_DEREGISTER, &region },
		{ RDGRAM_IOC_ADDRESS_ADD, SIZED(rdgram_endpoint_address, endpoint, further) },
		{ RDGRAM_IOC_ADDRESS_DROP, SIZED(rdgram_endpoint_address, endpoint, further) },
		{ RDGRAM_IOC_PEER_ADDRESS, SIZED(rdgram_peer_address, 0, peer, further) },
		{ RDGRAM_IOC_PATH_QUERY, SIZED(rdgram_path_info, below(f, 4), peer) },
	};
	const int which = below(f, ARRAY_SIZE(calls));
	const uint32_t size = *(const uint32_t *)calls[which].arg;
	unsigned long request = calls[which].request;
	/* It ends where the memory does, so that an overrun is an error. */
	static __thread uint32_t *end;
	int fd = f->queue.fd, err;
	uint32_t *arg;

	if (!end) {
		end = (uint32_t *)((char *)buffer_alloc(2 * ARENA) + ARENA);
		CHECK_SYS(mprotect(end, ARENA, PROT_NONE));
	}
	arg = memcpy(end - size / sizeof(*arg), calls[which].arg, size);
	for (int n = below(f, 3); n; n--)
		arg[below(f, size / sizeof(*arg))] = odd_number(f);
	/* A far deadline would be obeyed. */
	if (request == RDGRAM_IOC_ENTER)
		((struct rdgram_enter *)arg)->deadline %= SEC;
	if (request == RDGRAM_IOC_FLUSH)
		((struct rdgram_flush *)arg)->deadline %= SEC;
	/* So would a region over this program's own memory. */
	if (request == RDGRAM_IOC_REGION_REGISTER &&
	    (((struct rdgram_region *)arg)->addr != region.addr ||
	     ((struct rdgram_region *)arg)->len > region.len))
		((struct rdgram_region *)arg)->flags &= ~RDGRAM_REGION_WRITE;

	if (request == RDGRAM_IOC_SETUP && !below(f, 4))
		fd = CHECK_OK(raw_device());
	if (!below(f, 16))
		err = raw_ioctl(fd, _IO(RDGRAM_IOC_MAGIC, below(f, 24)),
				(void *)(uintptr_t)PICK(f, 1, endpoint + 1, ~0ULL, (uintptr_t)end,
							(uintptr_t)f->iovecs + ARENA));
	else
		err = raw_ioctl(fd, request, arg);
	if (fd != f->queue.fd)
		close(fd);
	return err;
}

TEST(bad_ioctl_arguments_get_errors)
{
	unsigned long good = 0, rounds = repeats(20);
	struct fuzzer f;

	fuzzer_init(&f);
	for (unsigned long round = 0; round < rounds; round++) {
		struct rdgram_endpoint_info info = { .size = sizeof(info) };

		fuzzer_open(&f);
		info.endpoint = f.endpoint;
		CHECK_OK(raw_ioctl(f.queue.fd, RDGRAM_IOC_ENDPOINT_QUERY, &info));
		for (int i = 0; i < ROUND; i++) {
			struct rdgram_sqe sqe = random_entry(&f, i);
			int err = random_ioctl(&f, &info.addr);

			/* The kernel's own codes, from 512 up, must not escape. */
			CHECK(err <= 0 && err > -512);
			good += !err;
			raw_push(&f.queue, &sqe);
			if (raw_submit(&f.queue) == -ESTALE && !below(&f, 8)) {
				struct rdgram_peer_lookup again = {
					.size = sizeof(again), .endpoint = f.endpoint,
					.addr = info.addr,
				};

				if (!raw_ioctl(f.queue.fd, RDGRAM_IOC_PEER_LOOKUP, &again))
					f.peer = again.peer;
			}
			store_release(f.queue.sq_tail, *f.queue.sq_head);
			store_release(f.queue.cq_head, load_acquire(f.queue.cq_tail));
		}
		raw_close(&f.queue);
	}
	note("%lu calls, of which %lu succeeded", rounds * ROUND, good);
	CHECK_GT(good, rounds * ROUND / 20);
	bystander_works();
}

TEST_MAIN
