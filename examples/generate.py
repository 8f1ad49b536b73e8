"""Hugging Face's generate, as it comes, on GPT-2 with random weights. The fixed form follows the
report, and replays each step as a CUDA graph, which a static cache lets generate do.

python generate.py [fixed]
"""

import torch
from common import FIXED, timed
from transformers import GPT2Config, GPT2LMHeadModel

torch.manual_seed(0)
model = GPT2LMHeadModel(GPT2Config()).cuda().half().eval()
prompt = torch.randint(0, 50_000, (1, 16), device="cuda")
settings = {"cache_implementation": "static"} if FIXED else {}


def generate() -> object:
    mask = torch.ones_like(prompt)
    return model.generate(prompt, attention_mask=mask, min_new_tokens=48, max_new_tokens=48, do_sample=False, pad_token_id=0, **settings)


for _ in range(3):
    generate()
with torch.cuda.nvtx.range("measured"):
    timed(lambda: [generate() for _ in range(10)])
