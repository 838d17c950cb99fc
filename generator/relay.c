/* At an end of an existing network, a relay starts generators and carries their lines to us.
 *
 * It prints its `kernel`, `cores` and each `address`, then `ready`, and again on `describe`. It
 * takes `start SLOT ARGUMENTS`, `tell SLOT COMMAND` and `kill SLOT`, and prints `says SLOT REPLY`
 * and `ended SLOT STATUS COMPLAINT`. It ends, with its generators, at the end of its input or after
 * 20 s without a line.
 */
#include "generator.h"

#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SLOTS = 128, MOST_WORDS = 32, LINE_BYTES = 1024, LONGEST_SILENCE_SECONDS = 20 };
#define PROCESS_NAME "fabricbench-end"

struct child {
    pid_t pid; /* 0 in a free slot */
    int commands, replies, complaints;
};
static struct child children[SLOTS];
static pthread_mutex_t slots_lock = PTHREAD_MUTEX_INITIALIZER;

static void describe(void)
{
    struct utsname system;
    struct ifaddrs *entries = NULL;
    if (uname(&system) != 0 || getifaddrs(&entries) != 0) {
        die("describe");
    }
    printf("kernel %s\ncores %ld\n", system.release, sysconf(_SC_NPROCESSORS_ONLN));
    for (const struct ifaddrs *entry = entries; entry; entry = entry->ifa_next) {
        char text[NI_MAXHOST];
        if (entry->ifa_addr && (entry->ifa_flags & IFF_RUNNING) &&
            getnameinfo(entry->ifa_addr, sizeof(struct sockaddr_storage), text, sizeof text, NULL,
                        0, NI_NUMERICHOST) == 0) {
            printf("address %s %s\n", text, entry->ifa_name);
        }
    }
    freeifaddrs(entries);
    puts("ready");
}

/* Passes on a child's replies until it ends, and then frees its slot and says how it ended. */
static void *forward_in_thread(void *argument)
{
    struct child *child = argument;
    const long slot = child - children;
    FILE *replies = fdopen(child->replies, "r");
    if (!replies) {
        die("fdopen");
    }
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, replies) > 0;) {
        printf("says %ld %.*s\n", slot, (int)strcspn(line, "\n"), line);
    }
    free(line);
    (void)fclose(replies);
    char complaint[LINE_BYTES] = "";
    (void)!read(child->complaints, complaint, sizeof complaint - 1);
    int status = 0;
    pthread_mutex_lock(&slots_lock);
    waitpid(child->pid, &status, 0);
    close(child->commands);
    close(child->complaints);
    child->pid = 0;
    pthread_mutex_unlock(&slots_lock);
    printf("ended %ld %d %.*s\n", slot, WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status),
           (int)strcspn(complaint, "\n"), complaint);
    return NULL;
}

/* Starts another copy of this program in the child's slot, with `text` as its arguments. */
static void start_child(struct child *child, char *text)
{
    char *words[MOST_WORDS + 1] = {PROCESS_NAME};
    char *rest = NULL;
    for (int index = 1; index < MOST_WORDS; index++) {
        words[index] = strtok_r(index == 1 ? text : NULL, " \n", &rest);
    }
    int commands[2];
    int replies[2];
    int complaints[2];
    if (pipe2(commands, O_CLOEXEC) || pipe2(replies, O_CLOEXEC) || pipe2(complaints, O_CLOEXEC)) {
        die("pipe");
    }
    const pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(commands[0], STDIN_FILENO);
        dup2(replies[1], STDOUT_FILENO);
        dup2(complaints[1], STDERR_FILENO);
        execv("/proc/self/exe", words); /* our own file has been deleted by now */
    }
    if (pid <= 0) {
        die("start");
    }
    close(commands[0]);
    close(replies[1]);
    close(complaints[1]);
    *child = (struct child){pid, commands[1], replies[0], complaints[0]};
    in_background(forward_in_thread, child);
}

static void carry_out(const char *name, struct child *child, char *text)
{
    if (strcmp(name, "start") == 0 && child->pid == 0) {
        start_child(child, text);
    } else if (strcmp(name, "tell") == 0) {
        if (child->pid != 0) {
            (void)write_fully(child->commands, text, strlen(text));
        }
    } else if (strcmp(name, "kill") == 0) {
        if (child->pid != 0) {
            (void)kill(child->pid, SIGKILL);
        }
    } else {
        refuse("no such command", name);
    }
}

/* A lost connection gives no end of file, so silence too ends the relay and its children. */
void relay_on_command(void)
{
    prctl(PR_SET_NAME, PROCESS_NAME);
    if (signal(SIGALRM, SIG_DFL) == SIG_ERR) {
        die("signal");
    }
    alarm(LONGEST_SILENCE_SECONDS);
    describe();
    for (char line[LINE_BYTES]; fgets(line, sizeof line, stdin);) {
        alarm(LONGEST_SILENCE_SECONDS);
        char *rest = NULL;
        const char *name = strtok_r(line, " \n", &rest);
        long slot = 0;
        if (!name) {
            continue; /* a sign of life */
        }
        if (strcmp(name, "describe") == 0) {
            describe();
            continue;
        }
        if (!read_number(strtok_r(NULL, " \n", &rest), SLOTS - 1, &slot)) {
            refuse("bad argument", name);
        }
        pthread_mutex_lock(&slots_lock);
        carry_out(name, &children[slot], rest ? rest : "");
        pthread_mutex_unlock(&slots_lock);
    }
    _exit(0); /* `exit` would wait for the streams that the threads are reading */
}
