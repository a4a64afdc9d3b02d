/* The operator test.Spy passes its input on, and appends to the file that $SPY_LOG names: the
 * number of threads of the process, the rank and the shape as int64, and then the floats. */
#include <dirent.h>
#include <octavo/c_extension.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int64_t count_threads(void) {
  int64_t count = 0;
  DIR* folder = opendir("/proc/self/task");
  if (!folder) return 0;
  for (const struct dirent* entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
  closedir(folder);
  return count;
}

static const char* infer(const octavo_call* call) {
  call->outputs[0] = call->inputs[0];
  return NULL;
}

static const char* run(const octavo_call* call) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  const octavo_tensor* x = &call->inputs[0];
  const size_t count = (size_t)octavo_element_count(x);
  const int64_t head[] = {count_threads(), (int64_t)x->rank};
  memcpy(call->outputs[0].data, x->data, count * sizeof(float));
  pthread_mutex_lock(&lock);
  FILE* log = fopen(getenv("SPY_LOG"), "ab");
  if (log) {
    fwrite(head, sizeof(int64_t), 2, log);
    fwrite(x->shape, sizeof(int64_t), (size_t)x->rank, log);
    fwrite(x->data, sizeof(float), count, log);
    fclose(log);
  }
  pthread_mutex_unlock(&lock);
  return log ? NULL : "cannot write $SPY_LOG";
}

const octavo_operators* octavo_extension(void) {
  static const octavo_operator operators[] = {{"test", "Spy", infer, run}};
  static const octavo_operators extension = {OCTAVO_EXTENSION_VERSION, operators, 1};
  return &extension;
}
