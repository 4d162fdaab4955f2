// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The generic netlink family: its requests, and who may see what. */
#include <linux/module.h>
#include <linux/pid_namespace.h>
#include <linux/user_namespace.h>
#include <net/sock.h>

#include "../compat/compat.h"
#include "inspect.h"

/* Entries that a dump handles in one hold of a queue's lock. */
#define RDGRAM_DUMP_STEPS	32

/* The socket's opener decides, so that nothing is gained by having another write to it. */
void rdgram_viewer_get(struct rdgram_viewer *viewer, const struct sk_buff *request)
{
	const struct cred *cred = NETLINK_CB(request).sk->sk_socket->file->f_cred;

	viewer->user_ns = get_user_ns(cred->user_ns);
	viewer->pid_ns = get_pid_ns(task_active_pid_ns(current));
	viewer->uid = cred->uid;
	viewer->admin = sk_net_capable(NETLINK_CB(request).sk, CAP_NET_ADMIN);
	viewer->tracer = false;
}

void rdgram_viewer_put(struct rdgram_viewer *viewer)
{
	put_pid_ns(viewer->pid_ns);
	put_user_ns(viewer->user_ns);
}

static struct rdgram_dump *rdgram_dump_of(struct netlink_callback *cb)
{
	return (struct rdgram_dump *)cb->args[0];
}

static int rdgram_dump_start(struct netlink_callback *cb)
{
	struct rdgram_dump *dump = kzalloc(sizeof(*dump), GFP_KERNEL_ACCOUNT);
	const struct genlmsghdr *request = nlmsg_data(cb->nlh);
	struct nlattr **attrs = rdgram_genl_dump_attrs(cb);

	if (!dump)
		return -ENOMEM;
	rdgram_viewer_get(&dump->viewer, cb->skb);
	dump->net = sock_net(cb->skb->sk);
	dump->cb = cb;
	dump->cmd = request->cmd;
	/* A key opens a process's memory, which even its own user may not be allowed to read. */
	if (dump->cmd == RDGRAM_CMD_OP_GET || dump->cmd == RDGRAM_CMD_REGION_GET)
		dump->viewer.tracer = sk_capable(NETLINK_CB(cb->skb).sk, CAP_SYS_PTRACE);
	if (attrs[RDGRAM_A_ENDPOINT])
		dump->only_endpoint = nla_get_u64(attrs[RDGRAM_A_ENDPOINT]);
	if (attrs[RDGRAM_A_PID])
		dump->only_pid = nla_get_u32(attrs[RDGRAM_A_PID]);
	dump->started = ktime_get_ns();
	cb->args[0] = (long)dump;
	return 0;
}

static int rdgram_dump_done(struct netlink_callback *cb)
{
	struct rdgram_dump *dump = rdgram_dump_of(cb);

	rdgram_dump_release(dump);
	rdgram_viewer_put(&dump->viewer);
	kfree(dump);
	return 0;
}

bool rdgram_dump_wants(const struct rdgram_dump *dump, const struct rdgram_owner *owner)
{
	return rdgram_viewer_sees(&dump->viewer, owner) &&
	       (!dump->only_endpoint || dump->only_endpoint == owner->endpoint) &&
	       (!dump->only_pid || dump->only_pid == pid_nr_ns(owner->pid, dump->viewer.pid_ns));
}

static void *rdgram_dump_put(struct sk_buff *skb, struct netlink_callback *cb, u8 cmd)
{
	return genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq, &rdgram_family,
			   NLM_F_MULTI, cmd);
}

void *rdgram_dump_begin(struct rdgram_dump *dump)
{
	return rdgram_dump_put(dump->skb, dump->cb, dump->cmd);
}

