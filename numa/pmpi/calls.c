/* libskyfold-pmpi.so: serves a program's reductions through the ring, or passes them on to MPI.
 * The choice rests on arguments that MPI requires to be equal on all ranks. The one local fact, whether a
 * buffer is on a GPU, is put to the ranks' vote. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "combine.h"
#include "preload.h"

#define EXPORTED __attribute__((visibility("default")))

/* An Open MPI built without Fortran does not define these. */
#if defined(MPI_REAL4) && defined(MPI_REAL8)
#define SIZED_REALS MPI_REAL4, MPI_REAL8
#else
#define SIZED_REALS MPI_DATATYPE_NULL
#endif

enum {
    LEAST_BYTES = 32 << 10,       /* below this, MPI's eager messages are as quick */
    LEAST_BYTES_A_RANK = 2 << 10, /* a piece passes every rank of a node in turn */
    MOST_RANKS_COUNTED = 128,
    LARGEST_ELEMENT = 16,
};

/* By this a program can tell that the library is preloaded. */
EXPORTED const char skf_pmpi_version[] = SKF_VERSION;

static struct {
    bool wanted;
    pthread_mutex_t lock;
    long long served, passed_on;
} tally = {.lock = PTHREAD_MUTEX_INITIALIZER};

__attribute__((constructor)) static void read_environment(void)
{
    const char *value = getenv("SKYFOLD_PMPI_REPORT");
    tally.wanted = value && *value && strcmp(value, "0") != 0;
}

static bool counted(bool served)
{
    if (tally.wanted) {
        pthread_mutex_lock(&tally.lock);
        ++*(served ? &tally.served : &tally.passed_on);
        pthread_mutex_unlock(&tally.lock);
    }
    return served;
}

/* The width of most types is the platform's, so each names the narrower of two, and its size decides. */
static bool translate_type(MPI_Datatype datatype, skf_type *type)
{
    const struct {
        skf_type narrow, wide;
        MPI_Datatype members[8];
    } families[] = {
        {SKF_FLOAT, SKF_DOUBLE, {MPI_FLOAT, MPI_DOUBLE, MPI_REAL, MPI_DOUBLE_PRECISION, SIZED_REALS}},
        {SKF_INT32, SKF_INT64, {MPI_INT, MPI_LONG, MPI_LONG_LONG, MPI_INT32_T, MPI_INT64_T, MPI_INTEGER}},
        {SKF_UINT32,
         SKF_UINT64,
         {MPI_UNSIGNED, MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UINT32_T, MPI_UINT64_T}},
        {SKF_COMPLEX_FLOAT,
         SKF_COMPLEX_DOUBLE,
         {MPI_C_COMPLEX, MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX, MPI_CXX_FLOAT_COMPLEX,
          MPI_CXX_DOUBLE_COMPLEX, MPI_COMPLEX, MPI_DOUBLE_COMPLEX}},
    };
    for (size_t family = 0; family < sizeof families / sizeof *families; family++) {
        for (const MPI_Datatype *member = families[family].members; *member; member++) {
            int size = 0;
            if (*member != datatype || datatype == MPI_DATATYPE_NULL)
                continue;
            MPI_Type_size(datatype, &size);
            const skf_type narrow = families[family].narrow;
            *type = (size_t)size == skf_type_size(narrow) ? narrow : families[family].wide;
            return (size_t)size == skf_type_size(*type);
        }
    }
    return false;
}

/* A call as the program made it. A scatter has one of the two lists, or else `count` for every rank. */
typedef struct request {
    skf_pattern pattern;
    const void *data;
    void *result;
    int64_t count;
    MPI_Datatype datatype;
    MPI_Op op;
    MPI_Comm comm;
    int root;
    const int *counts;
    const MPI_Count *large_counts;
} request;

static int64_t count_for(const request *asked, int rank)
{
    if (asked->counts)
        return asked->counts[rank];
    return asked->large_counts ? asked->large_counts[rank] : asked->count;
}

/* Returns the team that should take the call, and fills in its count, type and operation. */
static const skf_served *choose(const request *asked, skf_reduce_args *call, skf_heat *heat)
{
    int ranks = 0, is_inter = 0;
    if (asked->comm == MPI_COMM_NULL ||
        (asked->op != MPI_SUM && asked->op != MPI_MIN && asked->op != MPI_MAX))
        return NULL;
    MPI_Comm_size(asked->comm, &ranks);
    call->op = asked->op == MPI_SUM ? SKF_SUM : asked->op == MPI_MIN ? SKF_MIN : SKF_MAX;
    for (int rank = 0; rank < (asked->pattern == SKF_SCATTERED ? ranks : 1); rank++)
        call->count += count_for(asked, rank);
    if (ranks == 1 || call->count < LEAST_BYTES / LARGEST_ELEMENT ||
        !translate_type(asked->datatype, &call->type))
        return NULL;

    const int64_t bytes = call->count * (int64_t)skf_type_size(call->type);
    if (bytes < LEAST_BYTES ||
        bytes < (ranks < MOST_RANKS_COUNTED ? ranks : MOST_RANKS_COUNTED) * LEAST_BYTES_A_RANK)
        return NULL;
    MPI_Comm_test_inter(asked->comm, &is_inter);
    skf_served *served = is_inter ? NULL : skf_team_for(asked->comm, bytes);
    if (served && served->has_races)
        *heat = skf_start_heat(&served->races[asked->pattern][__builtin_clzll(bytes)], served->team->comm);
    return heat->by_mpi ? NULL : served;
}

