"""A mock DeepSeek tokenizer: its control tokens, and one token for each other byte."""

from tokenizers import Tokenizer, decoders, models, pre_tokenizers

CONTROL_TOKENS = "<｜begin▁of▁sentence｜> <｜end▁of▁sentence｜> <｜System｜> <｜User｜> <｜Assistant｜> <think> </think> ｜DSML｜ <｜deepseek_image｜> <｜latest_reminder｜>"

alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
tokenizer = Tokenizer(models.BPE({byte: index for index, byte in enumerate(alphabet)}, []))
tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
tokenizer.decoder = decoders.ByteLevel()
tokenizer.add_special_tokens(CONTROL_TOKENS.split())
