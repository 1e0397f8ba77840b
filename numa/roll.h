/* The roll call: a barrier of a node's seats, at which each leaves a note for the others. */
#ifndef NUMA_ROLL_H
#define NUMA_ROLL_H

#include "await.h"

/* An array of up to this size travels in the note, so that reducing it takes one roll call and no more. */
#define SKF_NOTE_BYTES 2048

/* A place in a shared window, which each rank maps at an address of its own. */
typedef struct skf_address {
    uint64_t window; /* its serial number, or 0 for private memory */
    uint64_t offset;
} skf_address;

typedef struct skf_note {
    alignas(SKF_LINE) uint64_t signature;
    skf_address data, result;
    char payload[SKF_NOTE_BYTES];
} skf_note;

/* Two notes suffice: nobody gets to call n + 2 before all have come to n + 1, and so have done with n. */
typedef struct skf_desk {
    skf_flag present;
    skf_note notes[2];
} skf_desk;

typedef struct skf_roll {
    skf_desk *desks; /* [seats], shared */
    int seats, seat;
    uint32_t call;
    int heard;
} skf_roll;

/* The note that the next skf_roll_answer() will publish. */
skf_note *skf_roll_draft(skf_roll *roll);

void skf_roll_answer(skf_roll *roll);

/* An skf_look for the moment when all seats have answered. */
bool skf_roll_look(void *context, skf_obstacle *obstacle);

/* Valid from that moment until the caller answers again. */
const skf_note *skf_roll_note(const skf_roll *roll, int seat);

/* Whether all notes bear the same signature, other than 0. */
bool skf_roll_unanimous(const skf_roll *roll);

#endif
