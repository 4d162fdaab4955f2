/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the protocol's fuzzers share. Host 0 is under test. Host 1 runs the
 * protocol honestly, and the fuzzer adds packets in its name.
 */
#ifndef FUZZ_H
#define FUZZ_H

#include <stdlib.h>

#include "sim/sim.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Keys 0 to 2: a region for anything, one to be read, and a misaligned one to be written. */
static inline void fuzz_register(struct endpoint *endpoint, u64 len)
{
	const u16 flags = RDGRAM_REGION_KEY | RDGRAM_REGION_EVENTS;

	call_register(endpoint, &(struct call){
		.flags = flags | RDGRAM_REGION_READ | RDGRAM_REGION_WRITE, .len = len,
	});
	call_register(endpoint, &(struct call){
		.flags = flags | RDGRAM_REGION_READ, .tag = 1, .len = 4096, .bad = 4000,
	});
	call_register(endpoint, &(struct call){
		.flags = flags | RDGRAM_REGION_WRITE, .tag = 2, .len = 300, .offset = 1,
		.absent = 9,
	});
}

static inline void fuzz_post_fetches(struct contact *contact)
{
	call_send(contact, &(struct call){ .opcode = RDGRAM_OP_READ, .len = 8 });
	call_send(contact, &(struct call){ .opcode = RDGRAM_OP_READ, .len = 300 });
	call_send(contact, &(struct call){
		.opcode = RDGRAM_OP_ATOMIC, .flags = RDGRAM_F_INLINE, .atomic = RDGRAM_ATOMIC_ADD,
		.width = 4, .len = 4, .fetch = true,
	});
	call_send(contact, &(struct call){ .opcode = RDGRAM_OP_WRITE, .flags = RDGRAM_F_FENCE });
}

/* Starts a run with a conversation between the two, and returns host 0's end of it. */
static inline struct contact *fuzz_begin(const struct rdgram_config *config, bool shared)
{
	struct rdgram_addr other = address_of(1, 0, false);
	struct contact *contact;

	tracing = getenv("RDGRAM_TEST_TRACE");
	sim_begin(0, 2);
	sim.forged = true;
	sim.hosts[0].shares = shared;
	endpoint_open(&sim.hosts[1], 0, config);
	contact = call_lookup(endpoint_open(&sim.hosts[0], 0, config), &other);
	call_send(contact, &(struct call){ .len = 1 });
	sim_run(MSEC);
	return contact;
}

static inline void fuzz_inject(const void *data, u32 size, u32 stride)
{
	struct rdgram_addr from = address_of(1, 0, false), to = address_of(0, 0, false);

	network_inject(&from, &to, data, size, stride);
}

/* A lie can stall a conversation for good, so nothing is awaited; all must still be freed. */
static inline void fuzz_end(void)
{
	sim_heal();
	sim_run(5 * MSEC);
	sim_end();
}

#endif
