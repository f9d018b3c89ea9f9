// A multilayer perceptron with one logit, trained by Adam on binary cross-entropy. One thread.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <random>
#include <vector>

using Floats = std::vector<float>;

struct Parameter {
    Floats value, slope, first, second;

    Parameter(std::size_t size, float spread, std::mt19937& random)
        : value(size), slope(size), first(size), second(size) {
        std::uniform_real_distribution<float> uniform(-spread, spread);
        for (float& one : value) one = uniform(random);
    }

    void update(int step, float rate, float epsilon) {
        const float scale = rate / (1 - std::pow(0.9f, step)), unbias = 1 - std::pow(0.999f, step);
        for (std::size_t i = 0; i < value.size(); i++) {
            first[i] = 0.9f * first[i] + 0.1f * slope[i];
            second[i] = 0.999f * second[i] + 0.001f * slope[i] * slope[i];
            value[i] -= scale * first[i] / (std::sqrt(second[i] / unbias) + epsilon);
            slope[i] = 0;
        }
    }
};

// out (rows × columns) += left (rows × inner) · right (inner × columns). The strides of `left`
// let it stand for its own transpose.
inline void add_product(float* out, const float* left, std::size_t row_stride,
                        std::size_t inner_stride, const float* right, std::size_t rows,
                        std::size_t inner, std::size_t columns) {
    for (std::size_t row = 0; row < rows; row++)
        for (std::size_t k = 0; k < inner; k++) {
            const float factor = left[row * row_stride + k * inner_stride];
            for (std::size_t column = 0; column < columns; column++)
                out[row * columns + column] += factor * right[k * columns + column];
        }
}

class Network {
  public:
    Network(std::size_t inputs, std::size_t hidden, std::size_t depth, bool uses_tanh, unsigned seed)
        : uses_tanh_(uses_tanh) {
        std::mt19937 random(seed);
        for (std::size_t index = 0; index <= depth; index++) {
            const std::size_t from = index ? hidden : inputs, to = index < depth ? hidden : 1;
            const float spread = 1 / std::sqrt(float(from));
            layers_.push_back({from, to, {from * to, spread, random}, {to, spread, random}, {}});
        }
    }

    std::size_t parameters() const {
        std::size_t count = 0;
        for (const Layer& layer : layers_) count += (layer.inputs + 1) * layer.outputs;
        return count;
    }

    const Floats& predict(const float* features, std::size_t batch) {
        for (Layer& layer : layers_) {
            layer.values.resize(batch * layer.outputs);
            for (std::size_t row = 0; row < batch; row++)
                std::copy_n(layer.bias.value.data(), layer.outputs, &layer.values[row * layer.outputs]);
            add_product(layer.values.data(), features, layer.inputs, 1, layer.weight.value.data(),
                        batch, layer.inputs, layer.outputs);
            if (&layer != &layers_.back())
                for (float& value : layer.values)
                    value = uses_tanh_ ? std::tanh(value) : std::max(value, 0.0f);
            features = layer.values.data();
        }
        return layers_.back().values;
    }

    void train(const float* features, const float* labels, std::size_t batch, float rate, float epsilon = 1e-8f) {
        Floats slopes = predict(features, batch);
        for (std::size_t row = 0; row < batch; row++)
            slopes[row] = (1 / (1 + std::exp(-slopes[row])) - labels[row]) / batch;
        steps_++;
        for (std::size_t index = layers_.size(); index--;) {
            Layer& layer = layers_[index];
            const float* inputs = index ? layers_[index - 1].values.data() : features;
            add_product(layer.weight.slope.data(), inputs, 1, layer.inputs, slopes.data(),
                        layer.inputs, batch, layer.outputs);
            for (std::size_t row = 0; row < batch; row++)
                for (std::size_t to = 0; to < layer.outputs; to++)
                    layer.bias.slope[to] += slopes[row * layer.outputs + to];
            if (index) slopes = pass_back(layer, slopes, inputs, batch);
            layer.weight.update(steps_, rate, epsilon);
            layer.bias.update(steps_, rate, epsilon);
        }
    }

    // Over the batch that was last predicted or trained on.
    double summed_loss(const float* labels) const {
        double sum = 0;
        for (const float logit : layers_.back().values)
            sum += std::max(logit, 0.0f) - *labels++ * logit + std::log1p(std::exp(-std::abs(logit)));
        return sum;
    }

  private:
    struct Layer {
        std::size_t inputs, outputs;
        Parameter weight, bias;  // the weight is inputs × outputs
        Floats values;
    };

    Floats pass_back(const Layer& layer, const Floats& slopes, const float* inputs,
                     std::size_t batch) const {
        Floats transposed(layer.weight.value.size()), before(batch * layer.inputs);
        for (std::size_t from = 0; from < layer.inputs; from++)
            for (std::size_t to = 0; to < layer.outputs; to++)
                transposed[to * layer.inputs + from] = layer.weight.value[from * layer.outputs + to];
        add_product(before.data(), slopes.data(), layer.outputs, 1, transposed.data(), batch,
                    layer.outputs, layer.inputs);
        for (std::size_t i = 0; i < before.size(); i++)
            before[i] *= uses_tanh_ ? 1 - inputs[i] * inputs[i] : float(inputs[i] > 0);
        return before;
    }

    std::vector<Layer> layers_;
    bool uses_tanh_;
    int steps_ = 0;
};
