"""The runtime `onnxruntime_int8`: static for convolutions and dynamic otherwise, as advised."""

import tempfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

from cellbench.suite import CellFailed
from cellbench.suites.inference.batches import Batches
from cellbench.suites.inference.runtimes.onnx_runtime import OnnxRuntime
from cellbench.suites.inference.samples import Arrays

_QUANTISED = {"QuantizeLinear", "DynamicQuantizeLinear", "DynamicQuantizeLSTM", "DequantizeLinear"}
_FEWEST_CONVOLUTIONS = 2  # a vision transformer has one
# Weights keep 7 bits. With 8, sums overflow on x86 without VNNI, and the file may be served there.
_WEIGHTS = {"per_channel": True, "reduce_range": True}


class Quantised(OnnxRuntime):
    def before_conversion(self, batches: Batches) -> OnnxRuntime:
        return OnnxRuntime(replace(self.setup, served=self.setup.exported), batches)

    @staticmethod
    def convert(exported: str, calibration: list[Arrays], folder: Path) -> tuple[Path, list[str]]:
        # Late: a process that only serves needs neither.
        import onnx
        from onnxruntime import quantization

        served = folder / "model_int8.onnx"
        graph = onnx.load(exported, load_external_data=False).graph
        operators = [node.op_type for node in graph.node]
        if _QUANTISED.intersection(operators):
            raise CellFailed("it is quantised already, so the row onnxruntime runs it")
        with tempfile.TemporaryDirectory() as scratch:
            model = onnx.load(exported)
            del model.graph.value_info[:]  # an exporter's shapes do not survive the quantiser
            onnx.save(model, plain := Path(scratch, "model.onnx"), save_as_external_data=True)
            if is_static := operators.count("Conv") >= _FEWEST_CONVOLUTIONS:
                taken = {one.name for one in graph.input}
                feeds = ({k: v for k, v in one.items() if k in taken} for one in calibration)
                quantization.quantize_static(
                    plain,
                    served,
                    SimpleNamespace(get_next=lambda: next(feeds, None)),
                    activation_type=quantization.QuantType.QUInt8,
                    **_WEIGHTS,
                )
            else:
                quantization.quantize_dynamic(
                    plain, served, ["MatMul", "Gather", "LSTM", "Attention"], **_WEIGHTS
                )
        if _QUANTISED.isdisjoint(node.op_type for node in onnx.load(served).graph.node):
            raise CellFailed("none of its operators can be quantised")
        method = f"{'static' if is_static else 'dynamic'}, with 7-bit weights for each channel"
        return served, [f"onnxruntime_int8: its quantisation is {method}"]


RUNTIME = Quantised
