// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * While a host has a socket with UDP_GRO, a static key adds a test to the way of
 * every UDP packet. Flipping it patches the kernel and interrupts every CPU. The
 * anchor is an unbound socket that keeps the key on until a moment after the last
 * endpoint, so that neither a quick run of endpoints nor an idle module costs others.
 */
#include <linux/workqueue.h>
#include <net/udp.h>

#include "udp.h"

#define RDGRAM_UDP_LINGER	HZ

static DEFINE_MUTEX(rdgram_udp_anchor_mutex);
static struct socket *rdgram_udp_anchor;
static unsigned int rdgram_udp_anchor_users;

static void rdgram_udp_anchor_expire(struct work_struct *work)
{
	mutex_lock(&rdgram_udp_anchor_mutex);
	if (rdgram_udp_anchor && !rdgram_udp_anchor_users) {
		sock_release(rdgram_udp_anchor);
		rdgram_udp_anchor = NULL;
	}
	mutex_unlock(&rdgram_udp_anchor_mutex);
}

static DECLARE_DELAYED_WORK(rdgram_udp_anchor_work, rdgram_udp_anchor_expire);

/* An IPv6 socket holds the keys of both families. */
static struct socket *rdgram_udp_anchor_create(void)
{
	struct socket *sock;

	if (sock_create_kern(&init_net, AF_INET6, SOCK_DGRAM, IPPROTO_UDP, &sock) &&
	    sock_create_kern(&init_net, AF_INET, SOCK_DGRAM, IPPROTO_UDP, &sock))
		return NULL;
	rdgram_udp_set(sock, SOL_UDP, UDP_GRO, 1);
	return sock;
}

/* An endpoint works without the anchor, so this cannot fail. */
void rdgram_udp_anchor_get(void)
{
	mutex_lock(&rdgram_udp_anchor_mutex);
	rdgram_udp_anchor_users++;
	if (!rdgram_udp_anchor)
		rdgram_udp_anchor = rdgram_udp_anchor_create();
	mutex_unlock(&rdgram_udp_anchor_mutex);
}

void rdgram_udp_anchor_put(void)
{
	mutex_lock(&rdgram_udp_anchor_mutex);
	if (!--rdgram_udp_anchor_users)
		mod_delayed_work(system_long_wq, &rdgram_udp_anchor_work, RDGRAM_UDP_LINGER);
	mutex_unlock(&rdgram_udp_anchor_mutex);
}

void rdgram_udp_anchor_exit(void)
{
	flush_delayed_work(&rdgram_udp_anchor_work);
}
