/* Numbered datagrams are each checked on arrival. They go in batches that fit into any queue, and a
 * roll call follows each batch. The sender waits for its answer, which has the receiver's totals,
 * so a receiver that is held up loses nothing. */
#include "generator.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { BATCH = 32, SMALL_BATCH = 8, USUAL_BYTES = 1000, MOST_FILLER = 20000, HEADER_BYTES = 20 };
enum { REMEMBERED = 1 << 16, ECN_BITS = 3, ECN_CONGESTED = 3 };
enum { ARRIVED, DUPLICATED, REORDERED, CORRUPTED, REMARKED, TRANSLATED, TOTALS };
#define LEAST_PATIENCE (20 * MILLISECOND)
#define PATIENCE_FOR_A_STRAGGLER (100 * MILLISECOND)
#define LONGEST_STRAGGLING SECOND

/* These are CS1, AF11, AF21, AF31, AF41, CS5, EF and CS6. */
static const unsigned dscp_classes[] = {8, 10, 18, 26, 34, 40, 46, 48};
enum { CLASSES = sizeof dscp_classes / sizeof dscp_classes[0] };

/* The fields of a datagram and of a roll call are in network order. */
struct datagram {
    uint64_t token;
    uint32_t number, inverted; /* numbers start at 1, and `inverted` has every bit flipped */
    uint16_t size, port;       /* the datagram's size and source port, as it was sent */
    unsigned char filler[MOST_FILLER];
};
struct roll_call {
    uint64_t token;
    uint32_t zero, serial;   /* `zero` stands where a datagram has its number */
    uint64_t totals[TOTALS]; /* the answer has the totals since the receiver's start */
};

static struct datagram datagram; /* the one that is being sent, or has just come */

static struct {
    struct sockaddr_storage destination;
    uint32_t last_number, serial;
    uint16_t port;
    long full_size; /* the largest datagram that needs no fragments */
    int64_t totals[TOTALS], at_begin[TOTALS];
    int64_t round_trip; /* the quickest of any roll call */
    int64_t straggled;  /* how long after the turn its last datagram came */
    int64_t given_up;   /* missing datagrams that are no longer waited for */
    int64_t missing_at_begin;
} sender;

static struct {
    int unicast, group; /* sockets; the second is -1 without multicast or broadcast */
    uint32_t seen[REMEMBERED], highest[CLASSES];
    uint64_t totals[TOTALS];
} receiver;

static unsigned class_of(uint32_t number)
{
    return options.marks ? number % CLASSES : 0;
}

/* Returns the traffic class byte of a datagram: its DSCP class, and its ECN code. */
static unsigned mark_of(uint32_t number)
{
    return (dscp_classes[class_of(number)] << 2U) | ((number / CLASSES) & ECN_BITS);
}

/* Returns the size of a datagram. With `sizes`, it cycles through short ones, which are padded,
 * ones just below the MTU, where a tunnel's headers no longer fit, and ones around the starts of
 * the second and the third fragment. */
static size_t size_of(uint32_t number)
{
    enum { SHORT = 32, BELOW_FULL = 72, ABOVE = 16, AROUND_TWO = 48 };
    const long position = number % (SHORT + BELOW_FULL + ABOVE + AROUND_TWO);
    const long near_full = position - SHORT - BELOW_FULL;
    if (!options.sizes) {
        return USUAL_BYTES;
    }
    if (position < SHORT) {
        return (size_t)(HEADER_BYTES + position);
    }
    return (size_t)(near_full < ABOVE ? sender.full_size + near_full
                                      : (2 * sender.full_size) + near_full - AROUND_TWO + 8);
}

static void open_flow(struct worker *worker)
{
    const int socket = worker->sockets[0] = open_socket(SOCK_DGRAM);
    if (!connect_to_peer(socket)) {
        give_up("no route");
    }
    const struct sockaddr_storage local = address_of(socket);
    sender.port = port_of(&local);
    set_timeout(socket, SO_SNDTIMEO, options.timeout_ms * MILLISECOND);
    set_option(socket, SOL_SOCKET, SO_BROADCAST, (int)options.broadcast);
}

static void open_numbered(struct worker *worker)
{
    enum { JUMBO = 9000 };
    if (options.workers > 1) {
        refuse("out of range", "workers");
    }
    open_flow(worker);
    worker->size = USUAL_BYTES;
    const long fits = size_that_fills_the_mtu(worker->sockets[0]);
    sender.full_size = fits < JUMBO ? fits : JUMBO;
    sender.destination = options.multicast || options.broadcast
                             ? group_beside(worker->sockets[0], &options.address)
                             : options.address;
    memcpy(datagram.filler, payload(), sizeof datagram.filler);
}

