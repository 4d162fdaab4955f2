// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What 'rdgram doctor' checks of the host itself. */
#include <limits.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <linux/ethtool.h>
#include <linux/sockios.h>

#include "doctor.h"
#include "session.h"

static bool file_mentions(const char *path, const char *text)
{
	FILE *file = fopen(path, "re");
	bool found = false;
	char *line = NULL;
	size_t size = 0;

	if (!file)
		return false;
	while (!found && getline(&line, &size, file) > 0)
		found = strstr(line, text);
	free(line);
	fclose(file);
	return found;
}

/* @file is as "/rdgram.ko". */
static bool module_installed(const char *file)
{
	char path[PATH_MAX];
	struct utsname name;

	uname(&name);
	snprintf(path, sizeof(path), "/lib/modules/%s/modules.dep", name.release);
	return file_mentions(path, file);
}

bool check_module(void)
{
	if (netlink_available()) {
		finding("module", VERDICT_OK, NULL, "rdgram is loaded");
		return true;
	}
	if (!module_installed("/rdgram.ko"))
		finding("module", VERDICT_FAULT,
			"install rdgram-dkms and this kernel's headers, and run 'sudo modprobe rdgram'",
			"rdgram is not loaded, and not installed for the running kernel");
	else if (file_mentions("/sys/module/module/parameters/sig_enforce", "Y") ||
		 file_mentions("/sys/kernel/security/lockdown", "[integrity]"))
		finding("module", VERDICT_FAULT,
			"enrol the module's signing key with mokutil, and run 'sudo modprobe rdgram'",
			"rdgram is not loaded, and this kernel loads only signed modules");
	else
		finding("module", VERDICT_FAULT, "run 'sudo modprobe rdgram'",
			"rdgram is not loaded");
	return false;
}

void check_permissions(void)
{
	struct rdgram_queue *queue;
	int err = rdgram_queue_open(&queue, NULL);

	if (err) {
		finding("permissions", VERDICT_FAULT, device_problem(err),
			"this user cannot open /dev/rdgram");
		return;
	}
	rdgram_queue_close(queue, 0);
	finding("permissions", VERDICT_OK, NULL, "this user can open /dev/rdgram");
}

void check_versions(void)
{
	json_t *module = netlink_get(RDGRAM_CMD_VERSION_GET);
	enum verdict verdict = VERDICT_OK;

	if (record_number(module, "abi_version") != RDGRAM_ABI_VERSION)
		verdict = VERDICT_FAULT;
	else if (!record_is(module, "version", RDGRAM_VERSION) ||
		 strcmp(rdgram_version(), RDGRAM_VERSION) != 0)
		verdict = VERDICT_WARNING;
	finding("versions", verdict,
		verdict ? "install one version of all three, and reload the module" : NULL,
		"module %s (ABI %s, wire %s), library %s, command %s",
		record_text(module, "version"), record_count(module, "abi_version").text,
		record_count(module, "wire_version").text, rdgram_version(), RDGRAM_VERSION);
	json_decref(module);
}

static bool interface_ask(int fd, const char *name, unsigned long request, struct ifreq *ifr)
{
	snprintf(ifr->ifr_name, sizeof(ifr->ifr_name), "%s", name);
	return !ioctl(fd, request, ifr);
}

static bool offload_is_off(int fd, const char *name, uint32_t cmd)
{
	struct ethtool_drvinfo driver = { .cmd = ETHTOOL_GDRVINFO };
	struct ethtool_value value = { .cmd = cmd };
	struct ifreq ifr = { .ifr_data = (void *)&driver };

	/* A veth hands buffers over whole, so it has nothing to merge. */
	if (cmd == ETHTOOL_GGRO && interface_ask(fd, name, SIOCETHTOOL, &ifr) &&
	    !strcmp(driver.driver, "veth"))
		return false;
	ifr.ifr_data = (void *)&value;
	return interface_ask(fd, name, SIOCETHTOOL, &ifr) && !value.data;
}

static void check_interface(int fd, const char *name)
{
	static const struct {
		uint32_t cmd;
		const char *option;
		const char *meaning;
	} offloads[] = {
		{ ETHTOOL_GTXCSUM, "tx", "transmit checksums" },
		{ ETHTOOL_GSG, "sg", "scatter-gather" },
		{ ETHTOOL_GGSO, "gso", "GSO" },
		{ ETHTOOL_GGRO, "gro", "GRO" },
	};
	bool all_on = true;
	char cure[64];

	for (size_t i = 0; i < ARRAY_SIZE(offloads); i++) {
		if (!offload_is_off(fd, name, offloads[i].cmd))
			continue;
		snprintf(cure, sizeof(cure), "run 'sudo ethtool -K %s %s on'", name,
			 offloads[i].option);
		finding("offloads", VERDICT_WARNING, cure, "%s has %s off, which slows bulk data",
			name, offloads[i].meaning);
		all_on = false;
	}
	if (all_on)
		finding("offloads", VERDICT_OK, NULL, "%s has those that rdgram uses", name);
}

void check_offloads(void)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct if_nameindex *interfaces = if_nameindex(), *interface;
	bool any = false;

	if (fd < 0 || !interfaces)
		die("cannot list the network interfaces: %s", strerror(errno));
	for (interface = interfaces; interface->if_name; interface++) {
		struct ifreq ifr = {};

		if (!interface_ask(fd, interface->if_name, SIOCGIFFLAGS, &ifr) ||
		    (ifr.ifr_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
			continue;
		check_interface(fd, interface->if_name);
		any = true;
	}
	if (!any)
		finding("offloads", VERDICT_OK, NULL, "no interface but loopback is up");
	if_freenameindex(interfaces);
	close(fd);
}

static void check_port(const json_t *row)
{
	const char *device = record_text(row, "device");
	int64_t port = record_number(row, "port");

	if (record_has(row, "problem"))
		finding("rdma", VERDICT_WARNING, "none; its interface still carries udp://",
			"%s is unusable: %s", device, record_text(row, "problem"));
	else if (!record_is(row, "state", "up"))
		finding("rdma", VERDICT_WARNING,
			"check the cable and 'ip link', and on InfiniBand the subnet manager",
			"%s port %" PRId64 " is not active: %s", device, port,
			record_text(row, "state"));
	else if (!record_has(row, "address"))
		finding("rdma", VERDICT_WARNING, "give its network interface an IP address",
			"%s port %" PRId64 " has no address", device, port);
	else
		finding("rdma", VERDICT_OK, NULL, "%s port %" PRId64 " is up, as %s", device, port,
			record_text(row, "address"));
}

static bool same_port(const json_t *a, const json_t *b)
{
	return record_is(a, "device", record_text(b, "device")) &&
	       record_number(a, "port") == record_number(b, "port");
}

void check_rdma(void)
{
	json_t *rows = must(json_array()), *row, *last = NULL;
	bool complete = devices_list(rows);
	size_t i;

	json_array_foreach(rows, i, row) {
		if (!record_is(row, "link", "rdma") || (last && same_port(row, last)))
			continue;
		check_port(row);
		last = row;
	}
	if (!complete)
		finding("rdma", VERDICT_WARNING, "check the access to /dev/infiniband",
			"not every device could be queried");
	else if (!last)
		finding("rdma", VERDICT_OK, NULL, "there is no RDMA port, so only udp:// works");
	if (last && access("/sys/module/rdgram_rdma", F_OK) && !module_installed("/rdgram_rdma.ko"))
		finding("rdma", VERDICT_WARNING, "build the modules again for a kernel with RDMA",
			"rdgram_rdma is not installed, so rdma:// cannot work");
	json_decref(rows);
}
