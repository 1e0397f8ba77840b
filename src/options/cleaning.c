#include "options/cleaning.h"

static imaging_settings *start_cleaning(const option *self, void *field)
{
    imaging_settings *settings = (imaging_settings *)((char *)field - self->offset);
    settings->cleans = true;
    return settings;
}

#define CLEAN_BY(kind)                                                                                       \
    skf_status clean_by_##kind(const option *self, char *const *values, void *field)                         \
    {                                                                                                        \
        start_cleaning(self, field);                                                                         \
        return parse_##kind(self, values, field);                                                            \
    }

CLEAN_BY(switch)
CLEAN_BY(text)
CLEAN_BY(index)
CLEAN_BY(count64)
CLEAN_BY(real)
CLEAN_BY(flux)

skf_status parse_scales(const option *self, char *const *values, void *field)
{
    skf_clean_options *clean = field;
    clean->scale_count = 0;
    for (const char *rest = values[0]; rest && *rest;) {
        char word[64];
        if (clean->scale_count == SKF_MAX_SCALES)
            return skf_fail(SKF_ERROR_ARGUMENT, "there can be at most %d scales", SKF_MAX_SCALES);
        rest = take_word(rest, word, sizeof word);
        SKF_TRY(parse_real(self, (char *[]){word}, &clean->scales[clean->scale_count++]));
    }
    return skf_ok();
}

skf_status clean_by_scales(const option *self, char *const *values, void *field)
{
    skf_clean_options *clean = &start_cleaning(self, field)->clean;
    clean->multiscale = true;
    return parse_scales(self, values, clean);
}

skf_status clean_by_local_rms(const option *self, char *const *values UNUSED, void *field)
{
    start_cleaning(self, field)->clean.local_rms = SKF_LOCAL_RMS;
    return skf_ok();
}

skf_status clean_by_saving(const option *self, char *const *values, void *field)
{
    imaging_settings *settings = start_cleaning(self, field);
    settings->clean.saves_model = true;
    return values[0] ? parse_text(self, values, &settings->job.column) : skf_ok();
}

skf_status clean_by_auto_threshold(const option *self, char *const *values, void *field)
{
    start_cleaning(self, field)->has_auto_threshold = true;
    return parse_real(self, values, field);
}

void settle_cleaning(imaging_settings *settings)
{
    skf_clean_options *clean = &settings->clean;
    if (!settings->has_auto_threshold && clean->auto_mask == 0 && !clean->mask && clean->threshold == 0)
        clean->auto_threshold = 3; /* any lower, and it would clean the noise */
}
