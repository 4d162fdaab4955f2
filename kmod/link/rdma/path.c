// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Path records. On InfiniBand each costs a question to the subnet manager, of
 * which a fabric has one. So all endpoints share a record for each pair of
 * addresses, one query at a time asks for it, and it stays in use until a newer
 * one has come.
 *
 * A host also has one connection manager, which drops what it cannot keep up
 * with. So the endpoints share a few places for their questions to it.
 */
#include <linux/random.h>
#include <rdma/ib_addr.h>

#include "ud.h"

/* A path that was new or carried an answer this recently is above suspicion. */
#define RDGRAM_UD_PATH_TRUST	(4 * HZ)
/* On RoCE a record is made from this host's settings, which change without an event. */
#define RDGRAM_UD_ROCE_LIFE	(10 * HZ)
/* The pause after a failure. It doubles with each further one. */
#define RDGRAM_UD_PATH_PAUSE	(HZ / 20)
#define RDGRAM_UD_PATH_DOUBLINGS	5
#define RDGRAM_UD_PATH_PLACES	32
#define RDGRAM_UD_ANSWER_MAX	(4UL * HZ / 5)

struct rdgram_ud_path_key {
	const struct net *net;
	struct in6_addr from, to;
	u32 scope;
	u32 tos;
};

/* What address resolution said. A record is void once that differs. */
struct rdgram_ud_path_ends {
	u8 from[MAX_ADDR_LEN], to[MAX_ADDR_LEN];
	u32 port;
	u32 mtu;
	__be64 guid;
};

struct rdgram_ud_path {
	struct rb_node node;
	struct rdgram_ud_path_key key;
	u32 users;

	struct rdgram_ud_record record;		/* none while its serial is 0 */
	struct rdgram_ud_path_ends ends;
	unsigned long born, proved;
	bool doubted;

	struct rdgram_ud_seeker *leader;	/* the one that may ask */
	struct list_head followers;
	u32 leader_epoch;
	unsigned long pause_end;
	u8 failures;

	u32 places_taken;
	struct list_head line;			/* seekers that wait for a place */
	unsigned long answer_time;		/* about the longest of late */
};

/* Guards the tree, its paths and their seekers. */
static DEFINE_SPINLOCK(rdgram_ud_paths_lock);
static struct rb_root rdgram_ud_paths;
static u32 rdgram_ud_last_serial;

static int rdgram_ud_path_cmp(const void *key, const struct rb_node *node)
{
	const struct rdgram_ud_path *path = rb_entry(node, struct rdgram_ud_path, node);

	return memcmp(key, &path->key, sizeof(path->key));
}

static bool rdgram_ud_path_less(struct rb_node *a, const struct rb_node *b)
{
	return rdgram_ud_path_cmp(&rb_entry(a, struct rdgram_ud_path, node)->key, b) < 0;
}

struct rdgram_ud_path *rdgram_ud_path_get(struct rdgram_ud *ud, const struct in6_addr *ip)
{
	struct rdgram_ud_path_key key = { ud->net, ud->ip, *ip, ud->addr.scope, ud->tos };
	struct rdgram_ud_path *path;

	spin_lock_bh(&rdgram_ud_paths_lock);
	path = rb_entry_safe(rb_find(&key, &rdgram_ud_paths, rdgram_ud_path_cmp),
			     struct rdgram_ud_path, node);
	if (!path) {
		path = rdgram_ud_alloc(ud, sizeof(*path), GFP_ATOMIC);
		if (!path)
			goto unlock;
		path->key = key;
		INIT_LIST_HEAD(&path->followers);
		INIT_LIST_HEAD(&path->line);
		rb_add(&path->node, &rdgram_ud_paths, rdgram_ud_path_less);
	}
	path->users++;
unlock:
	spin_unlock_bh(&rdgram_ud_paths_lock);
	return path;
}

void rdgram_ud_path_put(struct rdgram_ud_path *path)
{
	spin_lock_bh(&rdgram_ud_paths_lock);
	if (!--path->users) {
		rb_erase(&path->node, &rdgram_ud_paths);
		kfree(path);
	}
	spin_unlock_bh(&rdgram_ud_paths_lock);
}

