/* Running models from C. A call that fails returns its status, and sets octavo_last_error(). */
#pragma once
/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C. */

#include "octavo/c_types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum octavo_status {
  OCTAVO_OK = 0,
  OCTAVO_BAD_INPUT = 1,   /* A file, an argument or a tensor is wrong. */
  OCTAVO_UNSUPPORTED = 2, /* The input is valid, but this library does not handle it. */
  OCTAVO_INTERRUPTED = 3, /* The work was cancelled. */
  OCTAVO_INTERNAL = 4,    /* A fault in Octavo itself. */
  OCTAVO_OUT_OF_MEMORY = 5
} octavo_status;

/* Such as "0.1.0". */
OCTAVO_C_PUBLIC const char* octavo_version(void);

/* Why this thread's last failed call failed. Valid until another of its calls fails. */
OCTAVO_C_PUBLIC const char* octavo_last_error(void);

/* Adds the operators of a shared library (c_extension.h), for the rest of the process. */
OCTAVO_C_PUBLIC octavo_status octavo_load_extension(const char* path);

/* Models. A model never changes, and threads may share it. */

typedef struct octavo_model octavo_model;

/* Start from OCTAVO_DEFAULT_OPTIONS, which sets `size`: later releases may add members. */
typedef struct octavo_options {
  size_t size;
  int32_t threads;    /* 0: every core that the process may use. */
  const char* isa;    /* NULL: this CPU's best instruction set. */
  const char* device; /* "cpu" (also if NULL), or "reference", which runs slow, plain code. */
} octavo_options;

#define OCTAVO_DEFAULT_OPTIONS \
  { sizeof(octavo_options), 0, NULL, NULL }

/* A port is an input or an output of a model. */
typedef struct octavo_port {
  const char* name;
  const char* layout; /* Such as "NHWC", or "" if the model does not say. */
  octavo_tensor type; /* With no data. A dynamic dimension is -1, and so is an unknown rank. */
  float scale;        /* If not 0, real = (stored - zero_point) * scale. */
  int32_t zero_point;
} octavo_port;

/* Reads and compiles a model. `options` may be NULL. */
OCTAVO_C_PUBLIC octavo_status octavo_model_open(const char* path, const octavo_options* options,
                                                octavo_model** model);

/* The model's requests and queues stay usable. Close, destroy and free functions ignore NULL. */
OCTAVO_C_PUBLIC void octavo_model_close(octavo_model* model);

OCTAVO_C_PUBLIC size_t octavo_model_input_count(const octavo_model* model);
OCTAVO_C_PUBLIC size_t octavo_model_output_count(const octavo_model* model);

/* These return NULL for an unknown index or key. The results last as long as the model. */
OCTAVO_C_PUBLIC const octavo_port* octavo_model_input(const octavo_model* model, size_t index);
OCTAVO_C_PUBLIC const octavo_port* octavo_model_output(const octavo_model* model, size_t index);
OCTAVO_C_PUBLIC const char* octavo_model_class_name(const octavo_model* model, size_t index);
OCTAVO_C_PUBLIC const char* octavo_model_metadata(const octavo_model* model, const char* key);

/* Applies the preprocessing that is stored for an input to an image: uint8 [height, width, 1 or 3],
 * grey or RGB. The result is a batch of one. In every call, the name "" means the sole port. */
OCTAVO_C_PUBLIC octavo_status octavo_model_preprocess(const octavo_model* model, const char* input,
                                                      const octavo_tensor* image,
                                                      octavo_tensor** result);

/* For results of octavo_model_preprocess() only. */
OCTAVO_C_PUBLIC void octavo_tensor_free(octavo_tensor* tensor);

/* Requests. A request serves one thread at a time, and any number may run a model at once. */

typedef struct octavo_request octavo_request;

/* 0 threads: as many as the model was opened with. */
OCTAVO_C_PUBLIC octavo_status octavo_request_create(const octavo_model* model, int32_t threads,
                                                    octavo_request** request);
OCTAVO_C_PUBLIC void octavo_request_destroy(octavo_request* request);

/* Binds the caller's memory, without a copy. Each run reads whatever it holds by then. */
OCTAVO_C_PUBLIC octavo_status octavo_request_set_input(octavo_request* request, const char* name,
                                                       const octavo_tensor* tensor);

/* Binds a batch as one tensor for each sample, which each run concatenates. The input's layout
 * must have the axis N, and each tensor has the size 1 on it. */
OCTAVO_C_PUBLIC octavo_status octavo_request_set_input_batch(octavo_request* request,
                                                             const char* name,
                                                             const octavo_tensor* samples,
                                                             size_t count);

/* Makes runs compute an output in the caller's memory. NULL undoes that. */
OCTAVO_C_PUBLIC octavo_status octavo_request_set_output(octavo_request* request, const char* name,
                                                        const octavo_tensor* tensor);

/* Unless `outputs` is NULL, points it at the model's outputs, in order. They are valid until the
 * request runs again or is destroyed. */
OCTAVO_C_PUBLIC octavo_status octavo_request_run(octavo_request* request,
                                                 const octavo_tensor** outputs);

/* Queues, which run jobs on several requests at once. Threads may share a queue. */

typedef struct octavo_queue octavo_queue;

/* Valid only during the callback. */
typedef struct octavo_job {
  void* user_data; /* As given to octavo_queue_start(). */
  octavo_status status;
  const char* error;            /* NULL unless the job failed. */
  const octavo_tensor* outputs; /* NULL if the job failed. */
  size_t output_count;
  double latency_ms; /* The time of the inference, without its wait in the queue. */
} octavo_job;

/* Called once for every job, in no fixed order, and calls may overlap. A result other than
 * OCTAVO_OK fails the next octavo_queue_start() or octavo_queue_wait_all(): return job->status to
 * pass a job's error on. With no callback, errors are passed on. Of several, the first wins. */
typedef octavo_status (*octavo_callback)(const octavo_job* job);

/* 0 requests: one for each of the model's threads. */
OCTAVO_C_PUBLIC octavo_status octavo_queue_create(const octavo_model* model, int32_t requests,
                                                  octavo_callback callback, octavo_queue** queue);

/* Waits for the jobs to finish first. */
OCTAVO_C_PUBLIC void octavo_queue_destroy(octavo_queue* queue);

/* Adds a job, waiting for room if need be; if it fails, the job was not added. `inputs` has a
 * tensor for each input, and `outputs` one for each output unless it is NULL. Their elements must
 * stay valid until the job has finished. */
OCTAVO_C_PUBLIC octavo_status octavo_queue_start(octavo_queue* queue, const octavo_tensor* inputs,
                                                 const octavo_tensor* outputs, void* user_data);

/* Returns when no job is left and every callback has returned. */
OCTAVO_C_PUBLIC octavo_status octavo_queue_wait_all(octavo_queue* queue);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */
