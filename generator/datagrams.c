/* This sends UDP as fast as it can. Only the receiver knows what was delivered. */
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

/* The receiver counts the latest turn that has reached it. */
static struct {
    pthread_mutex_t lock;
    uint32_t turn;
    int64_t count;
    int64_t count_in_first_read;
    int64_t first_time, last_time;
    int64_t strays;     /* datagrams that are not ours, in any turn */
    int64_t last_heard; /* when one of ours came, from any turn */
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

static long datagrams_per_send(const struct worker *worker)
{
    const long fit = LARGEST_DATAGRAM / worker->size;
    return options.segments < fit ? options.segments : fit;
}

static void open_flows(struct worker *worker)
{
    worker->buffer = allocate(1, LARGEST_DATAGRAM);
    memcpy(worker->buffer, payload(), LARGEST_DATAGRAM);
    for (long flow = 0; flow < options.flows; flow++) {
        const int socket = worker->sockets[flow] = open_socket(SOCK_DGRAM);
        if (!connect_to_peer(socket)) {
            errno = errno == EAGAIN ? EADDRNOTAVAIL : errno; /* here EAGAIN is no timeout */
            give_up("no route, or no free source port");
        }
        worker->size = options.size > 0 ? options.size : size_that_fills_the_mtu(socket);
        if (worker->size < (long)sizeof(struct header) || worker->size > LARGEST_DATAGRAM) {
            refuse("out of range", "size");
        }
        if (datagrams_per_send(worker) > 1) {
            set_option(socket, SOL_UDP, UDP_SEGMENT, (int)worker->size);
        }
        set_timeout(socket, SO_SNDTIMEO, LONGEST_SEND);
        set_timeout(socket, SO_RCVTIMEO, LONGEST_RECEIPT);
    }
}

static void send_once(struct worker *worker)
{
    unsigned char *batch = worker->buffer;
    const size_t size = (size_t)worker->size;
    const size_t segments = (size_t)datagrams_per_send(worker);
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
        worker->counts.failed += (int64_t)segments; /* refused by a firewall, queue or ICMP error */
    }
    pace(worker, (int64_t)segments * on_the_wire(worker->size - 1));
}

/* Counts the datagrams of one read, and returns whether all were ours. With GRO a read holds
 * several, each of `segment_size` bytes except perhaps the last. */
static bool count_arrivals(const unsigned char *bytes, size_t size, size_t segment_size)
{
    const int64_t arrived = now();
    pthread_mutex_lock(&arrivals.lock);
    const int64_t strays = arrivals.strays;
    size_t offset = 0;
    do {
        const size_t datagram_size = size - offset < segment_size ? size - offset : segment_size;
        struct header header = {0};
        memcpy(&header, bytes + offset, datagram_size < sizeof header ? 0 : sizeof header);
        const uint32_t turn = be32toh(header.turn);
        if (datagram_size < sizeof header || be64toh(header.token) != (uint64_t)options.token ||
            be32toh(header.size) != datagram_size) {
            arrivals.strays++;
        } else if (turn == 0 || turn < arrivals.turn) {
            /* A queue still holds older datagrams, and this turn's may be behind them. */
            arrivals.last_heard = arrived;
        } else {
            if (turn > arrivals.turn) {
                arrivals.turn = turn;
                arrivals.count = arrivals.count_in_first_read = 0;
                arrivals.first_time = arrived;
            }
            arrivals.count++;
            arrivals.count_in_first_read += arrived == arrivals.first_time;
            arrivals.last_time = arrivals.last_heard = arrived;
        }
        offset += segment_size;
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
        struct iovec content = {buffer, sizeof buffer};
        struct msghdr message = {.msg_iov = &content, .msg_iovlen = 1};
        struct sockaddr_storage sender = {0};
        message.msg_name = &sender;
        message.msg_namelen = sizeof sender;
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        const ssize_t size = recvmsg(socket, &message, 0);
        if (size < 0) {
            continue; /* on a socket that is not connected, only a signal causes this */
        }
        int gro_size = 0;
        const struct cmsghdr *control_message = CMSG_FIRSTHDR(&message);
        if (control_message && control_message->cmsg_level == SOL_UDP &&
            control_message->cmsg_type == UDP_GRO) {
            memcpy(&gro_size, CMSG_DATA(control_message), sizeof gro_size);
        }
        if (count_arrivals(buffer, (size_t)size, gro_size > 0 ? (size_t)gro_size : sizeof buffer) &&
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
        const int64_t count_in_span = count > 0 ? count - arrivals.count_in_first_read : 0;
        const int64_t span = arrivals.last_time - arrivals.first_time;
        const int64_t heard = arrivals.last_heard > asked ? arrivals.last_heard : asked;
        const int64_t strays = arrivals.strays;
        pthread_mutex_unlock(&arrivals.lock);
        if (count >= sent || now() - heard > silence) {
            /* The span starts at the first read, so it is scaled up to cover that one too. */
            const double nanoseconds =
                count_in_span > 0 ? (double)span * (double)count / (double)count_in_span : 0;
            printf("nanoseconds=%.0f done=%" PRId64 " strays=%" PRId64 "\n", nanoseconds, count,
                   strays);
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
