// SPDX-License-Identifier: GPL-2.0 OR MIT
/* From netlink attributes to JSON, and from there to text. The keys are ABI. */
#include <netlink/attr.h>

#include "inspect.h"

struct field {
	const char *key;
	enum rdgram_attr attr;
	json_t *(*decode)(const struct nlattr *attr);
};

static uint64_t number_of(const struct nlattr *attr)
{
	return nla_len(attr) == sizeof(uint64_t) ? nla_get_u64(attr) : nla_get_u32(attr);
}

/* A length from the wire can be past the largest integer that Jansson has. */
static json_t *as_number(const struct nlattr *attr)
{
	return json_integer(number_of(attr) > INT64_MAX ? INT64_MAX : number_of(attr));
}

static json_t *as_boolean(const struct nlattr *attr)
{
	return json_boolean(number_of(attr));
}

/* Readers of JSON would round a number that uses all 64 bits. */
static json_t *as_hex(const struct nlattr *attr)
{
	return json_sprintf("0x%" PRIx64, number_of(attr));
}

static json_t *as_text(const struct nlattr *attr)
{
	return json_text(nla_get_string(attr));
}

static struct rdgram_addr address_of(const struct nlattr *attr)
{
	struct rdgram_addr addr = {};

	nla_memcpy(&addr, attr, sizeof(addr));
	return addr;
}

static json_t *as_address(const struct nlattr *attr)
{
	struct rdgram_addr addr = address_of(attr);

	return json_text(addr_text(&addr).text);
}

static json_t *as_id(const struct nlattr *attr)
{
	uint64_t id = address_of(attr).id;

	return id ? json_sprintf("0x%016" PRIx64, id) : json_null();
}

static json_t *as_error(const struct nlattr *attr)
{
	int status = nla_get_s32(attr);

	return status ? json_string(strerrorname_np(-status) ?: "unknown") : json_null();
}

static json_t *as_reason(const struct nlattr *attr)
{
	int status = nla_get_s32(attr);

	return status ? json_string(rdgram_strerror(status)) : json_null();
}

static json_t *as_counters(const struct nlattr *attr)
{
	json_t *values = must(json_object()), *counter;
	struct nlattr *value;
	size_t i;

	json_array_foreach(netlink_counters(), i, counter) {
		value = nla_find(nla_data(attr), nla_len(attr), record_number(counter, "index"));
		json_object_set_new(values, record_text(counter, "name"),
				    value ? as_number(value) : json_integer(0));
	}
	return values;
}

static json_t *name_of(const struct nlattr *attr, const char *const *names, size_t count)
{
	uint32_t value = nla_get_u32(attr);

	return json_string(value < count && names[value] ? names[value] : "unknown");
}

static json_t *as_state(const struct nlattr *attr)
{
	static const char *const names[] = {
		[RDGRAM_PEER_IDLE] = "idle",
		[RDGRAM_PEER_CONNECTING] = "connecting",
		[RDGRAM_PEER_LIVE] = "live",
		[RDGRAM_PEER_ENDED] = "ended",
	};

	return name_of(attr, names, ARRAY_SIZE(names));
}

static json_t *as_path_state(const struct nlattr *attr)
{
	static const char *const names[] = {
		[RDGRAM_PATH_NEW] = "new",
		[RDGRAM_PATH_LIVE] = "live",
		[RDGRAM_PATH_SPARE] = "spare",
		[RDGRAM_PATH_DEAD] = "dead",
		[RDGRAM_PATH_RETIRED] = "retired",
	};

	return name_of(attr, names, ARRAY_SIZE(names));
}

static json_t *as_stall(const struct nlattr *attr)
{
	static const char *const names[] = {
		[RDGRAM_STALL_NO_RECEIVE] = "no_receive",
		[RDGRAM_STALL_NO_ACK] = "no_ack",
		[RDGRAM_STALL_NO_MEMORY] = "no_memory",
		[RDGRAM_STALL_PAGE_FAULT] = "page_fault",
	};

	return name_of(attr, names, ARRAY_SIZE(names));
}

static json_t *as_kind(const struct nlattr *attr)
{
	static const char *const names[] = {
		[RDGRAM_ITEM_SEND] = "send",
		[RDGRAM_ITEM_RECV] = "recv",
		[RDGRAM_ITEM_PEEK] = "peek",
		[RDGRAM_ITEM_FLUSH] = "flush",
		[RDGRAM_ITEM_MESSAGE] = "message",
		[RDGRAM_ITEM_POOL] = "pool",
		[RDGRAM_ITEM_WRITE] = "write",
		[RDGRAM_ITEM_READ] = "read",
		[RDGRAM_ITEM_ATOMIC] = "atomic",
	};

	return name_of(attr, names, ARRAY_SIZE(names));
}

