// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The library's calls that need no module: addresses, sentences and deadlines. */
#include <net/if.h>
#include <netinet/in.h>

#include <kselftest_harness.h>
#include <rdgram.h>

static int respell(const char *text, char *result)
{
	struct rdgram_addr addr;
	int err = rdgram_addr_parse(&addr, text);

	*result = '\0';
	return err ?: rdgram_addr_format(&addr, result, RDGRAM_ADDR_STRLEN);
}

TEST(addresses_work_as_people_type_them)
{
	static const char *const spellings[][2] = {
		{ "192.0.2.1:7400",			"udp://192.0.2.1:7400" },
		{ "udp://192.0.2.1:0",			"udp://192.0.2.1:0" },
		{ "UDP://192.0.2.1:65535",		"udp://192.0.2.1:65535" },
		{ "Rdma://192.0.2.1:07400",		"rdma://192.0.2.1:7400" },
		{ " \tudp://192.0.2.1:7400/\r\n",	"udp://192.0.2.1:7400" },
		{ "0.0.0.0:7400",			"udp://0.0.0.0:7400" },
		{ "[::]:7400",				"udp://[::]:7400" },
		{ "[2001:DB8:0:0::1]:7400",		"udp://[2001:db8::1]:7400" },
		{ "rdma://[2001:db8::1]:1",		"rdma://[2001:db8::1]:1" },
		{ "[::ffff:192.0.2.1]:7400",		"udp://192.0.2.1:7400" },
		{ "[fe80::1%lo]:7400",			"udp://[fe80::1%lo]:7400" },
		{ "[fe80::1%25lo]:7400",		"udp://[fe80::1%lo]:7400" },
		{ "[fe80::1%1]:7400",			"udp://[fe80::1%lo]:7400" },
		{ "[fe80::1%2000000000]:7400",		"udp://[fe80::1%2000000000]:7400" },
		{ "[::1%lo]:7400",			"udp://[::1]:7400" },
		{ "localhost:7400",			"udp://127.0.0.1:7400" },
		{ "RDMA://LocalHost:7400",		"rdma://127.0.0.1:7400" },
	};
	char text[RDGRAM_ADDR_STRLEN];

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		const char *typed = spellings[i][0], *plain = spellings[i][1];

		EXPECT_EQ(strlen(plain), respell(typed, text));
		EXPECT_STREQ(plain, text);
		EXPECT_EQ(strlen(plain), respell(plain, text));
		EXPECT_STREQ(plain, text);
	}
}

TEST(a_missing_host_is_a_wildcard)
{
	static const char *const spellings[] = { ":7400", "*:7400", "udp://:7400", "udp://*:7400" };
	int family = socket(AF_INET6, SOCK_DGRAM, 0) < 0 ? AF_INET : AF_INET6;
	struct rdgram_addr addr, want = { .link = RDGRAM_LINK_UDP, .family = family, .port = 7400 };

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		ASSERT_EQ(0, rdgram_addr_parse(&addr, spellings[i]));
		EXPECT_EQ(0, memcmp(&want, &addr, sizeof(addr)));
	}
}

TEST(every_byte_of_the_binary_form_is_set)
{
	const struct rdgram_addr want = {
		.link = RDGRAM_LINK_RDMA, .family = AF_INET, .port = 258, .ip = { 192, 0, 2, 1 },
	};
	struct rdgram_addr addr;

	memset(&addr, 0xff, sizeof(addr));
	ASSERT_EQ(0, rdgram_addr_parse(&addr, "rdma://192.0.2.1:258"));
	EXPECT_EQ(0, memcmp(&want, &addr, sizeof(addr)));
}

