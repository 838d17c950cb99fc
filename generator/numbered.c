/* Numbered datagrams, each checked on arrival. They go in batches that fit into any queue, and a
 * roll call follows each, so a receiver that is held up loses none. */
#include "generator.h"

#include <arpa/inet.h>
#include <endian.h>
#include <errno.h>
#include <ifaddrs.h>
#include <inttypes.h>
#include <net/if.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/uio.h>

enum { BATCH = 32, DATAGRAM_BYTES = 1000, REMEMBERED = 1 << 16, ECN_BITS = 3, CONGESTED = 3 };
enum { ARRIVED, DUPLICATED, REORDERED, CORRUPTED, REMARKED, TOTALS };
#define LEAST_PATIENCE (20 * MILLISECOND)
#define LONGEST_STRAGGLING SECOND

/* CS1, AF11, AF21, AF31, AF41, CS5, EF and CS6. */
static const unsigned classes[] = {8, 10, 18, 26, 34, 40, 46, 48};
enum { CLASSES = sizeof classes / sizeof classes[0] };

/* All in network order. */
struct datagram {
    uint64_t token;
    uint32_t number, inverted;
    unsigned char filler[DATAGRAM_BYTES - 16];
};
struct roll_call {
    uint64_t token, serial;
    uint64_t totals[TOTALS]; /* in the answer, since the receiver's start */
};

static struct {
    struct sockaddr_storage destination;
    uint32_t numbered;
    uint64_t serial;
    int64_t totals[TOTALS], at_begin[TOTALS];
    int64_t round_trip, straggled;
} sender;

static struct {
    int own, group;
    uint32_t seen[REMEMBERED], highest[CLASSES];
    uint64_t totals[TOTALS];
} receiver;

static unsigned class_of(uint32_t number)
{
    return options.marks ? number % CLASSES : 0;
}

static unsigned mark_of(uint32_t number)
{
    return (classes[class_of(number)] << 2U) | ((number / CLASSES) & ECN_BITS);
}

static int level(void)
{
    return is_ipv4() ? IPPROTO_IP : IPPROTO_IPV6;
}

static void *host_part(struct sockaddr_storage *address)
{
    return address->ss_family == AF_INET ? (void *)&((struct sockaddr_in *)address)->sin_addr
                                         : (void *)&((struct sockaddr_in6 *)address)->sin6_addr;
}

static unsigned interface_of(int socket)
{
    struct sockaddr_storage own = {0};
    socklen_t size = sizeof own;
    struct ifaddrs *all = NULL;
    if (getsockname(socket, (struct sockaddr *)&own, &size) != 0 || getifaddrs(&all) != 0) {
        die("getifaddrs");
    }
    unsigned index = 0;
    for (const struct ifaddrs *each = all; each && index == 0; each = each->ifa_next) {
        struct sockaddr_storage *other = (struct sockaddr_storage *)each->ifa_addr;
        if (other && other->ss_family == own.ss_family &&
            memcmp(host_part(other), host_part(&own), is_ipv4() ? 4 : 16) == 0) {
            index = if_nametoindex(each->ifa_name);
        }
    }
    freeifaddrs(all);
    return index;
}

/* On the link of that socket's address. No router forwards these. */
static struct sockaddr_storage group_beside(int socket)
{
    struct sockaddr_storage group = options.address;
    const char *ipv4 = options.broadcast ? "255.255.255.255" : "239.251.0.1";
    const char *ipv6 = options.broadcast ? "ff02::1" : "ff12::fb:1";
    inet_pton(group.ss_family, is_ipv4() ? ipv4 : ipv6, host_part(&group));
    if (!is_ipv4()) {
        ((struct sockaddr_in6 *)&group)->sin6_scope_id = interface_of(socket);
    }
    return group;
}

