/* usage: generator send|serve TRAFFIC ADDRESS PORT [NAME=VALUE]... */
#include "generator.h"

#include <limits.h>
#include <netdb.h>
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
    const struct traffic *const known[] = {&bulk, &datagrams, &requests, &connections, &pings};
    for (size_t index = 0; index < sizeof known / sizeof known[0]; index++) {
        if (strcmp(known[index]->name, name) == 0) {
            return known[index];
        }
    }
    refuse("no such traffic", name);
}

static void read_address(const char *host, const char *port)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    if (getaddrinfo(host, port, &hints, &found) != 0) {
        refuse("not an address and a port", host);
    }
    char canonical[NI_MAXHOST] = "";
    getnameinfo(found->ai_addr, found->ai_addrlen, canonical, sizeof canonical, NULL, 0,
                NI_NUMERICHOST);
    if (strcmp(canonical, "0.0.0.0") == 0 || strcmp(canonical, "::") == 0) {
        refuse("it takes one address, and not all", host);
    }
    memcpy(&options.address, found->ai_addr, found->ai_addrlen);
    options.address_size = found->ai_addrlen;
    freeaddrinfo(found);
}

static void read_option(char *text)
{
    const struct {
        const char *name;
        long *value;
        long least, most;
    } known[] = {
        {"token", &options.token, 0, LONG_MAX},   {"workers", &options.workers, 1, MOST_WORKERS},
        {"size", &options.size, 0, MOST_BYTES},   {"window", &options.window, 0, INT_MAX},
        {"flows", &options.flows, 1, MOST_FLOWS}, {"segments", &options.segments, 1, 64},
        {"exchange", &options.exchange, 0, 1},    {"timeout_ms", &options.timeout_ms, 1, INT_MAX},
        {"hangs_up", &options.hangs_up, 0, 1},    {"connect_ms", &options.connect_ms, 1, INT_MAX},
        {"receipts", &options.receipts, 0, 1},    {"no_delay", &options.no_delay, 0, 1},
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

int main(int count, char **arguments)
{
    if (count < 5 || (strcmp(arguments[1], "send") != 0 && strcmp(arguments[1], "serve") != 0)) {
        refuse("usage", "generator send|serve TRAFFIC ADDRESS PORT [NAME=VALUE]...");
    }
    const struct traffic *traffic = traffic_named(arguments[2]);
    read_address(arguments[3], arguments[4]);
    for (int index = 5; index < count; index++) {
        read_option(arguments[index]);
    }
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR || setvbuf(stdout, NULL, _IOLBF, BUFSIZ) != 0) {
        die("start");
    }
    if (strcmp(arguments[1], "send") == 0) {
        send_on_command(traffic);
    } else {
        serve_on_command(traffic);
    }
    return 0;
}
