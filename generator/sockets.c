/* These functions open sockets, and serve the long TCP connections of bulk flows and requests. */
#include "generator.h"

#include <endian.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum { BACKLOG = 4096, MOST_STREAMS = 4 * MOST_WORKERS, OTHER_DESCRIPTORS = 16, SCTP_NODELAY = 3 };

static atomic_int streams; /* the connections that are being served */

bool is_ipv4(void)
{
    return options.address.ss_family == AF_INET;
}

int ip_level(void)
{
    return is_ipv4() ? IPPROTO_IP : IPPROTO_IPV6;
}

struct sockaddr_storage address_of(int socket)
{
    struct sockaddr_storage local = {0};
    socklen_t size = sizeof local;
    if (getsockname(socket, (struct sockaddr *)&local, &size) != 0) {
        die("getsockname");
    }
    return local;
}

/* Returns the port in network order. Both families have it in the same place. */
uint16_t port_of(const struct sockaddr_storage *address)
{
    return ((const struct sockaddr_in *)address)->sin_port;
}

/* Raises the limit on open files as far as any process may, and returns how many sockets fit. */
long room_for_sockets(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0) {
        die("RLIMIT_NOFILE");
    }
    const rlim_t wanted = (rlim_t)MOST_FLOWS * MOST_WORKERS;
    limit.rlim_cur = limit.rlim_max < wanted ? limit.rlim_max : wanted;
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0) {
        die("RLIMIT_NOFILE");
    }
    const long room = (long)limit.rlim_cur - OTHER_DESCRIPTORS;
    return room > options.workers ? room : options.workers;
}

void set_option(int socket, int level, int name, int value)
{
    if (setsockopt(socket, level, name, &value, sizeof value) != 0) {
        die("setsockopt");
    }
}

void set_timeout(int socket, int name, int64_t nanoseconds)
{
    const struct timeval span = {nanoseconds / SECOND, (nanoseconds % SECOND) / MICROSECOND};
    if (setsockopt(socket, SOL_SOCKET, name, &span, sizeof span) != 0) {
        die("setsockopt");
    }
}

/* Turns Nagle's algorithm off. */
void send_at_once(int socket)
{
    set_option(socket, options.sctp ? IPPROTO_SCTP : IPPROTO_TCP,
               options.sctp ? SCTP_NODELAY : TCP_NODELAY, 1);
}

/* Makes `close` send a reset. Then no FIN is sent again in a later flow's turn, and no port stays
 * in TIME_WAIT. */
void reset_on_close(int socket)
{
    const struct linger none = {.l_onoff = 1};
    if (setsockopt(socket, SOL_SOCKET, SO_LINGER, &none, sizeof none) != 0) {
        die("setsockopt");
    }
}

bool is_readable_by(int socket, int64_t deadline)
{
    const int64_t time = now();
    const int64_t left = deadline > time ? deadline - time : 0;
    const struct timespec span = {left / SECOND, left % SECOND};
    struct pollfd watched = {.fd = socket, .events = POLLIN};
    return ppoll(&watched, 1, &span, NULL) > 0;
}

int open_socket(int type)
{
    const int opened = socket(options.address.ss_family, type, options.sctp ? IPPROTO_SCTP : 0);
    if (opened < 0 && (errno == EAFNOSUPPORT || options.sctp)) {
        give_up("no socket");
    }
    if (opened < 0) {
        die("socket");
    }
    if (options.window > 0) {
        set_option(opened, SOL_SOCKET, SO_SNDBUF, (int)options.window);
        set_option(opened, SOL_SOCKET, SO_RCVBUF, (int)options.window);
    }
    const char *name = options.congestion;
    if (name && setsockopt(opened, IPPROTO_TCP, TCP_CONGESTION, name, (socklen_t)strlen(name))) {
        die(name);
    }
    return opened;
}

/* Returns a receiver's socket at its address. A stream socket is listening already. */
int open_bound_socket(int type)
{
    const int opened = open_socket(type);
    const bool is_tcp = type != SOCK_DGRAM;
    if (is_tcp) {
        set_option(opened, SOL_SOCKET, SO_REUSEADDR, 1);
    }
    if (bind(opened, (const struct sockaddr *)&options.address, options.address_size) != 0) {
        if (errno == EADDRNOTAVAIL) {
            give_up("the receiver lacks its address");
        }
        die("bind");
    }
    if (is_tcp && listen(opened, BACKLOG) != 0) {
        die("listen");
    }
    return opened;
}

bool connect_to_peer(int socket)
{
    if (options.source.ss_family != 0) {
        /* Leave the port to `connect`, which has more of them to choose from. */
        set_option(socket, IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, 1);
        if (bind(socket, (const struct sockaddr *)&options.source, options.address_size) != 0) {
            return false;
        }
    }
    return connect(socket, (const struct sockaddr *)&options.address, options.address_size) == 0;
}

