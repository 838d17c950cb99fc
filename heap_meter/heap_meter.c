// A library that counts a daemon's heap exactly, and the bytes that it sends. It is preloaded in
// front of LeakSanitizer.
//
// The resident size moves by whole pages and seldom falls, so it would hide a slow leak. The counts
// are kept in the file that FABRICBENCH_HEAP names, where agent/scripts/daemon.py reads them.
//
// It also spoils new and freed blocks, as glibc's MALLOC_PERTURB_ does. LeakSanitizer leaves a
// freed block as it is, so a daemon would outlive a use after free that kills it under glibc.

#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

// LeakSanitizer exports its allocator under these names too.
void *next_malloc(size_t size) __asm__("__interceptor_malloc");
void *next_calloc(size_t count, size_t size) __asm__("__interceptor_calloc");
void *next_realloc(void *block, size_t size) __asm__("__interceptor_realloc");
void *next_memalign(size_t alignment, size_t size) __asm__("__interceptor_memalign");
int next_posix_memalign(void **block, size_t alignment,
                        size_t size) __asm__("__interceptor_posix_memalign");
void next_free(void *block) __asm__("__interceptor_free");
size_t requested_size(void *block) __asm__("__interceptor_malloc_usable_size");
void never_report(const void *block) __asm__("__lsan_ignore_object");

#define CALLER __builtin_return_address(0)

struct heap {
    _Atomic int64_t bytes;
    _Atomic int64_t most_bytes;
    _Atomic int64_t bytes_sent;
};

static struct heap *heap;

// Eight such bytes are no valid pointer. Only a block's start is spoiled, to keep large ones cheap.
enum { BYTE_OF_A_NEW_BLOCK = 0x5a, BYTE_OF_A_FREED_BLOCK = 0xa5, MOST_SPOILED_BYTES = 4096 };
static const char FREED[] = "\xa5\xa5\xa5\xa5\xa5\xa5\xa5\xa5";

// LeakSanitizer allocates while it starts, and cannot tell the size of such a block.
enum { MOST_EARLY_BLOCKS = 8 };
static void *early_blocks[MOST_EARLY_BLOCKS];

// The dynamic loader points to its blocks from places that LeakSanitizer does not search. To excuse
// them it looks at malloc's caller, which is now this library, so we must excuse them ourselves.
static uintptr_t loader_start, loader_end;

static int find_loader(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (int index = 0; object->dlpi_addr == loader_start && index < object->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[index];
        if (segment->p_flags & PF_X) {
            loader_end = loader_start + segment->p_vaddr + segment->p_memsz;
        }
    }
    return 0;
}

__attribute__((constructor)) static void start_counting(void)
{
    next_free(next_malloc(1)); // LeakSanitizer starts with its first call.
    loader_start = getauxval(AT_BASE);
    dl_iterate_phdr(find_loader, NULL);
    const char *path = getenv("FABRICBENCH_HEAP");
    int file = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (file < 0) {
        return;
    }
    struct heap *shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (shared != MAP_FAILED) {
        heap = shared;
    }
}

// Puts `to` in the place of `from` among the early blocks, and says whether that was there.
static bool replace_early(const void *from, void *to)
{
    for (int index = 0; index < MOST_EARLY_BLOCKS; index++) {
        if (early_blocks[index] == from) {
            early_blocks[index] = to;
            return true;
        }
    }
    return false;
}

static void *counted(void *block, const void *caller)
{
    if (!heap) {
        replace_early(NULL, block);
    } else if (block) {
        int64_t size = (int64_t)requested_size(block);
        int64_t bytes = atomic_fetch_add(&heap->bytes, size) + size;
        // Two threads may race here. The loser's peak differs by no more than one block.
        if (bytes > heap->most_bytes) {
            heap->most_bytes = bytes;
        }
        if ((uintptr_t)caller >= loader_start && (uintptr_t)caller < loader_end) {
            never_report(block);
        }
    }
    return block;
}

static void *spoiled(void *block, size_t size, int byte)
{
    if (block) {
        memset(block, byte, size < MOST_SPOILED_BYTES ? size : MOST_SPOILED_BYTES);
    }
    return block;
}

static void retire(void *block)
{
    if (!block || replace_early(block, NULL) || !heap) {
        return;
    }
    size_t size = requested_size(block);
    if (size >= strlen(FREED) && memcmp(block, FREED, strlen(FREED)) == 0) {
        (void)fputs("a block is freed twice\n", stderr);
        abort();
    }
    heap->bytes -= (int64_t)size;
    spoiled(block, size, BYTE_OF_A_FREED_BLOCK);
}

void *malloc(size_t size)
{
    return counted(spoiled(next_malloc(size), size, BYTE_OF_A_NEW_BLOCK), CALLER);
}

void *calloc(size_t nmemb, size_t size)
{
    return counted(next_calloc(nmemb, size), CALLER);
}

void *aligned_alloc(size_t alignment, size_t size)
{
    return counted(spoiled(next_memalign(alignment, size), size, BYTE_OF_A_NEW_BLOCK), CALLER);
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    int error = next_posix_memalign(memptr, alignment, size);
    if (!error) {
        counted(spoiled(*memptr, size, BYTE_OF_A_NEW_BLOCK), CALLER);
    }
    return error;
}

// LeakSanitizer's own copies byte by byte, which would take most of a daemon's time.
void *realloc(void *ptr, size_t size)
{
    if (ptr && (replace_early(ptr, NULL) || !heap)) {
        return counted(next_realloc(ptr, size), CALLER);
    }
    void *moved = counted(spoiled(next_malloc(size), size, BYTE_OF_A_NEW_BLOCK), CALLER);
    if (ptr && moved) {
        size_t old_size = requested_size(ptr);
        memcpy(moved, ptr, old_size < size ? old_size : size);
        free(ptr);
    }
    return moved;
}

void free(void *ptr)
{
    retire(ptr);
    next_free(ptr);
}

// OVS sends all of OpenFlow and OVSDB by this call, which /proc/PID/io does not count.
ssize_t send(int fd, const void *buf, size_t n, int flags)
{
    ssize_t sent = syscall(SYS_sendto, fd, buf, n, flags, NULL, 0);
    if (sent > 0 && heap) {
        heap->bytes_sent += sent;
    }
    return sent;
}