static bool rdgram_ud_path_is_current(const struct rdgram_ud_path *path, struct rdgram_ud *ud)
{
	return !path->doubted && path->record.epoch == rdgram_ud_port_epoch(ud) &&
	       !(ud->roce && jiffies - path->born > RDGRAM_UD_ROCE_LIFE);
}

/*
 * The other host has answered over @path, or gives cause to think that it cannot.
 * Returns whether a newer record should be sought.
 */
bool rdgram_ud_path_judge(struct rdgram_ud_path *path, struct rdgram_ud *ud, bool answered)
{
	bool stale;

	spin_lock_bh(&rdgram_ud_paths_lock);
	if (answered)
		path->proved = jiffies;
	else if (jiffies - path->proved > RDGRAM_UD_PATH_TRUST)
		path->doubted = true;
	stale = !rdgram_ud_path_is_current(path, ud);
	spin_unlock_bh(&rdgram_ud_paths_lock);
	return stale;
}

static void rdgram_ud_path_ends(struct rdgram_ud_path_ends *ends, const struct rdma_cm_id *id)
{
	const struct rdma_dev_addr *addr = &id->route.addr.dev_addr;
	const struct net_device *dev;

	*ends = (struct rdgram_ud_path_ends){ .port = id->port_num, .guid = id->device->node_guid };
	memcpy(ends->from, addr->src_dev_addr, sizeof(ends->from));
	memcpy(ends->to, addr->dst_dev_addr, sizeof(ends->to));
	rcu_read_lock();
	dev = dev_get_by_index_rcu(addr->net, addr->bound_dev_if);
	if (dev)
		ends->mtu = READ_ONCE(dev->mtu);
	rcu_read_unlock();
}

/* The followers try again, and find a record or a free turn. */
static void rdgram_ud_path_resign(struct rdgram_ud_path *path)
{
	struct rdgram_ud_seeker *seeker, *next;

	path->leader = NULL;
	list_for_each_entry_safe(seeker, next, &path->followers, node) {
		list_del_init(&seeker->node);
		queue_delayed_work(rdgram_ud_wq, &seeker->work, 0);
	}
}

static enum rdgram_ud_turn rdgram_ud_path_turn(struct rdgram_ud_seeker *seeker,
					       struct rdgram_ud *ud)
{
	struct rdgram_ud_path *path = seeker->path;
	long pause = path->pause_end - jiffies;

	if (path->leader && path->leader != seeker) {
		list_move_tail(&seeker->node, &path->followers);
		return RDGRAM_UD_TURN_WAIT;
	}
	path->leader = seeker;
	if (path->failures && pause > 0) {
		queue_delayed_work(rdgram_ud_wq, &seeker->work, pause);
		return RDGRAM_UD_TURN_WAIT;
	}
	path->leader_epoch = rdgram_ud_port_epoch(ud);
	return RDGRAM_UD_TURN_ASK;
}

/*
 * Look for a record that suits @id, whose address is resolved. Unless the seeker is
 * @patient, one that is no longer current will do. After a wait, its work item runs.
 */
enum rdgram_ud_turn rdgram_ud_path_seek(struct rdgram_ud_seeker *seeker, struct rdgram_ud *ud,
					const struct rdma_cm_id *id, bool patient,
					struct rdgram_ud_record *record)
{
	enum rdgram_ud_turn turn = RDGRAM_UD_TURN_USE;
	struct rdgram_ud_path *path = seeker->path;
	struct rdgram_ud_path_ends ends;

	rdgram_ud_path_ends(&ends, id);
	spin_lock_bh(&rdgram_ud_paths_lock);
	if (path->record.serial && !memcmp(&ends, &path->ends, sizeof(ends)) &&
	    (!patient || rdgram_ud_path_is_current(path, ud)))
		*record = path->record;
	else
		turn = rdgram_ud_path_turn(seeker, ud);
	spin_unlock_bh(&rdgram_ud_paths_lock);
	return turn;
}

/* The seeker whose turn it was has resolved the route of @id. */
void rdgram_ud_path_found(struct rdgram_ud_seeker *seeker, const struct rdma_cm_id *id,
			  struct rdgram_ud_record *record)
{
	struct rdgram_ud_path *path = seeker->path;

