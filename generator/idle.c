/* This TCP connection or UDP flow stays silent until the receiver is told to speak.
 *
 * The receiver must speak first, since a connection tracker that has forgotten the flow would take
 * the sender's packet for a new one. During the silence, the receiver's port is free for other
 * flows. With `multicast`, the sender joins a group, and the receiver speaks to that. */
#include "generator.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { COPIES = 3 }; /* each datagram is sent so often, so that a stray loss decides nothing */
#define BETWEEN_GREETINGS (100 * MILLISECOND)

static struct sockaddr_storage peer;
static atomic_int flow_socket = -1; /* the receiver's end, while it is open */

/* Returns whether a greeting with that purpose came before the deadline. */
static bool await_greeting(int socket, enum purpose purpose, int64_t deadline)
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

static bool send_greeting(int socket, enum purpose purpose)
{
    unsigned char message[MESSAGE_BYTES];
    write_greeting(message, purpose);
    return write_fully(socket, message, sizeof message);
}

/* Greets the receiver until it answers, and tells it so. Returns the socket to listen on. */
static int open_udp_flow(void)
{
    const int socket = open_socket(SOCK_DGRAM);
    if (!connect_to_peer(socket)) {
        give_up("no route");
    }
    const int listening = options.multicast ? join_group_beside(socket) : socket;
    const int64_t deadline = now() + (options.connect_ms * MILLISECOND);
    do {
        (void)send_greeting(socket, FOR_REQUESTS);
        if (await_greeting(listening, FOR_REQUESTS, now() + BETWEEN_GREETINGS)) {
            for (int copy = 0; copy < COPIES; copy++) {
                (void)send_greeting(socket, FOR_WAKING);
            }
            return listening;
        }
    } while (now() < deadline);
    errno = EAGAIN;
    give_up("no answer");
}

static void open_idle(struct worker *worker)
{
    worker->sockets[0] = options.udp ? open_udp_flow() : open_stream(FOR_REQUESTS);
    worker->size = MESSAGE_BYTES;
}

static void await_waking(struct worker *worker)
{
    const int socket = worker->sockets[0];
    const int64_t start = now();
    const int64_t deadline = start + LONGEST_ANSWER;
    if (await_greeting(socket, FOR_WAKING, deadline) &&
        (options.udp ||
         (send_greeting(socket, FOR_REQUESTS) && await_greeting(socket, FOR_REQUESTS, deadline)))) {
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

/* Answers greetings until the sender confirms one, since a switch may learn of a member late. */
static void *accept_udp_flow(void *argument)
{
    const int socket = *(int *)argument;
    flow_socket = socket;
    for (int purpose = 0; purpose != FOR_WAKING;) {
        unsigned char message[MESSAGE_BYTES];
        struct sockaddr_storage from = {0};
        socklen_t size = sizeof from;
        const ssize_t received =
            recvfrom(socket, message, sizeof message, 0, (struct sockaddr *)&from, &size);
        purpose = received == sizeof message ? purpose_of(message) : 0;
        if (purpose == FOR_REQUESTS) {
            peer = from;
            send_copies(socket, FOR_REQUESTS);
        }
    }
    flow_socket = -1;
    close(socket);
    return NULL;
}

/* Accepts our sender's connection, frees the port, and then answers each of its requests. */
static void *accept_tcp_flow(void *argument)
{
    const int listener = *(int *)argument;
    while (flow_socket < 0) {
        const int accepted = accept(listener, NULL, NULL);
        if (accepted < 0) {
            pause_for(MILLISECOND);
        } else if (await_greeting(accepted, FOR_REQUESTS, now() + LONGEST_ANSWER)) {
            flow_socket = accepted;
        } else {
            close(accepted);
        }
    }
    close(listener);
    while (send_greeting(flow_socket, FOR_REQUESTS) &&
           await_greeting(flow_socket, FOR_REQUESTS, INT64_MAX)) {
    }
    return NULL;
}

static void accept_flow(void)
{
    static int socket;
    socket = open_bound_socket(options.udp ? SOCK_DGRAM : SOCK_STREAM);
    in_background(options.udp ? accept_udp_flow : accept_tcp_flow, &socket);
}

static void speak(void)
{
    if (options.udp) {
        const int copy = dup(flow_socket);
        const int socket = copy >= 0 ? copy : open_bound_socket(SOCK_DGRAM);
        send_copies(socket, FOR_WAKING);
        close(socket);
    } else {
        (void)send_greeting(flow_socket, FOR_WAKING); /* the sender counts a failure */
    }
    puts("spoken=1");
}

const struct traffic idle = {
    .name = "idle",
    .open = open_idle,
    .step = await_waking,
    .listen = accept_flow,
    .speak = speak,
};
