// A driver for the dense family, on the CPU in float32. docs/reference.md gives the protocol.

#include <chrono>
#include <cstdio>
#include <fstream>
#include <functional>
#include <sstream>
#include <stdexcept>
#include <string>

#include "network.hpp"
#include "studies.hpp"

namespace {

constexpr int WARMUP_EPOCHS = 2;
constexpr unsigned SEED = 42;
constexpr float LEARNING_RATE = 0.001f;
const char* const USAGE =
    "usage: dense_driver train TRAIN TEST EPOCHS BATCH HIDDEN LAYERS ACTIVATION DEVICE PRECISION\n"
    "       dense_driver infer TEST REPEATS BATCH HIDDEN LAYERS ACTIVATION DEVICE PRECISION\n"
    "       dense_driver DEVICE PRECISION\n"
    "       dense_driver MANIFEST OUT_DIR EPOCHS BATCH SEED DEVICE PRECISION RATE";

struct Table {
    Floats features, labels;
};

Table read_table(const std::string& path) {
    std::ifstream file(path);
    if (!file) throw std::invalid_argument("cannot read " + path);
    Table table;
    for (std::string line, field; std::getline(file, line);) {
        std::istringstream fields(line);
        for (std::size_t column = 0; std::getline(fields, field, ','); column++)
            (column < FEATURES ? table.features : table.labels).push_back(std::stof(field));
    }
    if (table.features.size() != table.labels.size() * FEATURES)
        throw std::invalid_argument(path + " does not have 29 values in every row");
    return table;
}

template <class Clock>
double seconds() {
    return std::chrono::duration<double>(Clock::now().time_since_epoch()).count();
}

// Warms up, then times each epoch between the two marks. Returns the median.
double time_epochs(const std::function<void()>& epoch, std::size_t count) {
    for (int warmup = 0; warmup < WARMUP_EPOCHS; warmup++) epoch();
    std::vector<double> times;
    std::printf("TIMED_START_UNIX=%.3f\n", seconds<std::chrono::system_clock>());
    while (times.size() < count) {
        const double start = seconds<std::chrono::steady_clock>();
        epoch();
        times.push_back(seconds<std::chrono::steady_clock>() - start);
        std::printf("epoch %zu took %.6f s\n", times.size(), times.back());
    }
    std::printf("TIMED_END_UNIX=%.3f\n", seconds<std::chrono::system_clock>());
    std::sort(times.begin(), times.end());
    return times.at(count / 2);
}

double accuracy(Network& network, const Table& test, std::size_t batch) {
    batch = std::min(batch, test.labels.size());
    std::size_t hits = 0, start = 0;
    for (; batch && start + batch <= test.labels.size(); start += batch) {
        const Floats& logits = network.predict(&test.features[start * FEATURES], batch);
        for (std::size_t row = 0; row < batch; row++)
            hits += (logits[row] > 0) == (test.labels[start + row] > 0.5f);
    }
    return double(hits) / start;
}

void run(const std::vector<std::string>& words) {
    const bool trains = words.size() == 10 && words[0] == "train";
    if (!trains && !(words.size() == 9 && words[0] == "infer")) throw std::invalid_argument(USAGE);
    const auto options = words.end() - 7;
    const std::size_t epochs = std::stoul(options[0]), batch = std::stoul(options[1]);
    need_cpu_fp32(options[5], options[6]);
    const Table data = read_table(words[1]);
    const std::size_t samples = batch ? data.labels.size() / batch * batch : 0;
    if (!samples || !epochs) throw std::invalid_argument("there is no whole batch to time");

    Network network(FEATURES, std::stoul(options[2]), std::stoul(options[3]), options[4] == "tanh", SEED);
    std::printf("engine=example mode=%s device=cpu parameters=%zu samples=%zu\n", words[0].c_str(),
                network.parameters(), samples);
    const auto epoch = [&] {
        for (std::size_t start = 0; start < samples; start += batch) {
            const float* features = &data.features[start * FEATURES];
            if (trains) network.train(features, &data.labels[start], batch, LEARNING_RATE);
            else network.predict(features, batch);
        }
    };
    std::printf("batch_%zu_samples_per_sec=%.0f\n", batch, samples / time_epochs(epoch, epochs));
    if (trains)
        std::printf("batch_%zu_test_accuracy=%.5f\n", batch, accuracy(network, read_table(words[2]), batch));
    std::puts("RESULT=OK");
}

}  // namespace

int main(int count, char** words) {
    const long long main_ns = monotonic_ns();
    std::setvbuf(stdout, nullptr, _IOLBF, 0);  // each line shows that it has not hung
    try {
        const std::vector<std::string> arguments(words + 1, words + count);
        if (arguments.size() == 2) run_startup(arguments, main_ns);
        else if (arguments.size() == 8) run_quality(arguments);
        else run(arguments);
    } catch (const std::bad_alloc&) {
        std::puts("RESULT=OOM");
        return 1;
    } catch (const std::exception& error) {
        std::fprintf(stderr, "%s\n", error.what());
        return 2;
    }
}
