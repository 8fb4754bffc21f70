// The entry point that the CUDA driver calls, and the process's two ways out: exit and fork.
#include "inject.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct settings settings;
static pid_t owner;

// Asks the kernel, since a raw clone runs no fork handler.
bool in_forked_child(void) {
  return getpid() != owner;
}

static bool read_settings(void) {
  const char *text = getenv("WARPSIGHT_INJECT");
  struct settings *s = &settings;
  return text &&
         sscanf(text, "%63[^,],%63[^,],uid=%u,node=%u,pool=%u,buffer=%u,walk=%u", s->channel,
                s->token, &s->uid, &s->node_level, &s->pool, &s->buffer_kib, &s->walk_graphs) == 7;
}

static void at_exit(void) {
  if (!in_forked_child()) keeper_finish();
}

static void start_cupti(void) {
  const char *path = nvidia_load();
  if (!path) {
    fail(PHASE_NO_LIBRARY, 0);
    return;
  }
  catalog_add(ENTRY_LIBRARY, path, strlen(path));
  // Subscribing comes first: if another tool holds CUPTI, any further call would disturb it.
  int result = subscriber_start();
  if (result) {
    fail(PHASE_NOT_SUBSCRIBED, result);
    return;
  }
  activity_start();
}

static void start(void) {
  owner = getpid();
  if (!read_settings() || !link_create()) return;
  pthread_atfork(NULL, NULL, link_abandon);
  identity_publish_tags();
  start_cupti();
  link_maintain();
  if (keeper_start()) {
    atexit(at_exit);  // registered after CUPTI's own handlers, so it runs before them
  } else if (collecting()) {
    activity_stop(PHASE_NOT_STARTED);
  }
}

// The driver is still starting when it calls this, so nothing here may call into it or wait.
__attribute__((visibility("default"))) int InitializeInjection(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  int saved = errno;
  pthread_once(&once, start);
  errno = saved;
  return 1;
}
