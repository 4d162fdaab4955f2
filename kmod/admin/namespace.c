// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The state of each network namespace. An open endpoint holds its namespace. */
#include <net/netns/generic.h>

#include "inspect.h"

static unsigned int rdgram_net_id __read_mostly;

struct rdgram_net *rdgram_net(struct net *net)
{
	return net_generic(net, rdgram_net_id);
}

static int __net_init rdgram_net_init(struct net *net)
{
	struct rdgram_net *rn = rdgram_net(net);

	rn->net = net;
	spin_lock_init(&rn->lock);
	rdgram_notify_init(rn);
	return 0;
}

static void __net_exit rdgram_net_exit(struct net *net)
{
	rdgram_notify_exit(rdgram_net(net));
	rdgram_endings_free(rdgram_net(net));
}

static struct pernet_operations rdgram_net_ops = {
	.init	= rdgram_net_init,
	.exit	= rdgram_net_exit,
	.id	= &rdgram_net_id,
	.size	= sizeof(struct rdgram_net),
};

static int rdgram_netlink_event(struct notifier_block *block, unsigned long event, void *data)
{
	const struct netlink_notify *notify = data;

	if (event == NETLINK_URELEASE && notify->protocol == NETLINK_GENERIC)
		rdgram_notify_sweep(rdgram_net(notify->net));
	return NOTIFY_DONE;
}

static struct notifier_block rdgram_netlink_notifier = { .notifier_call = rdgram_netlink_event };

int rdgram_namespaces_init(void)
{
	int err = register_pernet_subsys(&rdgram_net_ops);

	if (err)
		return err;
	err = netlink_register_notifier(&rdgram_netlink_notifier);
	if (err)
		unregister_pernet_subsys(&rdgram_net_ops);
	return err;
}

void rdgram_namespaces_exit(void)
{
	netlink_unregister_notifier(&rdgram_netlink_notifier);
	unregister_pernet_subsys(&rdgram_net_ops);
}
