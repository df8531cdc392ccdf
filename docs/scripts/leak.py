"""Trains a small classifier, and keeps each step's predictions to score the epoch. It runs out of memory."""

import torch
from torch import nn

BATCH, FEATURES, CLASSES, STEPS = 8192, 1024, 128_000, 100

model = nn.Sequential(nn.Linear(FEATURES, 1024), nn.ReLU(), nn.Linear(1024, CLASSES)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
predictions = []
for _ in range(STEPS):
    inputs = torch.randn(BATCH, FEATURES, device="cuda")
    labels = torch.randint(CLASSES, (BATCH,), device="cuda")
    logits = model(inputs)
    loss = nn.functional.cross_entropy(logits, labels)
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    predictions.append(logits.detach().softmax(dim=1))
print("mean confidence:", torch.cat(predictions).amax(dim=1).mean().item())
