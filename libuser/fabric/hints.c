// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Whether the provider can do what an fi_info asks for. */
#include "provider.h"

static bool require(bool holds, const char *what)
{
	if (!holds)
		FI_INFO(&rdfi_provider, FI_LOG_CORE, "unsupported request: not %s\n", what);
	return holds;
}

#define REQUIRE(condition)	require(condition, #condition)
#define ONLY(bits, allowed)	require(!((bits) & ~(allowed)), #bits " within " #allowed)

static bool tx_acceptable(const struct fi_tx_attr *tx)
{
	return ONLY(tx->caps, RDFI_CAPS) &&
	       ONLY(tx->op_flags, RDFI_TX_OP_FLAGS) &&
	       ONLY(tx->msg_order, FI_ORDER_SAS) &&
	       REQUIRE(!tx->comp_order) &&
	       REQUIRE(tx->size <= RDFI_LIMIT_MAX) &&
	       REQUIRE(tx->iov_limit <= RDGRAM_IOV_MAX) &&
	       REQUIRE(!tx->rma_iov_limit);
}

static bool rx_acceptable(const struct fi_rx_attr *rx)
{
	return ONLY(rx->caps, RDFI_CAPS) &&
	       ONLY(rx->op_flags, RDFI_RX_OP_FLAGS) &&
	       ONLY(rx->msg_order, FI_ORDER_SAS) &&
	       REQUIRE(!rx->comp_order) &&
	       REQUIRE(rx->size <= RDFI_LIMIT_MAX) &&
	       REQUIRE(rx->iov_limit <= RDGRAM_IOV_MAX) &&
	       REQUIRE((uint64_t)rx->total_buffered_recv <= RDFI_BUDGET_MAX);
}

static bool ep_acceptable(const struct fi_ep_attr *ep)
{
	return REQUIRE(ep->type == FI_EP_UNSPEC || ep->type == FI_EP_RDM) &&
	       REQUIRE(ep->protocol == FI_PROTO_UNSPEC || ep->protocol == RDFI_FORMAT) &&
	       REQUIRE(ep->protocol_version <= 1) &&
	       REQUIRE(ep->max_msg_size <= SIZE_MAX / 2) &&
	       REQUIRE(!ep->max_order_raw_size) &&
	       REQUIRE(!ep->max_order_war_size) &&
	       REQUIRE(!ep->max_order_waw_size) &&
	       REQUIRE(ep->tx_ctx_cnt <= 1 && ep->rx_ctx_cnt <= 1) &&
	       REQUIRE(ep->auth_key_size <= RDGRAM_KEY_MAX);
}

static bool domain_acceptable(const struct fi_domain_attr *domain, uint32_t version)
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
	       REQUIRE(!domain->max_ep_stx_ctx && !domain->max_ep_srx_ctx) &&
	       REQUIRE(!domain->cntr_cnt) &&
	       REQUIRE(!tail.max_ep_auth_key) &&
	       REQUIRE(!tail.max_group_id) &&
	       REQUIRE(domain->auth_key_size <= RDGRAM_KEY_MAX);
}

bool rdfi_hints_acceptable(const struct fi_info *hints, uint32_t version)
{
	return ONLY(hints->caps, RDFI_CAPS) &&
	       REQUIRE(!hints->addr_format || hints->addr_format == RDFI_FORMAT) &&
	       (!hints->ep_attr || ep_acceptable(hints->ep_attr)) &&
	       (!hints->tx_attr || tx_acceptable(hints->tx_attr)) &&
	       (!hints->rx_attr || rx_acceptable(hints->rx_attr)) &&
	       (!hints->domain_attr || domain_acceptable(hints->domain_attr, version));
}

/*
 * FI_DIRECTED_RECV changes what a receive means, and FI_SOURCE costs a peer
 * for every address, so only those who ask get them.
 */
uint64_t rdfi_caps_grant(uint64_t wanted)
{
	if (!wanted)
		return RDFI_CAPS;
	if (!(wanted & (FI_MSG | FI_TAGGED)))
		wanted |= FI_MSG | FI_TAGGED;
	if (!(wanted & (FI_SEND | FI_RECV)))
		wanted |= FI_SEND | FI_RECV;
	return wanted | RDFI_COMM_CAPS;
}

/* What a named class stands for is the network's choice, so only a DSCP is honoured. */
uint32_t rdfi_tclass_grant(uint32_t wanted)
{
	return (wanted & ~RDFI_DSCP_MAX) == FI_TC_DSCP ? wanted : FI_TC_UNSPEC;
}
