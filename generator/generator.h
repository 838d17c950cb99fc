/* This is fabricbench's traffic generator.
 *
 *   generator serve|send TRAFFIC ADDRESS PORT [NAME=VALUE]...
 *
 * Each end prints `ready`, and then answers each line of input with a line of NAME=VALUE pairs. A
 * receiver binds to its one address, and refuses a wildcard. `struct options` has the NAMEs.
 *
 * A sender measures in turns. The reply to a turn has a count `done`, which depends on the traffic:
 *   bulk         bytes that the receiver has acknowledged, also selectively
 *   datagrams    datagrams sent; at the receiver, datagrams delivered
 *   requests     exchanges of a request and its response
 *   connections  connections that the receiver has closed or answered
 *   pings        echoes. A round trip starts when its ping was due.
 *   numbered     datagrams sent. The reply adds those that `arrived`, or were `duplicated`,
 *                `reordered`, `corrupted`, `remarked` or `translated` to another port.
 *   held         connections opened by the first turn, or exchanges on them in a later one. The
 *                reply adds how many are `open`, of those `tried`.
 *   idle         1 if the receiver's message came within 2.5 s, and on TCP an exchange followed
 *
 * A sender takes these commands, with times in microseconds:
 *   run TURN SETTLE LENGTH [QUOTA]  sends unmeasured for SETTLE, and then measured for LENGTH or
 *                                   until QUOTA items. It replies with nanoseconds, done, failed,
 *                                   slow, held and size.
 *   histogram                       lists the round trips since the last such command, as
 *                                   NANOSECONDS=COUNT
 *   beat TIME                       sets the time between two pings
 *   stalls                          lists when the last turn's pings went unanswered, as
 *                                   START=LENGTH in nanoseconds
 *   leave                           closes held connections, a few at a time
 * A receiver takes these:
 *   tally TURN SENT SILENCE         waits until SENT datagrams have come, or none for SILENCE. It
 *                                   replies with done, strays, and the nanoseconds of arrival.
 *   room                            replies with the sockets that RLIMIT_NOFILE allows
 *   speak                           ends an idle flow's silence
 *
 * A turn starts and ends just after a write or an exchange. With several workers it lasts from the
 * first start to the last end. A bulk turn stops at the first end, when all flows are read at once.
 *
 * A datagram starts with the flow's 8-byte token, then its turn and its own length in 4 bytes
 * each, in network order. A TCP flow starts with a 64-byte greeting that holds the token. A
 * stranger gets no answer. After each batch of numbered datagrams comes a roll call, whose answer
 * holds the receiver's totals. Datagrams with DSCP marks count as in order if each class is.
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
/* A retransmission timeout costs at least this much. */
#define SLOW_ROUND_TRIP (200 * MILLISECOND)
/* This is long enough for a SYN that was lost once, which Linux sends again after a second. */
#define LONGEST_ANSWER (2500 * MILLISECOND)

struct options {
    struct sockaddr_storage address;
    socklen_t address_size;
    struct sockaddr_storage source; /* a sender binds to this, unless its family is 0 */
    const char *congestion;
    long token;      /* tells this flow's traffic from any other */
    long workers;    /* the number of threads, each with its own sockets */
    long size;       /* the bytes of a write or a datagram; 0 fills the path's MTU */
    long window;     /* the bytes of the socket buffers; 0 leaves them to the kernel */
    long no_delay;   /* whether a bulk flow does without Nagle's algorithm */
    long flows;      /* the number of source ports of datagrams, or of held connections */
    long least;      /* the fewest items in a turn without a quota, however slow the fabric */
    long segments;   /* the number of datagrams in one send, by GSO */
    long exchange;   /* whether a connection carries a request and its response */
    long hangs_up;   /* whether the sender then closes first, and so holds its port for a while */
    long receipts;   /* whether each datagram is answered, and the next waits for that */
    long transfers;  /* whether a connection's request is of 10 to 100 kB */
    long echo;       /* whether the receiver of a bulk flow sends it all back */
    long sendfile;   /* whether a bulk flow comes from a file's pages */
    long apart;      /* whether a bulk flow's writes are never joined into one packet */
    long split;      /* whether a request takes two writes, under Nagle's algorithm */
    long sctp;       /* whether SCTP is used in place of TCP */
    long udp;        /* whether an idle flow uses UDP in place of TCP */
    long multicast;  /* whether datagrams go to a group */
    long broadcast;  /* whether datagrams go to the whole link */
    long sizes;      /* whether numbered datagrams cycle through the sizes that tend to break */
    long new_flows;  /* whether every few numbered datagrams leave from a new port */
    long same_ports; /* whether connections come from the same few ports */
    long first_port; /* if set, connections take source ports in order from this to `last_port` */
    long last_port;
    long marks; /* whether numbered datagrams cycle through several DSCP classes and ECN codes */
    long connect_ms; /* how long to wait for a long-lived flow to be set up */
    long timeout_ms; /* how long to wait for a silent peer */
    long most_kbit;  /* what all workers together may put on the wire in a second; 0 is any */
    long one_core;   /* whether the process keeps to the last of its cores */
    long beat_us;    /* the time between two pings, which the command `beat` sets */
};
extern struct options options;

