"""Lightning, with validation and a checkpoint in each epoch. Its argument is an image folder."""

import sys

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Conv2d(3, 16, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten())

    def training_step(self, batch):
        return nn.functional.cross_entropy(self.net(batch[0]), batch[1])

    def validation_step(self, batch):
        self.log("loss", self.training_step(batch))

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


steps = [transforms.RandomResizedCrop(64), transforms.ColorJitter(0.4, 0.4), transforms.ToTensor()]
data = ImageFolder(sys.argv[1], transforms.Compose(steps))
trainer = lightning.Trainer(max_epochs=20, limit_val_batches=2)
trainer.fit(Classifier(), DataLoader(data, 8, shuffle=True), DataLoader(data, 8))
trainer.save_checkpoint("final.ckpt")
