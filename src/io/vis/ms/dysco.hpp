/* Decodes a Dysco-compressed column straight from its file, on the thread that wants it.
 * casacore would decode a whole time step, with all its channels, on one thread only.
 *
 * After its header the file has a block for each time step, and that has a part for each column: some floats,
 * then a symbol of a few bits for each number, the lowest bit first. A weight is its symbol times the part's
 * one float. A visibility's part is the level of its symbol times a factor for its row and one for its
 * channel. What is compressed in another way is left to casacore. */
#ifndef SKF_IO_VIS_MS_DYSCO_HPP
#define SKF_IO_VIS_MS_DYSCO_HPP

#include <unistd.h>

#include "io/vis/ms/direct.hpp"

namespace skyfold
{

class Dysco
{
  public:
    /* Under the lock. */
    Dysco(const casa::Table &table, const std::string &column, const char *path);
    Dysco(const Dysco &) = delete;
    Dysco &operator=(const Dysco &) = delete;

    /* As Tiles::read(). Several threads may call it at once. */
    int64_t read(int64_t row, int64_t count, const Window &window, void *out) const;

  private:
    /* Where the factors of a row come from. The last is for a column of weights. */
    enum class Scaling {
        antennas,
        rows_and_channels,
        rows,
        block
    };
    struct Part {
        Scaling scaling;
        int64_t correlations, channels, bits, floats, row_symbols;
    };

    /* Of some rows of one block. */
    struct Factors {
        std::vector<float> by_channel, by_row; /* [channel][correlation], [row][correlation] */
        std::vector<float> stored;             /* as the file has them */
    };

    Part part_of(const casa::ColumnDesc &column, const casa::Record &settings) const;
    void open_file(const casa::Table &table, const std::string &column, const casa::DataManager &manager);
    void read_factors(int64_t row, int64_t count, const Window &window, Factors &factors) const;
    void decode_row(const Factors &factors, int64_t index, const unsigned char *symbols, int64_t bit,
                    const Window &window, float *out) const;

    const char *path_;
    struct File {
        int descriptor = -1;
        ~File()
        {
            if (descriptor >= 0)
                close(descriptor);
        }
    } file_;
    int64_t blocks_ = 0; /* that can be read */
    int64_t block_rows_ = 0, antennas_ = 0, block_bytes_ = 0, start_ = 0;
    Part part_{};
    std::vector<float> levels_; /* by symbol */
    casa::ScalarColumn<int> antenna1_, antenna2_;
};

} // namespace skyfold

#endif
