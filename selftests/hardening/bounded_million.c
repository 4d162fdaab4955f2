// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The same cases, with as much as the limits allow. */
#define MANY	1048576

#include "bounded_lists.c" /* NOLINT(bugprone-suspicious-include) */
