// Plays the scenarios named by its arguments, in order. It is linked with library.c.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <warpsight/probe.h>

warpsight_probe_entry *library_record(double level);

static char **rest;  // the arguments not yet played

static void check(int ok, const char *what) {
  if (ok) return;
  fprintf(stderr, "not true: %s\n", what);
  exit(1);
}

static warpsight_probe_entry *plain(const char *name, warpsight_probe_type type) {
  return warpsight_probe_register(name, type, NULL, NULL, 0);
}

static void basic(void) {
  const char *keys[] = {"queue", "process.pid"}, *values[] = {"pr\xc3\xa9 \"fill\"", "forged"};
  warpsight_add(warpsight_probe_register("requests", WARPSIGHT_COUNTER, keys, values, 2), 3);
  warpsight_set(plain("depth", WARPSIGHT_GAUGE), -2.5);
  warpsight_set(plain("zero", WARPSIGHT_GAUGE), 0);
  warpsight_add(plain("never_set", WARPSIGHT_GAUGE), 1);
  warpsight_set(plain("never_recorded", WARPSIGHT_HISTOGRAM), 1);
  const uint64_t sizes[] = {7, 8, 100, 1000, 1000000000};
  for (int i = 0; i < 5; i++) warpsight_record(plain("size", WARPSIGHT_HISTOGRAM), sizes[i]);
  warpsight_probe_entry *phases = plain("phases", WARPSIGHT_PROFILE);
  warpsight_profile_add(warpsight_profile_frame_get(phases, "decode"), 30);
  warpsight_profile_add_by_name(phases, "decode", 12);
  warpsight_profile_add_by_name(phases, "sample", 5);
}

static void read_back(void) {
  warpsight_instrument_data data;
  check(warpsight_probe_snapshot(plain("size", WARPSIGHT_HISTOGRAM), &data), "snapshot");
  check(data.count == 5 && data.min == 7 && data.max == 1000000000 && data.bins[22] == 1, "values");
  check(!warpsight_probe_snapshot(plain("phases", WARPSIGHT_PROFILE), &data),
        "no profile snapshot");
  check(warpsight_probe_reader_count(warpsight_probe_reader_attach()) == 7, "seven probes");
}

static void bins(void) {
  for (unsigned i = 0; i < WARPSIGHT_BINS; i++) {
    uint64_t lower = warpsight_probe_bin_lower(i), upper = warpsight_probe_bin_upper(i);
    check(warpsight_probe_bin_index(lower) == i && warpsight_probe_bin_index(upper) == i, "bounds");
    warpsight_record(plain("bins", WARPSIGHT_HISTOGRAM), lower);
    printf("%llu\n", (unsigned long long)upper);
  }
}

static void inert(void) {
  errno = EDOM;
  check(!plain("anything", WARPSIGHT_COUNTER), "the handle is null");
  check(errno == EDOM, "errno is kept");
  uint64_t before = warpsight_now_ns();
  usleep(1000);
  check(warpsight_now_ns() - before >= 1000000, "the clock runs");
}

static pthread_barrier_t start;

static void *contend(void *unused) {
  pthread_barrier_wait(&start);
  for (int i = 0; i < 10000; i++) {
    char name[16];
    snprintf(name, sizeof name, "frame%d", i % 100);
    warpsight_add(plain("steps", WARPSIGHT_COUNTER), 1);
    warpsight_record(plain("step", WARPSIGHT_HISTOGRAM), (uint64_t)i);
    warpsight_profile_add_by_name(plain("where", WARPSIGHT_PROFILE), name, 2);
  }
  return unused;
}

static void threads(void) {
  pthread_t all[8];
  pthread_barrier_init(&start, NULL, 8);
  for (int i = 0; i < 8; i++) check(!pthread_create(&all[i], NULL, contend, NULL), "thread starts");
  for (int i = 0; i < 8; i++) pthread_join(all[i], NULL);
}

// The bare system call runs no fork handlers.
static void forks(void) {
  warpsight_probe_entry *inherited = plain("work", WARPSIGHT_COUNTER);
  warpsight_probe_entry *profile = plain("phases", WARPSIGHT_PROFILE);
  for (int bare = 0; bare < 2; bare++) {
    long child = bare ? syscall(SYS_clone, (long)SIGCHLD, 0L, 0L, 0L, 0L) : fork();
    if (!child) {
      warpsight_add(plain("work", WARPSIGHT_COUNTER), 10);
      warpsight_add(inherited, 1000);
      warpsight_profile_add_by_name(profile, "child", 1000);
      _exit(0);
    }
    int status = -1;
    check(wait(&status) == child && status == 0, "the child ends well");
  }
  warpsight_add(inherited, 1);
}

