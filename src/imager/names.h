/* File names as WSClean makes them: PREFIX[-tNNNN][-NNNN or -MFS][-POL]-SUFFIX. */
#ifndef SKF_IMAGER_NAMES_H
#define SKF_IMAGER_NAMES_H

#include <limits.h>

#include "imager/axis.h"

enum {
    SKF_MFS = -1 /* in place of an output channel: all of them together */
};

/* Which of the optional pieces a family of names has. */
typedef struct skf_naming {
    bool has_interval, has_channel, has_pol;
} skf_naming;

void skf_make_name(const char *prefix, skf_naming naming, skf_part part, skf_pol pol, const char *suffix,
                   char name[PATH_MAX]);

#endif
