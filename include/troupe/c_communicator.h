// The collectives of <troupe/communicator.hpp>, for other languages. The rules of c_api.h hold,
// except that a rank logs to standard error, and that its Tracker prints what ranks `print`.
//
// Whatever may wait for other ranks gives a request, so that a caller can see to its signals
// meanwhile. In a forked child, the parent's communicators and requests refuse every call.

#ifndef TROUPE_C_COMMUNICATOR_H
#define TROUPE_C_COMMUNICATOR_H

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C.

#include <troupe/c_api.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct troupe_communicator troupe_communicator;
typedef struct troupe_request troupe_request;

// Communicators.

/// Joins the world that the environment describes. `settings` are `key=value` arguments, which win
/// over it. Unless `timeout_name` is null, errors call the deadline of a call so. Once the request
/// has succeeded, `troupe_request_communicator` gives the world.
TROUPE_API troupe_status troupe_communicator_join(const char* const* settings, size_t count,
                                                  const char* timeout_name,
                                                  troupe_request** request);

/// The given ranks of `parent`, numbered in that order. Only they call it, and it sends nothing.
/// While a group lives, another of the same ranks needs another `name`.
TROUPE_API troupe_status troupe_communicator_group(const troupe_communicator* parent,
                                                   const int* ranks, size_t count, const char* name,
                                                   troupe_communicator** group);

TROUPE_API int troupe_communicator_rank(const troupe_communicator* communicator);
TROUPE_API int troupe_communicator_size(const troupe_communicator* communicator);

/// How often the launcher has restarted this rank.
TROUPE_API int troupe_communicator_attempt(const troupe_communicator* communicator);

/// Which of `total` elements a reduce-scatter leaves with `rank`.
TROUPE_API troupe_status troupe_communicator_segment(const troupe_communicator* communicator,
                                                     int rank, size_t total, size_t* first,
                                                     size_t* count);

/// Has the Tracker's process print the line.
TROUPE_API troupe_status troupe_communicator_print(const troupe_communicator* communicator,
                                                   const char* line, troupe_request** request);

/// Stores rank 0's `global` and each rank's `local` as the request's version. It copies both.
TROUPE_API troupe_status troupe_communicator_checkpoint(const troupe_communicator* communicator,
                                                        const void* global, size_t global_bytes,
                                                        const void* local, size_t local_bytes,
                                                        troupe_request** request);

/// After TROUPE_RANK_LOST, this waits for the rank to come back, and the world goes on.
TROUPE_API troupe_status troupe_communicator_load_checkpoint(
    const troupe_communicator* communicator, troupe_request** request);

/// Finishes the calls in flight, and leaves the world.
TROUPE_API troupe_status troupe_communicator_shutdown(const troupe_communicator* communicator,
                                                      troupe_request** request);

/// Fails the whole world. Every rank's error is `rank R` and then `deed`.
TROUPE_API troupe_status troupe_communicator_abort(const troupe_communicator* communicator,
                                                   const char* deed, troupe_request** request);

/// The last of a world's communicators shuts it down, and waits for that.
TROUPE_API void troupe_communicator_free(troupe_communicator* communicator);

// Calls.

typedef enum troupe_call_kind {
  TROUPE_ALLREDUCE = 0,
  TROUPE_REDUCE = 1,
  TROUPE_REDUCE_SCATTER = 2,
  TROUPE_BROADCAST = 3,
  TROUPE_ALLGATHER = 4,
  TROUPE_ALL_TO_ALL = 5,
  TROUPE_SEND = 6,
  TROUPE_RECEIVE = 7,
  TROUPE_BARRIER = 8,
} troupe_call_kind;

