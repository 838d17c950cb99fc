/* Small datagrams on a fixed beat, each echoed. A late or lost one does not hold up the next. */
#include "generator.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>

#define LEAST_PATIENCE (20 * MILLISECOND)
#define SHORTEST_STALL (5 * MILLISECOND)

struct ping {
    uint64_t token;
    int64_t due; /* on the sender's clock, so that a sender that was held up is late too */
    uint32_t turn;
    unsigned char padding[MESSAGE_BYTES - 20];
};

static bool is_ours(const struct ping *ping, ssize_t size)
{
    return size == (ssize_t)sizeof *ping && be64toh(ping->token) == (uint64_t)options.token;
}

static void open_pings(struct worker *worker)
{
    worker->sockets[0] = open_socket(SOCK_DGRAM | SOCK_NONBLOCK);
    worker->size = MESSAGE_BYTES;
    worker->stalls.quickest = INT64_MAX;
    if (!connect_to_peer(worker->sockets[0])) {
        give_up("no route");
    }
}

static void begin(struct worker *worker)
{
    worker->began = worker->due = worker->stalls.unanswered = now();
    worker->slowest = worker->stalls.count = 0;
}

static void note_silence_until(struct stalls *stalls, int64_t end)
{
    const int64_t start = stalls->unanswered;
    if (end - start <= SHORTEST_STALL || end - start <= options.beat_us * MICROSECOND) {
        return;
    }
    if (stalls->count > 0 && start <= stalls->each[stalls->count - 1].end) {
        stalls->each[stalls->count - 1].end = end;
    } else if (stalls->count < MOST_STALLS) {
        stalls->each[stalls->count].start = start;
        stalls->each[stalls->count++].end = end;
    }
}

static void note_echo(struct stalls *stalls, int64_t due, int64_t arrived)
{
    stalls->quickest = arrived - due < stalls->quickest ? arrived - due : stalls->quickest;
    if (due >= stalls->unanswered) {
        note_silence_until(stalls, arrived - stalls->quickest);
        stalls->unanswered = due + (options.beat_us * MICROSECOND);
    }
}

static void print_stalls(const struct worker *worker)
{
    struct stalls stalls = worker->stalls;
    note_silence_until(&stalls, worker->due);
    for (int index = 0; index < stalls.count; index++) {
        printf("%" PRId64 "=%" PRId64 " ", stalls.each[index].start - worker->began,
               stalls.each[index].end - stalls.each[index].start);
    }
    puts("");
}

/* Waits for one echo. A ping counts as failed until its echo is here. */
static void take_echo(struct worker *worker, int64_t deadline)
{
    const int socket = worker->sockets[0];
    struct ping echo = {0};
    if (!is_readable_by(socket, deadline) ||
        !is_ours(&echo, recv(socket, &echo, sizeof echo, MSG_TRUNC))) {
        return;
    }
    const int64_t arrived = now();
    if (echo.due < worker->began || echo.due > arrived) {
        return;
    }
    note_echo(&worker->stalls, echo.due, arrived);
    worker->slowest = arrived - echo.due > worker->slowest ? arrived - echo.due : worker->slowest;
    if (echo.turn == worker->turn && worker->counts.failed > 0) {
        worker->counts.failed--;
        count_round_trip(worker, arrived - echo.due);
    }
}

static void ping_once(struct worker *worker)
{
    const struct ping ping = {htobe64((uint64_t)options.token), worker->due, worker->turn, {0}};
    (void)send(worker->sockets[0], &ping, sizeof ping, 0); /* a refused one is a lost one */
    worker->counts.failed++;
    worker->due += options.beat_us * MICROSECOND;
    do {
        take_echo(worker, worker->due);
    } while (now() < worker->due);
}

static void await_echoes(struct worker *worker)
{
    const int64_t ended = now();
    while (worker->counts.failed > 0) {
        const int64_t usual = worker->counts.done > 0 ? 2 * worker->slowest : SLOW;
        const int64_t deadline = ended + LEAST_PATIENCE + usual;
        if (now() > deadline) {
            return;
        }
        take_echo(worker, deadline);
    }
}

static void *echo_in_thread(void *argument)
{
    const int socket = *(int *)argument;
    for (;;) {
        struct ping ping = {0};
        struct sockaddr_storage sender = {0};
        socklen_t size = sizeof sender;
        struct sockaddr *from = (struct sockaddr *)&sender;
        if (is_ours(&ping, recvfrom(socket, &ping, sizeof ping, MSG_TRUNC, from, &size))) {
            (void)sendto(socket, &ping, sizeof ping, MSG_DONTWAIT, from, size);
        }
    }
    return NULL;
}

static void echo(void)
{
    static int socket;
    socket = open_bound_socket(SOCK_DGRAM);
    in_background(echo_in_thread, &socket);
}

const struct traffic pings = {
    .name = "pings",
    .open = open_pings,
    .begin = begin,
    .step = ping_once,
    .finish = await_echoes,
    .listen = echo,
    .print_stalls = print_stalls,
};
