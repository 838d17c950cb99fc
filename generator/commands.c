/* One command on each line of the standard input, and one line for each reply. */
#include "generator.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_NUMBERS = 4, LINE_BYTES = 128 };
#define LONGEST_TURN_US (3600 * 1000L * 1000)
#define LONGEST_DRAIN (100 * MILLISECOND)
#define LONGEST_STANDSTILL (10 * MILLISECOND)
#define MOST_CREDIT MILLISECOND /* so that a sleep that ends late costs no rate */

struct command {
    char line[LINE_BYTES];
    const char *name;
    long numbers[MOST_NUMBERS];
    int count;
};

/* What all workers had delivered when the first of them came to a point in the turn. The kernel
 * sends for a worker that is blocked, so marks of each one's own would not be of the same time. */
struct mark {
    pthread_mutex_t lock;
    struct worker *workers;
    int64_t time, delivered;
};

/* One worker's part in a turn. */
struct shift {
    struct worker *worker;
    int64_t settle_until, length, quota;
    uint32_t turn;
    struct counts counts;
    int64_t start, end;
    struct mark *first_start, *first_end;
};

static bool next_command(struct command *command)
{
    if (!fgets(command->line, sizeof command->line, stdin)) {
        return false;
    }
    char *rest = NULL;
    command->name = strtok_r(command->line, " \n", &rest);
    command->count = 0;
    for (const char *word = NULL; command->name && (word = strtok_r(NULL, " \n", &rest));) {
        if (command->count == MOST_NUMBERS ||
            !read_number(word, LONGEST_TURN_US, &command->numbers[command->count++])) {
            refuse("bad argument", word);
        }
    }
    if (!command->name) {
        refuse("no such command", "");
    }
    return true;
}

static bool is(const struct command *command, const char *name, int numbers)
{
    return strcmp(command->name, name) == 0 && command->count == numbers;
}

void count_round_trip(struct worker *worker, int64_t nanoseconds)
{
    worker->counts.done++;
    worker->counts.slow += nanoseconds > SLOW;
    if (worker->turn > 0) {
        histogram_add(&worker->round_trips, nanoseconds);
    }
}

/* With the headers of TCP over IPv6, in Ethernet frames of 1,514 bytes. */
int64_t on_the_wire(int64_t payload_bytes)
{
    enum { HEADERS = 86, FULL = 1428 };
    return payload_bytes + (HEADERS * ((payload_bytes / FULL) + 1));
}

void pace(struct worker *worker, int64_t wire_bytes)
{
    if (options.most_kbit == 0) {
        return;
    }
    const int64_t time = now();
    if (worker->wire_free < time - MOST_CREDIT) {
        worker->wire_free = time - MOST_CREDIT;
    }
    worker->wire_free += wire_bytes * 8 * options.workers * MILLISECOND / options.most_kbit;
    if (worker->wire_free > time) {
        pause_for(worker->wire_free - time);
        worker->counts.held += worker->wire_free - time;
    }
}

static int64_t under_way(const struct worker *worker)
{
    return worker->traffic->under_way ? worker->traffic->under_way(worker) : 0;
}

static void set_mark(struct mark *mark)
{
    const struct traffic *traffic = mark->workers[0].traffic;
    pthread_mutex_lock(&mark->lock);
    if (traffic->delivered && mark->time == 0) {
        for (long index = 0; index < options.workers; index++) {
            mark->delivered += traffic->delivered(&mark->workers[index]);
        }
        mark->time = now();
    }
    pthread_mutex_unlock(&mark->lock);
}

static bool is_over(const struct shift *shift)
{
    const int64_t items = shift->worker->counts.done + shift->worker->counts.failed;
    const bool is_late = shift->end - shift->start >= shift->length;
    if (shift->quota > 0) {
        return is_late || items >= shift->quota;
    }
    return is_late &&
           (items >= options.least || shift->end - shift->start > options.timeout_ms * MILLISECOND);
}

/* Both marks fall just after a step, so a slice never holds a part of a burst or an exchange. */
static void *work(void *argument)
{
    struct shift *shift = argument;
    struct worker *worker = shift->worker;
    if (worker->traffic->begin) {
        worker->traffic->begin(worker);
    }
    while (now() < shift->settle_until) {
        worker->traffic->step(worker);
    }
    set_mark(shift->first_start);
    worker->counts = (struct counts){0};
    worker->turn = shift->turn;
    shift->start = now();
    do {
        worker->traffic->step(worker);
        shift->end = now();
    } while (!is_over(shift));
    set_mark(shift->first_end);
    if (worker->traffic->finish) {
        worker->traffic->finish(worker);
    }
    shift->counts = worker->counts;
    worker->turn = 0;
    return NULL;
}

