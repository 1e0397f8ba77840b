/* Which frames are spoilt, judged against the others of their burst; and the count of them. */
#ifndef SKF_SOLAR_FAULTS_H
#define SKF_SOLAR_FAULTS_H

#include "solar/frames/thumbnail.h"

#define SKF_SOUND SKF_SOLAR_FAULTS /* the skf_solar_fault of a frame that has none */

/* Of one channel's frames. */
typedef struct skf_verdicts {
    int64_t count;
    const skf_frame_report *reports;
    const bool *sets_standard; /* its comparison with a reference counts towards what is usual */
    skf_solar_fault *faults;
    double *scratch;   /* [count] */
    double *lit_level; /* the tally's */

    double usual_clipped;
    bool has_brightness; /* the frames are intensities, and not differences about 0 */
} skf_verdicts;

/* Raises `lit_level` to that of a frame which plainly shows a scene. */
void skf_note_light(const skf_frame_report *report, double *lit_level);

/* Each gives a fault to frames that have none yet: by what they hold, and by how they compare. */
void skf_judge_exposures(skf_verdicts *verdicts);
void skf_judge_comparisons(skf_verdicts *verdicts);

enum {
    SKF_JURORS = 5, /* frames that tell whether a reference is spoilt */
    SKF_SIGNS = 4,
};

/* How a frame differs from others: as a whole, in a large block, in a small one, and in its worst region. */
typedef struct skf_unlikeness {
    double signs[SKF_SIGNS];
} skf_unlikeness;

/* The medians over up to SKF_JURORS comparisons; NaN without any. */
skf_unlikeness skf_usual_unlikeness(const skf_frame_report *reports, int count);
bool skf_stands_out(skf_unlikeness own, skf_unlikeness usual);

/* By how many frames the narrow band, the second of `channels`, comes later than the first. All frames must
 * have been compared with one reference. */
int skf_find_lag(const skf_verdicts channels[2]);

/* What the surveys of a recording have found. Starts zeroed. */
typedef struct skf_frame_tally {
    int64_t surveyed, left_out[SKF_SOLAR_FAULTS], first_left_out[SKF_SOLAR_FAULTS];
    int64_t banded;
    int lag; /* the first that was not 0 */
    double clipped, missing, largest_shift;
    double lit_levels[2]; /* by channel: the highest of any frame that shows a scene */
} skf_frame_tally;

void skf_tally_warn(const skf_frame_tally *tally, const skf_recording *recording);

#endif
