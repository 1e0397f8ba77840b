#include "imager/announce.h"

void skf_announce_inputs(const skf_observation *observation)
{
    const skf_input *input = observation->inputs->inputs;
    char name[SKF_NAME_LENGTH], fields[32] = "", inputs[32] = "";
    memcpy(name, skf_selected_field(input)->name, sizeof name);
    for (char *letter = name; *letter; letter++) /* a terminal would obey these */
        *letter = (unsigned char)*letter < ' ' ? '?' : *letter;
    int others = -1;
    for (int i = 0; i < input->field_count; i++)
        others += input->fields[i].is_selected;
    if (others > 0)
        snprintf(fields, sizeof fields, " and %d more", others);
    if (observation->inputs->count > 1)
        snprintf(inputs, sizeof inputs, " and %d more", observation->inputs->count - 1);
    skf_tell_user(observation, "imaged field %d (%s)%s of %s%s%s%s", input->field, name[0] ? name : "no name",
                  fields, input->path, inputs, input->data_column[0] ? ", column " : "", input->data_column);
}

static skf_status tell_figures(const skf_observation *observation, double scale, const skf_rows *rows,
                               skf_beam beam)
{
    const int64_t width = rows->raster.shape[0];
    skf_image_figures figures;
    SKF_TRY(skf_measure_image(rows, &figures));
    const bool is_small = beam.major * scale < 0.1 / 3600 * M_PI / 180;
    const double unit = scale * 180 / M_PI * (is_small ? 3600e3 : 3600);
    char shape[96] = "";
    if (beam.major > 0)
        snprintf(shape, sizeof shape, "; beam %.3g x %.3g %s at %.0f deg", beam.major * unit,
                 beam.minor * unit, is_small ? "mas" : "asec", beam.angle * 180 / M_PI);
    skf_tell_user(observation, "  peak %.4g Jy/beam in column %d of row %d; RMS %.3g Jy/beam%s", figures.peak,
                  (int)(figures.peak_pixel % width), (int)(figures.peak_pixel / width),
                  sqrt(figures.squares / (double)(width * rows->of)), shape);
    return skf_ok();
}

skf_status skf_announce_image(const skf_observation *observation, const skf_plan_options *geometry,
                              const char *name, const skf_rows *rows, const skf_image_label *label)
{
    if (label->weight_sum == 0)
        skf_warn_user(observation, "%s is blank, as none of its samples has any weight", name);
    else if ((observation->options.tell || rows->holders) &&
             (label->part.channel == SKF_MFS || observation->channels.count == 1))
        SKF_TRY(tell_figures(observation, geometry->scale_x, rows, label->beam));
    if (!observation->options.preview)
        return skf_ok();

    const skf_sky_view sky = {
        {observation->centre.ra, observation->centre.dec},
        {skf_reference_pixel(geometry, 0) - 1, skf_reference_pixel(geometry, 1) - 1},
        geometry->scale_x,
        strcmp(skf_selected_field(observation->inputs->inputs)->frame, "GALACTIC") != 0,
        label->beam.major,
        label->beam.minor,
        label->beam.angle,
    };
    char picture[PATH_MAX];
    snprintf(picture, sizeof picture, "%.*spng", (int)(strlen(name) - strlen("fits")), name);
    SKF_TRY(skf_preview_write(picture, &rows->raster, &sky));
    skf_tell_user(observation, "wrote %s", picture);
    return skf_ok();
}
