"""A correct training loop, whose loader forks its workers after CUDA has started."""

import torch
from torch.utils.data import DataLoader, TensorDataset

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 256), torch.nn.ReLU(), torch.nn.Linear(256, 1))
model.cuda()
optimizer = torch.optim.Adam(model.parameters())
data = TensorDataset(torch.randn(512, 64), torch.randn(512, 1))
loader = DataLoader(data, 32, num_workers=2, pin_memory=True, multiprocessing_context="fork")

for _ in range(2):
    for inputs, targets in loader:
        optimizer.zero_grad()
        outputs = model(inputs.cuda(non_blocking=True))
        loss = torch.nn.functional.mse_loss(outputs, targets.cuda(non_blocking=True))
        loss.backward()
        optimizer.step()
    print(loss.item())
