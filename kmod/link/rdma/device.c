// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Devices: their endpoints, their events and their removal. */
#include "ud.h"

struct rdgram_ud_device {
	struct list_head node;
	struct list_head uds;
	struct ib_event_handler events;
	u32 epochs[];			/* by port number. No two ports ever have the same. */
};

DECLARE_RWSEM(rdgram_ud_moves);
/* Guards the list of devices, their client data, and all in that. */
static DEFINE_MUTEX(rdgram_ud_devices_lock);
static LIST_HEAD(rdgram_ud_devices);
static u32 rdgram_ud_last_epoch;

/* While rdgram_ud_moves is held, the answer stays true. */
bool rdgram_ud_device_is_present(struct ib_device *device)
{
	return ib_get_client_data(device, &rdgram_ud_client);
}

/* From here the endpoint hears of its port's events, and ends with its device. */
int rdgram_ud_device_join(struct rdgram_ud *ud)
{
	struct rdgram_ud_device *dev;

	mutex_lock(&rdgram_ud_devices_lock);
	dev = ib_get_client_data(ud->device, &rdgram_ud_client);
	if (dev) {
		list_add_tail(&ud->on_device, &dev->uds);
		atomic_set(&ud->port_epoch, dev->epochs[ud->port]);
	}
	mutex_unlock(&rdgram_ud_devices_lock);
	return dev ? 0 : -ENODEV;
}

void rdgram_ud_device_leave(struct rdgram_ud *ud)
{
	mutex_lock(&rdgram_ud_devices_lock);
	list_del(&ud->on_device);
	mutex_unlock(&rdgram_ud_devices_lock);
}

static void rdgram_ud_device_tell(struct rdgram_ud_device *dev, enum rdgram_ud_chore chore)
{
	struct rdgram_ud *ud;

	list_for_each_entry(ud, &dev->uds, on_device)
		rdgram_ud_mend_soon(ud, chore);
}

/* The paths from this port may have changed. */
static void rdgram_ud_port_changed(struct rdgram_ud_device *dev, u32 port)
{
	struct rdgram_ud *ud;

	dev->epochs[port] = ++rdgram_ud_last_epoch;
	list_for_each_entry(ud, &dev->uds, on_device)
		if (ud->port == port)
			atomic_set(&ud->port_epoch, dev->epochs[port]);
}

/* The RDMA core calls this where it may sleep, once its caches are up to date. */
static void rdgram_ud_device_event(struct ib_event_handler *handler, struct ib_event *event)
{
	struct rdgram_ud_device *other, *dev = container_of(handler, typeof(*dev), events);

	mutex_lock(&rdgram_ud_devices_lock);
	switch (event->event) {
	case IB_EVENT_PKEY_CHANGE:
		rdgram_ud_device_tell(dev, RDGRAM_UD_CHECK_PKEY);
		break;
	case IB_EVENT_GID_CHANGE:
		/* A bond that keeps its MAC address fails over with no other sign. */
		list_for_each_entry(other, &rdgram_ud_devices, node)
			rdgram_ud_device_tell(other, RDGRAM_UD_CHECK_ADDRESS);
		fallthrough;
	case IB_EVENT_PORT_ACTIVE:
	case IB_EVENT_LID_CHANGE:
	case IB_EVENT_CLIENT_REREGISTER:
		if (rdma_is_port_valid(event->device, event->element.port_num))
			rdgram_ud_port_changed(dev, event->element.port_num);
		break;
	default:
		break;
	}
	mutex_unlock(&rdgram_ud_devices_lock);
}

static int rdgram_ud_device_add(struct ib_device *device)
{
	struct rdgram_ud_device *dev;
	u32 port;

	dev = kzalloc(struct_size(dev, epochs, rdma_end_port(device) + 1), GFP_KERNEL);
	if (!dev)
		return -ENOMEM;
	INIT_LIST_HEAD(&dev->uds);
	INIT_IB_EVENT_HANDLER(&dev->events, device, rdgram_ud_device_event);
	ib_register_event_handler(&dev->events);

	mutex_lock(&rdgram_ud_devices_lock);
	rdma_for_each_port(device, port)
		rdgram_ud_port_changed(dev, port);
	list_add_tail(&dev->node, &rdgram_ud_devices);
	ib_set_client_data(device, &rdgram_ud_client, dev);
	mutex_unlock(&rdgram_ud_devices_lock);
	return 0;
}

/* Moves the first of @from to the end of @to, and returns it with a reference. */
static struct rdgram_ud *rdgram_ud_take(struct list_head *from, struct list_head *to)
{
	struct rdgram_ud *ud;

	mutex_lock(&rdgram_ud_devices_lock);
	ud = list_first_entry_or_null(from, struct rdgram_ud, on_device);
	if (ud) {
		kref_get(&ud->refs);
		list_move_tail(&ud->on_device, to);
	}
	mutex_unlock(&rdgram_ud_devices_lock);
	return ud;
}

static void rdgram_ud_device_remove(struct ib_device *device, void *data)
{
	struct rdgram_ud_device *dev = data;
	struct rdgram_ud *ud;
	LIST_HEAD(stopped);

	down_write(&rdgram_ud_moves);
	mutex_lock(&rdgram_ud_devices_lock);
	ib_set_client_data(device, &rdgram_ud_client, NULL);
	list_del(&dev->node);
	mutex_unlock(&rdgram_ud_devices_lock);
	up_write(&rdgram_ud_moves);
	ib_unregister_event_handler(&dev->events);

	while ((ud = rdgram_ud_take(&dev->uds, &stopped))) {
		rdgram_ud_fail(ud);
		rdgram_ud_put(ud);
	}
	/* The teardowns run side by side, and each takes itself off the list. */
	while ((ud = rdgram_ud_take(&stopped, &stopped))) {
		flush_work(&ud->teardown);
		rdgram_ud_put(ud);
	}
	kfree(dev);
}

struct ib_client rdgram_ud_client = {
	.name = KBUILD_MODNAME,
	.add = rdgram_ud_device_add,
	.remove = rdgram_ud_device_remove,
};
