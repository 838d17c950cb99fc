/* This reads one command from each line of the standard input, and prints one line in reply. */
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
#define MOST_CREDIT MILLISECOND /* a worker may catch up this much after a late wake-up */

struct command {
    char line[LINE_BYTES];
    const char *name;
    long numbers[MOST_NUMBERS];
    int count;
};

/* A snapshot holds what all workers had delivered when the first of them started or ended a turn.
 * The kernel goes on sending for a blocked worker, so all flows must be read at the same time. */
struct snapshot {
    pthread_mutex_t lock;
    struct worker *workers;
    int64_t time, delivered;
};

/* This is what one worker must do in a turn, and what came of it. */
struct turn_part {
    struct worker *worker;
    int64_t settle_until, length, quota;
    uint32_t turn;
    struct counts counts;
    int64_t start, end;
    struct snapshot *first_start, *first_end;
};

/* Reads a command's name and its numbers. Returns false at the end of the input. */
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

/* Tells whether the command has that name, and so many numbers. */
static bool is_command(const struct command *command, const char *name, int numbers)
{
    return strcmp(command->name, name) == 0 && command->count == numbers;
}

void count_round_trip(struct worker *worker, int64_t nanoseconds)
{
    worker->counts.done++;
    worker->counts.slow += nanoseconds > SLOW_ROUND_TRIP;
    if (worker->turn > 0) {
        histogram_add(&worker->round_trips, nanoseconds);
    }
}

/* Returns the bytes that a payload takes in Ethernet frames of 1,514, with TCP over IPv6. */
int64_t on_the_wire(int64_t payload_bytes)
{
    enum { HEADER_BYTES = 86, FULL_PAYLOAD = 1428 };
    return payload_bytes + (HEADER_BYTES * ((payload_bytes / FULL_PAYLOAD) + 1));
}

/* Sleeps for as long as `most_kbit` demands, after a worker has sent so many bytes. */
void pace(struct worker *worker, int64_t wire_bytes)
{
    if (options.most_kbit == 0) {
        return;
    }
    const int64_t time = now();
    if (worker->may_send_at < time - MOST_CREDIT) {
        worker->may_send_at = time - MOST_CREDIT;
    }
    worker->may_send_at += wire_bytes * 8 * options.workers * MILLISECOND / options.most_kbit;
    if (worker->may_send_at > time) {
        pause_for(worker->may_send_at - time);
        worker->counts.held += worker->may_send_at - time;
    }
}

static int64_t under_way(const struct worker *worker)
{
    return worker->traffic->under_way ? worker->traffic->under_way(worker) : 0;
}

static void take_snapshot_once(struct snapshot *snapshot)
{
    const struct traffic *traffic = snapshot->workers[0].traffic;
    pthread_mutex_lock(&snapshot->lock);
    if (traffic->delivered && snapshot->time == 0) {
        for (long index = 0; index < options.workers; index++) {
            snapshot->delivered += traffic->delivered(&snapshot->workers[index]);
        }
        snapshot->time = now();
    }
    pthread_mutex_unlock(&snapshot->lock);
}

/* With a quota, a turn ends at the quota or when its time is up. Without one, it goes on past its
 * time until it has the `least` items, but not beyond the timeout. */
static bool is_over(const struct turn_part *part)
{
    const int64_t items = part->worker->counts.done + part->worker->counts.failed;
    const bool is_late = part->end - part->start >= part->length;
    if (part->quota > 0) {
        return is_late || items >= part->quota;
    }
    return is_late &&
           (items >= options.least || part->end - part->start > options.timeout_ms * MILLISECOND);
}

/* Runs one worker's part in a turn. The timing starts and ends just after a step, so that it never
 * covers only a part of a burst or an exchange. */
static void *take_part(void *argument)
{
    struct turn_part *part = argument;
    struct worker *worker = part->worker;
    if (worker->traffic->begin) {
        worker->traffic->begin(worker);
    }
    while (now() < part->settle_until) {
        worker->traffic->step(worker);
    }
    take_snapshot_once(part->first_start);
    worker->counts = (struct counts){0};
    worker->turn = part->turn;
    part->start = now();
    do {
        worker->traffic->step(worker);
        part->end = now();
    } while (!is_over(part));
    take_snapshot_once(part->first_end);
    if (worker->traffic->finish) {
        worker->traffic->finish(worker);
    }
    part->counts = worker->counts;
    worker->turn = 0;
    return NULL;
}

