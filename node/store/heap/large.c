#include "node/store/heap/large.h"

#include "proto/memory.h"

#include <sys/mman.h>
#include <sys/param.h>

enum {
    PIECE_BYTES = 1 << 20,
    /* From this size a block is a mapping of its own, which the kernel can resize. */
    MAPPED_BYTES_MIN = 4 << 20,
    /* A quarter of Linux's default limit for a process. */
    MAPPED_COUNT_MAX = 16384,
    /* Whole page tables move faster than their entries, if a mapping is made of them. */
    TABLE_BYTES = 2 << 20,
    TABLED_BYTES_MIN = 16 * TABLE_BYTES,
};

struct large_header {
    struct large_header *next_freed;
    size_t size;         /* of a freed block: what has not been given back */
    size_t mapped_bytes; /* 0 if it is from malloc */
    uint32_t slot;
    bool is_trimmed;
    bool has_grown;
};

_Static_assert(sizeof(struct large_header) % 16 == 0, "keeps blocks aligned");

static struct large_header *header_of(const void *block)
{
    return (struct large_header *)block - 1;
}

static union large_slot *slots_of(const struct large_blocks *large)
{
    return BUFFER_ITEMS(&large->slots, union large_slot);
}

uint64_t large_ref_of(const void *block)
{
    return header_of(block)->slot;
}

static bool may_map(const struct large_blocks *large, size_t count_max)
{
    return !HEAP_IS_GUARDED && large->mapped_count < count_max;
}

static size_t mapping_bytes(size_t size)
{
    size += sizeof(struct large_header);
    return size < TABLED_BYTES_MIN ? size : roundup(size, TABLE_BYTES);
}

static struct large_header *obtain(struct large_blocks *large, size_t size, bool maps)
{
    large_make_way(large, size);
    size_t mapped_bytes = maps ? mapping_bytes(size) : 0;
    struct large_header *header =
        mapped_bytes > 0
            ? mmap(NULL, mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
            : memory_allocate(sizeof *header + size);
    if (header == MAP_FAILED)
        memory_exhausted(size);
    large->mapped_count += mapped_bytes > 0;
    *header = (struct large_header){.size = size, .mapped_bytes = mapped_bytes};
    return header;
}

static void give_back(struct large_blocks *large, struct large_header *header)
{
    large->mapped_count -= header->mapped_bytes > 0;
    if (header->mapped_bytes > 0)
        munmap(header, header->mapped_bytes);
    else
        free(header);
}

void large_trim(struct large_blocks *large)
{
    struct large_header *header = large->freed;
    char *block = (char *)(header + 1);
    /* From the end, and cut at round addresses, so that no page falls between two pieces. */
    size_t piece_bytes = MIN(header->size, ((uintptr_t)block + header->size - 1) % PIECE_BYTES + 1);
    header->size -= piece_bytes;
    header->is_trimmed = true;
    large->freed_bytes -= piece_bytes;
    /* Also for malloc, which is slow to give back the holes between blocks in use. */
    pages_discard(block + header->size, piece_bytes);
    if (header->size == 0) {
        large->freed = header->next_freed;
        give_back(large, header);
    }
}

void large_make_way(struct large_blocks *large, size_t bytes)
{
    size_t kept_bytes = large->freed_bytes - MIN(bytes, large->freed_bytes);
    while (large->freed != NULL && large->freed_bytes > kept_bytes)
        large_trim(large);
}

/* A freed block of the same size is still resident, which saves its page faults. */
static struct large_header *reuse_or_obtain(struct large_blocks *large, size_t size)
{
    struct large_header *header = large->freed;
    if (header == NULL || header->size != size || header->is_trimmed)
        return obtain(large, size, size >= MAPPED_BYTES_MIN && may_map(large, MAPPED_COUNT_MAX));
    large->freed = header->next_freed;
    large->freed_bytes -= size;
    header->has_grown = false;
    return header;
}

static void *put_to_use(struct large_blocks *large, struct large_header *header)
{
    if (large->first_free_slot > 0) {
        header->slot = (uint32_t)(large->first_free_slot - 1);
        large->first_free_slot = slots_of(large)[header->slot].next_free;
    } else {
        header->slot = (uint32_t)BUFFER_COUNT(&large->slots, union large_slot);
        BUFFER_PUSH(&large->slots, union large_slot);
    }
    large->used_bytes += header->size;
    return slots_of(large)[header->slot].block = header + 1;
}

void *large_allocate(struct large_blocks *large, size_t size)
{
    return put_to_use(large, reuse_or_obtain(large, size));
}

void *large_resize(struct large_blocks *large, void *block, size_t size)
{
    struct large_header *header = header_of(block);
    size_t old_size = header->size;
    if (header->mapped_bytes == 0) {
        /* What grows twice will go on. Half of the mappings are left for larger blocks. */
        bool maps = size > old_size && header->has_grown && may_map(large, MAPPED_COUNT_MAX / 2);
        header = maps ? obtain(large, size, true) : reuse_or_obtain(large, size);
        header->has_grown = size > old_size;
        void *moved = memcpy(put_to_use(large, header), block, MIN(size, old_size));
        large_free(large, block);
        return moved;
    }
    large_make_way(large, size - MIN(size, old_size));
    header = mremap(header, header->mapped_bytes, mapping_bytes(size), MREMAP_MAYMOVE);
    if (header == MAP_FAILED)
        memory_exhausted(size);
    header->mapped_bytes = mapping_bytes(size);
    header->size = size;
    large->used_bytes += size - old_size;
    return slots_of(large)[header->slot].block = header + 1;
}

static void keep_freed(struct large_blocks *large, struct large_header *header)
{
    header->next_freed = large->freed;
    large->freed = header;
    large->freed_bytes += header->size;
}

void large_unmap(struct large_blocks *large, void *mapping, size_t bytes)
{
    if (bytes <= PIECE_BYTES) {
        munmap(mapping, bytes);
        return;
    }
    struct large_header *header = mapping;
    *header = (struct large_header){
        .size = bytes - sizeof *header, .mapped_bytes = bytes, .is_trimmed = true};
    large->mapped_count++;
    keep_freed(large, header);
}

void large_free(struct large_blocks *large, void *block)
{
    struct large_header *header = header_of(block);
    slots_of(large)[header->slot].next_free = large->first_free_slot;
    large->first_free_slot = header->slot + (size_t)1;
    large->used_bytes -= header->size;
    if (HEAP_IS_GUARDED)
        give_back(large, header);
    else
        keep_freed(large, header);
}

void large_free_all(struct large_blocks *large)
{
    large_make_way(large, SIZE_MAX);
    buffer_free(&large->slots);
}
