// Preloaded into a real daemon, this does the harm FAULT each time that it accepts a connection.

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { HARMLESS_CONNECTIONS = 4 };

static void *volatile kept;
static int accepted;

void none(void) {}

void lose_a_block(void) {
    kept = malloc(48);
    kept = NULL;
}

void lose_more_and_larger_blocks_later(void) {
    for (int count = 0; accepted > 20 && count < 10; count++) {
        kept = malloc(64);
        kept = NULL;
    }
}

void lose_as_many_larger_blocks_later(void) {
    static int lost;
    for (; accepted > 20 && lost < accepted - HARMLESS_CONNECTIONS; lost++) {
        kept = malloc(64);
        kept = NULL;
    }
}

void use_a_freed_block(void) {
    void **block = malloc(48);
    block[4] = &accepted;
    kept = block;
    free(block);
    (void)*((volatile int **)kept)[4];
}

void free_a_block_twice(void) {
    kept = malloc(48);
    free(kept);
    free(kept);
}

void keep_a_block(void) {
    void **block = malloc(4096);
    *block = kept;
    kept = block;
}

void keep_a_socket(void) { socket(AF_UNIX, SOCK_STREAM, 0); }

void take_much_memory(void) {
    kept = malloc(30 << 20);
    free(kept);
}

void send_much(void) {
    static char message[20000];
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0) {
        send(ends[0], message, sizeof message, MSG_DONTWAIT);
        close(ends[0]);
        close(ends[1]);
    }
}

void burn_cpu(void) {
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 20;) {
    }
}

void get_ever_slower(void) {
    for (clock_t start = clock(); clock() - start < accepted * CLOCKS_PER_SEC / 50000;) {
    }
}

void dawdle(void) { usleep(300000); }

void die(void) { abort(); }

void spin(void) {
    for (;;) {
    }
}

void fall_silent(void) { pause(); }

int accept(int listener, struct sockaddr *address, socklen_t *length) {
    int connection = (int)syscall(SYS_accept4, listener, address, length, 0);
    if (connection >= 0 && ++accepted > HARMLESS_CONNECTIONS) {
        FAULT();
    }
    return connection;
}
