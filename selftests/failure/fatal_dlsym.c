// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Preloaded by quiet_process.c: a wrapper of the kind that tracing tools install. */
#include <dlfcn.h>
#include <stdlib.h>

void *dlsym(void *handle, const char *name)
{
	abort();
}

void *dlvsym(void *handle, const char *name, const char *version)
{
	abort();
}
