/* Short TCP connections. The receiver's close or response shows that it was reached. */
#include "generator.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { EVENTS = 64, SAME_PORTS = 8, MOST_EMPTY_PACKETS = 5 };
/* The last byte of a greeting says how many kilobytes follow it. */
enum { LENGTH = MESSAGE_BYTES - 1, KILOBYTE = 1000 };
enum { HALF_CLOSED = 10 }; /* so many are answered only after the sender's FIN */
static const unsigned char kilobytes[] = {HALF_CLOSED, 30, 100};

static void prepare_request(struct worker *worker)
{
    worker->size = options.exchange ? MESSAGE_BYTES : 0;
    worker->batch = allocate(1, MOST_BYTES);
    write_greeting(worker->batch, FOR_REQUESTS);
    memcpy(worker->batch + MESSAGE_BYTES, payload(), MOST_BYTES - MESSAGE_BYTES);
}

/* By the time that a port's turn comes again, its last connection has left this end. */
static bool connect_from_same_port(struct worker *worker, int stream)
{
    static _Thread_local struct sockaddr_storage used[SAME_PORTS];
    struct sockaddr_storage *own = &used[worker->next_flow++ % SAME_PORTS];
    set_option(stream, SOL_SOCKET, SO_REUSEADDR, 1);
    if (own->ss_family != 0 && bind(stream, (struct sockaddr *)own, options.address_size) == 0) {
        return connect(stream, (struct sockaddr *)&options.address, options.address_size) == 0;
    }
    const bool is_made = connect_to_peer(stream);
    *own = is_made ? address_of(stream) : *own;
    return is_made;
}

/* If some other socket has that port, Linux chooses one. */
static void take_next_port(int stream)
{
    static atomic_long taken;
    const long port = options.first_port + (taken++ % (options.last_port - options.first_port + 1));
    struct sockaddr_storage own = {.ss_family = options.address.ss_family};
    ((struct sockaddr_in *)&own)->sin_port = htons((uint16_t)port);
    set_option(stream, SOL_SOCKET, SO_REUSEADDR, 1);
    (void)!bind(stream, (struct sockaddr *)&own, options.address_size);
}

static bool converse(struct worker *worker, int stream)
{
    unsigned char message[MESSAGE_BYTES];
    if (options.first_port && options.first_port <= options.last_port) {
        take_next_port(stream);
    }
    if (!(options.same_ports ? connect_from_same_port(worker, stream) : connect_to_peer(stream))) {
        return false;
    }
    const bool half_closes = worker->batch[LENGTH] == HALF_CLOSED;
    if (options.exchange && !(write_fully(stream, worker->batch, (size_t)worker->size) &&
                              (!half_closes || shutdown(stream, SHUT_WR) == 0) &&
                              read_fully(stream, message, sizeof message))) {
        return false;
    }
    return (options.exchange && options.hangs_up) || read(stream, message, 1) == 0;
}

static void connect_once(struct worker *worker)
{
    if (options.transfers) {
        worker->batch[LENGTH] = kilobytes[worker->next_flow++ % (long)sizeof kilobytes];
        worker->size = MESSAGE_BYTES + ((long)KILOBYTE * worker->batch[LENGTH]);
    }
    const int64_t start = now();
    const int stream = open_socket(SOCK_STREAM);
    set_timeout(stream, SO_SNDTIMEO, LONGEST_ANSWER);
    set_timeout(stream, SO_RCVTIMEO, LONGEST_ANSWER);
    if (converse(worker, stream)) {
        count_round_trip(worker, now() - start);
    } else {
        worker->counts.failed++;
    }
    close(stream);
    pace(worker, (MOST_EMPTY_PACKETS * on_the_wire(0)) + on_the_wire(worker->size));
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
        if (options.flows > 1) {
            reset_on_close(stream);
        }
        watch(events, stream);
    } else {
        close(stream);
    }
}

/* There is one at a time, so this may block. */
static bool takes_transfer(int stream, size_t size)
{
    static unsigned char content[MOST_BYTES];
    set_timeout(stream, SO_RCVTIMEO, LONGEST_ANSWER);
    set_option(stream, SOL_SOCKET, SO_RCVLOWAT, 1);
    return size <= sizeof content && fcntl(stream, F_SETFL, 0) == 0 &&
           read_fully(stream, content, size) && memcmp(content, payload(), size) == 0 &&
           (size != (size_t)KILOBYTE * HALF_CLOSED || read(stream, content, 1) == 0);
}

static void respond(int stream)
{
    unsigned char message[MESSAGE_BYTES];
    if (read_fully(stream, message, sizeof message) && purpose_of(message) == FOR_REQUESTS &&
        (!options.transfers || takes_transfer(stream, (size_t)KILOBYTE * message[LENGTH]))) {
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

void accept_connections(void)
{
    static int listener;
    listener = open_bound_socket(SOCK_STREAM | SOCK_NONBLOCK);
    in_background(serve_in_thread, &listener);
}

const struct traffic connections = {
    .name = "connections",
    .open = prepare_request,
    .step = connect_once,
    .listen = accept_connections,
};
