/* The table that maps WSClean's options onto the library's, in WSClean's units and with its defaults. */
#include <math.h>
#include <string.h>

#include <skyfold/units.h>

#include "dialect.h"
#include "options/cleaning.h"

#define OWN(name) offsetof(wsclean_settings, name)
#define JOB(name) OWN(imaging.job.name)
#define SELECTION(name) OWN(imaging.selection.name)
#define CLEAN(name) OWN(imaging.clean.name)

static const double degree = M_PI / 180, arcsecond = M_PI / 180 / 3600;

void set_wsclean_defaults(void *settings)
{
    wsclean_settings *self = settings;
    set_imaging_defaults(&self->imaging);
    skf_restore_options_init(&self->restore);
    skf_draw_options_init(&self->draw);
    self->imaging.selection.field = 0;
    self->imaging.selection.counts_as_wsclean = true;

    skf_image_options *job = &self->imaging.job;
    job->name = "wsclean";
    job->pols[0] = SKF_POL_I;
    job->pol_count = job->channels_out = job->intervals_out = 1;
    job->rank_filter = 3;
    job->always_restored = true;

    /* None of Skyfold's own defaults may show through. */
    self->imaging.clean = (skf_clean_options){
        .size = sizeof self->imaging.clean,
        .nmiter = 12,
        .gain = 0.1,
        .mgain = 1,
        .mgain_boosting = 1,
        .local_rms_window = 25,
        .local_rms_strength = 1,
        .scale_bias = 0.6,
        .multiscale_gain = 0.2,
    };
}

static skf_status parse_off(const option *self UNUSED, char *const *values UNUSED, void *field)
{
    *(bool *)field = false;
    return skf_ok();
}

/* Pipelines pass an empty name for none. */
static skf_status parse_name(const option *self UNUSED, char *const *values, void *field)
{
    *(const char **)field = values[0][0] ? values[0] : NULL;
    return skf_ok();
}

static skf_status parse_index64(const option *self UNUSED, char *const *values, void *field)
{
    return read_integer(values[0], 0, INT64_MAX, field);
}

static skf_status parse_amount(const option *self UNUSED, char *const *values, void *field)
{
    SKF_TRY(skf_parse_number(values[0], field));
    return *(double *)field >= 0 ? skf_ok() : skf_fail(SKF_ERROR_ARGUMENT, "'%s' is below 0", values[0]);
}

static skf_status parse_percent(const option *self, char *const *values, void *field)
{
    SKF_TRY(parse_amount(self, values, field));
    *(double *)field /= 100;
    return skf_ok();
}

/* A bare number is in `unit`. */
static skf_status read_angle(const char *text, double unit, double *radians)
{
    if (skf_parse_number(text, radians).code != SKF_OK)
        return skf_parse_angle(text, radians);
    *radians *= unit;
    return skf_ok();
}

static skf_status read_width(const char *text, double unit, double *radians)
{
    SKF_TRY(read_angle(text, unit, radians));
    return *radians >= 0 ? skf_ok() : skf_fail(SKF_ERROR_ARGUMENT, "'%s' is below 0", text);
}

static skf_status parse_degrees(const option *self UNUSED, char *const *values, void *field)
{
    return read_width(values[0], degree, field);
}

static skf_status parse_arcseconds(const option *self UNUSED, char *const *values, void *field)
{
    return read_width(values[0], arcsecond, field);
}

/* int64_t[2]. An end of 0 selects all, whatever the start. */
static skf_status parse_span(const option *self UNUSED, char *const *values, void *field)
{
    int64_t *ends = field;
    SKF_TRY(read_integer(values[0], 0, INT64_MAX, &ends[0]));
    SKF_TRY(read_integer(values[1], 0, INT64_MAX, &ends[1]));
    if (ends[1] == 0)
        ends[0] = 0;
    else if (ends[1] <= ends[0])
        return skf_fail(SKF_ERROR_ARGUMENT, "nothing lies from %s up to %s", values[0], values[1]);
    return skf_ok();
}

static skf_status parse_sides(const option *self UNUSED, char *const *values, void *field)
{
    skf_image_options *job = field;
    SKF_TRY(read_integer(values[0], 1, INT_MAX, &job->pixels_x));
    return read_integer(values[1], 1, INT_MAX, &job->pixels_y);
}

