/* A request and its response, one after another, on one long TCP connection. */
#include "generator.h"

enum { HEADER_BYTES = 16 };

static void open_requests(struct worker *worker)
{
    worker->sockets[0] = open_stream(FOR_REQUESTS);
    worker->size = options.size > 0 ? options.size : MESSAGE_BYTES;
    worker->batch = allocate(1, MOST_BYTES);
    if (worker->size <= HEADER_BYTES) {
        refuse("out of range", "size");
    }
    if (!options.split) {
        send_at_once(worker->sockets[0]);
    }
}

static void exchange_once(struct worker *worker)
{
    const int socket = worker->sockets[0];
    const size_t size = (size_t)worker->size;
    const size_t first = options.split ? HEADER_BYTES : size;
    const int64_t start = now();
    if (!write_fully(socket, worker->batch, first) ||
        (first < size && !write_fully(socket, worker->batch + first, size - first)) ||
        !read_fully(socket, worker->batch, size)) {
        give_up("a request got no response");
    }
    count_round_trip(worker, now() - start);
    pace(worker, on_the_wire(worker->size));
}

const struct traffic requests = {
    .name = "requests",
    .open = open_requests,
    .step = exchange_once,
    .listen = accept_streams,
};
