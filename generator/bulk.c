/* Bulk TCP is sent by plain blocking writes. A byte is delivered once it is acknowledged. */
#include "generator.h"

#include <errno.h>
#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* A write into a slow fabric must not outlast its turn by much. */
#define LONGEST_WRITE (20 * MILLISECOND)

static int payload_file = -1; /* for `sendfile` */

static void open_bulk(struct worker *worker)
{
    if (options.sendfile && payload_file < 0) {
        payload_file = memfd_create("payload", 0);
        if (payload_file < 0 || !write_fully(payload_file, payload(), MOST_BYTES)) {
            die("memfd_create");
        }
    }
    worker->sockets[0] = open_stream(FOR_BULK);
    worker->size = options.size > 0 ? options.size : MOST_BYTES;
    const long bytes_per_millisecond = (options.most_kbit / 8 / options.workers) + 1;
    if (options.most_kbit > 0 && worker->size > bytes_per_millisecond) {
        worker->size = bytes_per_millisecond; /* a write leaves as one burst */
    }
    set_timeout(worker->sockets[0], SO_SNDTIMEO, LONGEST_WRITE);
    set_option(worker->sockets[0], IPPROTO_TCP, TCP_NODELAY, (int)options.no_delay);
}

static ssize_t write_payload(int socket, size_t size)
{
    off_t offset = 0;
    if (options.sendfile) {
        return sendfile(socket, payload_file, &offset, size);
    }
    return options.apart ? send(socket, payload(), size, MSG_EOR) : write(socket, payload(), size);
}

static void write_once(struct worker *worker)
{
    static unsigned char discarded[MOST_BYTES]; /* with MSG_TRUNC, TCP never writes to it */
    const int socket = worker->sockets[0];
    while (options.echo && recv(socket, discarded, MOST_BYTES, MSG_DONTWAIT | MSG_TRUNC) > 0) {
        /* Discard the echo, or the receiver would block. */
    }
    const ssize_t written = write_payload(socket, (size_t)worker->size);
    if (written >= 0) {
        worker->counts.done += written;
        pace(worker, on_the_wire(written));
    } else if (errno != EAGAIN && errno != EINTR) {
        give_up("the connection broke");
    }
}

static int64_t unacknowledged_bytes(const struct worker *worker)
{
    int bytes = 0;
    if (ioctl(worker->sockets[0], SIOCOUTQ, &bytes) != 0) {
        die("SIOCOUTQ");
    }
    return bytes;
}

/* Returns the bytes that the receiver has acknowledged, also selectively.
 *
 * Bytes that wait behind a lost segment must count now, or they would count all at once, perhaps a
 * turn later. TCP knows them only as a number of segments, which need not be full ones, and it
 * forgets that number at a timeout. So the estimate is bounded by what was sent, and never falls.
 */
static int64_t acknowledged_bytes(struct worker *worker)
{
    struct tcp_info info = {0};
    socklen_t size = sizeof info;
    if (getsockopt(worker->sockets[0], IPPROTO_TCP, TCP_INFO, &info, &size) != 0) {
        die("TCP_INFO");
    }
    const int64_t in_order = (int64_t)info.tcpi_bytes_acked;
    const int64_t sent = (int64_t)(info.tcpi_bytes_sent - info.tcpi_bytes_retrans);
    int64_t arrived = in_order + ((int64_t)info.tcpi_sacked * info.tcpi_snd_mss);
    if (arrived > sent) {
        arrived = sent > in_order ? sent : in_order;
    }
    if (arrived > worker->delivered) {
        worker->delivered = arrived;
    }
    return worker->delivered;
}

const struct traffic bulk = {
    .name = "bulk",
    .open = open_bulk,
    .step = write_once,
    .under_way = unacknowledged_bytes,
    .delivered = acknowledged_bytes,
    .listen = accept_streams,
};