static skf_status read_direction(char *const *values, double *ra, double *dec)
{
    SKF_TRY(skf_parse_right_ascension(values[0], ra));
    return skf_parse_declination(values[1], dec);
}

static skf_status parse_new_centre(const option *self UNUSED, char *const *values, void *field)
{
    skf_image_options *job = field;
    job->shift = true;
    return read_direction(values, &job->shift_ra, &job->shift_dec);
}

/* Each -spws adds to the list. */
static skf_status parse_more_spws(const option *self UNUSED, char *const *values, void *field)
{
    imaging_settings *settings = field;
    const int earlier = settings->selection.spw_count;
    int count;
    SKF_TRY(skf_parse_indices(values[0], settings->spws + earlier, SKF_MAX_BANDS - earlier, &count));
    settings->selection.spws = settings->spws;
    settings->selection.spw_count += count;
    return skf_ok();
}

static skf_status parse_parity(const option *self, char *const *values UNUSED, void *field)
{
    *(skf_step_parity *)field = strcmp(self->name, "even-timesteps") == 0 ? SKF_EVEN_STEPS : SKF_ODD_STEPS;
    return skf_ok();
}

static skf_status parse_predict(const option *self UNUSED, char *const *values UNUSED, void *field)
{
    *(wsclean_task *)field = TASK_PREDICT;
    return skf_ok();
}

static skf_status parse_scheme(const option *self, char *const *values, void *field)
{
    skf_image_options *job = field;
    SKF_TRY(parse_choice(self, values, &job->weighting));
    if (job->weighting == SKF_WEIGHT_BRIGGS)
        SKF_TRY(skf_parse_number(values[1], &job->robustness));
    job->robustness = fmax(-10, fmin(job->robustness, 10)); /* beyond, the weights no longer change */
    return skf_ok();
}

/* A level below 1 switches the filter off. */
static skf_status parse_rank_filter(const option *self, char *const *values, void *field)
{
    SKF_TRY(parse_amount(self, values, field));
    if (*(double *)field < 1)
        *(double *)field = 0;
    return skf_ok();
}

static skf_status parse_horizon(const option *self UNUSED, char *const *values, void *field)
{
    skf_clean_options *clean = field;
    clean->has_horizon_mask = true;
    return read_angle(values[0], degree, &clean->horizon_mask);
}

/* The window and the method each switch local RMS on; the strength does not. */
static skf_status parse_rms_window(const option *self, char *const *values, void *field)
{
    skf_clean_options *clean = field;
    if (clean->local_rms == SKF_LOCAL_RMS_NONE)
        clean->local_rms = SKF_LOCAL_RMS;
    return self->value ? parse_positive(self, values, &clean->local_rms_window) : skf_ok();
}

static skf_status parse_rms_method(const option *self, char *const *values, void *field)
{
    int method;
    SKF_TRY(parse_choice(self, values, &method));
    *(skf_local_rms *)field = method == 0 ? SKF_LOCAL_RMS : SKF_LOCAL_RMS_WITH_MIN;
    return skf_ok();
}

static skf_status parse_links(const option *self UNUSED, char *const *values, void *field)
{
    skf_clean_options *clean = field;
    clean->join_pols = true;
    return skf_parse_pols(values[0], clean->linked_pols, &clean->linked_pol_count);
}

static skf_status parse_spectral_fit(const option *self, char *const *values, void *field)
{
    skf_clean_options *clean = field;
    clean->is_spectrum_logarithmic = strcmp(self->name, "fit-spectral-log-pol") == 0;
    return read_int(values[0], 0, SKF_MAX_TERMS, &clean->spectral_terms);
}

static skf_status parse_scale_shape(const option *self, char *const *values, void *field)
{
    int shape;
    SKF_TRY(parse_choice(self, values, &shape));
    *(bool *)field = shape != 0;
    return skf_ok();
}

