// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Every tunable: its default and its range, whether set for the host or by a process. */
#include <linux/log2.h>
#include <linux/mm.h>
#include <linux/moduleparam.h>
#include <linux/sizes.h>
#include <linux/time64.h>

#include "admin.h"

struct rdgram_param {
	u64 *value;
	u64 min, max;
};

struct rdgram_params rdgram_params = {
	.budget = SZ_64M,
	.window = SZ_4M,
	.max_peers = 16384,
	.max_envelopes = 16384,
	.peer_timeout_ms = 10000,
	.stall_ms = 5000,
	.max_regions = 65536,
	.flows = 1,
	.max_handshakes = 1024,
	.reply_rate = 10000,
	.user_queues = 1024,
	.user_endpoints = 16384,
	.user_held = SZ_256M,
	.user_worker_percent = 25,
};

static int rdgram_param_set(const char *text, const struct kernel_param *kp)
{
	const struct rdgram_param *param = kp->arg;
	u64 value;
	int err = kstrtou64(text, 0, &value);

	if (err)
		return err;
	if (value < param->min || value > param->max)
		return -EINVAL;
	WRITE_ONCE(*param->value, value);
	return 0;
}

static int rdgram_param_get(char *text, const struct kernel_param *kp)
{
	const struct rdgram_param *param = kp->arg;

	return scnprintf(text, PAGE_SIZE, "%llu\n", READ_ONCE(*param->value));
}

static const struct kernel_param_ops rdgram_param_ops = {
	.set = rdgram_param_set,
	.get = rdgram_param_get,
};

