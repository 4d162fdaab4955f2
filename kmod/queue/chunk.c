// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The pages that sends are copied into. Allocating and clearing them costs as
 * much as the copy, so a busy queue uses them again once no skb refers to them.
 */
#include "queue.h"

#define RDGRAM_CHUNK_POOL	SZ_4M

struct rdgram_pages {
	struct rdgram_chunk chunk;
	struct page *page;
	u32 order;
};

static struct rdgram_pages *rdgram_pages_of(struct rdgram_chunk *chunk)
{
	return container_of(chunk, struct rdgram_pages, chunk);
}

struct page *rdgram_chunk_page(struct rdgram_chunk *chunk)
{
	return rdgram_pages_of(chunk)->page;
}

/* May sleep. It is smaller than @size if only less is to be had. */
struct rdgram_chunk *rdgram_chunk_alloc(u32 size)
{
	const gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN;
	struct rdgram_pages *pages = kmalloc(sizeof(*pages), gfp);
	int order;

	for (order = get_order(size); pages && order >= 0; order--) {
		pages->page = alloc_pages(gfp | __GFP_COMP, order);
		if (pages->page) {
			pages->order = order;
			pages->chunk.data = page_address(pages->page);
			pages->chunk.size = PAGE_SIZE << order;
			return &pages->chunk;
		}
	}
	kfree(pages);
	return NULL;
}

static void rdgram_pages_unlist(struct rdgram_queue *queue, struct rdgram_pages *pages)
{
	list_del(&pages->chunk.node);
	queue->chunk_bytes -= PAGE_SIZE << pages->order;
}

static void rdgram_pages_evict(struct rdgram_queue *queue, struct rdgram_pages *pages)
{
	rdgram_pages_unlist(queue, pages);
	put_page(pages->page);
	kfree(pages);
}

/* Only the oldest is tried, since it is the likeliest to be idle. Needs the lock. */
struct rdgram_chunk *rdgram_chunk_reuse(struct rdgram_queue *queue, u32 size)
{
	struct rdgram_pages *pages;

	queue->chunk_time = queue->core.now;
	pages = list_first_entry_or_null(&queue->chunks[get_order(size)], struct rdgram_pages,
					 chunk.node);
	if (!pages || page_ref_count(pages->page) != 1)
		return NULL;
	/* Order our writes after the reads of whoever dropped the last other reference. */
	smp_acquire__after_ctrl_dep();
	rdgram_pages_unlist(queue, pages);
	return &pages->chunk;
}

void rdgram_host_chunk_free(struct rdgram_core *core, struct rdgram_chunk *chunk)
{
	struct rdgram_pages *pages = rdgram_pages_of(chunk);
	struct rdgram_queue *queue = rdgram_queue_of(core);
	struct list_head *list = &queue->chunks[pages->order];

	list_add_tail(&chunk->node, list);
	queue->chunk_bytes += PAGE_SIZE << pages->order;
	if (queue->chunk_bytes > min_t(u64, RDGRAM_CHUNK_POOL, rdgram_host_budget(core) / 4))
		rdgram_pages_evict(queue, list_first_entry(list, struct rdgram_pages, chunk.node));
}

void rdgram_chunks_free(struct rdgram_queue *queue)
{
	struct rdgram_pages *pages, *next;
	int order;

	for (order = 0; order < RDGRAM_CHUNK_ORDERS; order++)
		list_for_each_entry_safe(pages, next, &queue->chunks[order], chunk.node)
			rdgram_pages_evict(queue, pages);
}
