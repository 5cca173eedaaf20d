"""Whole commands in fresh processes: their time and peak memory."""

from functools import partial
from pathlib import Path

from inputs import PROMPT, mixed_prompts, noisy_photo
from timing import in_fresh_process, interleaved, milliseconds

from crdcgan import CRDCGANPipeline


def command(*words: object) -> str:
    return f"from crdcgan.cli import main\nassert not main({[str(word) for word in words]})"


def show(name: str, code: str) -> float:
    seconds, megabytes = in_fresh_process(code)
    print(f"{name:52} {seconds:7.2f} s {megabytes:6.0f} MB", flush=True)
    return seconds


def commands(model: str, editor: str, folder: Path) -> None:
    generate, listed = partial(command, "generate", "--model", model, "-o", folder), folder / "prompts.txt"
    codes = "import torch", generate(PROMPT), command("models")
    bare, cold, light = interleaved(5, *(lambda code=code: in_fresh_process(code)[0] for code in codes))
    print(f"import torch {bare:.2f} s; generate {cold - bare:+.2f} s beyond it; models {light:.2f} s")
    show("generate -k 5", generate(PROMPT))
    seconds = []
    for count in (1000, 10_000):
        listed.write_text("\n".join(mixed_prompts(count)))
        seconds.append(show(f"generate, {count:,} prompts to disk", generate("--prompts", listed, "-k", 1)))
    pipe, prompts = CRDCGANPipeline.from_pretrained(model), mixed_prompts(1000)
    in_memory = milliseconds(partial(pipe, prompts, 1), 1, 0) / len(prompts)
    print(f"a picture: {(seconds[1] - seconds[0]) / 9:.1f} ms to disk, {in_memory:.1f} ms in memory")
    noisy_photo(4000, 3000).save(large := folder / "large.jpg")
    show("edit, 12 megapixels", command("edit", large, PROMPT, "--model", editor, "-o", folder / "edited.jpg"))
