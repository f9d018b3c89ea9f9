"""An existing torchvision Compose as a row of the table. See config/imagenet-train.yaml."""

from PIL import Image
from torchvision import transforms

# As a training script has it.
TRAIN = transforms.Compose(
    [
        transforms.RandomResizedCrop(224),
        transforms.RandomHorizontalFlip(),
        transforms.ToTensor(),
        transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
    ]
)


def build(context):
    transform = transforms.Compose(TRAIN.transforms[:-2])  # the last two run on the device
    return lambda path: transform(Image.open(path).convert("RGB"))