/* This counts round trips in nanoseconds. A bucket's width is at most 1/128 of its value. */
enum { BUCKET_BITS = 7, BUCKETS = (64 - BUCKET_BITS) << BUCKET_BITS };
struct histogram {
    uint64_t counts[BUCKETS];
};
void histogram_add(struct histogram *histogram, int64_t nanoseconds);
void histogram_print(const struct histogram *histogram);

/* This is what a worker has achieved in a turn. */
struct counts {
    int64_t done; /* bytes, datagrams, exchanges or connections */
    int64_t failed;
    int64_t slow; /* round trips that took longer than SLOW_ROUND_TRIP */
    int64_t held; /* nanoseconds for which `most_kbit` held the worker back */
};

/* A stall is a time in which pings went unanswered. This holds those of the latest turn. */
enum { MOST_STALLS = 50 };
struct stalls {
    int64_t quickest_round_trip; /* in any turn; that much waiting is no part of a stall */
    int64_t unanswered_since;    /* when the first ping without an echo was due */
    int count;
    struct {
        int64_t start, end;
    } spans[MOST_STALLS];
};

/* A worker is one sending thread's state, which lasts from turn to turn. */
struct worker {
    const struct traffic *traffic;
    int *sockets;
    unsigned char *buffer; /* what it sends */
    long size;             /* the bytes of one write, request or datagram */
    long next_flow;
    int64_t pings_began, next_ping_due, slowest_echo;
    int64_t may_send_at; /* when `most_kbit` allows it to send again */
    int64_t delivered;   /* the bytes that a bulk flow had delivered when last asked */
    uint32_t turn;       /* 0 while nothing is measured */
    struct counts counts;
    struct histogram round_trips;
    struct stalls stalls;
};

/* Each kind of traffic fills in the functions that it needs. */
struct traffic {
    const char *name;
    /* A sender calls this once for each worker, before it prints `ready`. */
    void (*open)(struct worker *worker);
    /* In a turn it calls `begin`, then `step` over and over, and `finish` after the timing. */
    void (*begin)(struct worker *worker);
    void (*step)(struct worker *worker);
    void (*finish)(struct worker *worker);
    /* Returns the bytes that were sent and are not yet delivered. */
    int64_t (*under_way)(const struct worker *worker);
    /* Returns the bytes that were delivered so far. Only one thread asks at a time. */
    int64_t (*delivered)(struct worker *worker);
    /* Prints more pairs for the reply to a turn. */
    void (*report)(const struct worker *worker);
    /* A receiver calls this once. It starts the threads that serve, and returns. */
    void (*listen)(void);
    /* These carry out the commands of the same names. */
    void (*tally)(uint32_t turn, int64_t sent, int64_t silence);
    void (*speak)(void);
    void (*leave)(struct worker *worker);
    void (*print_stalls)(const struct worker *worker);
};
extern const struct traffic bulk, datagrams, requests, connections, pings, numbered, held, idle;

/* connections.c */
void accept_connections(void);

/* commands.c */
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
