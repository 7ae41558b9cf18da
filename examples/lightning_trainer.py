"""Fits a line with Lightning's Trainer.

python examples/lightning_trainer.py
"""

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset

from reporting.integrations.lightning import ReportingLogger


class Line(lightning.LightningModule):
    def __init__(self, lr=0.05):
        super().__init__()
        self.save_hyperparameters()
        self.layer = torch.nn.Linear(4, 1)

    def loss(self, batch):
        return torch.nn.functional.mse_loss(self.layer(batch[0]), batch[1])

    def training_step(self, batch):
        loss = self.loss(batch)
        self.log("train_loss", loss, on_step=True, on_epoch=True)
        return loss

    def validation_step(self, batch):
        self.log("val_loss", self.loss(batch))

    def test_step(self, batch):
        self.log("test_loss", self.loss(batch))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=self.hparams.lr)


def points(size):
    x = torch.randn(size, 4)
    return DataLoader(TensorDataset(x, x.sum(1, keepdim=True) + 0.1 * torch.randn(size, 1)), batch_size=16)


if __name__ == "__main__":
    torch.manual_seed(0)
    logger = ReportingLogger(hooks=["console"], base_dir="out")
    trainer = lightning.Trainer(logger=logger, max_epochs=3, log_every_n_steps=5, enable_progress_bar=False)
    trainer.fit(Line(), points(320), points(64))
    trainer.test(dataloaders=points(64), ckpt_path="best", verbose=False)
    logger.reporter.done()
