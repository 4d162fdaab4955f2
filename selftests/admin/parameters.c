// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Module parameters: their ranges, and that each reaches what it concerns. */
#include "support/harness.h"

#define DIRECTORY	"/sys/module/rdgram/parameters/"
#define COUNT(array)	(sizeof(array) / sizeof((array)[0]))

static const struct {
	const char *name;
	long long min, preset, max;
} parameters[] = {
	{ "budget", 4 * KIB, 64 * MIB, 1LL << 40 },
	{ "window", 64 * KIB, 4 * MIB, 64 * MIB },
	{ "max_peers", 1, 16384, MIB },
	{ "max_envelopes", 16, 16384, MIB },
	{ "peer_timeout_ms", 100, 10000, 3600000 },
	{ "stall_ms", 10, 5000, 3600000 },
	{ "max_regions", 1, 65536, 16 * MIB },
	{ "flows", 1, 1, RDGRAM_FLOWS_MAX },
	{ "max_handshakes", 1, 1024, MIB },
	{ "reply_rate", 1, 10000, 10000000 },
	{ "user_queues", 1, 1024, MIB },
	{ "user_endpoints", 1, 16384, MIB },
	{ "user_held", MIB, 256 * MIB, 1LL << 40 },
	{ "user_worker_percent", 1, 25, 100 },
};

TEST(each_takes_its_range_and_nothing_else)
{
	char path[128];

	shell("test $(ls " DIRECTORY " | wc -l) = %zu", COUNT(parameters) + 1);
	for (size_t i = 0; i < COUNT(parameters); i++) {
		snprintf(path, sizeof(path), DIRECTORY "%s", parameters[i].name);
		CHECK_EQ(parameter(parameters[i].name), parameters[i].preset);
		parameter_set(parameters[i].name, parameters[i].min);
		CHECK_EQ(parameter(parameters[i].name), parameters[i].min);
		parameter_set(parameters[i].name, parameters[i].max);
		CHECK_EQ(file_write(path, "%lld", parameters[i].min - 1), -EINVAL);
		CHECK_EQ(file_write(path, "%lld", parameters[i].max + 1), -EINVAL);
		CHECK_EQ(file_write(path, "-1"), -EINVAL);
		CHECK_EQ(file_write(path, "lots"), -EINVAL);
		CHECK_EQ(parameter(parameters[i].name), parameters[i].max);
	}
}

TEST(congestion_control_is_chosen_by_name)
{
	shell("grep -qx delay " DIRECTORY "congestion");
	CHECK_EQ(file_write(DIRECTORY "congestion", "cubic"), -EINVAL);
	CHECK_OK(file_write(DIRECTORY "congestion", "newreno\n"));
	shell("grep -qx newreno " DIRECTORY "congestion");
	CHECK_OK(file_write(DIRECTORY "congestion", "delay"));
}

static void expect_settings(const struct node *node, const struct rdgram_endpoint_opts *want)
{
	struct rdgram_endpoint_info info = node_info(node);

	CHECK_EQ(info.budget, want->budget);
	CHECK_EQ(info.window, want->window);
	CHECK_EQ(info.max_peers, want->max_peers);
	CHECK_EQ(info.max_envelopes, want->max_envelopes);
	CHECK_EQ(info.peer_timeout_ms, want->peer_timeout_ms);
	CHECK_EQ(info.stall_ms, want->stall_ms);
}

TEST(new_endpoints_take_them_unless_they_override_them)
{
	const struct rdgram_endpoint_opts host = {
		.budget = MIB, .window = 2 * MIB, .max_peers = 3, .max_envelopes = 40,
		.peer_timeout_ms = 500, .stall_ms = 60,
	}, own = {
		.budget = 7 * MIB, .window = 8 * MIB, .max_peers = 9, .max_envelopes = 100,
		.peer_timeout_ms = 1100, .stall_ms = 120,
	};
	struct node plain, particular;

	parameter_set("budget", host.budget);
	parameter_set("window", host.window);
	parameter_set("max_peers", host.max_peers);
	parameter_set("max_envelopes", host.max_envelopes);
	parameter_set("peer_timeout_ms", host.peer_timeout_ms);
	parameter_set("stall_ms", host.stall_ms);
	parameter_set("max_handshakes", 13);
	parameter_set("reply_rate", 14);
	node_open(&plain, NULL);
	node_open(&particular, OPTS(.endpoint = own));
	parameters_restore();

	expect_settings(&plain, &host);
	expect_settings(&particular, &own);
	shell("grep -q 'max_handshakes=13 reply_rate=14' /sys/kernel/debug/rdgram/endpoints");
}

TEST(a_users_limits_apply_at_once)
{
	struct node first, second;

	node_open(&first, NULL);
	parameter_set("user_queues", 1);
	CHECK_EQ(node_try_open(&second, NULL), -EMFILE);
	parameter_set("user_queues", 100);
	parameter_set("user_endpoints", 1);
	CHECK_EQ(node_try_open(&second, NULL), -EDQUOT);
}

TEST(loading_checks_them_too)
{
	shell("rmmod rdgram && ! modprobe rdgram window=1 2>/dev/null");
	shell("modprobe rdgram max_peers=77");
	CHECK_EQ(parameter("max_peers"), 77);
	shell("rmmod rdgram && modprobe rdgram");
}

TEST_MAIN