/* Waits briefly for bytes on their way, which must not be forwarded in another fabric's turn. */
static void drain(const struct worker *workers, long count)
{
    const int64_t deadline = now() + LONGEST_DRAIN;
    for (long index = 0; index < count; index++) {
        int64_t left = under_way(&workers[index]);
        /* The last segments' acknowledgement may be delayed, and lost ones wait for a timer. */
        for (int64_t last_progress = now();
             left > MOST_BYTES && now() < deadline && now() - last_progress < LONGEST_STANDSTILL;) {
            pause_for(200 * MICROSECOND);
            const int64_t before = left;
            left = under_way(&workers[index]);
            last_progress = left < before ? now() : last_progress;
        }
    }
}

/* Carries out `run`. The first worker runs in this thread, and each other one in its own. */
static void run_turn(struct worker *workers, long count, const struct command *command)
{
    struct turn_part parts[MOST_WORKERS];
    pthread_t threads[MOST_WORKERS];
    struct snapshot first_start = {.lock = PTHREAD_MUTEX_INITIALIZER, .workers = workers};
    struct snapshot first_end = {.lock = PTHREAD_MUTEX_INITIALIZER, .workers = workers};
    const struct turn_part common = {
        .first_start = &first_start,
        .first_end = &first_end,
        .turn = (uint32_t)command->numbers[0],
        .settle_until = now() + (command->numbers[1] * MICROSECOND),
        .length = command->numbers[2] * MICROSECOND,
        .quota = command->count > 3 ? (command->numbers[3] + count - 1) / count : 0,
    };
    for (long index = count - 1; index >= 0; index--) {
        parts[index] = common;
        parts[index].worker = &workers[index];
        if (index == 0) {
            take_part(&parts[0]);
        } else if ((errno = pthread_create(&threads[index], NULL, take_part, &parts[index])) != 0) {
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
        sum.done += parts[index].counts.done;
        sum.failed += parts[index].counts.failed;
        sum.slow += parts[index].counts.slow;
        sum.held += parts[index].counts.held / count;
        start = parts[index].start < start ? parts[index].start : start;
        end = parts[index].end > end ? parts[index].end : end;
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

/* Prints the histogram of all workers together, and empties it. */
static void report_round_trips(struct worker *workers)
{
    struct histogram *total = &workers[0].round_trips;
    for (long index = 1; index < options.workers; index++) {
        for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
            total->counts[bucket] += workers[index].round_trips.counts[bucket];
        }
    }
    histogram_print(total);
    for (long index = 0; index < options.workers; index++) {
        memset(&workers[index].round_trips, 0, sizeof *total);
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
        if (is_command(&command, "run", 3) || is_command(&command, "run", 4)) {
            run_turn(workers, count, &command);
        } else if (is_command(&command, "histogram", 0)) {
            report_round_trips(workers);
        } else if (traffic->leave && is_command(&command, "leave", 0)) {
            for (long index = 0; index < count; index++) {
                traffic->leave(&workers[index]);
            }
            puts("left=1");
        } else if (traffic->print_stalls && is_command(&command, "stalls", 0)) {
            traffic->print_stalls(&workers[0]);
        } else if (is_command(&command, "beat", 1) && command.numbers[0] > 0) {
            options.beat_us = command.numbers[0];
            printf("beat=%ld\n", options.beat_us);
        } else {
            refuse("no such command", command.name);
        }
    }
    for (long index = 0; index < count; index++) {
        free(workers[index].sockets);
        free(workers[index].buffer);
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
        if (traffic->tally && is_command(&command, "tally", 3)) {
            traffic->tally((uint32_t)numbers[0], numbers[1], numbers[2] * MICROSECOND);
        } else if (is_command(&command, "room", 0)) {
            printf("sockets=%ld\n", room);
        } else if (traffic->speak && is_command(&command, "speak", 0)) {
            traffic->speak();
        } else {
            refuse("no such command", command.name);
        }
    }
}