typedef enum troupe_element_type {
  TROUPE_INT8 = 0,
  TROUPE_INT16 = 1,
  TROUPE_INT32 = 2,
  TROUPE_INT64 = 3,
  TROUPE_UINT8 = 4,
  TROUPE_UINT16 = 5,
  TROUPE_UINT32 = 6,
  TROUPE_UINT64 = 7,
  TROUPE_FLOAT32 = 8,
  TROUPE_FLOAT64 = 9,
  TROUPE_BFLOAT16 = 10,
  TROUPE_OPAQUE = 11,  ///< Known only by its size. It can be moved, but not reduced.
  TROUPE_BOOL = 12,    ///< A byte that is 0 or 1. A sum is `or`, and a product is `and`.
} troupe_element_type;

typedef enum troupe_operation {
  TROUPE_SUM = 0,
  TROUPE_PRODUCT = 1,
  TROUPE_MIN = 2,
  TROUPE_MAX = 3,
  TROUPE_BIT_AND = 4,
  TROUPE_BIT_OR = 5,
  TROUPE_BIT_XOR = 6,
} troupe_operation;

typedef enum troupe_algorithm {
  TROUPE_BY_SIZE = 0,
  TROUPE_RING = 1,
  TROUPE_TREE = 2,
} troupe_algorithm;

/// Members that a call has no use for stay zero. Counts are of elements.
typedef struct troupe_call {
  int kind;  ///< A `troupe_call_kind`.
  int type;  ///< A `troupe_element_type`.
  /// Read only for TROUPE_OPAQUE.
  size_t element_bytes;
  /// What the call writes. Reductions and a broadcast's root also read it.
  void* buffer;
  size_t count;
  /// What an allgather, an all-to-all or a send reads.
  const void* input;
  size_t input_count;
  /// The root, or the other end.
  int rank;
  int tag;
  int operation;  ///< A `troupe_operation`.
  int algorithm;  ///< A `troupe_algorithm`, for an allreduce.
  /// For an allgather of unequal segments: each rank's count.
  const size_t* counts;
  size_t counts_length;
  /// Replaces the world's deadline of a call. At most a year.
  int64_t timeout_ms;
  /// For a broadcast or an allgather whose size only other ranks know. It reads `input`, and its
  /// result is the request's TROUPE_RECEIVED.
  int is_unsized;
  /// Says that a wait follows at once, which saves waking a thread.
  int is_awaited;
} troupe_call;

/// The call's buffers must be left alone until its request is over.
TROUPE_API troupe_status troupe_communicator_start(const troupe_communicator* communicator,
                                                   const troupe_call* call,
                                                   troupe_request** request);

// Requests. Threads may share one.

/// Waits for at most that long, and says whether it is over. If it has failed, so does this.
TROUPE_API troupe_status troupe_request_wait(const troupe_request* request, uint32_t milliseconds,
                                             int* is_over);

/// If a call is still in flight, fails the world as `troupe_communicator_abort` does, and returns
/// once its buffers are free. Other requests use none of the caller's memory, and just go on.
TROUPE_API troupe_status troupe_request_abandon(const troupe_request* request, const char* deed);

typedef enum troupe_request_part {
  TROUPE_RECEIVED = 0,
  TROUPE_GLOBAL_STATE = 1,
  TROUPE_LOCAL_STATE = 2,
} troupe_request_part;

/// A `troupe_request_part` of a request that has succeeded. It lasts as long as the request.
TROUPE_API troupe_status troupe_request_bytes(const troupe_request* request, int part,
                                              const void** bytes, size_t* count);

/// That of the checkpoint which was stored or loaded.
TROUPE_API troupe_status troupe_request_version(const troupe_request* request, uint64_t* version);

/// The request holds the world too, until it is freed.
TROUPE_API troupe_status troupe_request_communicator(const troupe_request* request,
                                                     troupe_communicator** world);

/// Waits for a call that is still in flight.
TROUPE_API void troupe_request_free(troupe_request* request);

#ifdef __cplusplus
}
#endif

// NOLINTEND(modernize-*, readability-identifier-naming)

#endif
