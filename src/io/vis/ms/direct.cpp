#include "io/vis/ms/direct.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <unistd.h>

#include <casacore/casa/IO/BucketFile.h>
#include <casacore/casa/Utilities/ValType.h>
#include <casacore/tables/DataMan/SSMBase.h>
#include <casacore/tables/DataMan/SSMColumn.h>
#include <casacore/tables/DataMan/TSMCube.h>
#include <casacore/tables/DataMan/TSMFile.h>
#include <casacore/tables/DataMan/TiledStMan.h>
#include <casacore/tables/Tables/TableDesc.h>

namespace skyfold
{
namespace
{

/* A cube shows its place on disk to derived classes only. */
struct CubeOnDisk : casa::TSMCube {
    static casa::TSMFile *file(const casa::TSMCube &cube)
    {
        return cube.*&CubeOnDisk::filePtr_p;
    }
    static int64_t offset(const casa::TSMCube &cube)
    {
        return cube.*&CubeOnDisk::fileOffset_p;
    }
};

/* For each byte its bits as eight bytes, the lowest first. */
constexpr auto bits_as_bytes = [] {
    std::array<std::array<char, 8>, 256> table{};
    for (size_t byte = 0; byte < table.size(); byte++)
        for (size_t bit = 0; bit < 8; bit++)
            table[byte][bit] = static_cast<char>(byte >> bit & 1);
    return table;
}();

void unpack_bits(const char *packed, int64_t first, int64_t count, char *out)
{
    for (int64_t bit = first, end = first + count; bit < end;) {
        for (; bit % 8 == 0 && end - bit >= 8; bit += 8)
            memcpy(out + (bit - first), bits_as_bytes[static_cast<unsigned char>(packed[bit / 8])].data(), 8);
        if (bit < end) {
            out[bit - first] = bits_as_bytes[static_cast<unsigned char>(packed[bit / 8])][bit % 8];
            bit++;
        }
    }
}

} // namespace

bool is_plain(const casa::Table &table)
{
    const casa::Block<casa::String> parts = table.getPartNames(true);
    return table.isRootTable() && parts.size() == 1 && parts[0] == table.tableName() &&
           table.storageOption().option() == casa::StorageOption::SepFile &&
           (table.endianFormat() == casa::Table::LittleEndian) == (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
}

Tiles::Tiles(const casa::Table &table, const std::string &column, const char *path)
    : path_(path), writable_(table.isWritable())
{
    if (!is_plain(table) || !table.tableDesc().isColumn(column) || table.nrow() == 0)
        return;
    casa::DataManager *manager = table.findDataManager(column, true);
    const std::string type = manager->dataManagerType();
    if ((type != "TiledColumnStMan" && type != "TiledShapeStMan") || manager->ncolumn() != 1)
        return;
    manager_ = static_cast<casa::TiledStMan *>(manager);
    const casa::DataType element = table.tableDesc()[column].dataType();
    bits_ = element == casa::TpBool ? 1 : 8 * casa::ValType::getTypeSize(element);
    if (type == "TiledColumnStMan")
        only_cube_ = &cube_of(*manager_->getHypercube(0));
}

Tiles::~Tiles()
{
    for (const auto &entry : cubes_)
        if (entry.second.descriptor >= 0)
            close(entry.second.descriptor);
}

const Tiles::Cube &Tiles::cube_of(const casa::TSMCube &stored)
{
    const auto [entry, is_new] = cubes_.try_emplace(&stored);
    Cube &cube = entry->second;
    const casa::IPosition &shape = stored.cubeShape(), &tile = stored.tileShape();
    const size_t axes = shape.size();
    if (!is_new || axes < 2 || axes > 3 || tile[0] != shape[0] || !CubeOnDisk::file(stored))
        return cube;
    cube.correlations = shape[0];
    cube.channels = axes == 3 ? shape[1] : 1;
    cube.tile_channels = axes == 3 ? tile[1] : 1;
    cube.tile_rows = tile.last();
    cube.tile_bytes = stored.bucketSize();
    cube.start = CubeOnDisk::offset(stored);
    if (cube.tile_channels <= cube.channels && cube.tile_bytes == (tile.product() * bits_ + 7) / 8)
        cube.descriptor = open(CubeOnDisk::file(stored)->bucketFile()->name().c_str(),
                               (writable_ ? O_RDWR : O_RDONLY) | O_CLOEXEC);
    return cube;
}

/* Rows of one shape lie in their cube in the order in which they were first written, which may be any. */
Tiles::Place Tiles::locate(int64_t row, int64_t count)
{
    if (only_cube_)
        return {only_cube_, row, count};
    const std::lock_guard<std::mutex> lock(casacore_lock());
    casa::IPosition position;
    const casa::TSMCube *stored = manager_->getHypercube(row, position);
    Place place{&cube_of(*stored), 0, 1};
    if (place.cube->descriptor < 0)
        return place;
    place.row = position.last();
    while (place.count < count && manager_->getHypercube(row + place.count, position) == stored &&
           position.last() == place.row + place.count)
        place.count++;
    return place;
}

void read_exactly(int descriptor, int64_t offset, int64_t size, void *out, const char *path)
{
    for (int64_t done = 0; done < size;) {
        const ssize_t got = pread(descriptor, static_cast<char *>(out) + done, size - done, offset + done);
        if (got == 0 || (got < 0 && errno != EINTR))
            throw Failure{
                skf_fail(SKF_ERROR_INPUT, "cannot read %s: %s", path,
                         got == 0 ? "the file of one of its columns is truncated" : strerror(errno))};
        done += std::max<ssize_t>(got, 0);
    }
}

void Tiles::write_bytes(const Cube &cube, int64_t offset, int64_t size, const char *bytes) const
{
    for (int64_t done = 0; done < size;) {
        const ssize_t written = pwrite(cube.descriptor, bytes + done, size - done, offset + done);
        if (written < 0 && errno != EINTR)
            throw Failure{skf_fail(SKF_ERROR_OUTPUT, "cannot write %s: %s", path_, strerror(errno))};
        done += std::max<ssize_t>(written, 0);
    }
    /* Starts the disk on each finished stretch of the file now, rather than on all of them in sync(). */
    constexpr int64_t stretch = 8 << 20;
    if ((offset + size) / stretch > offset / stretch)
        sync_file_range(cube.descriptor, offset / stretch * stretch, stretch, SYNC_FILE_RANGE_WRITE);
}

/* As locate(), but within one row of tiles, and with a count of 0 if the rows are not for this class. */
Tiles::Place Tiles::locate_in_tile(int64_t row, int64_t count, const Window &window)
{
    if (!manager_)
        return {};
    Place place = locate(row, count);
    const Cube &cube = *place.cube;
    if (cube.descriptor < 0 || cube.correlations != window.correlations ||
        cube.channels != window.stored_channels)
        return {};
    place.count = std::min(place.count, cube.tile_rows - place.row % cube.tile_rows);
    return place;
}

/* Where in the file the rows start, in the tile that is number `tile` along the channels. */
int64_t Tiles::first_bit(const Place &place, int64_t tile) const
{
    const Cube &cube = *place.cube;
    const int64_t across = (cube.channels + cube.tile_channels - 1) / cube.tile_channels;
    return 8 * (cube.start + (place.row / cube.tile_rows * across + tile) * cube.tile_bytes) +
           place.row % cube.tile_rows * cube.tile_channels * cube.correlations * bits_;
}

void Tiles::read_tile(const Place &place, int64_t tile, const Window &window, char *out, char *spare) const
{
    const Cube &cube = *place.cube;
    const int64_t row_length = cube.tile_channels * cube.correlations;
    const int64_t first = std::max(window.first_channel, tile * cube.tile_channels);
    const int64_t end = std::min(window.first_channel + window.channels, (tile + 1) * cube.tile_channels);
    const int64_t length = (end - first) * cube.correlations, size = bits_ / 8;
    const int64_t offset = first_bit(place, tile) / 8, skipped = first_bit(place, tile) % 8;
    const bool whole = cube.tile_channels == cube.channels && window.channels == cube.channels;
    constexpr int64_t bytes_worth_a_call = 4096;
    const bool by_row = (row_length - length) * size > bytes_worth_a_call;
    if (!by_row)
        read_exactly(cube.descriptor, offset, (skipped + place.count * row_length * bits_ + 7) / 8,
                     whole && bits_ > 1 ? out : spare, path_);
    if (whole) {
        if (bits_ == 1)
            unpack_bits(spare, skipped, place.count * row_length, out);
        return;
    }
    for (int64_t i = 0; i < place.count; i++) {
        const int64_t from = i * row_length + (first - tile * cube.tile_channels) * cube.correlations;
        const int64_t to = (i * window.channels + first - window.first_channel) * cube.correlations;
        if (bits_ == 1)
            unpack_bits(spare, skipped + from, length, out + to);
        else if (by_row)
            read_exactly(cube.descriptor, offset + from * size, length * size, out + to * size, path_);
        else
            memcpy(out + to * size, spare + from * size, length * size);
    }
}

int64_t Tiles::read(int64_t row, int64_t count, const Window &window, void *out, void *spare)
{
    const Place place = locate_in_tile(row, count, window);
    if (place.count == 0)
        return 0;
    const int64_t width = place.cube->tile_channels, end = window.first_channel + window.channels;
    for (int64_t tile = window.first_channel / width; tile * width < end; tile++)
        read_tile(place, tile, window, static_cast<char *>(out), static_cast<char *>(spare));
    return place.count;
}

int64_t Tiles::write(int64_t row, int64_t count, const Window &window, const void *cells)
{
    const Place place = locate_in_tile(row, count, window);
    if (place.count == 0)
        return 0;
    const Cube &cube = *place.cube;
    const int64_t channel_bytes = cube.correlations * bits_ / 8,
                  row_bytes = cube.tile_channels * channel_bytes;
    const char *from = static_cast<const char *>(cells);
    std::vector<char> part(cube.tile_channels < cube.channels ? place.count * row_bytes : 0);
    for (int64_t tile = 0, first = 0; first < cube.channels; tile++, first += cube.tile_channels) {
        for (int64_t i = 0; !part.empty() && i < place.count; i++)
            memcpy(&part[i * row_bytes], from + (i * cube.channels + first) * channel_bytes,
                   std::min(cube.tile_channels, cube.channels - first) * channel_bytes);
        write_bytes(cube, first_bit(place, tile) / 8, place.count * row_bytes,
                    part.empty() ? from : part.data());
    }
    return place.count;
}

void Tiles::sync() const
{
    for (const auto &entry : cubes_)
        if (entry.second.descriptor >= 0 && fdatasync(entry.second.descriptor) != 0)
            throw Failure{skf_fail(SKF_ERROR_OUTPUT, "cannot write %s: %s", path_, strerror(errno))};
}

UvwBuckets::UvwBuckets(const casa::Table &table)
{
    const casa::ColumnDesc &description = table.tableDesc()[name_];
    if (!is_plain(table) || !(description.options() & casa::ColumnDesc::Direct) ||
        description.dataType() != casa::TpDouble || !description.shape().isEqual(casa::IPosition(1, 3)))
        return;
    casa::DataManager *manager = table.findDataManager(name_, true);
    if (manager->dataManagerType() != "StandardStMan")
        return;
    auto *standard = static_cast<casa::SSMBase *>(manager);
    for (unsigned i = 0; i < standard->ncolumn(); i++)
        if (standard->getColumn(i).columnName() == name_) {
            manager_ = standard;
            column_ = i;
        }
}

int64_t UvwBuckets::read(const int64_t *rows, int64_t count, double *uvw)
{
    constexpr size_t row_bytes = 3 * sizeof *uvw;
    casa::rownr_t first, last;
    const char *bucket = manager_->find(rows[0], column_, first, last, name_);
    int64_t done = 0;
    do
        memcpy(uvw + 3 * done, bucket + (rows[done] - first) * row_bytes, row_bytes);
    while (++done < count && static_cast<casa::rownr_t>(rows[done]) <= last);
    return done;
}

} // namespace skyfold
