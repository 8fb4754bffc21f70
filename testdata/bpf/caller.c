// A workload that calls a library as its input says, and answers each line with one number.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef int function(long, long, long, long, long, long, long, long, long, long, long);

static char *program, word[4096];
static long numbers[3];
static void *library;

static long now(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec * 1000000000 + t.tv_nsec;
}

static function *find(void) {
  function *f = dlsym(library, word);
  if (!f) {
    fprintf(stderr, "%s\n", dlerror());
    exit(1);
  }
  return f;
}

// load PATH
static long load(void) {
  return (library = dlopen(word, RTLD_NOW)) != NULL;
}

// call SYMBOL TIMES THIRD FIFTH: what the last call returned.
static long call(void) {
  function *f = find();
  int result = 0;
  for (long i = 0; i < numbers[0]; i++)
    result = f(0, 0, numbers[1], 0, numbers[2], 0, 0, 0, 0, 0, 0);
  return result;
}

static void *call_thread(void *unused) {
  return call(), unused;
}

// threads SYMBOL TIMES: the same, on each of four new threads.
static long threads(void) {
  pthread_t ids[4];
  for (int i = 0; i < 4; i++) pthread_create(&ids[i], NULL, call_thread, NULL);
  for (int i = 0; i < 4; i++) pthread_join(ids[i], NULL);
  return 0;
}

// time SYMBOL TIMES: the CPU time that it took.
static long timed(void) {
  long start = now(CLOCK_THREAD_CPUTIME_ID);
  call();
  return now(CLOCK_THREAD_CPUTIME_ID) - start;
}

// pace SYMBOL CALLS MILLISECONDS: that many calls each millisecond; the CPU time inside them.
static long pace(void) {
  long next = now(CLOCK_MONOTONIC), spent = 0;
  for (long i = 0; i < numbers[1]; i++) {
    spent += timed();
    next += 1000000;
    struct timespec t = {next / 1000000000, next % 1000000000};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &t, NULL);
  }
  return spent;
}

// code SYMBOL: a checksum of the function's first instructions.
static long code(void) {
  long sum = 0;
  for (int i = 0; i < 16; i++) sum = sum * 7 + ((volatile unsigned char *)find())[i];
  return sum;
}

static void *call_again_and_again(void *f) {
  while (!usleep(1000)) ((function *)f)(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
  return NULL;
}

// keep SYMBOL: another thread calls it each millisecond from now on.
static long keep(void) {
  pthread_t id;
  return pthread_create(&id, NULL, call_again_and_again, find());
}

static long pid(void) {
  return getpid();
}

// fork: a child takes over, and answers with its pid. When it exits, its parent answers with 0.
static long fork_child(void) {
  return fork() ? (wait(NULL), 0) : getpid();
}

static long quit(void) {
  exit(0);
}

// exec: the new program answers.
static long exec(void) {
  return execl(program, program, "again", NULL);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t named;
static int ends[2];

static void *wait_as(void *name) {
  char byte;
  pthread_setname_np(pthread_self(), name);
  pthread_barrier_wait(&named);
  if (!strcmp(name, "locker") && !pthread_mutex_lock(&lock)) pthread_mutex_unlock(&lock);
  if (!strcmp(name, "reader") && read(ends[0], &byte, 1) != 0) abort();
  if (!strcmp(name, "sleeper")) usleep(numbers[0] * 1000);
  for (long end = now(CLOCK_THREAD_CPUTIME_ID) + numbers[0] * 1000000; !strcmp(name, "spinner");)
    if (now(CLOCK_THREAD_CPUTIME_ID) > end) break;
  return NULL;
}

// block - MILLISECONDS: threads wait that long in each way, and two share one CPU for as long each.
static long block(void) {
  char *names[] = {"locker", "reader", "sleeper", "spinner", "spinner"};
  pthread_t ids[5];
  cpu_set_t one = {0};
  CPU_SET(sched_getcpu(), &one);
  if (sched_setaffinity(0, sizeof one, &one) || pipe(ends)) abort();
  pthread_mutex_lock(&lock);
  pthread_barrier_init(&named, NULL, 6);
  for (int i = 0; i < 5; i++) pthread_create(&ids[i], NULL, wait_as, names[i]);
  pthread_barrier_wait(&named);
  for (int i = 4; i >= 2; i--) pthread_join(ids[i], NULL);
  pthread_mutex_unlock(&lock);
  close(ends[1]);
  pthread_join(ids[0], NULL);
  pthread_join(ids[1], NULL);
  return 0;
}

static void *serve(void *unused);

// move: another thread takes over, and this one sleeps.
static long move(void) {
  pthread_t id;
  puts("0");
  pthread_create(&id, NULL, serve, NULL);
  return pause();
}

static const struct {
  const char *name;
  long (*run)(void);
} commands[] = {
    {"load", load},   {"call", call}, {"threads", threads}, {"time", timed}, {"pace", pace},
    {"code", code},   {"pid", pid},   {"fork", fork_child}, {"exit", quit},  {"exec", exec},
    {"block", block}, {"move", move}, {"keep", keep},
};

static void *serve(void *unused) {
  char line[8192], verb[16];
  while (fgets(line, sizeof line, stdin)) {
    memset(numbers, 0, sizeof numbers);
    sscanf(line, "%15s %4095s %ld %ld %ld", verb, word, &numbers[0], &numbers[1], &numbers[2]);
    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
      if (!strcmp(verb, commands[i].name)) printf("%ld\n", commands[i].run());
  }
  exit(0);
  return unused;
}

int main(int argc, char **argv) {
  program = argv[0];
  setvbuf(stdin, NULL, _IONBF, 0);  // a child must not take its parent's lines
  setvbuf(stdout, NULL, _IOLBF, 0);
  if (argc > 1) puts("0");
  serve(NULL);
}
