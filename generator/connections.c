/* This makes short TCP connections. The receiver's close or response shows that it was reached. */
#include "generator.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { MOST_EVENTS = 64, SAME_PORTS = 8, MOST_EMPTY_PACKETS = 5 };
/* The last byte of a greeting says how many kilobytes follow it. */
enum { LENGTH_OFFSET = MESSAGE_BYTES - 1, KILOBYTE = 1000 };
/* A transfer of this size is answered only after the sender's FIN. */
enum { HALF_CLOSED_KILOBYTES = 10 };
static const unsigned char transfer_kilobytes[] = {HALF_CLOSED_KILOBYTES, 30, 100};

static void prepare_request(struct worker *worker)
{
    worker->size = options.exchange ? MESSAGE_BYTES : 0;
    worker->buffer = allocate(1, MOST_BYTES);
    write_greeting(worker->buffer, FOR_REQUESTS);
    memcpy(worker->buffer + MESSAGE_BYTES, payload(), MOST_BYTES - MESSAGE_BYTES);
}

/* Connects from one of a few source ports in rotation. By the time that a port is used again, its
 * last connection is gone at this end. */
static bool connect_from_same_port(struct worker *worker, int stream)
{
    static _Thread_local struct sockaddr_storage sources[SAME_PORTS];
    struct sockaddr_storage *source = &sources[worker->next_flow++ % SAME_PORTS];
    set_option(stream, SOL_SOCKET, SO_REUSEADDR, 1);
    if (source->ss_family != 0 &&
        bind(stream, (struct sockaddr *)source, options.address_size) == 0) {
        return connect(stream, (struct sockaddr *)&options.address, options.address_size) == 0;
    }
    const bool is_connected = connect_to_peer(stream);
    *source = is_connected ? address_of(stream) : *source;
    return is_connected;
}

/* Binds to the next port of the range. If another socket has that one, Linux chooses a port. */
static void take_next_port(int stream)
{
    static atomic_long taken;
    const long port = options.first_port + (taken++ % (options.last_port - options.first_port + 1));
    struct sockaddr_storage source = {.ss_family = options.address.ss_family};
    ((struct sockaddr_in *)&source)->sin_port = htons((uint16_t)port);
    set_option(stream, SOL_SOCKET, SO_REUSEADDR, 1);
    (void)!bind(stream, (struct sockaddr *)&source, options.address_size);
}

/* Returns whether the receiver answered the connection, or closed it in good order. */
static bool connect_and_exchange(struct worker *worker, int stream)
{
    unsigned char message[MESSAGE_BYTES];
    if (options.first_port && options.first_port <= options.last_port) {
        take_next_port(stream);
    }
    const bool is_connected =
        options.same_ports ? connect_from_same_port(worker, stream) : connect_to_peer(stream);
    if (!is_connected) {
        return false;
    }
    const bool half_closes = worker->buffer[LENGTH_OFFSET] == HALF_CLOSED_KILOBYTES;
    if (options.exchange) {
        if (!write_fully(stream, worker->buffer, (size_t)worker->size)) {
            return false;
        }
        if (half_closes && shutdown(stream, SHUT_WR) != 0) {
            return false;
        }
        if (!read_fully(stream, message, sizeof message)) {
            return false;
        }
    }
    /* Unless the sender closes first, it waits for the receiver's close. */
    return (options.exchange && options.hangs_up) || read(stream, message, 1) == 0;
}

static void connect_once(struct worker *worker)
{
    if (options.transfers) {
        worker->buffer[LENGTH_OFFSET] =
            transfer_kilobytes[worker->next_flow++ % (long)sizeof transfer_kilobytes];
        worker->size = MESSAGE_BYTES + ((long)KILOBYTE * worker->buffer[LENGTH_OFFSET]);
    }
    const int64_t start = now();
    const int stream = open_socket(SOCK_STREAM);
    set_timeout(stream, SO_SNDTIMEO, LONGEST_ANSWER);
    set_timeout(stream, SO_RCVTIMEO, LONGEST_ANSWER);
    if (connect_and_exchange(worker, stream)) {
        count_round_trip(worker, now() - start);
    } else {
        worker->counts.failed++;
    }
    close(stream);
    pace(worker, (MOST_EMPTY_PACKETS * on_the_wire(0)) + on_the_wire(worker->size));
}

static void watch(int epoll, int socket)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = socket};
    if (epoll_ctl(epoll, EPOLL_CTL_ADD, socket, &event) != 0) {
        die("epoll_ctl");
    }
}

static void accept_one(int epoll, int listener)
{
    const int stream = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
    if (stream < 0) {
        pause_for(100 * MICROSECOND); /* it was reset, or there is no descriptor for it yet */
    } else if (options.exchange) {
        set_option(stream, SOL_SOCKET, SO_RCVLOWAT, MESSAGE_BYTES);
        if (options.flows > 1) {
            reset_on_close(stream);
        }
        watch(epoll, stream);
    } else {
        close(stream);
    }
}

/* Reads a transfer, and returns whether it was intact. Only one runs at once, so it may block. */
static bool read_transfer(int stream, size_t size)
{
    static unsigned char content[MOST_BYTES];
    set_timeout(stream, SO_RCVTIMEO, LONGEST_ANSWER);
    set_option(stream, SOL_SOCKET, SO_RCVLOWAT, 1);
    if (size > sizeof content || fcntl(stream, F_SETFL, 0) != 0) {
        return false;
    }
    if (!read_fully(stream, content, size) || memcmp(content, payload(), size) != 0) {
        return false;
    }
    const bool ends_with_fin = size == (size_t)KILOBYTE * HALF_CLOSED_KILOBYTES;
    return !ends_with_fin || read(stream, content, 1) == 0;
}

static void respond(int stream)
{
    unsigned char message[MESSAGE_BYTES];
    if (read_fully(stream, message, sizeof message) && purpose_of(message) == FOR_REQUESTS &&
        (!options.transfers || read_transfer(stream, (size_t)KILOBYTE * message[LENGTH_OFFSET]))) {
        (void)write_fully(stream, message, sizeof message); /* the sender counts a failure */
        if (options.hangs_up) {
            return; /* the sender's close makes the socket readable again */
        }
    }
    close(stream);
}

static void *serve_in_thread(void *argument)
{
    const int listener = *(int *)argument;
    const int epoll = epoll_create1(0);
    if (epoll < 0) {
        die("epoll_create1");
    }
    watch(epoll, listener);
    for (;;) {
        struct epoll_event ready[MOST_EVENTS];
        const int count = epoll_wait(epoll, ready, MOST_EVENTS, -1);
        for (int index = 0; index < count; index++) {
            if (ready[index].data.fd == listener) {
                accept_one(epoll, listener);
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
