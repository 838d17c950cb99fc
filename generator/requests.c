/* Requests and their responses follow each other on one long TCP connection. */
#include "generator.h"

enum { HEADER_BYTES = 16 }; /* a split request has so many in its first write */

static void open_requests(struct worker *worker)
{
    worker->sockets[0] = open_stream(FOR_REQUESTS);
    worker->size = options.size > 0 ? options.size : MESSAGE_BYTES;
    worker->buffer = allocate(1, MOST_BYTES);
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
    const size_t first_write = options.split ? HEADER_BYTES : size;
    const int64_t start = now();
    if (!write_fully(socket, worker->buffer, first_write) ||
        (first_write < size &&
         !write_fully(socket, worker->buffer + first_write, size - first_write)) ||
        !read_fully(socket, worker->buffer, size)) {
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
