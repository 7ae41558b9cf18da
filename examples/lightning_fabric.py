"""Fits a line with Lightning Fabric. Run it again with a larger count of updates, and it goes on from its checkpoint.

python examples/lightning_fabric.py 40
"""

import os
import sys

import torch
from lightning.fabric import Fabric

from reporting.integrations.lightning import ReportingLogger

updates = int(sys.argv[1]) if len(sys.argv) > 1 else 40
logger = ReportingLogger(hooks=["console"], base_dir="out", name="fabric", resume=True)
fabric = Fabric(loggers=logger)
fabric.seed_everything(0)
logger.log_hyperparams({"lr": 0.05})

model = torch.nn.Linear(4, 1)
model, optimizer = fabric.setup(model, torch.optim.SGD(model.parameters(), lr=0.05))
state = {"model": model, "optimizer": optimizer, "step": 0}
checkpoint = os.path.join(logger.log_dir, "last.ckpt")
if os.path.exists(checkpoint):
    fabric.load(checkpoint, state)
logger.reporter.rewind(state["step"])


def loss_on(size):
    x = torch.randn(size, 4, device=fabric.device)
    return torch.nn.functional.mse_loss(model(x), x.sum(1, keepdim=True))


for step in range(state["step"] + 1, updates + 1):
    optimizer.zero_grad()
    fabric.backward(loss := loss_on(16))
    optimizer.step()
    fabric.log_dict({"train_loss": loss}, step)
    if step % 15 == 0:
        fabric.log_dict({"val_loss": loss_on(64)}, step)
        fabric.save(checkpoint, {**state, "step": step})
logger.reporter.done()