static json_t *as_phase(const struct nlattr *attr)
{
	static const char *const names[] = {
		[RDGRAM_PHASE_QUEUED] = "queued",
		[RDGRAM_PHASE_SENDING] = "sending",
		[RDGRAM_PHASE_WAITING] = "waiting",
		[RDGRAM_PHASE_MATCHED] = "matched",
		[RDGRAM_PHASE_EARLY] = "early",
		[RDGRAM_PHASE_UNMATCHED] = "unmatched",
		[RDGRAM_PHASE_DEFERRED] = "deferred",
		[RDGRAM_PHASE_CLAIMED] = "claimed",
		[RDGRAM_PHASE_ASKING] = "asking",
		[RDGRAM_PHASE_CANCELLED] = "cancelled",
		[RDGRAM_PHASE_SERVING] = "serving",
	};

	return name_of(attr, names, ARRAY_SIZE(names));
}

static json_t *as_region_flags(const struct nlattr *attr)
{
	/* In the order of RDGRAM_REGION_*. */
	static const char *const names[] = { "read", "write", "chosen_key", "events" };
	json_t *list = must(json_array());

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (nla_get_u32(attr) & 1U << i)
			json_array_append_new(list, json_string(names[i]));
	return list;
}

static json_t *as_drain(const struct nlattr *attr)
{
	static const char *const names[] = {
		[RDGRAM_DRAIN_BEGUN] = "draining",
		[RDGRAM_DRAIN_DONE] = "drained",
	};

	return name_of(attr, names, ARRAY_SIZE(names));
}

static json_t *as_event(const struct nlattr *attr)
{
	static const char *const names[] = {
		[RDGRAM_NOTICE_PEER_ENDED] = "ended",
		[RDGRAM_NOTICE_PEER_STALLED] = "stalled",
		[RDGRAM_NOTICE_PEER_LIMIT] = "peer_limit",
		[RDGRAM_NOTICE_ENDPOINT_ENDED] = "endpoint_ended",
		[RDGRAM_NOTICE_PEER_LIVE] = "live",
		[RDGRAM_NOTICE_PEER_DISCARDED] = "discarded",
		[RDGRAM_NOTICE_ENDPOINT_DRAINING] = "draining",
		[RDGRAM_NOTICE_ENDPOINT_DRAINED] = "drained",
	};

	return name_of(attr, names, ARRAY_SIZE(names));
}

static const struct field version_fields[] = {
	{ "version", RDGRAM_A_VERSION, as_text },
	{ "abi_version", RDGRAM_A_ABI_VERSION, as_number },
	{ "wire_version", RDGRAM_A_WIRE_VERSION, as_number },
	{}
};

static const struct field counter_fields[] = {
	{ "index", RDGRAM_A_COUNTER_INDEX, as_number },
	{ "name", RDGRAM_A_COUNTER_NAME, as_text },
	{ "help", RDGRAM_A_COUNTER_HELP, as_text },
	{}
};

static const struct field stats_fields[] = {
	{ "counters", RDGRAM_A_COUNTERS, as_counters },
	{}
};

static const struct field owner_fields[] = {
	{ "endpoint", RDGRAM_A_ENDPOINT, as_number },
	{ "address", RDGRAM_A_ADDRESS, as_address },
	{ "id", RDGRAM_A_ADDRESS, as_id },
	{ "pid", RDGRAM_A_PID, as_number },
	{ "uid", RDGRAM_A_UID, as_number },
	{ "process", RDGRAM_A_COMM, as_text },
	{}
};

static const struct field status_fields[] = {
	{ "error", RDGRAM_A_STATUS, as_error },
	{ "reason", RDGRAM_A_STATUS, as_reason },
	{}
};

