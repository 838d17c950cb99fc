// Linked into a program that was compiled with -fsanitize-coverage=trace-pc, this marks each block
// that runs in the file PROGRAM.reached, if there is one. The marks outlast a SIGKILL.

#include <fcntl.h>
#include <limits.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

extern const char start_of_program __asm__("__executable_start");
extern const char end_of_code __asm__("etext");
void mark_block(void) __asm__("__sanitizer_cov_trace_pc");

static const char SUFFIX[] = ".reached";
static unsigned char *marks;
static size_t size;

__attribute__((constructor)) static void open_marks(void)
{
    char path[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", path, sizeof path - sizeof SUFFIX);
    if (length < 0) {
        return;
    }
    memcpy(path + length, SUFFIX, sizeof SUFFIX);
    int file = open(path, O_RDWR);
    if (file < 0) {
        return;
    }
    size = (uintptr_t)&end_of_code - (uintptr_t)&start_of_program;
    void *shared = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    marks = shared == MAP_FAILED ? NULL : shared;
}

void mark_block(void)
{
    uintptr_t offset = (uintptr_t)__builtin_return_address(0) - (uintptr_t)&start_of_program;
    // After a tail call, that address may be in a library.
    if (offset >= size) {
        return;
    }
    // Reading first keeps the threads from fighting over a cache line.
    if (marks && !marks[offset]) {
        marks[offset] = 1;
    }
}
