/* A TCP connection or a UDP flow that is silent until the receiver is told to speak. A tracker that
 * has forgotten a flow would take the sender's word for a new one. Meanwhile the port is free. With
 * `multicast`, the sender joins a group, and the receiver speaks to that. */
#include "generator.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { COPIES = 3 }; /* of a datagram, so that a stray loss decides nothing */
#define BETWEEN_GREETINGS (100 * MILLISECOND)

static struct sockaddr_storage peer;
static atomic_int stream = -1; /* or the UDP socket, while it is open */

static bool hears(int socket, enum purpose purpose, int64_t deadline)
{
    unsigned char message[MESSAGE_BYTES];
    while (is_readable_by(socket, deadline)) {
        const ssize_t size = recv(socket, message, sizeof message, MSG_DONTWAIT);
        if (size == sizeof message && purpose_of(message) == (int)purpose) {
            return true;
        }
        if (size <= 0 && !options.udp) {
            break;
        }
    }
    return false;
}

static bool says(int socket, enum purpose purpose)
{
    unsigned char message[MESSAGE_BYTES];
    write_greeting(message, purpose);
    return write_fully(socket, message, sizeof message);
}

static int open_flow(void)
{
    const int socket = open_socket(SOCK_DGRAM);
    if (!connect_to_peer(socket)) {
        give_up("no route");
    }
    const int listening = options.multicast ? join_group_beside(socket) : socket;
    const int64_t deadline = now() + (options.connect_ms * MILLISECOND);
    do {
        (void)says(socket, FOR_REQUESTS);
        if (hears(listening, FOR_REQUESTS, now() + BETWEEN_GREETINGS)) {
            for (int copy = 0; copy < COPIES; copy++) {
                (void)says(socket, FOR_WAKING);
            }
            return listening;
        }
    } while (now() < deadline);
    errno = EAGAIN;
    give_up("no answer");
}

static void open_idle(struct worker *worker)
{
    worker->sockets[0] = options.udp ? open_flow() : open_stream(FOR_REQUESTS);
    worker->size = MESSAGE_BYTES;
}

static void wake(struct worker *worker)
{
    const int socket = worker->sockets[0];
    const int64_t start = now();
    const int64_t deadline = start + LONGEST_ANSWER;
    if (hears(socket, FOR_WAKING, deadline) &&
        (options.udp || (says(socket, FOR_REQUESTS) && hears(socket, FOR_REQUESTS, deadline)))) {
        count_round_trip(worker, now() - start);
    } else {
        worker->counts.failed++;
    }
}

static void send_copies(int socket, enum purpose purpose)
{
    unsigned char message[MESSAGE_BYTES];
    write_greeting(message, purpose);
    const struct sockaddr_storage to = options.multicast ? group_beside(socket, &peer) : peer;
    for (int copy = 0; copy < COPIES; copy++) {
        (void)sendto(socket, message, sizeof message, 0, (const struct sockaddr *)&to,
                     options.address_size);
    }
}

/* It answers until the sender has heard it: a switch may learn of a group's member late. */
static void *meet_by_udp(void *argument)
{
    const int socket = *(int *)argument;
    stream = socket;
    for (int purpose = 0; purpose != FOR_WAKING;) {
        unsigned char message[MESSAGE_BYTES];
        struct sockaddr_storage from = {0};
        socklen_t size = sizeof from;
        const ssize_t got =
            recvfrom(socket, message, sizeof message, 0, (struct sockaddr *)&from, &size);
        purpose = got == sizeof message ? purpose_of(message) : 0;
        if (purpose == FOR_REQUESTS) {
            peer = from;
            send_copies(socket, FOR_REQUESTS);
        }
    }
    stream = -1;
    close(socket);
    return NULL;
}

static void *meet_by_tcp(void *argument)
{
    const int listener = *(int *)argument;
    while (stream < 0) {
        const int accepted = accept(listener, NULL, NULL);
        if (accepted < 0) {
            pause_for(MILLISECOND);
        } else if (hears(accepted, FOR_REQUESTS, now() + LONGEST_ANSWER)) {
            stream = accepted;
        } else {
            close(accepted);
        }
    }
    close(listener);
    while (says(stream, FOR_REQUESTS) && hears(stream, FOR_REQUESTS, INT64_MAX)) {
    }
    return NULL;
}

static void meet(void)
{
    static int socket;
    socket = open_bound_socket(options.udp ? SOCK_DGRAM : SOCK_STREAM);
    in_background(options.udp ? meet_by_udp : meet_by_tcp, &socket);
}

static void speak(void)
{
    if (options.udp) {
        const int copy = dup(stream);
        const int socket = copy >= 0 ? copy : open_bound_socket(SOCK_DGRAM);
        send_copies(socket, FOR_WAKING);
        close(socket);
    } else {
        (void)says(stream, FOR_WAKING); /* the sender counts a failure */
    }
    puts("spoken=1");
}

const struct traffic idle = {
    .name = "idle",
    .open = open_idle,
    .step = wake,
    .listen = meet,
    .speak = speak,
};
