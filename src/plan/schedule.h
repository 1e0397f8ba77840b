/* Who owns which planes, and when. A pure function of counts, so that it can be tested and modelled at any
 * size.
 *
 * A sector is a range of planes, or of their strips, with one group as its owner. In each round every group
 * owns one sector, which may be empty. */
#ifndef SKF_PLAN_SCHEDULE_H
#define SKF_PLAN_SCHEDULE_H

#include <stdbool.h>

#include <skyfold/status.h>

typedef struct skf_sector {
    int first, end; /* planes */
    int skipped[2]; /* strips at the start of the first plane, and at the end of the last */
} skf_sector;

typedef struct skf_schedule {
    int rounds, groups;
    int home;            /* the caller's place among the groups; negative if it owns nothing */
    skf_sector *sectors; /* [rounds][groups] */
} skf_schedule;

typedef enum skf_dealing {
    SKF_DEAL_BY_ROUND, /* the planes of a round are neighbours, so one pass over the samples serves it */
    SKF_DEAL_BY_GROUP, /* the planes of a group are neighbours, so a sample concerns few groups */
    SKF_DEAL_BY_STRIP, /* all groups share the planes of a round */
} skf_dealing;

/* Cuts `planes` planes, of which each takes work[p] > 0, into sectors of about `size` planes, so that groups
 * get equal work. With a size of 1 no sector has more. Replaces what `schedule` held. */
skf_status skf_schedule_make(skf_schedule *schedule, skf_dealing dealing, const double *work, int planes,
                             int groups, int size);

/* Deals by strip. A round is `size` planes, or for a size below 1 about that share of the fullest one's work.
 * work[plane][strip] may be 0. */
skf_status skf_schedule_strips(skf_schedule *schedule, const double *work, int planes, int strips, int groups,
                               double size);

void skf_schedule_free(skf_schedule *schedule);

static inline skf_sector skf_sector_at(const skf_schedule *schedule, int round, int group)
{
    return schedule->sectors[(long)round * schedule->groups + group];
}

static inline skf_sector skf_own_sector(const skf_schedule *schedule, int round)
{
    return schedule->home < 0 ? (skf_sector){0} : skf_sector_at(schedule, round, schedule->home);
}

/* All sectors of a round that is dealt by round or by strip. */
static inline skf_sector skf_planes_of_round(const skf_schedule *schedule, int round)
{
    const skf_sector first = skf_sector_at(schedule, round, 0),
                     last = skf_sector_at(schedule, round, schedule->groups - 1);
    return (skf_sector){first.first, last.end, {first.skipped[0], last.skipped[1]}};
}

/* All planes of a group dealt by group. */
static inline skf_sector skf_planes_of_group(const skf_schedule *schedule, int group)
{
    return (skf_sector){skf_sector_at(schedule, 0, group).first,
                        .end = skf_sector_at(schedule, schedule->rounds - 1, group).end};
}

#endif
