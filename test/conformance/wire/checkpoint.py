"""Writes SmolLM2 with more control tokens: with its weights, or as a tiny untrained model for scripted runs."""
import json
import sys

from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer, set_seed

spec = json.load(sys.stdin)
set_seed(0)
tokenizer = AutoTokenizer.from_pretrained(spec["source"])
tokenizer.add_tokens(spec["controls"], special_tokens=True)
tokenizer.model_max_length = 1 << 20
if "config" in spec:
    model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(spec["source"], **spec["config"]))
else:
    model = AutoModelForCausalLM.from_pretrained(spec["source"])
    model.resize_token_embeddings(len(tokenizer), pad_to_multiple_of=64)
model.save_pretrained(spec["directory"])
tokenizer.save_pretrained(spec["directory"])