/* One value or three. A size of 0 leaves the beam to the fit. */
static skf_status parse_beam(const option *self UNUSED, char *const *values, void *field)
{
    skf_image_options *job = field;
    const bool is_round = !values[1];
    SKF_TRY(read_width(values[0], arcsecond, &job->beam_major));
    SKF_TRY(read_width(values[is_round ? 0 : 1], arcsecond, &job->beam_minor));
    job->has_beam = job->beam_major > 0;
    SKF_TRY(read_angle(is_round ? "0" : values[2], degree, &job->beam_angle));
    const double first = job->beam_major;
    if (first < job->beam_minor) {
        job->beam_major = job->beam_minor;
        job->beam_minor = first;
        job->beam_angle += job->beam_angle > 0 ? -M_PI / 2 : M_PI / 2;
    }
    return skf_ok();
}

static skf_status parse_restore(const option *self, char *const *values, void *field)
{
    wsclean_settings *settings = field;
    const bool is_list = strcmp(self->name, "restore-list") == 0;
    settings->task = TASK_RESTORE;
    settings->restore.residual = values[0];
    settings->restore.model = is_list ? NULL : values[1];
    settings->restore.source_list = is_list ? values[1] : NULL;
    settings->restore.output = values[2];
    return skf_ok();
}

static skf_status parse_draw(const option *self, char *const *values, void *field)
{
    wsclean_settings *settings = field;
    settings->task = TASK_DRAW;
    return parse_text(self, values, &settings->draw.source_list);
}

static skf_status parse_draw_centre(const option *self UNUSED, char *const *values, void *field)
{
    wsclean_settings *settings = field;
    settings->has_draw_centre = true;
    return read_direction(values, &settings->draw.ra, &settings->draw.dec);
}

static skf_status parse_draw_band(const option *self, char *const *values, void *field)
{
    skf_draw_options *draw = field;
    SKF_TRY(parse_positive(self, values, &draw->frequency));
    return parse_amount(self, values + 1, &draw->bandwidth);
}

static skf_status parse_solutions(const option *self UNUSED, char *const *values, void *field)
{
    skf_image_options *job = field;
    job->solutions = values[0];
    job->solution_tables = values[1];
    return skf_ok();
}

static skf_status parse_cells(const option *self UNUSED, char *const *values, void *field)
{
    SKF_TRY(read_int(values[0], 1, INT_MAX, field));
    return read_int(values[1], 1, INT_MAX, (int *)field + 1);
}

static const char *const schemes[] = {"natural", "uniform", "briggs", NULL};
static const char *const rms_methods[] = {"rms", "rms-with-min", NULL};
static const char *const major_modes[] = {"dual", "single", "full", NULL};
static const char *const scale_shapes[] = {"gaussian", "tapered-quadratic", NULL};

