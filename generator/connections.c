/* Short TCP connections. The receiver's close or response shows that it was reached. */
#include "generator.h"

#include <sys/epoll.h>
#include <unistd.h>

/* Long enough for a SYN that was lost once, which Linux sends again after a second. */
#define LONGEST_CONNECTION (2500 * MILLISECOND)
enum { EVENTS = 64, MOST_PACKETS_EACH_WAY = 6 };

static void open_nothing(struct worker *worker)
{
    worker->size = options.exchange ? MESSAGE_BYTES : 0;
}

static bool converse(int stream)
{
    unsigned char message[MESSAGE_BYTES];
    write_greeting(message, FOR_REQUESTS);
    if (!connect_to_peer(stream)) {
        return false;
    }
    if (options.exchange && !(write_fully(stream, message, sizeof message) &&
                              read_fully(stream, message, sizeof message))) {
        return false;
    }
    return (options.exchange && options.hangs_up) || read(stream, message, 1) == 0;
}

static void connect_once(struct worker *worker)
{
    const int64_t start = now();
    const int stream = open_socket(SOCK_STREAM);
    set_timeout(stream, SO_SNDTIMEO, LONGEST_CONNECTION);
    set_timeout(stream, SO_RCVTIMEO, LONGEST_CONNECTION);
    if (converse(stream)) {
        count_round_trip(worker, now() - start);
    } else {
        worker->counts.failed++;
    }
    close(stream);
    pace(worker, (MOST_PACKETS_EACH_WAY * on_the_wire(0)) + worker->size);
}

static void watch(int events, int socket)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = socket};
    if (epoll_ctl(events, EPOLL_CTL_ADD, socket, &event) != 0) {
        die("epoll_ctl");
    }
}

static void accept_one(int events, int listener)
{
    const int stream = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
    if (stream < 0) {
        pause_for(100 * MICROSECOND); /* it was reset, or there is no descriptor for it yet */
    } else if (options.exchange) {
        set_option(stream, SOL_SOCKET, SO_RCVLOWAT, MESSAGE_BYTES);
        watch(events, stream);
    } else {
        close(stream);
    }
}

static void respond(int stream)
{
    unsigned char message[MESSAGE_BYTES];
    if (read_fully(stream, message, sizeof message) && purpose_of(message) == FOR_REQUESTS) {
        (void)write_fully(stream, message, sizeof message); /* the sender counts a failure */
        if (options.hangs_up) {
            return; /* its close wakes us again */
        }
    }
    close(stream);
}

static void *serve_in_thread(void *argument)
{
    const int listener = *(int *)argument;
    const int events = epoll_create1(0);
    if (events < 0) {
        die("epoll_create1");
    }
    watch(events, listener);
    for (;;) {
        struct epoll_event ready[EVENTS];
        const int count = epoll_wait(events, ready, EVENTS, -1);
        for (int index = 0; index < count; index++) {
            if (ready[index].data.fd == listener) {
                accept_one(events, listener);
            } else {
                respond(ready[index].data.fd);
            }
        }
    }
    return NULL;
}

static void accept_connections(void)
{
    static int listener;
    listener = open_bound_socket(SOCK_STREAM | SOCK_NONBLOCK);
    in_background(serve_in_thread, &listener);
}

const struct traffic connections = {
    .name = "connections",
    .open = open_nothing,
    .step = connect_once,
    .listen = accept_connections,
};