TEST(a_bad_address_gets_its_own_error_and_changes_nothing)
{
	static const struct {
		int error;
		const char *texts[32];
	} kinds[] = {
		{ EINVAL, { "", " ", "/", ":", "7400", "192.0.2.1", "192.0.2.1:", "192.0.2.1:http",
			    "192.0.2.1:-1", "192.0.2.1:+1", "192.0.2.1:7400x", "192.0.2.1: 7400",
			    "192.0.2:7400", "192.0.2.256:7400", "010.0.0.1:7400", "0x7f.1:7400",
			    "::1:7400", "[::1]", "[::1:7400", "::1]:7400", "[]:7400", "[:7400",
			    "[192.0.2.1]:7400", "[fe80::1%]:7400", "a b:7400", "://192.0.2.1:7400",
			    "udp://", "udp:/192.0.2.1:7400", "udp://192.0.2.1:7400/path" } },
		{ ERANGE, { "192.0.2.1:65536", "192.0.2.1:18446744073709559016" } },
		{ EPROTONOSUPPORT, { "tcp://192.0.2.1:7400", "udpx://192.0.2.1:7400" } },
		{ ENODEV, { "[fe80::1%no-such-link]:7400", "[fe80::1%99999999999]:7400" } },
	};
	struct rdgram_addr addr, before;
	char text[4096];

	memset(&addr, 0x5a, sizeof(addr));
	before = addr;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		for (const char *const *bad = kinds[i].texts; *bad; bad++) {
			EXPECT_EQ(-kinds[i].error, rdgram_addr_parse(&addr, *bad))
				TH_LOG("for '%s'", *bad);
		}
	}

	memset(text, 'a', sizeof(text));
	memcpy(text + sizeof(text) - sizeof(":1"), ":1", sizeof(":1"));
	EXPECT_EQ(-EINVAL, rdgram_addr_parse(&addr, text));
	EXPECT_EQ(-EINVAL, rdgram_addr_parse(&addr, NULL));
	EXPECT_EQ(0, memcmp(&before, &addr, sizeof(addr)));
}

TEST(text_never_overruns_its_buffer)
{
	const char *want = "udp://[2001:db8::1]:7400";
	struct rdgram_addr addr;
	char text[64];

	ASSERT_EQ(0, rdgram_addr_parse(&addr, want));
	EXPECT_EQ(-ENOSPC, rdgram_addr_format(&addr, NULL, 0));
	for (size_t size = 1; size <= strlen(want); size++) {
		memset(text, '#', sizeof(text));
		EXPECT_EQ(-ENOSPC, rdgram_addr_format(&addr, text, size));
		EXPECT_EQ(size - 1, strlen(text));
		EXPECT_EQ('#', text[size]);
	}
	EXPECT_EQ(strlen(want), rdgram_addr_format(&addr, text, strlen(want) + 1));

	addr.family = AF_UNIX;
	EXPECT_EQ(-EAFNOSUPPORT, rdgram_addr_format(&addr, text, sizeof(text)));
	addr.link = 0;
	EXPECT_EQ(-EPROTONOSUPPORT, rdgram_addr_format(&addr, text, sizeof(text)));
}

TEST(the_local_address_keeps_the_link_and_drops_port_and_id)
{
	struct rdgram_addr remote, local, want;

	ASSERT_EQ(0, rdgram_addr_parse(&remote, "rdma://127.0.0.1:7400"));
	ASSERT_EQ(0, rdgram_addr_parse(&want, "rdma://127.0.0.1:0"));
	remote.id = 5;
	ASSERT_EQ(0, rdgram_addr_local(&local, &remote));
	EXPECT_EQ(0, memcmp(&want, &local, sizeof(local)));

	ASSERT_EQ(0, rdgram_addr_parse(&remote, ":7400"));
	EXPECT_EQ(-EDESTADDRREQ, rdgram_addr_local(&local, &remote));
}

TEST(every_ending_has_a_sentence_of_its_own)
{
	static const int endings[] = {
		EPIPE, EOWNERDEAD, ECONNREFUSED, EBUSY, EHOSTUNREACH, EHOSTDOWN, ECONNRESET,
		EKEYREJECTED, EPROTONOSUPPORT, ENOTUNIQ, ENODEV,
	};

	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		EXPECT_STRNE(strerror(endings[i]), rdgram_strerror(-endings[i]));
		for (size_t j = 0; j < i; j++)
			EXPECT_STRNE(rdgram_strerror(-endings[j]), rdgram_strerror(-endings[i]));
	}
	EXPECT_STREQ("success", rdgram_strerror(0));
	EXPECT_STREQ(strerror(EIO), rdgram_strerror(-EIO));
	EXPECT_STREQ("unknown status", rdgram_strerror(INT32_MIN));
	EXPECT_STREQ("unknown status", rdgram_strerror(INT32_MAX));
}