	spin_lock_bh(&rdgram_ud_paths_lock);
	*record = (struct rdgram_ud_record){
		.rec = *id->route.path_rec,
		.serial = ++rdgram_ud_last_serial ?: ++rdgram_ud_last_serial,
		.epoch = path->leader_epoch,
	};
	path->record = *record;
	rdgram_ud_path_ends(&path->ends, id);
	path->born = jiffies;
	path->proved = jiffies;
	path->doubted = false;
	path->failures = 0;
	rdgram_ud_path_resign(path);
	spin_unlock_bh(&rdgram_ud_paths_lock);
}

/* How long to wait at least for the other host's answer to a question. */
unsigned long rdgram_ud_path_patience(const struct rdgram_ud_path *path)
{
	return 2 * READ_ONCE(path->answer_time);
}

/* A wait in vain counts too, or a host that is slow would never be waited for. */
void rdgram_ud_path_note_wait(struct rdgram_ud_path *path, unsigned long took)
{
	unsigned long old = READ_ONCE(path->answer_time);

	WRITE_ONCE(path->answer_time, clamp(took, old - DIV_ROUND_UP(old, 16),
					    RDGRAM_UD_ANSWER_MAX));
}

void rdgram_ud_seeker_init(struct rdgram_ud_seeker *seeker, struct rdgram_ud_path *path)
{
	seeker->path = path;
	INIT_LIST_HEAD(&seeker->node);
	spin_lock_bh(&rdgram_ud_paths_lock);
	path->users++;
	spin_unlock_bh(&rdgram_ud_paths_lock);
}

/* Returns whether it has a place now. If not, its work item runs once it has. */
bool rdgram_ud_seeker_enter(struct rdgram_ud_seeker *seeker)
{
	struct rdgram_ud_path *path = seeker->path;
	bool room;

	spin_lock_bh(&rdgram_ud_paths_lock);
	room = path->places_taken < RDGRAM_UD_PATH_PLACES;
	if (room)
		path->places_taken++;
	else
		list_add_tail(&seeker->node, &path->line);
	seeker->has_place = room;
	spin_unlock_bh(&rdgram_ud_paths_lock);
	return room;
}

/* For one that has entered. Returns whether it was still in line, so that its work never runs. */
bool rdgram_ud_seeker_withdraw(struct rdgram_ud_seeker *seeker)
{
	bool in_line;

	spin_lock_bh(&rdgram_ud_paths_lock);
	in_line = !seeker->has_place;
	if (in_line)
		list_del_init(&seeker->node);
	spin_unlock_bh(&rdgram_ud_paths_lock);
	return in_line;
}

static void rdgram_ud_path_pass_place(struct rdgram_ud_path *path)
{
	struct rdgram_ud_seeker *next = list_first_entry_or_null(&path->line, typeof(*next), node);

	if (!next) {
		path->places_taken--;
		return;
	}
	list_del_init(&next->node);
	next->has_place = true;
	queue_delayed_work(rdgram_ud_wq, &next->work, 0);
}

/* Hosts that lost their subnet manager together should not all return to it together. */
static void rdgram_ud_path_pause(struct rdgram_ud_path *path)
{
	u32 pause = RDGRAM_UD_PATH_PAUSE << path->failures;

	path->pause_end = jiffies + pause / 2 + get_random_u32() % pause;
	if (path->failures < RDGRAM_UD_PATH_DOUBLINGS)
		path->failures++;
}

/* @failed says that it asked in vain. From here nothing queues its work item. */
void rdgram_ud_seeker_destroy(struct rdgram_ud_seeker *seeker, bool failed)
{
	struct rdgram_ud_path *path = seeker->path;

	spin_lock_bh(&rdgram_ud_paths_lock);
	list_del(&seeker->node);
	if (seeker->has_place)
		rdgram_ud_path_pass_place(path);
	if (path->leader == seeker) {
		if (failed)
			rdgram_ud_path_pause(path);
		rdgram_ud_path_resign(path);
	}
	spin_unlock_bh(&rdgram_ud_paths_lock);
	rdgram_ud_path_put(path);
}
