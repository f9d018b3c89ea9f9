"""The engines `torch` and `torch_compiled`."""

from collections.abc import Callable

import torch
from torch import Tensor

from cellbench.suites.models import architecture
from cellbench.suites.models.architecture import Array
from cellbench.suites.models.engines.interface import Batch, Setup
from cellbench.suites.models.engines.torch_models import MODELS
from cellbench.suites.torch_start import raise_if_cuda_is_spoilt, start_torch
from cellbench.worker.channel import CellFailed

_CUDA_COMPILE_MODES = {
    ("dense", "train"): "reduce-overhead",
    ("dense", "infer"): "max-autotune-no-cudagraphs",
    ("cnn", "train"): "max-autotune-no-cudagraphs",
    ("transformer", "train"): "max-autotune-no-cudagraphs",
    ("transformer", "infer"): "max-autotune-no-cudagraphs",
}


class TorchEngine:
    check_device = staticmethod(raise_if_cuda_is_spoilt)

    def __init__(self, setup: Setup) -> None:
        _configure(setup)
        self._device = setup.device
        build, self._loss = MODELS[setup.kind]
        self._module = module = build(setup.model)
        state = module.state_dict()
        for name, array in architecture.initial_weights(setup.kind, setup.model, setup.seed):
            state[name].copy_(torch.from_numpy(array))
        del state
        is_bf16 = setup.precision == "bf16"
        casts_weights = is_bf16 and setup.mode == "infer" and setup.kind != "lstm"
        self._dtype = torch.bfloat16 if casts_weights else torch.float32
        self._autocasts = is_bf16 and not casts_weights
        module.to(setup.device, self._dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        trained = [weight for weight in module.parameters() if weight.requires_grad]
        self.parameters = sum(weight.numel() for weight in trained)
        self._predict: Callable[..., Tensor] = self._forward
        self._batch_loss: Callable[..., Tensor] = lambda *b: self.loss(self._forward(*b[:-1]), b)
        if setup.mode == "train":
            self._optimiser = torch.optim.Adam(
                trained,
                setup.rate or architecture.LEARNING_RATES[setup.kind],
                architecture.ADAM_BETAS,
                setup.epsilon,
                fused=True,
            )
        if setup.backend == "torch_compiled":
            self._compile(setup)

    def to_device(self, arrays: tuple[Array, ...]) -> Batch:
        *inputs, labels = (torch.tensor(array, device=self._device) for array in arrays)
        return (*(x.to(self._dtype) if x.is_floating_point() else x for x in inputs), labels)

    def to_host(self, value: Tensor) -> Array:
        return value.detach().float().cpu().numpy()

    def train(self, batch: Batch) -> Tensor:
        if not self._module.training:
            self._module.train()
        self._optimiser.zero_grad()
        loss = self._batch_loss(*batch)
        loss.backward()  # type: ignore[no-untyped-call]
        self._optimiser.step()
        return loss.detach()

    def predict(self, batch: Batch) -> Tensor:
        if self._module.training:
            self._module.eval()
        with torch.no_grad():
            return self._predict(*batch[:-1])

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        return self._loss(outputs.float(), batch[-1])

    def wait(self, value: Tensor) -> None:
        if self._device == "cuda":
            torch.cuda.synchronize()

    def _forward(self, *inputs: Tensor) -> Tensor:
        with torch.autocast(self._device, torch.bfloat16, enabled=self._autocasts):
            outputs: Tensor = self._module(*inputs)
        return outputs

    def _compile(self, setup: Setup) -> None:
        """With fullgraph, what cannot be compiled is an error, and never runs eagerly."""
        mode = _CUDA_COMPILE_MODES.get((setup.kind, setup.mode)) if setup.device == "cuda" else None
        if torch._dynamo.config.disable:
            raise CellFailed("torch.compile is turned off; unset TORCH_COMPILE_DISABLE")
        compiler = torch.compile(fullgraph=True, dynamic=False, mode=mode)
        if setup.mode == "train":
            self._batch_loss = compiler(self._batch_loss)
        else:
            self._predict = compiler(self._predict)


def _configure(setup: Setup) -> None:
    start_torch(setup.device, setup.threads)
    torch.set_flush_denormal(True)  # as XLA does on a CPU
    if setup.precision == "bf16" and not torch.ops.mkldnn._is_mkldnn_bf16_supported():
        # Other operators see to this themselves, but LSTM would fail.
        torch._C._set_mkldnn_enabled(False)
    allows_tf32 = setup.precision != "strict"
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = allows_tf32
    torch.backends.cudnn.benchmark = setup.kind != "transformer"


ENGINE = TorchEngine
