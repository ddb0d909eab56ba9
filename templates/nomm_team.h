/* A team of threads that all run one function and meet at barriers. */
#ifndef NOMM_TEAM_H
#define NOMM_TEAM_H

#include <pthread.h>
#include <sched.h>
#include <stdint.h>

enum { MOST_THREADS = 256, STACK_BYTES = 8 << 20, SPINS = 2000 };

typedef struct Member Member;
typedef struct {
  void (*work)(Member *);
  void *shared;
  int size; /* 0 until it is known how many threads started */
  int arrived, generation;
} Team;

struct Member {
  Team *team;
  int rank, size;
  pthread_t thread;
};

/* Rounds are short, so a waiting thread spins before it gives up its core. */
static void await_change(const int *value, int old) {
  for (int spins = 0; __atomic_load_n(value, __ATOMIC_ACQUIRE) == old;) {
    if (spins < SPINS)
      spins++;
    else
      sched_yield();
  }
}

static inline void meet(Member *member) {
  Team *team = member->team;
  const int generation = __atomic_load_n(&team->generation, __ATOMIC_ACQUIRE);
  if (__atomic_add_fetch(&team->arrived, 1, __ATOMIC_ACQ_REL) < member->size) {
    await_change(&team->generation, generation);
  } else {
    __atomic_store_n(&team->arrived, 0, __ATOMIC_RELAXED);
    __atomic_add_fetch(&team->generation, 1, __ATOMIC_RELEASE);
  }
}

/* A member's share of `count` tasks runs from share_start up to share_end. */
static inline int64_t share_start(const Member *member, int64_t count) { return count * member->rank / member->size; }
static inline int64_t share_end(const Member *member, int64_t count) { return count * (member->rank + 1) / member->size; }

static void *join_team(void *argument) {
  Member *member = argument;
  await_change(&member->team->size, 0);
  member->size = member->team->size;
  member->team->work(member);
  return 0;
}

/* Runs `work` on the calling thread and on as many more as will start, up to `threads` in all. */
static void run_team(void (*work)(Member *), void *shared, int threads) {
  Team team = {work, shared, 0, 0, 0};
  Member members[MOST_THREADS];
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  int size = 0;
  do {
    members[size].team = &team;
    members[size].rank = size;
    if (size > 0 && pthread_create(&members[size].thread, &attributes, join_team, &members[size])) break;
  } while (++size < threads && size < MOST_THREADS);
  pthread_attr_destroy(&attributes);
  __atomic_store_n(&team.size, size, __ATOMIC_RELEASE);
  join_team(&members[0]);
  for (int rank = 1; rank < size; rank++) pthread_join(members[rank].thread, 0);
}

#endif
