/* A request and its response, one after another, on one long TCP connection. */
#include "generator.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

static void open_requests(struct worker *worker)
{
    worker->sockets[0] = open_stream(FOR_REQUESTS);
    worker->size = MESSAGE_BYTES;
    set_option(worker->sockets[0], IPPROTO_TCP, TCP_NODELAY, 1);
}

static void exchange_once(struct worker *worker)
{
    unsigned char message[MESSAGE_BYTES] = {0};
    const int64_t start = now();
    if (!write_fully(worker->sockets[0], message, sizeof message) ||
        !read_fully(worker->sockets[0], message, sizeof message)) {
        give_up("a request got no response");
    }
    count_round_trip(worker, now() - start);
    pace(worker, on_the_wire(MESSAGE_BYTES));
}

const struct traffic requests = {
    .name = "requests",
    .open = open_requests,
    .step = exchange_once,
    .listen = accept_streams,
};
