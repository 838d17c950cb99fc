/* usage: generator send|serve TRAFFIC ADDRESS PORT [NAME=VALUE]..., or generator relay */
#include "generator.h"

#include <limits.h>
#include <netdb.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

struct options options = {
    .workers = 1,
    .flows = 1,
    .segments = 1,
    .connect_ms = 10000,
    .timeout_ms = 10000,
    .beat_us = 1000,
};

static const struct traffic *traffic_named(const char *name)
{
    const struct traffic *const known[] = {&bulk,  &datagrams, &requests, &connections,
                                           &pings, &numbered,  &held,     &idle};
    for (size_t index = 0; index < sizeof known / sizeof known[0]; index++) {
        if (strcmp(known[index]->name, name) == 0) {
            return known[index];
        }
    }
    refuse("no such traffic", name);
}

/* Parses a numeric address. It refuses a wildcard, and a family other than the receiver's. */
static void read_address(const char *host, const char *port, struct sockaddr_storage *address)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
    struct addrinfo *parsed = NULL;
    if (getaddrinfo(host, port, &hints, &parsed) != 0) {
        refuse("not an address and a port", host);
    }
    char canonical[NI_MAXHOST] = "";
    getnameinfo(parsed->ai_addr, parsed->ai_addrlen, canonical, sizeof canonical, NULL, 0,
                NI_NUMERICHOST);
    if (strcmp(canonical, "0.0.0.0") == 0 || strcmp(canonical, "::") == 0) {
        refuse("it takes one address, and not all", host);
    }
    if (options.address_size != 0 && options.address_size != parsed->ai_addrlen) {
        refuse("not of the receiver's family", host);
    }
    memcpy(address, parsed->ai_addr, parsed->ai_addrlen);
    options.address_size = parsed->ai_addrlen;
    freeaddrinfo(parsed);
}

/* Stores one NAME=VALUE argument in `options`. */
static void read_option(char *text)
{
    const struct {
        const char *name;
        long *value;
        long least, most;
    } known[] = {
        {"token", &options.token, 0, LONG_MAX},
        {"workers", &options.workers, 1, MOST_WORKERS},
        {"size", &options.size, 0, MOST_BYTES},
        {"window", &options.window, 0, INT_MAX},
        {"flows", &options.flows, 1, MOST_FLOWS},
        {"segments", &options.segments, 1, 64},
        {"exchange", &options.exchange, 0, 1},
        {"timeout_ms", &options.timeout_ms, 1, INT_MAX},
        {"hangs_up", &options.hangs_up, 0, 1},
        {"connect_ms", &options.connect_ms, 1, INT_MAX},
        {"receipts", &options.receipts, 0, 1},
        {"no_delay", &options.no_delay, 0, 1},
        {"one_core", &options.one_core, 0, 1},
        {"most_kbit", &options.most_kbit, 1, INT_MAX},
        {"transfers", &options.transfers, 0, 1},
        {"echo", &options.echo, 0, 1},
        {"sendfile", &options.sendfile, 0, 1},
        {"split", &options.split, 0, 1},
        {"sctp", &options.sctp, 0, 1},
        {"udp", &options.udp, 0, 1},
        {"apart", &options.apart, 0, 1},
        {"sizes", &options.sizes, 0, 1},
        {"new_flows", &options.new_flows, 0, 1},
        {"same_ports", &options.same_ports, 0, 1},
        {"first_port", &options.first_port, 0, UINT16_MAX},
        {"last_port", &options.last_port, 0, UINT16_MAX},
        {"least", &options.least, 0, INT_MAX},
        {"multicast", &options.multicast, 0, 1},
        {"broadcast", &options.broadcast, 0, 1},
        {"marks", &options.marks, 0, 1},
    };
    char *value = strchr(text, '=');
    if (!value) {
        refuse("not NAME=VALUE", text);
    }
    *value++ = '\0';
    if (strcmp(text, "congestion") == 0) {
        options.congestion = value;
        return;
    }
    if (strcmp(text, "source") == 0) {
        read_address(value, "0", &options.source);
        return;
    }
    for (size_t index = 0; index < sizeof known / sizeof known[0]; index++) {
        if (strcmp(known[index].name, text) == 0) {
            long *number = known[index].value;
            if (!read_number(value, known[index].most, number) || *number < known[index].least) {
                refuse("out of range", text);
            }
            return;
        }
    }
    refuse("no such option", text);
}

/* The last core is the quietest, since the first tends to take the machine's interrupts. */
static void keep_to_the_last_core(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0) {
        die("sched_getaffinity");
    }
    for (size_t core = 0; CPU_COUNT(&cores) > 1; core++) {
        CPU_CLR(core, &cores);
    }
    if (sched_setaffinity(0, sizeof cores, &cores) != 0) {
        die("sched_setaffinity");
    }
}

int main(int argument_count, char **arguments)
{
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR || setvbuf(stdout, NULL, _IOLBF, BUFSIZ) != 0) {
        die("start");
    }
    if (argument_count == 2 && strcmp(arguments[1], "relay") == 0) {
        relay_on_command();
    }
    if (argument_count < 5 ||
        (strcmp(arguments[1], "send") != 0 && strcmp(arguments[1], "serve") != 0)) {
        refuse("usage", "generator send|serve TRAFFIC ADDRESS PORT [NAME=VALUE]...");
    }
    const struct traffic *traffic = traffic_named(arguments[2]);
    read_address(arguments[3], arguments[4], &options.address);
    for (int index = 5; index < argument_count; index++) {
        read_option(arguments[index]);
    }
    if (options.one_core) {
        keep_to_the_last_core();
    }
    if (strcmp(arguments[1], "send") == 0) {
        send_on_command(traffic);
    } else {
        serve_on_command(traffic);
    }
    return 0;
}
