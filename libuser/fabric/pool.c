// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The records of one side's operations. The pool grows by blocks, and keeps them. */
#include <stdlib.h>

#include "provider.h"

#define BLOCK_OPS	256
/* Records that only reports of lost sends may take, so that those need no memory. */
#define SPARE_OPS	16

struct rdfi_block {
	struct rdfi_block	*next;
	struct rdfi_op		ops[BLOCK_OPS];
};

static int pool_grow(struct rdfi_side *side)
{
	struct rdfi_block *block = malloc(sizeof(*block));

	if (!block)
		return -ENOMEM;
	block->next = side->blocks;
	side->blocks = block;
	side->allocated += BLOCK_OPS;
	for (size_t i = 0; i < BLOCK_OPS; i++)
		TAILQ_INSERT_TAIL(&side->free, &block->ops[i], link);
	return 0;
}

int rdfi_pool_init(struct rdfi_side *side, size_t size)
{
	side->size = size;
	TAILQ_INIT(&side->free);
	TAILQ_INIT(&side->posted);
	return pool_grow(side);
}

void rdfi_pool_free(struct rdfi_side *side)
{
	struct rdfi_op *op;

	TAILQ_FOREACH(op, &side->posted, link)
		free(op->copy);
	while (side->blocks) {
		struct rdfi_block *block = side->blocks;

		side->blocks = block->next;
		free(block);
	}
}

static struct rdfi_op *pool_take(struct rdfi_side *side)
{
	struct rdfi_op *op = TAILQ_FIRST(&side->free);

	TAILQ_REMOVE(&side->free, op, link);
	side->busy++;
	*op = (struct rdfi_op){ .side = side, .source = FI_ADDR_NOTAVAIL };
	TAILQ_INSERT_TAIL(&side->posted, op, link);
	return op;
}

/* A blank record, on the posted list. Returns -EAGAIN if the side is full, or -ENOMEM. */
int rdfi_op_get(struct rdfi_side *side, struct rdfi_op **op)
{
	if (side->busy - side->extras >= side->size)
		return -EAGAIN;
	if (side->busy + SPARE_OPS >= side->allocated && pool_grow(side))
		return -ENOMEM;
	*op = pool_take(side);
	return 0;
}

/* Likewise for a report of lost sends. NULL if the spares hold reports that are unread. */
struct rdfi_op *rdfi_op_get_report(struct rdfi_side *side)
{
	struct rdfi_op *op;

	if (side->busy >= side->size + SPARE_OPS ||
	    (side->busy == side->allocated && pool_grow(side)))
		return NULL;
	op = pool_take(side);
	op->report = true;
	side->reports++;
	return op;
}

/* Make sure of records for @count completions that nothing was posted for. */
int rdfi_pool_reserve(struct rdfi_side *side, size_t count)
{
	return side->busy + count > side->allocated ? pool_grow(side) : 0;
}

/* One of those. */
struct rdfi_op *rdfi_op_get_extra(struct rdfi_side *side)
{
	struct rdfi_op *op = pool_take(side);

	op->extra = true;
	side->extras++;
	return op;
}

/* Take @op off @list and free it. */
void rdfi_op_put(struct rdfi_op *op, struct rdfi_op_list *list)
{
	TAILQ_REMOVE(list, op, link);
	if (op->copy)
		free(op->copy);
	op->side->busy--;
	op->side->reports -= op->report;
	op->side->extras -= op->extra;
	TAILQ_INSERT_HEAD(&op->side->free, op, link);
}
