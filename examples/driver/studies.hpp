// The example's side of the startup, deployment and quality studies. docs/reference.md gives both protocols.
#pragma once

#include <cfloat>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>

#include "network.hpp"

constexpr std::size_t FEATURES = 28;

inline long long monotonic_ns() {
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline void need_cpu_fp32(const std::string& device, const std::string& precision) {
    if (device != "cpu" || precision == "bf16")
        throw std::invalid_argument("this driver runs only on the CPU, in fp32 or strict");
}

// DEVICE PRECISION
inline void run_startup(const std::vector<std::string>& words, long long main_ns) {
    need_cpu_fp32(words[0], words[1]);
    Network network(FEATURES, 128, 2, false, 42);
    const Floats inputs(2 * FEATURES, 0.1f);
    const Floats& output = network.predict(inputs.data(), 2);
    const long long ready_ns = monotonic_ns();
    std::printf(R"(STARTUP_READY {"main_ns": %lld, "ready_ns": %lld, "engine": "example", )"
                R"("device": "cpu", "precision": "fp32", "parameters": %zu, )"
                R"("stored_parameters": %zu, "output_values": %zu, "first": %g})" "\n",
                main_ns, ready_ns, network.parameters(), network.parameters(), output.size(), output[0]);
}

// The value after these keys, met in this order. A real driver would use a JSON library.
inline std::string value_after(const std::string& json, const std::vector<std::string>& keys) {
    std::size_t at = 0;
    for (const std::string& key : keys)
        if ((at = json.find('"' + key + "\":", at)) == std::string::npos)
            throw std::invalid_argument("the manifest has no " + key);
    at = json.find_first_not_of(": \"", json.find(':', at));
    return json.substr(at, json.find_first_of("\",\n}", at) - at);
}

// MANIFEST OUT_DIR EPOCHS BATCH SEED DEVICE PRECISION RATE
inline void run_quality(const std::vector<std::string>& words) {
    need_cpu_fp32(words[5], words[6]);
    const std::filesystem::path manifest = words[0], out = words[1];
    std::ostringstream text;
    text << std::ifstream(manifest).rdbuf();
    const std::string json = text.str();
    if (value_after(json, {"model"}) != "dense") throw std::invalid_argument("this driver has only dense");
    const auto tensor = [&](const std::string& part, const std::string& name) {
        const auto path = manifest.parent_path() / value_after(json, {part, name, "file"});
        Floats values(std::filesystem::file_size(path) / sizeof(float));
        std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(values.data()), values.size() * sizeof(float));
        return values;
    };
    const Floats features = tensor("train", "x"), labels = tensor("train", "y"), held_out = tensor("test", "x");
    const std::size_t epochs = std::stoul(words[2]), batch = std::stoul(words[3]);
    Network network(FEATURES, std::stoul(value_after(json, {"profile", "hidden"})),
                    std::stoul(value_after(json, {"profile", "layers"})),
                    value_after(json, {"profile", "activation"}) == "tanh", std::stoul(words[4]));

    std::ofstream history(out / "history.csv");
    history << "epoch,loss\n";
    for (std::size_t epoch = 1; epoch <= epochs; epoch++) {
        double total = 0;
        for (std::size_t start = 0; start < labels.size(); start += batch) {
            const std::size_t size = std::min(batch, labels.size() - start);
            network.train(&features[start * FEATURES], &labels[start], size, std::stof(words[7]), FLT_EPSILON);
            total += network.summed_loss(&labels[start]);
        }
        history << epoch << ',' << total / labels.size() << '\n';
    }
    Floats predictions = network.predict(held_out.data(), held_out.size() / FEATURES);
    for (float& value : predictions) value = 1 / (1 + std::exp(-value));
    std::ofstream(out / "predictions.bin", std::ios::binary)
        .write(reinterpret_cast<const char*>(predictions.data()), predictions.size() * sizeof(float));
    std::ofstream(out / "driver.json")
        << R"({"engine": "example", "model": "dense", "device": "cpu", "precision": "fp32", "seed": )"
        << words[4] << R"(, "epochs": )" << epochs << R"(, "train_samples": )" << labels.size()
        << R"(, "test_samples": )" << predictions.size() << R"(, "parameters": )" << network.parameters() << "}\n";
}