static bool try_ring(const request *asked, skf_heat *heat)
{
    skf_reduce_args call = {.pattern = asked->pattern, .root = asked->root};
    const skf_served *served = choose(asked, &call, heat);
    if (!served)
        return false;
    const skf_team_layout *layout = &served->team->layout;
    bool receives = asked->pattern == SKF_TO_ALL || asked->root == layout->rank;
    if (asked->pattern == SKF_SCATTERED) {
        for (int rank = 0; rank < layout->ranks; rank++)
            served->counts[rank] = count_for(asked, rank);
        call.counts = served->counts;
        receives = call.counts[layout->rank] > 0;
    }
    call.data = asked->data == MPI_IN_PLACE ? asked->result : asked->data;
    call.result = receives ? asked->result : NULL;
    const bool willing =
        skf_is_host_memory(call.data) && (call.result == call.data || skf_is_host_memory(call.result));

    const skf_code code = skf_reduce_if_willing(served->team, &call, willing);
    if (code == SKF_ERROR_SYSTEM) /* part of the result is written, so there is no going back */
        MPI_Abort(asked->comm, MPI_ERR_OTHER);
    return code == SKF_OK;
}

/* The first test spares the smallest calls, which take well under a microsecond, any further cost. */
static inline bool serve(request asked, skf_heat *heat)
{
    return counted((asked.pattern == SKF_SCATTERED || asked.count >= LEAST_BYTES / LARGEST_ELEMENT) &&
                   try_ring(&asked, heat));
}

static inline int conclude(const skf_heat *heat, int error)
{
    if (heat->race)
        skf_end_heat(heat);
    return error;
}

/* MPI 4 has each call twice, and a rank that makes one may meet a rank that makes the other. */
#define DEFINE_CALLS(suffix, count_type, list)                                                               \
    EXPORTED int MPI_Reduce##suffix(const void *sendbuf, void *recvbuf, count_type count,                    \
                                    MPI_Datatype datatype, MPI_Op op, int root, MPI_Comm comm)               \
    {                                                                                                        \
        skf_heat heat = {0};                                                                                 \
        const bool served =                                                                                  \
            serve((request){SKF_TO_ROOT, sendbuf, recvbuf, count, datatype, op, comm, .root = root}, &heat); \
        return conclude(&heat,                                                                               \
                        served ? MPI_SUCCESS                                                                 \
                               : PMPI_Reduce##suffix(sendbuf, recvbuf, count, datatype, op, root, comm));    \
    }                                                                                                        \
    EXPORTED int MPI_Allreduce##suffix(const void *sendbuf, void *recvbuf, count_type count,                 \
                                       MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)                      \
    {                                                                                                        \
        skf_heat heat = {0};                                                                                 \
        const bool served =                                                                                  \
            serve((request){SKF_TO_ALL, sendbuf, recvbuf, count, datatype, op, .comm = comm}, &heat);        \
        return conclude(&heat, served                                                                        \
                                   ? MPI_SUCCESS                                                             \
                                   : PMPI_Allreduce##suffix(sendbuf, recvbuf, count, datatype, op, comm));   \
    }                                                                                                        \
    EXPORTED int MPI_Reduce_scatter##suffix(const void *sendbuf, void *recvbuf,                              \
                                            const count_type recvcounts[], MPI_Datatype datatype, MPI_Op op, \
                                            MPI_Comm comm)                                                   \
    {                                                                                                        \
        skf_heat heat = {0};                                                                                 \
        const bool served = serve(                                                                           \
            (request){SKF_SCATTERED, sendbuf, recvbuf, 0, datatype, op, comm, .list = recvcounts}, &heat);   \
        return conclude(                                                                                     \
            &heat, served ? MPI_SUCCESS                                                                      \
                          : PMPI_Reduce_scatter##suffix(sendbuf, recvbuf, recvcounts, datatype, op, comm));  \
    }                                                                                                        \
    EXPORTED int MPI_Reduce_scatter_block##suffix(const void *sendbuf, void *recvbuf, count_type recvcount,  \
                                                  MPI_Datatype datatype, MPI_Op op, MPI_Comm comm)           \
    {                                                                                                        \
        skf_heat heat = {0};                                                                                 \
        const bool served =                                                                                  \
            serve((request){SKF_SCATTERED, sendbuf, recvbuf, recvcount, datatype, op, .comm = comm}, &heat); \
        return conclude(&heat, served ? MPI_SUCCESS                                                          \
                                      : PMPI_Reduce_scatter_block##suffix(sendbuf, recvbuf, recvcount,       \
                                                                          datatype, op, comm));              \
    }

DEFINE_CALLS(, int, counts)
#if MPI_VERSION >= 4
DEFINE_CALLS(_c, MPI_Count, large_counts)
#endif

EXPORTED int MPI_Finalize(void)
{
    skf_forget_teams();
    if (tally.wanted) {
        int rank = 0;
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
        fprintf(stderr, "skyfold-pmpi: rank %d served %lld calls and passed on %lld\n", rank, tally.served,
                tally.passed_on);
    }
    return PMPI_Finalize();
}
