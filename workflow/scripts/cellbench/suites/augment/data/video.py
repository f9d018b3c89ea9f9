"""Clips. A kind reads "h264 yuv420p": the codec and the pixel format."""

import functools
import random
from collections.abc import Iterable, Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from cellbench.suites.augment.context import Context
from cellbench.suites.augment.data.arrays import check_size, decoding, first_bytes
from cellbench.suites.augment.data.manifest import Facts, ImageFile, UnusableFile
from cellbench.suites.augment.data.photographs import COLOUR, open_photograph
from cellbench.suites.augment.data.sources import Generated

MAX_FRAMES = 20_000
_CODECS = ("h264", "mpeg4", "mjpeg", "hevc")


def inspect(path: Path, settings: object) -> Facts:
    """Every frame is decoded, as a header's count is often wrong."""
    start = first_bytes(path)
    # Only these two: a playlist, for one, would make FFmpeg open whatever it names.
    is_mp4 = start[4:8] in (b"ftyp", b"moov", b"mdat", b"wide", b"free")
    if not (is_mp4 or start[8:12] == b"AVI "):
        raise UnusableFile("not an MP4 or AVI file")
    with decoding(), av.open(str(path), metadata_errors="ignore") as container:
        if not container.streams.video:
            raise UnusableFile("it has no video stream")
        stream = container.streams.video[0]
        codec = stream.codec_context.name
        if codec not in _CODECS:
            raise UnusableFile(f"its codec is {codec}, and not {', '.join(_CODECS)}")
        check_size([stream.height, stream.width, 16])
        stream.codec_context.options = {"err_detect": "explode"}
        forms, count = set(), 0
        for packet in container.demux(stream):
            if packet.is_corrupt:
                raise UnusableFile("truncated or damaged")
            for frame in packet.decode():
                forms.add((frame.format.name, frame.width, frame.height))
                count += 1
            if count > MAX_FRAMES:
                raise UnusableFile(f"more than {MAX_FRAMES:,} frames")
    if len(forms) != 1:
        raise UnusableFile("its frames differ in size" if forms else "it has no frame")
    return Facts(f"{codec} {forms.pop()[0]}", count, ".mp4" if is_mp4 else ".avi")


def write_clip(
    path: Path,
    frames: Sequence[NDArray[np.uint8]],
    ticks: Iterable[int],
    codec: str = "libx264",
    **options: str,
) -> None:
    """`ticks` are the frames' times, in 25ths of a second."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, {"threads": "1", **options})
        assert isinstance(stream, av.VideoStream)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = "rgb24" if codec == "libx264rgb" else "yuv420p"
        for pixels, tick in zip(frames, ticks, strict=False):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def write_picture(pixels: NDArray[np.uint8], stem: Path, context: Context) -> ImageFile:
    """One image becomes a still clip. Several are stored as cameras do, at an uneven rate."""
    path = stem.with_suffix(".mp4")
    if pixels.ndim == 3:
        write_clip(path, [pixels] * 2, range(2), "libx264rgb", qp="0", preset="ultrafast")
        return ImageFile(str(path), "h264 gbrp", "", 0, 0, 2)
    ticks = (number + 3 * max(0, number - len(pixels) // 2) for number in range(len(pixels)))
    write_clip(path, list(pixels), ticks, qp="4", g="12", bf="2")
    return ImageFile(str(path), "h264 yuv420p", "", 0, 0, len(pixels))


class Sample(Generated):
    """Pans across a photograph: H.264 in MP4, 320×240 as in UCF101, of 32 to 64 frames."""

    def __init__(self, settings: object) -> None:
        photograph = functools.cache(lambda name: np.asarray(open_photograph(name)))

        def write(path: Path, draw: random.Random) -> None:
            pixels, count = photograph(draw.choice(COLOUR)), draw.randint(32, 64)
            room = (pixels.shape[0] - 240, pixels.shape[1] - 320)
            start, end = ([draw.randrange(length) for length in room] for _ in range(2))
            corners = np.linspace(start, end, count).astype(int)
            frames = [pixels[top : top + 240, left : left + 320] for top, left in corners]
            write_clip(path, frames, range(count), preset="veryfast", crf="23")

        super().__init__(".mp4", write)
