// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The FI_RDGRAM_* parameters: their defaults, their ranges and their help texts. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "provider.h"

#define MODULE_PARAMS	"/sys/module/rdgram/parameters/"
#define BAD_PARAM(...)	({ FI_WARN(&rdfi_provider, FI_LOG_CORE, __VA_ARGS__); -FI_EINVAL; })

static const struct {
	const char *name;
	const char *help;
} texts[] = {
	{ "iface", "Network interface to use, or a list to stripe over (default: any that works)" },
	{ "link", "Link to use, udp or rdma, or a list of both (default: udp)" },
	{ "ports", "Port, or range such as 20020-20099, for endpoints (default: any)" },
	{ "key", "Secret that all endpoints of a job must share (default: none)" },
	{ "key_file", "File that holds that secret, as for the rdgram command (default: none)" },
};

/* libfabric turns a name into capitals. A default of 0 leaves the choice to others. */
#define NUMBER(name, field, min, max, fallback, help) \
	{ name, offsetof(struct rdfi_params, field), min, max, fallback, help }

static const struct number {
	const char *name;
	size_t offset;
	uint64_t min, max, fallback;
	const char *help;
} numbers[] = {
	NUMBER("TIMEOUT", timeout_ms, 100, 3600000, 0,
	       "Milliseconds of silence that end a peer (default: the module's)"),
	NUMBER("TX_SIZE", tx_size, 1, RDFI_LIMIT_MAX, RDFI_LIMIT_MAX,
	       "Sends that may be pending (default: 1048576)"),
	NUMBER("PEER_TX_SIZE", peer_tx_size, 1, RDFI_LIMIT_MAX, 0,
	       "Sends that may be pending to one peer (default: a quarter of all, or 4096)"),
	NUMBER("RX_SIZE", rx_size, 1, RDFI_LIMIT_MAX, RDFI_LIMIT_MAX,
	       "Receives that may be posted (default: 1048576)"),
	NUMBER("BUDGET", budget, RDFI_BUDGET_MIN, RDFI_BUDGET_MAX, RDFI_BUDGET_MAX,
	       "Bytes of messages kept while they have no receive (default: a quarter of memory)"),
	NUMBER("MAX_ENVELOPES", max_envelopes, 16, RDFI_LIMIT_MAX, RDFI_LIMIT_MAX,
	       "Messages from one peer that may wait for a receive (default: 1048576)"),
	NUMBER("MAX_PEERS", max_peers, 1, RDFI_LIMIT_MAX, RDFI_LIMIT_MAX,
	       "Peers of an endpoint (default: 1048576)"),
	NUMBER("WINDOW", window, 64 << 10, 64 << 20, 0,
	       "Bytes in transit, and bytes injected for one peer (default: the module's)"),
	NUMBER("DSCP", dscp, 0, RDFI_DSCP_MAX, 0,
	       "DSCP of an endpoint's packets, 0 to 63 (default: the link's)"),
	NUMBER("ARENA", arena, 0, 1, 0,
	       "1 lets messages of up to 4 KiB arrive without a system call (default: 0)"),
};

/* Numbers are strings too, because libfabric's own parser would take "10s" for 10. */
void rdfi_params_define(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		fi_param_define(&rdfi_provider, texts[i].name, FI_PARAM_STRING, "%s",
				texts[i].help);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		fi_param_define(&rdfi_provider, numbers[i].name, FI_PARAM_STRING, "%s",
				numbers[i].help);
}

static const char *param(const char *name)
{
	char *value = NULL;

	fi_param_get_str(&rdfi_provider, name, &value);
	return value && *value ? value : NULL;
}

/* The module's parameters that our larger defaults replace, with the values that it ships with. */
static const struct {
	const char *name, *path, *shipped;
} site_limits[] = {
	{ "BUDGET", MODULE_PARAMS "budget", "67108864\n" },
	{ "MAX_ENVELOPES", MODULE_PARAMS "max_envelopes", "16384\n" },
	{ "MAX_PEERS", MODULE_PARAMS "max_peers", "16384\n" },
};

/* A limit that the site has set for the host holds for us too. */
static uint64_t default_of(const struct number *number)
{
	uint64_t value = number->fallback;
	char text[32];
	FILE *file;

	for (size_t i = 0; i < ARRAY_SIZE(site_limits); i++) {
		if (strcmp(site_limits[i].name, number->name) != 0)
			continue;
		file = fopen(site_limits[i].path, "re");
		if (!file)
			break;
		if (fgets(text, sizeof(text), file) && strcmp(text, site_limits[i].shipped) != 0)
			value = strtoull(text, NULL, 10);
		fclose(file);
	}
	return value;
}

