#include "imager/names.h"

void skf_make_name(const char *prefix, skf_naming naming, skf_part part, skf_pol pol, const char *suffix,
                   char name[PATH_MAX])
{
    char interval[16] = "", channel[16] = "";
    if (naming.has_interval)
        snprintf(interval, sizeof interval, "-t%04d", part.interval);
    if (naming.has_channel && part.channel == SKF_MFS)
        snprintf(channel, sizeof channel, "-MFS");
    else if (naming.has_channel)
        snprintf(channel, sizeof channel, "-%04d", part.channel);
    snprintf(name, PATH_MAX, "%s%s%s%s%s-%s", prefix, interval, channel, naming.has_pol ? "-" : "",
             naming.has_pol ? skf_pol_name(pol) : "", suffix);
}