#define RDGRAM_PARAM(name, low, high, meaning)							\
	static struct rdgram_param rdgram_param_##name = { &rdgram_params.name, low, high };	\
	module_param_cb(name, &rdgram_param_ops, &rdgram_param_##name, 0644);			\
	MODULE_PARM_DESC(name, meaning " (" #low " to " #high ")")

RDGRAM_PARAM(budget, 4096, 1099511627776, "Bytes of unexpected messages for an endpoint");
RDGRAM_PARAM(window, 65536, 67108864, "Bytes in transit for an endpoint");
RDGRAM_PARAM(max_peers, 1, 1048576, "Peers of an endpoint");
RDGRAM_PARAM(max_envelopes, 16, 1048576, "Unreceived messages from one peer");
RDGRAM_PARAM(peer_timeout_ms, 100, 3600000, "Silence after which a peer has ended");
RDGRAM_PARAM(stall_ms, 10, 3600000, "Lack of progress after which a stall is reported");
RDGRAM_PARAM(max_regions, 1, 16777216, "Regions on an endpoint");
RDGRAM_PARAM(flows, 1, RDGRAM_FLOWS_MAX, "Flows that data is spread over between two addresses");
RDGRAM_PARAM(max_handshakes, 1, 1048576, "Unconfirmed handshakes on an endpoint");
RDGRAM_PARAM(reply_rate, 1, 10000000, "Replies a second from an endpoint to strangers");
RDGRAM_PARAM(user_queues, 1, 1048576, "Queues of one user");
RDGRAM_PARAM(user_endpoints, 1, 1048576, "Endpoints of one user");
RDGRAM_PARAM(user_held, 1048576, 1099511627776, "Bytes of a user's packets that no cgroup limits");
RDGRAM_PARAM(user_worker_percent, 1, 100, "Share of all processors for a user's workers");

static const char * const rdgram_congestion_names[] = { "delay", "newreno" };

static int rdgram_congestion_set(const char *text, const struct kernel_param *kp)
{
	int index = sysfs_match_string(rdgram_congestion_names, text);

	if (index < 0)
		return index;
	WRITE_ONCE(rdgram_params.newreno, index);
	return 0;
}

static int rdgram_congestion_get(char *text, const struct kernel_param *kp)
{
	return scnprintf(text, PAGE_SIZE, "%s\n",
			 rdgram_congestion_names[READ_ONCE(rdgram_params.newreno)]);
}

module_param_call(congestion, rdgram_congestion_set, rdgram_congestion_get, NULL, 0644);
MODULE_PARM_DESC(congestion, "Congestion control of new endpoints (delay or newreno)");

/* The value in force when a process asks for @asked, or 0 if that is out of range. */
static u64 rdgram_param_pick(const struct rdgram_param *param, u64 asked)
{
	if (!asked)
		return READ_ONCE(*param->value);
	return asked >= param->min && asked <= param->max ? asked : 0;
}

int rdgram_params_endpoint(struct rdgram_config *config, const struct rdgram_endpoint_opts *opts)
{
	u64 timeout_ms = rdgram_param_pick(&rdgram_param_peer_timeout_ms, opts->peer_timeout_ms);
	u64 stall_ms = rdgram_param_pick(&rdgram_param_stall_ms, opts->stall_ms);

	config->budget = rdgram_param_pick(&rdgram_param_budget, opts->budget);
	config->window = rdgram_param_pick(&rdgram_param_window, opts->window);
	config->max_peers = rdgram_param_pick(&rdgram_param_max_peers, opts->max_peers);
	config->max_envelopes = rdgram_param_pick(&rdgram_param_max_envelopes, opts->max_envelopes);
	config->peer_timeout = timeout_ms * NSEC_PER_MSEC;
	config->stall_time = stall_ms * NSEC_PER_MSEC;
	config->flows = rdgram_param_pick(&rdgram_param_flows, opts->flows);
	config->max_regions = READ_ONCE(rdgram_params.max_regions);
	config->max_handshakes = READ_ONCE(rdgram_params.max_handshakes);
	config->reply_rate = READ_ONCE(rdgram_params.reply_rate);
	config->ignore_hint = opts->ignore_hint;
	config->path_events = opts->flags & RDGRAM_ENDPOINT_PATH_EVENTS;
	config->patient = opts->flags & RDGRAM_ENDPOINT_PATIENT;
	config->quiet = opts->flags & RDGRAM_ENDPOINT_QUIET;
	config->newreno = READ_ONCE(rdgram_params.newreno);

	if (opts->flags & ~(RDGRAM_ENDPOINT_PATIENT | RDGRAM_ENDPOINT_QUIET |
			    RDGRAM_ENDPOINT_SHARED | RDGRAM_ENDPOINT_PATH_EVENTS) ||
	    !config->budget || !config->window || !config->max_peers || !config->max_envelopes ||
	    !config->flows || !timeout_ms || !stall_ms)
		return -EINVAL;
	return 0;
}

static bool rdgram_setup_pick(u32 *value, u32 fallback, u32 max)
{
	*value = *value ?: fallback;
	return *value <= max;
}

/* Check a queue's sizes, and fill in the defaults. */
int rdgram_params_setup(struct rdgram_setup *setup)
{
	if (setup->flags & ~RDGRAM_SETUP_READABLE_EVENTS || setup->reserved ||
	    setup->arena_size > SZ_16M ||
	    !rdgram_setup_pick(&setup->sq_entries, 256, SZ_32K) ||
	    !rdgram_setup_pick(&setup->cq_entries, 1024, SZ_64K) ||
	    !rdgram_setup_pick(&setup->send_limit, 4096, SZ_1M) ||
	    !rdgram_setup_pick(&setup->recv_limit, 4096, SZ_1M) ||
	    !rdgram_setup_pick(&setup->peer_send_limit, 1024, SZ_1M))
		return -EINVAL;
	setup->sq_entries = roundup_pow_of_two(setup->sq_entries);
	setup->cq_entries = roundup_pow_of_two(setup->cq_entries);
	if (setup->arena_size)
		setup->arena_size = roundup_pow_of_two(max_t(u32, setup->arena_size,
							     RDGRAM_ARENA_INLINE_SIZE));
	setup->peer_send_limit = min(setup->peer_send_limit, setup->send_limit);
	return 0;
}
