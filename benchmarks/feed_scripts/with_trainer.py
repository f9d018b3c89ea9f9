"""The Hugging Face Trainer on texts of varying length, with a checkpoint every 8 steps."""

import random

import torch
import transformers

NAME = "sentence-transformers/all-MiniLM-L6-v2"
tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
model = transformers.AutoModelForSequenceClassification.from_pretrained(NAME)


class Reviews(torch.utils.data.Dataset):
    def __len__(self):
        return 2000

    def __getitem__(self, index):
        words = random.Random(index).choices(["a", "fine", "dull", "film"], k=5 + index % 20)
        return {**tokenizer(" ".join(words)), "labels": index % 2}


arguments = transformers.TrainingArguments("out", save_steps=8, save_total_limit=1, report_to=[])
trainer = transformers.Trainer(
    model, arguments, train_dataset=Reviews(), processing_class=tokenizer
)
trainer.train()
trainer.save_model()
