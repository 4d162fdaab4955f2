/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A module for tests, which makes soft RoCE behave as other adapters and fabrics
 * do. Its parameters are the controls, and "load" puts it in place.
 */
#ifndef SELFTESTS_RDMA_SHIM_H
#define SELFTESTS_RDMA_SHIM_H

#include <linux/module.h>

/* Declares what rdgram_rdma.ko is to call in place of @name. */
#define SHIM(name)	typeof(name) shim_##name

/* A parameter that calls @name() with each number that is written to it. */
#define SHIM_ACTION(name)								\
	static int name##_set(const char *text, const struct kernel_param *param)	\
	{										\
		unsigned int number;							\
											\
		return kstrtouint(text, 0, &number) ?: name(number);			\
	}										\
	module_param_call(name, name##_set, NULL, NULL, 0200)

#endif