const option wsclean_options[] = {
    /* Data */
    {"name", "PREFIX", "how the files' names start (default: wsclean)", parse_text, JOB(name), NULL},
    {"size", "WIDTH HEIGHT", "pixels; an odd number is rounded up", parse_sides, OWN(imaging.job), NULL},
    {"scale", "ANGLE", "a pixel, such as 2asec; a bare number is degrees", parse_degrees, JOB(scale), NULL},
    {"shift", "RA DEC", "centre the image there", parse_new_centre, OWN(imaging.job), NULL},
    {"pol", "LIST", "polarisations, such as iv, Q,U or XXYY (default: I)", parse_pols, 0, NULL},
    {"field", "LIST", "fields, or all (default: 0)", parse_fields, 0, NULL},
    {"spws", "LIST", "spectral windows (default: all)", parse_more_spws, 0, NULL},
    {"data-column", "NAME", "the column to image (default: CORRECTED_DATA, else DATA)", parse_name,
     SELECTION(data_column), NULL},
    {"channel-range", "FIRST END", "channels, counted by frequency through all bands, without END",
     parse_span, SELECTION(first_channel), NULL},
    {"channels-out", "N", "cut the band into N images", parse_count, JOB(channels_out), NULL},
    {"interval", "FIRST END", "time steps of the first input, without END", parse_span, SELECTION(first_step),
     NULL},
    {"intervals-out", "N", "cut the time steps into N images", parse_count, JOB(intervals_out), NULL},
    {"even-timesteps", NULL, "take steps 0, 2, 4 and on", parse_parity, SELECTION(parity), NULL},
    {"odd-timesteps", NULL, "take steps 1, 3, 5 and on", parse_parity, SELECTION(parity), NULL},
    {"subtract-model", NULL, "image the data less the model column", parse_switch, OWN(subtracts_model),
     NULL},
    {"predict", NULL, "fill the model column from PREFIX-model.fits, and make no image", parse_predict,
     OWN(task), NULL},
    {"model-column", "NAME", "the model column (default: MODEL_DATA)", parse_text, JOB(column), NULL},
    {"update-model-required", NULL, "fill the model column after cleaning with -mgain below 1 (the default)",
     parse_off, OWN(keeps_model_column), NULL},
    {"no-update-model-required", NULL, "leave the inputs as they are", parse_switch, OWN(keeps_model_column),
     NULL},
    {"continue", NULL, "start from the model files of an earlier run with this name", parse_switch,
     CLEAN(continues), NULL},

    /* Facets */
    {"facet-regions", "FILE", "a DS9 region file with a polygon for each facet", parse_name, JOB(facets),
     NULL},
    {"apply-facet-solutions", "FILE TABLES",
     "gains from an H5parm, or one for each input, such as in amplitude000,phase000", parse_solutions,
     OWN(imaging.job), NULL},
    {"select-facets", "LIST", "only the facets with these texts", parse_text, JOB(selected_facets), NULL},
    {"scalar-visibilities", NULL, "in Stokes I, apply the mean of the hands' gains (the default)", parse_off,
     JOB(diagonal_visibilities), NULL},
    {"diagonal-visibilities", NULL, "give each hand its own", parse_switch, JOB(diagonal_visibilities), NULL},
    {"no-solution-directions-check", NULL, "allow more or fewer directions than facets", parse_switch,
     JOB(any_directions), NULL},
    {"dd-psf-grid", "WIDTH HEIGHT", "also write the PSFs of so many fields; minor cycles use the central PSF",
     parse_cells, JOB(psf_cells), NULL},
    {"feather-size", "PIXELS", "only 0 can be used with facets, whose edges are sharp", parse_real,
     OWN(feather_size), NULL},
    {"apply-time-frequency-smearing", NULL, "taken only without facets, where it does nothing", parse_switch,
     OWN(smears), NULL},

    /* Weights */
    {"weight", "SCHEME [R]", "briggs is followed by its robustness (default: uniform)", parse_scheme,
     OWN(imaging.job), schemes},
    {"mf-weighting", NULL, "count the weights of all output channels together, as -join-channels does",
     parse_switch, JOB(mf_weighting), NULL},
    {"no-mf-weighting", NULL, "count them apart even with -join-channels", parse_switch, OWN(no_mf_weighting),
     NULL},
    {"weighting-rank-filter", "LEVEL", "cap a cell's weight at LEVEL times those around it (default: 3)",
     parse_rank_filter, JOB(rank_filter), NULL},
    {"weighting-rank-filter-size", "CELLS", "the side of that window (default: 16)", parse_count,
     JOB(rank_filter_size), NULL},
    {"taper-gaussian", "ANGLE", "FWHM of a Gaussian taper; a bare number is arcseconds", parse_arcseconds,
     JOB(taper), NULL},
    {"taper-tukey", "WAVELENGTHS", "the width over which weights fall to 0 at -maxuv-l", parse_amount,
     JOB(outer_taper), NULL},
    {"taper-inner-tukey", "WAVELENGTHS", "the width over which they rise from 0 at -minuv-l", parse_amount,
     JOB(inner_taper), NULL},
    {"minuv-l", "WAVELENGTHS", "leave out shorter baselines", parse_amount, JOB(min_uv), NULL},
    {"maxuv-l", "WAVELENGTHS", "leave out longer ones", parse_amount, JOB(max_uv), NULL},
    {"minuvw-m", "METRES", "leave out baselines that are shorter, counting w", parse_amount,
     JOB(min_uvw_metres), NULL},
    {"maxuvw-m", "METRES", "leave out those that are longer", parse_amount, JOB(max_uvw_metres), NULL},

    /* Cleaning */
    {"niter", "N", "the most components (default: 0, which does not clean)", parse_index64, CLEAN(niter),
     NULL},
    {"nmiter", "N", "the most major cycles, or 0 for no limit (default: 12)", parse_index, CLEAN(nmiter),
     NULL},
    {"gain", "G", "the share of a peak that a component takes (default: 0.1)", parse_positive, CLEAN(gain),
     NULL},
    {"mgain", "G", "the share by which the peak falls in a major cycle (default: 1, for none)",
     parse_positive, CLEAN(mgain), NULL},
    {"mgain-boosting", "POWER", "above 1, the first two major cycles go deeper (default: 1)", parse_positive,
     CLEAN(mgain_boosting), NULL},
    {"abs-threshold", "FLUX", "stop at this peak, such as 2mJy; a bare number is Jy", parse_flux,
     CLEAN(threshold), NULL},
    {"auto-threshold", "SIGMA", "stop at this many times the residual's noise", parse_amount,
     CLEAN(auto_threshold), NULL},
    {"auto-mask", "SIGMA", "below this level, clean only where there are components already", parse_amount,
     CLEAN(auto_mask), NULL},
    {"auto-mask-nmiter", "N", "the most major cycles after that level is reached (default: no limit)",
     parse_index, CLEAN(auto_mask_nmiter), NULL},
    {"major-iteration-mode", "MODE",
     "how far a major cycle goes on near that mask as it grows (default: dual)", parse_choice,
     CLEAN(major_mode), major_modes},
    {"fits-mask", "FILE", "clean only where this FITS image is not 0", parse_name, CLEAN(mask), NULL},
    {"casa-mask", "FOLDER", "likewise for a CASA image", parse_name, OWN(casa_mask), NULL},
    {"horizon-mask", "ANGLE", "stay this far above the horizon; a bare number is degrees", parse_horizon,
     OWN(imaging.clean), NULL},
    {"clean-border", "PERCENT", "leave this much alone at each edge", parse_percent, CLEAN(border), NULL},
    {"local-rms", NULL, "measure peaks against the noise around them", parse_rms_window, OWN(imaging.clean),
     NULL},
    {"local-rms-window", "BEAMS", "likewise, in a window of this size (default: 25)", parse_rms_window,
     OWN(imaging.clean), NULL},
    {"local-rms-method", "METHOD", "likewise; rms-with-min also heeds the window's lowest pixel",
     parse_rms_method, CLEAN(local_rms), rms_methods},
    {"local-rms-strength", "POWER", "how much the local noise counts, from 0 to 1 (default: 1)", parse_amount,
     CLEAN(local_rms_strength), NULL},
    {"no-negative", NULL, "take no negative components", parse_switch, CLEAN(no_negative), NULL},
    {"negative", NULL, "take them (the default)", parse_off, CLEAN(no_negative), NULL},
    {"stop-negative", NULL, "stop at the first of them", parse_switch, CLEAN(stop_negative), NULL},
    {"join-channels", NULL, "seek peaks in the sum of the output channels", parse_switch,
     CLEAN(join_channels), NULL},
    {"squared-channel-joining", NULL, "make that the sum of their squares", parse_switch,
     CLEAN(squared_channel_joining), NULL},
    {"join-polarizations", NULL, "seek peaks in all polarisations together", parse_switch, CLEAN(join_pols),
     NULL},
    {"link-polarizations", "LIST", "seek peaks in these, and clean all there", parse_links,
     OWN(imaging.clean), NULL},
    {"fit-spectral-pol", "TERMS", "joined channels follow a polynomial", parse_spectral_fit,
     OWN(imaging.clean), NULL},
    {"fit-spectral-log-pol", "TERMS", "they follow one in log flux and log frequency", parse_spectral_fit,
     OWN(imaging.clean), NULL},
    {"deconvolution-channels", "N", "average the output channels to N for the minor cycles", parse_index,
     CLEAN(deconvolution_channels), NULL},
    {"multiscale", NULL, "clean with Gaussians as well as points", parse_switch, CLEAN(multiscale), NULL},
    {"multiscale-scales", "LIST", "their sizes in pixels, such as 0,8,16 (default: from the beam)",
     parse_scales, OWN(imaging.clean), NULL},
    {"multiscale-max-scales", "N", "the most sizes to pick", parse_index, CLEAN(max_scales), NULL},
    {"multiscale-scale-bias", "B", "lower values favour larger sizes (default: 0.6)", parse_positive,
     CLEAN(scale_bias), NULL},
    {"multiscale-gain", "G", "the share by which one size's peak falls in its turn (default: 0.2)",
     parse_positive, CLEAN(multiscale_gain), NULL},
    {"multiscale-shape", "SHAPE", "only gaussian can be used to clean", parse_scale_shape,
     OWN(has_quadratic_scales), scale_shapes},
    {"skip-final-iteration", NULL, "keep the residual that the last minor cycles leave", parse_switch,
     CLEAN(skip_final_cycle), NULL},

    /* Products */
    {"make-psf", NULL, "write the PSF even if nothing is cleaned", parse_switch, JOB(psf), NULL},
    {"make-psf-only", NULL, "write nothing else", parse_switch, JOB(psf_only), NULL},
    {"no-dirty", NULL, "do not write the dirty image", parse_switch, JOB(no_dirty), NULL},
    {"reuse-psf", "PREFIX", "take the PSF from an earlier run", parse_text, JOB(reuse_psf), NULL},
    {"reuse-dirty", "PREFIX", "take the dirty image from one", parse_text, JOB(reuse_dirty), NULL},
    {"save-source-list", NULL, "write the components to PREFIX-sources.txt", parse_switch, CLEAN(source_list),
     NULL},
    {"fit-beam", NULL, "fit the restoring beam to the PSF (the default)", parse_off, OWN(no_fitted_beam),
     NULL},
    {"no-fit-beam", NULL, "taken only if the beam is given, or no PSF is made", parse_switch,
     OWN(no_fitted_beam), NULL},
    {"beam-fitting-size", "BEAMS", "the side of the box that the fit looks at", parse_positive,
     JOB(beam_fitting_size), NULL},
    {"beam-size", "ANGLE", "FWHM of a round restoring beam; a bare number is arcseconds", parse_beam,
     OWN(imaging.job), NULL},
    {"beam-shape", "MAJOR MINOR ANGLE", "a restoring beam; bare numbers are arcseconds, and then degrees",
     parse_beam, OWN(imaging.job), NULL},
    {"circular-beam", NULL, "make the fitted beam round", parse_switch, JOB(circular_beam), NULL},
    {"elliptical-beam", NULL, "leave it as it is (the default)", parse_off, JOB(circular_beam), NULL},
    {"restore", "RESIDUAL MODEL OUTPUT", "only add a FITS model, convolved with the beam, to a residual",
     parse_restore, 0, NULL},
    {"restore-list", "RESIDUAL MODEL OUTPUT", "likewise for a source list", parse_restore, 0, NULL},
    {"draw-model", "FILE", "only draw this source list, as PREFIX-term-0.fits and on", parse_draw, 0, NULL},
    {"draw-centre", "RA DEC", "around this point (default: the phase centre of an INPUT)", parse_draw_centre,
     0, NULL},
    {"draw-frequencies", "CENTRE WIDTH", "for this band, in Hz", parse_draw_band, OWN(draw), NULL},
    {"draw-spectral-terms", "N", "with a file for each of N terms (default: 1)", parse_count, OWN(draw.terms),
     NULL},

    /* Running */
    {"j", "N", "the most threads of a rank (default: its cores)", parse_count, OWN(threads), NULL},
    {"mem", "PERCENT", "the share of a node's memory to stay within, if the job can", parse_positive,
     OWN(memory_percent), NULL},
    {"abs-mem", "GIB", "likewise, as an amount", parse_positive, OWN(memory_gibibytes), NULL},
    {"wgridder-accuracy", "E", "the gridder's relative error (default: 1e-4)", parse_positive, JOB(epsilon),
     NULL},
    {"verbose", NULL, "also say which of the options given have no effect", parse_switch, OWN(verbose), NULL},
    {"log-time", NULL, "start each line with the date and time", parse_switch, OWN(log_time), NULL},
    {"dry-run", NULL, "check the command line, and stop", parse_switch, OWN(dry_run), NULL},
    {"version", NULL, "print the release of WSClean whose options these are, and Skyfold's", parse_switch,
     OWN(asks_version), NULL},
    {"path", NULL, "print the folder that holds this command as the program wsclean", parse_switch,
     OWN(asks_path), NULL},
    {0},
};
