// Preloaded into the program by test_faults.py, to make the system fail at a chosen moment.
//
//   FAULT=full:N         The disk fills up during the N-th file that is written.
//   FAULT=kill:N         SIGKILL arrives then.
//   FAULT=interrupt:N    SIGINT arrives then.
//   FAULT=rename:NAME    No file can take this name.
//   FAULT=cut:NAME       The file is emptied once it has been mapped.
//   FAULT=threads:       No thread can be started.
//   FAULT=memory:N       Threads other than the first get no block of N bytes or more.
//   PLAIN_DISK=1         The file system has neither nameless files nor exchanges, like NFS.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name)*)dlsym(RTLD_NEXT, #name))

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);

static _Atomic int files_begun = 0;

// What follows "KIND:" in $FAULT, or null.
static const char* fault(const char* kind) {
  const char* given = getenv("FAULT");
  return given && strncmp(given, kind, strlen(kind)) == 0 ? given + strlen(kind) + 1 : NULL;
}

static int is_due(const char* kind) { return fault(kind) && files_begun >= atoi(fault(kind)); }

static int failure(int code) {
  errno = code;
  return -1;
}

ssize_t write(int descriptor, const void* bytes, size_t size) {
  // How often a search saves its checkpoint depends on the clock.
  const int is_checkpoint = size > 13 && memcmp(bytes, "octavo tuning", 13) == 0;
  if (descriptor > STDERR_FILENO && size > 1 && !is_checkpoint) {
    if (lseek(descriptor, 0, SEEK_CUR) == 0) {
      ++files_begun;
      return REAL(write)(descriptor, bytes, 1);
    }
    if (is_due("full")) return failure(ENOSPC);
    if (is_due("kill")) raise(SIGKILL);
    if (is_due("interrupt")) raise(SIGINT);
  }
  return REAL(write)(descriptor, bytes, size);
}

int open(const char* path, int flags, ...) {
  const int nameless = (flags & O_TMPFILE) == O_TMPFILE;
  if (nameless && getenv("PLAIN_DISK")) return failure(EOPNOTSUPP);
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = nameless || (flags & O_CREAT) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return REAL(open)(path, flags, mode);
}

int renameat2(int from_folder, const char* from, int to_folder, const char* to, unsigned flags) {
  if (flags != 0 && getenv("PLAIN_DISK")) return failure(EINVAL);
  if (fault("rename") && strcmp(basename(to), fault("rename")) == 0) return failure(EPERM);
  return REAL(renameat2)(from_folder, from, to_folder, to, flags);
}

int rename(const char* from, const char* to) { return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0); }

void* mmap(void* place, size_t size, int protection, int flags, int descriptor, off_t offset) {
  void* start = REAL(mmap)(place, size, protection, flags, descriptor, offset);
  struct stat mapped;
  struct stat victim;
  if (fault("cut") && fstat(descriptor, &mapped) == 0 && stat(fault("cut"), &victim) == 0 &&
      mapped.st_ino == victim.st_ino && truncate(fault("cut"), 0) != 0) {
    abort();
  }
  return start;
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                   void* argument) {
  return fault("threads") ? EAGAIN : REAL(pthread_create)(thread, attributes, body, argument);
}

static int is_denied(size_t size) {
  return fault("memory") && size >= (size_t)atol(fault("memory")) && gettid() != getpid();
}

void* malloc(size_t size) { return is_denied(size) ? NULL : __libc_malloc(size); }

void* calloc(size_t count, size_t size) {
  return is_denied(count * size) ? NULL : __libc_calloc(count, size);
}