static const struct field endpoint_fields[] = {
	{ "queue", RDGRAM_A_QUEUE, as_number },
	{ "number", RDGRAM_A_NUMBER, as_number },
	{ "peers", RDGRAM_A_PEERS, as_number },
	{ "handshakes", RDGRAM_A_HANDSHAKES, as_number },
	{ "messages", RDGRAM_A_MESSAGES, as_number },
	{ "buffered", RDGRAM_A_BUFFERED, as_number },
	{ "budget", RDGRAM_A_BUDGET, as_number },
	{ "window", RDGRAM_A_WINDOW, as_number },
	{ "mtu", RDGRAM_A_MTU, as_number },
	{ "max_peers", RDGRAM_A_MAX_PEERS, as_number },
	{ "max_envelopes", RDGRAM_A_MAX_ENVELOPES, as_number },
	{ "peer_timeout_ms", RDGRAM_A_PEER_TIMEOUT_MS, as_number },
	{ "stall_ms", RDGRAM_A_STALL_MS, as_number },
	{ "drain", RDGRAM_A_DRAIN, as_drain },
	{ "shared", RDGRAM_A_SHARED, as_boolean },
	{ "late_drops", RDGRAM_A_LATE_DROPS, as_number },
	{ "regions", RDGRAM_A_REGIONS, as_number },
	{ "max_regions", RDGRAM_A_MAX_REGIONS, as_number },
	{}
};

static const struct field peer_name_fields[] = {
	{ "peer", RDGRAM_A_PEER, as_number },
	{ "peer_address", RDGRAM_A_PEER_ADDRESS, as_address },
	{ "peer_id", RDGRAM_A_PEER_ADDRESS, as_id },
	{}
};

static const struct field peer_fields[] = {
	{ "state", RDGRAM_A_STATE, as_state },
	{ "stall", RDGRAM_A_STALL, as_stall },
	{ "stall_ms", RDGRAM_A_STALL_MS, as_number },
	{ "rtt_ns", RDGRAM_A_RTT_NS, as_number },
	{ "window", RDGRAM_A_WINDOW, as_number },
	{ "in_flight", RDGRAM_A_IN_FLIGHT, as_number },
	{ "mtu", RDGRAM_A_MTU, as_number },
	{ "sends", RDGRAM_A_SENDS, as_number },
	{ "messages", RDGRAM_A_MESSAGES, as_number },
	{ "buffered", RDGRAM_A_BUFFERED, as_number },
	{ "credit", RDGRAM_A_CREDIT, as_number },
	{ "max_envelopes", RDGRAM_A_MAX_ENVELOPES, as_number },
	{ "uncredited", RDGRAM_A_UNCREDITED, as_number },
	{ "probes", RDGRAM_A_PROBES, as_number },
	{ "progress_ns", RDGRAM_A_PROGRESS_NS, as_number },
	{ "heard_ns", RDGRAM_A_HEARD_NS, as_number },
	{ "drain", RDGRAM_A_DRAIN, as_drain },
	{ "shared", RDGRAM_A_SHARED, as_boolean },
	{}
};

static const struct field path_fields[] = {
	{ "index", RDGRAM_A_PATH_INDEX, as_number },
	{ "path", RDGRAM_A_PATH, as_number },
	{ "state", RDGRAM_A_PATH_STATE, as_path_state },
	{ "local", RDGRAM_A_LOCAL, as_address },
	{ "remote", RDGRAM_A_REMOTE, as_address },
	{ "flow", RDGRAM_A_FLOW, as_number },
	{ "rtt_ns", RDGRAM_A_RTT_NS, as_number },
	{ "window", RDGRAM_A_WINDOW, as_number },
	{ "mtu", RDGRAM_A_MTU, as_number },
	{ "packets", RDGRAM_A_PACKETS, as_number },
	{ "lost", RDGRAM_A_LOST, as_number },
	{}
};

static const struct field op_fields[] = {
	{ "kind", RDGRAM_A_KIND, as_kind },
	{ "phase", RDGRAM_A_PHASE, as_phase },
	{ "cookie", RDGRAM_A_COOKIE, as_hex },
	{ "tag", RDGRAM_A_TAG, as_hex },
	{ "ignore", RDGRAM_A_IGNORE, as_hex },
	{ "key", RDGRAM_A_REGION_KEY, as_hex },
	{ "offset", RDGRAM_A_REGION_OFFSET, as_hex },
	{ "size", RDGRAM_A_LENGTH, as_number },
	{ "done", RDGRAM_A_DONE, as_number },
	{ "age_ns", RDGRAM_A_AGE_NS, as_number },
	{}
};

static const struct field region_fields[] = {
	{ "key", RDGRAM_A_REGION_KEY, as_hex },
	{ "start", RDGRAM_A_REGION_START, as_hex },
	{ "size", RDGRAM_A_LENGTH, as_number },
	{ "flags", RDGRAM_A_REGION_FLAGS, as_region_flags },
	{ "context", RDGRAM_A_CONTEXT, as_hex },
	{}
};