static void send_next(struct worker *worker)
{
    const size_t size = size_of(++sender.last_number);
    datagram.token = htobe64((uint64_t)options.token);
    datagram.number = htobe32(sender.last_number);
    datagram.inverted = ~datagram.number;
    datagram.size = htobe16((uint16_t)size);
    datagram.port = sender.port;
    _Alignas(struct cmsghdr) unsigned char control[CMSG_SPACE(sizeof(int))] = {0};
    struct iovec content = {&datagram, size};
    struct msghdr message = {.msg_iov = &content, .msg_iovlen = 1};
    message.msg_name = &sender.destination;
    message.msg_namelen = options.address_size;
    if (options.marks) {
        const int mark = (int)mark_of(sender.last_number);
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        struct cmsghdr *control_message = (struct cmsghdr *)control;
        control_message->cmsg_level = ip_level();
        control_message->cmsg_type = is_ipv4() ? IP_TOS : IPV6_TCLASS;
        control_message->cmsg_len = CMSG_LEN(sizeof mark);
        memcpy(CMSG_DATA(control_message), &mark, sizeof mark);
    }
    (void)sendmsg(worker->sockets[0], &message, 0); /* a refused one is a lost one */
    worker->counts.done++;
    pace(worker, on_the_wire((int64_t)size));
}

/* Asks for the receiver's totals, and asks again, after twice the wait, until they come. */
static void call_the_roll(int socket)
{
    const struct roll_call call = {htobe64((uint64_t)options.token), 0, ++sender.serial, {0}};
    const int64_t start = now();
    const int64_t longest = sender.round_trip ? options.timeout_ms : options.connect_ms;
    int64_t patience = LEAST_PATIENCE + sender.round_trip;
    for (int64_t due = start; now() - start < longest * MILLISECOND;) {
        if (now() >= due) {
            (void)send(socket, &call, sizeof call, 0);
            due = now() + patience;
            patience *= patience < SLOW_ROUND_TRIP ? 2 : 1;
        }
        struct roll_call answer = {0};
        if (is_readable_by(socket, due) &&
            recv(socket, &answer, sizeof answer, MSG_TRUNC | MSG_DONTWAIT) == sizeof answer &&
            answer.token == call.token && answer.serial == call.serial) {
            const int64_t took = now() - start;
            sender.round_trip =
                sender.round_trip && sender.round_trip < took ? sender.round_trip : took;
            for (int index = 0; index < TOTALS; index++) {
                sender.totals[index] = (int64_t)be64toh(answer.totals[index]);
            }
            return;
        }
    }
    errno = EAGAIN;
    give_up("a roll call got no answer");
}

static void begin(struct worker *worker)
{
    (void)worker;
    memcpy(sender.at_begin, sender.totals, sizeof sender.totals);
    sender.missing_at_begin = sender.given_up;
}

static int64_t missing(void)
{
    return sender.last_number - sender.totals[ARRIVED] - sender.totals[CORRUPTED];
}

/* Waits for missing datagrams, other than the `written_off` ones, and returns the nanoseconds until
 * the last came. Those on a slow path, or in a class's queue, may arrive after a roll call. */
static int64_t await_stragglers(int socket, int64_t patience, int64_t written_off)
{
    const int64_t start = now();
    int64_t last = 0;
    while (missing() > written_off && now() - start < last + patience &&
           now() - start < LONGEST_STRAGGLING) {
        const int64_t before = missing();
        pause_for(200 * MICROSECOND);
        call_the_roll(socket);
        last = missing() < before ? now() - start : last;
    }
    return last;
}

static void send_batch(struct worker *worker)
{
    if (options.new_flows) {
        close(worker->sockets[0]);
        open_flow(worker);
    }
    const int count = options.new_flows || options.sizes ? SMALL_BATCH : BATCH;
    for (int index = 0; index < count; index++) {
        send_next(worker);
    }
    call_the_roll(worker->sockets[0]);
    pace(worker, on_the_wire(sizeof(struct roll_call)));
    /* With a whole batch missing, more would pile up and then overrun the receiver's socket. */
    if (missing() - sender.given_up >= count) {
        await_stragglers(worker->sockets[0], LEAST_PATIENCE, sender.given_up);
        sender.given_up = missing();
    }
}

static void finish(struct worker *worker)
{
    sender.straggled =
        await_stragglers(worker->sockets[0], PATIENCE_FOR_A_STRAGGLER, sender.missing_at_begin);
    sender.given_up = missing();
}

