"""Fits a line with Hugging Face's accelerate, on any number of processes.

accelerate launch examples/accelerate_loop.py
"""

import torch
from accelerate import Accelerator

from reporting.integrations.accelerate import ReportingTracker

torch.manual_seed(0)
config = {"lr": 0.05, "batch_size": 8, "epochs": 3}
accelerator = Accelerator(log_with=ReportingTracker(hooks=["console"], base_dir="out"))
accelerator.init_trackers("line", config)

model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), config["lr"])
loader = torch.utils.data.DataLoader(torch.randn(160, 4), config["batch_size"])
model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
held_out = torch.randn(32, 4, device=accelerator.device)


def loss_of(x):
    return torch.nn.functional.mse_loss(model(x), x.sum(1, keepdim=True))


step = 0
for _ in range(config["epochs"]):
    for x in loader:
        optimizer.zero_grad()
        accelerator.backward(loss := loss_of(x))
        optimizer.step()
        step += 1
        accelerator.log({"train_loss": accelerator.reduce(loss.detach(), "mean")}, step)
    with torch.no_grad():
        accelerator.log({"eval_loss": loss_of(held_out)}, step)
    if accelerator.is_main_process:
        weights = accelerator.unwrap_model(model).weight.detach().clamp(0, 1)
        accelerator.get_tracker("reporting").log_images({"weights": [weights.reshape(2, 2)]}, step)
accelerator.end_training()