TEST(an_event_names_the_peer_and_the_cause)
{
	struct rdgram_event event = {
		.type = RDGRAM_EVENT_PEER_ENDED, .status = -EOWNERDEAD, .count = 1, .messages = 20,
	};
	char text[RDGRAM_EVENT_STRLEN];

	ASSERT_EQ(0, rdgram_addr_parse(&event.addr, "[::1]:9"));
	rdgram_event_format(&event, text, sizeof(text));
	EXPECT_STREQ("peer udp://[::1]:9 ended: the peer's process died; 1 send failed; 20 messages can still be received",
		     text);

	event.type = RDGRAM_EVENT_PEER_STALLED;
	event.stall = RDGRAM_STALL_NO_ACK;
	rdgram_event_format(&event, text, sizeof(text));
	EXPECT_STREQ("peer udp://[::1]:9 is stalled: it sends no acknowledgements", text);

	event.type = RDGRAM_EVENT_PEER_LIMIT;
	rdgram_event_format(&event, text, sizeof(text));
	EXPECT_STREQ("endpoint udp://[::1]:9 is at its limit of peers; 1 handshake was refused",
		     text);

	event.type = RDGRAM_EVENT_ENDPOINT_ENDED;
	event.status = -ENODEV;
	rdgram_event_format(&event, text, sizeof(text));
	EXPECT_STREQ("endpoint udp://[::1]:9 ended: the local device does not exist or was removed",
		     text);

	event.type = 99;
	rdgram_event_format(&event, text, sizeof(text));
	EXPECT_STREQ("event of unknown type 99", text);
	EXPECT_EQ(-ENOSPC, rdgram_event_format(&event, text, 8));
}

TEST(the_longest_event_fits_the_stated_room)
{
	struct rdgram_event event = {
		.type = RDGRAM_EVENT_PEER_ENDED, .count = UINT64_MAX, .messages = UINT32_MAX,
		.addr = { .link = RDGRAM_LINK_RDMA, .family = AF_INET6, .port = UINT16_MAX,
			  .scope = INT32_MAX },
	};
	char text[RDGRAM_EVENT_STRLEN - IF_NAMESIZE];

	memset(event.addr.ip, 0xfe, sizeof(event.addr.ip));
	for (event.status = -200; event.status; event.status++)
		EXPECT_LT(0, rdgram_event_format(&event, text, sizeof(text)));
}

TEST(deadlines_saturate)
{
	uint64_t now = rdgram_deadline(0);

	EXPECT_LE(now + 1000, rdgram_deadline(1000));
	EXPECT_EQ(RDGRAM_FOREVER, rdgram_deadline(RDGRAM_FOREVER));
	EXPECT_EQ(RDGRAM_FOREVER, rdgram_deadline(RDGRAM_FOREVER - 1000));
	EXPECT_STREQ(RDGRAM_VERSION, rdgram_version());
}

TEST(bad_queue_options_are_refused)
{
	struct {
		struct rdgram_queue_opts opts;
		uint64_t later;
	} longer = { .opts.size = sizeof(longer), .later = 1 };
	struct rdgram_queue_opts opts = { .size = sizeof(opts) - 1 };
	struct rdgram_queue *queue;

	EXPECT_EQ(-E2BIG, rdgram_queue_open(&queue, &longer.opts));
	EXPECT_EQ(-EINVAL, rdgram_queue_open(&queue, &opts));
	opts = (struct rdgram_queue_opts){ .size = sizeof(opts), .flags = 1U << 31 };
	EXPECT_EQ(-EINVAL, rdgram_queue_open(&queue, &opts));
	opts = (struct rdgram_queue_opts){ .size = sizeof(opts), .reserved = 1 };
	EXPECT_EQ(-EINVAL, rdgram_queue_open(&queue, &opts));
	EXPECT_EQ(NULL, queue);
	EXPECT_EQ(0, rdgram_queue_close(NULL, 0));
}

TEST_HARNESS_MAIN