/* What is still on its way must not be forwarded in another fabric's turn. */
static void drain(const struct worker *workers, long count)
{
    const int64_t deadline = now() + LONGEST_DRAIN;
    for (long index = 0; index < count; index++) {
        int64_t left = under_way(&workers[index]);
        /* The last segments' acknowledgement may be delayed, and lost ones wait for a timer. */
        for (int64_t moved = now();
             left > MOST_BYTES && now() < deadline && now() - moved < LONGEST_STANDSTILL;) {
            pause_for(200 * MICROSECOND);
            const int64_t before = left;
            left = under_way(&workers[index]);
            moved = left < before ? now() : moved;
        }
    }
}

static void run_turn(struct worker *workers, long count, const struct command *command)
{
    struct shift shifts[MOST_WORKERS];
    pthread_t threads[MOST_WORKERS];
    struct mark first_start = {.lock = PTHREAD_MUTEX_INITIALIZER, .workers = workers};
    struct mark first_end = {.lock = PTHREAD_MUTEX_INITIALIZER, .workers = workers};
    const struct shift each = {
        .first_start = &first_start,
        .first_end = &first_end,
        .turn = (uint32_t)command->numbers[0],
        .settle_until = now() + (command->numbers[1] * MICROSECOND),
        .length = command->numbers[2] * MICROSECOND,
        .quota = command->count > 3 ? (command->numbers[3] + count - 1) / count : 0,
    };
    for (long index = count - 1; index >= 0; index--) {
        shifts[index] = each;
        shifts[index].worker = &workers[index];
        if (index == 0) {
            work(&shifts[0]);
        } else if ((errno = pthread_create(&threads[index], NULL, work, &shifts[index])) != 0) {
            die("pthread_create");
        }
    }
    struct counts sum = {0};
    /* Workers that share a core may run one after another, so their times are not averaged. */
    int64_t start = INT64_MAX;
    int64_t end = 0;
    for (long index = 0; index < count; index++) {
        if (index > 0) {
            pthread_join(threads[index], NULL);
        }
        sum.done += shifts[index].counts.done;
        sum.failed += shifts[index].counts.failed;
        sum.slow += shifts[index].counts.slow;
        sum.held += shifts[index].counts.held / count;
        start = shifts[index].start < start ? shifts[index].start : start;
        end = shifts[index].end > end ? shifts[index].end : end;
    }
    if (workers[0].traffic->delivered) {
        sum.done = first_end.delivered - first_start.delivered;
        start = first_start.time;
        end = first_end.time;
    }
    drain(workers, count);
    printf("nanoseconds=%" PRId64 " done=%" PRId64 " failed=%" PRId64 " slow=%" PRId64
           " held=%" PRId64 " size=%ld",
           end - start, sum.done, sum.failed, sum.slow, sum.held, workers[0].size);
    if (workers[0].traffic->report) {
        workers[0].traffic->report(&workers[0]);
    }
    puts("");
}

static void report_round_trips(struct worker *workers)
{
    struct histogram *all = &workers[0].round_trips;
    for (long index = 1; index < options.workers; index++) {
        for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
            all->counts[bucket] += workers[index].round_trips.counts[bucket];
        }
    }
    histogram_print(all);
    for (long index = 0; index < options.workers; index++) {
        memset(&workers[index].round_trips, 0, sizeof *all);
    }
}

void send_on_command(const struct traffic *traffic)
{
    const long count = options.workers;
    struct worker *workers = allocate((size_t)count, sizeof *workers);
    for (long index = 0; index < count; index++) {
        workers[index].traffic = traffic;
        workers[index].sockets = allocate((size_t)options.flows, sizeof(int));
        workers[index].traffic->open(&workers[index]);
    }
    puts("ready");
    for (struct command command; next_command(&command);) {
        if (is(&command, "run", 3) || is(&command, "run", 4)) {
            run_turn(workers, count, &command);
        } else if (is(&command, "histogram", 0)) {
            report_round_trips(workers);
        } else if (traffic->leave && is(&command, "leave", 0)) {
            for (long index = 0; index < count; index++) {
                traffic->leave(&workers[index]);
            }
            puts("left=1");
        } else if (traffic->print_stalls && is(&command, "stalls", 0)) {
            traffic->print_stalls(&workers[0]);
        } else if (is(&command, "beat", 1) && command.numbers[0] > 0) {
            options.beat_us = command.numbers[0];
            printf("beat=%ld\n", options.beat_us);
        } else {
            refuse("no such command", command.name);
        }
    }
    for (long index = 0; index < count; index++) {
        free(workers[index].sockets);
        free(workers[index].batch);
    }
    free(workers);
}

void serve_on_command(const struct traffic *traffic)
{
    const long room = room_for_sockets();
    traffic->listen();
    puts("ready");
    for (struct command command; next_command(&command);) {
        const long *numbers = command.numbers;
        if (traffic->tally && is(&command, "tally", 3)) {
            traffic->tally((uint32_t)numbers[0], numbers[1], numbers[2] * MICROSECOND);
        } else if (is(&command, "room", 0)) {
            printf("sockets=%ld\n", room);
        } else if (traffic->speak && is(&command, "speak", 0)) {
            traffic->speak();
        } else {
            refuse("no such command", command.name);
        }
    }
}
