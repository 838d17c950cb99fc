/* fabricbench's traffic generator: `generator serve|send TRAFFIC ADDRESS PORT [NAME=VALUE]...`
 *
 * Each end prints `ready`, and then answers each line of input with one of NAME=VALUE pairs. A
 * receiver binds to its one address, and refuses a wildcard. `struct options` has the NAMEs.
 *
 *   TRAFFIC      `done` counts
 *   bulk         bytes that the receiver has acknowledged, also selectively
 *   datagrams    those sent; at the receiver, those delivered
 *   requests     exchanges
 *   connections  those that the receiver has closed or answered
 *   pings        echoes. A round trip starts when its ping was due.
 *   numbered     datagrams sent. The reply adds those that `arrived`, or were `duplicated`,
 *                `reordered`, `corrupted`, `remarked` or `translated` to another port.
 *   held         connections opened by the first turn, or exchanges on them in a later one. The
 *                reply adds how many are `open`, of those `tried`.
 *   idle         the receiver's word, heard within 2.5 s and on TCP answered
 *
 * A sender's commands, with times in microseconds:
 *   run TURN SETTLE LENGTH [QUOTA]  sends for both times, or QUOTA items in the second, and gives
 *                                   its nanoseconds, done, failed, slow, held and size
 *   histogram                       NANOSECONDS=COUNT of the round trips since the last
 *   beat TIME                       between two pings
 *   stalls                          START=LENGTH, in nanoseconds, of the last turn's pings
 *   leave                           closes held connections, a few at a time
 * A receiver's:
 *   tally TURN SENT SILENCE         once SENT have come, or none for SILENCE: done, the
 *                                   nanoseconds that they took to arrive, and strays
 *   room                            the sockets that RLIMIT_NOFILE allows
 *   speak                           ends an idle flow's silence
 *
 * A turn starts and ends just after a write or an exchange. With several workers it lasts from the
 * first start to the last end, or for bulk, whose flows are all read at once, to the first end.
 *
 * A datagram starts with the flow's 8-byte token, then its turn and its own length in 4 bytes
 * each, in network order. A TCP flow starts with a 64-byte greeting that holds the token. A
 * stranger gets no answer. After each batch of numbered datagrams comes a roll call, whose answer
 * holds the receiver's totals. Marked ones are in order if each class is.
 */
#ifndef GENERATOR_H
#define GENERATOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

enum { MOST_WORKERS = 64, MOST_FLOWS = 16384, MOST_BYTES = 128 * 1024, MESSAGE_BYTES = 64 };

#define MICROSECOND 1000LL
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define SLOW (200 * MILLISECOND) /* the least that a retransmission timeout costs */
/* Long enough for a SYN that was lost once, which Linux sends again after a second. */
#define LONGEST_ANSWER (2500 * MILLISECOND)

struct options {
    struct sockaddr_storage address;
    socklen_t address_size;
    struct sockaddr_storage source; /* of a sender; the kernel chooses if its family is 0 */
    const char *congestion;
    long token;      /* tells this flow's traffic from any other */
    long workers;    /* threads, each with its own sockets */
    long size;       /* of a write or a datagram; 0 fills the path's MTU */
    long window;     /* 0 leaves the buffers to the kernel */
    long no_delay;   /* whether a bulk flow does without Nagle's algorithm */
    long flows;      /* source ports of datagrams, or connections that are held */
    long least;      /* items in a turn without a quota, however slow the fabric */
    long segments;   /* datagrams in one send, by GSO */
    long exchange;   /* whether a connection carries a request and its response */
    long hangs_up;   /* whether the sender then closes first, and so holds its port for a while */
    long receipts;   /* whether each datagram is answered, and the next waits for that */
    long transfers;  /* whether a connection's request is of 10 to 100 kB */
    long echo;       /* whether the receiver of a bulk flow sends it all back */
    long sendfile;   /* whether a bulk flow comes from a file's pages */
    long apart;      /* whether its writes are never joined into one packet */
    long split;      /* whether a request takes two writes, under Nagle's algorithm */
    long sctp;       /* in place of TCP */
    long udp;        /* likewise, for an idle flow */
    long multicast;  /* whether datagrams go to a group */
    long broadcast;  /* or to the whole link */
    long sizes;      /* whether they take turns with the sizes around each edge */
    long new_flows;  /* whether every few of them leave from a new port */
    long same_ports; /* whether connections come from the same few ports */
    long first_port; /* of the source ports that connections take in order, if any */
    long last_port;
    long marks;      /* whether they take turns with several DSCP classes and ECN codes */
    long connect_ms; /* after which a long connection that is not made is given up */
    long timeout_ms; /* after which a silent peer is given up */
    long most_kbit;  /* what all workers together may put on the wire in a second; 0 is any */
    long one_core;   /* whether it keeps to the last of its cores */
    long beat_us;    /* between two pings; a command sets it */
};
extern struct options options;

