/* Writes one column of a Measurement Set.
 *
 * A new column gets a storage manager, and so files, of its own, and the table's description is replaced by a
 * rename. So whenever the process dies, no other column's bytes have been touched. */
#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <memory>
#include <unistd.h>

#include <casacore/casa/Arrays/Slicer.h>
#include <casacore/tables/DataMan/TiledColumnStMan.h>
#include <casacore/tables/DataMan/TiledShapeStMan.h>
#include <casacore/tables/Tables/ArrColDesc.h>
#include <casacore/tables/Tables/TableDesc.h>

#include "vis/ms/casa.hpp"

struct skf_ms_column {
    const char *path;
    casacore::Table table;
    casacore::ArrayColumn<casacore::Complex> cells;
};

namespace skyfold
{
namespace
{

constexpr int64_t tile_elements = 1 << 15;

/* casacore's lock keeps other programs out, but is not to be had on every cluster file system. */
casa::TableLock::LockOption lock_option(const std::string &table, const char *path)
{
    const int descriptor = open((table + "/table.lock").c_str(), O_RDONLY | O_CLOEXEC);
    struct flock query = {};
    query.l_type = F_WRLCK;
    query.l_len = 1; /* the byte that casacore locks to read or write */
    const bool lockable = descriptor < 0 || fcntl(descriptor, F_GETLK, &query) == 0;
    if (descriptor >= 0)
        close(descriptor);
    if (descriptor >= 0 && lockable && query.l_type != F_UNLCK)
        throw Failure{skf_fail(SKF_ERROR_OUTPUT, "cannot write %s: another program has it locked", path)};
    return lockable ? casa::TableLock::PermanentLocking : casa::TableLock::NoLocking;
}

casa::Table open_to_write(const char *path)
{
    const std::string name = table_name(path);
    if (access(name.c_str(), W_OK) != 0 || access((name + "/table.dat").c_str(), W_OK) != 0)
        throw Failure{skf_fail(SKF_ERROR_OUTPUT, "cannot write %s: %s", path, strerror(errno))};
    return casa::Table(name, casa::TableLock(lock_option(name, path)), casa::Table::Update);
}

/* The shape of the cells of each DATA_DESC_ID, selected or not; empty where the subtables give none. */
std::vector<casa::IPosition> setup_shapes(const casa::Table &table, const char *path)
{
    const auto release = [](skf_input *input) { skf_input_release(input); };
    skf_input all = {};
    all.path = path;
    const std::unique_ptr<skf_input, decltype(release)> owner(&all, release);
    describe(table, all);
    std::vector<casa::IPosition> shapes(all.band_count);
    for (int i = 0; i < all.band_count; i++)
        if (all.bands[i].stored_channels > 0)
            shapes[i] = cell_shape(all.bands[i]);
    return shapes;
}

casa::IPosition tile_shape(const casa::IPosition &cell, const casa::Table &table)
{
    const auto rows = static_cast<int64_t>(table.nrow());
    return cell.concatenate(casa::IPosition(1, std::clamp<int64_t>(tile_elements / cell.product(), 1, rows)));
}

void mark(casa::TableRecord &keywords)
{
    keywords.define(SKF_INCOMPLETE_KEYWORD, "skyfold predict has not finished writing this column");
}

/* A full disk would otherwise show only in casacore's destructors, where it ends the process. */
void check_room(const casa::Table &table, const std::vector<casa::IPosition> &shapes, const char *path)
{
    const casa::ScalarColumn<int> setups(table, "DATA_DESC_ID");
    uintmax_t bytes = (shapes.size() + 1) * tile_elements * sizeof(casa::Complex);
    for (casa::rownr_t row = 0; row < table.nrow(); row++)
        bytes += shapes.at(setups(row)).product() * sizeof(casa::Complex);
    const uintmax_t room = std::filesystem::space(table.tableName().c_str()).available;
    if (room < bytes)
        throw Failure{
            skf_fail(SKF_ERROR_OUTPUT,
                     "cannot write %s: the new column needs %.1f MiB, but the disk has %.1f MiB free", path,
                     static_cast<double>(bytes) / (1 << 20), static_cast<double>(room) / (1 << 20))};
}

/* Tiles that have never been written read as zeros. */
void add_column(casa::Table &table, const std::string &name, const char *path)
{
    const std::vector<casa::IPosition> shapes = setup_shapes(table, path);
    check_room(table, shapes, path);
    const casa::IPosition &first = shapes.at(casa::ScalarColumn<int>(table, "DATA_DESC_ID")(0));
    const bool uniform =
        std::all_of(shapes.begin(), shapes.end(), [&](const auto &shape) { return shape.isEqual(first); });
    casa::ArrayColumnDesc<casa::Complex> column(name, "Visibilities of a model", 2);
    mark(column.rwKeywordSet());
    const std::string manager = "Skyfold" + name;
    if (uniform && table.isRootTable()) {
        column.setShape(first);
        table.addColumn(column, casa::TiledColumnStMan(manager, tile_shape(first, table)));
    } else {
        table.addColumn(column, casa::TiledShapeStMan(manager, casa::IPosition(3, 4, 64, 128)), true);
    }
}

void define_empty_cells(casa::Table &table, const std::string &name, const char *path)
{
    casa::ArrayColumn<casa::Complex> column(table, name);
    const casa::ScalarColumn<int> setups(table, "DATA_DESC_ID");
    const std::vector<casa::IPosition> shapes = setup_shapes(table, path);
    for (casa::rownr_t row = 0; !column.columnDesc().isFixedShape() && row < table.nrow(); row++) {
        const casa::IPosition &shape = shapes.at(setups(row));
        if (shape.empty() || column.isDefined(row))
            continue;
        column.setShape(row, shape, tile_shape(shape, table));
        column.put(row, casa::Array<casa::Complex>(shape, casa::Complex()));
    }
}

void check_column(const casa::Table &table, const std::string &name, const skf_input &input)
{
    if (!holds_visibilities(table, name) || !table.isColumnWritable(name))
        throw Failure{
            skf_fail(SKF_ERROR_OUTPUT, "column %s of %s cannot take visibilities", name.c_str(), input.path)};
    const casa::TableColumn column(table, name);
    for (const skf_extent *extent = input.extents; extent < input.extents + input.extent_count; extent++)
        if (column.isDefined(extent->first_row) &&
            !column.shape(extent->first_row).isEqual(cell_shape(input.bands[extent->band])))
            throw Failure{
                skf_fail(SKF_ERROR_OUTPUT,
                         "column %s of %s has another shape than its spectral window in row %" PRId64,
                         name.c_str(), input.path, extent->first_row)};
}

void flush(casa::Table &table)
{
    table.flush(true);
}

template <typename Move>
skf_status move_cells(skf_ms_column *column, const skf_band *band, const int64_t *rows, int64_t count,
                      float *cells, Move move)
{
    const casa::IPosition shape = cell_shape(*band);
    return guarded(SKF_ERROR_OUTPUT, column->path, [&] {
        for_each_run(rows, count, [&](int64_t first, int64_t length) {
            casa::Array<casa::Complex> part(
                shape.concatenate(casa::IPosition(1, length)),
                reinterpret_cast<casa::Complex *>(cells) + first * shape.product(), casa::SHARE);
            move(casa::Slicer(casa::IPosition(1, rows[first]), casa::IPosition(1, length)), part);
        });
    });
}

skf_status begin_column(const skf_input *input, const char *name)
{
    return guarded(SKF_ERROR_OUTPUT, input->path, [&] {
        casa::Table table = open_to_write(input->path);
        if (table.tableDesc().isColumn(name)) {
            check_column(table, name, *input);
            mark(casa::TableColumn(table, name).rwKeywordSet());
        } else {
            add_column(table, name, input->path);
        }
        flush(table);
        define_empty_cells(table, name, input->path);
        flush(table);
    });
}

skf_status finish_column(const skf_input *input, const char *name)
{
    return guarded(SKF_ERROR_OUTPUT, input->path, [&] {
        casa::Table table = open_to_write(input->path);
        casa::TableColumn column(table, name);
        if (column.keywordSet().isDefined(SKF_INCOMPLETE_KEYWORD))
            column.rwKeywordSet().removeField(SKF_INCOMPLETE_KEYWORD);
        flush(table);
    });
}

skf_status open_column(const skf_input *input, const char *name, skf_ms_column **column)
{
    return guarded(SKF_ERROR_OUTPUT, input->path, [&] {
        const casa::Table table = open_to_write(input->path);
        *column = new skf_ms_column{input->path, table, {table, name}};
    });
}

skf_status get_cells(skf_ms_column *column, const skf_band *band, const int64_t *rows, int64_t count,
                     float *cells)
{
    return move_cells(column, band, rows, count, cells,
                      [&](const auto &range, auto &part) { column->cells.getColumnRange(range, part); });
}

skf_status put_cells(skf_ms_column *column, const skf_band *band, const int64_t *rows, int64_t count,
                     float *cells)
{
    return move_cells(column, band, rows, count, cells,
                      [&](const auto &range, auto &part) { column->cells.putColumnRange(range, part); });
}

skf_status close_column(skf_ms_column *column)
{
    /* After a failed flush the table is abandoned: its destructor would flush again, and end the process. */
    return guarded(SKF_ERROR_OUTPUT, column->path, [&] {
        flush(column->table);
        delete column;
    });
}

} // namespace
} // namespace skyfold

const skf_ms_column_table skf_ms_columns = {
    skyfold::begin_column, skyfold::finish_column, skyfold::open_column,
    skyfold::get_cells,    skyfold::put_cells,     skyfold::close_column,
};
