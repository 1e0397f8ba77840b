/* Describes a Measurement Set from its subtables. */
#include "io/vis/ms/casa.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include <casacore/measures/Measures/MFrequency.h>

namespace skyfold
{
namespace
{

/* These two are indexed by casacore's codes, which its files hold. */
const char *const spectral_frames[] = {"SOURCE",   "LSRK",     "LSRD",     "BARYCENT", "GEOCENTR",
                                       "TOPOCENT", "GALACTOC", "LOCALGRP", "CMBDIPOL"};
const skf_pol correlation_types[] = {SKF_POL_UNKNOWN, SKF_POL_I,  SKF_POL_Q,  SKF_POL_U,  SKF_POL_V,
                                     SKF_POL_RR,      SKF_POL_RL, SKF_POL_LR, SKF_POL_LL, SKF_POL_XX,
                                     SKF_POL_XY,      SKF_POL_YX, SKF_POL_YY};

casa::Table subtable(const casa::Table &table, const char *name, const skf_input &input)
{
    const casa::Table found = optional_subtable(table, name);
    if (found.isNull())
        throw Failure{skf_fail(SKF_ERROR_INPUT,
                               "%s is not a whole Measurement Set: its %s table is missing or damaged",
                               input.path, name)};
    return found;
}

/* MEAS_FREQ_REF goes first: some writers leave the default LSRK in the keywords of CHAN_FREQ. */
std::string spectral_frame(const casa::Table &windows, casa::rownr_t row)
{
    const casa::TableRecord &keywords = windows.tableDesc()["CHAN_FREQ"].keywordSet();
    casa::MFrequency::Types type;
    if (keywords.isDefined("MEASINFO") && keywords.asRecord("MEASINFO").isDefined("Ref") &&
        !has(windows, "MEAS_FREQ_REF") &&
        casa::MFrequency::getType(type, keywords.asRecord("MEASINFO").asString("Ref")))
        return look_up(spectral_frames, type, "");
    return look_up(spectral_frames, scalar<int>(windows, "MEAS_FREQ_REF", row, -1), "");
}

void describe_band(const casa::Table &windows, const std::vector<int> &types, const skf_input &input,
                   skf_band &band)
{
    const std::vector<double> frequencies = cell<double>(windows, "CHAN_FREQ", band.spw);
    const std::vector<double> widths = cell<double>(windows, "CHAN_WIDTH", band.spw);
    if (frequencies.empty() || types.empty() || types.size() > SKF_MAX_CORRELATIONS)
        return;
    check(skf_band_allocate(&input, &band, static_cast<int64_t>(frequencies.size())));
    const double unit = unit_of(windows, "CHAN_FREQ", "Hz"),
                 width_unit = unit_of(windows, "CHAN_WIDTH", "Hz");
    for (size_t c = 0; c < frequencies.size(); c++) {
        band.frequencies[c] = unit * frequencies[c];
        band.widths[c] = c < widths.size() ? width_unit * widths[c] : 0;
    }
    copy_text(band.frame, spectral_frame(windows, band.spw));
    for (const int type : types)
        band.correlations[band.correlation_count++] = look_up(correlation_types, type, SKF_POL_UNKNOWN);
}

void name_antennas(const casa::Table &antennas, skf_input &input)
{
    const int count = static_cast<int>(std::min<casa::rownr_t>(antennas.nrow(), SKF_NAMED_ANTENNAS));
    input.antenna_names = static_cast<char(*)[SKF_NAME_LENGTH]>(std::calloc(count, SKF_NAME_LENGTH));
    if (!input.antenna_names)
        throw std::bad_alloc();
    input.antenna_count = count;
    for (int row = 0; row < count; row++)
        copy_text(input.antenna_names[row], scalar<casa::String>(antennas, "NAME", row, ""));
}

void describe_instrument(const casa::Table &table, skf_input &input)
{
    const casa::Table observations = optional_subtable(table, "OBSERVATION");
    if (!observations.isNull()) {
        copy_text(input.telescope, scalar<casa::String>(observations, "TELESCOPE_NAME", 0, ""));
        copy_text(input.observer, scalar<casa::String>(observations, "OBSERVER", 0, ""));
    }
    const casa::Table antennas = optional_subtable(table, "ANTENNA");
    if (!antennas.isNull())
        name_antennas(antennas, input);
    if (!antennas.isNull() && has(antennas, "DISH_DIAMETER"))
        for (const double diameter : casa::ScalarColumn<double>(antennas, "DISH_DIAMETER").getColumn())
            skf_note_dish(&input, diameter);
    double site[3] = {};
    const double unit = antennas.isNull() ? 1 : unit_of(antennas, "POSITION", "m");
    for (casa::rownr_t row = 0; !antennas.isNull() && row < antennas.nrow(); row++) {
        const std::vector<double> position = cell<double>(antennas, "POSITION", row);
        for (size_t axis = 0; position.size() == 3 && axis < 3; axis++)
            site[axis] += unit * position[axis] / static_cast<double>(antennas.nrow());
    }
    skf_note_site(&input, site);
}

/* SOURCE has the lines of each source and window, and a name for a field that has none. */
void describe_sources(const casa::Table &table, skf_input &input)
{
    const casa::Table sources = optional_subtable(table, "SOURCE"), fields = subtable(table, "FIELD", input);
    if (sources.isNull() || !has(sources, "SOURCE_ID"))
        return;
    const casa::ScalarColumn<int> ids(sources, "SOURCE_ID");
    const int id = scalar<int>(fields, "SOURCE_ID", input.field, -1);
    for (casa::rownr_t row = 0; row < sources.nrow(); row++) {
        if (ids(row) != id)
            continue;
        if (!input.fields[input.field].name[0])
            copy_text(input.fields[input.field].name, scalar<casa::String>(sources, "NAME", row, ""));
        const std::vector<double> lines = cell<double>(sources, "REST_FREQUENCY", row);
        const int spw = scalar<int>(sources, "SPECTRAL_WINDOW_ID", row, -1);
        for (skf_band *band = input.bands; band < input.bands + input.band_count; band++)
            if (!lines.empty() && std::isfinite(lines[0]) && lines[0] > 0 && (spw < 0 || spw == band->spw))
                band->rest_frequency = lines[0] * unit_of(sources, "REST_FREQUENCY", "Hz");
    }
}

/* Empty unless the keyword is a text, or a list of them. */
std::string text_of(const casa::TableRecord &keywords, const char *name)
{
    if (!keywords.isDefined(name) || casa::asScalar(keywords.dataType(name)) != casa::TpString)
        return {};
    const std::vector<casa::String> texts = keywords.toArrayString(name).tovector();
    return texts.empty() ? "" : texts[0];
}

/* "DATA, CORRECTED_DATA and MODEL_DATA" */
std::string list_data_columns(const casa::Table &table)
{
    std::vector<std::string> names;
    for (const casa::String &name : table.tableDesc().columnNames())
        if (holds_visibilities(table, name))
            names.push_back(name);
    std::string list = names.empty() ? "no column of complex visibilities" : names[0];
    for (size_t i = 1; i < names.size(); i++)
        list += (i + 1 < names.size() ? ", " : " and ") + names[i];
    return list;
}

/* Looks at each extent's first and last row only; the reader names any other row that is empty. */
bool is_filled_anywhere(const casa::Table &table, const std::string &name, const skf_input &input)
{
    const casa::TableColumn column(table, name);
    return std::any_of(input.extents, input.extents + input.extent_count, [&](const skf_extent &extent) {
        return column.isDefined(extent.first_row) || column.isDefined(extent.end_row - 1);
    });
}

void choose_data_column(const casa::Table &table, const skf_selection &selection, skf_input &input)
{
    const char *wanted = selection.data_column;
    std::string name = wanted ? wanted : "DATA";
    if (!wanted && holds_visibilities(table, "CORRECTED_DATA")) {
        if (is_filled_anywhere(table, "CORRECTED_DATA", input) || !has(table, name))
            name = "CORRECTED_DATA";
        else
            skf_input_warn(&input, "CORRECTED_DATA is empty, so DATA is used");
    }
    if (wanted)
        check_data_column(table, name, input.path);
    copy_text(input.data_column, name);
    const std::string unit =
        has(table, name) ? text_of(table.tableDesc()[name].keywordSet(), "QuantumUnits") : "";
    skf_note_flux_scale(&input, &selection, unit.c_str(),
                        text_of(table.keywordSet(), "pyuvdata_polconv").c_str());
}

} // namespace

bool holds_visibilities(const casa::Table &table, const std::string &column)
{
    return has(table, column) && table.tableDesc()[column].isArray() &&
           table.tableDesc()[column].dataType() == casa::TpComplex;
}

const char *spectral_frame_name(int code)
{
    return look_up(spectral_frames, code, "");
}

void describe(const casa::Table &table, skf_input &input)
{
    const casa::Table fields = subtable(table, "FIELD", input);
    const casa::Table setups = subtable(table, "DATA_DESCRIPTION", input);
    const casa::Table windows = subtable(table, "SPECTRAL_WINDOW", input);
    const casa::Table polarisations = subtable(table, "POLARIZATION", input);
    input.stored_rows = static_cast<int64_t>(table.nrow());
    if (input.stored_rows == 0)
        throw Failure{skf_fail(SKF_ERROR_INPUT, "%s has no rows", input.path)};
    check(
        skf_input_allocate(&input, static_cast<int64_t>(fields.nrow()), static_cast<int64_t>(setups.nrow())));
    describe_fields(fields, input);
    for (int i = 0; i < input.band_count; i++) {
        input.bands[i].setup = i;
        input.bands[i].spw = scalar<int>(setups, "SPECTRAL_WINDOW_ID", i, -1);
        const int polarisation = scalar<int>(setups, "POLARIZATION_ID", i, -1);
        describe_band(windows, cell<int>(polarisations, "CORR_TYPE", polarisation), input, input.bands[i]);
    }
    describe_instrument(table, input);
}

void settle(const casa::Table &table, const skf_selection &selection, skf_input &input)
{
    settle_fields(table, selection, input);
    caught(SKF_ERROR_INPUT, input.path,
           [&] { describe_sources(table, input); }); /* an image needs none of it */
    choose_data_column(table, selection, input);
    if (selection.subtract_column)
        check_data_column(table, selection.subtract_column, input.path);
    for (const casa::String &part : table.getPartNames(true))
        if (others_lock(part) == Lock::to_write)
            return skf_input_warn(&input,
                                  "another program is writing it; what that has not flushed is not seen");
}

void check_data_column(const casa::Table &table, const std::string &name, const char *path)
{
    if (!holds_visibilities(table, name))
        throw Failure{skf_fail(SKF_ERROR_INPUT, "%s has no column %s; it has %s", path, name.c_str(),
                               list_data_columns(table).c_str())};
    for (const casa::Table &part : parts_of(table))
        if (has(part, name) && casa::TableColumn(part, name).keywordSet().isDefined(SKF_INCOMPLETE_KEYWORD))
            throw Failure{
                skf_fail(SKF_ERROR_INPUT,
                         "column %s of %s is incomplete: a skyfold predict was stopped, or is still running",
                         name.c_str(), path)};
}

} // namespace skyfold
