// SPDX-License-Identifier: GPL-2.0 OR MIT
/* rdgram send: a file or standard input, to rdgram recv. */
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "session.h"

#define PROGRESS_MS	200

struct sender {
	struct session session;
	const char *path;
	int fd;
	bool typed;		/* from a terminal, which shows its end only once */
	uint64_t size;		/* of the input, or 0 if that is not known */

	char *buffers;
	unsigned int idle[CHUNKS];	/* the buffers that no send has */
	unsigned int nr_idle;
	uint64_t offset;	/* bytes submitted */
	uint64_t accepted;	/* bytes that the receiving host has taken */
	bool at_end;		/* nothing more will be submitted */
	bool sent_all;		/* and the end of the stream was */
	char verdict[VERDICT_MAX + 1];

	bool progress;
	uint64_t started;
	uint64_t shown;
};

static bool quiet;

static const struct cli_option options[] = {
	{ "quiet", 'q', NULL, "show no progress", option_flag, &quiet, 0, 0 },
	{}
};

static void open_input(struct sender *sender, const char *path)
{
	struct stat st;
	off_t start;

	if (path && strcmp(path, "-")) {
		sender->path = path;
		sender->fd = open(path, O_RDONLY | O_CLOEXEC);
	} else {
		sender->path = "standard input";
		sender->fd = STDIN_FILENO;
	}
	if (sender->fd < 0 || fstat(sender->fd, &st))
		die("cannot open %s: %s", sender->path, strerror(errno));
	/* Found out later, these would cost the receiver its one stream. */
	if (S_ISDIR(st.st_mode))
		die("%s is a directory; send it as 'tar c DIR | rdgram send ADDR'", sender->path);
	if ((fcntl(sender->fd, F_GETFL) & O_ACCMODE) == O_WRONLY)
		die("%s is not open for reading", sender->path);

	start = lseek(sender->fd, 0, SEEK_CUR);
	if (S_ISREG(st.st_mode) && start >= 0 && start < st.st_size)
		sender->size = st.st_size - start;
	sender->typed = isatty(sender->fd);
	sender->progress = !quiet && !sender->typed && isatty(STDERR_FILENO);
}

static void show_progress(struct sender *sender)
{
	uint64_t done = sender->accepted;
	double rate;

	sender->shown = now();
	rate = done * 1e3 / (sender->shown - sender->started + 1);
	if (sender->size && done <= sender->size)
		progress_show("%s of %s (%d%%), %.1f MB/s", size_text(done).text,
			      size_text(sender->size).text, (int)(100.0 * done / sender->size),
			      rate);
	else
		progress_show("%s, %.1f MB/s", size_text(done).text, rate);
}

static bool is_readable(int fd)
{
	struct pollfd pollfd = { .fd = fd, .events = POLLIN };

	return poll(&pollfd, 1, 0) > 0;
}

/* Read what is there now, up to a chunk. Returns 0 at the end, or -EAGAIN. */
static ssize_t read_chunk(struct sender *sender, char *buf)
{
	size_t len = 0;
	ssize_t ret;

	do {
		ret = read(sender->fd, buf + len, CHUNK_SIZE - len);
		if (ret < 0 && errno != EAGAIN && errno != EINTR)
			die("cannot read %s: %s", sender->path, strerror(errno));
		if (ret > 0)
			len += ret;
	} while (ret > 0 && len < CHUNK_SIZE && !sender->typed && is_readable(sender->fd));

	return len || !ret ? (ssize_t)len : -EAGAIN;
}

