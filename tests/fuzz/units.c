#include <math.h>
#include <string.h>

#include <skyfold/units.h>
#include <skyfold/vis.h>

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    require(text);
    double real;
    require(!succeeded(skf_parse_number(text, &real)) || isfinite(real));
    require(!succeeded(skf_parse_angle(text, &real)) || isfinite(real));
    require(!succeeded(skf_parse_length(text, &real)) || isfinite(real));
    require(!succeeded(skf_parse_frequency(text, &real)) || isfinite(real));
    require(!succeeded(skf_parse_right_ascension(text, &real)) || (real >= 0 && real < 2 * M_PI));
    require(!succeeded(skf_parse_declination(text, &real)) || fabs(real) <= M_PI / 2);
    int64_t first, second;
    require(!succeeded(skf_parse_integer(text, &first)) || first == strtoll(text, NULL, 10));
    require(!succeeded(skf_parse_bytes(text, &first)) || first >= 0);
    require(!succeeded(skf_parse_size(text, &first, &second)) || (first > 0 && second > 0));
    require(!succeeded(skf_parse_range(text, &first, &second)) ||
            (first >= 0 && (second == 0 || second > first)));
    int indices[16], count;
    require(!succeeded(skf_parse_indices(text, indices, 16, &count)) ||
            (count > 0 && indices[count - 1] >= 0));
    skf_pol pols[SKF_MAX_POLS];
    require(!succeeded(skf_parse_pols(text, pols, &count)) || (count > 0 && count <= SKF_MAX_POLS));
    free(text);
    return 0;
}
