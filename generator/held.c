/* This holds thousands of TCP connections open. The first step opens them, and each later step has
 * an exchange on every one. A connection that fails stays closed. */
#include "generator.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum { AT_ONCE = 64 };
enum { UNOPENED = 0, LOST = -1 }; /* these stand in `sockets` in place of a descriptor */

/* A visit opens a connection, or has an exchange on it. These visits await their answer. */
struct visits {
    struct pollfd watched[AT_ONCE];
    int *sockets[AT_ONCE];
    nfds_t count;
};

static void limit_flows_to_descriptors(struct worker *worker)
{
    const long room = room_for_sockets() / options.workers;
    options.flows = options.flows < room ? options.flows : room;
    worker->size = MESSAGE_BYTES;
}

static void mark_as_lost(struct worker *worker, int *socket)
{
    if (*socket > 0) {
        close(*socket);
    }
    *socket = LOST;
    worker->counts.failed++;
}

static bool send_request(int socket)
{
    unsigned char message[MESSAGE_BYTES];
    write_greeting(message, FOR_REQUESTS);
    return write_fully(socket, message, sizeof message);
}

static void start_visit(struct worker *worker, struct visits *visits, int *socket)
{
    const bool is_new = *socket == UNOPENED;
    if (is_new) {
        *socket = open_socket(SOCK_STREAM | SOCK_NONBLOCK);
        set_option(*socket, SOL_SOCKET, SO_RCVLOWAT, MESSAGE_BYTES);
        reset_on_close(*socket);
    }
    if (is_new ? connect_to_peer(*socket) || errno == EINPROGRESS
               : *socket != LOST && send_request(*socket)) {
        visits->watched[visits->count] = (struct pollfd){*socket, is_new ? POLLOUT : POLLIN, 0};
        visits->sockets[visits->count++] = socket;
    } else {
        mark_as_lost(worker, socket);
    }
    pace(worker, 2 * on_the_wire(MESSAGE_BYTES));
}

static bool has_succeeded(const struct pollfd *watched)
{
    unsigned char message[MESSAGE_BYTES];
    if (watched->events == POLLOUT) {
        return watched->revents == POLLOUT;
    }
    return read_fully(watched->fd, message, sizeof message) && purpose_of(message) == FOR_REQUESTS;
}

/* Visits every connection, with up to AT_ONCE of them awaiting an answer. */
static void visit_all(struct worker *worker)
{
    struct visits visits = {0};
    long next = 0;
    for (;;) {
        for (; next < options.flows && visits.count < AT_ONCE; next++) {
            start_visit(worker, &visits, &worker->sockets[next]);
        }
        if (visits.count == 0 ||
            poll(visits.watched, visits.count, (int)(LONGEST_ANSWER / MILLISECOND)) == 0) {
            break;
        }
        for (nfds_t index = visits.count; index-- > 0;) {
            struct pollfd *watched = &visits.watched[index];
            if (!watched->revents) {
                continue;
            }
            if (has_succeeded(watched)) {
                worker->counts.done++;
            } else {
                mark_as_lost(worker, visits.sockets[index]);
            }
            *watched = visits.watched[--visits.count];
            visits.sockets[index] = visits.sockets[visits.count];
        }
    }
    /* If any are left, none was answered in time. A table is full, so the rest would fail too. */
    while (visits.count > 0) {
        mark_as_lost(worker, visits.sockets[--visits.count]);
    }
    for (; next < options.flows; next++) {
        mark_as_lost(worker, &worker->sockets[next]);
    }
}

/* Closes the connections, and stays AT_ONCE ahead of the last that the receiver has closed too.
 *
 * If thousands were reset at once, some resets would be lost. A connection tracker would then keep
 * those connections, and drop later ones between the same ports. */
static void leave(struct worker *worker)
{
    for (long index = -AT_ONCE; index < options.flows; index++) {
        if (index + AT_ONCE < options.flows && worker->sockets[index + AT_ONCE] > 0) {
            shutdown(worker->sockets[index + AT_ONCE], SHUT_WR);
            pace(worker, on_the_wire(0));
        }
        struct pollfd ended = {index < 0 ? LOST : worker->sockets[index], POLLIN, 0};
        if (ended.fd > 0 && poll(&ended, 1, (int)(LONGEST_ANSWER / MILLISECOND)) == 0) {
            return;
        }
    }
}

static void report(const struct worker *worker)
{
    long count = 0;
    for (long index = 0; index < options.flows; index++) {
        count += worker->sockets[index] > 0;
    }
    printf(" open=%ld tried=%ld", count, options.flows);
}

const struct traffic held = {
    .name = "held",
    .open = limit_flows_to_descriptors,
    .step = visit_all,
    .report = report,
    .leave = leave,
    .listen = accept_connections,
};
