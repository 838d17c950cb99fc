/* These helpers deal with errors, memory, time and threads. */
#include "generator.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { STACK_BYTES = 256 * 1024 };

/* Ends the program after a system call has failed. */
void die(const char *what)
{
    const int status = errno == EADDRINUSE ? PORT_IN_USE : FAILED;
    dprintf(STDERR_FILENO, "%s: %s\n", what, strerror(errno));
    _exit(status);
}

/* Ends the program because the network does not carry the traffic. */
void give_up(const char *symptom)
{
    const bool is_silent = errno == EAGAIN || errno == EINPROGRESS;
    dprintf(STDERR_FILENO, "%s (%s)\n", symptom, is_silent ? "timed out" : strerror(errno));
    _exit(DEAD_TRAFFIC);
}

/* Ends the program because of a bad argument or command. */
void refuse(const char *what, const char *text)
{
    dprintf(STDERR_FILENO, "%s: %s\n", what, text);
    _exit(BAD_USAGE);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory) {
        die("calloc");
    }
    return memory;
}

/* Parses a whole number, and returns whether it is one from 0 to `most`. */
bool read_number(const char *text, long most, long *number)
{
    if (!text) {
        return false;
    }
    char *end = NULL;
    errno = 0;
    *number = strtol(text, &end, 10);
    return errno == 0 && end != text && *end == '\0' && *number >= 0 && *number <= most;
}

static unsigned char filler[MOST_BYTES];

static void fill(void)
{
    uint32_t state = 1;
    for (size_t index = 0; index < sizeof filler; index++) {
        state = (state * 1664525U) + 1013904223U;
        filler[index] = (unsigned char)(state >> 24U);
    }
}

/* Returns pseudo-random bytes. Zeros would all be one page, which is copied unusually fast. */
const unsigned char *payload(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill);
    return filler;
}

int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (time.tv_sec * SECOND) + time.tv_nsec;
}

void pause_for(int64_t nanoseconds)
{
    const struct timespec span = {nanoseconds / SECOND, nanoseconds % SECOND};
    nanosleep(&span, NULL);
}

void in_background(void *(*work)(void *), void *argument)
{
    pthread_t thread = {0};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    errno = pthread_create(&thread, &attributes, work, argument);
    if (errno != 0) {
        die("pthread_create");
    }
    pthread_attr_destroy(&attributes);
}
