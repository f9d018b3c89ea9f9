"""Plain torch, with timm's ResNet-18, RandAugment and Mixup. Its argument is an image folder."""

import sys

import timm
import torch
from timm.data import Mixup, create_transform
from timm.loss import SoftTargetCrossEntropy
from torchvision.datasets import ImageFolder

transform = create_transform(64, is_training=True, auto_augment="rand-m9-mstd0.5")
data = ImageFolder(sys.argv[1], transform)
loader = torch.utils.data.DataLoader(data, 16, shuffle=True, num_workers=1, drop_last=True)
model = timm.create_model("resnet18", num_classes=10)
optimizer = torch.optim.SGD(model.parameters(), 0.01, momentum=0.9)
mixup, loss = Mixup(0.8, 1.0, num_classes=10), SoftTargetCrossEntropy()
for _ in range(3):
    for images, labels in loader:
        images, labels = mixup(images, labels)
        optimizer.zero_grad()
        loss(model(images), labels).backward()
        optimizer.step()
    torch.save(model.state_dict(), "checkpoint.pt")
