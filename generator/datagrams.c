/* UDP as fast as the sender can. Only the receiver knows what was delivered. */
#include "generator.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>

enum { IPV4_AND_UDP = 28, IPV6_AND_UDP = 48, LARGEST_DATAGRAM = 65535 - IPV6_AND_UDP };
/* A blocked sender wakes once half of its buffer has left. A turn that ended between two such
 * moments would count the wait and not the datagrams, so only a very slow fabric meets this. */
#define LONGEST_SEND SECOND
#define LONGEST_RECEIPT (20 * MILLISECOND)

/* Each datagram starts with this, in network order. */
struct header {
    uint64_t token;
    uint32_t turn;
    uint32_t size;
};

/* Of the latest turn that has reached the receiver. */
static struct {
    pthread_mutex_t lock;
    uint32_t turn;
    int64_t count, first_count, first, last;
    int64_t strays, heard; /* of any turn */
} arrivals = {.lock = PTHREAD_MUTEX_INITIALIZER};

long size_that_fills_the_mtu(int socket)
{
    int mtu = 0;
    socklen_t size = sizeof mtu;
    if (getsockopt(socket, ip_level(), is_ipv4() ? IP_MTU : IPV6_MTU, &mtu, &size)) {
        die("IP_MTU");
    }
    const long fits = mtu - (is_ipv4() ? IPV4_AND_UDP : IPV6_AND_UDP);
    return fits < LARGEST_DATAGRAM ? fits : LARGEST_DATAGRAM;
}

static long segments_of(const struct worker *worker)
{
    const long fit = LARGEST_DATAGRAM / worker->size;
    return options.segments < fit ? options.segments : fit;
}

static void open_flows(struct worker *worker)
{
    worker->batch = allocate(1, LARGEST_DATAGRAM);
    memcpy(worker->batch, payload(), LARGEST_DATAGRAM);
    for (long flow = 0; flow < options.flows; flow++) {
        const int socket = worker->sockets[flow] = open_socket(SOCK_DGRAM);
        if (!connect_to_peer(socket)) {
            errno = errno == EAGAIN ? EADDRNOTAVAIL : errno; /* which is no timeout here */
            give_up("no route, or no free source port");
        }
        worker->size = options.size > 0 ? options.size : size_that_fills_the_mtu(socket);
        if (worker->size < (long)sizeof(struct header) || worker->size > LARGEST_DATAGRAM) {
            refuse("out of range", "size");
        }
        if (segments_of(worker) > 1) {
            set_option(socket, SOL_UDP, UDP_SEGMENT, (int)worker->size);
        }
        set_timeout(socket, SO_SNDTIMEO, LONGEST_SEND);
        set_timeout(socket, SO_RCVTIMEO, LONGEST_RECEIPT);
    }
}

static void send_once(struct worker *worker)
{
    unsigned char *batch = worker->batch;
    const size_t size = (size_t)worker->size;
    const size_t segments = (size_t)segments_of(worker);
    const struct header header = {
        htobe64((uint64_t)options.token),
        htobe32(worker->turn),
        htobe32((uint32_t)size),
    };
    for (size_t index = 0; index < segments; index++) {
        memcpy(batch + (index * size), &header, sizeof header);
    }
    worker->next_flow = (worker->next_flow + 1) % options.flows;
    const int socket = worker->sockets[worker->next_flow];
    if (send(socket, batch, segments * size, 0) >= 0) {
        worker->counts.done += (int64_t)segments;
        if (options.receipts) {
            unsigned char receipt = 0;
            (void)recv(socket, &receipt, 1, 0); /* it only paces; the receiver counts */
        }
    } else if (errno != EAGAIN && errno != EINTR) {
        worker->counts.failed += (int64_t)segments; /* by a firewall, a queue or an ICMP error */
    }
    pace(worker, (int64_t)segments * on_the_wire(worker->size - 1));
}

/* With GRO one read holds several datagrams, each of `step` bytes but perhaps the last.
 * Returns whether none was a stray. */
