"""What a model may start from: PANNs' convolutions, word2vec, or an earlier run's weights."""

from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor

from edgecap.errors import EdgecapError
from edgecap_trainer.captioning.model import CaptionModel
from edgecap_trainer.cnn10.model import Cnn10Model
from edgecap_trainer.storage import load_tensors
from edgecap_trainer.vocabulary import Vocabulary, split_words

_UNWANTED_PANNS_KEYS = ("fc", "spec", "logmel")
# Enough for the vectors to settle, however few the captions.
_WORD2VEC_EPOCHS = 20


def load_panns(model: Cnn10Model, path: Path) -> None:
    """Fills the convolutions of a model that has `PANNS_FRONT_END`."""
    contents = load_tensors(path)
    stored = contents.get("model") if isinstance(contents, dict) else None
    if not isinstance(stored, dict):
        raise EdgecapError(
            f"{path} is not a PANNs checkpoint: give Cnn10_mAP=0.380.pth, or use --init for a run"
        )
    weights = {k: v for k, v in stored.items() if not k.startswith(_UNWANTED_PANNS_KEYS)}
    shapes = {name: weight.shape for name, weight in model.convolutions.state_dict().items()}
    for name in sorted(shapes.keys() | weights.keys()):
        if shapes.get(name) != getattr(weights.get(name), "shape", None):
            raise EdgecapError(
                f"{path} does not fit this model at {name}: give the checkpoint of Cnn10, not of "
                "another PANNs network, and leave `model.channels` as it is"
            )
    model.convolutions.load_state_dict(weights)


@torch.no_grad()
def embed_with_word2vec(
    model: CaptionModel, captions: Iterable[str], skip_gram: bool, seed: int
) -> None:
    """Replaces the embedding of each word in `captions`. Special tokens stay random."""
    from gensim.models import Word2Vec

    table = model.decoder.embedding.weight
    vectors = Word2Vec(
        [split_words(caption) for caption in captions],
        vector_size=table.shape[1],
        sg=int(skip_gram),
        min_count=1,
        epochs=_WORD2VEC_EPOCHS,
        seed=seed,
        # More threads would give each process of a run other vectors.
        workers=1,
    ).wv
    # Word2vec's vectors share a large common part, and the decoder expects unit length.
    learnt = torch.tensor(vectors.vectors)
    if len(learnt) > 1:
        learnt -= learnt.mean(dim=0)
    rows = [model.vocabulary.ids[word] for word in vectors.index_to_key]
    table[rows] = torch.nn.functional.normalize(learnt, dim=1)


@torch.no_grad()
def with_vocabulary(model: Cnn10Model, vocabulary: Vocabulary) -> Cnn10Model:
    """A copy for a vocabulary that extends the model's own. New words start out unlikely."""
    grown = Cnn10Model(model.config, vocabulary)
    grown.licence = model.licence
    grown.decoder.output.bias.fill_(model.decoder.output.bias.min().item())
    weights: dict[str, Tensor] = grown.state_dict()
    for name, old in model.state_dict().items():
        weights[name][tuple(slice(size) for size in old.shape)] = old
    return grown
