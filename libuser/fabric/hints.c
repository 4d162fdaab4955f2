// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Whether the provider can do what an fi_info asks for. */
#include "provider.h"

#define CAPS		(RDFI_TX_CAPS | RDFI_RX_CAPS | RDFI_COMM_CAPS)
#define FIRST_CAPS	(FI_MSG | FI_TAGGED | FI_SEND | FI_RECV | FI_DIRECTED_RECV | FI_SOURCE | \
			 RDFI_COMM_CAPS)
#define ONE_SIDED_CAPS	(FI_RMA | FI_ATOMIC)
#define ACCESS_CAPS	(FI_READ | FI_WRITE | RDFI_REMOTE_CAPS)

/* What a domain has, or has at most. */
static const struct bounds {
	uint64_t	caps;
	uint64_t	tx_flags;
	uint64_t	rx_flags;
	uint64_t	order;
	size_t		order_size;
	size_t		rma_iov_limit;
	size_t		contexts;	/* shared ones of an endpoint */
	size_t		counters;
} plain_bounds = {
	.caps = FIRST_CAPS,
	.tx_flags = RDFI_TX_OP_FLAGS & ~FI_DELIVERY_COMPLETE,
	.rx_flags = RDFI_RX_OP_FLAGS & ~FI_MULTI_RECV,
	.order = FI_ORDER_SAS,
}, extended_bounds = {
	.caps = CAPS,
	.tx_flags = RDFI_TX_OP_FLAGS,
	.rx_flags = RDFI_RX_OP_FLAGS,
	.order = FI_ORDER_SAS | RDFI_ATOMIC_ORDER,
	.order_size = RDGRAM_ATOMIC_BYTES,
	.rma_iov_limit = 1,
	.contexts = 1,
	.counters = SIZE_MAX,
};

static bool require(bool holds, const char *what)
{
	if (!holds)
		FI_INFO(&rdfi_provider, FI_LOG_CORE, "unsupported request: not %s\n", what);
	return holds;
}

#define REQUIRE(condition)	require(condition, #condition)
#define ONLY(bits, allowed)	require(!((bits) & ~(allowed)), #bits " within " #allowed)

static bool tx_acceptable(const struct fi_tx_attr *tx, const struct bounds *has)
{
	return ONLY(tx->caps, has->caps) &&
	       ONLY(tx->op_flags, has->tx_flags) &&
	       ONLY(tx->msg_order, has->order) &&
	       REQUIRE(!tx->comp_order) &&
	       REQUIRE(tx->size <= RDFI_LIMIT_MAX) &&
	       REQUIRE(tx->iov_limit <= RDGRAM_IOV_MAX) &&
	       REQUIRE(tx->rma_iov_limit <= has->rma_iov_limit);
}

static bool rx_acceptable(const struct fi_rx_attr *rx, const struct bounds *has)
{
	return ONLY(rx->caps, has->caps) &&
	       ONLY(rx->op_flags, has->rx_flags) &&
	       ONLY(rx->msg_order, has->order) &&
	       REQUIRE(!rx->comp_order) &&
	       REQUIRE(rx->size <= RDFI_LIMIT_MAX) &&
	       REQUIRE(rx->iov_limit <= RDGRAM_IOV_MAX) &&
	       REQUIRE((uint64_t)rx->total_buffered_recv <= RDFI_BUDGET_MAX);
}

static bool ep_acceptable(const struct fi_ep_attr *ep, const struct bounds *has)
{
	return REQUIRE(ep->type == FI_EP_UNSPEC || ep->type == FI_EP_RDM) &&
	       REQUIRE(ep->protocol == FI_PROTO_UNSPEC || ep->protocol == RDFI_FORMAT) &&
	       REQUIRE(ep->protocol_version <= 1) &&
	       REQUIRE(ep->max_msg_size <= SIZE_MAX / 2) &&
	       REQUIRE(ep->max_order_raw_size <= has->order_size) &&
	       REQUIRE(ep->max_order_war_size <= has->order_size) &&
	       REQUIRE(ep->max_order_waw_size <= has->order_size) &&
	       REQUIRE(ep->tx_ctx_cnt <= 1 ||
		       (ep->tx_ctx_cnt == FI_SHARED_CONTEXT && has->contexts)) &&
	       REQUIRE(ep->rx_ctx_cnt <= 1) &&
	       REQUIRE(ep->auth_key_size <= RDGRAM_KEY_MAX);
}

