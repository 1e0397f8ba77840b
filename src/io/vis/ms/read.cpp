/* The rows of a Measurement Set. */
#include <algorithm>
#include <cinttypes>
#include <functional>
#include <memory>

#include <casacore/casa/Arrays/Slicer.h>
#include <casacore/tables/DataMan/DataManager.h>

#include "io/vis/ms/dysco.hpp"

namespace skyfold
{
namespace
{

/* An array column, which may be missing, or empty in some rows. */
template <typename T> class Cells
{
  public:
    Cells(const casa::Table &table, const std::string &name, int axes, const char *path)
        : axes_(axes), tiles_(table, name, path), dysco_(table, name, path)
    {
        if (!has(table, name))
            return;
        column_.attach(table, name);
        can_slice_ = true;
        for (const casa::Table &part : parts_of(table)) {
            const std::string type =
                has(part, name) ? part.findDataManager(name, true)->dataManagerType() : "";
            can_slice_ &= type == "StandardStMan" || type.rfind("Tiled", 0) == 0;
        }
    }

    /* Not under the lock. Calls missing(index, count) for runs of rows with no cell of the window's shape. */
    template <typename Missing>
    void read(const int64_t *rows, int64_t count, const Window &window, T *out, void *spare, Missing missing)
    {
        for_each_run(rows, count, [&](int64_t first, int64_t length) {
            for (int64_t i = first, end = first + length, done; i < end; i += done) {
                T *next = out + i * window.channels * window.correlations;
                done = column_.isNull() ? i - end : tiles_.read(rows[i], end - i, window, next, spare);
                if (done == 0)
                    done = dysco_.read(rows[i], end - i, window, next);
                if (done == 0)
                    done = read_by_casacore(rows[i], end - i, window, next, static_cast<T *>(spare));
                if (done < 0)
                    missing(i, done = -done);
            }
        });
    }

  private:
    /* Returns how many rows it read, or minus how many are missing. */
    int64_t read_by_casacore(int64_t row, int64_t count, const Window &window, T *out, T *spare)
    {
        const casa::IPosition shape =
            casa::IPosition(2, window.correlations, window.stored_channels).getFirst(axes_);
        std::unique_lock<std::mutex> lock(casacore_lock());
        const auto is_present = [&](int64_t at) {
            return column_.isDefined(at) && column_.shape(at).isEqual(shape);
        };
        const bool present = is_present(row);
        int64_t alike = column_.columnDesc().isFixedShape() ? count : 1;
        while (alike < count && is_present(row + alike) == present)
            alike++;
        if (!present)
            return -alike;

        const casa::Slicer range(casa::IPosition(1, row), casa::IPosition(1, alike));
        if (can_slice_ && 8 * window.channels < window.stored_channels) {
            const casa::IPosition size(2, window.correlations, window.channels);
            casa::Array<T> cells(size.concatenate(casa::IPosition(1, alike)), out, casa::SHARE);
            column_.getColumnRange(range, casa::Slicer(casa::IPosition(2, 0, window.first_channel), size),
                                   cells);
            return alike;
        }
        const bool whole = window.channels == window.stored_channels;
        casa::Array<T> cells(shape.concatenate(casa::IPosition(1, alike)), whole ? out : spare, casa::SHARE);
        column_.getColumnRange(range, cells);
        lock.unlock();
        const int64_t length = window.channels * window.correlations;
        for (int64_t i = 0; !whole && i < alike; i++)
            std::copy_n(spare + (i * window.stored_channels + window.first_channel) * window.correlations,
                        length, out + i * length);
        return alike;
    }

    int axes_;
    bool can_slice_ = false; /* compressing storage managers cannot */
    casa::ArrayColumn<T> column_;
    Tiles tiles_;
    Dysco dysco_;
};

casa::Table open_main_table(const char *path)
{
    const casa::Table table = open_to_read(path);
    for (const char *name : {"UVW", "TIME", "ANTENNA1", "ANTENNA2", "FIELD_ID", "DATA_DESC_ID"})
        if (!table.tableDesc().isColumn(name))
            throw Failure{skf_fail(SKF_ERROR_INPUT,
                                   "%s is a casacore table but not a Measurement Set: it has no column %s",
                                   path, name)};
    return table;
}

/* It is opened when it is first read. */
struct DataColumn {
    std::string name;
    std::unique_ptr<Cells<casa::Complex>> cells;
};

/* Made and destroyed under the lock. */
struct MeasurementSet {
    MeasurementSet(const skf_input &input, const skf_selection &selection)
        : path(input.path), table(open_main_table(path)), field(table, "FIELD_ID"),
          setup(table, "DATA_DESC_ID"), antenna1(table, "ANTENNA1"), antenna2(table, "ANTENNA2"),
          time(table, "TIME"), uvw(table, "UVW", 1, path), uvw_buckets(table), flags(table, "FLAG", 2, path),
          spectrum(table, "WEIGHT_SPECTRUM", 2, path),
          weight(table, "WEIGHT", 1, path), data{input.data_column, nullptr},
          subtracted{selection.subtract_column ? selection.subtract_column : "", nullptr}
    {
        if (table.tableDesc().isColumn("FLAG_ROW"))
            flag_row.attach(table, "FLAG_ROW");
    }

