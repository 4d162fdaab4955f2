// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Any text as an address: what parses must print as text that parses to the same. */
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdgram.h>

/* The linker sends the library's calls here, so no name is ever looked up. */
int __real_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
		       struct addrinfo **list);

int __wrap_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
		       struct addrinfo **list)
{
	struct addrinfo numeric = *hints;

	numeric.ai_flags |= AI_NUMERICHOST;
	if (!strcmp(host, "four"))
		host = "127.0.0.1";
	else if (!strcmp(host, "six"))
		host = "::1";
	return __real_getaddrinfo(host, service, &numeric, list);
}

static void require(int condition, const char *complaint)
{
	if (condition)
		return;
	fprintf(stderr, "%s\n", complaint);
	abort();
}

static void check_round_trip(const struct rdgram_addr *addr)
{
	char text[RDGRAM_ADDR_STRLEN], *exact;
	struct rdgram_addr again;
	int len = rdgram_addr_format(addr, text, sizeof(text));

	require(len > 0 && (size_t)len == strlen(text), "the address does not print");
	require(!rdgram_addr_parse(&again, text) && !memcmp(addr, &again, sizeof(again)),
		"the address prints as another");

	exact = malloc(len);
	require(rdgram_addr_format(addr, exact, len) == -ENOSPC, "the text is cut silently");
	free(exact);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = strndup((const char *)data, size);
	struct rdgram_addr addr, before;
	int err;

	memset(&before, 0xa5, sizeof(before));
	addr = before;
	err = rdgram_addr_parse(&addr, text);
	if (err)
		require(err < 0 && !memcmp(&addr, &before, sizeof(addr)), "a failure has a result");
	else
		check_round_trip(&addr);
	free(text);
	return 0;
}