static void open_numbered(struct worker *worker)
{
    const int socket = worker->sockets[0] = open_socket(SOCK_DGRAM);
    worker->size = DATAGRAM_BYTES;
    if (options.workers > 1) {
        refuse("out of range", "workers");
    }
    if (!connect_to_peer(socket)) {
        give_up("no route");
    }
    set_timeout(socket, SO_SNDTIMEO, options.timeout_ms * MILLISECOND);
    /* For IPv4, Linux takes the link of the source address that `connect` has chosen. */
    const bool is_to_many = options.multicast || options.broadcast;
    sender.destination = is_to_many ? group_beside(socket) : options.address;
    set_option(socket, SOL_SOCKET, SO_BROADCAST, (int)options.broadcast);
}

static void send_next(int socket)
{
    struct datagram datagram = {.token = htobe64((uint64_t)options.token)};
    datagram.number = htobe32(++sender.numbered);
    datagram.inverted = ~datagram.number;
    memcpy(datagram.filler, payload(), sizeof datagram.filler);
    _Alignas(struct cmsghdr) unsigned char control[CMSG_SPACE(sizeof(int))] = {0};
    struct iovec content = {&datagram, sizeof datagram};
    struct msghdr message = {.msg_iov = &content, .msg_iovlen = 1};
    message.msg_name = &sender.destination;
    message.msg_namelen = options.address_size;
    if (options.marks) {
        const int mark = (int)mark_of(sender.numbered);
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        struct cmsghdr *note = (struct cmsghdr *)control;
        note->cmsg_level = level();
        note->cmsg_type = is_ipv4() ? IP_TOS : IPV6_TCLASS;
        note->cmsg_len = CMSG_LEN(sizeof mark);
        memcpy(CMSG_DATA(note), &mark, sizeof mark);
    }
    (void)sendmsg(socket, &message, 0); /* a refused one is a lost one */
}

