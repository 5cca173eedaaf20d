"""The matcher and the classifier, which are fitted to the photos before the adversarial training and then frozen."""

import math
from collections import defaultdict
from random import Random

import torch
from crdcgan.training.data.batches import Corpus
from crdcgan.training.descriptions import Descriptions
from crdcgan.training.losses.category import category_loss, mixed_features
from crdcgan.training.losses.matching import matching_loss
from crdcgan.training.passes import chunks, fitting_steps
from crdcgan.training.settings import Settings
from torch import nn

from crdcgan.models.critic import Critic
from crdcgan.models.model import Model
from crdcgan.seeds import derive_seed

CLASSIFIER_STEPS, CLASSIFIER_BATCH = 400, 256


def fit_matcher(model: Model, critic: Critic, corpus: Corpus, descriptions: Descriptions, settings: Settings) -> None:
    """Trains the text encoder and the matcher's picture side on real photos, by Eq. 1."""
    fit, precision = settings.matcher, descriptions.precision
    size = min(fit.batch, len(corpus.training))
    steps = min(fit.steps, math.ceil(fit.max_epochs * len(corpus.training) / size))
    trained = nn.ModuleList([model.text_encoder, critic.matcher]).train()
    for step in fitting_steps(trained, fit.learning_rate, steps, "Fitting the matcher", decay=0.05, steady=0):
        batch = corpus.batch(model, step, size, derive_seed(settings.seed, "matcher"), precision.device)
        text = model.text_encoder(batch.tokens)
        with precision.autocast():
            loss = matching_loss(critic.matcher(descriptions[batch.indices]), text, batch.groups)
        loss.backward()
        nn.utils.clip_grad_norm_(trained.parameters(), 1.0)
    trained.eval()


def fit_classifier(critic: Critic, corpus: Corpus, descriptions: Descriptions, seed: int) -> None:
    """Fits Eq. 9 on pairs of photos of one class. The real half is dropped at random, so the other half is needed."""
    assert critic.classifier is not None
    device, random = descriptions.precision.device, Random(seed)
    with torch.no_grad(), descriptions.precision.autocast():
        embedded = torch.cat([critic.matcher(descriptions[c]).picture for c in chunks(corpus.training, "Embedding")])
    members = defaultdict(list)
    for position, index in enumerate(corpus.training):
        for label in corpus.records[index].labels:
            members[label].append(position)
    classes = list(members.values())
    optimiser = torch.optim.Adam(critic.classifier.parameters(), 0.05)
    for _ in range(min(CLASSIFIER_STEPS, 10 * len(corpus.training))):
        pairs = torch.tensor([random.choices(group, k=2) for group in random.choices(classes, k=CLASSIFIER_BATCH)])
        real, partner = mixed_features(embedded[pairs[:, 0]], embedded[pairs[:, 1:]]).chunk(2, 1)
        kept = torch.rand(len(real), 1).to(device) < 0.25
        labels = corpus.labels([corpus.training[position] for position in pairs[:, 0]]).to(device)
        category_loss(critic.classifier(torch.cat([real * kept, partner], 1)), labels, corpus.multi_label).backward()
        optimiser.step()
        optimiser.zero_grad()
