"""WMT14 News Commentary, for `transformer`: English and German sentences, a pair on each line."""

import codecs
import itertools
import re
import tarfile
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from cellbench.suites.models.architecture import END, PAD, START, UNKNOWN, Array
from cellbench.suites.models.data.arrays import save_arrays
from cellbench.suites.models.data.source import STAND_IN_SEED, BadData, Source, new_file
from cellbench.suites.models.settings import TransformerSettings

_FILE = "wmt14/wmt14_pairs.txt"
_MEMBERS = ("news-commentary-v9.de-en.en", "news-commentary-v9.de-en.de")
_TOKEN = re.compile(rb"[a-z0-9]+|[!-/:-@\[-`{-~]")
_SPECIAL_IDS = END + 1
_PUBLIC_SAMPLES, _STAND_IN_SAMPLES = 200_000, 512
_COMMON_WORDS = 50

Sentence = list[bytes]


def tokenise(line: bytes) -> Sentence:
    return _TOKEN.findall(line.lower())


def _generate(settings: TransformerSettings, root: Path) -> None:
    """A word-for-word translation. Every word occurs, if the pairs have room for all."""
    random, longest = np.random.RandomState(STAND_IN_SEED), settings.max_tokens
    lengths = random.randint(longest // 2, longest + 1, settings.samples or _STAND_IN_SAMPLES)
    lengths[0] = longest
    known = settings.vocabulary - _SPECIAL_IDS
    words = random.randint(min(known, _COMMON_WORDS), size=lengths.sum())
    words[:known] = np.arange(min(known, len(words)))
    sentences = np.split(random.permutation(words), lengths.cumsum()[:-1])
    _write(root, (([b"e%d" % w for w in one], [b"d%d" % w for w in one]) for one in sentences))


def _convert(settings: TransformerSettings, raw: Path, root: Path) -> None:
    english, german = _read_sides(raw)
    if len(english) != len(german):
        raise BadData(f"{raw} has {len(english):,} English lines, but {len(german):,} German ones")
    pairs = (
        (tokenise(pair[0])[: settings.max_tokens], tokenise(pair[1])[: settings.max_tokens])
        for pair in zip(english, german, strict=True)
        if b"\t" not in pair[0] + pair[1]
    )
    # A driver may read the file as CSV, where an odd quote would join lines.
    usable = (pair for pair in pairs if all(side and side.count(b'"') % 2 == 0 for side in pair))
    _write(root, itertools.islice(usable, settings.samples or _PUBLIC_SAMPLES))


def _read_sides(raw: Path) -> list[list[bytes]]:
    sides = {}
    try:
        with tarfile.open(raw) as archive:
            for member in archive:
                name = Path(member.name).name
                if name in _MEMBERS and (file := archive.extractfile(member)):
                    sides[name] = file.readlines()  # a carriage return within a line ends none
    except (tarfile.TarError, EOFError, zlib.error, IsADirectoryError):
        raise BadData(f"{raw} is not a whole tar archive") from None
    if len(sides) < len(_MEMBERS):
        raise BadData(f"{raw} does not hold both {' and '.join(_MEMBERS)}")
    return [sides[name] for name in _MEMBERS]


def _write(root: Path, pairs: Iterable[tuple[Sentence, Sentence]]) -> None:
    with new_file(root, _FILE).open("wb") as file:
        file.writelines(b"\t".join(map(b" ".join, pair)) + b"\n" for pair in pairs)


def read_pairs(path: Path) -> list[list[Sentence]]:
    lines = path.read_bytes().removeprefix(codecs.BOM_UTF8).rstrip().splitlines()
    pairs = [[side.split() for side in line.split(b"\t")] for line in lines]
    for number, pair in enumerate(pairs or [[]], 1):
        if len(pair) != 2 or not all(pair):
            raise BadData(f"{path}, line {number}: is not two sentences with a tab between")
    return pairs


def _decode(settings: TransformerSettings, root: Path, folder: Path) -> dict[str, int]:
    pairs = read_pairs(root / _FILE)
    sides = list(zip(*pairs, strict=True))
    lengths = [max(map(len, side)) + 2 for side in sides]  # with START and END
    if max(lengths) > settings.max_tokens + 2:
        raise BadData(
            f"{root / _FILE} has a sentence of {max(lengths) - 2} tokens, over max_tokens"
        )
    source, target = (
        token_ids(side, number_tokens(side, settings.vocabulary), length)
        for side, length in zip(sides, lengths, strict=True)
    )
    # As OpenNN has it: the decoder never reads the longest target's END.
    save_arrays(folder, "train", source, target[:, :-1], target[:, 1:])
    return {"sequence": lengths[0], "target_sequence": lengths[1] - 1}


def next_tokens(ids: Array) -> Array:
    return np.pad(ids[:, 1:], ((0, 0), (0, 1)), constant_values=PAD)


def number_tokens(sentences: Iterable[Sentence], vocabulary: int) -> dict[bytes, int]:
    counts = Counter(token for sentence in sentences for token in sentence)
    commonest = counts.most_common(vocabulary - _SPECIAL_IDS)
    return {token: index for index, (token, _) in enumerate(commonest, _SPECIAL_IDS)}


def token_ids(sentences: Sequence[Sentence], known: dict[bytes, int], length: int) -> Array:
    ids = np.full((len(sentences), length), PAD, np.int32)
    for row, sentence in zip(ids, sentences, strict=True):
        row[: len(sentence) + 2] = [START, *(known.get(token, UNKNOWN) for token in sentence), END]
    return ids


SOURCE = Source(
    title="WMT14 News Commentary v9",
    address="https://www.statmt.org/wmt14/training-parallel-nc-v9.tgz",
    sha256="cb8953f292298e6877ae433c98912b927cb0766b303f4540512ddd286c748485",
    train=_FILE,
    test=_FILE,
    generate=_generate,
    convert=_convert,
    decode=_decode,
)
