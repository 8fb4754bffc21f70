// The script's commands that do to a process what Python servers do to theirs.
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cupti.h"
#include "script.h"

enum {
  FIRST_FD = 3,
  SPARE_FDS = 32,
  FD_SEARCH = 1000,
  FOREIGN_BUFFER = 1 << 20,
  FOREIGN_BUFFERS = 1024
};

static char *title_area;
static size_t title_room;
static int witness = -1, last_decoy;  // the reading end of the pipe behind every decoy descriptor
static uint8_t *_Atomic foreign_buffers[FOREIGN_BUFFERS];

const char *do_fork(char *arguments) {
  pid_t child = fork();
  if (child == 0) {
    close(STDIN_FILENO);  // or exit would rewind a script that is read from a file
    exit(0);
  }
  int status;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0
             ? NULL
             : "the forked child failed";
}

// Like setproctitle, move the environment away so that a title can overwrite it too.
void prepare_title(int argc, char **argv) {
  char *end = argv[argc - 1] + strlen(argv[argc - 1]) + 1;
  for (char **variable = environ; *variable == end; variable++) {
    end += strlen(end) + 1;
    *variable = strdup(*variable);
  }
  title_area = argv[0];
  title_room = end - title_area;
}

const char *do_title(char *title) {
  if (!unescape(title) || !*title) return "usage: title TEXT";
  if (strlen(title) >= title_room)
    return "the title is longer than the arguments and the environment";
  memset(title_area, 0, title_room);
  strcpy(title_area, title);
  prctl(PR_SET_NAME, title);
  return NULL;
}

const char *do_load(char *path) {
  if (!unescape(path) || !*path) return "usage: load PATH";
  return dlopen(path, RTLD_NOW | RTLD_LOCAL) ? NULL : dlerror();
}

static void lend_foreign(uint8_t **buffer, size_t *size, size_t *max_records) {
  int slot = 0;
  while (slot < FOREIGN_BUFFERS && foreign_buffers[slot]) slot++;
  if (slot == FOREIGN_BUFFERS) die("the other profiler has run out of buffers");
  *buffer = resize(NULL, FOREIGN_BUFFER);
  foreign_buffers[slot] = *buffer;
  *size = FOREIGN_BUFFER;
  *max_records = 0;
}

// The buffers that the first client had lent arrive here too, and it never sees them again.
static void discard_foreign(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                            size_t valid) {
  for (int slot = 0; slot < FOREIGN_BUFFERS; slot++) {
    if (foreign_buffers[slot] != buffer) continue;
    foreign_buffers[slot] = NULL;
    free(buffer);
    return;
  }
  // No client can prevent this loss, so it is kept from the leak checker.
  static uint8_t *volatile stranded[FOREIGN_BUFFERS];
  static size_t count;
  if (count < sizeof stranded / sizeof *stranded) stranded[count++] = buffer;
}

const char *do_displace(char *arguments) {
  void *cupti = dlopen("libcupti.so.13", RTLD_NOW | RTLD_NOLOAD);
  if (!cupti) cupti = dlopen("libcupti.so.12", RTLD_NOW);
  if (!cupti) return dlerror();
  typeof(cuptiActivityRegisterCallbacks) *register_callbacks =
      dlsym(cupti, "cuptiActivityRegisterCallbacks");
  typeof(cuptiActivityEnable) *enable = dlsym(cupti, "cuptiActivityEnable");
  if (register_callbacks(lend_foreign, discard_foreign) || enable(KIND_CONCURRENT_KERNEL))
    return "CUPTI refused";
  return NULL;
}

// Every descriptor above 2 becomes a decoy: one that the workload has closed and opened anew.
const char *do_close_fds(char *arguments) {
  int ends[2];
  if (pipe2(ends, O_NONBLOCK) != 0) return "cannot make a pipe";
  last_decoy = SPARE_FDS;
  for (int fd = last_decoy; fd < FD_SEARCH; fd++) {
    if (fcntl(fd, F_GETFD) >= 0) last_decoy = fd;
  }
  witness = fcntl(ends[0], F_DUPFD, last_decoy + 1);
  if (witness < 0) return "no descriptor is free";
  for (int fd = FIRST_FD; fd <= last_decoy; fd++) dup2(ends[1], fd);
  return NULL;
}

void check_descriptors(void) {
  if (witness < 0) return;
  int waiting = 0;
  struct stat pipe_file, file;
  if (fstat(witness, &pipe_file) != 0 || ioctl(witness, FIONREAD, &waiting) != 0 || waiting > 0) {
    die("something wrote to a descriptor that now belongs to the workload");
  }
  for (int fd = FIRST_FD; fd <= last_decoy; fd++) {
    if (fstat(fd, &file) != 0 || file.st_ino != pipe_file.st_ino) {
      die("something closed descriptor %d, which now belongs to the workload", fd);
    }
  }
}
