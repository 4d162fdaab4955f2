// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Socket addresses, and senders that are not in the address vector. */
#include <arpa/inet.h>

#include "main.h"

static struct rank a, b;

static void talk(void)
{
	rank_send(&a, 0, 100, 1);
	CHECK_OK(fi_trecv(b.ep, buffer_alloc(100), 100, NULL, FI_ADDR_UNSPEC, 1, 0, &b));
	expect_entry_from(b.rx, &b, 0);
	rank_send(&b, 0, 100, 2);
	rank_recv(&a, 0, 100, 2);
}

TEST(an_ipv4_socket_address_names_an_endpoint)
{
	struct sockaddr_in addrs[] = { {}, { .sin_family = AF_INET, .sin_port = htons(7400) } };
	size_t len = sizeof(addrs);
	fi_addr_t indexes[2];

	rank_open(&a, RANK_OPTS(.addr_format = FI_SOCKADDR));
	rank_open(&b, RANK_OPTS(.addr_format = FI_SOCKADDR_IN, .port = 7400));
	CHECK(a.info->addr_format == FI_SOCKADDR_IN && a.info->src_addrlen == sizeof(addrs[0]));
	CHECK_EQ(inet_pton(AF_INET, getenv("RDGRAM_TEST_ADDR4"), &addrs[1].sin_addr), 1);
	CHECK(!memcmp(&b.name, &addrs[1], sizeof(addrs[1])));

	CHECK_EQ(fi_av_insert(a.av, addrs, 2, indexes, 0, NULL), 1);
	CHECK(indexes[0] == FI_ADDR_NOTAVAIL && !indexes[1]);
	CHECK_OK(fi_av_lookup(a.av, 0, addrs, &len));
	CHECK(len == sizeof(addrs[0]) && !memcmp(&addrs[0], &addrs[1], len));
	rank_insert(&b, &a.name);
	talk();
}

TEST(an_ipv6_socket_address_names_an_endpoint)
{
	const char *host = getenv("RDGRAM_TEST_ADDR6");
	struct sockaddr_in6 name;
	fi_addr_t index;

	rank_open(&a, RANK_OPTS(.addr_format = FI_SOCKADDR, .host = host));
	rank_open(&b, RANK_OPTS(.addr_format = FI_SOCKADDR_IN6, .host = host, .port = 7400));
	CHECK_EQ(a.info->addr_format, FI_SOCKADDR_IN6);
	memcpy(&name, &b.name, sizeof(name));
	CHECK(name.sin6_family == AF_INET6 && name.sin6_port == htons(7400));
	CHECK_EQ(fi_av_insertsvc(a.av, getenv("RDGRAM_TEST_ADDR4"), "7400", &index, 0, NULL), 0);
	CHECK_EQ(fi_av_insertsvc(a.av, host, "7400", &index, 0, NULL), 1);
	rank_insert(&b, &a.name);
	talk();
}

TEST(a_format_fixes_the_family)
{
	struct fi_info *hints = hints_alloc(), *info;

	hints->addr_format = FI_SOCKADDR_IN6;
	CHECK_EQ(fi_getinfo(API_VERSION, "127.0.0.1", "7400", 0, hints, &info), -FI_ENODATA);
	CHECK_OK(fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info));
	CHECK_EQ(((struct sockaddr *)info->src_addr)->sa_family, AF_INET6);
}

static void meet_a_stranger(uint32_t format, size_t name_len, bool own_buffer)
{
	struct rdgram_addr sender = {};
	struct fi_cq_err_entry error = {};
	char bufs[2][10];

	rank_open(&a, RANK_OPTS(.addr_format = format));
	rank_open(&b, RANK_OPTS(.caps = ALL_CAPS | FI_SOURCE_ERR, .addr_format = format));
	rank_insert(&a, &b.name);
	for (int i = 0; i < 2; i++) {
		rank_send(&a, 0, 10, i);
		CHECK_OK(fi_trecv(b.ep, bufs[i], 10, NULL, FI_ADDR_UNSPEC, i, 0, bufs[i]));
	}
	if (own_buffer)
		error = (struct fi_cq_err_entry){ .err_data = &sender, .err_data_size = 48 };
	CHECK_EQ(fi_cq_sread(b.rx, NULL, 0, NULL, patience_ms()), -FI_EAVAIL);
	CHECK_EQ(fi_cq_readerr(b.rx, &error, 0), 1);
	CHECK(error.err == FI_EADDRNOTAVAIL && error.op_context == bufs[0]);
	CHECK(error.len == 10 && pattern_matches(bufs[0], 10, 0));
	CHECK(error.err_data_size == name_len && !memcmp(error.err_data, &a.name, name_len));
	CHECK_EQ(error.err_data == &sender, own_buffer);

	/* The second came while it was a stranger, but is no error any more. */
	CHECK_EQ(rank_insert(&b, error.err_data), 0);
	expect_entry_from(b.rx, bufs[1], 0);
	talk();
}

TEST(a_stranger_is_named_in_an_error)
{
	meet_a_stranger(FI_FORMAT_UNSPEC, sizeof(struct rdgram_addr), false);
	meet_a_stranger(FI_SOCKADDR_IN, sizeof(struct sockaddr_in), true);
}