/* It is sent again until it is answered, after twice the wait each time. */
static void call_the_roll(int socket)
{
    const struct roll_call call = {htobe64((uint64_t)options.token), ++sender.serial, {0}};
    const int64_t start = now();
    const int64_t longest = sender.round_trip ? options.timeout_ms : options.connect_ms;
    int64_t patience = LEAST_PATIENCE + sender.round_trip;
    for (int64_t due = start; now() - start < longest * MILLISECOND;) {
        if (now() >= due) {
            (void)send(socket, &call, sizeof call, 0);
            due = now() + patience;
            patience *= patience < SLOW ? 2 : 1;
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
    sender.straggled = 0;
}

static void send_batch(struct worker *worker)
{
    for (int index = 0; index < BATCH; index++) {
        send_next(worker->sockets[0]);
    }
    worker->counts.done += BATCH;
    call_the_roll(worker->sockets[0]);
    pace(worker, (BATCH + 1) * on_the_wire(DATAGRAM_BYTES));
}

static int64_t in_this_turn(int total)
{
    return sender.totals[total] - sender.at_begin[total];
}

/* A slow path, or the queue of a class, may be behind the roll call. */
static void await_stragglers(struct worker *worker)
{
    const int64_t start = now();
    while (in_this_turn(ARRIVED) + in_this_turn(CORRUPTED) < worker->counts.done &&
           now() - start < sender.straggled + LEAST_PATIENCE &&
           now() - start < LONGEST_STRAGGLING) {
        const int64_t before = sender.totals[ARRIVED];
        pause_for(MILLISECOND);
        call_the_roll(worker->sockets[0]);
        sender.straggled = sender.totals[ARRIVED] > before ? now() - start : sender.straggled;
    }
}

static void report(const struct worker *worker)
{
    (void)worker;
    const char *const names[] = {"arrived", "duplicated", "reordered", "corrupted", "remarked"};
    for (int index = 0; index < TOTALS; index++) {
        printf(" %s=%" PRId64, names[index], in_this_turn(index));
    }
    printf(" straggled=%" PRId64, sender.straggled);
}

/* A queue may mark congestion on a packet that allows it. */
static bool keeps_its_mark(uint32_t number, unsigned mark)
{
    const unsigned sent = mark_of(number);
    return mark == sent || ((sent & ECN_BITS) != 0 && mark == (sent | CONGESTED));
}

static void count(const struct datagram *datagram, ssize_t size, unsigned mark)
{
    const uint32_t number = be32toh(datagram->number);
    if (size != sizeof *datagram || datagram->inverted != ~datagram->number ||
        memcmp(datagram->filler, payload(), sizeof datagram->filler) != 0) {
        receiver.totals[CORRUPTED]++;
    } else if (receiver.seen[number % REMEMBERED] == number) {
        receiver.totals[DUPLICATED]++;
    } else {
        uint32_t *highest = &receiver.highest[class_of(number)]; /* classes may overtake */
        receiver.seen[number % REMEMBERED] = number;
        receiver.totals[ARRIVED]++;
        receiver.totals[REORDERED] += number < *highest;
        receiver.totals[REMARKED] += options.marks && !keeps_its_mark(number, mark);
        *highest = number > *highest ? number : *highest;
    }
}

static unsigned mark_in(struct msghdr *message)
{
    const struct cmsghdr *note = CMSG_FIRSTHDR(message);
    int mark = 0;
    if (note && is_ipv4()) {
        mark = *CMSG_DATA(note);
    } else if (note) {
        memcpy(&mark, CMSG_DATA(note), sizeof mark);
    }
    return (unsigned)mark;
}

/* Returns whether there was one. */
static bool take_one(int socket)
{
    union {
        struct datagram datagram;
        struct roll_call call;
    } got = {0};
    _Alignas(struct cmsghdr) unsigned char control[CMSG_SPACE(sizeof(int))];
    struct sockaddr_storage from = {0};
    struct iovec room = {&got, sizeof got};
    struct msghdr message = {.msg_iov = &room, .msg_iovlen = 1};
    message.msg_name = &from;
    message.msg_namelen = sizeof from;
    message.msg_control = control;
    message.msg_controllen = sizeof control;
    const ssize_t size = recvmsg(socket, &message, MSG_DONTWAIT | MSG_TRUNC);
    if (size < (ssize_t)sizeof(uint64_t) || be64toh(got.call.token) != (uint64_t)options.token) {
        return size >= 0;
    }
    if (size != sizeof got.call || socket != receiver.own) {
        count(&got.datagram, size, mark_in(&message));
        return true;
    }
    for (int index = 0; index < TOTALS; index++) {
        got.call.totals[index] = htobe64(receiver.totals[index]);
    }
    (void)sendto(socket, &got, sizeof got.call, MSG_DONTWAIT, (struct sockaddr *)&from,
                 message.msg_namelen);
    return true;
}

static void *receive_in_thread(void *argument)
{
    (void)argument;
    struct pollfd watched[] = {{receiver.group, POLLIN, 0}, {receiver.own, POLLIN, 0}};
    for (;;) {
        (void)poll(watched, 2, -1);
        while (receiver.group >= 0 && take_one(receiver.group)) { /* before a roll call */
        }
        if (watched[1].revents) {
            take_one(receiver.own);
        }
    }
    return NULL;
}

static int join_group(void)
{
    const struct group_req request = {interface_of(receiver.own), group_beside(receiver.own)};
    const int socket = open_socket(SOCK_DGRAM);
    if (bind(socket, (const struct sockaddr *)&request.gr_group, options.address_size) != 0 ||
        (options.multicast &&
         setsockopt(socket, level(), MCAST_JOIN_GROUP, &request, sizeof request) != 0)) {
        give_up("the receiver cannot join the group");
    }
    return socket;
}

static void receive(void)
{
    receiver.own = open_bound_socket(SOCK_DGRAM);
    receiver.group = options.multicast || options.broadcast ? join_group() : -1;
    set_option(receiver.own, level(), is_ipv4() ? IP_RECVTOS : IPV6_RECVTCLASS, (int)options.marks);
    in_background(receive_in_thread, NULL);
}

const struct traffic numbered = {
    .name = "numbered",
    .open = open_numbered,
    .begin = begin,
    .step = send_batch,
    .finish = await_stragglers,
    .report = report,
    .listen = receive,
};
