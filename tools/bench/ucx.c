// SPDX-License-Identifier: GPL-2.0 OR MIT
/* UCX's tagged messages over the transport that the variant names. */
#include <ucp/api/ucp.h>

#include "bench.h"
#include "util.h"

#define ADDRESS_MAX	1024

static ucp_worker_h worker;
static ucp_ep_h ep;

static void ucx_check(ucs_status_t status, const char *what)
{
	if (status != UCS_OK)
		errx(1, "%s: %s", what, ucs_status_string(status));
}

static void ucx_open(struct bench *bench)
{
	ucp_params_t params = {
		.field_mask = UCP_PARAM_FIELD_FEATURES,
		.features = UCP_FEATURE_TAG,
	};
	char name[ADDRESS_MAX] = {}, remote[ADDRESS_MAX];
	ucp_ep_params_t ep_params = {
		.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
		.address = (ucp_address_t *)remote,
	};
	ucp_worker_params_t worker_params = {};
	ucp_address_t *address;
	ucp_context_h context;
	ucp_config_t *config;
	size_t len;

	ucx_check(ucp_config_read(NULL, NULL, &config), "ucp_config_read");
	ucx_check(ucp_config_modify(config, "TLS", bench->variant), "ucp_config_modify");
	ucx_check(ucp_init(&params, config, &context), "ucp_init");
	ucx_check(ucp_worker_create(context, &worker_params, &worker), "ucp_worker_create");
	ucx_check(ucp_worker_get_address(worker, &address, &len), "ucp_worker_get_address");
	if (len > sizeof(name))
		errx(1, "UCX's address is too long");
	memcpy(name, address, len);
	bench_exchange(bench, name, remote, sizeof(name));
	ucx_check(ucp_ep_create(worker, &ep_params, &ep), "ucp_ep_create");
}

static void ucx_done(void *request, ucs_status_t status, void *count)
{
	ucx_check(status, "an operation failed");
	++*(uint64_t *)count;
	if (request)
		ucp_request_free(request);
}

static void ucx_received(void *request, ucs_status_t status, const ucp_tag_recv_info_t *info,
			 void *count)
{
	ucx_done(request, status, count);
}

/* No callback comes for what completes at once. */
static void ucx_posted(ucs_status_ptr_t request, uint64_t *count)
{
	if (!UCS_PTR_IS_PTR(request))
		ucx_done(NULL, UCS_PTR_STATUS(request), count);
}

static void ucx_send(struct bench *bench, void *buf, size_t len)
{
	ucp_request_param_t param = {
		.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
		.cb.send = ucx_done,
		.user_data = &bench->sent,
	};

	ucx_posted(ucp_tag_send_nbx(ep, buf, len, 0, &param), &bench->sent);
}

static void ucx_recv(struct bench *bench, void *buf, size_t len)
{
	ucp_request_param_t param = {
		.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
		.cb.recv = ucx_received,
		.user_data = &bench->received,
	};

	ucx_posted(ucp_tag_recv_nbx(worker, buf, len, 0, UINT64_MAX, &param), &bench->received);
}

static void ucx_progress(struct bench *bench)
{
	ucp_worker_progress(worker);
}

const struct transport ucx_transport = {
	.open = ucx_open,
	.post_send = ucx_send,
	.post_recv = ucx_recv,
	.progress = ucx_progress,
};