static const struct field event_fields[] = {
	{ "event", RDGRAM_A_EVENT, as_event },
	{ "stall", RDGRAM_A_STALL, as_stall },
	{ "sends", RDGRAM_A_SENDS, as_number },
	{ "uncredited", RDGRAM_A_UNCREDITED, as_number },
	{ "age_ns", RDGRAM_A_AGE_NS, as_number },
	{}
};

#define LAYOUT_PARTS	5

static const struct field *const layouts[RDGRAM_CMD_MAX + 1][LAYOUT_PARTS] = {
	[RDGRAM_CMD_VERSION_GET] = { version_fields },
	[RDGRAM_CMD_COUNTER_GET] = { counter_fields },
	[RDGRAM_CMD_STATS_GET] = { stats_fields },
	[RDGRAM_CMD_ENDPOINT_GET] = { owner_fields, endpoint_fields, status_fields, stats_fields },
	[RDGRAM_CMD_PEER_GET] = { owner_fields, peer_name_fields, peer_fields, status_fields,
				  stats_fields },
	[RDGRAM_CMD_PATH_GET] = { owner_fields, peer_name_fields, path_fields },
	[RDGRAM_CMD_OP_GET] = { owner_fields, peer_name_fields, op_fields },
	[RDGRAM_CMD_ENDING_GET] = { owner_fields, peer_name_fields, event_fields, status_fields },
	[RDGRAM_CMD_EVENT] = { owner_fields, peer_name_fields, event_fields, status_fields },
	[RDGRAM_CMD_REGION_GET] = { owner_fields, region_fields },
};

json_t *record_decode(enum rdgram_cmd cmd, struct nlattr **attrs)
{
	json_t *record = must(json_object()), *value;
	const struct field *field;

	for (int i = 0; cmd <= RDGRAM_CMD_MAX && i < LAYOUT_PARTS; i++) {
		for (field = layouts[cmd][i]; field && field->key; field++) {
			const struct nlattr *attr = attrs[field->attr];

			value = attr ? field->decode(attr) : json_null();
			if (json_object_set_new(record, field->key, value))
				must(NULL);
		}
	}
	return record;
}

int64_t record_number(const json_t *record, const char *key)
{
	return json_integer_value(json_object_get(record, key));
}

const char *record_text(const json_t *record, const char *key)
{
	return json_string_value(json_object_get(record, key)) ?: "-";
}

bool record_is(const json_t *record, const char *key, const char *text)
{
	return !strcmp(record_text(record, key), text);
}

bool record_has(const json_t *record, const char *key)
{
	const json_t *value = json_object_get(record, key);

	return value && !json_is_null(value);
}

int64_t record_counter(const json_t *record, const char *name)
{
	return record_number(json_object_get(record, "counters"), name);
}

struct label record_count(const json_t *record, const char *key)
{
	struct label label = { "-" };

	if (record_has(record, key))
		snprintf(label.text, sizeof(label.text), "%" PRId64, record_number(record, key));
	return label;
}

struct label record_size(const json_t *record, const char *key)
{
	if (!record_has(record, key))
		return (struct label){ "-" };
	return size_text(record_number(record, key));
}

struct label record_duration(const json_t *record, const char *key)
{
	if (!record_has(record, key))
		return (struct label){ "-" };
	return duration_text(record_number(record, key));
}

struct label record_process(const json_t *record)
{
	struct label label;

	snprintf(label.text, sizeof(label.text), "%s[%.20s]", record_text(record, "process"),
		 record_count(record, "pid").text);
	return label;
}

struct label record_tag(const json_t *record)
{
	struct label label;

	if (record_is(record, "kind", "write") || record_is(record, "kind", "read") ||
	    record_is(record, "kind", "atomic")) {
		snprintf(label.text, sizeof(label.text), "%s+%s", record_text(record, "key"),
			 record_text(record, "offset"));
		return record_has(record, "key") ? label : (struct label){ "-" };
	}
	if (!record_has(record, "tag"))
		return (struct label){ "untagged" };
	if (record_is(record, "ignore", "0xffffffffffffffff"))
		return (struct label){ "any" };
	if (record_has(record, "ignore") && !record_is(record, "ignore", "0x0"))
		snprintf(label.text, sizeof(label.text), "%s/%s", record_text(record, "tag"),
			 record_text(record, "ignore"));
	else
		snprintf(label.text, sizeof(label.text), "%s", record_text(record, "tag"));
	return label;
}
