/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The netlink family, a message at a time, so that a test can act in mid-dump. */
#ifndef SELFTESTS_FAMILY_H
#define SELFTESTS_FAMILY_H

#include <linux/rdgram_netlink.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include "support/support.h"

struct family {
	struct nl_sock *sock;
	struct nlattr *attrs[RDGRAM_A_MAX + 1];	/* of the last message */
	struct nlmsghdr *next;
	int left;
	int id;
	uint32_t page[4096];
};

void family_open(struct family *family);
void family_close(struct family *family);
/* A request to add attributes to, and to send, which frees it. */
struct nl_msg *family_request(const struct family *family, uint8_t cmd, int flags);
void family_send(struct family *family, struct nl_msg *msg);
void family_dump(struct family *family, uint8_t cmd);
/* 1 for a message, 0 at an acknowledgement or the end of a dump, or a negative errno. */
int family_next(struct family *family);
/* Read to the end of the answer: how many messages it had, or a negative errno. */
int family_finish(struct family *family);
int family_count(struct family *family, uint8_t cmd);
int family_subscribe(struct family *family);
/* Returns 0 or a negative errno. */
int family_join(struct family *family);
/* An attribute of the last message, which must be there. */
uint64_t family_number(const struct family *family, enum rdgram_attr attr);

#endif
