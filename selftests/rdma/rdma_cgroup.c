// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Endpoints count against rdma.max. */
#include "stack.h"

#define CGROUP	"/sys/fs/cgroup/verbs/"

static void limit(const char *limits)
{
	CHECK_OK(file_write(CGROUP "rdma.max", "%s %s", getenv("RDGRAM_TEST_RDMADEV"), limits));
}

static bool uses(int handles, int objects)
{
	shell("grep -c ' hca_handle=%d hca_object=%d ' %s >/tmp/count || :", handles, objects,
	      CGROUP "rdma.current");
	return file_number("/tmp/count", "");
}

static void expect_room_for_two(const char *limits)
{
	struct node first, second, third;

	CHECK_OK(file_write("/sys/fs/cgroup/cgroup.subtree_control", "+rdma"));
	cgroup_enter("verbs", 0);
	limit(limits);
	node_open(&first, NULL);
	node_open(&second, NULL);
	CHECK_EQ(node_try_open(&third, NULL), -EDQUOT);
	CHECK(uses(2, 6));
	node_connect(&first, &second, NULL);

	node_close(&first);
	WAIT_UNTIL(uses(1, 3));
	node_open(&third, NULL);
	node_close(&second);
	node_close(&third);
	WAIT_UNTIL(uses(0, 0));
	/* If the cgroup went with a limit set, the kernel would crash when the device does. */
	limit("hca_handle=max hca_object=max");
}

TEST(an_endpoint_takes_a_handle)
{
	expect_room_for_two("hca_handle=2 hca_object=max");
}

TEST(an_endpoint_takes_three_objects)
{
	expect_room_for_two("hca_handle=max hca_object=8");
}

TEST_MAIN
