// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Start-up: ports, key files, and first contact with a peer that is late or out of reach. */
#include <sys/param.h>

#include "main.h"

#define PORT	7400

static struct rank a, b;

/* A client, with the address of a server that is not there yet at index 0. */
static void client_open(void *context)
{
	struct rdgram_addr server = address_of(NULL, PORT);

	rank_open(&a, RANK_OPTS(.context = context));
	CHECK_EQ(rank_insert(&a, &server), 0);
}

static void server_open(void)
{
	rank_open(&b, RANK_OPTS(.port = PORT));
}

TEST(a_client_that_starts_first_reaches_its_server)
{
	log_capture();
	client_open(NULL);
	for (int i = 0; i < 2; i++) {
		CHECK_OK(fi_tsend(a.ep, NULL, 0, NULL, 0, 1, &a));
		expect_error(a.tx, &a, FI_ECONNREFUSED);
	}
	CHECK_OK(fi_trecv(a.ep, NULL, 0, NULL, 0, 1, 0, &b));
	expect_error(a.rx, &b, FI_ECONNREFUSED);

	server_open();
	rank_send(&a, 0, 10, 1);
	rank_recv(&b, FI_ADDR_UNSPEC, 10, 1);
	CHECK_EQ(log_count("cannot reach *:7400 from *nobody listens*FI_RDGRAM_PORTS*"), 3);
}

TEST(a_late_server_is_named_as_a_source)
{
	client_open(NULL);
	CHECK_OK(fi_tsend(a.ep, NULL, 0, NULL, 0, 1, &a));
	expect_error(a.tx, &a, FI_ECONNREFUSED);
	CHECK_OK(fi_trecv(a.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 1, 0, &b));
	expect_empty(a.rx);

	server_open();
	rank_send(&b, rank_insert(&b, &a.name), 0, 1);
	expect_entry_from(a.rx, &b, 0);
}

TEST(injecting_tries_again_once_the_loss_is_known)
{
	client_open(&a);
	CHECK_OK(fi_tinject(a.ep, NULL, 0, 0, 1));
	expect_error(a.tx, &a, FI_ECONNREFUSED);

	/* A program that does not read its queue hears of the loss from the call. */
	CHECK_OK(fi_tinject(a.ep, NULL, 0, 0, 1));
	WAIT_UNTIL(fi_tinject(a.ep, NULL, 0, 0, 1) == -FI_ECONNREFUSED);

	server_open();
	CHECK_OK(fi_tinject(a.ep, NULL, 0, 0, 2));
	rank_recv(&b, FI_ADDR_UNSPEC, 0, 2);
}

static int enable_another(void)
{
	struct fid_ep *ep;

	CHECK_OK(fi_endpoint(a.domain, a.info, &ep, NULL));
	CHECK_OK(fi_ep_bind(ep, &a.av->fid, 0));
	CHECK_OK(fi_ep_bind(ep, &a.tx->fid, FI_TRANSMIT | FI_RECV));
	return fi_enable(ep);
}

TEST(endpoints_take_their_ports_from_the_range)
{
	struct rank own;

	setenv("FI_RDGRAM_PORTS", "20020-20021", 1);
	log_capture();
	ranks_open(&a, &b, NULL);
	CHECK_EQ(MIN(a.name.port, b.name.port), 20020);
	CHECK_EQ(MAX(a.name.port, b.name.port), 20021);
	rank_send(&a, 0, 10, 1);

	CHECK_EQ(enable_another(), -FI_EADDRINUSE);
	CHECK_EQ(log_count("cannot bind *://* from 20020 to 20021: *FI_RDGRAM_PORTS*"), 1);
	rank_close(&b);
	CHECK_OK(enable_another());

	rank_open(&own, RANK_OPTS(.port = PORT));
	CHECK_EQ(own.name.port, PORT);
}

TEST(a_key_file_means_what_it_does_to_the_command)
{
	struct rank literal;

	shell("echo secret >/tmp/key");
	setenv("FI_RDGRAM_KEY_FILE", "/tmp/key", 1);
	rank_open(&a, NULL);
	unsetenv("FI_RDGRAM_KEY_FILE");
	setenv("FI_RDGRAM_KEY", "secret", 1);
	rank_open(&b, NULL);
	setenv("FI_RDGRAM_KEY", "secret\n", 1);
	rank_open(&literal, NULL);

	rank_send(&b, rank_insert(&b, &a.name), 10, 1);
	CHECK_OK(fi_send(literal.ep, NULL, 0, NULL, rank_insert(&literal, &a.name), &literal));
	expect_error(literal.tx, &literal, FI_EKEYREJECTED);
}
