/* What is to be imaged or predicted: the selected inputs, and the parts that they are cut into. */
#ifndef SKF_IMAGER_OBSERVATION_H
#define SKF_IMAGER_OBSERVATION_H

#include <limits.h>

#include <skyfold/image.h>

#include "imager/sky.h"
#include "io/vis/writer.h"
#include "runtime/context.h"
#include "weight/limits.h"

/* The inputs' distinct times or frequencies, cut into output intervals or channels as WSClean cuts them. */
typedef struct skf_axis {
    int count;
    struct skf_axis_part {
        double first;     /* its lowest time or central frequency */
        double low, high; /* its edges */
    } * parts;
} skf_axis;

/* One output interval and one output channel. */
typedef struct skf_part {
    int interval, channel;
} skf_part;

typedef struct skf_observation {
    skf_context *context;
    skf_image_options options; /* a copy; the polarisations are in WSClean's order */
    skf_inputs *inputs;
    skf_sky_point centre; /* the phase centre that all samples are brought to */
    skf_uv_limits limits;
    skf_axis intervals, channels;
    bool has_twin; /* a polarisation after the options' last, whose values are held with its weights, but not
                      imaged */
    int64_t samples_read; /* by this rank so far, of one polarisation, repeats included */
} skf_observation;

/* Copies a program's options, which must leave the threads, memory and observer to the context. */
skf_status skf_take_options_for_context(skf_image_options *taken, const skf_image_options *given);

skf_status skf_check_weights(const skf_image_options *options);

/* With a grid that holds all. */
skf_uv_limits skf_limits_of(const skf_image_options *options);

/* Checks the options and describes the inputs. Collective. Close it also on failure. */
skf_status skf_observation_open(skf_observation *observation, skf_context *context,
                                const skf_image_options *options);

void skf_observation_close(skf_observation *observation);

/* The output channel that one of the inputs' frequencies belongs to. */
int skf_axis_find(const skf_axis *axis, double value);

/* The steps, as each input numbers its own, that WSClean cuts into intervals. */
int64_t skf_count_steps(const skf_inputs *inputs);

/* The output interval of input->times[step]. It never falls as the step rises. */
int skf_find_interval(const skf_observation *observation, const skf_input *input, int64_t step);

static inline int64_t skf_count_parts(const skf_observation *observation)
{
    return (int64_t)observation->intervals.count * observation->channels.count;
}

static inline int skf_count_held_pols(const skf_observation *observation)
{
    return observation->options.pol_count + observation->has_twin;
}

/* The fields of a grid of PSFs; 0 if there is none. */
static inline int skf_count_cells(const skf_image_options *options)
{
    const int cells = options->psf_cells[0] * options->psf_cells[1];
    return cells > 1 && options->psf ? cells : 0;
}

/* Whether rows are held with their antennas and time steps. */
static inline bool skf_needs_tracks(const skf_image_options *options)
{
    return options->facets || skf_count_cells(options);
}

/* The options' column, as the writer takes it. */
static inline skf_column skf_output_column(const skf_observation *observation)
{
    const skf_image_options *options = &observation->options;
    const int sign =
        (options->column_change == SKF_COLUMN_ADD) - (options->column_change == SKF_COLUMN_SUBTRACT);
    return (skf_column){observation->inputs, options->column, sign, options->pols,
                        skf_count_held_pols(observation)};
}

/* The settings of every plan. The geometry is left to the caller. */
skf_plan_options skf_plan_options_of(const skf_observation *observation);

/* Under solutions, a plain image is in apparent flux. The other two are the same, in true flux. */
typedef enum skf_edition {
    SKF_PLAIN,
    SKF_PB,
    SKF_FPB,
} skf_edition;

/* Which of the optional pieces a family of file names has. */
typedef struct skf_naming {
    bool has_interval, has_channel, has_pol, is_cube;
    skf_edition edition;
} skf_naming;

/* What WSClean calls the image of a polarisation. */
static inline const char *skf_plane_name(skf_pol pol)
{
    return pol == SKF_POL_YX ? "XYi" : skf_pol_name(pol);
}

/* A part's file, as WSClean names it: PREFIX[-tNNNN][-NNNN, -cube or -MFS][-POL]-SUFFIX, with any -pb or -fpb
 * before the suffix's extension. */
void skf_make_name(const char *prefix, skf_naming naming, skf_part part, skf_pol pol, const char *suffix,
                   char name[PATH_MAX]);

/* Acts on rank 0 only. */
__attribute__((format(printf, 3, 4))) void skf_say(const skf_observation *observation, bool is_warning,
                                                   const char *format, ...);
#define skf_tell_user(observation, ...) skf_say(observation, false, __VA_ARGS__)
#define skf_warn_user(observation, ...) skf_say(observation, true, __VA_ARGS__)

static inline const skf_field *skf_selected_field(const skf_input *input)
{
    return &input->fields[input->field];
}

#endif
