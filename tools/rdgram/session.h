/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A queue with one endpoint, as the commands that carry traffic use it. */
#ifndef RDGRAM_SESSION_H
#define RDGRAM_SESSION_H

#include "protocol.h"

struct session {
	/* Set these, if need be, before it is opened. */
	struct rdgram_queue_opts queue_opts;
	struct rdgram_endpoint_opts endpoint_opts;

	struct rdgram_queue *queue;
	uint32_t endpoint;
	uint64_t timeout;	/* the peer timeout in force, in nanoseconds */

	uint64_t peer;		/* where there is only one */
	struct label name;	/* its address */
	int ended;		/* why it ended, once that event is read */
	uint32_t stall;		/* the cause last reported */
};

/* session.c. Whatever cannot be set up ends the program, with the cause and the cure. */

extern const struct cli_option session_options[];

void parse_address(struct rdgram_addr *addr, const char *text);
/* The cause and the cure of an error from rdgram_queue_open(). */
const char *device_problem(int err);
void session_open(struct session *session, const struct rdgram_addr *local);
/* Open it, and return the address with the port that it got. */
struct label session_listen(struct session *session, const struct rdgram_addr *local);
/* Wait for sends until @deadline, whatever becomes of them, and close. */
void session_close(struct session *session, uint64_t deadline);

/* These die of anything but an ended peer or an interruption. */
int session_submit(struct session *session, const struct rdgram_sqe *sqes, unsigned int count);
int session_reap(struct session *session, struct rdgram_cqe *cqes, unsigned int count);
/* Sleep until there is a completion or an event: 0, -ETIMEDOUT or -EINTR. */
int session_sleep(struct session *session, uint64_t deadline);
/* Spin for completions. Gives up with 0 after a tenth of a second. */
int session_poll(struct session *session, struct rdgram_cqe *cqes, unsigned int count);
/* Read the events of a session with one peer, and report those that are news. */
void session_read_events(struct session *session);
/* @refusal is "" for yes. It is sent from a copy, and leaves a completion only on failure. */
int session_send_verdict(struct session *session, uint64_t peer, const char *refusal);

/* client.c */

extern const struct cli_option client_options[];

/* Open the session, and have the server at @text accept @hello. */
void client_connect(struct session *session, const char *text, const struct hello *hello);
/* Post the receive for a verdict, into VERDICT_MAX + 1 bytes. */
int client_expect_verdict(struct session *session, char *verdict);
/* Say in one line why the peer failed an operation. */
void client_report(const struct session *session, int status);
/*
 * Get at least one completion, all successful, while @bytes are under way.
 * Otherwise returns -EINTR, or another error that it has reported.
 */
int client_await(struct session *session, struct rdgram_cqe *cqes, unsigned int count,
		 uint64_t bytes, bool poll);
/* Send @size bytes of @out and await their echo in @in. Fails like client_await(). */
int client_round_trip(struct session *session, const void *out, void *in, size_t size, bool poll);
/* @size bytes, to be freed, that are paged in and not all alike. */
void *probe_alloc(size_t size);

#endif
