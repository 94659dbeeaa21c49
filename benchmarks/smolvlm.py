"""SmolVLM-256M on the questions of `blicket eval questions`, as its baseline.

python benchmarks/smolvlm.py DATA

Each photograph is one tile of 512 pixels, and is encoded once for all of its questions. Decoding is greedy.
"""

import argparse
import statistics
import time
from itertools import groupby
from pathlib import Path

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from blicket.research.datasets.gqa import read_testdev

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
PROMPT = "{}\nAnswer the question using a single word or phrase."  # the usual one for GQA


@torch.inference_mode()
def answers(questions):
    """Each question's answer and seconds. The first about a picture includes seeing it."""
    processor = AutoProcessor.from_pretrained(MODEL, do_image_splitting=False)
    model = AutoModelForImageTextToText.from_pretrained(MODEL, dtype=torch.float32).eval()
    for picture, group in groupby(questions, lambda question: question.picture):
        image, seen = Image.open(picture).convert("RGB"), None
        for question in group:
            start = time.perf_counter()
            content = [{"type": "image"}, {"type": "text", "text": PROMPT.format(question.text)}]
            prompt = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
            inputs = processor(text=prompt, images=[image], return_tensors="pt")
            pixels = inputs.pop("pixel_values"), inputs.pop("pixel_attention_mask")
            seen = seen or {"image": model.get_image_features(*pixels, return_dict=True)}
            tokens = model.generate(**inputs, mm_encoder_outputs=seen, max_new_tokens=8, do_sample=False)
            said = processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
            yield said.strip(" .\n").lower(), time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test", choices=("val", "test"))
    arguments = parser.parse_args()
    questions = read_testdev(arguments.data / "gqa_testdev", arguments.split)
    right, seconds = [], []
    for question, (said, took) in zip(questions, answers(questions), strict=True):
        print(question.picture.stem, question.text, question.answer, said, sep="\t", flush=True)
        right.append(said == question.answer)
        seconds.append(took)
    print(f"{statistics.mean(right):.1%} of {len(right)} right, in a median of {statistics.median(seconds):.2f} s")


if __name__ == "__main__":
    main()
