// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * A dlsym() to preload. libfabric needs it once, to find the provider's entry
 * point; a look-up of anything else aborts.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void *dlsym(void *handle, const char *name)
{
	void *(*real)(void *handle, const char *name) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");

	if (real && !strcmp(name, "fi_prov_ini"))
		return real(handle, name);
	fprintf(stderr, "# %s(%s)\n", __func__, name);
	abort();
}
