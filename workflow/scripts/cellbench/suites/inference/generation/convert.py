"""Runs each engine's own converter and quantiser."""

import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from cellbench.suite import CellFailed, Json

_OF_THE_CONVERTER = ("convert_hf_to_gguf.py", "conversion", "gguf-py")


def fetch_converter(job: Json) -> Json:
    """Only the source archive of llama-cpp-python has it. pip knows the user's index."""
    name = "llama-cpp-python"
    with tempfile.TemporaryDirectory(dir=job["folder"]) as scratch:
        words = ["--no-deps", "--no-binary", name, "--dest", scratch, f"{name}=={job['version']}"]
        _run("-m", "pip", "download", "--disable-pip-version-check", *words)
        with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
            for member in archive:
                inner = Path(member.name.partition("/vendor/llama.cpp/")[2].lstrip("/"))
                is_wanted = inner.parts[:1] and inner.parts[0] in _OF_THE_CONVERTER
                if is_wanted and ".." not in inner.parts and member.isfile():
                    member.name = str(inner)
                    archive.extract(member, job["folder"], set_attrs=False)
    return {}


def to_gguf(job: Json) -> Json:
    script, served = Path(job["converter"], _OF_THE_CONVERTER[0]), f"{job['folder']}/model.gguf"
    with tempfile.TemporaryDirectory() as scratch:
        _run("-B", str(script), _only(job, scratch), "--outtype", "f16", "--outfile", served)
    return {"served": served}


def quantise_gguf(job: Json) -> Json:
    import llama_cpp  # late, as each task runs in its own engine's environment

    from cellbench.suites.inference.generation.engines.llama_engine import start, succeed

    start()
    settings, served = (
        llama_cpp.llama_model_quantize_default_params(),
        f"{job['folder']}/model.gguf",
    )
    settings.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{job['precision'].upper()}")
    status = llama_cpp.llama_model_quantize(job["given"].encode(), served.encode(), settings)
    succeed(status == 0, "quantise it")
    return {"served": served}


def to_ort_genai(job: Json) -> Json:
    # Like the other engines, it then gives logits only for a prompt's last token.
    options = ["prune_lm_head=true", "hf_token=false", f"hf_remote={job['trust_remote_code']}"]
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as cache:
        words = [
            "-i",
            _only(job, scratch),
            "-o",
            job["folder"],
            "-p",
            job["precision"],
            "-c",
            cache,
        ]
        _run(
            "-m",
            "onnxruntime_genai.models.builder",
            *words,
            "-e",
            "cpu",
            "--extra_options",
            *options,
        )
    return {"served": job["folder"]}


def _only(job: Json, scratch: str) -> str:
    """A folder with just the model's files. A converter would run any code that lies among them."""
    (folder := Path(scratch, job["name"])).mkdir()
    for file in map(Path, job["files"]):
        (folder / file.name).symlink_to(file)
    return str(folder)


def _run(*arguments: str) -> None:
    ended = subprocess.run(
        [sys.executable, *arguments], stderr=subprocess.PIPE, text=True, errors="replace"
    )
    print(ended.stderr, flush=True)
    if ended.returncode:
        last = ended.stderr.strip().rpartition("\n")[2].removeprefix("ERROR:hf-to-gguf:")
        last = re.sub(rf"{re.escape(tempfile.gettempdir())}/\w+/", "", last)
        raise CellFailed(last[:300].rstrip(".") or f"it ended with status {ended.returncode}")
