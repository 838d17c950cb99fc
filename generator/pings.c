/* Pings are small datagrams on a fixed beat. A late or lost echo does not hold up the next one. */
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
    worker->stalls.quickest_round_trip = INT64_MAX;
    if (!connect_to_peer(worker->sockets[0])) {
        give_up("no route");
    }
}

static void begin(struct worker *worker)
{
    worker->pings_began = worker->next_ping_due = worker->stalls.unanswered_since = now();
    worker->slowest_echo = worker->stalls.count = 0;
}

/* Records a stall if the pings have gone unanswered for long. Stalls that touch are joined. */
static void note_silence_until(struct stalls *stalls, int64_t end)
{
    const int64_t start = stalls->unanswered_since;
    if (end - start <= SHORTEST_STALL || end - start <= options.beat_us * MICROSECOND) {
        return;
    }
    if (stalls->count > 0 && start <= stalls->spans[stalls->count - 1].end) {
        stalls->spans[stalls->count - 1].end = end;
    } else if (stalls->count < MOST_STALLS) {
        stalls->spans[stalls->count].start = start;
        stalls->spans[stalls->count++].end = end;
    }
}

/* An echo ends any silence since the first unanswered ping, unless it is an older ping's. */
static void note_echo(struct stalls *stalls, int64_t due, int64_t arrived)
{
    stalls->quickest_round_trip =
        arrived - due < stalls->quickest_round_trip ? arrived - due : stalls->quickest_round_trip;
    if (due >= stalls->unanswered_since) {
        note_silence_until(stalls, arrived - stalls->quickest_round_trip);
        stalls->unanswered_since = due + (options.beat_us * MICROSECOND);
    }
}

static void print_stalls(const struct worker *worker)
{
    struct stalls stalls = worker->stalls;
    note_silence_until(&stalls, worker->next_ping_due);
    for (int index = 0; index < stalls.count; index++) {
        printf("%" PRId64 "=%" PRId64 " ", stalls.spans[index].start - worker->pings_began,
               stalls.spans[index].end - stalls.spans[index].start);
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
    if (echo.due < worker->pings_began || echo.due > arrived) {
        return;
    }
    note_echo(&worker->stalls, echo.due, arrived);
    worker->slowest_echo =
        arrived - echo.due > worker->slowest_echo ? arrived - echo.due : worker->slowest_echo;
    if (echo.turn == worker->turn && worker->counts.failed > 0) {
        worker->counts.failed--;
        count_round_trip(worker, arrived - echo.due);
    }
}

static void ping_once(struct worker *worker)
{
    const struct ping ping = {
        htobe64((uint64_t)options.token), worker->next_ping_due, worker->turn, {0}};
    (void)send(worker->sockets[0], &ping, sizeof ping, 0); /* a refused one is a lost one */
    worker->counts.failed++;
    worker->next_ping_due += options.beat_us * MICROSECOND;
    do {
        take_echo(worker, worker->next_ping_due);
    } while (now() < worker->next_ping_due);
}

/* Waits at the end of a turn for the echoes that may still be on their way. */
static void await_echoes(struct worker *worker)
{
    const int64_t ended = now();
    while (worker->counts.failed > 0) {
        const int64_t usual = worker->counts.done > 0 ? 2 * worker->slowest_echo : SLOW_ROUND_TRIP;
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

static void start_echoing(void)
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
    .listen = start_echoing,
    .print_stalls = print_stalls,
};
