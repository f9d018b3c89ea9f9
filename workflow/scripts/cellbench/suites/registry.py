"""The families that a config may name."""

from cellbench.core.family import Family
from cellbench.suites.augment.family import MultichannelFamily, RgbFamily, VideoFamily, VolumeFamily
from cellbench.suites.custom.family import CustomFamily
from cellbench.suites.hlo.family import HloFamily
from cellbench.suites.models.family import CnnFamily, DenseFamily, LstmFamily, TransformerFamily

FAMILIES: dict[str, type[Family]] = {
    "rgb": RgbFamily,
    "9ch": MultichannelFamily,
    "video": VideoFamily,
    "volume": VolumeFamily,
    "dense": DenseFamily,
    "cnn": CnnFamily,
    "transformer": TransformerFamily,
    "lstm": LstmFamily,
    "hlo": HloFamily,
    "custom": CustomFamily,
}