static void send_chunk(struct sender *sender)
{
	unsigned int index = sender->idle[sender->nr_idle - 1];
	char *buf = sender->buffers + index * CHUNK_SIZE;
	ssize_t len = read_chunk(sender, buf);
	struct rdgram_sqe sqe = {
		.opcode = RDGRAM_OP_SEND,
		.flags = RDGRAM_F_TAGGED | RDGRAM_F_DATA,
		.cookie = index,
		.peer = sender->session.peer,
		.buf = (uintptr_t)buf,
		.len = len,
		.tag = TAG_CHUNK,
		.data = sender->offset,
	};

	if (len < 0)
		return;
	if (session_submit(&sender->session, &sqe, 1) < 0) {
		sender->at_end = true;
		return;
	}
	sender->nr_idle--;
	sender->offset += len;
	sender->at_end = !len;
	sender->sent_all = !len;
}

/*
 * Only the verdict's receive decides how the stream went. Sends can fail after
 * all is written, if the last acknowledgements are lost and the receiver
 * leaves; and when they fail for good, so does that receive.
 */
static int judge(struct sender *sender, const struct rdgram_cqe *cqe)
{
	const char *name = sender->session.name.text;

	if (cqe->status && cqe->status != -EMSGSIZE)
		complain("%s did not confirm the stream: %s", name, rdgram_strerror(cqe->status));
	else if (cqe->len)
		complain("%s gave up: %s", name, sender->verdict);
	else if (!sender->sent_all)
		complain("%s confirmed a stream that had not ended", name);
	else
		return EXIT_SUCCESS;
	return EXIT_FAILURE;
}

/* Returns whether the verdict has come, in @cqe. */
static bool reap(struct sender *sender, struct rdgram_cqe *cqe)
{
	while (session_reap(&sender->session, cqe, 1)) {
		if (cqe->opcode == RDGRAM_OP_RECV)
			return true;
		if (cqe->status) {
			sender->at_end = true;
		} else {
			sender->idle[sender->nr_idle++] = cqe->cookie;
			sender->accepted += cqe->len;
		}
	}
	return false;
}

/* Wait on the input and the queue together: either can be silent for ever. */
static void step(struct sender *sender)
{
	struct pollfd fds[] = {
		{ .fd = rdgram_queue_fd(sender->session.queue), .events = POLLIN | POLLPRI },
		{ .fd = sender->nr_idle && !sender->at_end ? sender->fd : -1, .events = POLLIN },
	};

	if (poll(fds, ARRAY_SIZE(fds), sender->progress ? PROGRESS_MS : -1) < 0 && errno != EINTR)
		die("cannot wait for input: %s", strerror(errno));

	session_read_events(&sender->session);
	if (fds[1].revents)
		send_chunk(sender);
	if (sender->progress && now() - sender->shown >= PROGRESS_MS * NSEC_PER_MSEC)
		show_progress(sender);
}

static int run(char **args)
{
	const struct hello hello = { .service = SERVICE_STREAM };
	struct sender sender = {};
	struct rdgram_cqe cqe;
	int err, status;

	open_input(&sender, args[1]);
	sender.buffers = must(aligned_alloc(CHUNK_SIZE, CHUNKS * CHUNK_SIZE));
	for (unsigned int i = 0; i < CHUNKS; i++)
		sender.idle[sender.nr_idle++] = i;

	client_connect(&sender.session, args[0], &hello);
	err = client_expect_verdict(&sender.session, sender.verdict);
	if (err)
		die("%s: %s", sender.session.name.text, rdgram_strerror(err));

	sender.started = now();
	while (!reap(&sender, &cqe))
		step(&sender);

	status = judge(&sender, &cqe);
	if (sender.progress && status == EXIT_SUCCESS) {
		sender.accepted = sender.offset;
		show_progress(&sender);
		progress_end();
	}
	session_close(&sender.session, 0);
	free(sender.buffers);
	return status;
}

const struct command send_command = {
	.name = "send",
	.arguments = "ADDR [FILE]",
	.min_args = 1,
	.max_args = 2,
	.summary = "Send a file or standard input to 'rdgram recv'",
	.details = "Exits with 0 only when the receiver confirms that it wrote everything.",
	.options = { options, client_options, session_options },
	.run = run,
};
