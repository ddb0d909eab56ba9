/* Memory that is freed all at once, and that is refused before the machine runs out of it. */
#ifndef NOMM_POOL_H
#define NOMM_POOL_H

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Reports what is wrong, and must not return. main.c has one that exits; yours may longjmp. */
__attribute__((noreturn, format(printf, 1, 2))) void nomm_fail(const char *format, ...);

/* Kernels read whole vectors, so every array starts on a cache line and has room to spare past its end. */
enum { POOL_LINE = 64, POOL_SLACK = 256 };

typedef struct Block {
  struct Block *next;
  char *items;
  double bytes;
} Block;

typedef struct {
  Block *blocks;
  double bytes;
} Pool;

static inline void require_memory(double bytes) {
  const double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
  if (bytes > 0.9 * memory)
    nomm_fail("this needs at least %.1f GiB of memory, and there are %.1f. Use smaller sizes or a smaller corpus.",
              bytes * 0x1p-30, memory * 0x1p-30);
}

static inline void check_status(int status) {
  if (status < 0) nomm_fail("out of memory. Use smaller sizes or a smaller corpus.");
}

/* An array of zeros. */
static inline void *take(Pool *pool, int64_t count, size_t size) {
  const double bytes = (double)count * (double)size;
  if (bytes > 1 << 16) require_memory(pool->bytes + bytes);
  Block *block = calloc((size_t)count * size + sizeof *block + POOL_LINE + POOL_SLACK, 1);
  check_status(block ? 0 : -1);
  *block = (Block){pool->blocks, (char *)(block + 1) + -(uintptr_t)(block + 1) % POOL_LINE, bytes};
  pool->blocks = block;
  pool->bytes += bytes;
  return block->items;
}

static inline void give_back(Pool *pool, const void *items) {
  for (Block **link = &pool->blocks, *block; (block = *link); link = &block->next) {
    if (block->items != items) continue;
    *link = block->next;
    pool->bytes -= block->bytes;
    free(block);
    return;
  }
}

static inline void drain(Pool *pool) {
  while (pool->blocks) give_back(pool, pool->blocks->items);
}

/* An array that grows. */
typedef struct {
  void *items;
  int64_t count, room;
} List;

static inline void *extend(Pool *pool, List *list, size_t size) {
  if (list->count == list->room) {
    list->room = 2 * list->room + 16;
    void *items = take(pool, list->room, size);
    if (list->count) memcpy(items, list->items, (size_t)list->count * size);
    give_back(pool, list->items);
    list->items = items;
  }
  return (char *)list->items + (size_t)list->count++ * size;
}

#define PUSH(pool, list, type, value) (*(type *)extend(pool, list, sizeof(type)) = (value))

#endif
