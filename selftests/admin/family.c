// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "family.h"

void family_open(struct family *family)
{
	const struct timeval limit = { .tv_sec = (patience() - now()) / SEC };

	family->sock = nl_socket_alloc();
	CHECK(family->sock);
	CHECK_EQ(genl_connect(family->sock), 0);
	CHECK_SYS(setsockopt(nl_socket_get_fd(family->sock), SOL_SOCKET, SO_RCVTIMEO, &limit,
			     sizeof(limit)));
	/* The kernel sizes a dump's pages by the largest read so far, which may be libnl's. */
	CHECK_EQ(nl_socket_set_msg_buf_size(family->sock, sizeof(family->page)), 0);
	/* libnl does not see the answers that we read ourselves. */
	nl_socket_disable_seq_check(family->sock);
	family->id = genl_ctrl_resolve(family->sock, RDGRAM_GENL_NAME);
	CHECK_GT(family->id, 0);
	family->left = 0;
}

void family_close(struct family *family)
{
	nl_socket_free(family->sock);
}

struct nl_msg *family_request(const struct family *family, uint8_t cmd, int flags)
{
	struct nl_msg *msg = nlmsg_alloc();

	CHECK(msg);
	CHECK(genlmsg_put(msg, NL_AUTO_PORT, NL_AUTO_SEQ, family->id, 0, flags, cmd,
			  RDGRAM_GENL_VERSION));
	return msg;
}

void family_send(struct family *family, struct nl_msg *msg)
{
	CHECK_GT(nl_send_auto(family->sock, msg), 0);
	nlmsg_free(msg);
}

void family_dump(struct family *family, uint8_t cmd)
{
	family_send(family, family_request(family, cmd, NLM_F_DUMP));
}

int family_next(struct family *family)
{
	struct nlmsghdr *header;

	if (family->left <= 0) {
		family->left = sys_result(recv(nl_socket_get_fd(family->sock), family->page,
					       sizeof(family->page), 0));
		if (family->left < 0)
			return family->left;
		family->next = (struct nlmsghdr *)family->page;
	}
	header = family->next;
	CHECK(nlmsg_ok(header, family->left));
	family->next = nlmsg_next(header, &family->left);
	if (header->nlmsg_type == NLMSG_DONE || header->nlmsg_type == NLMSG_ERROR)
		return *(int *)nlmsg_data(header);
	CHECK_EQ(header->nlmsg_type, family->id);
	CHECK_EQ(genlmsg_parse(header, 0, family->attrs, RDGRAM_A_MAX, NULL), 0);
	return 1;
}

int family_finish(struct family *family)
{
	int count = 0, ret;

	while ((ret = family_next(family)) > 0)
		count++;
	return ret ?: count;
}

int family_count(struct family *family, uint8_t cmd)
{
	family_dump(family, cmd);
	return family_finish(family);
}

int family_subscribe(struct family *family)
{
	family_send(family, family_request(family, RDGRAM_CMD_SUBSCRIBE, 0));
	return family_finish(family);
}

int family_join(struct family *family)
{
	int group = genl_ctrl_resolve_grp(family->sock, RDGRAM_GENL_NAME, RDGRAM_GENL_MCGRP_EVENTS);

	CHECK_GT(group, 0);
	return sys_result(setsockopt(nl_socket_get_fd(family->sock), SOL_NETLINK,
				     NETLINK_ADD_MEMBERSHIP, &group, sizeof(group)));
}

uint64_t family_number(const struct family *family, enum rdgram_attr attr)
{
	const struct nlattr *value = family->attrs[attr];

	if (!value)
		FAIL("attribute %d is missing", attr);
	return nla_len(value) == sizeof(uint64_t) ? nla_get_u64(value) : nla_get_u32(value);
}
