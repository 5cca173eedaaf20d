"""From photos, and perhaps an earlier model, to the model that adversarial training starts from."""

from dataclasses import replace

import torch
from crdcgan.training.data.batches import Corpus
from crdcgan.training.descriptions import Descriptions
from crdcgan.training.drawing import DrawingObjective
from crdcgan.training.editing import EditingObjective
from crdcgan.training.fitting import fit_classifier, fit_matcher
from crdcgan.training.layouts import Layouts, find_layouts, fit_layout_coder
from crdcgan.training.passes import spaced
from crdcgan.training.precision import Precision
from crdcgan.training.priming import prime
from crdcgan.training.settings import Settings
from crdcgan.training.sketching import sketch
from crdcgan.training.vocabulary import fit_tokenizer, pretrained_vectors

from crdcgan.models.backbones import Backbone
from crdcgan.models.config import ModelConfig, TrainingRun
from crdcgan.models.critic import Critic
from crdcgan.models.generators import Generators
from crdcgan.models.model import Model, build_generators
from crdcgan.models.poses import Poses
from crdcgan.models.text import TextEncoder
from crdcgan.seeds import derive_seed

SPECIAL_TOKENS = 2


def _inherit(new: torch.nn.Module, old: torch.nn.Module) -> None:
    """Copies every tensor. A word table that has grown keeps its new rows."""
    tensors = new.state_dict()
    for name, tensor in old.state_dict().items():
        (tensors[name][: len(tensor)] if tensor.ndim else tensors[name]).copy_(tensor)


def _built_for(corpus: Corpus, settings: Settings, origin: Model | None) -> Model:
    """A model with this corpus's words and classes, holding whatever `origin` had learned."""
    tokenizer = fit_tokenizer(corpus.mixer, origin.tokenizer.vocabulary if origin else ())
    vocabulary = tokenizer.vocabulary
    config = ModelConfig(
        replace(settings.text, vocabulary_size=len(vocabulary)),
        replace(settings.generator, poses=0),
        replace(settings.discriminator, classes=corpus.classes),
        runs=origin.config.runs if origin else (),
    )
    model = Model(config, tokenizer, TextEncoder(config.text), build_generators(config), critic := Critic(config))
    vectors, known = model.text_encoder.embedding.weight.data, origin.config.text.vocabulary_size if origin else 0
    if settings.matcher.word_vectors and (new := vocabulary[max(known, SPECIAL_TOKENS) :]):
        vectors[-len(new) :] = pretrained_vectors(new, config.text.embedding_dim, settings.matcher.word_vectors)
    if origin:
        _inherit(model.text_encoder, origin.text_encoder)
        _inherit(model.generators, origin.generators)
        for name, part in origin.critic.named_children() if origin.critic else ():
            if name != "classifier":
                _inherit(getattr(critic, name), part)
    if isinstance(reader := getattr(critic.discriminator, "reader", None), TextEncoder):
        reader.embedding.weight.data.copy_(vectors)
    return model


def _knows(origin: Model, corpus: Corpus) -> bool:
    return origin.critic is not None and [run.fingerprint for run in origin.config.runs[-1:]] == [corpus.fingerprint]


def set_poses(model: Model, table: torch.Tensor | None) -> None:
    if isinstance(model.generators, Generators):
        model.generators.config = replace(model.config.generator, poses=0 if table is None else len(table))
        model.generators.poses, model.config = Poses(table), replace(model.config, generator=model.generators.config)


def prepare(
    corpus: Corpus, settings: Settings, origin: Model | None, run: TrainingRun, backbone: Backbone, precision: Precision
) -> tuple[Model, Layouts | None]:
    torch.manual_seed(derive_seed(settings.seed, "start"))
    if origin:
        set_poses(origin, None)
    # More training on the same data keeps the text and latent spaces that the generators already know.
    model = origin if origin and _knows(origin, corpus) else _built_for(corpus, settings, origin)
    critic, new_data = model.critic, model is not origin
    assert critic is not None
    model.config = replace(model.config, runs=(*model.config.runs, run))
    model.text_encoder.to(precision.device).eval()
    critic.to(precision.device).eval()
    descriptions = Descriptions(corpus, backbone, precision)
    if new_data:
        fit_matcher(model, critic, corpus, descriptions, settings)
        if critic.classifier:
            fit_classifier(critic, corpus, descriptions, settings.seed)
        if critic.layout:
            fit_layout_coder(critic.layout, model, corpus, descriptions)
    layouts = find_layouts(critic.layout, model, corpus, descriptions) if critic.layout else None
    if layouts and settings.losses.anchor and 0 < settings.generator.poses <= len(corpus.training):
        set_poses(model, layouts.latents[corpus.training][spaced(len(corpus.training), settings.generator.poses)])
    if new_data and settings.losses.anchor:
        sketch(DrawingObjective(settings, model, critic, backbone, corpus, layouts, precision), descriptions)
    if new_data and settings.generator.architecture == "painter":
        prime(EditingObjective(settings, model, critic, backbone, corpus, layouts, precision))
    return model, layouts
