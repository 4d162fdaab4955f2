// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A namespace's recent endings, which outlive their peers, endpoints and processes. */
#include "inspect.h"

#define RDGRAM_ENDINGS	256

/* The ring serves every user of the namespace, so it is charged to none. */
int rdgram_endings_prepare(struct rdgram_net *rn)
{
	struct rdgram_note *endings;

	if (READ_ONCE(rn->endings))
		return 0;
	endings = kvcalloc(RDGRAM_ENDINGS, sizeof(*endings), GFP_KERNEL | __GFP_NOWARN);
	if (!endings)
		return -ENOMEM;
	spin_lock_bh(&rn->lock);
	if (!rn->endings) {
		WRITE_ONCE(rn->endings, endings);
		endings = NULL;
	}
	spin_unlock_bh(&rn->lock);
	kvfree(endings);
	return 0;
}

void rdgram_endings_free(struct rdgram_net *rn)
{
	int i;

	for (i = 0; rn->endings && i < RDGRAM_ENDINGS; i++)
		put_pid(rn->endings[i].owner.pid);
	kvfree(rn->endings);
}

static struct rdgram_note *rdgram_ending(struct rdgram_net *rn, u64 number)
{
	lockdep_assert_held(&rn->lock);
	return &rn->endings[number & (RDGRAM_ENDINGS - 1)];
}

void rdgram_endings_add(struct rdgram_net *rn, const struct rdgram_note *note)
{
	struct rdgram_note *slot;

	spin_lock_bh(&rn->lock);
	slot = rdgram_ending(rn, rn->nr_endings++);
	put_pid(slot->owner.pid);
	*slot = *note;
	get_pid(slot->owner.pid);
	spin_unlock_bh(&rn->lock);
}

int rdgram_endings_dump(struct rdgram_dump *dump)
{
	struct rdgram_net *rn = rdgram_net(dump->net);
	int err = 0;

	spin_lock_bh(&rn->lock);
	if (rn->nr_endings - dump->next > RDGRAM_ENDINGS)
		dump->next = rn->nr_endings - RDGRAM_ENDINGS;
	for (; dump->next < rn->nr_endings; dump->next++) {
		const struct rdgram_note *note = rdgram_ending(rn, dump->next);
		void *header;

		if (note->time > dump->started || !rdgram_dump_wants(dump, &note->owner))
			continue;
		header = rdgram_dump_begin(dump);
		err = rdgram_dump_end(dump, header,
				      header && rdgram_put_note(dump->skb, &dump->viewer, note));
		if (err)
			break;
	}
	spin_unlock_bh(&rn->lock);
	return err;
}
