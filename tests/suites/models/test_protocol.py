import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellbench.suites.models.external import protocol
from cellbench.worker.channel import CellFailed

LAUNCH = protocol.Launch("train", "cpu", "fp32", 8)
NAMES = st.from_regex(r"[A-Za-z_][A-Za-z0-9_]{0,8}", fullmatch=True)
VALUES = st.from_regex(r"[!-~]{0,8}", fullmatch=True)


@given(st.lists(st.tuples(NAMES, VALUES)), st.sampled_from([" ", "\r\n", " | some words ", "\t"]))
def test_pairs_are_found_among_other_text_and_the_last_value_wins(pairs, between):
    fields = {}
    protocol.read_fields(between.join(f"{name}={value}" for name, value in pairs), fields)
    assert fields == dict(pairs)


@pytest.mark.parametrize(
    ("status", "printed", "is_out_of_memory"),
    [
        (-6, "what():  std::bad_alloc", True),
        (134, "CUDA Error: 2 in kernel.cu: cudaMalloc(8 bytes)", True),
        (1, "RESULT=OOM", True),
        (1, "DefaultCPUAllocator: can't allocate memory", True),
        (1, "Traceback\nMemoryError", True),
        (1, "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling cublasCreate", True),
        (1, "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", True),
        (1, "Can't allocate 1024 bytes on device 0.", True),
        (1, "Out of memory allocating 1,024 bytes (allocated so far: 0 bytes).", True),
        (1, "cuDNN error: CUDNN_STATUS_NOT_SUPPORTED", False),
        (-6, "CUDA Error: 209 in kernel.cu", False),
        (-11, "CUDA out of memory", False),
        (139, "RESULT=OOM", False),
        (-9, "", False),
        (1, "fits=0 RESULT=ERROR", False),
        (0, "RESULT=OOM", False),
        (0, "fits=0", False),
    ],
)
def test_only_an_allocation_failure_counts_as_out_of_memory(status, printed, is_out_of_memory):
    protocol.read_fields(printed, fields := {})
    with pytest.raises(CellFailed) as fault:
        protocol.check_end(status, fields, printed)
    assert fault.value.is_out_of_memory == is_out_of_memory


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"batch_8_samples_per_sec": "0"}, "not a positive number"),
        ({"batch_8_samples_per_sec": "nan"}, "not a positive number"),
        ({"batch_16_samples_per_sec": "5"}, "but was asked for batch 8"),
        ({"mode": "infer"}, "mode=infer, but was asked for train"),
        ({"precision": "bf16"}, "precision=bf16, but was asked for fp32"),
    ],
)
def test_an_answer_to_another_question_is_refused(fields, message):
    with pytest.raises(CellFailed, match=message):
        protocol.check_identity(fields, LAUNCH)
        protocol.read_rate(fields, LAUNCH)


def test_marks_from_another_clock_are_refused():
    with pytest.raises(CellFailed, match="must print Unix seconds"):
        protocol.read_marks({"TIMED_START_UNIX": "5", "TIMED_END_UNIX": "6"}, 1000, 1010)


def test_an_accuracy_that_is_no_fraction_is_missing():
    assert "no fraction" in protocol.read_accuracy({"batch_8_test_accuracy": "93.1"}, LAUNCH)