/* Round trips in nanoseconds, in buckets that are at most 1/128 wide. */
enum { BUCKET_BITS = 7, BUCKETS = (64 - BUCKET_BITS) << BUCKET_BITS };
struct histogram {
    uint64_t counts[BUCKETS];
};
void histogram_add(struct histogram *histogram, int64_t nanoseconds);
void histogram_print(const struct histogram *histogram);

struct counts {
    int64_t done; /* bytes, datagrams, exchanges or connections */
    int64_t failed;
    int64_t slow;
    int64_t held; /* nanoseconds for which `most_kbit` held it back */
};

/* When pings went unanswered, in the latest turn. */
enum { MOST_STALLS = 50 };
struct stalls {
    int64_t quickest;   /* round trip of any turn, which is no part of a stall */
    int64_t unanswered; /* when the first ping without an echo was due */
    int count;
    struct {
        int64_t start, end;
    } each[MOST_STALLS];
};

struct worker {
    const struct traffic *traffic;
    int *sockets;
    unsigned char *batch;
    long size;
    long next_flow;
    int64_t began, due, slowest; /* of pings */
    int64_t wire_free;           /* when what it has sent is paid for, under `most_kbit` */
    int64_t delivered;           /* bytes of a bulk flow, when that was last asked */
    uint32_t turn;               /* 0 while nothing is measured */
    struct counts counts;
    struct histogram round_trips;
    struct stalls stalls;
};

/* One kind of traffic. A sender calls `step` over and over during a turn. */
struct traffic {
    const char *name;
    void (*open)(struct worker *worker);
    void (*begin)(struct worker *worker); /* of a turn, before it settles */
    void (*step)(struct worker *worker);
    void (*finish)(struct worker *worker);             /* of a turn, once its time is taken */
    int64_t (*under_way)(const struct worker *worker); /* sent, and not yet delivered */
    int64_t (*delivered)(struct worker *worker);       /* so far; one thread asks at a time */
    void (*report)(const struct worker *worker);       /* adds to the reply of a turn */
    void (*listen)(void);                              /* leaves threads that serve */
    void (*tally)(uint32_t turn, int64_t sent, int64_t silence);
    void (*speak)(void);
    void (*leave)(struct worker *worker);
    void (*print_stalls)(const struct worker *worker);
};
extern const struct traffic bulk, datagrams, requests, connections, pings, numbered, held, idle;
void accept_connections(void);

void count_round_trip(struct worker *worker, int64_t nanoseconds);
int64_t on_the_wire(int64_t payload_bytes);
void pace(struct worker *worker, int64_t wire_bytes);
void send_on_command(const struct traffic *traffic);
void serve_on_command(const struct traffic *traffic);
_Noreturn void relay_on_command(void);

/* support.c */
enum { FAILED = 1, BAD_USAGE, DEAD_TRAFFIC, PORT_IN_USE };
_Noreturn void die(const char *what);
_Noreturn void give_up(const char *symptom);
_Noreturn void refuse(const char *what, const char *text);
void *allocate(size_t count, size_t size);
bool read_number(const char *text, long most, long *number);
const unsigned char *payload(void);
int64_t now(void);
void pause_for(int64_t nanoseconds);
void in_background(void *(*work)(void *), void *argument);

/* sockets.c */
enum purpose { FOR_BULK = 1, FOR_REQUESTS, FOR_WAKING };
bool is_ipv4(void);
int ip_level(void);
struct sockaddr_storage address_of(int socket);
uint16_t port_of(const struct sockaddr_storage *address);
long size_that_fills_the_mtu(int socket);
long room_for_sockets(void);
int open_socket(int type);
int open_bound_socket(int type);
void set_option(int socket, int level, int name, int value);
void set_timeout(int socket, int name, int64_t nanoseconds);
void send_at_once(int socket);
void reset_on_close(int socket);
bool is_readable_by(int socket, int64_t deadline);
bool connect_to_peer(int socket);
int open_stream(enum purpose purpose);
void accept_streams(void);
bool read_fully(int socket, void *buffer, size_t size);
bool write_fully(int socket, const void *buffer, size_t size);
void write_greeting(unsigned char *message, enum purpose purpose);
int purpose_of(const unsigned char *message);

/* groups.c */
struct sockaddr_storage group_beside(int socket, const struct sockaddr_storage *with_port);
int join_group_beside(int socket);

#endif
