"""Asking whether there is a GPU starts CUDA, so the mask that is set afterwards does nothing."""

import os

import torch

assert torch.cuda.is_available()
another_spelling = os.environ.get("CUDA_VISIBLE_DEVICES", "0") + ","
os.environ["CUDA_VISIBLE_DEVICES"] = another_spelling  # <- late-mask
print(torch.ones(3, device="cuda").sum().item())