static int read_number(struct rdfi_params *params, const struct number *number)
{
	uint64_t *value = (uint64_t *)((char *)params + number->offset);
	const char *text = param(number->name);
	char *end;

	if (!text) {
		*value = default_of(number);
		return 0;
	}
	*value = strtoull(text, &end, 10);
	if (end == text || *end || *value < number->min || *value > number->max)
		return BAD_PARAM("FI_RDGRAM_%s is '%s', not a number from %" PRIu64 " to %" PRIu64
				 "\n", number->name, text, number->min, number->max);
	return 0;
}

static int read_ports(struct rdfi_params *params)
{
	const char *text = param("ports");
	unsigned long first, last;
	char *end;

	if (!text)
		return 0;
	first = strtoul(text, &end, 10);
	last = *end == '-' && isdigit((unsigned char)end[1]) ? strtoul(end + 1, &end, 10) : first;
	if (*end || !first || first > last || last > UINT16_MAX)
		return BAD_PARAM("FI_RDGRAM_PORTS is '%s', not a port or a range such as %s\n",
				 text, "20020-20099");
	params->first_port = first;
	params->last_port = last;
	return 0;
}

static int read_key(struct rdfi_key *key)
{
	const char *text = param("key"), *path = param("key_file");
	int len;

	if (text && path)
		return BAD_PARAM("FI_RDGRAM_KEY and FI_RDGRAM_KEY_FILE are both set\n");
	if (text && strlen(text) > RDGRAM_KEY_MAX)
		return BAD_PARAM("FI_RDGRAM_KEY is longer than %d bytes\n", RDGRAM_KEY_MAX);
	if (text)
		rdfi_key_set(key, text, strlen(text));
	if (!path)
		return 0;

	len = rdgram_key_read(path, key->bytes, sizeof(key->bytes));
	if (len < 0)
		return BAD_PARAM("FI_RDGRAM_KEY_FILE: %s: %s\n", path,
				 len == -ENODATA ? "the key is empty" :
				 len == -EFBIG ? "the key is too long" : strerror(-len));
	key->len = len;
	return 0;
}

/* Returns how many names the list has, or 0 if it has too many, or one that does not fit. */
static size_t split_list(const char *text, char names[][IF_NAMESIZE], size_t max)
{
	for (size_t count = 0; count < max; count++) {
		size_t len = strcspn(text, ",");

		if (!len || len >= IF_NAMESIZE)
			return 0;
		snprintf(names[count], IF_NAMESIZE, "%.*s", (int)len, text);
		if (!text[len])
			return count + 1;
		text += len + 1;
	}
	return 0;
}

static int read_ifaces(struct rdfi_params *params)
{
	const char *text = param("iface");

	if (!text)
		return 0;
	params->iface_count = split_list(text, params->ifaces, RDFI_IFACES_MAX);
	if (!params->iface_count)
		return BAD_PARAM("FI_RDGRAM_IFACE is '%s', not up to %d names, each 1 to %d long\n",
				 text, RDFI_IFACES_MAX, IF_NAMESIZE - 1);
	return 0;
}

static int read_links(struct rdfi_params *params)
{
	char names[ARRAY_SIZE(params->links)][IF_NAMESIZE];
	const char *text = param("link") ?: "udp";
	uint8_t *links = params->links;

	params->link_count = split_list(text, names, ARRAY_SIZE(names));
	for (size_t i = 0; i < params->link_count; i++)
		links[i] = rdfi_link_parse(names[i]);
	if (!links[0] || links[0] == links[1] || (params->link_count > 1 && !links[1]))
		return BAD_PARAM("FI_RDGRAM_LINK is '%s', not udp or rdma, or a list of both\n",
				 text);
	return 0;
}

/* On success the caller ends with rdfi_key_clear() of the key. */
int rdfi_params_read(struct rdfi_params *params)
{
	*params = (struct rdfi_params){};
	if (read_ifaces(params) || read_links(params))
		return -FI_EINVAL;
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (read_number(params, &numbers[i]))
			return -FI_EINVAL;
	return read_ports(params) ?: read_key(&params->key);
}
