/* Tells the user what became of samples that are not in the image. Both are collective. */
#ifndef SKF_IMAGER_ACCOUNT_H
#define SKF_IMAGER_ACCOUNT_H

#include "imager/store.h"

/* Reads on until a sample can be gridded, which is mostly in the first load, and fails if none can. So a run
 * that has nothing to image replaces no file. */
skf_status skf_require_samples(skf_store *store);

/* Completes the counts in the imager's result, and warns of what the user may not expect. */
skf_status skf_account_for_samples(skf_store *store);

#endif
