"""Measure the stepper's page of the default GPT: its size, and the time to make and to open it.

Usage: python benchmarks/stepper.py     (needs playwright, and Chromium on PATH)
"""

import shutil
import statistics
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

import pyneuro as pn
import pyneuro.nn.functional as F
from pyneuro.data import CharTokenizer

TOKENIZER = CharTokenizer("".join(map(chr, range(48, 48 + 65))))
DRAWN = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"


def trace_gpt(batch, with_optimizer):
    pn.manual_seed(0)
    model = pn.models.GPT(TOKENIZER.vocab_size)
    optimizer = pn.optim.AdamW(model.parameters())
    ids, targets = pn.randint(0, TOKENIZER.vocab_size, (2, batch, 64))
    with pn.explain() as trace:
        loss = F.cross_entropy(model(ids).flatten(0, 1), targets.flatten())
        loss.backward()
        if with_optimizer:
            pn.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
    return trace


def seconds_to_open(browser, path):
    """From asking a new tab for the file until the first step has been painted."""
    page = browser.new_page(viewport={"width": 1920, "height": 1080})
    start = time.perf_counter()
    page.goto(path.as_uri())
    page.wait_for_selector("#tensors canvas")
    page.evaluate(DRAWN)
    seconds = time.perf_counter() - start
    page.close()
    return seconds


def main():
    cases = {"a 64-token prompt": (1, False), "a 12 × 64 training step": (12, True)}
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        path = Path(folder) / "steps.html"
        for name, case in cases.items():
            start = time.perf_counter()
            trace = trace_gpt(*case)
            trace.save(path, tokens=TOKENIZER)
            made = time.perf_counter() - start
            opened = statistics.median(seconds_to_open(browser, path) for _ in range(5))
            print(
                f"{name}: {len(trace)} steps, {path.stat().st_size / 1e6:.1f} MB, "
                f"traced and saved in {made:.1f} s, opened in {opened:.2f} s"
            )
        browser.close()


if __name__ == "__main__":
    main()
