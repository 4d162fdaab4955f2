// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Memory for the protocol's objects, charged to the queue's owner whatever the
 * context. Each queue keeps a few that were freed, so a steady flow of messages
 * allocates none.
 */
#include <linux/memcontrol.h>
#include <linux/random.h>
#include <linux/sched/mm.h>

#include "queue.h"

#define RDGRAM_POOL_MAX		512
#define RDGRAM_RECLAIM_PAGES	64

static struct kmem_cache *rdgram_caches[RDGRAM_NR_OBJECTS];
static struct kmem_cache *rdgram_request_cache;

#define RDGRAM_CACHE(type) kmem_cache_create(#type, sizeof(struct type), 0, SLAB_ACCOUNT, NULL)
/* With a member "data" that is copied to or from a process. */
#define RDGRAM_CACHE_USERCOPY(type)							\
	kmem_cache_create_usercopy(#type, sizeof(struct type), 0, SLAB_ACCOUNT,	\
				   offsetof(struct type, data), RDGRAM_INLINE_MAX, NULL)

void rdgram_memory_exit(void)
{
	int kind;

	for (kind = 0; kind < RDGRAM_NR_OBJECTS; kind++)
		kmem_cache_destroy(rdgram_caches[kind]);
	kmem_cache_destroy(rdgram_request_cache);
}

int rdgram_memory_init(void)
{
	bool made;
	int kind;

	rdgram_caches[RDGRAM_OBJ_PEER] = RDGRAM_CACHE(rdgram_peer);
	rdgram_caches[RDGRAM_OBJ_MSG] = RDGRAM_CACHE_USERCOPY(rdgram_msg);
	rdgram_caches[RDGRAM_OBJ_RECORD] = RDGRAM_CACHE(rdgram_record);
	rdgram_caches[RDGRAM_OBJ_PIECE] = RDGRAM_CACHE(rdgram_piece);
	rdgram_request_cache = RDGRAM_CACHE_USERCOPY(rdgram_request);

	made = rdgram_request_cache;
	for (kind = 0; kind < RDGRAM_NR_OBJECTS; kind++)
		made = made && rdgram_caches[kind];
	if (made)
		return 0;
	rdgram_memory_exit();
	return -ENOMEM;
}

/* A pool would hide a use after free from KASAN. */
static bool rdgram_pool_has_room(u32 nr)
{
	return !IS_ENABLED(CONFIG_KASAN) && nr < RDGRAM_POOL_MAX;
}

static void *rdgram_pool_take(struct rdgram_pool *pool)
{
	void **object = pool->first;

	if (object) {
		pool->first = *object;
		WRITE_ONCE(pool->nr, pool->nr - 1);
	}
	return object;
}

static void rdgram_pool_give(struct rdgram_pool *pool, void *object)
{
	*(void **)object = pool->first;
	if (!pool->first)
		pool->last = object;
	pool->first = object;
	pool->nr++;
}

static void rdgram_pool_drain(struct rdgram_pool *pool, struct kmem_cache *cache)
{
	while (pool->first)
		kmem_cache_free(cache, rdgram_pool_take(pool));
}

void rdgram_pools_drain(struct rdgram_queue *queue)
{
	int kind;

	for (kind = 0; kind < RDGRAM_NR_OBJECTS; kind++)
		rdgram_pool_drain(&queue->pools[kind], rdgram_caches[kind]);
	rdgram_pool_drain(&queue->requests, rdgram_request_cache);
	rdgram_pool_drain(&queue->spare, rdgram_request_cache);
}

/* From @cache, or else @size bytes. Only GFP_ATOMIC is charged past the cgroup's limit. */
static void *rdgram_alloc(struct rdgram_queue *queue, struct kmem_cache *cache, size_t size,
			  bool urgent)
{
	gfp_t gfp = (urgent ? GFP_ATOMIC : GFP_NOWAIT) | __GFP_ACCOUNT | __GFP_NOWARN;
	struct mem_cgroup *old = set_active_memcg(queue->memcg);
	void *object = cache ? kmem_cache_alloc(cache, gfp) : kmalloc(size, gfp);

	set_active_memcg(old);
	if (!object)
		queue->no_memory = true;
	return object;
}

void *rdgram_host_alloc(struct rdgram_core *core, enum rdgram_object kind, bool urgent)
{
	struct rdgram_queue *queue = rdgram_queue_of(core);

	return rdgram_pool_take(&queue->pools[kind]) ?:
	       rdgram_alloc(queue, rdgram_caches[kind], 0, urgent);
}

void rdgram_host_free(struct rdgram_core *core, enum rdgram_object kind, void *object)
{
	struct rdgram_pool *pool = &rdgram_queue_of(core)->pools[kind];

	if (kind != RDGRAM_OBJ_PEER && rdgram_pool_has_room(pool->nr))
		rdgram_pool_give(pool, object);
	else
		kmem_cache_free(rdgram_caches[kind], object);
}

void *rdgram_host_alloc_bytes(struct rdgram_core *core, size_t size, bool urgent)
{
	return rdgram_alloc(rdgram_queue_of(core), NULL, size, urgent);
}

void rdgram_host_free_bytes(struct rdgram_core *core, void *bytes)
{
	kfree(bytes);
}

/*
 * Runs without the lock, and may sleep. @spare is queue->spare, or NULL. An
 * @urgent request may exceed the cgroup's limit.
 */
struct rdgram_request *rdgram_request_alloc(struct rdgram_pool *spare, bool urgent)
{
	struct rdgram_request *req = spare ? rdgram_pool_take(spare) : NULL;

	if (!req)
		req = kmem_cache_alloc(rdgram_request_cache,
				       GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN |
				       (urgent ? __GFP_HIGH : 0));
	if (!req)
		return NULL;
	req->op.buffer.iov = NULL;
	req->copy = NULL;
	req->refs = 1;
	req->op.buffer.faults = 0;
	req->blocking = false;
	return req;
}

void rdgram_request_free(struct rdgram_queue *queue, struct rdgram_request *req)
{
	if (unlikely(req == &queue->cancel))
		return;
	if (unlikely(req->op.buffer.iov || req->copy)) {
		kfree(req->op.buffer.iov);
		kvfree(req->copy);
	}
	if (rdgram_pool_has_room(queue->requests.nr + READ_ONCE(queue->spare.nr)))
		rdgram_pool_give(&queue->requests, req);
	else
		kmem_cache_free(rdgram_request_cache, req);
}

/* Pass freed requests to the submitter, who holds both locks now and only its own later. */
void rdgram_requests_refill(struct rdgram_queue *queue)
{
	struct rdgram_pool *freed = &queue->requests, *spare = &queue->spare;

	if (!freed->first)
		return;
	*(void **)freed->last = spare->first;
	spare->first = freed->first;
	WRITE_ONCE(spare->nr, spare->nr + freed->nr);
	freed->first = NULL;
	freed->nr = 0;
}

/*
 * A charge that cannot sleep fails at the limit even if the cgroup is full of
 * clean cache, and nothing reclaims on its behalf. A charge that can sleep is a
 * module's only way to reclaim: try_to_free_mem_cgroup_pages() is not exported.
 */
void rdgram_memory_reclaim(void)
{
	struct page *pages[RDGRAM_RECLAIM_PAGES];
	int n;

	for (n = 0; n < RDGRAM_RECLAIM_PAGES; n++) {
		pages[n] = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);
		if (!pages[n])
			break;
	}
	while (n--)
		__free_page(pages[n]);
}

u64 rdgram_host_random(struct rdgram_core *core)
{
	return get_random_u64();
}