bool read_fully(int socket, void *buffer, size_t size)
{
    for (size_t received = 0; received < size;) {
        const ssize_t more = read(socket, (char *)buffer + received, size - received);
        if (more == 0) {
            errno = ECONNRESET;
        }
        if (more > 0) {
            received += (size_t)more;
        } else if (errno != EINTR) { /* with a timeout set, SIGSTOP too causes EINTR */
            return false;
        }
    }
    return true;
}

bool write_fully(int socket, const void *buffer, size_t size)
{
    return write(socket, buffer, size) == (ssize_t)size;
}

void write_greeting(unsigned char *message, enum purpose purpose)
{
    const uint64_t token = htobe64((uint64_t)options.token);
    memset(message, 0, MESSAGE_BYTES);
    memcpy(message, &token, sizeof token);
    message[sizeof token] = (unsigned char)purpose;
}

/* Returns the purpose that a greeting states, or 0 if it lacks our token. */
int purpose_of(const unsigned char *message)
{
    const uint64_t token = htobe64((uint64_t)options.token);
    return memcmp(message, &token, sizeof token) == 0 ? message[sizeof token] : 0;
}

/* Opens a long connection. The greeting's echo proves that our receiver is there, and not only a
 * proxy. */
int open_stream(enum purpose purpose)
{
    unsigned char greeting[MESSAGE_BYTES];
    const int stream = open_socket(SOCK_STREAM);
    set_timeout(stream, SO_SNDTIMEO, options.connect_ms * MILLISECOND);
    set_timeout(stream, SO_RCVTIMEO, options.connect_ms * MILLISECOND);
    write_greeting(greeting, purpose);
    if (!connect_to_peer(stream) || !write_fully(stream, greeting, sizeof greeting) ||
        !read_fully(stream, greeting, sizeof greeting)) {
        give_up("no connection");
    }
    if (purpose_of(greeting) != (int)purpose) {
        errno = EPROTO;
        give_up("no connection");
    }
    set_timeout(stream, SO_SNDTIMEO, options.timeout_ms * MILLISECOND);
    set_timeout(stream, SO_RCVTIMEO, options.timeout_ms * MILLISECOND);
    return stream;
}

/* Echoes the greeting. Then it echoes each request, or reads a bulk flow, to the end. */
static void serve_stream(int stream, unsigned char *buffer)
{
    set_timeout(stream, SO_RCVTIMEO, options.timeout_ms * MILLISECOND);
    const int purpose = read_fully(stream, buffer, MESSAGE_BYTES) ? purpose_of(buffer) : 0;
    set_timeout(stream, SO_RCVTIMEO, 0);
    if (purpose == FOR_REQUESTS) {
        send_at_once(stream);
        for (size_t size = MESSAGE_BYTES; write_fully(stream, buffer, size);) {
            size = options.size > 0 ? (size_t)options.size : MESSAGE_BYTES;
            if (!read_fully(stream, buffer, size)) {
                break;
            }
        }
    } else if (purpose == FOR_BULK && write_fully(stream, buffer, MESSAGE_BYTES)) {
        set_option(stream, IPPROTO_TCP, TCP_NODELAY, (int)options.echo);
        /* After the greeting, Linux takes this for a dialogue, and would delay the ACK of a turn's
         * last bytes by 40 ms. BBR would take that for the path's rate, and sit out a turn. */
        set_option(stream, IPPROTO_TCP, TCP_QUICKACK, 1);
        for (ssize_t received = 0; (received = read(stream, buffer, MOST_BYTES)) > 0;) {
            if (options.echo && !write_fully(stream, buffer, (size_t)received)) {
                break;
            }
        }
    }
}

static void *serve_in_thread(void *argument)
{
    const int stream = *(int *)argument;
    free(argument);
    unsigned char *buffer = allocate(1, MOST_BYTES);
    serve_stream(stream, buffer);
    free(buffer);
    close(stream);
    streams--;
    return NULL;
}

static void *accept_in_thread(void *argument)
{
    const int listener = *(int *)argument;
    for (;;) {
        const int stream = accept(listener, NULL, NULL);
        if (stream < 0) {
            pause_for(MILLISECOND); /* it was reset, or there is no descriptor for it yet */
        } else if (streams >= MOST_STREAMS) {
            close(stream);
        } else {
            int *argument_of_thread = allocate(1, sizeof *argument_of_thread);
            *argument_of_thread = stream;
            streams++;
            in_background(serve_in_thread, argument_of_thread);
        }
    }
    return NULL;
}

void accept_streams(void)
{
    static int listener;
    listener = open_bound_socket(SOCK_STREAM);
    in_background(accept_in_thread, &listener);
}
