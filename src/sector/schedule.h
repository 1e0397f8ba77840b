/* Who owns which planes, and when. A pure function of counts, so that it can be tested and modelled at any
 * size.
 *
 * A sector is a range of whole planes with one crew as its owner. In each round every crew owns one sector,
 * which may be empty. The owner transforms it alone, so no FFT crosses the network; the crews' real images
 * are summed once, at the end. */
#ifndef SKF_SECTOR_SCHEDULE_H
#define SKF_SECTOR_SCHEDULE_H

#include <stdbool.h>

#include <skyfold/status.h>

typedef struct skf_sector {
    int first, end; /* planes */
} skf_sector;

typedef struct skf_schedule {
    int rounds, crews;
    skf_sector *sectors; /* [rounds][crews] */
} skf_schedule;

typedef enum skf_dealing {
    SKF_DEAL_BY_ROUND, /* the planes of a round are neighbours, so one pass over the samples serves it */
    SKF_DEAL_BY_CREW,  /* the planes of a crew are neighbours, so a sample concerns few crews */
} skf_dealing;

/* Cuts `planes` planes, of which each takes work[p] > 0, into sectors of about `size` planes, so that crews
 * get equal work. With a size of 1 no sector has more. Replaces what `schedule` held. */
skf_status skf_schedule_make(skf_schedule *schedule, skf_dealing dealing, const double *work, int planes,
                             int crews, int size);
void skf_schedule_free(skf_schedule *schedule);

static inline skf_sector skf_sector_at(const skf_schedule *schedule, int round, int crew)
{
    return schedule->sectors[(long)round * schedule->crews + crew];
}

/* All planes of a round dealt by round. */
static inline skf_sector skf_planes_of_round(const skf_schedule *schedule, int round)
{
    return (skf_sector){skf_sector_at(schedule, round, 0).first,
                        skf_sector_at(schedule, round, schedule->crews - 1).end};
}

/* All planes of a crew dealt by crew. */
static inline skf_sector skf_planes_of_crew(const skf_schedule *schedule, int crew)
{
    return (skf_sector){skf_sector_at(schedule, 0, crew).first,
                        skf_sector_at(schedule, schedule->rounds - 1, crew).end};
}

#endif