// Leaves a child that holds the parent's descriptors until the standard input closes.
static void bystander(void) {
  if (fork()) return;
  char byte;
  while (read(0, &byte, 1) > 0) {
  }
  _exit(0);
}

static void exec_rest(void) {
  execv("/proc/self/exe", rest - 1);
  check(0, "exec");
}

static void same_program(void) {
  check(library_record(1) == plain("calls", WARPSIGHT_COUNTER), "one handle in all files");
}

static void load_library(void) {
  static double level = 1;
  void *library = dlopen(*rest++, RTLD_NOW | RTLD_LOCAL);
  check(library != NULL, "the library loads");
  warpsight_probe_entry *(*record)(double);
  *(void **)&record = dlsym(library, "library_record");
  warpsight_probe_entry *calls = record(++level);
  dlclose(library);
  warpsight_add(calls, 1);
}

static void refusals(void) {
  char text[WARPSIGHT_MAX_TEXT + 1] = {0};
  const char *many[] = {"a", "b", "c", "d", "e", "f", "g", "h", "i"}, *empty[] = {""};
  check(!plain("", WARPSIGHT_COUNTER) && !plain(NULL, WARPSIGHT_COUNTER), "no name");
  check(!plain(memset(text, 'x', WARPSIGHT_MAX_TEXT), WARPSIGHT_COUNTER), "long name");
  check(!plain("type", (warpsight_probe_type)4), "unknown type");
  check(!warpsight_probe_register("tags", WARPSIGHT_COUNTER, many, many, 9), "nine tags");
  check(!warpsight_probe_register("tags", WARPSIGHT_COUNTER, NULL, many, 1), "no keys");
  check(!warpsight_probe_register("tags", WARPSIGHT_COUNTER, empty, many, 1), "empty key");
  check(warpsight_probe_register("tags", WARPSIGHT_COUNTER, many, many, 8) != NULL, "eight tags");
  for (int i = 0; i < WARPSIGHT_MAX_FRAMES + 3; i++) {
    snprintf(text, sizeof text, "frame%d", i);
    warpsight_profile_add_by_name(plain("wide", WARPSIGHT_PROFILE), text, 1);
  }
}

static void flood(void) {
  for (int i = 0; i < 20000; i++) {
    char name[16];
    snprintf(name, sizeof name, "flood%d", i);
    warpsight_record(plain(name, i % 2 ? WARPSIGHT_HISTOGRAM : WARPSIGHT_COUNTER), 1);
  }
}

static void small_files(void) {
  struct rlimit limit = {4096, 4096};
  check(!setrlimit(RLIMIT_FSIZE, &limit), "setrlimit");
}

static void close_others(void) {
  for (int fd = 3; fd < 64; fd++) close(fd);
}

static void without_stdin(void) {
  close(0);
  basic();
  check(fcntl(0, F_GETFD) < 0, "the standard input stays closed");
}

// Says so, and waits for the test to send a signal.
static void pause_here(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR1);
  sigprocmask(SIG_BLOCK, &set, NULL);
  puts("paused");
  fflush(stdout);
  sigwaitinfo(&set, NULL);
}

static const struct {
  const char *name;
  void (*play)(void);
} scenarios[] = {
    {"basic", basic},
    {"read-back", read_back},
    {"bins", bins},
    {"inert", inert},
    {"threads", threads},
    {"forks", forks},
    {"bystander", bystander},
    {"exec", exec_rest},
    {"same-program", same_program},
    {"load", load_library},
    {"refusals", refusals},
    {"flood", flood},
    {"small-files", small_files},
    {"close-others", close_others},
    {"without-stdin", without_stdin},
    {"pause", pause_here},
};

int main(int argc, char **argv) {
  const size_t count = sizeof scenarios / sizeof scenarios[0];
  for (rest = argv + 1; rest < argv + argc;) {
    const char *name = *rest++;
    size_t i = 0;
    while (i < count && strcmp(scenarios[i].name, name)) i++;
    check(i < count, "the scenario exists");
    scenarios[i].play();
  }
  return 0;
}
