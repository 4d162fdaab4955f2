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

#define RDGRAM_FREELIST_MAX		512
#define RDGRAM_STOCK_BYTES	SZ_128K	/* for each size of the sends' copies */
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

/* A free list would hide a use after free from KASAN. */
static bool rdgram_freelist_has_room(u32 nr, u32 most)
{
	return !IS_ENABLED(CONFIG_KASAN) && nr < most;
}

static void *rdgram_freelist_take(struct rdgram_freelist *list)
{
	void **object = list->first;

	if (object) {
		list->first = *object;
		WRITE_ONCE(list->nr, list->nr - 1);
	}
	return object;
}

static void rdgram_freelist_give(struct rdgram_freelist *list, void *object)
{
	*(void **)object = list->first;
	if (!list->first)
		list->last = object;
	list->first = object;
	list->nr++;
}

/* Without @cache, its objects are from kmalloc(). */
static void rdgram_freelist_empty(struct rdgram_freelist *list, struct kmem_cache *cache)
{
	void *object;

	while ((object = rdgram_freelist_take(list))) {
		if (cache)
			kmem_cache_free(cache, object);
		else
			kfree(object);
	}
}

/* Returns whether the stock took it. */
static bool rdgram_stock_give(struct rdgram_stock *stock, void *object, u32 most)
{
	if (!rdgram_freelist_has_room(stock->freed.nr + READ_ONCE(stock->spare.nr), most))
		return false;
	rdgram_freelist_give(&stock->freed, object);
	return true;
}

static void rdgram_stock_refill(struct rdgram_stock *stock)
{
	struct rdgram_freelist *freed = &stock->freed, *spare = &stock->spare;

	if (!freed->first)
		return;
	*(void **)freed->last = spare->first;
	spare->first = freed->first;
	WRITE_ONCE(spare->nr, spare->nr + freed->nr);
	freed->first = NULL;
	freed->nr = 0;
}

/* Pass what was freed to the submitter, who holds both locks now and only its own later. */
void rdgram_stocks_refill(struct rdgram_queue *queue)
{
	int i;

	rdgram_stock_refill(&queue->requests);
	for (i = 0; i < RDGRAM_COPY_SIZES; i++)
		rdgram_stock_refill(&queue->send_copies[i]);
}

void rdgram_freelists_empty(struct rdgram_queue *queue)
{
	int i;

	for (i = 0; i < RDGRAM_NR_OBJECTS; i++)
		rdgram_freelist_empty(&queue->freelists[i], rdgram_caches[i]);
	rdgram_freelist_empty(&queue->parts, rdgram_request_cache);
	rdgram_stocks_refill(queue);
	rdgram_freelist_empty(&queue->requests.spare, rdgram_request_cache);
	for (i = 0; i < RDGRAM_COPY_SIZES; i++)
		rdgram_freelist_empty(&queue->send_copies[i].spare, NULL);
}

/*
 * From @cache, or else @size bytes. Only GFP_ATOMIC is charged past the cgroup's limit.
 * The kernel charges a whole page for it and serves later objects from the rest without
 * a check, so at the limit those that are not @urgent are refused here.
 */
static void *rdgram_alloc(struct rdgram_queue *queue, struct kmem_cache *cache, size_t size,
			  bool urgent)
{
	gfp_t gfp = (urgent ? GFP_ATOMIC : GFP_NOWAIT) | __GFP_ACCOUNT | __GFP_NOWARN;
	struct mem_cgroup *old;
	void *object = NULL;

	if (urgent || !READ_ONCE(queue->at_limit)) {
		old = set_active_memcg(queue->memcg);
		object = cache ? kmem_cache_alloc(cache, gfp) : kmalloc(size, gfp);
		set_active_memcg(old);
	}
	if (!object) {
		queue->no_memory = true;
		WRITE_ONCE(queue->at_limit, true);
	}
	return object;
}

void *rdgram_host_alloc(struct rdgram_core *core, enum rdgram_object kind, bool urgent)
{
	struct rdgram_queue *queue = rdgram_queue_of(core);

	return rdgram_freelist_take(&queue->freelists[kind]) ?:
	       rdgram_alloc(queue, rdgram_caches[kind], 0, urgent);
}

