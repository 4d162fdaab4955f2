// SPDX-License-Identifier: GPL-2.0 OR MIT
/* rdgram recv: one sender's stream, to standard output. */
#include <endian.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "session.h"

/* Receives are posted in the order of the slots, and so match in it. */
struct slot {
	char *buf;
	bool done;
	struct rdgram_cqe cqe;
};

struct receiver {
	struct session session;
	struct slot slots[CHUNKS];
	uint64_t written;
};

/* Whoever has the endpoint's one place must not keep it by saying nothing of use. */
static void await_first_message(struct session *session, struct hello *hello,
				struct rdgram_cqe *cqe)
{
	struct rdgram_event event = { .size = sizeof(event) };
	int err = rdgram_post_recv(session->queue, session->endpoint, RDGRAM_ANY_PEER, hello,
				   sizeof(*hello), 0, ~0ULL, 0, 0);

	while (!err) {
		if (!session_reap(session, cqe, 1)) {
			while (!rdgram_get_event(session->queue, &event))
				if (event.type == RDGRAM_EVENT_PEER_ENDED)
					rdgram_discard(session->queue, event.endpoint, event.peer,
						       NULL);
			session_sleep(session, RDGRAM_FOREVER);
		} else if (cqe->opcode == RDGRAM_OP_RECV) {
			if (cqe->peer)
				return;
			err = cqe->status;
		}
	}
	die("cannot wait for a sender: %s", rdgram_strerror(err));
}

/* Returns whether the first to speak is a sender. Any other is sent away. */
static bool accept_sender(struct session *session)
{
	struct rdgram_peer_info info = { .size = sizeof(info) };
	struct hello hello = {};
	struct rdgram_cqe cqe;

	await_first_message(session, &hello, &cqe);
	if ((cqe.status && cqe.status != -EMSGSIZE) || cqe.tag != TAG_HELLO ||
	    le32toh(hello.service) != SERVICE_STREAM) {
		session_send_verdict(session, cqe.peer,
				     "it is 'rdgram recv', which takes only 'rdgram send'");
		rdgram_flush(session->queue, cqe.endpoint, cqe.peer,
			     rdgram_deadline(session->timeout), NULL);
		rdgram_discard(session->queue, cqe.endpoint, cqe.peer, NULL);
		return false;
	}

	session->peer = cqe.peer;
	rdgram_peer_query(session->queue, session->peer, &info);
	session->name = addr_text(&info.addr);
	return true;
}

static void post_slot(struct receiver *receiver, unsigned int index)
{
	struct slot *slot = &receiver->slots[index];
	const struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_RECV,
		.flags = RDGRAM_F_TAGGED,
		.cookie = index,
		.peer = receiver->session.peer,
		.buf = (uintptr_t)slot->buf,
		.len = CHUNK_SIZE,
		.tag = TAG_CHUNK,
	};
	int ret = session_submit(&receiver->session, &sqe, 1);

	/* A refusal waits its turn too: the chunks before it are still to be written. */
	slot->done = ret < 0;
	slot->cqe.status = ret;
}

static void await_slot(struct receiver *receiver, const struct slot *slot)
{
	struct session *session = &receiver->session;
	struct rdgram_cqe cqe;

	while (!slot->done) {
		if (!session_reap(session, &cqe, 1)) {
			session_read_events(session);
			session_sleep(session, RDGRAM_FOREVER);
		} else if (cqe.opcode == RDGRAM_OP_RECV) {
			receiver->slots[cqe.cookie].cqe = cqe;
			receiver->slots[cqe.cookie].done = true;
		}
	}
}

/* Returns 0 or a negative errno. */
static int write_all(struct receiver *receiver, const char *buf, size_t len)
{
	struct pollfd output = { .fd = STDOUT_FILENO, .events = POLLOUT };

	while (len) {
		ssize_t ret = write(STDOUT_FILENO, buf, len);

		if (ret >= 0) {
			buf += ret;
			len -= ret;
			receiver->written += ret;
		} else if (errno == EAGAIN) {
			poll(&output, 1, -1);
		} else if (errno != EINTR) {
			return -errno;
		}
	}
	return 0;
}

static int report_write_error(struct receiver *receiver, int err)
{
	char text[VERDICT_MAX + 1];
	const char *cure = "";

	if (err == -ENOSPC || err == -EDQUOT || err == -EFBIG)
		cure = "; make room, and send again";
	else if (err == -EPIPE)
		cure = "; the program that read it has gone";

	snprintf(text, sizeof(text), "cannot write the output after %" PRIu64 " bytes: %s%s",
		 receiver->written, strerror(-err), cure);
	complain("%s", text);
	session_send_verdict(&receiver->session, receiver->session.peer, text);
	return EXIT_FAILURE;
}

static int report_cut(struct receiver *receiver, int status)
{
	struct session *session = &receiver->session;

	/* A sender that ends can leave whole chunks behind one that is lost. */
	if (!status) {
		session_read_events(session);
		status = session->ended ?: -EPROTO;
	}
	complain("the stream from %s was cut short after %" PRIu64 " bytes: %s",
		 session->name.text, receiver->written, rdgram_strerror(status));
	return EXIT_FAILURE;
}

static int receive_stream(struct receiver *receiver)
{
	unsigned int index = 0;
	int err;

	for (;; index = (index + 1) % CHUNKS) {
		const struct slot *slot = &receiver->slots[index];

		await_slot(receiver, slot);
		if (slot->cqe.status || slot->cqe.data != receiver->written)
			return report_cut(receiver, slot->cqe.status);
		if (!slot->cqe.len)
			break;

		err = write_all(receiver, slot->buf, slot->cqe.len);
		if (err)
			return report_write_error(receiver, err);
		post_slot(receiver, index);
	}

	/* A network file system may report a full disk only now. */
	if (close(STDOUT_FILENO))
		return report_write_error(receiver, -errno);
	session_send_verdict(&receiver->session, receiver->session.peer, "");
	return EXIT_SUCCESS;
}

static int run(char **args)
{
	struct receiver receiver = {
		/* The kernel refuses a second sender, even while we are stuck in a write. */
		.session.endpoint_opts = { .max_peers = 1, .budget = CHUNKS * CHUNK_SIZE },
	};
	struct session *session = &receiver.session;
	struct rdgram_addr addr;
	struct label bound;
	char *buffers;
	int status;

	if ((fcntl(STDOUT_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY)
		die("standard output is not open for writing");
	/* As errors from write(), these can be explained to the sender. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);

	parse_address(&addr, args[0]);
	bound = session_listen(session, &addr);
	if (!addr.port)
		complain("listening on %s", bound.text);
	while (!accept_sender(session))
		;

	buffers = must(aligned_alloc(CHUNK_SIZE, CHUNKS * CHUNK_SIZE));
	for (unsigned int i = 0; i < CHUNKS; i++) {
		receiver.slots[i].buf = buffers + i * CHUNK_SIZE;
		post_slot(&receiver, i);
	}
	session_send_verdict(session, session->peer, "");
	status = receive_stream(&receiver);

	/*
	 * Stay until the sender has the verdict or has ended. Which of the two
	 * does not matter: its last acknowledgement may be lost as it leaves.
	 */
	session_close(session, RDGRAM_FOREVER);
	free(buffers);
	return status;
}

const struct command recv_command = {
	.name = "recv",
	.arguments = "ADDR",
	.min_args = 1,
	.max_args = 1,
	.summary = "Write one sender's stream to standard output",
	.details = "Exits with 0 only when the stream is complete. A second sender is refused.",
	.options = { session_options },
	.run = run,
};
