/* Tiles are worked on from the top down, so the next run's frames can follow them into the same memory. */
#include <time.h>

#include "runtime/numbers.h"
#include "solar/scatter/state.h"

enum {
    PASSES = 4,   /* over the frames; each may have to open their files again */
    NAP = 2000000 /* nanoseconds */
};

int64_t skf_first_frame_of(const skf_scatter *scatter, int member)
{
    const int readers = scatter->options.any_rank_reads ? scatter->members : 1;
    return skf_part_start(scatter->layout.frames, readers, skf_min(member, readers));
}

void skf_scatter_expect(skf_scatter *scatter, const skf_scatter_sequel *sequel)
{
    scatter->sequel = *sequel;
}

static bool is_stopped(skf_read_ahead *ahead)
{
    return pthread_mutex_trylock(&ahead->running) == 0 && pthread_mutex_unlock(&ahead->running) == 0;
}

/* Of the frames, from the top. */
static int64_t count_free_rows(skf_scatter *scatter)
{
    const skf_tile_axis *y = &scatter->layout.y;
    const int64_t row = skf_tile_queue_free_rows(scatter->queue, scatter->layout.x.count);
    return row < y->count ? skf_tile_axis_start(y, row) : y->length;
}

/* A failure only ends this: the run itself will meet it again, and tell it. */
static bool read_rows(skf_read_ahead *ahead, int64_t first, int64_t end)
{
    skf_scatter *scatter = ahead->scatter;
    const skf_tile_layout *layout = &scatter->layout;
    for (int64_t frame = skf_first_frame_of(scatter, scatter->member);
         frame < skf_first_frame_of(scatter, scatter->member + 1); frame++) {
        float *pixels = scatter->frames + (frame * layout->y.length + first) * layout->x.length;
        if (is_stopped(ahead) ||
            scatter->sequel
                    .read(scatter->sequel.context, frame, first, end - first, pixels, scatter->info.threads)
                    .code != SKF_OK)
            return false;
        scatter->rows_ahead[frame] = end;
        if (first == 0)
            skf_tile_queue_add_ahead(scatter->queue, 1);
    }
    return true;
}

static void *read_ahead(void *argument)
{
    skf_read_ahead *ahead = argument;
    skf_scatter *scatter = ahead->scatter;
    while (!is_stopped(ahead) && scatter->sequel.prepare(scatter->sequel.context))
        continue;
    const int64_t height = scatter->layout.y.length, least = skf_max(height / PASSES, scatter->layout.y.tile);
    for (int64_t done = 0;
         scatter->holds_strip && scatter->info.strips == 1 && done < height && !is_stopped(ahead);) {
        const int64_t free_rows = count_free_rows(scatter);
        if (free_rows < skf_min(done + least, height))
            nanosleep(&(struct timespec){.tv_nsec = NAP}, NULL);
        else if (read_rows(ahead, done, free_rows))
            done = free_rows;
        else
            break;
    }
    return NULL;
}

void skf_read_ahead_start(skf_read_ahead *ahead, skf_scatter *scatter)
{
    *ahead = (skf_read_ahead){.scatter = scatter, .running = PTHREAD_MUTEX_INITIALIZER};
    pthread_mutex_lock(&ahead->running);
    ahead->has_thread = scatter->sequel.read && pthread_create(&ahead->thread, NULL, read_ahead, ahead) == 0;
}

void skf_read_ahead_stop(skf_read_ahead *ahead)
{
    pthread_mutex_unlock(&ahead->running);
    if (ahead->has_thread)
        pthread_join(ahead->thread, NULL);
}
