"""Fits a line on several processes, with one run and numbers over all of them.

torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/distributed.py
"""

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

from reporting import Reporter

dist.init_process_group("gloo")
torch.manual_seed(dist.get_rank())
model = DistributedDataParallel(torch.nn.Linear(4, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.02)
batches = torch.randn(30 + 5 * dist.get_rank(), 16, 4)  # the ranks need not have as many

with Reporter(["console"], base_dir="out") as reporter:
    for n in range(1, 4):
        with reporter.epoch(n, total=len(batches), epochs=3, every=10) as epoch, model.join():
            for x in batches:
                loss = torch.nn.functional.mse_loss(model(x), x.sum(1, keepdim=True))
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                epoch.update({"loss": loss}, samples=len(x))
        if epoch.metrics["loss"] < 1e-4:  # the same on every rank
            break
dist.destroy_process_group()