static bool count_arrivals(const unsigned char *bytes, size_t size, size_t step)
{
    const int64_t arrived = now();
    pthread_mutex_lock(&arrivals.lock);
    const int64_t strays = arrivals.strays;
    size_t offset = 0;
    do {
        const size_t own = size - offset < step ? size - offset : step;
        struct header header = {0};
        memcpy(&header, bytes + offset, own < sizeof header ? 0 : sizeof header);
        const uint32_t turn = be32toh(header.turn);
        if (own < sizeof header || be64toh(header.token) != (uint64_t)options.token ||
            be32toh(header.size) != own) {
            arrivals.strays++;
        } else if (turn == 0 || turn < arrivals.turn) {
            arrivals.heard = arrived; /* a queue still holds these, and the turn's behind them */
        } else {
            if (turn > arrivals.turn) {
                arrivals.turn = turn;
                arrivals.count = arrivals.first_count = 0;
                arrivals.first = arrived;
            }
            arrivals.count++;
            arrivals.first_count += arrived == arrivals.first;
            arrivals.last = arrivals.heard = arrived;
        }
        offset += step;
    } while (offset < size);
    const bool is_ours = strays == arrivals.strays;
    pthread_mutex_unlock(&arrivals.lock);
    return is_ours;
}

static void *receive_in_thread(void *argument)
{
    static unsigned char buffer[MOST_BYTES];
    const int socket = *(int *)argument;
    for (;;) {
        _Alignas(struct cmsghdr) unsigned char control[CMSG_SPACE(sizeof(int))];
        struct iovec room = {buffer, sizeof buffer};
        struct msghdr message = {.msg_iov = &room, .msg_iovlen = 1};
        struct sockaddr_storage sender = {0};
        message.msg_name = &sender;
        message.msg_namelen = sizeof sender;
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        const ssize_t size = recvmsg(socket, &message, 0);
        if (size < 0) {
            continue; /* the socket is not connected, so there is only a signal */
        }
        int step = 0;
        const struct cmsghdr *note = CMSG_FIRSTHDR(&message);
        if (note && note->cmsg_level == SOL_UDP && note->cmsg_type == UDP_GRO) {
            memcpy(&step, CMSG_DATA(note), sizeof step);
        }
        if (count_arrivals(buffer, (size_t)size, step > 0 ? (size_t)step : sizeof buffer) &&
            options.receipts) {
            (void)sendto(socket, "", 1, MSG_DONTWAIT, message.msg_name, message.msg_namelen);
        }
    }
    return NULL;
}

static void receive(void)
{
    static int socket;
    socket = open_bound_socket(SOCK_DGRAM);
    if (options.segments > 1) {
        set_option(socket, SOL_UDP, UDP_GRO, 1);
    }
    in_background(receive_in_thread, &socket);
}

/* Waits until all of the turn's datagrams are here, or none has come for a while. */
static void tally(uint32_t turn, int64_t sent, int64_t silence)
{
    const int64_t asked = now();
    for (;;) {
        pthread_mutex_lock(&arrivals.lock);
        const int64_t count = arrivals.turn == turn ? arrivals.count : 0;
        const int64_t between = count > 0 ? count - arrivals.first_count : 0;
        const int64_t span = arrivals.last - arrivals.first;
        const int64_t heard = arrivals.heard > asked ? arrivals.heard : asked;
        const int64_t strays = arrivals.strays;
        pthread_mutex_unlock(&arrivals.lock);
        if (count >= sent || now() - heard > silence) {
            /* The first read marks the start, so its own time is not in the span. */
            const double whole = between > 0 ? (double)span * (double)count / (double)between : 0;
            printf("nanoseconds=%.0f done=%" PRId64 " strays=%" PRId64 "\n", whole, count, strays);
            return;
        }
        pause_for(200 * MICROSECOND);
    }
}

const struct traffic datagrams = {
    .name = "datagrams",
    .open = open_flows,
    .step = send_once,
    .listen = receive,
    .tally = tally,
};