static bool domain_acceptable(const struct fi_domain_attr *domain, uint32_t version,
			      const struct bounds *has)
{
	struct rdfi_domain_tail tail = rdfi_domain_tail(domain, version);

	return ONLY(domain->caps, RDFI_COMM_CAPS) &&
	       REQUIRE(domain->av_type <= FI_AV_TABLE) &&
	       REQUIRE(domain->cq_data_size <= sizeof(uint64_t)) &&
	       REQUIRE(domain->mr_key_size <= sizeof(uint64_t)) &&
	       REQUIRE(domain->ep_cnt <= RDFI_OBJECT_MAX) &&
	       REQUIRE(domain->tx_ctx_cnt <= RDFI_OBJECT_MAX) &&
	       REQUIRE(domain->rx_ctx_cnt <= RDFI_OBJECT_MAX) &&
	       REQUIRE(domain->max_ep_tx_ctx <= 1 && domain->max_ep_rx_ctx <= 1) &&
	       REQUIRE(domain->max_ep_stx_ctx <= has->contexts && !domain->max_ep_srx_ctx) &&
	       REQUIRE(domain->cntr_cnt <= has->counters) &&
	       REQUIRE(!tail.max_ep_auth_key) &&
	       REQUIRE(!tail.max_group_id) &&
	       REQUIRE(domain->auth_key_size <= RDGRAM_KEY_MAX);
}

static bool format_acceptable(uint32_t format, bool extended)
{
	if (format == FI_SOCKADDR || format == FI_SOCKADDR_IN || format == FI_SOCKADDR_IN6)
		return extended;
	return !format || format == RDFI_FORMAT;
}

static uint64_t caps_wanted(const struct fi_info *hints)
{
	return hints->caps | (hints->tx_attr ? hints->tx_attr->caps : 0) |
	       (hints->rx_attr ? hints->rx_attr->caps : 0);
}

/* A region for remote access is one buffer, is addressed by offset, and has the program's key. */
static bool regions_suit(const struct fi_domain_attr *domain)
{
	return !domain || (domain->mr_mode != RDFI_MR_BASIC && domain->mr_iov_limit <= 1);
}

bool rdfi_hints_acceptable(const struct fi_info *hints, uint32_t version, bool extended)
{
	const struct bounds *has = extended ? &extended_bounds : &plain_bounds;
	uint64_t caps = caps_wanted(hints);

	return ONLY(hints->caps, has->caps) &&
	       REQUIRE(!(caps & FI_SOURCE_ERR) || (caps & FI_SOURCE)) &&
	       REQUIRE(!(caps & (ONE_SIDED_CAPS | ACCESS_CAPS)) ||
		       regions_suit(hints->domain_attr)) &&
	       REQUIRE(format_acceptable(hints->addr_format, extended)) &&
	       (!hints->ep_attr || ep_acceptable(hints->ep_attr, has)) &&
	       (!hints->tx_attr || tx_acceptable(hints->tx_attr, has)) &&
	       (!hints->rx_attr || rx_acceptable(hints->rx_attr, has)) &&
	       (!hints->domain_attr || domain_acceptable(hints->domain_attr, version, has));
}

/*
 * A program that names capabilities gets no others. One that names none gets
 * all but FI_SOURCE_ERR, which turns messages into errors, and FI_RMA_EVENT,
 * which makes a target pay for what its peers do.
 */
uint64_t rdfi_caps_grant(const struct fi_info *hints, bool extended)
{
	uint64_t caps = caps_wanted(hints);

	if (!caps && extended && regions_suit(hints->domain_attr))
		return CAPS & ~(FI_SOURCE_ERR | FI_RMA_EVENT);
	caps = caps ?: FIRST_CAPS;
	if (hints->rx_attr)
		caps |= hints->rx_attr->op_flags & FI_MULTI_RECV;
	if (!(caps & ONE_SIDED_CAPS) && (caps & ACCESS_CAPS))
		caps |= ONE_SIDED_CAPS;
	if (!(caps & (FI_MSG | FI_TAGGED)) &&
	    (!(caps & ONE_SIDED_CAPS) || (caps & (FI_SEND | FI_RECV))))
		caps |= FI_MSG | FI_TAGGED;
	if ((caps & (FI_MSG | FI_TAGGED)) && !(caps & (FI_SEND | FI_RECV)))
		caps |= FI_SEND | FI_RECV;
	if ((caps & ONE_SIDED_CAPS) && !(caps & ACCESS_CAPS))
		caps |= ACCESS_CAPS;
	return caps | RDFI_COMM_CAPS;
}

/* What a named class stands for is the network's choice, so only a DSCP is honoured. */
uint32_t rdfi_tclass_grant(uint32_t wanted)
{
	return (wanted & ~RDFI_DSCP_MAX) == FI_TC_DSCP ? wanted : FI_TC_UNSPEC;
}