    void read_data(DataColumn &column, const int64_t *rows, int64_t count, const Window &window,
                   casa::Complex *out, void *spare)
    {
        std::unique_lock<std::mutex> lock(casacore_lock());
        if (!column.cells) {
            check_data_column(table, column.name, path);
            column.cells = std::make_unique<Cells<casa::Complex>>(table, column.name, 2, path);
        }
        lock.unlock();
        column.cells->read(rows, count, window, out, spare,
                           [&](int64_t i, int64_t) { refuse(column.name, rows[i]); });
    }

    /* Under the lock. */
    skf_row_state state(int64_t row) const
    {
        if (antenna1(row) == antenna2(row))
            return SKF_ROW_AUTOCORRELATION;
        return !flag_row.isNull() && flag_row(row) ? SKF_ROW_FLAGGED : SKF_ROW_GOOD;
    }

    [[noreturn]] void refuse(const std::string &column, int64_t row) const
    {
        throw Failure{skf_fail(SKF_ERROR_INPUT,
                               "column %s of %s is undefined, or of the wrong shape, in row %" PRId64 "%s",
                               column.c_str(), path, row,
                               column == "CORRECTED_DATA" ? "; fill it, or give --data-column DATA" : "")};
    }

    const char *path;
    casa::Table table;
    const double seconds = unit_of(table, "TIME", "s"), metres = unit_of(table, "UVW", "m");
    casa::ScalarColumn<int> field, setup, antenna1, antenna2;
    casa::ScalarColumn<double> time;
    casa::ScalarColumn<bool> flag_row;
    Cells<double> uvw;
    UvwBuckets uvw_buckets;
    Cells<bool> flags;
    Cells<float> spectrum, weight;
    DataColumn data, subtracted; /* the second may have no name */
};

MeasurementSet &set_of(void *handle)
{
    return *static_cast<MeasurementSet *>(handle);
}

skf_status open_set(const skf_input *input, const skf_selection *selection, void **handle)
{
    return guarded(SKF_ERROR_INPUT, input->path, [&] { *handle = new MeasurementSet(*input, *selection); });
}

void close_set(void *handle)
{
    guarded(SKF_ERROR_INPUT, set_of(handle).path, [&] { delete &set_of(handle); });
}

skf_status describe_set(void *handle, const skf_selection *, skf_input *input)
{
    return guarded(SKF_ERROR_INPUT, input->path, [&] { describe(set_of(handle).table, *input); });
}

skf_status settle_set(void *handle, const skf_selection *selection, skf_input *input)
{
    return guarded(SKF_ERROR_INPUT, input->path, [&] { settle(set_of(handle).table, *selection, *input); });
}

/* Scalar columns mostly share their buckets on disk. Going row by row reads each bucket once, not once for
 * each column, and within a bucket a value is an inline look-up. */
skf_status read_keys(void *handle, int64_t first_row, int64_t count, skf_row_key *keys)
{
    MeasurementSet &set = set_of(handle);
    return guarded(SKF_ERROR_INPUT, set.path, [&] {
        for (int64_t row = first_row; row < first_row + count; row++)
            *keys++ = {set.field(row), set.setup(row), set.time(row) * set.seconds};
    });
}

skf_status read_antennas(void *handle, const int64_t *rows, int64_t count, int32_t *antennas)
{
    MeasurementSet &set = set_of(handle);
    return caught(SKF_ERROR_INPUT, set.path, [&] {
        const std::lock_guard<std::mutex> lock(casacore_lock());
        for (int64_t i = 0; i < count; i++) {
            antennas[2 * i] = set.antenna1(rows[i]);
            antennas[2 * i + 1] = set.antenna2(rows[i]);
        }
    });
}

skf_status read_rows(void *handle, const int64_t *rows, int64_t count, double *uvw, uint8_t *states)
{
    MeasurementSet &set = set_of(handle);
    return caught(SKF_ERROR_INPUT, set.path, [&] {
        const bool in_buckets = set.uvw_buckets.usable();
        if (!in_buckets)
            set.uvw.read(rows, count, {3, 1, 0, 1}, uvw, nullptr,
                         [&](int64_t i, int64_t) { set.refuse("UVW", rows[i]); });
        const std::lock_guard<std::mutex> lock(casacore_lock());
        for (int64_t i = 0, with_uvw = in_buckets ? 0 : count; i < count; i++) {
            if (i == with_uvw)
                with_uvw += set.uvw_buckets.read(rows + i, count - i, uvw + 3 * i);
            states[i] = set.state(rows[i]);
        }
        for (int64_t i = 0; set.metres != 1 && i < 3 * count; i++)
            uvw[i] *= set.metres;
    });
}

void read_row_weights(MeasurementSet &set, const skf_band &band, const int64_t *rows, int64_t count,
                      float *weights, float *spare)
{
    const int64_t correlations = band.correlation_count;
    set.weight.read(rows, count, {correlations, 1, 0, 1}, spare, nullptr,
                    [&](int64_t i, int64_t) { set.refuse("WEIGHT", rows[i]); });
    for (int64_t i = 0; i < count; i++)
        skf_spread_weights(spare + i * correlations, &band, weights + i * band.channels * correlations);
}

skf_status read_cells(void *handle, const skf_band *band, const int64_t *rows, int64_t count,
                      const skf_cells *cells)
{
    MeasurementSet &set = set_of(handle);
    const Window window{band->correlation_count, band->stored_channels, band->first_channel, band->channels};
    const int64_t length = window.channels * window.correlations;
    auto *data = static_cast<casa::Complex *>(cells->data);
    bool *flags = reinterpret_cast<bool *>(cells->flags);
    float *weights = static_cast<float *>(cells->weights), *spare = static_cast<float *>(cells->spare);
    return caught(SKF_ERROR_INPUT, set.path, [&] {
        if (data)
            set.read_data(set.data, rows, count, window, data, spare);
        if (data && !set.subtracted.name.empty()) {
            casa::Complex *model = data + count * length; /* there is room for double precision */
            set.read_data(set.subtracted, rows, count, window, model, spare);
            std::transform(data, model, model, data, std::minus<>());
        }
        set.flags.read(rows, count, window, flags, spare, [&](int64_t i, int64_t missing) {
            std::fill_n(flags + i * length, missing * length, false);
        });
        set.spectrum.read(rows, count, window, weights, spare, [&](int64_t i, int64_t missing) {
            read_row_weights(set, *band, rows + i, missing, weights + i * length, spare);
        });
    });
}

} // namespace
} // namespace skyfold

const skf_format_table skf_ms_format = {
    false,
    skyfold::open_set,
    skyfold::close_set,
    skyfold::describe_set,
    skyfold::settle_set,
    skyfold::read_keys,
    skyfold::read_rows,
    skyfold::read_cells,
    skyfold::read_antennas,
};
