// Troupe for other languages: saved models, tables in memory and drafts of jobs. Link libtroupe.so.
//
// Texts are UTF-8 and end with a zero byte. A function that returns a `troupe_status` leaves its
// results untouched unless that is TROUPE_OK. Threads may share a model or a table. Each `free`
// accepts null. No function writes to standard output or error. A path may be `s3://BUCKET/KEY`.

#ifndef TROUPE_C_API_H
#define TROUPE_C_API_H

// NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C.

#include <stddef.h>
#include <stdint.h>

#define TROUPE_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/// The first three are the exit statuses of the `troupe` program.
typedef enum troupe_status {
  TROUPE_OK = 0,
  TROUPE_FAILURE = 1,    ///< Something failed while running.
  TROUPE_BAD_INPUT = 2,  ///< An argument, the model file or the data is wrong.
  TROUPE_STOPPED = 3,    ///< The caller asked for the call to end.
  TROUPE_RANK_LOST = 4,  ///< Another rank of a communicator was killed, frozen or cut off.
} troupe_status;

/// Why this thread's last failed call failed, as the `troupe` program would say it. It lasts until
/// the thread's next failure.
TROUPE_API const char* troupe_last_error(void);

/// Such as `0.1.0`.
TROUPE_API const char* troupe_version(void);

/// Frees a text that a function has returned through a `char**`.
TROUPE_API void troupe_text_free(char* text);

// Tables.

/// From Arrow's C stream interface.
struct ArrowArrayStream;

/// Typed columns in memory. A sparse matrix is a table with the two list columns `indices`, from 0,
/// and `values`, and optionally `label` and `weight`. Models of the format `libsvm` read those.
typedef struct troupe_table troupe_table;

/// Takes over a stream of record batches, also if it fails, and reads it to its end. The batches
/// are not copied, so their buffers must not change until the table is freed, which releases them.
/// Messages call the table `name`.
TROUPE_API troupe_status troupe_table_from_arrow(struct ArrowArrayStream* stream, const char* name,
                                                 troupe_table** table);

/// Writes a file that jobs and commands read as they would read the table. `path` must end in
/// `.troupe-table`, and be on this machine. The same table gives the same bytes. `stop` is as in
/// `troupe_rows`.
TROUPE_API troupe_status troupe_table_store(const troupe_table* table, const char* path,
                                            const int* stop);

TROUPE_API void troupe_table_free(troupe_table* table);

/// The rows that a call reads: a table, or else files.
typedef struct troupe_rows {
  const troupe_table* table;
  const char* const* paths;
  size_t path_count;
  /// Null, or a JSON object with keys of `data`, such as `{"label": "y", "max_bad_rows": 10}`.
  const char* settings;
  /// Null, or a flag that another thread may set to 1. The call then soon returns TROUPE_STOPPED.
  const int* stop;
} troupe_rows;

// Results.

/// The columns that a command would write.
typedef struct troupe_results troupe_results;

typedef enum troupe_column_type {
  TROUPE_COLUMN_FLOAT32 = 0,
  TROUPE_COLUMN_INT64 = 1,
  TROUPE_COLUMN_TEXT = 2,
} troupe_column_type;

/// Its pointers last as long as its results. A skipped row has NaN, or an empty text.
typedef struct troupe_column {
  const char* name;
  troupe_column_type type;
  /// A number for each line, or the bytes of all texts with nothing between them.
  const void* values;
  /// For texts: where each begins, and then where the last ends.
  const int64_t* offsets;
} troupe_column;

TROUPE_API size_t troupe_results_lines(const troupe_results* results);

TROUPE_API const troupe_column* troupe_results_columns(const troupe_results* results,
                                                       size_t* count);

/// For each line, the row of the input that it is about, from 0.
TROUPE_API const int64_t* troupe_results_rows(const troupe_results* results);

/// `{"skipped_rows": 0, "unknown_keys": {FEATURE: SHARE}, "notes": [], "warnings": []}`, with the
/// lines that the command would log.
TROUPE_API const char* troupe_results_report(const troupe_results* results);

TROUPE_API void troupe_results_free(troupe_results* results);

// Models. `options` is null or a JSON object.

typedef struct troupe_model troupe_model;

/// `path` is a model file or a run's folder. The model needs neither afterwards.
TROUPE_API troupe_status troupe_model_load(const char* path, troupe_model** model);

/// A JSON object, which lasts as long as the model: `format` (`table`, `libsvm`, `libffm` or
/// `idx`), `columns` (those that it reads), `outputs`, `tasks` (each with `label`, `classes` and
/// `outputs`), `has_towers`, `path` and `notes`.
TROUPE_API const char* troupe_model_description(const troupe_model* model);

/// The bytes of its model file, which last as long as the model.
TROUPE_API const void* troupe_model_bytes(const troupe_model* model, size_t* count);

/// Writes its model file. Whoever loads it meanwhile gets the whole of the old one, or of the new.
TROUPE_API troupe_status troupe_model_save(const troupe_model* model, const char* path);

/// As `troupe predict`. Options: `keep`, a list of columns, which come first, as text.
TROUPE_API troupe_status troupe_model_predict(const troupe_model* model, const troupe_rows* rows,
                                              const char* options, troupe_results** results);

/// As `troupe embed`. Options: `output`, which is required, and `keep`.
TROUPE_API troupe_status troupe_model_embed(const troupe_model* model, const troupe_rows* rows,
                                            const char* options, troupe_results** results);

/// As `troupe recommend`. `excluded` may be null. Options: `k`, `keep` and `exclude_by`.
TROUPE_API troupe_status troupe_model_recommend(const troupe_model* model, const troupe_rows* rows,
                                                const troupe_rows* items,
                                                const troupe_rows* excluded, const char* options,
                                                troupe_results** results);

/// As `troupe eval`. Options: `k`, a list of cutoffs, and `importance`. The result is
/// `{"metrics": WHAT_EVAL_PRINTS, "notes": []}`.
TROUPE_API troupe_status troupe_model_evaluate(const troupe_model* model, const troupe_rows* rows,
                                               const char* options, char** result);

TROUPE_API void troupe_model_free(troupe_model* model);

// Jobs.

/// As `troupe init`, for a file, folder or glob. Options: `labels`, a list of columns, `model`, and
/// `data`, an object with keys of `data`. With `loss`, the label is taken as it is, and some column
/// is read even if none seems of use. With `keep_columns`, none is left out as useless or as a copy
/// of the label. The result is `{"job": OBJECT, "text": JOB_FILE, "warnings": []}`, where the text
/// has the reasons as comments.
TROUPE_API troupe_status troupe_draft_job(const char* path, const char* options, char** result);

/// The texts that a run has left: `{"summary": ..., "metrics": ..., "report": ...}`, each null if
/// the run has no such file.
TROUPE_API troupe_status troupe_run_texts(const char* run, char** result);

#ifdef __cplusplus
}
#endif

// NOLINTEND(modernize-*, readability-identifier-naming)

#endif
