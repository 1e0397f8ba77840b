#include "plan/schedule.h"

#include <math.h>

#include "runtime/memory.h"
#include "runtime/numbers.h"

static double sum_of(const double *work, int first, int end)
{
    double sum = 0;
    for (int i = first; i < end; i++)
        sum += work ? work[i] : 1;
    return sum;
}

/* Cuts `whole` into `parts` sectors, `stride` apart in `out`. Each ends at the plane nearest to an equal
 * share of the work that is left. Without `work`, all planes take the same. */
static void cut(skf_sector whole, const double *work, int parts, skf_sector *out, int stride)
{
    double left = sum_of(work, whole.first, whole.end);
    for (int part = 0, end = whole.first; part < parts; part++) {
        const int first = end;
        const double share = left / (parts - part);
        double taken = 0;
        for (; end < whole.end; end++) {
            const double more = work ? work[end] : 1;
            if (end > first && part < parts - 1 && taken + more / 2 > share)
                break;
            taken += more;
        }
        left -= taken;
        out[(int64_t)part * stride] = (skf_sector){first, .end = end};
    }
}

static skf_status deal_by_round(skf_schedule *schedule, const double *work, int planes, int size)
{
    const int groups = schedule->groups;
    schedule->rounds = (int)skf_divide_up(planes, (int64_t)groups * size);
    if (!(schedule->sectors = skf_alloc((int64_t)schedule->rounds * groups, sizeof(skf_sector))))
        return skf_no_memory("the schedule");
    /* Rounds are whole multiples of the groups, so that only the last can leave a group idle. */
    const int64_t turns = skf_divide_up(planes, groups);
    for (int round = 0; round < schedule->rounds; round++) {
        const int64_t first = skf_part_start(turns, schedule->rounds, round) * groups;
        const int64_t end = skf_min(planes, skf_part_start(turns, schedule->rounds, round + 1) * groups);
        cut((skf_sector){(int)first, .end = (int)end}, size > 1 ? work : NULL, groups,
            schedule->sectors + (int64_t)round * groups, 1);
    }
    return skf_ok();
}

static skf_status deal_by_group(skf_schedule *schedule, const double *work, int planes, int size)
{
    const int groups = schedule->groups;
    skf_sector *shares = skf_alloc(groups, sizeof *shares);
    if (!shares)
        return skf_no_memory("the schedule");
    cut((skf_sector){.end = planes}, work, groups, shares, 1);
    int64_t longest = 1;
    for (int group = 0; group < groups; group++)
        longest = skf_max(longest, shares[group].end - shares[group].first);
    schedule->rounds = (int)skf_divide_up(longest, size);
    schedule->sectors = skf_alloc((int64_t)schedule->rounds * groups, sizeof(skf_sector));
    for (int group = 0; group < groups && schedule->sectors; group++) {
        /* Rounds do not wait for each other here, so a short share is not spread over all of them. */
        const int used = (int)skf_divide_up(shares[group].end - shares[group].first, size);
        cut(shares[group], NULL, used, schedule->sectors + group, groups);
        for (int round = used; round < schedule->rounds; round++)
            schedule->sectors[(int64_t)round * groups + group] =
                (skf_sector){shares[group].end, .end = shares[group].end};
    }
    skf_free(shares);
    return schedule->sectors ? skf_ok() : skf_no_memory("the schedule");
}

skf_status skf_schedule_make(skf_schedule *schedule, skf_dealing dealing, const double *work, int planes,
                             int groups, int size)
{
    skf_schedule_free(schedule);
    schedule->groups = groups;
    return (dealing == SKF_DEAL_BY_ROUND ? deal_by_round : deal_by_group)(schedule, work, planes, size);
}

/* Cuts the strips of all planes into rounds, as if each were a plane. Only counts them if `out` is NULL. */
static int cut_rounds(const double *work, int planes, int strips, double size, skf_sector *out, int stride)
{
    double fullest = 1;
    for (int plane = 0; plane < planes; plane++)
        fullest = fmax(fullest, sum_of(work, plane * strips, (plane + 1) * strips));
    int rounds = 0;
    for (int plane = 0, step = (int)ceil(size); plane < planes; plane += step) {
        const skf_sector whole = {plane * strips, .end = (int)skf_min(plane + step, planes) * strips};
        const double share = sum_of(work, whole.first, whole.end) / fullest;
        const int parts = size < 1 ? (int)fmin(fmax(ceil(share / size), 1), strips) : 1;
        if (out)
            cut(whole, work, parts, out + (int64_t)rounds * stride, stride);
        rounds += parts;
    }
    return rounds;
}

skf_status skf_schedule_strips(skf_schedule *schedule, const double *work, int planes, int strips, int groups,
                               double size)
{
    skf_schedule_free(schedule);
    schedule->groups = groups;
    schedule->rounds = cut_rounds(work, planes, strips, size, NULL, 0);
    const int64_t count = (int64_t)schedule->rounds * groups;
    skf_sector *sectors = schedule->sectors = skf_alloc(count, sizeof *sectors);
    if (!sectors)
        return skf_no_memory("the schedule");
    cut_rounds(work, planes, strips, size, sectors, groups);
    for (int64_t i = 0; i < count; i += groups)
        cut(sectors[i], work, groups, sectors + i, 1);
    for (skf_sector *sector = sectors; sector < sectors + count; sector++) {
        const int end = (int)skf_divide_up(sector->end, strips);
        *sector =
            (skf_sector){sector->first / strips, end, {sector->first % strips, end * strips - sector->end}};
    }
    return skf_ok();
}

void skf_schedule_free(skf_schedule *schedule)
{
    skf_free(schedule->sectors);
    *schedule = (skf_schedule){0};
}
