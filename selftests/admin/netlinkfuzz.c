// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Bad netlink requests earn an errno, and harm nothing. */
#include "support/harness.h"

#include "family.h"

static struct family family;

static int ask(uint8_t cmd, int flags, int type, int len, const void *value)
{
	struct nl_msg *msg = family_request(&family, cmd, flags);

	if (value)
		CHECK_EQ(nla_put(msg, type, len, value), 0);
	family_send(&family, msg);
	return family_finish(&family);
}

TEST(policies_are_strict)
{
	const uint64_t one = 1, zero = 0;

	family_open(&family);
	for (int cmd = RDGRAM_CMD_ENDPOINT_GET; cmd <= RDGRAM_CMD_ENDING_GET; cmd++) {
		CHECK_EQ(ask(cmd, NLM_F_DUMP, RDGRAM_A_ENDPOINT, 8, &one), 0);
		CHECK_EQ(ask(cmd, NLM_F_DUMP, RDGRAM_A_ENDPOINT, 4, &one), -EINVAL);
		CHECK_EQ(ask(cmd, NLM_F_DUMP, RDGRAM_A_PID, 8, &one), -EINVAL);
		CHECK_EQ(ask(cmd, NLM_F_DUMP, RDGRAM_A_ENDPOINT, 8, &zero), -ERANGE);
		CHECK_EQ(ask(cmd, NLM_F_DUMP, RDGRAM_A_PID, 4, &zero), -ERANGE);
		CHECK_EQ(ask(cmd, NLM_F_DUMP, RDGRAM_A_COUNTER_INDEX, 4, &one), -EINVAL);
		CHECK_EQ(ask(cmd, NLM_F_DUMP, RDGRAM_A_MAX + 1, 4, &one), -EINVAL);
		CHECK_EQ(ask(cmd, 0, 0, 0, NULL), -EOPNOTSUPP);
	}
	CHECK_EQ(ask(RDGRAM_CMD_VERSION_GET, 0, RDGRAM_A_PID, 4, &one), -EINVAL);
	CHECK_EQ(ask(RDGRAM_CMD_STATS_GET, 0, RDGRAM_A_PAD, 4, &one), -EINVAL);
	CHECK_EQ(ask(RDGRAM_CMD_COUNTER_GET, NLM_F_DUMP, RDGRAM_A_PID, 4, &one), -EINVAL);
	CHECK_EQ(ask(RDGRAM_CMD_SUBSCRIBE, 0, RDGRAM_A_PID, 4, &one), -EINVAL);
	CHECK_EQ(ask(RDGRAM_CMD_SUBSCRIBE, NLM_F_DUMP, 0, 0, NULL), -EOPNOTSUPP);
	CHECK_EQ(ask(RDGRAM_CMD_EVENT, 0, 0, 0, NULL), -EOPNOTSUPP);
	CHECK_EQ(ask(RDGRAM_CMD_MAX + 1, 0, 0, 0, NULL), -EOPNOTSUPP);
}

static struct nl_msg *random_request(uint64_t *seed)
{
	struct nl_msg *msg = family_request(&family, random_next(seed) % (RDGRAM_CMD_MAX + 3),
					    random_next(seed) % 4 ? NLM_F_DUMP : 0);
	struct nlmsghdr *header = nlmsg_hdr(msg);

	for (int n = random_next(seed) % 3; n; n--) {
		uint64_t value[2] = { random_next(seed), random_next(seed) };
		int type = random_next(seed) % 2 ? RDGRAM_A_ENDPOINT : RDGRAM_A_PID;
		int len = type == RDGRAM_A_PID ? 4 : 8;

		value[0] >>= random_next(seed) % 64;
		if (random_next(seed) % 4 == 0)
			type = random_next(seed) % (RDGRAM_A_MAX + 4);
		if (random_next(seed) % 4 == 0)
			len = random_next(seed) % sizeof(value);
		CHECK_EQ(nla_put(msg, type, len, value), 0);
	}
	if (random_next(seed) % 4 == 0)
		((uint8_t *)nlmsg_data(header))[random_next(seed) % nlmsg_datalen(header)] =
			random_next(seed);
	if (random_next(seed) % 8 == 0)
		header->nlmsg_len -= random_next(seed) % (nlmsg_datalen(header) + 1);
	return msg;
}

TEST(random_requests_leave_a_conversation_intact)
{
	uint64_t seed = random_seed(), peer;
	int answered = 0, refused = 0, ret;
	struct node a, b;

	node_open(&a, NULL);
	node_open(&b, NULL);
	peer = node_connect(&a, &b, NULL);
	for (int i = 0; i < 100; i++)
		send_pattern(&a, peer, 200, i);

	family_open(&family);
	for (unsigned long i = 0; i < repeats(3000); i++) {
		family_send(&family, random_request(&seed));
		if (random_next(&seed) % 16 == 0) {
			family_close(&family);
			family_open(&family);
			continue;
		}
		ret = family_finish(&family);
		if (ret < 0 && ret != -EINVAL && ret != -ERANGE && ret != -EOPNOTSUPP &&
		    ret != -EALREADY)
			FAIL("request %lu gave %d", i, ret);
		answered += ret > 0;
		refused += ret < 0;
	}
	note("%d answered, %d refused", answered, refused);
	CHECK_GT(answered, 0);
	CHECK_GT(refused, 0);
	for (int i = 0; i < 100; i++)
		recv_pattern(&b, RDGRAM_ANY_PEER, 200, i);
}

TEST_MAIN
