// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Asking the module, over its generic netlink family. */
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>

#include "inspect.h"

/* The most that the kernel puts in one page of a dump. */
#define PAGE_BYTES		(32 * KIB)
/* For a burst of events. For all but root, the kernel lowers it to net.core.rmem_max. */
#define EVENT_BUFFER_BYTES	(8 * MIB)

struct selection selection;
bool want_json;

const struct cli_option selection_options[] = {
	{ "pid", 'p', "PID", "only the endpoints of this process",
	  option_count, &selection.pid, 1, INT32_MAX },
	{ "endpoint", 'e', "N", "only this endpoint, as 'rdgram endpoints' numbers it",
	  option_count, &selection.endpoint, 1, 0 },
	{}
};

const struct cli_option json_options[] = {
	{ "json", 'j', NULL, "print JSON", option_flag, &want_json, 0, 0 },
	{}
};

struct reader {
	record_fn *fn;
	void *arg;
	bool unloaded;
};

static struct nl_sock *sock;
static int family;

bool netlink_available(void)
{
	int err;

	if (sock)
		return family > 0;
	sock = must(nl_socket_alloc());
	err = genl_connect(sock);
	if (err)
		die("cannot open a netlink socket: %s", nl_geterror(err));
	nl_socket_set_msg_buf_size(sock, PAGE_BYTES);
	family = genl_ctrl_resolve(sock, RDGRAM_GENL_NAME);
	if (family < 0 && family != -NLE_OBJ_NOTFOUND)
		die("cannot look for the rdgram module: %s", nl_geterror(family));
	return family > 0;
}

static void netlink_require(void)
{
	if (!netlink_available())
		die("the rdgram module is not loaded; run 'sudo modprobe rdgram'");
}

static bool tells_of_unloading(struct nlmsghdr *header)
{
	struct nlattr *id = nlmsg_find_attr(header, GENL_HDRLEN, CTRL_ATTR_FAMILY_ID);

	return genlmsg_hdr(header)->cmd == CTRL_CMD_DELFAMILY && id && nla_get_u16(id) == family;
}

static int read_message(struct nl_msg *msg, void *arg)
{
	struct nlmsghdr *header = nlmsg_hdr(msg);
	struct nlattr *attrs[RDGRAM_A_MAX + 1];
	struct reader *reader = arg;
	json_t *record;

	if (header->nlmsg_type != family) {
		reader->unloaded |= tells_of_unloading(header);
		return NL_OK;
	}
	if (genlmsg_parse(header, 0, attrs, RDGRAM_A_MAX, NULL))
		die("the module's answer does not parse");
	record = record_decode(genlmsg_hdr(header)->cmd, attrs);
	reader->fn(record, reader->arg);
	json_decref(record);
	return NL_OK;
}

static int receive(struct reader *reader)
{
	nl_socket_modify_cb(sock, NL_CB_VALID, NL_CB_CUSTOM, read_message, reader);
	return nl_recvmsgs_default(sock);
}

static void request(enum rdgram_cmd cmd, int flags, const struct selection *only)
{
	struct nl_msg *msg = must(nlmsg_alloc());
	int err = 0;

	netlink_require();
	must(genlmsg_put(msg, NL_AUTO_PORT, NL_AUTO_SEQ, family, 0, flags, cmd,
			 RDGRAM_GENL_VERSION));
	if (only && only->endpoint)
		err = nla_put_u64(msg, RDGRAM_A_ENDPOINT, only->endpoint);
	if (only && only->pid)
		err = err ?: nla_put_u32(msg, RDGRAM_A_PID, only->pid);
	err = err ?: nl_send_auto(sock, msg);
	if (err < 0)
		die("cannot ask the module: %s", nl_geterror(err));
	nlmsg_free(msg);
}

static void check_answer(int err)
{
	if (err == -NLE_OPNOTSUPP)
		die("the module is too old for this; install this version's, and reload it");
	if (err < 0)
		die("the module did not answer: %s", nl_geterror(err));
}

static void dump(enum rdgram_cmd cmd, const struct selection *only, record_fn *fn, void *arg)
{
	int err;

	request(cmd, NLM_F_DUMP, only);
	err = receive(&(struct reader){ .fn = fn, .arg = arg });
	/* "peers" and "doctor" ask for paths, and must still work with an older module. */
	if (err != -NLE_OPNOTSUPP || cmd != RDGRAM_CMD_PATH_GET)
		check_answer(err);
}

static void append(json_t *record, void *list)
{
	if (json_array_append(list, record))
		must(NULL);
}

json_t *netlink_counters(void)
{
	static json_t *counters;

	if (!counters) {
		counters = must(json_array());
		dump(RDGRAM_CMD_COUNTER_GET, NULL, append, counters);
	}
	return counters;
}

void netlink_each(enum rdgram_cmd cmd, record_fn *fn, void *arg)
{
	/* Decoding needs their names, and cannot ask in the middle of a dump. */
	netlink_counters();
	dump(cmd, &selection, fn, arg);
}

static void print_element(json_t *record, void *arg)
{
	bool *started = arg;

	putchar(*started ? ',' : '[');
	*started = true;
	json_dumpf(record, stdout, JSON_ENSURE_ASCII);
}

void netlink_print(enum rdgram_cmd cmd)
{
	bool started = false;

	netlink_each(cmd, print_element, &started);
	puts(started ? "]" : "[]");
}

json_t *netlink_list(enum rdgram_cmd cmd)
{
	json_t *list = must(json_array());

	netlink_each(cmd, append, list);
	return list;
}

json_t *netlink_list_all(enum rdgram_cmd cmd)
{
	json_t *list = must(json_array());

	netlink_counters();
	dump(cmd, NULL, append, list);
	return list;
}

json_t *netlink_get(enum rdgram_cmd cmd)
{
	json_t *list = must(json_array()), *record;

	netlink_counters();
	request(cmd, 0, NULL);
	check_answer(receive(&(struct reader){ .fn = append, .arg = list }));
	check_answer(nl_wait_for_ack(sock));
	record = json_incref(json_array_get(list, 0));
	json_decref(list);
	return record;
}

static int keep_error(struct sockaddr_nl *from, struct nlmsgerr *error, void *arg)
{
	*(int *)arg = error->error;
	return NL_STOP;
}

void netlink_subscribe(void)
{
	static int refusal;
	int room = EVENT_BUFFER_BYTES, group, err;

	netlink_require();
	group = genl_ctrl_resolve_grp(sock, "nlctrl", "notify");
	check_answer(group);
	check_answer(nl_socket_add_membership(sock, group));
	if (setsockopt(nl_socket_get_fd(sock), SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)))
		check_answer(nl_socket_set_buffer_size(sock, room, 0));
	nl_socket_disable_seq_check(sock);
	nl_socket_modify_err_cb(sock, NL_CB_CUSTOM, keep_error, &refusal);

	request(RDGRAM_CMD_SUBSCRIBE, 0, NULL);
	err = nl_wait_for_ack(sock);
	if (refusal == -EDQUOT)
		die("this user has too many monitors running; end some");
	check_answer(err);
}

int netlink_events(record_fn *fn, void *arg)
{
	struct reader reader = { .fn = fn, .arg = arg };
	int err = receive(&reader);

	/* That is libnl's name for ENOBUFS. */
	if (err == -NLE_NOMEM)
		return -ENOBUFS;
	check_answer(err);
	return reader.unloaded ? -ENODEV : 0;
}
