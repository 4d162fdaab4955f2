// SPDX-License-Identifier: GPL-2.0 OR MIT
/* From an endpoint's address to the port that has it, and what the endpoint costs there. */
#include <linux/cgroup_rdma.h>
#include <rdma/ib_addr.h>

#include "ud.h"

/* The connection manager passes over a device that only processes can use. */
static bool rdgram_ud_lacks_kernel_verbs(const struct rdma_dev_addr *addr)
{
	struct net_device *netdev = dev_get_by_index(addr->net, addr->bound_dev_if);
	struct ib_device *device;
	bool lacks;

	if (!netdev)
		return false;
	device = ib_device_get_by_netdev(netdev, RDMA_DRIVER_UNKNOWN);
	dev_put(netdev);
	if (!device)
		return false;
	lacks = !device->kverbs_provider;
	ib_device_put(device);
	return lacks;
}

static int rdgram_ud_id_bind(struct rdma_cm_id *id, const struct rdgram_addr *addr)
{
	struct sockaddr_storage ss;
	int err;

	rdgram_addr_to_sockaddr(addr, &ss);
	err = rdma_set_afonly(id, true) ?: rdma_bind_addr(id, (struct sockaddr *)&ss);
	if (err == -ENODEV && rdgram_ud_lacks_kernel_verbs(&id->route.addr.dev_addr))
		return -EPFNOSUPPORT;
	if (err)
		return err;
	/* A loopback address binds to no device. */
	if (!id->device)
		return -ENODEV;
	/* That is iWARP. */
	return rdma_cap_ib_cm(id->device, id->port_num) ? 0 : -ESOCKTNOSUPPORT;
}

/* The connection manager keeps the device for as long as the id is bound to it. */
static struct rdma_cm_id *rdgram_ud_id_create(struct rdgram_ud *ud, u16 port)
{
	struct rdgram_addr addr = ud->addr;
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(ud->net, rdgram_ud_query_answer, ud, RDMA_PS_UDP, IB_QPT_UD);
	if (IS_ERR(id))
		return id;
	addr.port = port;
	err = rdgram_ud_id_bind(id, &addr);
	if (err) {
		rdma_destroy_id(id);
		return ERR_PTR(err);
	}
	return id;
}

/* An id, to be destroyed, on the port that has the endpoint's address now. */
struct rdma_cm_id *rdgram_ud_locate(struct rdgram_ud *ud)
{
	return rdgram_ud_id_create(ud, 0);
}

/* Makes the listener, which does not listen yet. */
int rdgram_ud_bind(struct rdgram_ud *ud)
{
	struct rdma_cm_id *id = rdgram_ud_id_create(ud, ud->addr.port);
	struct rdgram_addr name;

	if (IS_ERR(id))
		return PTR_ERR(id);
	rdgram_addr_from_sockaddr(&name, RDGRAM_LINK_RDMA,
				  (struct sockaddr *)&id->route.addr.src_addr);
	ud->addr.port = name.port;
	ud->listener = id;
	return 0;
}

int rdgram_ud_listen(struct rdgram_ud *ud)
{
	int err = rdma_listen(ud->listener, 0);

	/* An id that was bound is in the wrong state only if its device is going. */
	return err == -EINVAL ? -ENODEV : err;
}

void rdgram_ud_unbind(struct rdgram_ud *ud)
{
	if (ud->listener)
		rdma_destroy_id(ud->listener);
	ud->listener = NULL;
}

/* The next queue pair is to be on the port that @id is bound to. */
void rdgram_ud_settle(struct rdgram_ud *ud, struct rdma_cm_id *id)
{
	struct rdma_dev_addr *bound = &id->route.addr.dev_addr;

	ud->ifindex = bound->bound_dev_if;
	ud->device = id->device;
	ud->port = id->port_num;
	ud->roce = rdma_protocol_roce(ud->device, ud->port);
	ud->pkey = ud->roce ? IB_DEFAULT_PKEY_FULL : ib_addr_get_pkey(bound);
}

#ifdef CONFIG_CGROUP_RDMA
static enum rdmacg_resource_type rdgram_ud_charge_type(int i)
{
	return i ? RDMACG_RESOURCE_HCA_OBJECT : RDMACG_RESOURCE_HCA_HANDLE;
}

/* The kernel charges only the current process, so this is for the one that opens. */
int rdgram_ud_charge(struct rdgram_ud *ud)
{
	int i, err = 0;

	for (i = 0; i < RDGRAM_UD_CHARGES && !err; i++)
		err = rdmacg_try_charge(&ud->charges[i], &ud->device->cg_device,
					rdgram_ud_charge_type(i));
	if (err)
		rdgram_ud_uncharge(ud);
	return err == -EAGAIN ? -EDQUOT : err;
}

void rdgram_ud_uncharge(struct rdgram_ud *ud)
{
	int i;

	for (i = 0; i < RDGRAM_UD_CHARGES && ud->charges[i]; i++) {
		rdmacg_uncharge(ud->charges[i], &ud->device->cg_device, rdgram_ud_charge_type(i));
		ud->charges[i] = NULL;
	}
}
#else
int rdgram_ud_charge(struct rdgram_ud *ud)
{
	return 0;
}

void rdgram_ud_uncharge(struct rdgram_ud *ud)
{
}
#endif
