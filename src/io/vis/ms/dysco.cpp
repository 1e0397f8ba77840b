#include "io/vis/ms/dysco.hpp"

#include <algorithm>
#include <cinttypes>
#include <cmath>
#include <cstring>
#include <fcntl.h>

#include <casacore/tables/DataMan/DataManager.h>

namespace skyfold
{
namespace
{

/* Of symbols that are read at a time, and that are worth reading only to get to the next row's. */
constexpr int64_t most_bytes = 256 << 10, most_skipped_bytes = 4096;

/* By Newton's method, which cannot overshoot from the middle, as the distribution is convex on either side.
 */
double normal_quantile(double share)
{
    double x = 0;
    for (double step = 1; std::fabs(step) > 1e-9; x -= step)
        step = (std::erfc(-x * M_SQRT1_2) / 2 - share) * std::sqrt(2 * M_PI) * std::exp(x * x / 2);
    return x;
}

/* Each symbol stands for an equal share of the distribution, but the last for a number that was not finite.
 */
std::vector<float> levels_of(int64_t bits, const std::string &distribution, double truncation)
{
    std::vector<float> levels(size_t{1} << bits, NAN);
    const bool is_truncated = distribution == "TruncatedGaussian";
    const double cut = is_truncated ? std::erfc(truncation * M_SQRT1_2) / 2 : 0;
    for (size_t i = 0; i + 1 < levels.size(); i++) {
        const double share =
            cut + (1 - 2 * cut) * (static_cast<double>(i) + 0.5) / static_cast<double>(levels.size() - 1);
        const double level = distribution == "Uniform" ? 2 * share - 1 : normal_quantile(share);
        levels[i] = static_cast<float>(is_truncated ? level : std::sqrt(3) * level);
    }
    return levels;
}

} // namespace

Dysco::Dysco(const casa::Table &table, const std::string &column, const char *path) : path_(path)
{
    if (!is_plain(table) || !has(table, column) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__)
        return;
    const casa::DataManager &manager = *table.findDataManager(column, true);
    if (manager.dataManagerType() != "DyscoStMan")
        return;
    const casa::Record settings = manager.dataManagerSpec();
    const std::string distribution = settings.asString("distribution"),
                      scaling = settings.asString("normalization");
    if ((distribution != "TruncatedGaussian" && distribution != "Gaussian" && distribution != "Uniform") ||
        (scaling != "AF" && scaling != "RF" && scaling != "Row"))
        return;
    antenna1_.attach(table, "ANTENNA1");
    antenna2_.attach(table, "ANTENNA2");
    file_.descriptor = open(manager.fileName().c_str(), O_RDONLY | O_CLOEXEC);
    if (file_.descriptor >= 0)
        open_file(table, column, manager);
    if (blocks_ > 0 && part_.scaling != Scaling::block)
        levels_ = levels_of(part_.bits, distribution, settings.asDouble("distributionTruncation"));
}

Dysco::Part Dysco::part_of(const casa::ColumnDesc &column, const casa::Record &settings) const
{
    if (column.shape().size() != 2)
        return {};
    const int64_t correlations = column.shape()[0], channels = column.shape()[1],
                  cell = correlations * channels;
    if (column.dataType() == casa::TpFloat)
        return {Scaling::block, correlations, channels, settings.asInt("weightBitCount"), 1, channels};
    Part part{Scaling::rows, correlations, channels, settings.asInt("dataBitCount"), block_rows_, 2 * cell};
    if (settings.asString("normalization") == "AF") {
        part.scaling = Scaling::antennas;
        part.floats = cell + correlations * antennas_;
    } else if (settings.asString("normalization") == "RF") {
        part.scaling = Scaling::rows_and_channels;
        part.floats = cell + block_rows_ * correlations;
    }
    return part;
}

/* The header has its own size first, a name whose length is the fourth word, and after that the sizes of a
 * block and the format's version. The columns' parts follow each other as in the table's description. */
void Dysco::open_file(const casa::Table &table, const std::string &column, const casa::DataManager &manager)
{
    uint32_t before_name[4], after_name[4];
    read_exactly(file_.descriptor, 0, sizeof before_name, before_name, path_);
    read_exactly(file_.descriptor, sizeof before_name + before_name[3], sizeof after_name, after_name, path_);
    block_rows_ = after_name[0];
    antennas_ = after_name[1];
    for (const casa::String &name : table.tableDesc().columnNames()) {
        if (table.findDataManager(name, true) != &manager)
            continue;
        const Part part = part_of(table.tableDesc()[name], manager.dataManagerSpec());
        if (column == name.c_str()) {
            part_ = part;
            start_ = before_name[0] + block_bytes_;
        }
        block_bytes_ += 4 * part.floats + (block_rows_ * part.row_symbols * part.bits + 7) / 8;
    }
    const uint32_t version_1_0 = 1;
    if (after_name[3] == version_1_0 && block_bytes_ == after_name[2] && block_rows_ > 0 && part_.bits > 0 &&
        part_.bits <= 16)
        blocks_ = (lseek(file_.descriptor, 0, SEEK_END) - before_name[0]) / block_bytes_;
}

void Dysco::read_factors(int64_t row, int64_t count, const Window &window, Factors &factors) const
{
    const auto read_floats = [&](std::vector<float> &out, int64_t first, int64_t floats) {
        out.resize(floats);
        read_exactly(file_.descriptor, start_ + row / block_rows_ * block_bytes_ + 4 * first, 4 * floats,
                     out.data(), path_);
    };
    const int64_t correlations = window.correlations, cell = correlations * part_.channels;
    if (part_.scaling == Scaling::block)
        return read_floats(factors.stored, 0, 1);
    if (part_.scaling == Scaling::rows)
        factors.by_channel.assign(window.channels * correlations, 1);
    else
        read_floats(factors.by_channel, window.first_channel * correlations, window.channels * correlations);
    if (part_.scaling == Scaling::rows_and_channels)
        return read_floats(factors.by_row, cell + row % block_rows_ * correlations, count * correlations);

    factors.by_row.resize(count * correlations);
    if (part_.scaling == Scaling::rows) {
        read_floats(factors.stored, row % block_rows_, count);
        for (int64_t i = 0; i < count * correlations; i++)
            factors.by_row[i] = factors.stored[i / correlations];
        return;
    }
    read_floats(factors.stored, cell, correlations * antennas_);
    const std::lock_guard<std::mutex> lock(casacore_lock());
    for (int64_t i = 0; i < count; i++) {
        const int64_t first = antenna1_(row + i), second = antenna2_(row + i);
        if (std::min(first, second) < 0 || std::max(first, second) >= antennas_)
            throw Failure{skf_fail(SKF_ERROR_INPUT,
                                   "row %" PRId64 " of %s has antennas %" PRId64 " and %" PRId64
                                   ", but Dysco has compressed it for %" PRId64
                                   " antennas; were they renumbered?",
                                   row + i, path_, first, second, antennas_)};
        for (int64_t k = 0; k < correlations; k++)
            factors.by_row[i * correlations + k] =
                factors.stored[k * antennas_ + first] * factors.stored[k * antennas_ + second];
    }
}

void Dysco::decode_row(const Factors &factors, int64_t index, const unsigned char *symbols, int64_t bit,
                       const Window &window, float *out) const
{
    const int64_t bits = part_.bits, correlations = window.correlations;
    const uint64_t mask = (uint64_t{1} << bits) - 1;
    const auto word_at = [symbols](uint64_t first) {
        uint64_t word;
        memcpy(&word, symbols + first / 8, sizeof word);
        return word >> first % 8;
    };
    if (part_.scaling == Scaling::block) {
        const double step = factors.stored[0] / static_cast<double>(mask);
        for (int64_t channel = 0; channel < window.channels; channel++, bit += bits)
            out = std::fill_n(out, correlations,
                              static_cast<float>(step * static_cast<int>(word_at(bit) & mask)));
        return;
    }
    const float *levels = levels_.data(), *by_row = &factors.by_row[index * correlations],
                *by_channel = factors.by_channel.data();
    for (int64_t channel = 0; channel < window.channels; channel++)
        for (int64_t k = 0; k < correlations; k++, bit += 2 * bits) {
            const uint64_t word = word_at(bit);
            const float factor = by_row[k] * *by_channel++;
            *out++ = factor * levels[word & mask];
            *out++ = factor * levels[word >> bits & mask];
        }
}

int64_t Dysco::read(int64_t row, int64_t count, const Window &window, void *out) const
{
    if (row >= blocks_ * block_rows_ || window.correlations != part_.correlations ||
        window.stored_channels != part_.channels)
        return 0;
    const int64_t row_bits = part_.row_symbols * part_.bits, channel_bits = row_bits / part_.channels;
    const int64_t wanted_bits = window.channels * channel_bits;
    const int64_t together =
        row_bits - wanted_bits > 8 * most_skipped_bytes ? 1 : 1 + 8 * most_bytes / row_bits;
    const int64_t row_floats =
        window.channels * window.correlations * (part_.scaling == Scaling::block ? 1 : 2);
    count = std::min(count, block_rows_ - row % block_rows_);
    Factors factors;
    std::vector<unsigned char> symbols;
    read_factors(row, count, window, factors);
    for (int64_t first = 0; first < count; first += together) {
        const int64_t rows = std::min(together, count - first);
        const int64_t bit = (row % block_rows_ + first) * row_bits + window.first_channel * channel_bits;
        const int64_t bytes = (bit % 8 + (rows - 1) * row_bits + wanted_bits + 7) / 8;
        symbols.resize(bytes + sizeof(uint64_t));
        read_exactly(file_.descriptor, start_ + row / block_rows_ * block_bytes_ + 4 * part_.floats + bit / 8,
                     bytes, symbols.data(), path_);
        for (int64_t i = 0; i < rows; i++)
            decode_row(factors, first + i, symbols.data(), bit % 8 + i * row_bits, window,
                       static_cast<float *>(out) + (first + i) * row_floats);
    }
    return count;
}

} // namespace skyfold