static void report(const struct worker *worker)
{
    (void)worker;
    const char *const names[] = {"arrived",   "duplicated", "reordered",
                                 "corrupted", "remarked",   "translated"};
    for (int index = 0; index < TOTALS; index++) {
        printf(" %s=%" PRId64, names[index], sender.totals[index] - sender.at_begin[index]);
    }
    printf(" straggled=%" PRId64, sender.straggled);
}

/* Tells whether a mark is as it was sent. A queue may add congestion if the packet allows ECN. */
static bool keeps_its_mark(uint32_t number, unsigned mark)
{
    const unsigned sent = mark_of(number);
    return mark == sent || ((sent & ECN_BITS) != 0 && mark == (sent | ECN_CONGESTED));
}

/* Adds the datagram that has just come to the receiver's totals. */
static void count_arrival(size_t size, unsigned mark, uint16_t port)
{
    const uint32_t number = be32toh(datagram.number);
    if (size < HEADER_BYTES || size > HEADER_BYTES + MOST_FILLER ||
        size != be16toh(datagram.size) || datagram.inverted != ~datagram.number ||
        memcmp(datagram.filler, payload(), size - HEADER_BYTES) != 0) {
        receiver.totals[CORRUPTED]++;
    } else if (receiver.seen[number % REMEMBERED] == number) {
        receiver.totals[DUPLICATED]++;
    } else {
        uint32_t *highest = &receiver.highest[class_of(number)]; /* classes may overtake */
        receiver.seen[number % REMEMBERED] = number;
        receiver.totals[ARRIVED]++;
        receiver.totals[REORDERED] += number < *highest;
        receiver.totals[REMARKED] += options.marks && !keeps_its_mark(number, mark);
        receiver.totals[TRANSLATED] += port != datagram.port;
        *highest = number > *highest ? number : *highest;
    }
}

static unsigned mark_in(struct msghdr *message)
{
    const struct cmsghdr *control_message = CMSG_FIRSTHDR(message);
    int mark = 0;
    if (control_message && is_ipv4()) {
        mark = *CMSG_DATA(control_message);
    } else if (control_message) {
        memcpy(&mark, CMSG_DATA(control_message), sizeof mark);
    }
    return (unsigned)mark;
}

/* Counts one datagram or answers one roll call. Returns false if none was waiting. */
static bool receive_one(int socket)
{
    _Alignas(struct cmsghdr) unsigned char control[CMSG_SPACE(sizeof(int))];
    struct sockaddr_storage from = {0};
    struct iovec content = {&datagram, sizeof datagram};
    struct msghdr message = {.msg_iov = &content, .msg_iovlen = 1};
    message.msg_name = &from;
    message.msg_namelen = sizeof from;
    message.msg_control = control;
    message.msg_controllen = sizeof control;
    const ssize_t size = recvmsg(socket, &message, MSG_DONTWAIT | MSG_TRUNC);
    if (size < (ssize_t)sizeof(uint64_t) || be64toh(datagram.token) != (uint64_t)options.token) {
        return size >= 0;
    }
    struct roll_call call;
    memcpy(&call, &datagram, sizeof call);
    if (size != sizeof call || call.zero != 0) {
        count_arrival((size_t)size, mark_in(&message), port_of(&from));
        return true;
    }
    for (int index = 0; index < TOTALS; index++) {
        call.totals[index] = htobe64(receiver.totals[index]);
    }
    (void)sendto(socket, &call, sizeof call, MSG_DONTWAIT, (struct sockaddr *)&from,
                 message.msg_namelen);
    return true;
}

static void *receive_in_thread(void *argument)
{
    (void)argument;
    struct pollfd watched[] = {{receiver.group, POLLIN, 0}, {receiver.unicast, POLLIN, 0}};
    for (;;) {
        (void)poll(watched, 2, -1);
        while (receiver.group >= 0 && receive_one(receiver.group)) {
            /* The group's datagrams are all counted before a roll call is answered. */
        }
        if (watched[1].revents) {
            receive_one(receiver.unicast);
        }
    }
    return NULL;
}

static void receive(void)
{
    receiver.unicast = open_bound_socket(SOCK_DGRAM);
    receiver.group =
        options.multicast || options.broadcast ? join_group_beside(receiver.unicast) : -1;
    set_option(receiver.unicast, ip_level(), is_ipv4() ? IP_RECVTOS : IPV6_RECVTCLASS,
               (int)options.marks);
    in_background(receive_in_thread, NULL);
}

const struct traffic numbered = {
    .name = "numbered",
    .open = open_numbered,
    .begin = begin,
    .step = send_batch,
    .finish = finish,
    .report = report,
    .listen = receive,
};
