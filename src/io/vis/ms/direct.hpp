/* Moves the tiles of a tiled column straight from and to their file.
 *
 * casacore copies a tile twice on its way to the caller, and on one thread only. But a tile on disk is just a
 * little array, and casacore can say where it lies. So only that question is asked under the lock, and the
 * bytes come by pread() on the thread that wants them. Writing in this way also spares the column's header,
 * which casacore would truncate and write again, and without which the whole table cannot be opened. Whatever
 * is stored in another way is left to casacore. */
#ifndef SKF_IO_VIS_MS_DIRECT_HPP
#define SKF_IO_VIS_MS_DIRECT_HPP

#include <map>

#include "io/vis/ms/casa.hpp"

namespace casacore
{
class SSMBase;
class TiledStMan;
class TSMCube;
} // namespace casacore

namespace skyfold
{

/* The part of each cell that is wanted. A cell with one axis has one channel. */
struct Window {
    int64_t correlations, stored_channels, first_channel, channels;
};

/* True if the table's rows are its own, each storage manager has its own files, and bytes are in our order.
 */
bool is_plain(const casa::Table &table);

/* Throws unless it gets all `size` bytes. `path` names the set. */
void read_exactly(int descriptor, int64_t offset, int64_t size, void *out, const char *path);

class Tiles
{
  public:
    /* Under the lock. */
    Tiles(const casa::Table &table, const std::string &column, const char *path);
    ~Tiles();
    Tiles(const Tiles &) = delete;
    Tiles &operator=(const Tiles &) = delete;

    /* Not under the lock. Reads as many of `count` consecutive rows as lie together, and returns how many: 0
     * if the first cannot be read in this way. Flags come out as bytes. `spare` must hold `count` whole
     * cells; it may be null where cells have one axis. */
    int64_t read(int64_t row, int64_t count, const Window &window, void *out, void *spare);

    /* The reverse, for whole cells that are not flags, in a table opened to be written. */
    int64_t write(int64_t row, int64_t count, const Window &window, const void *cells);

    /* Puts what was written on disk. */
    void sync() const;

  private:
    /* Cells of one shape, cut into tiles of `tile_rows` rows and `tile_channels` channels. */
    struct Cube {
        int descriptor = -1; /* -1 if it cannot be read */
        int64_t start = 0, tile_bytes = 0, tile_rows = 0, tile_channels = 0, correlations = 0, channels = 0;
    };
    struct Place {
        const Cube *cube;
        int64_t row, count;
    };

    const Cube &cube_of(const casa::TSMCube &stored);
    Place locate(int64_t row, int64_t count);
    Place locate_in_tile(int64_t row, int64_t count, const Window &window);
    int64_t first_bit(const Place &place, int64_t tile) const;
    void write_bytes(const Cube &cube, int64_t offset, int64_t size, const char *bytes) const;
    void read_tile(const Place &place, int64_t tile, const Window &window, char *out, char *spare) const;

    const char *path_;
    bool writable_;
    casa::TiledStMan *manager_ = nullptr; /* null if no row can be read */
    const Cube *only_cube_ = nullptr;     /* set if all rows lie in it, in order */
    int64_t bits_ = 0;                    /* of an element on disk */
    std::map<const casa::TSMCube *, Cube> cubes_;
};

/* The same idea for UVW in casacore's standard storage manager, which keeps a few dozen rows of all its
 * columns in one bucket, and would spend longer on making an array for each row than on reading it. All under
 * the lock. */
class UvwBuckets
{
  public:
    explicit UvwBuckets(const casa::Table &table);

    bool usable() const
    {
        return manager_ != nullptr;
    }

    /* Reads as many of the rising `rows` as share the first one's bucket, and returns how many. */
    int64_t read(const int64_t *rows, int64_t count, double *uvw);

  private:
    const casa::String name_ = "UVW";
    casa::SSMBase *manager_ = nullptr;
    unsigned column_ = 0;
};

} // namespace skyfold

#endif
