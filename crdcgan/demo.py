"""A Gradio page for drawing, attention maps and editing."""

import html
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import gradio as gr
from PIL import Image

from crdcgan.editing import TAGANPipeline
from crdcgan.pipeline import CRDCGANPipeline

MAX_UPLOAD = "50mb"


@contextmanager
def _shown_to_the_user() -> Iterator[None]:
    # Gradio shows these messages as HTML, and they quote the prompt.
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            yield
        except (ValueError, TypeError) as error:
            raise gr.Error(html.escape(str(error)), print_exception=False) from None
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        gr.Warning(html.escape(message))


def build_demo(pipe: CRDCGANPipeline, editor: TAGANPipeline) -> gr.Blocks:
    def draw(prompt: str, k: int, seed: int | None, truncation: float) -> tuple[list[Image.Image], str]:
        with _shown_to_the_user():
            pictures = pipe(prompt, k, seed=None if seed == -1 else seed, truncation=truncation)
        return pictures.images, f"Seed {pictures.seeds[0]}"

    def attend(prompt: str, seed: int, index: int) -> Image.Image:
        with _shown_to_the_user():
            return pipe.attention(prompt, seed=seed, index=index).sheet()

    def edit(photo: str | None, prompt: str, strength: float) -> tuple[Image.Image, Image.Image]:
        with _shown_to_the_user():
            if photo is None:
                raise ValueError("Add a photo first.")
            return editor(photo, prompt, seed=0, strength=strength)[0], editor.attention(photo, prompt).sheet()

    with gr.Blocks(title="crdcgan", analytics_enabled=False, delete_cache=(3600, 3600)) as page:
        gr.Markdown("# crdcgan\nDescribe a picture in plain English. The bundled weights are for research use.")
        with gr.Tab("Draw"):
            prompt = gr.Textbox("a red bird", label="Prompt")
            with gr.Row():
                k = gr.Slider(1, 20, 5, step=1, label="Pictures")
                truncation = gr.Slider(0, 1.5, 1, step=0.05, label="Variety")
                seed = gr.Number(-1, precision=0, label="Seed (-1 draws a fresh one)")
            button = gr.Button("Draw pictures", variant="primary")
            outputs = [gr.Gallery(label="Result", columns=5, format="png", object_fit="contain"), gr.Markdown()]
            gr.on([button.click, prompt.submit], draw, [prompt, k, seed, truncation], outputs, concurrency_id="cpu")
        with gr.Tab("Attention"):
            prompt = gr.Textbox("a yellow bird with a black head and grey wings", label="Prompt to inspect")
            with gr.Row():
                numbers = [gr.Number(0, precision=0, label=label) for label in ("Seed", "Picture number")]
            button = gr.Button("Show the words", variant="primary")
            sheet = gr.Image(label="The five strongest words", format="png", interactive=False)
            gr.on([button.click, prompt.submit], attend, [prompt, *numbers], sheet, concurrency_id="cpu")
        with gr.Tab("Edit"):
            with gr.Row():
                photo = gr.Image(
                    label="Photo", type="filepath", image_mode=None, sources=["upload", "clipboard"], height=360
                )
                edited = gr.Image(label="Edited", format="png", interactive=False, height=360)
            prompt = gr.Textbox("this bird is blue with a white belly", label="What it should look like")
            strength = gr.Slider(0, 2, 1, step=0.05, label="Strength")
            button = gr.Button("Edit the photo", variant="primary")
            sheet = gr.Image(label="Where each word acted", format="png", interactive=False)
            gr.on([button.click, prompt.submit], edit, [photo, prompt, strength], [edited, sheet], concurrency_id="cpu")
    return page


def serve(pipe: CRDCGANPipeline, editor: TAGANPipeline, port: int | None) -> None:
    """On loopback only, whatever Gradio's environment variables say, and with system fonts, not Google's."""
    theme = gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"])
    build_demo(pipe, editor).launch(
        server_name="127.0.0.1", server_port=port, share=False, max_file_size=MAX_UPLOAD, theme=theme
    )
