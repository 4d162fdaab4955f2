/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Directed tests. All the checks of a random run apply to them too. */
#ifndef SIM_SCENARIO_H
#define SIM_SCENARIO_H

#include <kselftest_harness.h>

#include "sim.h"

/* The work is fixed, but the machine may be busy. */
#undef TEST_TIMEOUT_DEFAULT
#define TEST_TIMEOUT_DEFAULT	240

#define MIB			(1U << 20)

/* Present only in the coverage build. The harness ends a test without running exit handlers. */
int __llvm_profile_write_file(void);
#pragma weak __llvm_profile_write_file

static inline void scenario_report(void)
{
	report_totals();
	if (__llvm_profile_write_file)
		__llvm_profile_write_file();
}

static inline void scenario_run(void (*body)(void), u64 seeds, u32 nr_hosts)
{
	const char *traced = getenv("RDGRAM_TEST_TRACE");

	for (u64 seed = 0; seed < seeds; seed++) {
		tracing = traced && strtoull(traced, NULL, 10) == seed;
		report_failures("# failed; trace it with RDGRAM_TEST_TRACE=%llu\n", seed);
		sim_begin(seed, nr_hosts);
		body();
		sim_heal();
		if (!sim.forged)
			sim_settle();
		sim_end();
	}
	scenario_report();
}

#define SCENARIO(name, seeds, nr_hosts)				\
static void scenario_##name(void);				\
TEST(name)							\
{								\
	scenario_run(scenario_##name, seeds, nr_hosts);		\
}								\
static void scenario_##name(void)

static inline struct endpoint *open_at(u32 host, const struct rdgram_config *config)
{
	return endpoint_open(&sim.hosts[host], 0, config);
}

static inline struct contact *dial(struct endpoint *from, u32 host)
{
	struct rdgram_addr addr = address_of(host, 0, false);
	struct contact *contact = call_lookup(from, &addr);

	expect(contact, "the look-up fails");
	return contact;
}

static inline struct message *send_to(struct contact *contact, u64 len)
{
	struct message *message = call_send(contact, &(struct call){ .len = len });

	expect(message, "the send is refused");
	return message;
}

static inline void receive(struct endpoint *endpoint, u32 count)
{
	while (count--)
		call_recv(endpoint, NULL, RDGRAM_OP_RECV, &(struct call){ .len = U64_MAX / 2 });
}

/* One message goes from @contact to @to, which receives it. */
static inline void transfer(struct contact *contact, struct endpoint *to, u64 len)
{
	struct message *message = send_to(contact, len);

	receive(to, 1);
	sim_wait(message->over && (message->received || message->status), 8 * SEC);
	expect(!message->status, "the send fails with %d", message->status);
}

static inline struct region *expose(struct endpoint *endpoint, u64 len)
{
	struct call call = { .flags = RDGRAM_REGION_READ | RDGRAM_REGION_WRITE, .len = len };
	struct region *region = call_register(endpoint, &call);

	expect(region, "the registration fails");
	return region;
}

/* A write or a read, from the start of @region. */
static inline struct message *operate(struct contact *contact, u8 opcode,
				      const struct region *region, u64 len, u16 flags)
{
	struct call call = { .opcode = opcode, .flags = flags, .tag = region->key, .len = len };
	struct message *message = call_send(contact, &call);

	expect(message, "the operation is refused");
	return message;
}

/* @queue is in bytes. */
static inline void shape(struct server *link, u32 mbit_per_s, u32 queue)
{
	link->ns_per_kb = 8000000 / mbit_per_s;
	link->queue = queue;
}

/* How long @bytes take on @link. */
static inline u64 time_on(const struct server *link, u64 bytes)
{
	return bytes * link->ns_per_kb / 1000;
}

static inline u64 counted(const struct endpoint *endpoint, enum rdgram_counter counter)
{
	return endpoint->ep->counters[counter];
}

static inline struct rdgram_event await_event(struct host *host, u64 limit)
{
	struct rdgram_event event;

	sim_wait(rdgram_event_pending(&host->core.events), limit);
	call_event(host, &event);
	return event;
}

static inline void expect_no_event(struct host *host)
{
	struct rdgram_event event;

	expect(!call_event(host, &event), "event %u with %d", event.type, event.status);
}

#endif