void rdgram_host_free(struct rdgram_core *core, enum rdgram_object kind, void *object)
{
	struct rdgram_freelist *list = &rdgram_queue_of(core)->freelists[kind];

	if (kind != RDGRAM_OBJ_PEER && rdgram_freelist_has_room(list->nr, RDGRAM_FREELIST_MAX))
		rdgram_freelist_give(list, object);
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

static struct rdgram_request *rdgram_request_init(struct rdgram_request *req)
{
	if (!req)
		return NULL;
	req->op.buffer.iov = NULL;
	req->op.buffer.faults = 0;
	req->op.kind = RDGRAM_KIND_NONE;
	req->copy = NULL;
	req->refs = 1;
	req->blocking = false;
	req->uncounted = false;
	return req;
}

/*
 * Runs without the lock, and may sleep. @spare is queue->requests.spare, or NULL. An
 * @urgent request may exceed the cgroup's limit.
 */
struct rdgram_request *rdgram_request_alloc(struct rdgram_freelist *spare, bool urgent)
{
	struct rdgram_request *req = spare ? rdgram_freelist_take(spare) : NULL;

	if (!req)
		req = kmem_cache_alloc(rdgram_request_cache,
				       GFP_KERNEL | __GFP_RETRY_MAYFAIL | __GFP_NOWARN |
				       (urgent ? __GFP_HIGH : 0));
	return rdgram_request_init(req);
}

/* For an operation that the protocol makes, under the lock. */
struct rdgram_request *rdgram_part_alloc(struct rdgram_queue *queue, bool urgent)
{
	return rdgram_request_init(rdgram_freelist_take(&queue->parts) ?:
				   rdgram_alloc(queue, rdgram_request_cache, 0, urgent));
}

static struct rdgram_stock *rdgram_copy_stock(struct rdgram_queue *queue, u32 len)
{
	return &queue->send_copies[fls(len - 1) - fls(RDGRAM_INLINE_MAX)];
}

/* Room for a send that is too long for its request. Needs submit_mutex, and may sleep. */
void *rdgram_copy_alloc(struct rdgram_queue *queue, size_t len)
{
	const gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_NOWARN;

	if (len > RDGRAM_COPY_MAX)
		return kvmalloc(len, gfp);
	return rdgram_freelist_take(&rdgram_copy_stock(queue, len)->spare) ?:
	       kmalloc(roundup_pow_of_two(len), gfp);
}

static void rdgram_copy_free(struct rdgram_queue *queue, void *copy, u32 len)
{
	if (len > RDGRAM_COPY_MAX ||
	    !rdgram_stock_give(rdgram_copy_stock(queue, len), copy,
			       RDGRAM_STOCK_BYTES >> fls(len - 1)))
		kvfree(copy);
}

void rdgram_request_free(struct rdgram_queue *queue, struct rdgram_request *req)
{
	if (unlikely(req == &queue->cancel))
		return;
	if (unlikely(req->op.buffer.iov))
		kfree(req->op.buffer.iov);
	if (req->copy)
		rdgram_copy_free(queue, req->copy, req->copy_len);
	if (unlikely(req->op.kind == RDGRAM_KIND_PART || req->op.kind == RDGRAM_KIND_SERVICE) &&
	    rdgram_freelist_has_room(queue->parts.nr, RDGRAM_FREELIST_MAX))
		rdgram_freelist_give(&queue->parts, req);
	else if (!rdgram_stock_give(&queue->requests, req, RDGRAM_FREELIST_MAX))
		kmem_cache_free(rdgram_request_cache, req);
}

/*
 * A charge that cannot sleep fails at the limit even if the cgroup is full of
 * clean cache, and nothing reclaims on its behalf. A charge that can sleep is a
 * module's only way to reclaim: try_to_free_mem_cgroup_pages() is not exported.
 */
void rdgram_memory_reclaim(struct rdgram_queue *queue)
{
	struct page *pages[RDGRAM_RECLAIM_PAGES];
	int n;

	for (n = 0; n < RDGRAM_RECLAIM_PAGES; n++) {
		pages[n] = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN);
		if (!pages[n])
			break;
	}
	if (!n)
		return;
	while (n--)
		__free_page(pages[n]);
	WRITE_ONCE(queue->at_limit, false);
}

u64 rdgram_host_random(struct rdgram_core *core)
{
	return get_random_u64();
}