int rdgram_dump_end(struct rdgram_dump *dump, void *header, bool fit)
{
	if (!fit) {
		genlmsg_cancel(dump->skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(dump->skb, header);
	return 0;
}

static bool rdgram_dump_wanted(struct rdgram_binding *binding, void *arg)
{
	struct rdgram_dump *dump = arg;

	if (!net_eq(binding->net, dump->net))
		return false;
	if (dump->owner.endpoint != binding->id.key)
		memset(&dump->at, 0, sizeof(dump->at));
	rdgram_owner_of(&dump->owner, binding);
	return rdgram_dump_wants(dump, &dump->owner);
}

static int rdgram_dump_visit(struct rdgram_binding *binding, void *arg)
{
	struct rdgram_dump *dump = arg;

	dump->now = ktime_get_ns();
	dump->steps = RDGRAM_DUMP_STEPS;
	if (dump->cmd == RDGRAM_CMD_ENDPOINT_GET)
		return rdgram_dump_endpoint(dump, binding);
	if (dump->cmd == RDGRAM_CMD_PEER_GET)
		return rdgram_dump_peers(dump, binding);
	if (dump->cmd == RDGRAM_CMD_REGION_GET)
		return rdgram_dump_regions(dump, binding);
	if (dump->cmd == RDGRAM_CMD_PATH_GET)
		return rdgram_dump_paths(dump, binding);
	return rdgram_dump_ops(dump, binding);
}

static int rdgram_dump_page(struct sk_buff *skb, struct netlink_callback *cb)
{
	static const struct rdgram_walk_ops ops = { rdgram_dump_wanted, rdgram_dump_visit };
	struct rdgram_dump *dump = rdgram_dump_of(cb);
	int err;

	dump->skb = skb;
	if (dump->cmd == RDGRAM_CMD_ENDING_GET) {
		err = rdgram_endings_dump(dump);
	} else {
		dump->next = max(dump->next, dump->only_endpoint);
		err = rdgram_registry_walk(&dump->next, dump->only_endpoint ?: U64_MAX, &ops, dump);
	}
	return err == -EMSGSIZE && skb->len ? skb->len : err;
}

#define RDGRAM_COUNTER_TEXT(constant, name, meaning) { #name, meaning },

static int rdgram_counter_dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	static const struct {
		const char *name, *help;
	} counters[] = { RDGRAM_COUNTERS(RDGRAM_COUNTER_TEXT) };
	long i;

	for (i = cb->args[0]; i < RDGRAM_NR_COUNTERS; i++) {
		void *header = rdgram_dump_put(skb, cb, RDGRAM_CMD_COUNTER_GET);

		if (!header || nla_put_u32(skb, RDGRAM_A_COUNTER_INDEX, rdgram_counter_index(i)) ||
		    nla_put_string(skb, RDGRAM_A_COUNTER_NAME, counters[i].name) ||
		    nla_put_string(skb, RDGRAM_A_COUNTER_HELP, counters[i].help)) {
			genlmsg_cancel(skb, header);
			break;
		}
		genlmsg_end(skb, header);
	}
	cb->args[0] = i;
	return skb->len;
}

static bool rdgram_put_versions(struct sk_buff *skb)
{
	return !nla_put_string(skb, RDGRAM_A_VERSION, RDGRAM_VERSION) &&
	       rdgram_put_u32(skb, RDGRAM_A_ABI_VERSION, RDGRAM_ABI_VERSION) &&
	       rdgram_put_u32(skb, RDGRAM_A_WIRE_VERSION, RDGRAM_WIRE_VERSION);
}

static bool rdgram_put_totals(struct sk_buff *skb, struct net *net)
{
	u64 totals[RDGRAM_NR_COUNTERS];

	rdgram_registry_net_totals(net, totals);
	return rdgram_put_counters(skb, totals);
}

static int rdgram_answer(struct sk_buff *request, struct genl_info *info)
{
	struct sk_buff *skb = genlmsg_new(GENLMSG_DEFAULT_SIZE, GFP_KERNEL);
	u8 cmd = info->genlhdr->cmd;
	void *header;

	if (!skb)
		return -ENOMEM;
	header = genlmsg_put_reply(skb, info, &rdgram_family, 0, cmd);
	if (!header || !(cmd == RDGRAM_CMD_STATS_GET ? rdgram_put_totals(skb, genl_info_net(info)) :
						       rdgram_put_versions(skb))) {
		nlmsg_free(skb);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return genlmsg_reply(skb, info);
}

static int rdgram_filter_check(const struct nlattr *attr, struct netlink_ext_ack *extack)
{
	if (memchr_inv(nla_data(attr), 0, nla_len(attr)))
		return 0;
	NL_SET_ERR_MSG_ATTR(extack, attr, "a filter of 0 names nothing; leave it out");
	return -ERANGE;
}

static const struct nla_policy rdgram_filter_policy[RDGRAM_A_PID + 1] = {
	[RDGRAM_A_ENDPOINT]	= NLA_POLICY_VALIDATE_FN(NLA_U64, rdgram_filter_check),
	[RDGRAM_A_PID]		= NLA_POLICY_VALIDATE_FN(NLA_U32, rdgram_filter_check),
};

/* It refuses every attribute. */
static const struct nla_policy rdgram_empty_policy[RDGRAM_A_PAD + 1];

#define RDGRAM_LISTING(command) {		\
	.cmd		= command,		\
	.start		= rdgram_dump_start,	\
	.dumpit		= rdgram_dump_page,	\
	.done		= rdgram_dump_done,	\
	.policy		= rdgram_filter_policy,	\
	.maxattr	= RDGRAM_A_PID,		\
}

static const struct genl_ops rdgram_ops[] = {
	{ .cmd = RDGRAM_CMD_VERSION_GET, .doit = rdgram_answer },
	{ .cmd = RDGRAM_CMD_COUNTER_GET, .dumpit = rdgram_counter_dump },
	{ .cmd = RDGRAM_CMD_STATS_GET, .doit = rdgram_answer },
	RDGRAM_LISTING(RDGRAM_CMD_ENDPOINT_GET),
	RDGRAM_LISTING(RDGRAM_CMD_PEER_GET),
	RDGRAM_LISTING(RDGRAM_CMD_OP_GET),
	RDGRAM_LISTING(RDGRAM_CMD_ENDING_GET),
	{ .cmd = RDGRAM_CMD_SUBSCRIBE, .doit = rdgram_notify_subscribe },
	RDGRAM_LISTING(RDGRAM_CMD_PATH_GET),
	RDGRAM_LISTING(RDGRAM_CMD_REGION_GET),
};

static const struct genl_multicast_group rdgram_groups[] = {
	{ .name = RDGRAM_GENL_MCGRP_EVENTS, .flags = GENL_MCAST_CAP_NET_ADMIN },
};

struct genl_family rdgram_family __ro_after_init = {
	.name		= RDGRAM_GENL_NAME,
	.version	= RDGRAM_GENL_VERSION,
	.module		= THIS_MODULE,
	.netnsok	= true,
	.parallel_ops	= true,
	.policy		= rdgram_empty_policy,
	.maxattr	= RDGRAM_A_PAD,
	.ops		= rdgram_ops,
	.n_ops		= ARRAY_SIZE(rdgram_ops),
	.mcgrps		= rdgram_groups,
	.n_mcgrps	= ARRAY_SIZE(rdgram_groups),
};

int __init rdgram_admin_init(void)
{
	int err = rdgram_namespaces_init();

	if (err)
		return err;
	err = genl_register_family(&rdgram_family);
	if (err) {
		rdgram_namespaces_exit();
		return err;
	}
	rdgram_debugfs_init();
	return 0;
}

/* No queue is left. */
void rdgram_admin_exit(void)
{
	rdgram_debugfs_exit();
	/* Events must be out before the family's numbers can go to another. */
	flush_workqueue(rdgram_wq);
	genl_unregister_family(&rdgram_family);
	rdgram_namespaces_exit();
}
