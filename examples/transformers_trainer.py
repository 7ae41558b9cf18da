"""Trains a tiny GPT-2 to count, with Hugging Face's Trainer. It downloads nothing.

python examples/transformers_trainer.py
"""

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

from reporting.integrations.transformers import ReportingCallback


def counting(size, stride=1):
    rows = (torch.randint(32, (size, 1)) + stride * torch.arange(12)) % 32
    return [{"input_ids": row, "labels": row} for row in rows]


torch.manual_seed(0)
config = GPT2Config(vocab_size=32, n_positions=12, n_embd=32, n_layer=1, n_head=2, bos_token_id=0, eos_token_id=0)
args = TrainingArguments(
    "out/gpt2",
    num_train_epochs=3,
    learning_rate=5e-3,
    logging_steps=10,
    logging_nan_inf_filter=False,
    eval_strategy="epoch",
    report_to="none",
    use_cpu=True,
)
callback = ReportingCallback(hooks=["console"], base_dir="out", log_file_path="out/gpt2.log")
trainer = Trainer(
    GPT2LMHeadModel(config),
    args,
    train_dataset=counting(200),
    eval_dataset={"ones": counting(40), "twos": counting(40, stride=2)},
    callbacks=[callback],
)
trainer.train()
trainer.predict(counting(40))
callback.reporter.done()
